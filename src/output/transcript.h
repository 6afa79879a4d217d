/* What is kept of one output stream of a rank: whole lines with secrets hidden, for its log file and for the
 * last words that a report quotes. */
#ifndef TRAINRUN_OUTPUT_TRANSCRIPT_H
#define TRAINRUN_OUTPUT_TRANSCRIPT_H

#include "trainrun/base/text.h"

/* Shared by all transcripts. */
struct censor {
    struct secret *secrets;
    size_t count;
    char *clean; /* room for one buffer with its secrets replaced */
};

struct transcript {
    struct censor *censor;
    int log;       /* a borrowed descriptor, or -1 */
    int problem;   /* the errno of the latest failed write to it, or 0 */
    bool stamps;   /* each line of the log starts with the time */
    bool mid_line; /* the log has the start of a very long line */
    char *line;    /* what follows the last line end */
    size_t line_length;
    char *tail; /* NULL where no last words are kept */
    size_t tail_length;
};

struct censor *transcript_new_censor(struct words secrets);

void transcript_init(struct transcript *transcript, struct censor *censor, bool keeps_tail, bool stamps);
/* Starts afresh for an attempt. */
void transcript_begin(struct transcript *transcript, int log);
void transcript_add(struct transcript *transcript, const char *bytes, size_t length);
/* Ends an unfinished last line. */
void transcript_end(struct transcript *transcript);
/* The last few kilobytes as text, in the arena. */
const char *transcript_tail(const struct transcript *transcript);

#endif
