/*
 * A kept command on the guest's disk; docs/holder.md has the format. It is a stored one, so no
 * number here may change: add to the end of the list.
 */
#pragma once

#include "miosafs/wire/frame.h"

#define KEPT_FILE_FORMAT 1
#define KEPT_NUMBER_MAX ((uint64_t)1 << 50) /* of an offset or a time, so that no sum wraps */

enum kept_field {
    KEPT_FORMAT,
    KEPT_FIRST, /* the file has the output from this offset */
    KEPT_SAVED, /* up to this one */
    KEPT_END,   /* and there was this much */
    KEPT_PHASE,
    KEPT_CODE,
    KEPT_LOSS,
    KEPT_LEFT_OPEN,
    KEPT_TIMEOUT_SEC,
    KEPT_STARTED_MS, /* Unix time */
    KEPT_SANDBOX,
    KEPT_PID,
    KEPT_BORN,   /* as processes_birth */
    KEPT_STDOUT, /* the inodes of its pipes */
    KEPT_STDERR,
};

struct kept_file {
    struct wire_frame state;
    char *name, *script; /* to free */
    size_t script_size;
    uint64_t output_at;
    bool was_cut; /* so that it may end within a record */
};

/* Where the output begins in the file. */
uint64_t kept_file_output_at(const char *name, size_t script_size);

/* False sets errno. A file is valid once it has a state. A later state takes no more room. */
bool kept_file_describe(int fd, const char *name, const char *script, size_t script_size);
bool kept_file_write_state(int fd, uint64_t id, const uint64_t fields[WIRE_FIELDS_MAX]);

enum kept_reading {
    KEPT_IS_READ, /* its numbers are in range, and KEPT_SAVED is within the file */
    KEPT_IS_NEWER,
    KEPT_IS_DAMAGED,
};

enum kept_reading kept_file_read(int fd, struct kept_file *file);
