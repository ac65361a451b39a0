/*
 * What the mount counts for one job, so that a break loses and repeats nothing. It does no input or
 * output: frames go into an array, and come in as arguments.
 *
 * Frames to the guest are numbered, and held until it says that it has them. Output has offsets.
 * A terminal's is never acknowledged but along with input, as input is billed activity.
 */
#pragma once

#include "miosafs/wire/link.h"

#include <glib.h>

/* Output that may still be taken in after a hold. */
#define STREAM_OVERDRAFT_MAX ((uint64_t)8 * 1024 * 1024)

/* One direction of a job. */
struct stream_flow {
    uint64_t credit;           /* how far the sender may get ahead; it may change at any time */
    uint64_t plain, travelled; /* the sizes of its latest bytes, before and after compression */
};

/*
 * Zero it, and set the first two and the credits. Always:
 * - `unconfirmed` holds the frames from number `confirmed` up to `count`.
 * - `backlog` is 0 exactly if `unsent` has only fences.
 * - No output is acknowledged before it is received.
 */
struct channel_stream {
    uint64_t id;
    bool is_terminal;
    struct stream_flow input, output;
    /* For its owner: how many of its bytes pass in about a round trip and a half. */
    uint64_t input_window, output_window;

    uint64_t token;
    enum {
        STREAM_UNKNOWN,  /* to the guest, for certain */
        STREAM_TAKING,   /* it was kept, and its description is awaited */
        STREAM_RESUMING, /* nothing is sent until the guest says what it has */
        STREAM_FLOWING,
    } state;
    bool attach_is_due;

    GQueue unsent, unconfirmed;
    unsigned fences;           /* in `unsent` */
    GList *resend;             /* the first of `unconfirmed` that this connection has not carried */
    uint64_t count, confirmed; /* frames */
    size_t backlog, in_flight, queued; /* input: unsent; unconfirmed; waiting in the guest */
    size_t express; /* input that has overtaken the bulk of others since it last had room */

    uint64_t received, acknowledged, limit;
    uint64_t held_limit; /* it may go this far even while it is held */
    bool is_held, has_missed, is_input_closed, left_output_open, lacked_memory;
    enum wire_phase phase;
    enum wire_loss loss;
    uint64_t code, end; /* `end` is final once the phase is */
};

void stream_append_frame(GByteArray *out, const struct wire_frame *frame);
void stream_flow_note(struct stream_flow *flow, size_t plain, size_t travelled);

/* Begins with `start`, whose counting fields it fills in; or else with kept work. */
void stream_start(struct channel_stream *stream, struct wire_frame *start, uint64_t token);
void stream_take_over(struct channel_stream *stream, uint64_t token);
void stream_finish(struct channel_stream *stream);

/* WIRE_INPUT, WIRE_RESIZE or WIRE_END_INPUT: in order, and as the guest has room. */
void stream_queue(struct channel_stream *stream, const struct wire_frame *frame);

/* What is queued after a fence waits until that is lifted. They are lifted in order. */
void stream_add_fence(struct channel_stream *stream);
void stream_lift_fence(struct channel_stream *stream);

/* Any other counted frame: ahead of input that waits. It has arrived once `confirmed` is `count`.
 */
void stream_send_urgent(struct channel_stream *stream, enum wire_type type, uint64_t value);

/* Appends what a new connection must begin with. */
void stream_greet(struct channel_stream *stream, GByteArray *out);

/*
 * Appends one turn's frames, if it has any. Sets `is_answered` if the guest will answer them. False
 * if it has input that waits for room on the link.
 */
bool stream_send(struct channel_stream *stream, struct wire_link *link, int64_t now_us,
                 GByteArray *out, bool *is_answered);

/* Appends an acknowledgement, if much output has come since the last. */
void stream_acknowledge(struct channel_stream *stream, GByteArray *out);

/* Whether the guest has never shown that it knows the job. If so, stream_start_again is possible.
 */
bool stream_is_unconfirmed(const struct channel_stream *stream);
void stream_start_again(struct channel_stream *stream);

/* These return false if the frame breaks a rule. `skipped` is output that the guest has no more. */
bool stream_take_state(struct channel_stream *stream, const struct wire_frame *frame,
                       uint64_t *skipped);

/* Leaves in `frame` only the bytes that are next. */
bool stream_take_output(struct channel_stream *stream, struct wire_frame *frame);

/* Whether it has ended, and all of its output has come. */
bool stream_is_complete(const struct channel_stream *stream);
