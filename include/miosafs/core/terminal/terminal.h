/* A remote terminal, and a sandbox's set of them. */
#pragma once

#include "miosafs/core/session/reading.h"
#include "miosafs/core/terminal/answers.h"
#include "miosafs/core/vt/screen.h"

#define TERMINALS_MAX 16384

/* What `result` and `reply` remember between reads. */
struct dialogue {
    uint64_t start, shown; /* in the output: where the reply starts, and where the last one ended */
    uint64_t inputs, answered;
    GString *typed; /* the input's last lines, without blanks: what their echo would look like */
    bool begins_with_echo; /* the first input came at a prompt */
    int64_t active_at;     /* the latest input or output */
    int64_t asked_at;      /* the latest input or resize, with the end of the output then */
    uint64_t asked_end;
    int64_t quiet_ms;
};

/*
 * Reference-counted. The sandbox holds one reference for as long as the directory exists.
 *
 * Invariants: it has `early_input` exactly while it is starting, and is held back only while it
 * runs. Each reader of its scrollback is one of its `opens`. It is not freed while it is under way.
 */
struct terminal {
    struct sandbox *sandbox;
    char *name;
    bool numbered;
    bool stays; /* it runs on when nobody has it open, as each named one does */
    bool listed;
    bool is_prepared; /* it was listed before its start */
    struct session session;
    struct terminal_size size;
    GArray *size_history; /* of struct size_change, with offsets in the whole output */
    struct scrollback scrollback;
    struct dialogue dialogue;
    struct reading_terms terms;
    struct screen screen;               /* belongs to the pool while `rendering` */
    struct modes old_modes;             /* where the scrollback begins */
    struct modes newer_modes;           /* as of the last `keys` */
    struct guest_foreground foreground; /* `waiting` is the last verdict, never WAITING_UNSEEN */
    bool has_unseen_input;
    int64_t foreground_changed_at, launched_at;
    GBytes *missed_modes; /* from an attach until its gap: the modes that the lost output set */
    struct answers answers;
    struct rendering *answering; /* a rendering that is queued for the sake of `answers` */
    bool is_answering;           /* a rendering on the pool has taken questions */
    bool held_back;
    bool rendering;
    int opens; /* of `data` */

    GByteArray *early_input; /* while it starts */
    struct waiter must_end;
    struct waitlist drained; /* room for input; or the end, as a fault */
    struct timer linger_timer;
};

/* An unused number for `pty/new`. It costs nothing until it is opened. */
uint32_t terminals_offer(struct sandbox *sandbox);

/* A new reference, or NULL. A number on offer gives an unstarted terminal. */
struct terminal *terminals_find(struct sandbox *sandbox, const char *name);

/* Those that have a directory, borrowed. The caller unrefs the array. */
GPtrArray *terminals_list(const struct sandbox *sandbox);

bool terminal_name_is_valid(const char *name, struct fault *fault);

/* Makes a named terminal and starts it, without waiting. */
bool terminals_add(struct sandbox *sandbox, const char *name, struct fault *fault);

/* The same for one that an earlier mount kept. It is left detached. */
bool terminals_restore(struct sandbox *sandbox, const struct kept_work *work, struct fault *fault);

struct terminal *terminal_ref(struct terminal *terminal);
void terminal_unref(struct terminal *terminal);

/* Lists a numbered one that has yet to start, so that its preparation lasts for a minute. */
bool terminal_prepare(struct terminal *terminal, struct fault *fault);

/* Starts an unstarted one, without waiting: watch its session. */
bool terminal_start(struct terminal *terminal, enum intent intent, struct fault *fault);

/* An open of `data`, and its close. `reader` is NULL for a write-only one. */
void terminal_attach(struct terminal *terminal, struct scrollback_reader *reader);
void terminal_detach(struct terminal *terminal, struct scrollback_reader *reader);
void terminal_advance(struct terminal *terminal, struct scrollback_reader *reader, size_t size);

/* Writers should wait on `drained` while there is no room; terminal_write still takes 8 MiB. */
bool terminal_has_room(const struct terminal *terminal);
bool terminal_write(struct terminal *terminal, const void *bytes, size_t size, struct fault *fault);
bool terminal_resize(struct terminal *terminal, struct terminal_size size, struct fault *fault);

/* Makes a numbered one outlast its last close, for as long as its shell runs. */
bool terminal_stay(struct terminal *terminal, struct fault *fault);

/* The text costs nothing until it is read. A read that does not wait counts as not having shown it.
 */
void terminal_read(struct terminal *terminal, struct reading_request request,
                   struct bytes_waiter *waiter);

/* What brings a fresh terminal to where the scrollback begins. */
GBytes *terminal_modes_text(const struct terminal *terminal);

/* Whether the output so far leaves the arrow keys in application mode. */
bool terminal_has_application_cursor(struct terminal *terminal);

/* To the process group of its shell or script. `waiter` is woken once the guest has sent it. */
void terminal_signal(struct terminal *terminal, int number, struct waiter *waiter);

void terminal_hang_up(struct terminal *terminal);

/* Hangs it up and removes its directory. */
void terminal_remove(struct terminal *terminal);

/* Adds a line to `errors` for one of its files. */
void terminal_report(struct terminal *terminal, const char *file, const struct fault *fault);

GBytes *terminal_status_text(const struct terminal *terminal);
