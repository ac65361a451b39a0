/* A sandbox's reverses. Each has a listener in the guest whenever that runs. */
#include "miosafs/base/text.h"
#include "miosafs/base/trace.h"
#include "miosafs/core/guest/channel/channel.h"
#include "reverse_private.h"

#include <assert.h>
#include <errno.h>

#define REVERSES_MAX 256 /* of one sandbox */
#define RETRY_MS 250
#define RETRY_MAX_MS 60000
/* After this many attempts that may have been activity, the next waits for a use. */
#define ATTEMPTS_MAX 8

static GQueue *reverses_of(struct sandbox *sandbox) {
    return part_get_zeroed(&sandbox->parts, "reverses", sizeof(GQueue));
}

static bool is_same_end(const struct reverse_end *one, const struct reverse_end *other) {
    return one->port == other->port && g_str_equal(one->path, other->path);
}

static bool is_any_port(const struct reverse_end *end) {
    return !end->port && !*end->path;
}

static char *name_of(const struct reverse_end *end) {
    return *end->path ? g_strdup(end->path) : g_strdup_printf("%d", end->port);
}

static struct reverse *find(struct sandbox *sandbox, const struct reverse_end *guest) {
    for (const GList *link = reverses_of(sandbox)->head; link; link = link->next) {
        if (is_same_end(&((struct reverse *)link->data)->guest, guest) && !is_any_port(guest))
            return link->data;
    }
    return NULL;
}

struct reverse *reverse_ref(struct reverse *reverse) {
    return g_rc_box_acquire(reverse);
}

static void clear(void *memory) {
    struct reverse *reverse = memory;
    assert(reverse->state == REVERSE_REMOVED && reverse->connections == 0);
    sandbox_unref(reverse->pass.sandbox);
}

void reverse_unref(struct reverse *reverse) {
    g_rc_box_release_full(reverse, clear);
}

void reverse_report(const struct reverse *reverse, const struct fault *fault) {
    g_autofree char *name = name_of(&reverse->guest);
    struct fault own;
    fault_set(&own, fault->code, fault->cure, "%s: %s", name, fault->cause);
    sandbox_report(reverse->pass.sandbox, "reverses", &own);
}

/* Each state but that of listening begins with no listener, and with nothing awaited. */
static void enter(struct reverse *reverse, enum reverse_state state) {
    static const char *const names[] = {"waiting", "starting", "listening", "here", "removed"};
    assert(reverse->state != REVERSE_REMOVED);
    reverse->state = state;
    trace("reverse sandbox=%s port=%d local=%d state=%s", reverse->pass.sandbox->facts->id,
          reverse->guest.port, reverse->local.port, names[state]);
    if (state == REVERSE_LISTENING)
        return;
    struct guest_job *listener = g_steal_pointer(&reverse->listener);
    reverse->accepted = 0;
    waiter_leave(&reverse->pass.waiter);
    waiter_leave(&reverse->used);
    timer_stop(&reverse->retry);
    if (listener)
        listener->ops->close(listener);
}

static void destroy(struct reverse *reverse, const struct fault *why) {
    enter(reverse, REVERSE_REMOVED);
    waiter_leave(&reverse->ending);
    waiter_leave(&reverse->tie);
    waiter_leave(&reverse->phase_changed);
    g_queue_unlink(reverses_of(reverse->pass.sandbox), &reverse->link);
    waitlist_wake(&reverse->established, why);
    reverse_unref(reverse);
}

static void remove_as_asked(struct reverse *reverse) {
    struct fault fault;
    if (sandbox_takes_work(reverse->pass.sandbox, &fault))
        fault_set(&fault, ECANCELED, "write reverse again", "it was removed meanwhile");
    destroy(reverse, &fault);
}

static void establish(struct reverse *reverse) {
    reverse->is_established = true;
    waitlist_wake(&reverse->established, NULL);
}

