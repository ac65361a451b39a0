#include "miosafs/local/service/relay.h"

#include "miosafs/base/timer.h"
#include "miosafs/local/http/websocket.h"
#include "miosafs/procfs/resize.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define NEVER INT64_MAX

#define OUTPUT_FRAME_BYTES (16 * 1024)
#define FLOOD_READ_BYTES 256
/* More than a PTY holds. What comes later is from background jobs, which may never end. */
#define OUTPUT_AFTER_EXIT_BYTES (256 * 1024)
#define CLOSE_TIMEOUT_MS 5000
#define HELD_CHECK_MS 500
#define HELD_CHECKS_PER_HEARTBEAT 20
#define CLOSE_SANDBOX_NOT_RUNNING 4009

enum local_relay_phase {
    PHASE_LIVE,
    PHASE_DRAINING, /* the shell has ended; its last output is being sent */
    PHASE_HUNG_UP,  /* the PTY is closed; the close frame is still to be sent */
    PHASE_CLOSING,  /* waiting for the client's close, however slowly it reads */
};

/* A message from the client that the PTY has not taken yet. */
struct local_relay_input {
    struct winsize size; /* of a resize, which has no bytes */
    size_t length;
    size_t written;
    char bytes[];
};

struct local_relay {
    struct http_websocket websocket;
    struct local_relay_ends ends;
    enum local_relay_phase phase;
    bool pty_is_orphaned; /* no process has its other side open */

    GQueue inputs; /* while there are any, the client is held: its socket is not read */
    int64_t check_held_at_ms;
    unsigned held_checks;
    struct procfs_resize resize;
    bool is_resizing; /* input waits for it */

    int exit_code;
    size_t drained_bytes;
    uint16_t close_code;
    int64_t cut_off_at_ms; /* set once the terminal is deleted or its guest is gone */
};

static int pty_of(const struct local_relay *relay) {
    return relay->ends.operation->fds[0];
}

static bool has_ended(int fd) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLRDHUP}, 1, 0) > 0;
}

static void check_resize(struct local_relay *relay) {
    relay->is_resizing = !procfs_resize_holds(&relay->resize, pty_of(relay), clock_ms());
}

/* False if it must wait. Input that nobody can read any more is dropped. */
static bool deliver(struct local_relay *relay, struct local_relay_input *input) {
    if (relay->phase != PHASE_LIVE || relay->pty_is_orphaned)
        return true;
    if (input->length == 0) {
        relay->resize = (struct procfs_resize){.size = input->size, .began_ms = clock_ms()};
        check_resize(relay);
        return true;
    }
    if (relay->is_resizing)
        return false;
    while (input->written < input->length) {
        ssize_t written =
            write(pty_of(relay), input->bytes + input->written, input->length - input->written);
        if (written <= 0)
            return (written < 0 && errno != EAGAIN) || has_ended(pty_of(relay));
        input->written += (size_t)written;
    }
    return true;
}

static void hang_up(struct local_relay *relay, uint16_t close_code) {
    if (relay->phase >= PHASE_HUNG_UP)
        return;
    relay->phase = PHASE_HUNG_UP;
    fd_clear(&relay->ends.operation->fds[0]);
    relay->close_code = close_code;
}

static void on_message(void *context, bool is_text, const char *bytes, size_t length) {
    struct local_relay *relay = context;
    struct winsize size = {0};
    if (relay->phase != PHASE_LIVE || (is_text && !request_parse_resize(bytes, length, &size)))
        return;
    if (is_text)
        length = 0;
    struct local_relay_input *input = g_malloc(sizeof *input + length);
    *input = (struct local_relay_input){.size = size, .length = length};
    memcpy(input->bytes, bytes, length);
    g_queue_push_tail(&relay->inputs, input);
    sandbox_touch(relay->ends.sandbox);
}

static void receive_exit(struct local_relay *relay) {
    struct jail_report end;
    if (report_receive(relay->ends.operation->socket, &end)) {
        report_close_fds(&end);
        relay->exit_code = end.exit_code;
        if (relay->phase == PHASE_LIVE)
            relay->phase = PHASE_DRAINING;
    } else {
        relay->cut_off_at_ms = clock_ms() + CLOSE_TIMEOUT_MS;
        hang_up(relay,
                *relay->ends.deleted ? WSLAY_CODE_NORMAL_CLOSURE : CLOSE_SANDBOX_NOT_RUNNING);
    }
}

static void queue_frame(struct local_relay *relay, uint8_t opcode, const char *bytes,
                        size_t length) {
    struct wslay_event_msg message = {opcode, (const uint8_t *)bytes, length};
    wslay_event_queue_msg(relay->websocket.wslay, &message);
}

/* A PTY gives at most 4 KiB at once, so a flood is gathered into fewer frames. An echo is not. */
static size_t read_output(struct local_relay *relay, char *bytes) {
    size_t total = 0;
    ssize_t length;
    do {
        length = read(pty_of(relay), bytes + total, OUTPUT_FRAME_BYTES - total);
        total += (size_t)MAX(length, 0);
    } while (length >= FLOOD_READ_BYTES && total < OUTPUT_FRAME_BYTES);
    if (length == 0 || (length < 0 && errno != EAGAIN))
        relay->pty_is_orphaned = true;
    return total;
}

