/* The output and the end of a JAIL_EXEC operation, as a series of events. */
#pragma once

#include "miosafs/local/jail/message.h"

enum jail_output_event {
    OUTPUT_STDOUT,
    OUTPUT_STDERR,
    OUTPUT_QUIET,  /* nothing for 15 s */
    OUTPUT_EXITED, /* the shell ended, and all that it wrote was given */
    OUTPUT_LOST,   /* the guest or the client went away first */
};

/* Zero it, then fill `operation` and `client`. */
struct jail_output {
    struct jail_operation operation;
    int client; /* a socket whose closing ends the wait, or -1 */
    int exit_code;

    bool exited;
    int left[2]; /* once exited: bytes still to read. Background children may write for ever */
    unsigned turn;
    char split[2][4]; /* the start of a character whose rest has not come yet */
    size_t split_length[2];
};

/* Blocks for the next event. For stdout and stderr, `text` is set to valid UTF-8, maybe empty. */
enum jail_output_event output_next(struct jail_output *output, GString *text);

/*
 * Pure. Appends bytes as UTF-8, keeping NUL and replacing what is invalid by U+FFFD. Unless `last`,
 * leaves out an unfinished character at the end and returns its length, which is under 4.
 */
size_t output_append_text(GString *text, const char *bytes, size_t length, bool last);
