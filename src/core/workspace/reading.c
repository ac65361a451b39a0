/* Reading an open file: from the cache, whole if it is small, or else in blocks. */
#include "file.h"

#include <errno.h>

bool file_cache_whole(const struct ws_request *request, const struct file_result *result) {
    struct ws_node *node = request->node;
    int64_t size = result->fault ? -1 : (int64_t)g_bytes_get_size(result->content);
    bool is_whole =
        size == node->stat.size && size < request->call.op.size && !node->pending &&
        !ws_is_generated(node) && !result->is_torn &&
        (!result->subject || guest_stat_is_same_version(&node->stat, &result->subject->stat));
    if (is_whole)
        content_put_whole(node, result->content);
    return is_whole;
}

bool file_take_generated(struct ws_file *file, GBytes *content, struct fault *fault) {
    if (g_bytes_get_size(content) > GENERATED_MAX)
        return fault_set(fault, EFBIG, "read it with a command in exec/",
                         "it is made as it is read, and is over 16 MiB");
    g_bytes_unref(file->snapshot);
    file->snapshot = g_bytes_ref(content);
    return true;
}

int64_t file_generated_size(const struct ws_node *node) {
    const struct ws_file *newest = node->opens ? node->opens->files.tail->data : NULL;
    return newest && newest->snapshot ? (int64_t)g_bytes_get_size(newest->snapshot)
                                      : node->stat.size;
}

static void give_part(struct ws_call *call, GBytes *content) {
    int64_t size = (int64_t)g_bytes_get_size(content), start = MIN(call->span.offset, size);
    *(GBytes **)call->out =
        g_bytes_new_from_bytes(content, (size_t)start, (size_t)MIN(call->span.size, size - start));
    call->file->was_read = true;
    call_succeed(call);
}

void file_end_read(struct ws_call *call, const struct fault *fault) {
    if (!fault) {
        *(GBytes **)call->out = g_bytes_new_take(g_steal_pointer(&call->bytes), (size_t)call->got);
        call_succeed(call);
    } else if (call->file->snapshot && (fault->code == ESTALE || fault->code == ENOENT)) {
        give_part(call, call->file->snapshot);
    } else {
        call_conclude(call, fault);
    }
}

static void on_read_whole(struct ws_request *request, const struct file_result *result) {
    struct fault fault;
    file_cache_whole(request, result);
    if (!request->caller)
        return;
    if (result->fault)
        file_end_read(request->caller, result->fault);
    else if (ws_is_generated(request->node) &&
             !file_take_generated(request->file, result->content, &fault))
        call_conclude(request->caller, &fault);
    else
        give_part(request->caller, result->content);
}

static bool is_locked(const struct ws_node *node) {
    for (const GList *link = node->opens->files.head; link; link = link->next) {
        if (((const struct ws_file *)link->data)->holds_locks)
            return true;
    }
    return false;
}

/* A database is read anew under each lock, and so only in the parts that are wanted. */
void ws_read(struct ws_file *file, int64_t offset, size_t size, GBytes **bytes,
             struct waiter *waiter) {
    struct ws_node *node = file->node;
    struct ws_call *call = call_begin(node, file, waiter);
    call->span = (struct file_step){offset, MIN((int64_t)size, INT64_MAX - offset)};
    call->out = bytes;
    bool is_generated = ws_is_generated(node), is_at_start = offset == 0;
    int64_t whole_size = MAX((is_generated ? GENERATED_MAX : SMALL_FILE_MAX) + 1, call->span.size);
    bool is_small = node_predicted(node)->size <= SMALL_FILE_MAX && !is_locked(node);
    GBytes *cached = is_generated || file->state == FILE_LOST ? NULL : content_whole(node);
    if (cached || (file->snapshot && ((is_generated && !(is_at_start && file->was_read)) ||
                                      (file->state == FILE_DEFERRED && !node_find_name(node))))) {
        trace_node("cached", node, "what=%s", "content");
        give_part(call, cached ? cached : file->snapshot);
    } else if (is_generated || (is_at_start && is_small && content_whole_size(node) < 0)) {
        call_request(
            call, file_request(file, (struct file_op){OP_READ, .size = whole_size}, on_read_whole));
    } else {
        file_read_blocks(call);
    }
}