static void start(void *context) {
    struct reverse *reverse = context;
    enter(reverse, REVERSE_STARTING);
    gate_enter(&reverse->pass);
}

static void on_used(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    start(CONTAINER_OF(waiter, struct reverse, used));
}

static void await_next_attempt(void *context) {
    struct reverse *reverse = context;
    channel_await_use(reverse->pass.sandbox, &reverse->used);
    reverse->delay_ms = MIN(2 * reverse->delay_ms + RETRY_MS, RETRY_MAX_MS);
    if (reverse->failures <= ATTEMPTS_MAX)
        timer_start(&reverse->retry, reverse->delay_ms - RETRY_MS, start, reverse);
}

static void wait_after(struct reverse *reverse, const struct fault *why) {
    bool is_asleep = why->code == EHOSTDOWN;
    if (!reverse->is_established && (!is_asleep || is_any_port(&reverse->guest))) {
        if (waitlist_is_empty(&reverse->established))
            reverse_report(reverse, why);
        destroy(reverse, why);
        return;
    }
    enter(reverse, REVERSE_WAITING);
    /* While the sandbox is known to sleep, only a change of its phase is awaited. */
    if (!reverse->pass.is_shut)
        timer_start(&reverse->retry, RETRY_MS, await_next_attempt, reverse);
    establish(reverse);
}

void reverse_restart(struct reverse *reverse, const struct fault *why) {
    reverse->failures = MIN(reverse->failures, ATTEMPTS_MAX) + 1;
    if (why->code == EHOSTDOWN || why->code == ENOENT)
        sandbox_distrust_facts(reverse->pass.sandbox);
    else if (reverse->is_established && reverse->failures <= 2)
        reverse_report(reverse, why);
    wait_after(reverse, why);
}

static void on_started(void *context) {
    struct reverse *reverse = context;
    if (is_any_port(&reverse->guest))
        reverse->guest.port = MAX(channel_job_status(reverse->listener).port, 1);
    reverse->failures = 0;
    reverse->delay_ms = 0;
    enter(reverse, REVERSE_LISTENING);
    establish(reverse);
}

static void on_marks(void *context, bool is_marks, const void *bytes G_GNUC_UNUSED, size_t size) {
    struct reverse *reverse = context;
    sandbox_note_output(reverse->pass.sandbox);
    if (is_marks && reverse->state == REVERSE_LISTENING)
        reverse->accepted += size;
    reverse_connect_next(reverse);
}

static void on_sent(void *context G_GNUC_UNUSED) {
}

static void on_ended(void *context, const struct guest_end *end) {
    struct fault fault;
    fault_set(&fault, EIO, "it is tried again", "the guest has stopped listening: %s",
              g_strerror(end->exit.code));
    reverse_restart(context, end->fault ? end->fault : &fault);
}

static void on_gate_passed(struct gate_pass *pass, const struct fault *fault) {
    static const struct guest_events events = {on_started, on_marks, on_sent, .ended = on_ended};
    struct reverse *reverse = CONTAINER_OF(pass, struct reverse, pass);
    if (fault) {
        wait_after(reverse, fault);
        return;
    }
    reverse->listener_id = text_random_id();
    struct guest_start owner = {pass->sandbox, NULL, &events, reverse, .id = reverse->listener_id,
                                .name = ""};
    const struct reverse_end *end = &reverse->guest;
    reverse->listener = channel_open_socket(
        &owner, &(struct guest_socket){end->port, *end->path ? end->path : NULL, .listens = true});
}

static void on_phase_changed(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct reverse *reverse = CONTAINER_OF(waiter, struct reverse, phase_changed);
    struct sandbox *sandbox = reverse->pass.sandbox;
    waitlist_add(&sandbox->phase_changed, waiter);
    if (sandbox->phase == SANDBOX_GONE)
        remove_as_asked(reverse);
    else if (sandbox->phase == SANDBOX_RUNNING && reverse->state == REVERSE_WAITING)
        start(reverse);
}

