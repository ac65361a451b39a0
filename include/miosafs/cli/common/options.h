/* The command line, as a user, mount(8) or fstab gives it. One table parses it and explains it. */
#pragma once

#include "miosafs/base/fault.h"

#include <stdint.h>

#define SEE_HELP "see miosafs --help"
/* Flags with only a long name are numbered from here. */
#define FIRST_LONG_FLAG 256

enum action {
    ACTION_MOUNT,
    ACTION_CHECK,
    ACTION_HELP,
    ACTION_VERSION
};

/* A string that was not given is NULL. */
struct options {
    enum action action;
    const char *source;
    const char *path; /* the mount point; NULL for a check */
    bool foreground, debug, is_agreed;

    char *key_file, *profile, *ca_file, *state_dir, *trace, *uid, *gid;
    int64_t timeout_ms, lifecycle_timeout_ms, metrics_ttl_ms, keepalive_ms, scrollback;
    int64_t reconnect_ms, linger_ms, channel; /* the last is an enum channel_mode */
    int64_t max_read, read_timeout_ms;        /* 0: not given */
    bool probe_all, watch_all, write_behind, in_place, read_only, allow_other, allow_root;
    GPtrArray *for_libfuse; /* strings, passed on as they are */
};

/* `options` borrows from `argv`, and is to be finished whatever the result. */
bool options_parse(int argc, char **argv, struct options *options, struct fault *fault);
void options_finish(struct options *options);

/* Prints the text of ACTION_HELP or ACTION_VERSION, and returns the exit status. */
int options_print(enum action action);

/* For a subcommand, once getopt_long has given `flag` for a bad one in `word`. Returns false. */
bool options_refuse_flag(int flag, const char *word, struct fault *fault);

/* `word`, or a stand-in if it looks like an API key, for use in a message. */
const char *options_quotable(const char *word);
