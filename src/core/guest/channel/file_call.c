#include "file_call.h"

#include "miosafs/core/guest/channel/stream.h"

#include <errno.h>
#include <unistd.h>

#define PIECE_SIZE (128 * 1024)

struct channel_file_call *file_call_create(uint64_t id, const struct file_op *op) {
    struct channel_file_call *call = g_new(struct channel_file_call, 1);
    *call = (struct channel_file_call){
        .kind = op->kind,
        .id = id,
        .is_in_order = op->is_in_order,
        .fd = op->fd,
        .shift = op->offset,
        .last_frame = g_byte_array_new(),
        .answer.content_max = op->kind == OP_READ ? (size_t)op->size : 0,
    };
    file_message_append(call->last_frame, file_message_type(op->kind), id, op);
    if (op->kind != OP_STORE)
        return call;
    file_message_append(call->opening = g_byte_array_new(), FILES_BEGIN, id, op);
    call->bytes = op->bytes ? g_bytes_new(op->bytes, (size_t)op->size) : NULL;
    call->extents = g_array_new(FALSE, FALSE, sizeof(struct extent));
    if (op->extents)
        g_array_append_vals(call->extents, op->extents->data, op->extents->len);
    else if (op->size > 0)
        g_array_append_vals(call->extents, &(struct extent){op->offset, op->offset + op->size}, 1);
    return call;
}

void file_call_destroy(void *memory) {
    g_autofree struct channel_file_call *call = memory;
    timer_stop(&call->cancelling);
    g_clear_pointer(&call->opening, g_byte_array_unref);
    g_clear_pointer(&call->extents, g_array_unref);
    g_bytes_unref(call->bytes);
    g_byte_array_unref(call->last_frame);
    g_free(call->unreadable);
    file_answer_finish(&call->answer);
}

static void give_up(struct channel_file_call *call, int code) {
    fault_set_disk(call->unreadable = g_new(struct fault, 1), code, "reading the spool");
    call->next_extent = call->extents->len;
    stream_append_frame(g_byte_array_set_size(call->last_frame, 0),
                        &(struct wire_frame){.type = FILES_COMMIT, .id = call->id});
}

/* The spool has just been written, so reading it here should not wait for the disk. */
static void send_data(struct channel_file_call *call, GByteArray *out) {
    static char piece[PIECE_SIZE];
    struct extent *extent = &g_array_index(call->extents, struct extent, call->next_extent);
    int64_t offset = extent->start - call->shift;
    struct wire_frame frame = {FILES_DATA,
                               call->id,
                               {[FIELD_OFFSET] = (uint64_t)offset},
                               piece,
                               (size_t)MIN(extent->end - extent->start, PIECE_SIZE)};
    ssize_t count =
        call->bytes ? (ssize_t)frame.size : pread(call->fd, piece, frame.size, extent->start);
    if (count != (ssize_t)frame.size) {
        give_up(call, count < 0 ? errno : EIO);
        return;
    }
    if (call->bytes)
        frame.bytes = (const char *)g_bytes_get_data(call->bytes, NULL) + offset;
    stream_append_frame(out, &frame);
    extent->start += count;
    call->next_extent += extent->start == extent->end;
}

bool file_call_send(struct channel_file_call *call, GByteArray *out) {
    if (call->opening && !call->has_begun)
        g_byte_array_append(out, call->opening->data, call->opening->len);
    call->has_begun = true;
    if (call->extents && call->next_extent < call->extents->len)
        send_data(call, out);
    if (call->extents && call->next_extent < call->extents->len)
        return false;
    g_byte_array_append(out, call->last_frame->data, call->last_frame->len);
    g_clear_pointer(&call->bytes, g_bytes_unref);
    return true;
}
