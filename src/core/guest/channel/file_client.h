/* The client of one tree's file server, which is a job of the channel. files.c sends its calls. */
#pragma once

#include "channel_private.h"

/* A point in the guest's output: its latest cue (a sequence number), and the frames without one. */
struct output_mark {
    uint64_t cue, uncued;
};

/*
 * Every call is in `calls` until it ends. Until it is sent, it is also in one of the three queues.
 * `blocked_count` and `ahead_size` sum over the calls that have been sent, so they are 0 once the
 * job has ended. No answer of the server's can change that: it can only end a call that was sent.
 */
struct file_client {
    struct sandbox *sandbox;
    enum file_tree tree;
    struct channel_job *job; /* NULL between uses */

    GHashTable *calls; /* by id */
    GQueue at_gate, unsent, ahead;
    size_t blocked_count; /* of locks that may wait for ever */
    int64_t ahead_size;   /* of the prefetches that have been sent */
    uint64_t last_id;
    bool is_sending;
    GHashTable *handles; /* that the server may hold */

    struct gate_pass pass;
    struct timer entering, deadline;
    int silences; /* deadlines in a row that passed with no progress */
    GByteArray *received;
    uint64_t received_size; /* of all the frames that have been taken */

    /* catch_up.c. The waiters need `awaited` to be reported; the later ones need more. */
    struct output_mark heard, reported, awaited;
    uint64_t promised_cue, promised_size;
    struct waitlist catching_up, catching_up_later;
    struct timer asking;
};

struct file_client *file_client_of(struct sandbox *sandbox, enum file_tree tree);

/* All that changed before `mark` has been reported, or more frames have been taken. */
void catch_up_advance(struct file_client *client, struct output_mark mark);
void catch_up_end(struct file_client *client, const struct fault *fault);
bool catch_up_is_done(struct sandbox *sandbox, enum file_tree tree);
void catch_up_await(struct sandbox *sandbox, enum file_tree tree, struct waiter *waiter);
