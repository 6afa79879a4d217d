/* Supervision takes two processes, so that either can clean up after SIGKILL of the other. The one that the
 * user started stays in the terminal's process group and only relays signals. Its child, the supervisor, has
 * a session of its own and is the parent of the ranks. Both are subreapers, so no daemon gets past them. */
#include "trainrun/run/supervise.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "attempt.h"
#include "children.h"
#include "supervisor.h"
#include "system.h"
#include "trainrun/base/arena.h"
#include "trainrun/base/notice.h"
#include "trainrun/machine/rlimit.h"

/* Some containers allow a billion, and some programs close every possible descriptor in turn. */
enum { ENOUGH_OPEN_FILES = 1024 * 1024 };

struct relay {
    pid_t supervisor;
    int socket;
    int signals;
    int stop_signal; /* the first that came, or 0 */
};

/* Otherwise one of our pipes would become somebody's stdin, stdout or stderr. */
static void fill_standard_descriptors(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
}

/* Returns a signalfd, which after a fork serves each process with its own signals. */
static int watch_signals(void)
{
    static const int forwarded[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP};
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGCONT);
    for (size_t i = 0; i < COUNT_OF(forwarded); i++) {
        /* A blocked signal is queued even if it is ignored, which would defeat nohup. */
        struct sigaction inherited;
        if (sigaction(forwarded[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaddset(&signals, forwarded[i]);
    }
    /* An ignored SIGCHLD discards statuses, and one for a stop would hide which child ended first. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, NULL);
    int descriptor = signalfd(-1, &signals, SFD_CLOEXEC);
    /* A write then fails with an error instead. */
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return descriptor;
}

/* In another session, a rank reads the terminal free of job control. From the background it would take what
 * is typed for the shell. */
static bool stdin_is_ours(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return foreground <= 0 || foreground == getpgrp();
}

static _Noreturn void become_supervisor(const struct supervision *job, struct supervisor_links links)
{
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    /* Under our own name, `killall -9 trainrun` would leave nobody to clean up. */
    prctl(PR_SET_NAME, "rank-supervisor");
    bool warned = false;
    int status = supervisor_run(job, links, &warned);
    if (warned)
        send(links.relay, "w", 1, MSG_NOSIGNAL);
    _exit(status);
}

static void pass_on(const struct relay *relay, int number)
{
    send(relay->socket, &(unsigned char){(unsigned char)number}, 1, MSG_NOSIGNAL);
}

/* Returns once we are continued, or at once where the kernel does not let us stop: as PID 1, or with no shell
 * that could continue us. */
static void stop_self(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);
}

/* Reaps strangers too: as PID 1, every orphan of the container is ours. */
static bool reap_until(pid_t wanted, int *how)
{
    for (pid_t pid; (pid = waitpid(-1, how, WNOHANG)) > 0;)
        if (pid == wanted)
            return true;
    return false;
}

/* Returns the supervisor's wait status. */
static int relay_signals(struct relay *relay)
{
    for (int how;;) {
        struct signalfd_siginfo info;
        if (read(relay->signals, &info, sizeof info) != sizeof info)
            continue;
        int number = (int)info.ssi_signo;
        if (number != SIGCHLD)
            pass_on(relay, number);
        else if (reap_until(relay->supervisor, &how))
            return how;
        if (!relay->stop_signal && supervisor_stops_on(number))
            relay->stop_signal = number;
        if (number == SIGTSTP) {
            stop_self();
            pass_on(relay, SIGCONT);
        }
    }
}

/* The job has fallen to us. A child in our own session is no part of it: the shell may have left us one, as
 * for `> >(tee log)`. */
static void kill_orphaned_job(void)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    double deadline = system_now() + KILL_WAIT_SECONDS;
    while (children_kill(getsid(0)) && system_now() < deadline) {
        sigtimedwait(&child, NULL, &(struct timespec){.tv_sec = 1});
        reap_until(0, NULL);
    }
}

static int conclude(const struct supervision *job, const struct relay *relay, int how, bool *warned)
{
    if (WIFSIGNALED(how) || WEXITSTATUS(how) == STATUS_INTERNAL)
        kill_orphaned_job();
    if (WIFSIGNALED(how)) {
        notice("error: the supervisor on %s was killed by %s, and the job with it", system_host_name(),
               system_signal_name(WTERMSIG(how)));
        return STATUS_INTERNAL;
    }
    /* A socket that was closed with signals unread first gives one error. */
    char mark;
    for (int tries = 0; tries < 2 && !*warned; tries++)
        *warned = recv(relay->socket, &mark, 1, MSG_DONTWAIT) == 1;
    if (*warned && relay->stop_signal) {
        /* The cancellation came too late for the supervisor. */
        *warned = false;
        return supervisor_stop_status(job, relay->stop_signal);
    }
    return WEXITSTATUS(how);
}

static int cannot_start(void)
{
    notice("error: cannot start the supervisor: %s", strerror(errno));
    return STATUS_INTERNAL;
}

int supervise(const struct supervision *job, bool *warned)
{
    *warned = false;
    fill_standard_descriptors();
    rlimit_raise_open_files(ENOUGH_OPEN_FILES);
    const char *advice = job->rank_count > 1 ? attempt_shm_advice(job->machine) : NULL;
    if (advice)
        notice("warning: %s", advice);

    int sockets[2], signals = watch_signals();
    if (signals < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return cannot_start();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct supervisor_links links = {sockets[1], signals, stdin_is_ours()};
    struct relay relay = {.supervisor = fork(), .socket = sockets[0], .signals = signals};
    if (relay.supervisor < 0)
        return cannot_start();
    if (relay.supervisor == 0) {
        close(relay.socket);
        become_supervisor(job, links);
    }
    close(links.relay);
    /* From here on we need almost none of the code that planned the job. */
    system_release_code();
    int status = conclude(job, &relay, relay_signals(&relay), warned);
    close(relay.socket);
    close(signals);
    return status;
}