/* Only once all else is sent: that holds the program back, and a close would jump the queue. */
static void queue_next_frame(struct local_relay *relay) {
    if (relay->phase == PHASE_HUNG_UP) {
        wslay_event_queue_close(relay->websocket.wslay, relay->close_code, NULL, 0);
        relay->phase = PHASE_CLOSING;
        return;
    }
    char bytes[OUTPUT_FRAME_BYTES];
    size_t length = relay->drained_bytes < OUTPUT_AFTER_EXIT_BYTES ? read_output(relay, bytes) : 0;
    if (relay->phase == PHASE_DRAINING)
        relay->drained_bytes += length;
    if (length > 0) {
        queue_frame(relay, WSLAY_BINARY_FRAME, bytes, length);
    } else if (relay->phase == PHASE_DRAINING) {
        g_snprintf(bytes, sizeof bytes, "{\"type\":\"exit\",\"exit_code\":%d}", relay->exit_code);
        queue_frame(relay, WSLAY_TEXT_FRAME, bytes, strlen(bytes));
        hang_up(relay, WSLAY_CODE_NORMAL_CLOSURE);
    }
}

/* Its pings and its leaving are both stuck behind its input. False if it has left. */
static bool check_held_client(struct local_relay *relay) {
    if (relay->inputs.length == 0) {
        relay->check_held_at_ms = NEVER;
    } else if (relay->check_held_at_ms == NEVER) {
        relay->check_held_at_ms = clock_ms() + HELD_CHECK_MS;
    } else if (clock_ms() >= relay->check_held_at_ms) {
        relay->check_held_at_ms = clock_ms() + HELD_CHECK_MS;
        if (++relay->held_checks % HELD_CHECKS_PER_HEARTBEAT == 0 &&
            !wslay_event_want_write(relay->websocket.wslay))
            queue_frame(relay, WSLAY_PONG, "", 0);
        return !has_ended(relay->websocket.connection->socket);
    }
    return true;
}

/* Waits for whatever lets something move, and queues what is due. Returns the socket's events. */
static short await_events(struct local_relay *relay) {
    bool held = relay->inputs.length > 0;
    bool all_sent = !wslay_event_want_write(relay->websocket.wslay);
    bool uses_pty = relay->phase == PHASE_LIVE && !relay->pty_is_orphaned && (all_sent || held);
    struct pollfd watched[] = {
        {.fd = relay->websocket.connection->socket,
         .events = http_websocket_events(&relay->websocket, !held)},
        {.fd = uses_pty ? pty_of(relay) : -1,
         .events = (short)((all_sent ? POLLIN : 0) | (held && !relay->is_resizing ? POLLOUT : 0))},
        {.fd = relay->cut_off_at_ms == NEVER ? relay->ends.operation->socket : -1,
         .events = POLLIN},
    };
    bool is_due = all_sent && (relay->phase == PHASE_DRAINING || relay->phase == PHASE_HUNG_UP);
    int64_t wait_ms = MIN(relay->check_held_at_ms, relay->cut_off_at_ms) - clock_ms();
    if (relay->is_resizing)
        wait_ms = MIN(wait_ms, PROCFS_RESIZE_CHECK_MS);
    poll(watched, G_N_ELEMENTS(watched), is_due ? 0 : (int)CLAMP(wait_ms, 0, G_MAXINT));
    if (watched[2].revents)
        receive_exit(relay);
    if (is_due || (all_sent && (watched[1].revents & ~POLLOUT)))
        queue_next_frame(relay);
    return watched[0].revents;
}

void relay_run(struct http_connection *connection, struct local_relay_ends ends) {
    struct local_relay relay = {
        .websocket = {.connection = connection, .on_message = on_message, .context = &relay},
        .ends = ends,
        .check_held_at_ms = NEVER,
        .cut_off_at_ms = NEVER};
    http_websocket_accept(&relay.websocket, RELAY_PROTOCOL);
    for (short events = 0; http_websocket_advance(&relay.websocket, events);
         events = await_events(&relay)) {
        if (relay.is_resizing)
            check_resize(&relay);
        while (relay.inputs.head && deliver(&relay, relay.inputs.head->data))
            g_free(g_queue_pop_head(&relay.inputs));
        /* The client has closed or broken the protocol, and wslay has queued the answer. */
        if (!wslay_event_want_read(relay.websocket.wslay))
            hang_up(&relay, WSLAY_CODE_NORMAL_CLOSURE);
        if (!check_held_client(&relay) || clock_ms() >= relay.cut_off_at_ms) {
            shutdown(connection->socket, SHUT_RDWR);
            break;
        }
    }
    g_queue_clear_full(&relay.inputs, g_free);
    wslay_event_context_free(relay.websocket.wslay);
}
