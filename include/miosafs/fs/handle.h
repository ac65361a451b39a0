/* One open of a file in the tree, and the kinds of file that serve it. */
#pragma once

#include "miosafs/fs/node.h"
#include "miosafs/fs/parked.h"

struct handle {
    struct node *node;
    struct place place; /* borrowed from the node */
    int flags;          /* as of the open */
    struct run *run;    /* the command's, as of the open */
    GList link;

    GBytes *snapshot;
    bool was_read, was_read_from_start;
    int64_t told_size; /* by a stat before the open, and not corrected by fstat; else 0 */
    int64_t shift;     /* of its offsets, so that this size is the content's end */

    int64_t size; /* for fstat, once it is among its node's readers; -1 if it is like a pipe */
    GList reader_link;

    bool is_attached, is_reading; /* among those of a terminal; of a command's output */
    struct scrollback_reader reader;
    void *source; /* of a stream that has no session */

    bool is_writing, was_written, was_refused;
    int stopped_by; /* the errno of a write that has failed since the last close, or 0 */
    struct env_edit *edit;
    struct browser_request *script;
    struct waitlist closed;

    struct fuse_pollhandle *poll;
    struct waiter readable, writable;
};

struct handle *handle_create(struct node *node, int flags, pid_t caller);
void handle_destroy(struct handle *handle);
void handles_destroy_all(struct fs *fs);

struct handle *handle_of(const struct fuse_file_info *file);
bool handle_reads(const struct handle *handle);
bool handle_writes(const struct handle *handle);

/* Whether it was opened as grep -r and tar do, which must cost nothing and take nothing. */
bool handle_is_walking(const struct handle *handle);

/* Has fstat give this size. */
void handle_set_size(struct handle *handle, int64_t size);

/* Its terminal's or its run's; NULL if it has neither. */
struct session *handle_session(const struct handle *handle);

/* Answers an OPEN. On a fault, or if the caller is gone, it destroys the handle. */
void handle_reply_open(struct handle *handle, fuse_req_t request, const struct fault *fault);

/* A parked call on a handle. Its kind has at least this struct's size. */
struct handle_call {
    struct parked parked;
    struct handle *handle;
    size_t size;  /* of a read or a write */
    off_t offset; /* of a read */
};
struct handle_call *handle_park(struct handle *handle, fuse_req_t request,
                                const struct parked_kind *kind);

/* The same for a read, and for an open. `read_timeout` applies, unless the open is for writing. */
struct handle_call *handle_park_read(struct handle *handle, fuse_req_t request,
                                     const struct parked_kind *kind);
struct handle_call *handle_park_open(struct handle *handle, fuse_req_t request,
                                     const struct parked_kind *kind);
void handle_abandon_open(struct parked *parked, int code);
#define PARKED_OPEN(resume) {sizeof(struct handle_call), resume, .abandon = handle_abandon_open}

/* Has the next change notify those who poll it. */
void handle_watch(struct handle *handle);

/* Each of these answers the request, now or later. */
void snapshot_open(struct handle *handle, fuse_req_t request);
void snapshot_read(struct handle *handle, fuse_req_t request, size_t size, off_t offset,
                   bool may_block);
void stream_open(struct handle *handle, fuse_req_t request);
void stream_read(struct handle *handle, fuse_req_t request, size_t size, off_t offset,
                 bool may_block);
void sink_write(struct handle *handle, fuse_req_t request, const char *bytes, size_t size,
                bool may_block);

/* Whether a read would answer at once. */
bool stream_is_readable(const struct handle *handle);

/* Where to wait for its next output or its end; NULL once it has ended. */
struct waitlist *stream_news(const struct handle *handle);

/* Begins a handle's writing, if it is open for that. */
bool sink_begin(struct handle *handle, struct fault *fault);

/* Answers a read of `size` bytes at `offset` from content that is in memory. */
void reply_part(fuse_req_t request, const void *content, size_t content_size, size_t size,
                off_t offset);
