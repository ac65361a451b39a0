#include "miosafs/core/ports/connection.h"

#include "miosafs/base/text.h"
#include "miosafs/base/trace.h"
#include "miosafs/core/guest/changes.h"
#include "miosafs/wire/protocol.h"

#include <assert.h>
#include <errno.h>

/* With this much waiting, the other side is held back. */
#define OUTPUT_WAITING_MAX (128 * 1024)
#define INPUT_WAITING_MAX (128 * 1024)
/* Interrupted writes are kept. */
#define INPUT_KEPT_MAX (8 * 1024 * 1024)
/* Any server's socket takes this much unread. */
#define SURELY_RECEIVED (32 * 1024)
/* Output that is dropped after a close, before the server is held back. */
#define DROPPED_MAX (8 * 1024 * 1024)

static unsigned *count_of(struct sandbox *sandbox) {
    return part_get_zeroed(&sandbox->parts, "connections", sizeof(unsigned));
}

void connection_report(struct sandbox *sandbox, const struct guest_socket *target,
                       const struct fault *fault) {
    g_autofree char *path = target->name ? g_strdup_printf("tcp/%s:%d", target->name, target->port)
                                         : g_strdup_printf("tcp/%d", target->port);
    sandbox_report(sandbox, target->listener ? "reverses" : path, fault);
}

static void trace_state(const struct connection *connection, const char *state) {
    trace("connection sandbox=%s job=%s port=%d state=%s error=%s",
          connection->pass.sandbox->facts->id, text_of_id(connection->id).text,
          connection->target.port, state, trace_errno(connection->fault.code));
}

static void enter(struct connection *connection, enum connection_state state) {
    static const char *const names[] = {[CONNECTION_OPEN] = "open",
                                        [CONNECTION_LINGERING] = "lingering",
                                        [CONNECTION_ENDED] = "ended",
                                        [CONNECTION_FAILED] = "failed"};
    assert(state > connection->state);
    connection->state = state;
    assert(connection_has_ended(connection) == !connection->job);
    trace_state(connection, names[state]);
}

static void stop(struct connection *connection) {
    struct guest_job *job = g_steal_pointer(&connection->job);
    waiter_leave(&connection->pass.waiter);
    waiter_leave(&connection->ending);
    timer_stop(&connection->linger);
    if (job)
        job->ops->close(job);
}

static void on_abandoned(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    connection_abort(CONTAINER_OF(waiter, struct connection, abandoned));
}

void connection_abort(struct connection *connection) {
    /* Only a job that has taken an accepted connection can reset it. */
    if (connection->target.listener && connection->state == CONNECTION_CONNECTING) {
        connection->abandoned.wake = on_abandoned;
        waitlist_add(&connection->connected, &connection->abandoned);
        return;
    }
    stop(connection);
    trace_state(connection, "closed");
    (*count_of(connection->pass.sandbox))--;
    waitlist_wake(&connection->closed,
                  connection->state == CONNECTION_FAILED ? &connection->fault : NULL);
    g_free((char *)connection->target.name);
    sandbox_unref(connection->pass.sandbox);
    g_byte_array_unref(connection->output);
    g_free(connection);
}

static void abort_later(void *connection) {
    connection_abort(connection);
}

/* Its owner may free it when `connected` or `news` is woken. */
static void end(struct connection *connection, const struct fault *fault) {
    if (connection->state == CONNECTION_LINGERING) {
        connection_abort(connection);
        return;
    }
    bool was_open = connection->state == CONNECTION_OPEN;
    connection->fault = fault ? *fault : (struct fault){0};
    if (fault && was_open)
        connection->fault.code = ECONNRESET;
    stop(connection);
    enter(connection, was_open ? CONNECTION_ENDED : CONNECTION_FAILED);
    if (!waitlist_is_empty(&connection->connected)) {
        struct fault why = connection->fault;
        waitlist_wake(&connection->connected, &why);
        return;
    }
    waitlist_wake(&connection->drained, fault ? &connection->fault : NULL);
    waitlist_wake(&connection->news, NULL);
}

static void on_ended(void *context, const struct guest_end *how) {
    struct connection *connection = context;
    struct fault fault;
    fault_set(&fault, ECONNRESET, "connect again", "the guest has reset the connection");
    if (how->fault && (how->fault->code == EHOSTDOWN || how->fault->code == ENOENT))
        sandbox_distrust_facts(connection->pass.sandbox);
    bool is_whole =
        connection->state == CONNECTION_OPEN && connection->output_has_ended && how->exit.code == 0;
    end(connection, how->fault ? how->fault : is_whole ? NULL : &fault);
}

static void on_output(void *context, bool is_marks, const void *bytes, size_t size) {
    struct connection *connection = context;
    sandbox_note_output(connection->pass.sandbox);
    if (connection->state == CONNECTION_LINGERING && (connection->dropped += size) > DROPPED_MAX)
        connection->job->ops->hold(connection->job, true);
    if (connection->state == CONNECTION_LINGERING || connection->output_has_ended)
        return;
    if (is_marks && *(const char *)bytes == WIRE_CONNECTED) {
        if (connection->state == CONNECTION_CONNECTING) /* a guest may say it twice */
            enter(connection, CONNECTION_OPEN);
        waitlist_wake(&connection->connected, NULL);
        return;
    }
    if (is_marks)
        connection->output_has_ended = *(const char *)bytes == WIRE_END_OF_OUTPUT;
    else
        g_byte_array_append(connection->output, bytes, (guint)size);
    if (connection->output->len - connection->taken >= OUTPUT_WAITING_MAX)
        connection->job->ops->hold(connection->job, true);
    waitlist_wake(&connection->news, NULL);
}

