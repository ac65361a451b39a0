/* One operation on its way to the file server and back. files.c has the job that carries them. */
#pragma once

#include "file_messages.h"
#include "miosafs/base/timer.h"

struct channel_file_call {
    struct guest_file_call base;
    struct file_terms terms; /* `done` is NULL once it has been called, or if there is none */
    enum file_op_kind kind;
    uint64_t id;
    bool is_in_order, has_begun;
    GList link; /* `data` is set until all of it is sent */
    struct timer cancelling;

    /* Of a store: the first frame, and the data that follows it. */
    GByteArray *opening;
    GBytes *bytes;
    int fd;
    GArray *extents;
    guint next_extent;
    int64_t shift; /* from the spool's offsets to the file's */
    struct fault *unreadable;

    GByteArray *last_frame;
    struct file_answer answer;
};

struct channel_file_call *file_call_create(uint64_t id, const struct file_op *op);
void file_call_destroy(void *call);

/* Appends its next piece. True if that was the last. */
bool file_call_send(struct channel_file_call *call, GByteArray *out);
