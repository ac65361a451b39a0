/*
 * The frames between a mount and `miosafs-guest files`, on that job's input and output. The server
 * is always the mount's own program, so these may change with any release.
 *
 * It begins requests in order, each after reporting what has changed, and ends each with
 * FILES_DONE. A request's bytes are a path, empty for the root or else `/a/b`, and then a target;
 * both end in NUL. A write's steps follow them, as many as its FIELD_SIZE, and then the last of its
 * data.
 */
#pragma once

#include "miosafs/wire/file_terms.h"
#include "miosafs/wire/frame.h"

enum files_type {
    FILES_REQUEST = 0x80, /* plus an enum file_op_kind */

    /* These have no answer. */
    FILES_DATA = 0xc0, /* bytes for the write with this id, which begins only once all have come */
    FILES_CANCEL,      /* the lock with this id is to stop waiting */

    /* From the server. */
    FILES_ENTRIES = 0xe0,
    FILES_CONTENT,
    FILES_DONE,    /* its bytes are records, with the names below */
    FILES_REPORT,  /* the id is a directory's watch, or 0; the field a kind; the bytes a record */
    FILES_BUSY,    /* a long request is still at work */
    FILES_BLOCKED, /* the lock with this id waits, and may do so for ever */
};

#define FILES_SUBJECT "f"
#define FILES_DIRECTORY "d"
#define FILES_ORIGIN "o"

/* As in struct file_op. */
enum files_field {
    FIELD_OPTIONS,
    FIELD_HANDLE,
    FIELD_OFFSET,
    FIELD_SIZE,
    FIELD_HOW,
    FIELD_FLAGS,
    FIELD_MODE,
    FIELD_INODE,
    FIELD_GENERATION,
    FIELD_OTHER_HANDLE,
    FIELD_NEW_MODE, /* plus one; 0 for no change */
    FIELD_ATIME,    /* seconds, then nanoseconds as for utimensat */
    FIELD_MTIME = FIELD_ATIME + 2,
    FIELD_JOURNAL = FIELD_MTIME + 2,
    FIELD_NUMBER,
    FIELD_GUARD, /* a struct file_guard */
    FIELD_TARGET_GUARD = FIELD_GUARD + 3,
};

/*
 * A listing's FIELD_HOW. The first answer has about FIELD_SIZE bytes at most, and its figure is how
 * many are left. Requests with the same id fetch those. A later record of a name replaces an
 * earlier one, and one with no mode removes it.
 */
enum files_listing_step {
    LISTING_BEGINS,
    LISTING_GOES_ON,
    LISTING_ENDS,
};

#define DATA_TOTAL 0 /* the size of all that write's data */

/* The figures are those of struct file_result. */
#define DONE_ERRNO 0
#define DONE_HAS_OPENED 1
#define DONE_FIGURES 2
#define FILES_FIGURES 6

/* Errno values that no call on a file gives, for the server's own refusals. */
#define FILES_NO_ROOT ENOMEDIUM
#define FILES_CONFLICT EUCLEAN
#define FILES_IN_DOUBT EINPROGRESS

/* The most that it reports between two requests. */
#define FILES_REPORTS_SIZE (320 * 1024)
/* The most data that it holds for writes that have yet to begin. */
#define FILES_STAGED_MAX ((size_t)64 * 1024 * 1024)
/* The most that it holds of a listing that leaves in pieces. */
#define FILES_PAGED_MAX ((size_t)16 * 1024 * 1024)
#define FILES_HANDLES_MAX 16384
#define FILES_NAME_MAX 255
#define FILES_TARGET_MAX 4095

/* One record. In a listing the directory's own, named `.`, follows those of its names. */
struct files_entry {
    const char *name, *target; /* the second is empty but for a link */
    struct guest_stat stat;
};

#define FILES_ENTRY_MAX (FILES_NAME_MAX + FILES_TARGET_MAX + 2 + 15 * 10)

/* Returns its length. */
size_t files_entry_encode(const struct files_entry *entry, uint8_t out[FILES_ENTRY_MAX]);

/* The same, or 0 unless it is whole, its name is fit for a directory, and its numbers are sound. */
size_t files_entry_decode(const uint8_t *bytes, size_t size, struct files_entry *entry);

/* Of a range of a file. Begin with 0. */
uint64_t files_checksum(uint64_t sum, const void *bytes, size_t size);
