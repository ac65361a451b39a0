/*
 * Whose turn it is on a file server's one stream. Each way, only about a window is under way, so a
 * small call waits behind little. Large writes and reads therefore travel in pieces.
 */
#include "file_client.h"
#include "file_order.h"

#include <assert.h>

#define BACKLOG_MAX (256 * 1024)
#define PIECE_MIN (4 * 1024)
#define PIECE_MAX (256 * 1024)
#define PIECES_IN_WINDOW 4
/* About what the usual answer takes, besides a file's content. */
#define READ_OVERHEAD 128
#define LISTING_SIZE 1024
/* Listings compress well, and one that is split takes a round trip more. */
#define LISTING_FIRST_MIN ((uint64_t)128 * 1024)

/* Calls that leave in this order. It is never empty, and none must follow one of another lane. */
struct file_lane {
    GQueue calls;
    GList link;
};

static size_t piece_of(uint64_t window) {
    return CLAMP(window / PIECES_IN_WINDOW, PIECE_MIN, PIECE_MAX);
}

void file_queue_move(struct file_client *client, struct channel_file_call *own, GQueue *queue) {
    struct file_lane *lane = g_steal_pointer(&own->lane);
    if (own->queue)
        g_queue_unlink(own->queue, &own->queued);
    if (lane && !lane->calls.head) {
        g_queue_unlink(&client->lanes, &lane->link);
        g_free(lane);
    }
    if ((own->queue = queue))
        g_queue_push_tail_link(queue, &own->queued);
}

static void join(struct file_client *client, struct channel_file_call *own, struct file_lane *lane,
                 GList *after) {
    file_queue_move(client, own, NULL);
    own->lane = lane;
    own->queue = &lane->calls;
    g_queue_insert_after_link(&lane->calls, after, &own->queued);
}

static GList *find_last_before(const struct file_lane *lane, const struct file_op *op,
                               bool has_locked) {
    GList *link = lane->calls.tail;
    while (link && !file_op_must_follow(op, &((struct channel_file_call *)link->data)->call->op,
                                        has_locked))
        link = link->prev;
    return link;
}

/* If it must follow calls of several lanes, those become one. A new lane has the next turn. */
void file_queue_admit(struct file_client *client, struct channel_file_call *own) {
    const struct file_op *op = &own->call->op;
    bool has_locked = g_hash_table_lookup(client->handles, GSIZE_TO_POINTER(op->handle));
    struct file_lane *lane = NULL;
    GList *after = NULL;
    for (GList *each = client->lanes.head, *next; each; each = next) {
        struct file_lane *other = each->data;
        GList *last = find_last_before(other, op, has_locked);
        next = each->next;
        if (!last)
            continue;
        for (guint left = lane ? other->calls.length : 0; left > 0; left--)
            join(client, other->calls.head->data, lane, lane->calls.tail);
        lane = lane ? lane : other;
        after = last;
    }
    if (!lane && op->options & FILE_IS_AHEAD) {
        file_queue_move(client, own, &client->ahead);
        return;
    }
    if (!lane) {
        lane = g_new0(struct file_lane, 1);
        lane->link.data = lane;
        g_queue_push_head_link(&client->lanes, &lane->link);
    }
    join(client, own, lane, after);
}

void file_queue_hurry(struct file_client *client, struct channel_file_call *own) {
    if (own->queue == &client->ahead)
        file_queue_move(client, own, &client->reading);
}

static void note_sent(const struct file_client *client, struct channel_file_call *own) {
    own->state = CALL_SENT;
    own->heard = client->heard;
    file_call_trace(own->call, "sent");
}

static struct file_pieces split(int64_t content, int64_t overhead, uint64_t window) {
    int64_t size = (int64_t)piece_of(window);
    return (struct file_pieces){content, size, overhead,
                                .count = content > 0 ? (content - 1) / size + 1 : 1};
}

/* As far as the mount knows. A generated file must be read at once. */
static struct file_pieces plan_pieces(const struct file_op *op, uint64_t window) {
    bool is_known = op->kind == OP_READ && !(op->known.traits & TRAIT_GENERATED);
    int64_t overhead = op->kind == OP_READ ? READ_OVERHEAD : op->kind == OP_LIST ? LISTING_SIZE : 0;
    return split(is_known ? CLAMP(op->known.size - op->offset, 0, op->size) : 0, overhead, window);
}

static uint64_t cost_of(const struct file_pieces *pieces, int64_t index) {
    return (uint64_t)(pieces->overhead + MIN(pieces->size, pieces->content - index * pieces->size));
}

