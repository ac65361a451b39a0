/* The part of a session that lets its job outlive the mount, and finds it again. */
#pragma once

#include "miosafs/core/guest/guest.h"
#include "miosafs/core/session/kept_records.h"

struct session;

enum keeping_attachment {
    ATTACHED, /* also one that is not kept */
    DETACHED, /* nothing is known of it until it is attached */
    ATTACHING,
    CATCHING_UP, /* it has been described, and its output so far is coming */
    GIVEN_UP,    /* to another mount, present or future */
};

/*
 * Zero it. Invariant: one that is DETACHED or ATTACHING is kept, and has a job to attach. Its
 * session's state is then only the last that this mount saw.
 */
struct keeping {
    bool is_kept;
    enum keeping_attachment attachment;
    struct kept_record *record; /* once it is kept and has been started */
    int64_t may_start_until;
    struct waitlist attached;

    struct waiter recorded, delivered; /* a `keep` or `unkeep` waits for state_dir and the guest */
    struct waitlist changed;

    bool has_unsent_input;      /* that its job has yet to be given */
    bool has_unconfirmed_input; /* that its job was given, and the guest may not have */
    int64_t progressed_at;      /* when the guest last took some */
    struct waiter *removal;     /* of session_let_go */
    struct timer delivery_poll;
};

/* One that runs, or is yet to start, can be kept. Neither is for one that is starting. */
bool session_can_keep(const struct session *session, struct fault *fault);
void session_keep(struct session *session, bool is_kept, struct waiter *waiter);

/* Makes an unstarted one, or one that was given up, stand for kept work. It is left detached. */
void session_restore(struct session *session, const struct kept_work *work);

bool session_is_detached(const struct session *session);

/* Whether session_attach has anything to wait for. */
bool session_needs_attaching(const struct session *session);

/* Wakes `waiter` once the output so far has come. It wakes no sandbox. */
void session_attach(struct session *session, struct waiter *waiter);

/* For the events `described` and `started`. */
void session_take_description(struct session *session, const struct guest_description *description);
void session_end_attaching(struct session *session, const struct fault *fault);

/*
 * The mount or the sandbox is ending. For work that is not kept, this wakes `removal` at once. Kept
 * work first gets time to take its input, and is then given up, so that discarding leaves it alone.
 */
void session_let_go(struct session *session, struct waiter *removal);

/* Gives input to its job, and notes that the guest may not have it until a `sent` says so. */
void session_write(struct session *session, const void *bytes, size_t size);
void session_note_sent(struct session *session);

/* Attaching again drops the input that was on its way. True, once, if there was any. */
bool session_drop_input(struct session *session);

/* For session.c. */
void keeping_note_state(struct session *session);
bool keeping_take_end(struct session *session, const struct guest_end *end);
void keeping_discard(struct session *session);
void keeping_finish(struct session *session);
