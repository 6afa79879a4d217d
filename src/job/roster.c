#include "trainrun/job/roster.h"

#include <signal.h>
#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/link/cell.h"
#include "trainrun/process/signals.h"

enum standing {
    STANDING_ABSENT,
    STANDING_AT_WORK,
    STANDING_SIGNALLED, /* the scheduler or the engine is stopping it, and may kill it before it is done */
    STANDING_DONE,
    STANDING_LOST,
};

/* One agent. */
struct member {
    enum standing standing;
    const char *host;
    int node;
    size_t first, count;
    struct voice voices[2];
};

/* One message being handled. */
struct hearing {
    struct roster *roster;
    struct member *member;
    struct rank_result *rank; /* the message's, where it is the member's own */
    const struct message *message;
    double now;
};

static void tell(const struct roster *roster, struct event event)
{
    roster->setup.listener.tell(roster->setup.listener.context, event);
}

/* Thousands of messages may say the same, and the arena frees nothing. */
static const char *kept(const char *text, const char *earlier)
{
    if (!text)
        return NULL;
    return text_equal(text, earlier) ? earlier : text_copy(text);
}

void roster_init(struct roster *roster, const struct roster_setup *setup)
{
    *roster = (struct roster){*setup, .members = arena_alloc(setup->most_ranks, sizeof(struct member *)),
                              .ranks = arena_alloc(setup->most_ranks, sizeof(struct rank_result))};
}

void roster_begin(struct roster *roster, size_t ranks)
{
    roster->tally = (struct tally){.results = {roster->ranks, ranks, .troubled_node = -1}};
    for (size_t i = 0; i < roster->setup.most_ranks; i++) {
        roster->ranks[i] = (struct rank_result){.rank = (int)i, .node = -1};
        if (roster->members[i])
            roster->members[i]->standing = STANDING_ABSENT;
    }
}

static struct member *member_at(const struct roster *roster, size_t first_rank)
{
    struct member *member = first_rank < roster->tally.results.count ? roster->members[first_rank] : NULL;
    return member && member->standing != STANDING_ABSENT ? member : NULL;
}

/* Whether the caller is the one to explain the attempt's trouble. */
static bool takes_trouble(struct roster *roster)
{
    bool is_open = !roster->tally.results.trouble.message || roster->tally.trouble_is_vague;
    roster->tally.trouble_is_vague = false;
    return is_open;
}

static void finish(struct roster *roster, struct member *member, enum standing standing)
{
    roster->tally.finished += member->standing < STANDING_DONE;
    member->standing = standing;
    for (size_t i = member->first; standing == STANDING_LOST && i < member->first + member->count; i++)
        if (roster->ranks[i].state == RANK_RUNNING)
            roster->ranks[i].state = RANK_LOST;
}

static void lose(struct roster *roster, const struct member *member, const char *how)
{
    struct results *results = &roster->tally.results;
    if (takes_trouble(roster)) {
        FAIL(&results->trouble, "lost %s on %s: %s",
             member->count == 1
                 ? text_format("rank %zu", member->first)
                 : text_format("ranks %zu to %zu", member->first, member->first + member->count - 1),
             member->host, how);
        results->troubled_node = member->node;
    }
    tell(roster, (struct event){EVENT_LOST, .status = STATUS_INTERNAL});
}

/* An engine stops all its tasks when it loses one, so this is the explanation only until there is a better
 * one. */
static void note_abort(struct roster *roster, const struct member *member, int signal)
{
    if (!roster->tally.results.trouble.message) {
        FAIL(&roster->tally.results.trouble, "%s aborted the job, or somebody sent %s to its task on %s",
             roster->setup.engine, signal_name(signal), member->host);
        roster->tally.trouble_is_vague = true;
    }
    tell(roster, (struct event){EVENT_LOST, .status = STATUS_INTERNAL});
}

