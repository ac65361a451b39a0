#include "miosafs/guest/holder.h"
#include "miosafs/guest/home.h"
#include "miosafs/guest/job.h"
#include "miosafs/guest/processes.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define PEERS_MAX 256
#define READ_SIZE (64 * 1024)
#define BULK_READ 256
/* With this much unsent, nothing more is read. */
#define UNSENT_MAX (1024 * 1024)
#define WRITES_PER_TURN 8
/* Compressed frames fill a write only after long. */
#define DEFLATED_PER_WRITE 4
#define WAIT_MAX_MS ((uint64_t)86400 * 1000)
#define FIRST_SAMPLE_MS 200
#define SAMPLE_EVERY_MS 1000

/* The bytes from `start` to `end` count. */
struct peer_buffer {
    uint8_t *bytes;
    size_t start, end, capacity;
};

enum peer_state {
    PEER_HANDING_OVER,  /* frames come from the bridge */
    PEER_SKIPPING_TEXT, /* what the mount typed to start the bridge may be yet to arrive */
    PEER_FRAMING,
    PEER_DAMAGED, /* it has been told, and nothing more is read */
    PEER_ENDED,
};

/* Invariants: `state` only moves down its list. From PEER_DAMAGED on it has no jobs. */
struct peer {
    struct job_client client;
    struct chain link;
    enum peer_state state;
    bool has_greeted, wants_samples;
    uint64_t generation;
    struct fd_watch bridge, input, output;
    struct peer_buffer received, unsent;
    struct alarm paced, resting;
    uint64_t told_window; /* as the mount knows it */
};

static struct chain peers;
static size_t peer_count;
static struct alarm next_sample;

static uint8_t *make_room(struct peer_buffer *buffer, size_t size) {
    assert(buffer->start <= buffer->end && buffer->end <= buffer->capacity);
    if (buffer->end + size > buffer->capacity && buffer->start > 0) {
        memmove(buffer->bytes, buffer->bytes + buffer->start, buffer->end - buffer->start);
        buffer->end -= buffer->start;
        buffer->start = 0;
    }
    if (buffer->end + size > buffer->capacity) {
        buffer->capacity = 2 * buffer->end + size;
        buffer->bytes = memory_resize(buffer->bytes, buffer->capacity);
    }
    return buffer->bytes + buffer->end;
}

static size_t length_of(const struct peer_buffer *buffer) {
    return buffer->end - buffer->start;
}

static struct peer *next_peer(const struct peer *peer) {
    struct chain *link = chain_next(&peers, peer ? &peer->link : &peers);
    return link ? OWNER_OF(link, struct peer, link) : NULL;
}

bool peers_remain(void) {
    return peer_count > 0;
}

static void send_frame(struct job_client *client, const struct wire_frame *frame) {
    struct peer_buffer *unsent = &OWNER_OF(client, struct peer, client)->unsent;
    size_t size = wire_encoded_size(frame);
    wire_encode(frame, make_room(unsent, size));
    unsent->end += size;
}

static void set_state(struct peer *peer, enum peer_state state) {
    assert(state >= peer->state);
    peer->state = state;
    if (state >= PEER_DAMAGED)
        jobs_lose_client(&peer->client);
}

/* It is freed at the next flush. */
static void end(struct peer *peer) {
    set_state(peer, PEER_ENDED);
    watch_close(&peer->bridge);
    watch_close(&peer->input);
    watch_close(&peer->output);
}

static void add_bridge_to_survivors(const struct peer *peer) {
    struct ucred bridge;
    if (getsockopt(peer->bridge.fd, SOL_SOCKET, SO_PEERCRED, &bridge,
                   &(socklen_t){sizeof bridge}) == 0)
        survivors_add(getsid(bridge.pid));
}

/* A copy of the guest's memory has connections too, which lead nowhere. */
static void end_copies(uint64_t sandbox) {
    for (struct peer *peer = NULL; (peer = next_peer(peer));) {
        if (peer->client.sandbox && peer->client.sandbox != sandbox && peer->state != PEER_ENDED)
            end(peer);
    }
    jobs_end_copies(sandbox);
}