static void on_lingered(void *context) {
    struct connection *connection = context;
    struct fault note;
    fault_set(&note, 0, "keep it open until the server has answered",
              "the server has not closed its end, and may have missed some of what was written");
    connection_report(connection->pass.sandbox, &connection->target, &note);
    connection_abort(connection);
}

/* Much input may still be in the guest's send buffer, which a close would let a reset discard. */
static void linger(struct connection *connection) {
    const struct account_settings *settings = &connection->pass.sandbox->account->settings;
    struct guest_job *job = connection->job;
    bool is_consumed = channel_job_status(job).is_consumed;
    if (is_consumed && connection->written <= SURELY_RECEIVED)
        timer_start(&connection->linger, 0, abort_later, connection);
    else
        timer_start(&connection->linger, settings->timeout_ms + settings->reconnect_ms, on_lingered,
                    connection);
}

static void on_sent(void *context) {
    struct connection *connection = context;
    if (connection->state == CONNECTION_LINGERING)
        linger(connection);
    else if (connection_has_room(connection))
        waitlist_wake(&connection->drained, NULL);
}

static void launch(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct connection *connection = CONTAINER_OF(waiter, struct connection, pass.waiter);
    static const struct guest_events events = {on_sent, on_output, on_sent, .ended = on_ended};
    struct guest_start start = {connection->pass.sandbox, NULL,      &events, connection,
                                .id = connection->id,     .name = ""};
    connection->job = channel_open_socket(&start, &connection->target);
    waitlist_wake(&connection->drained, NULL);
}

static void on_gate_passed(struct gate_pass *pass, const struct fault *fault) {
    struct connection *connection = CONTAINER_OF(pass, struct connection, pass);
    pass->waiter.wake = launch;
    if (fault)
        end(connection, fault);
    else
        changes_await(pass->sandbox, &pass->waiter);
}

static void on_ending(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct connection *connection = CONTAINER_OF(waiter, struct connection, ending);
    struct fault fault;
    if (account_is_open(connection->pass.sandbox->account, &fault))
        fault_set(&fault, ENOENT, "create a new one", "the sandbox was destroyed");
    end(connection, &fault);
}

struct connection *connection_open(struct sandbox *sandbox, const struct guest_socket *target,
                                   struct fault *fault) {
    if (!account_is_open(sandbox->account, fault) || !channel_is_usable(sandbox, fault))
        return NULL;
    if (*count_of(sandbox) >= CONNECTIONS_MAX) {
        fault_set(fault, EMFILE, "close some", "the sandbox has %d connections", CONNECTIONS_MAX);
        return NULL;
    }
    (*count_of(sandbox))++;
    struct connection *connection = g_new(struct connection, 1);
    *connection = (struct connection){
        {sandbox_ref(sandbox), MUST_NOT_WAKE, .reserved = true, .done = on_gate_passed,
         .takes_channel = true},
        {target->port, g_strdup(target->name), .listener = target->listener},
        text_random_id(),
        .output = g_byte_array_new(),
        .ending.wake = on_ending,
    };
    waitlist_add(&sandbox->sessions, &connection->ending);
    trace_state(connection, "connecting");
    gate_enter(&connection->pass);
    return connection;
}

void connection_await(struct connection *connection, struct waiter *waiter) {
    if (connection->state == CONNECTION_CONNECTING)
        waitlist_add(&connection->connected, waiter);
    else
        waiter->wake(waiter, connection->state == CONNECTION_FAILED ? &connection->fault : NULL);
}

void connection_close(struct connection *connection) {
    if (connection->state != CONNECTION_OPEN) {
        connection_abort(connection);
        return;
    }
    enter(connection, CONNECTION_LINGERING);
    connection_end_input(connection);
    connection->job->ops->hold(connection->job, false);
    linger(connection);
}

bool connection_has_room(const struct connection *connection) {
    const struct guest_job *job = connection->job;
    return connection_has_ended(connection) || (job && job->ops->backlog(job) < INPUT_WAITING_MAX);
}

bool connection_write(struct connection *connection, const void *bytes, size_t size,
                      struct fault *fault) {
    struct guest_job *job = connection->job;
    if (!job || connection->input_has_ended || channel_job_status(job).is_input_closed)
        return fault_set(fault, connection->fault.code ? ECONNRESET : EPIPE, "connect again",
                         "the connection has ended");
    if (job->ops->backlog(job) + size > INPUT_KEPT_MAX)
        return fault_set(fault, ENOBUFS, "wait until the server reads", "too much input waits");
    connection->written += size;
    job->ops->write(job, bytes, size);
    return true;
}

void connection_end_input(struct connection *connection) {
    if (connection->job && !connection->input_has_ended)
        connection->job->ops->end_input(connection->job);
    connection->input_has_ended = true;
}

const void *connection_output(const struct connection *connection, size_t *size) {
    *size = connection->output->len - connection->taken;
    return *size ? connection->output->data + connection->taken : NULL;
}

void connection_advance(struct connection *connection, size_t size) {
    GByteArray *output = connection->output;
    connection->taken += size;
    assert(connection->taken <= output->len);
    if (connection->taken == output->len && output->len > OUTPUT_WAITING_MAX) {
        g_free(g_byte_array_steal(output, NULL));
        connection->taken = 0;
    } else if (connection->taken >= output->len / 2) {
        g_byte_array_remove_range(output, 0, (guint)connection->taken);
        connection->taken = 0;
    }
    if (connection->job && output->len - connection->taken < OUTPUT_WAITING_MAX)
        connection->job->ops->hold(connection->job, false);
}