static void on_ending(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    remove_as_asked(CONTAINER_OF(waiter, struct reverse, ending));
}

static void on_untied(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    remove_as_asked(CONTAINER_OF(waiter, struct reverse, tie));
}

static struct reverse *create(struct sandbox *sandbox, const struct reverse_end *guest,
                              const struct reverse_end *local) {
    struct reverse *reverse = g_rc_box_new(struct reverse);
    *reverse = (struct reverse){
        {sandbox_ref(sandbox), MUST_NOT_WAKE, .reserved = true, .done = on_gate_passed,
         .takes_channel = true},
        *guest,
        *local,
        .ending.wake = on_ending,
        .tie.wake = on_untied,
        .phase_changed.wake = on_phase_changed,
        .used.wake = on_used,
        .link.data = reverse,
    };
    waitlist_add(&sandbox->sessions, &reverse->ending);
    waitlist_add(&sandbox->phase_changed, &reverse->phase_changed);
    g_queue_push_tail_link(reverses_of(sandbox), &reverse->link);
    return reverse;
}

static bool can_add(struct sandbox *sandbox, const struct reverse *old, bool is_tied, bool is_here,
                    struct fault *fault) {
    if (!sandbox_takes_work(sandbox, fault) || (!is_here && !channel_is_usable(sandbox, fault)))
        return false;
    if (old && (is_tied || old->tie.list))
        return fault_set(fault, EADDRINUSE, "use another, or unreverse it",
                         "that is reversed already, and one of the two is tied to a program");
    return old || reverses_of(sandbox)->length < REVERSES_MAX ||
           fault_set(fault, EMFILE, "unreverse some", "the sandbox has %d reverses", REVERSES_MAX);
}

void reverse_add(struct sandbox *sandbox, const struct reverse_end *guest,
                 const struct reverse_end *local, struct waitlist *tie, struct waiter *waiter) {
    /* Listening would take the port from the very server that it leads to. */
    bool is_here = sandbox_is_local(sandbox) && guest->port && is_same_end(guest, local);
    struct reverse *old = find(sandbox, guest);
    struct fault fault;
    if (!can_add(sandbox, old, tie != NULL, is_here, &fault)) {
        waiter->wake(waiter, &fault);
        return;
    }
    if (old && old->state == REVERSE_LISTENING && is_same_end(&old->local, local)) {
        waiter->wake(waiter, NULL);
        return;
    }
    if (old)
        remove_as_asked(old);
    struct reverse *reverse = create(sandbox, guest, local);
    waitlist_add(&reverse->established, waiter);
    if (tie)
        waitlist_add(tie, &reverse->tie);
    if (!is_here) {
        start(reverse);
        return;
    }
    fault_set(&fault, 0, "connect to it directly",
              "a local sandbox shares this machine's network, so it has that port already");
    reverse_report(reverse, &fault);
    enter(reverse, REVERSE_IS_HERE);
    establish(reverse);
}

void reverse_remove(struct sandbox *sandbox, const struct reverse_end *guest) {
    struct reverse *reverse = find(sandbox, guest);
    if (reverse)
        remove_as_asked(reverse);
}

GBytes *reverses_text(struct sandbox *sandbox) {
    GString *out = g_string_new("port\tlocal\tconnections\n");
    for (const GList *link = reverses_of(sandbox)->head; link; link = link->next) {
        const struct reverse *reverse = link->data;
        if (!reverse->is_established)
            continue;
        g_autofree char *guest = name_of(&reverse->guest), *local = name_of(&reverse->local);
        text_append_cell(out, guest);
        text_append_cell(out, local);
        text_append_cell(out, reverse->state == REVERSE_IS_HERE
                                  ? NULL
                                  : text_of_amount(reverse->connections, 0).text);
        g_string_append_c(out, '\n');
    }
    return g_string_free_to_bytes(out);
}