static bool greet(struct roster *roster, size_t first, const struct message *hello)
{
    size_t count = (size_t)hello->count;
    if (!count || first + count > roster->tally.results.count || !hello->host)
        return false;
    for (size_t i = first; i < first + count; i++)
        if (roster->ranks[i].host)
            return false;
    if (!roster->members[first])
        roster->members[first] = NEW(struct member);
    struct member *member = roster->members[first];
    *member = (struct member){STANDING_AT_WORK,
                              kept(hello->host, member->host),
                              hello->node,
                              first,
                              count,
                              {{.speaker.rank = (int)first}, {.speaker.rank = (int)first}}};
    for (size_t i = 0; i < count; i++)
        roster->ranks[first + i] = (struct rank_result){(int)(first + i), hello->local_rank + (int)i,
                                                        member->host, .node = member->node};
    if (!roster->first_port)
        roster->first_port = hello->port;
    roster->tally.greeted++;
    return true;
}

/* The messages of an agent that has said hello */

static bool on_started(struct hearing heard)
{
    if (!heard.rank || heard.rank->state != RANK_UNSTARTED)
        return false;
    heard.rank->state = RANK_RUNNING;
    heard.rank->pid = heard.message->pid;
    heard.rank->started = heard.now;
    return true;
}

static bool on_not_started(struct hearing heard)
{
    struct results *results = &heard.roster->tally.results;
    if (!heard.message->text)
        return false;
    if (takes_trouble(heard.roster)) {
        FAIL(&results->trouble, "%s (on %s)", heard.message->text, heard.member->host);
        results->trouble.help = kept(heard.message->advice, NULL);
    }
    tell(heard.roster, (struct event){EVENT_NOT_STARTED, .status = STATUS_INTERNAL});
    return true;
}

static bool on_ended(struct hearing heard)
{
    const struct message *message = heard.message;
    struct rank_result *rank = heard.rank;
    struct tally *tally = &heard.roster->tally;
    if (!rank || rank->state != RANK_RUNNING || (message->problem && !message->text))
        return false;
    rank->state = RANK_ENDED;
    rank->status = message->status;
    rank->signal = message->signal;
    rank->exec_problem = message->problem;
    rank->program = kept(message->text, NULL);
    rank->ended = rank->started + message->seconds;
    struct ending ending = {(size_t)rank->rank, rank->status,       rank->signal,
                            message->lost_peer, rank->exec_problem, message->unprompted};
    tell(heard.roster, (struct event){EVENT_RANK_ENDED, .ending = ending});
    if (++tally->ended == tally->results.count)
        tell(heard.roster, (struct event){.kind = EVENT_RANKS_GONE});
    return true;
}

/* Only one rank's is kept: the culprit's, or until there is one, that of the first to fail. */
static bool on_evidence(struct hearing heard)
{
    const struct message *message = heard.message;
    const struct attempt *attempt = heard.roster->setup.attempt;
    struct tally *tally = &heard.roster->tally;
    size_t index = (size_t)message->rank;
    if (!heard.rank || !message->text)
        return false;
    bool is_wanted = attempt->verdict == VERDICT_FAILED ? index == attempt->culprit.index
                                                        : !tally->has_evidence || index == tally->evidence_of;
    if (!is_wanted)
        return true;
    tally->has_evidence = true;
    tally->evidence_of = index;
    tally->evidence =
        (struct evidence){kept(message->text, tally->evidence.last_words), kept(message->log, NULL),
                          message->oom_killed, kept(message->advice, NULL)};
    return true;
}

static bool on_heard(struct hearing heard)
{
    double when = heard.now - heard.message->seconds;
    if (heard.roster->tally.last_heard < when)
        heard.roster->tally.last_heard = when;
    return true;
}

static bool on_silence(struct hearing heard)
{
    if (heard.rank)
        heard.rank->last_heard = heard.roster->tally.stop_ordered - heard.message->seconds;
    return heard.rank;
}

static bool on_stack(struct hearing heard)
{
    struct table *known = &heard.roster->stacks;
    const char *text = heard.message->text;
    if (!heard.rank || !text)
        return false;
    if (!table_get(known, text)) {
        const char *copy = text_copy(text);
        table_set(known, copy, copy);
    }
    heard.rank->stack = table_get(known, text);
    return true;
}