static void greet(struct peer *peer, const struct wire_frame *hello) {
    peer->generation = hello->fields[HELLO_GENERATION];
    for (struct peer *other = NULL; peer->state != PEER_ENDED && (other = next_peer(other));) {
        if (other->has_greeted && other->client.id == hello->id && other->state != PEER_ENDED)
            end(other->generation < peer->generation ? other : peer);
    }
    peer->has_greeted = true;
    if ((peer->client.sandbox = hello->fields[HELLO_SANDBOX]))
        end_copies(peer->client.sandbox);
    peer->client.id = hello->id;
    peer->client.grace_ms = (int64_t)MIN(hello->fields[HELLO_GRACE_MS], WAIT_MAX_MS);
    peer->client.orphan_ms = (int64_t)MIN(hello->fields[HELLO_ORPHAN_MS], WAIT_MAX_MS);
    struct wire_link *link = &peer->client.link;
    link->is_on = hello->fields[HELLO_VERSION] >= WIRE_VERSION_OF_LINK;
    link->pace.rate = MIN(hello->fields[HELLO_RATE], PACE_RATE_MAX);
    link->pace.round_trip_us = (int64_t)MIN(hello->fields[HELLO_ROUND_TRIP_US], WAIT_MAX_MS);
    if (hello->fields[HELLO_IS_SWEPT]) {
        survivors_begin();
        add_bridge_to_survivors(peer);
    }
    /* The second frame makes up for bytes that a terminal drops from the first. */
    uint8_t pattern[WIRE_PATTERN_SIZE];
    wire_pattern(pattern);
    send_frame(
        &peer->client,
        &(struct wire_frame){WIRE_HELLO, home_epoch(), {WIRE_VERSION}, pattern, sizeof pattern});
    send_frame(&peer->client, &(struct wire_frame){WIRE_PING, .bytes = pattern, .size = 64});
}

/* A connection that has stalled gets none, so that none is old when it arrives. */
static void feed(struct alarm *alarm) {
    char text[WIRE_SAMPLE_MAX];
    struct wire_frame sample = {WIRE_SAMPLE, .bytes = text, .size = sample_take(text)};
    for (struct peer *peer = NULL; (peer = next_peer(peer));) {
        if (!peer->wants_samples || peer->state >= PEER_DAMAGED)
            continue;
        if (length_of(&peer->unsent) <= 2 * WIRE_CHUNK)
            send_frame(&peer->client, &sample);
        alarm_set(alarm, SAMPLE_EVERY_MS, feed);
    }
}

static void begin_feed(struct peer *peer) {
    peer->wants_samples = true;
    if (alarm_is_set(&next_sample))
        return;
    sample_begin();
    alarm_set(&next_sample, FIRST_SAMPLE_MS, feed);
}

static bool take_link_frame(struct peer *peer, struct wire_frame *frame, uint8_t *room) {
    struct job_client *client = &peer->client;
    struct pace *pace = &client->link.pace;
    bool had_filled = pace->has_filled;
    int64_t now_us = loop_now_us();
    if (!link_take(&client->link, frame, WIRE_INPUT, now_us, room))
        return false;
    if (frame->type == WIRE_PROBE) {
        struct wire_frame receipt = pace_receipt(pace, frame, now_us);
        send_frame(client, &receipt);
    }
    uint64_t window = pace_window(pace), told = peer->told_window;
    if (frame->type == WIRE_RECEIPT &&
        (window > told / 8 * 9 || window < told / 8 * 7 || pace->has_filled != had_filled)) {
        peer->told_window = window;
        send_frame(client, &(struct wire_frame){WIRE_PACE,
                                                .fields = {pace->rate, window, pace->has_filled}});
    }
    return true;
}

static bool take_frame(struct peer *peer, struct wire_frame *frame) {
    struct job_client *client = &peer->client;
    if (frame->type == WIRE_HANDOVER && peer->state == PEER_HANDING_OVER) {
        client->inherited.environment =
            (struct variable_list){memory_copy(frame->bytes, frame->size), frame->size};
        client->inherited.of_service = variables_read();
        set_state(peer, PEER_SKIPPING_TEXT);
        return true;
    }
    if (!peer->has_greeted) {
        if (frame->type == WIRE_HELLO)
            greet(peer, frame);
        return peer->has_greeted;
    }
    uint8_t room[COMPRESSION_ROOM];
    if (!take_link_frame(peer, frame, room))
        return false;
    if (frame->type == WIRE_PING)
        send_frame(client, frame);
    if (frame->type == WIRE_FEED)
        begin_feed(peer);
    return (frame->type != WIRE_START || client->inherited.environment.strings) &&
           jobs_take_frame(client, frame);
}

static void take_frames(struct peer *peer) {
    struct peer_buffer *in = &peer->received;
    while (peer->state < PEER_DAMAGED && length_of(in) > 0 &&
           length_of(&peer->unsent) < UNSENT_MAX) {
        uint8_t first = in->bytes[in->start];
        if (peer->state == PEER_SKIPPING_TEXT && (isprint(first) || isspace(first))) {
            in->start++;
            continue;
        }
        if (peer->state == PEER_SKIPPING_TEXT)
            set_state(peer, PEER_FRAMING);
        struct wire_frame frame;
        size_t used;
        enum wire_decoding outcome =
            wire_decode(in->bytes + in->start, length_of(in), &frame, &used);
        if (outcome == WIRE_NEEDS_MORE)
            return;
        if (outcome == WIRE_DECODED && take_frame(peer, &frame)) {
            in->start += used;
            continue;
        }
        set_state(peer, PEER_DAMAGED);
        send_frame(&peer->client, &(struct wire_frame){.type = WIRE_DAMAGED});
    }
}

static void take_bytes(struct peer *peer, ssize_t count) {
    if (count > 0) {
        peer->received.end += (size_t)count;
        take_frames(peer);
    } else if (count == 0 || errno != EAGAIN) {
        end(peer);
    }
}

