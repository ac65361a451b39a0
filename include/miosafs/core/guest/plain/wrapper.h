/*
 * The shell code round a command, and the reading of what that prints.
 *
 * The service's stream is text, may drop line ends, and cannot kill. So the wrapper runs the
 * script in a session of its own and prints records: `<BASE64>` for output, on the stream that it
 * came from, and `{start}` and `{exit N}` on stdout; `{open}` before that says that a child was
 * left with the output. Dots and line ends mean nothing anywhere.
 */
#pragma once

#include "miosafs/base/fault.h"

#include <stdint.h>

#define WRAPPER_MARK_DIGITS 16

struct wrapper_plan {
    GBytes *script;
    char *const *assignments;
    int64_t heartbeat_sec;
    const char *input_token; /* that of an upload, or NULL */
    bool is_pipe;            /* its children's output is passed on for as long as it keeps coming */
    const char *directory;   /* or NULL */
};

/* `token` is 32 hex digits, and new for each run. The caller frees the results. */
char *wrapper_script(const char *token, const struct wrapper_plan *plan);

/* The last bytes of each output, which a script cannot know. */
char *wrapper_end_mark(const char *token);

/* Where input, or a script that is too long for an exec, waits in the guest. */
char *wrapper_upload_path(const char *token);

/*
 * Removes the files of that token. If its run `may_run`, kills that session, or keeps it from
 * starting in the next `bar_sec` seconds. Harmless to repeat.
 */
char *wrapper_kill_script(const char *token, int bar_sec, bool may_run);

char *wrapper_signal_script(const char *token, int number);

struct wrapper_stream {
    enum {
        BETWEEN_RECORDS,
        IN_OUTPUT,
        IN_CONTROL
    } place;
    GString *record;
    bool complete;
};

struct wrapper_reader {
    char *end_mark;
    struct wrapper_stream streams[2]; /* stdout, stderr */
    GString *noise;                   /* the first of what stood between records */
    bool started, exited, left_output_open;
    int exit_code;
    void (*output)(void *context, bool is_stderr, const void *bytes, size_t size);
    void *context;
};

/* Set `output` and `context` first. */
void wrapper_reader_init(struct wrapper_reader *reader, const char *token);
void wrapper_reader_finish(struct wrapper_reader *reader);

/* False if the text is damaged: nothing after that can be trusted. */
bool wrapper_reader_feed(struct wrapper_reader *reader, bool is_stderr, const char *text,
                         size_t size);

/* Whether the exit status and all of the output have arrived. */
bool wrapper_reader_is_complete(const struct wrapper_reader *reader);

/* For what a guest's shell or tool said as it failed; NULL if that names no known cause. */
const char *wrapper_cure_for(const char *complaint);