static bool on_inspected(struct hearing heard)
{
    struct tally *tally = &heard.roster->tally;
    if (++tally->inspected + tally->finished >= tally->greeted)
        tell(heard.roster, (struct event){.kind = EVENT_INSPECTED});
    return true;
}

static bool on_forced(struct hearing heard)
{
    if (heard.rank)
        heard.rank->forced = true;
    return heard.rank;
}

static bool on_signalled(struct hearing heard)
{
    int signal = heard.message->signal;
    if (signal == SIGUSR1) {
        tell(heard.roster, (struct event){.kind = EVENT_WARNING});
    } else if (!signal_means(signal, SIGNAL_STOP)) {
        return false;
    } else if (heard.roster->setup.in_step) {
        if (heard.member->standing == STANDING_AT_WORK)
            heard.member->standing = STANDING_SIGNALLED;
        tell(heard.roster, (struct event){EVENT_STEP_STOPPED, .signal = signal});
    } else if (heard.member->standing == STANDING_AT_WORK) {
        heard.member->standing = STANDING_SIGNALLED;
        note_abort(heard.roster, heard.member, signal);
    }
    return true;
}

static bool on_cut_off(struct hearing heard)
{
    if (heard.message->text && heard.member->standing == STANDING_AT_WORK)
        lose(heard.roster, heard.member, heard.message->text);
    return heard.message->text;
}

static bool on_wants_input(struct hearing heard)
{
    heard.roster->tally.wants_input = true;
    return true;
}

/* An agent that is done has accounted for each of its ranks, so the job cannot pass for finished without
 * them. */
static bool may_be_left(struct hearing heard, enum rank_state state)
{
    if (state == RANK_ENDED)
        return true;
    bool has_explained =
        state == RANK_RUNNING ? heard.message->stuck : heard.roster->tally.results.trouble.message != NULL;
    return has_explained && heard.roster->setup.attempt->verdict != VERDICT_FINISHED;
}

static bool on_done(struct hearing heard)
{
    struct tally *tally = &heard.roster->tally;
    for (size_t i = heard.member->first; i < heard.member->first + heard.member->count; i++)
        if (!may_be_left(heard, heard.roster->ranks[i].state))
            return false;
    if (heard.message->stuck)
        tally->results.stuck_on = heard.member->host;
    if (tally->results.allowed < heard.message->seconds)
        tally->results.allowed = heard.message->seconds;
    tally->lingers |= heard.message->lingers;
    finish(heard.roster, heard.member, STANDING_DONE);
    return true;
}

static bool (*const handlers[MESSAGE_COUNT])(struct hearing heard) = {
    [MESSAGE_STARTED] = on_started,     [MESSAGE_NOT_STARTED] = on_not_started,
    [MESSAGE_ENDED] = on_ended,         [MESSAGE_EVIDENCE] = on_evidence,
    [MESSAGE_HEARD] = on_heard,         [MESSAGE_SILENCE] = on_silence,
    [MESSAGE_FORCED] = on_forced,       [MESSAGE_SIGNALLED] = on_signalled,
    [MESSAGE_CUT_OFF] = on_cut_off,     [MESSAGE_WANTS_INPUT] = on_wants_input,
    [MESSAGE_DONE] = on_done,           [MESSAGE_STACK] = on_stack,
    [MESSAGE_INSPECTED] = on_inspected,
};

static bool take_from_nobody(struct roster *roster, const struct message *message)
{
    struct member *member = member_at(roster, (size_t)message->rank);
    if (message->kind == MESSAGE_REFUSED && message->host && message->status) {
        if (takes_trouble(roster))
            FAIL(&roster->tally.results.trouble, "%s could not start its ranks, for the reason above",
                 message->host);
        tell(roster, (struct event){EVENT_NOT_STARTED, .status = message->status});
        return true;
    }
    if (message->kind != MESSAGE_DIED)
        return false;
    if (!member) {
        roster_break(roster, "an agent died as it started");
    } else if (member->standing < STANDING_DONE) {
        if (member->standing == STANDING_AT_WORK)
            lose(roster, member, "trainrun's supervisor there was killed");
        finish(roster, member, STANDING_LOST);
    }
    return true;
}