/* A terminal gives at most 4 KiB at once, so bulk is gathered. A keystroke is not. */
static void on_input(struct fd_watch *watch) {
    struct peer *peer = OWNER_OF(watch, struct peer, input);
    uint8_t *room = make_room(&peer->received, READ_SIZE);
    ssize_t total = 0, count;
    do {
        count = read(watch->fd, room + total, (size_t)(READ_SIZE - total));
        total += MAX(count, 0);
    } while (count >= BULK_READ && total < READ_SIZE);
    take_bytes(peer, total > 0 ? total : count);
}

static void take_terminal(struct peer *peer, const struct cmsghdr *rights) {
    int fds[3] = {-1, -1, -1};
    memcpy(fds, CMSG_DATA(rights), MIN(sizeof fds, rights->cmsg_len - CMSG_LEN(0)));
    watch_close(&peer->input);
    watch_close(&peer->output);
    close(peer->client.inherited.program);
    peer->client.inherited.program = fds[2];
    peer->input.fd = fds[0];
    peer->output.fd = fds[1];
    for (size_t i = 0; i < 2; i++)
        fcntl(fds[i], F_SETFL, fcntl(fds[i], F_GETFL) | O_NONBLOCK);
}

static void on_bridge(struct fd_watch *watch) {
    struct peer *peer = OWNER_OF(watch, struct peer, bridge);
    if (peer->state != PEER_HANDING_OVER) { /* it says no more, so it has ended */
        end(peer);
        return;
    }
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(3 * sizeof(int))];
    struct iovec room = {make_room(&peer->received, READ_SIZE), READ_SIZE};
    struct msghdr message = {.msg_iov = &room,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t count = recvmsg(watch->fd, &message, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *rights = count > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (rights && rights->cmsg_type == SCM_RIGHTS)
        take_terminal(peer, rights);
    take_bytes(peer, count);
}

void peer_accept(int socket) {
    if (peer_count >= PEERS_MAX || write(socket, "", 1) != 1) {
        close(socket);
        return;
    }
    struct peer *peer = memory_resize(NULL, sizeof *peer);
    *peer = (struct peer){.client = {.inherited.program = -1, .send = send_frame},
                          .bridge = {socket, on_bridge, 0},
                          .input = {-1, on_input, 0},
                          .output = {.fd = -1}}; /* every turn of the loop ends in a flush */
    chain_append(&peers, &peer->link);
    peer_count++;
    watch_set(&peer->bridge, EPOLLIN);
}

static void on_rest(struct alarm *alarm) {
    deflater_rest(&OWNER_OF(alarm, struct peer, resting)->client.link.deflater);
}

/* Frames are made as late as can be, so that a keystroke's echo queues behind few. */
static bool fill(struct peer *peer) {
    take_frames(peer);
    const struct deflater *deflater = &peer->client.link.deflater;
    uint64_t before = deflater->frames;
    while (length_of(&peer->unsent) < WIRE_CHUNK &&
           deflater->frames - before < DEFLATED_PER_WRITE && job_take_turn(&peer->client))
        continue;
    if (deflater->frames > before)
        alarm_set(&peer->resting, LINK_REST_MS, on_rest);
    return length_of(&peer->unsent) > 0 && peer->state != PEER_ENDED;
}

static void flush(struct peer *peer) {
    struct peer_buffer *out = &peer->unsent;
    for (int i = 0; fill(peer) && i < WRITES_PER_TURN; i++) {
        ssize_t count = write(peer->output.fd, out->bytes + out->start, length_of(out));
        if (count < 0 && errno != EAGAIN)
            end(peer);
        if (count <= 0)
            break;
        out->start += (size_t)count;
    }
    jobs_send_cues(&peer->client);
    if (length_of(out) == 0 && chain_next(&peer->client.waiting, &peer->client.waiting))
        alarm_set(&peer->paced, (link_wait_us(&peer->client.link, loop_now_us()) + 999) / 1000,
                  NULL);
    else
        alarm_clear(&peer->paced);
    bool reads = peer->state == PEER_SKIPPING_TEXT || peer->state == PEER_FRAMING;
    watch_set(&peer->output, length_of(out) > 0 ? EPOLLOUT : 0);
    watch_set(&peer->input, reads && length_of(out) < UNSENT_MAX ? EPOLLIN : 0);
}

void peers_flush(void) {
    for (struct peer *peer = next_peer(NULL), *next; peer; peer = next) {
        next = next_peer(peer);
        flush(peer);
        if (peer->state != PEER_ENDED)
            continue;
        assert(!chain_next(&peer->client.ready, &peer->client.ready));
        chain_remove(&peer->link);
        peer_count--;
        alarm_clear(&peer->paced);
        alarm_clear(&peer->resting);
        link_finish(&peer->client.link);
        close(peer->client.inherited.program);
        free(peer->client.inherited.environment.strings);
        free(peer->client.inherited.of_service.strings);
        free(peer->received.bytes);
        free(peer->unsent.bytes);
        free(peer);
    }
}