/* The last piece asks for all the rest, as the file may have grown. */
static void ask(struct file_client *client, struct channel_file_call *own, GByteArray *out) {
    struct file_pieces *pieces = &own->pieces;
    struct file_op op = own->call->op;
    uint64_t window = client->job->stream.output_window;
    if (own->state == CALL_QUEUED) {
        *pieces = plan_pieces(&op, window);
        note_sent(client, own);
    } else if (op.handle) {
        op.options &= ~(unsigned)FILE_OPENS;
    }
    int64_t skipped = pieces->asked * pieces->size;
    client->asked_size += cost_of(pieces, pieces->asked);
    bool is_last = ++pieces->asked == pieces->count;
    if (pieces->are_rest) {
        op.how = is_last ? LISTING_ENDS : LISTING_GOES_ON;
        op.size = pieces->size;
    } else if (op.kind == OP_LIST) {
        op.size = (int64_t)MAX(window, LISTING_FIRST_MIN);
    } else {
        op.offset += skipped;
        op.size = is_last ? op.size - skipped : pieces->size;
    }
    file_message_append(out, own->id, &op, 0);
    if (is_last || !(op.options & FILE_IS_AHEAD))
        file_queue_move(client, own, is_last ? NULL : &client->reading);
}

static void send_write(struct file_client *client, struct channel_file_call *own, GByteArray *out) {
    struct file_call *call = own->call;
    size_t piece = piece_of(client->job->stream.input_window);
    if (call->op.batch->bytes->len - own->data_sent > piece) {
        file_message_append_data(out, own->id, call->op.batch, own->data_sent, piece);
        own->data_sent += piece;
        return;
    }
    file_message_append(out, own->id, &call->op, own->data_sent);
    file_queue_move(client, own, NULL);
    note_sent(client, own);
    if (call->taken)
        call->taken(call);
}

static void give_lane_a_turn(struct file_client *client, GByteArray *out) {
    GList *turn = g_queue_pop_head_link(&client->lanes);
    if (!turn)
        return;
    g_queue_push_tail_link(&client->lanes, turn);
    struct channel_file_call *own = ((struct file_lane *)turn->data)->calls.head->data;
    if (own->call->op.options & FILE_IS_AHEAD)
        file_queue_move(client, own, &client->ahead);
    else if (own->call->op.batch)
        send_write(client, own, out);
    else
        ask(client, own, out);
}

/* Reads that somebody waits for take turns. Prefetches come after them, one after another. */
static struct channel_file_call *next_read(struct file_client *client) {
    if (client->asked_size >= client->job->stream.output_window)
        return NULL;
    return g_queue_peek_head(client->reading.head ? &client->reading : &client->ahead);
}

static bool has_room(const struct channel_stream *stream, size_t added) {
    return stream->backlog + added < BACKLOG_MAX &&
           stream->backlog + added + stream->in_flight < stream->input_window;
}

void file_queue_send(struct file_client *client) {
    struct channel_job *job = client->job;
    while (has_room(&job->stream, 0) && (client->lanes.head || next_read(client))) {
        g_autoptr(GByteArray) out = g_byte_array_new();
        do {
            give_lane_a_turn(client, out);
            size_t end = out->len + piece_of(job->stream.input_window);
            for (struct channel_file_call *own; out->len < end && (own = next_read(client));)
                ask(client, own, out);
        } while (has_room(&job->stream, out->len) && (client->lanes.head || next_read(client)));
        job->base.ops->write(&job->base, out->data, out->len);
    }
}

bool file_queue_is_answered(const struct channel_file_call *own) {
    return !own->call->op.batch && own->pieces.answered == own->pieces.asked;
}

static void count_answer(struct file_client *client, struct file_pieces *pieces) {
    assert(client->asked_size >= cost_of(pieces, pieces->answered));
    client->asked_size -= cost_of(pieces, pieces->answered++);
}

static bool take_listing_done(struct file_client *client, struct channel_file_call *own,
                              const struct wire_frame *done) {
    struct file_pieces *pieces = &own->pieces;
    uint64_t rest = done->fields[DONE_ERRNO] ? 0 : MIN(done->fields[DONE_FIGURES], FILES_PAGED_MAX);
    count_answer(client, pieces);
    if (pieces->are_rest || rest == 0)
        return pieces->answered == pieces->count;
    *pieces = split((int64_t)rest, 0, client->job->stream.output_window);
    pieces->are_rest = true;
    file_queue_move(client, own,
                    own->call->op.options & FILE_IS_AHEAD ? &client->ahead : &client->reading);
    return false;
}

bool file_queue_take_done(struct file_client *client, struct channel_file_call *own,
                          const struct wire_frame *done) {
    struct file_pieces *pieces = &own->pieces;
    if (own->call->op.kind == OP_LIST)
        return take_listing_done(client, own, done);
    if (pieces->count <= 1)
        return true;
    count_answer(client, pieces);
    if (!file_answer_take_piece(&own->answer, done, (size_t)(pieces->answered * pieces->size)))
        file_queue_move(client, own, NULL);
    return !own->queue && pieces->answered == pieces->asked;
}

void file_queue_forget(struct file_client *client, struct channel_file_call *own) {
    file_queue_move(client, own, NULL);
    while (own->pieces.answered < own->pieces.asked)
        count_answer(client, &own->pieces);
}