bool roster_take(struct roster *roster, uint32_t sender, const struct message *message, double now)
{
    if (sender == CELL_FROM_NOBODY)
        return take_from_nobody(roster, message);
    if (message->kind == MESSAGE_HELLO) {
        roster->tally.last_heard = now;
        return greet(roster, sender, message);
    }
    struct hearing heard = {roster, member_at(roster, sender), NULL, message, now};
    if (!heard.member || !handlers[message->kind])
        return false;
    if ((size_t)message->rank >= sender && (size_t)message->rank < sender + heard.member->count)
        heard.rank = &roster->ranks[message->rank];
    return handlers[message->kind](heard);
}

struct voice *roster_hear(struct roster *roster, uint32_t sender, bool is_stderr, double now)
{
    struct member *member = member_at(roster, sender);
    roster->tally.last_heard = now;
    return member ? &member->voices[is_stderr] : NULL;
}

void roster_break(struct roster *roster, const char *what)
{
    if (takes_trouble(roster))
        FAIL(&roster->tally.results.trouble, "the link through %s broke: %s", roster->setup.engine, what);
    tell(roster, (struct event){EVENT_LOST, .status = STATUS_INTERNAL});
}

bool roster_has_agents_at_work(const struct roster *roster)
{
    for (size_t i = 0; i < roster->tally.results.count; i++)
        if (member_at(roster, i) && member_at(roster, i)->standing == STANDING_AT_WORK)
            return true;
    return false;
}

void roster_note_silent(struct roster *roster, const char *own_host)
{
    for (size_t i = 0; i < roster->tally.results.count; i++) {
        const struct member *member = member_at(roster, i);
        if (member && member->standing < STANDING_DONE && !text_equal(member->host, own_host))
            roster->tally.results.silent_on = member->host;
    }
}

/* The agents that went without a word. */
struct missing {
    struct words hosts; /* the first few */
    bool more_hosts;
    int node; /* where they were all on one */
    size_t unheard_ranks;
};

static void add_missing(struct missing *missing, const struct member *member)
{
    enum { LISTED_HOSTS = 4 };
    if (words_contain(missing->hosts, member->host))
        return;
    missing->node = missing->hosts.count ? -1 : member->node;
    if (missing->hosts.count < LISTED_HOSTS)
        words_add(&missing->hosts, member->host);
    else
        missing->more_hosts = true;
}

static void explain_missing(struct roster *roster, const struct missing *missing, int status)
{
    struct results *results = &roster->tally.results;
    const char *ended =
        text_format("%s ended%s", roster->setup.engine, status ? text_format(" with status %d", status) : "");
    if (missing->hosts.count)
        FAIL(&results->trouble, "lost the ranks on %s%s: %s while they ran", words_join(missing->hosts, ", "),
             missing->more_hosts ? " and more" : "", ended);
    else
        FAIL(&results->trouble, "%s, and %zu of the %zu ranks were never heard of", ended,
             missing->unheard_ranks, results->count);
    results->troubled_node = missing->node;
}

void roster_close(struct roster *roster, int status)
{
    struct missing missing = {.node = -1};
    for (size_t i = 0; i < roster->tally.results.count; i++) {
        struct member *member = member_at(roster, i);
        missing.unheard_ranks += !roster->ranks[i].host;
        if (member && member->standing == STANDING_AT_WORK)
            add_missing(&missing, member);
        if (member && member->standing < STANDING_DONE)
            finish(roster, member, STANDING_LOST);
    }
    bool is_missing = missing.hosts.count || missing.unheard_ranks;
    if (is_missing && takes_trouble(roster))
        explain_missing(roster, &missing, status);
    /* An engine that aborts the job knows the status that a rank asked for. */
    if (is_missing || (status && roster->setup.attempt->verdict == VERDICT_LOST))
        tell(roster, (struct event){EVENT_LOST, .status = status ? status : STATUS_INTERNAL});
    tell(roster, (struct event){.kind = EVENT_RANKS_GONE});
}
