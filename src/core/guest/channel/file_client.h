/* The client of one tree's file server, which is a job of the channel. files.c sends its calls. */
#pragma once

#include "channel_private.h"
#include "file_messages.h"

/* A point in the guest's output: its latest cue (a sequence number), and the frames without one. */
struct output_mark {
    uint64_t cue, uncued;
};

/* The requests that a call takes, other than a write. A large read or listing takes several. */
struct file_pieces {
    int64_t content, size; /* the bytes that are expected in all, and of each */
    int64_t overhead;      /* of each answer, if it counts as a part of a transfer */
    int64_t count, asked, answered;
    bool are_rest; /* of a listing, after its first answer */
};

struct channel_file_call {
    struct file_call *call;
    uint64_t id;
    enum {
        CALL_QUEUED, /* it has had no effect, though a part of a write's data may have left */
        CALL_SENT,
        CALL_BLOCKED,
        CALL_CANCELLED, /* a read that awaits the pieces it has asked for, and asks for no more */
        CALL_DROPPED,   /* it ends at the next turn of the loop */
    } state;
    GQueue *queue;          /* while it has something to send */
    struct file_lane *lane; /* if that is a lane's */
    GList queued;
    size_t data_sent;
    struct file_pieces pieces;
    struct output_mark heard; /* as it was sent */
    struct file_answer answer;
    struct timer ending;
};

/*
 * Every call is in `calls` until it ends. `blocked_count` and `asked_size` sum over the calls that
 * have been sent, so they are 0 once the job has ended. No answer of the server's can change that:
 * it can only answer a request that was sent.
 */
struct file_client {
    struct sandbox *sandbox;
    enum file_tree tree;
    struct channel_job *job; /* NULL between uses */

    GHashTable *calls; /* by id */
    GQueue at_gate, lanes;
    GQueue reading, ahead; /* reads with pieces to ask for: those awaited, and prefetches */
    GHashTable *half_read; /* the reads of which some pieces have come */
    size_t blocked_count;  /* of locks that may wait for ever */
    uint64_t asked_size;   /* of the answers that are expected */
    uint64_t last_id;
    bool is_sending;
    GHashTable *handles; /* that the server may hold → whether one has asked for a lock */

    struct gate_pass pass;
    struct timer entering, deadline;
    struct timer gathering; /* nothing is sent meanwhile */
    int silences;           /* deadlines in a row that passed with no progress */
    GByteArray *received;
    uint64_t received_size; /* of all the frames that have been taken */

    /* catch_up.c. The waiters need `awaited` to be reported; the later ones need more. */
    struct output_mark heard, reported, awaited;
    uint64_t promised_cue, promised_size;
    struct waitlist catching_up, catching_up_later;
    struct timer asking;
};

struct file_client *file_client_of(struct sandbox *sandbox, enum file_tree tree);

/* file_queue.c. With a NULL `queue`, it is left in none. */
void file_queue_move(struct file_client *client, struct channel_file_call *own, GQueue *queue);
void file_queue_admit(struct file_client *client, struct channel_file_call *own);
void file_queue_hurry(struct file_client *client, struct channel_file_call *own);
void file_queue_send(struct file_client *client); /* all that there is room for */
void file_queue_forget(struct file_client *client, struct channel_file_call *own);

/* Whether no request of it awaits an answer; and whether this answer is its last. */
bool file_queue_is_answered(const struct channel_file_call *own);
bool file_queue_take_done(struct file_client *client, struct channel_file_call *own,
                          const struct wire_frame *done);

/* All that changed before `mark` has been reported, or more frames have been taken. */
void catch_up_advance(struct file_client *client, struct output_mark mark);
void catch_up_end(struct file_client *client, const struct fault *fault);
bool catch_up_is_done(struct sandbox *sandbox, enum file_tree tree);
void catch_up_await(struct sandbox *sandbox, enum file_tree tree, struct waiter *waiter);
