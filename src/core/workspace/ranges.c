/* Reading a large file in blocks, with read-ahead while a program reads it sequentially. */
#include "file.h"

#include <assert.h>
#include <string.h>

#define BLOCK_SIZE (256 * 1024)
/* The kernel's reads may come a little out of order. */
#define NEARBY (512 * 1024)
#define SEQUENTIAL_FROM (128 * 1024)
#define AHEAD_MAX ((int64_t)12 * 1024 * 1024)
#define ALL_AHEAD_MAX ((int64_t)48 * 1024 * 1024)
/* Beyond it, sums could overflow; no disk has data there. */
#define READ_AHEAD_END (INT64_MAX / 2)

struct file_block {
    int64_t offset, size;
    struct ws_request *request; /* until it has arrived */
    bool is_dropped;
    uint32_t version, rewrites;
    uint64_t asked; /* a tick */
    int64_t arrived_at;
    GBytes *bytes;
    struct fault *failure;
    struct waitlist arrived;
};

static int64_t all_blocks_size;

static void drop(void *memory) {
    struct file_block *block = memory;
    block->is_dropped = true;
    if (block->request) {
        request_cancel(block->request);
        return;
    }
    assert(all_blocks_size >= block->size);
    all_blocks_size -= block->size;
    g_bytes_unref(block->bytes);
    g_free(block->failure);
    g_free(block);
}

void file_drop_blocks(struct ws_file *file) {
    g_queue_clear_full(&file->blocks, drop);
}

static void on_arrived(struct ws_request *request, const struct file_result *result) {
    struct file_block *block = request->context;
    block->request = NULL;
    block->arrived_at = clock_ms();
    if (result->fault)
        block->failure = g_memdup2(result->fault, sizeof *result->fault);
    else
        block->bytes = g_bytes_ref(result->content);
    if (block->is_dropped)
        drop(block);
    else
        waitlist_wake(&block->arrived, NULL);
}

static void add_block(struct ws_file *file, int64_t offset, int64_t size, bool is_prefetch) {
    struct file_block *block = g_new(struct file_block, 1);
    const struct ws_node *node = file->node;
    struct file_op op = {OP_READ, is_prefetch && file->state == FILE_OPEN ? FILE_IS_AHEAD : 0,
                         .offset = offset, .size = size};
    *block = (struct file_block){offset,
                                 size,
                                 file_request(file, op, on_arrived),
                                 .version = node->version,
                                 node->rewrites,
                                 workspace_now(node->workspace).tick};
    all_blocks_size += size;
    g_queue_push_tail(&file->blocks, block);
    block->request->context = block;
    request_start(block->request);
}

/*
 * A growing log would be fetched again for each line. So during a sequential read, growth alone
 * keeps recent blocks valid, unless output or a lock since then may announce other changes too.
 */
static bool is_current(const struct file_block *block, const struct ws_file *file) {
    const struct ws_node *node = file->node;
    bool is_whole_and_recent =
        block->request || (block->bytes && (int64_t)g_bytes_get_size(block->bytes) == block->size &&
                           clock_ms() - block->arrived_at < FRESH_MS);
    return block->version == node->version ||
           (block->rewrites == node->rewrites && file->sequential_size >= SEQUENTIAL_FROM &&
            block->asked > ws_sandbox(node)->output_tick && is_whole_and_recent);
}

static void drop_outdated(struct ws_file *file) {
    guint current = 0;
    for (const GList *link = file->blocks.head; link && is_current(link->data, file);
         link = link->next)
        current++;
    while (file->blocks.length > current)
        drop(g_queue_pop_tail(&file->blocks));
}

/* The blocks follow one another. This has them cover the read, and what is likely to come next. */
static void plan(struct ws_file *file, int64_t offset, int64_t end) {
    GQueue *blocks = &file->blocks;
    const struct file_block *first, *last = g_queue_peek_tail(blocks);
    bool is_near =
        offset >= file->read_to - NEARBY && offset < READ_AHEAD_END &&
        offset - file->read_to <= (file->sequential_size >= SEQUENTIAL_FROM ? NEARBY : 0);
    file->sequential_size = (is_near ? file->sequential_size : 0) + end - offset;
    file->read_to = is_near ? MAX(file->read_to, end) : end;
    if (last && offset - last->offset - last->size > (is_near ? NEARBY : 0))
        file_drop_blocks(file);
    while ((first = g_queue_peek_head(blocks)) && blocks->length > 1 &&
           first->offset + first->size <= offset - NEARBY)
        drop(g_queue_pop_head(blocks));
    if (first && !is_current(first, file))
        file->sequential_size = end - offset;
    if (first && offset < first->offset)
        file_drop_blocks(file);
    drop_outdated(file);
    last = g_queue_peek_tail(blocks);
    int64_t at = last ? last->offset + last->size : offset;
    int64_t ahead = is_near && file->sequential_size >= 2 * SEQUENTIAL_FROM
                        ? MIN(3 * file->sequential_size, AHEAD_MAX)
                        : 0;
    for (; at <= end + ahead - BLOCK_SIZE && at < node_predicted(file->node)->size &&
           all_blocks_size < ALL_AHEAD_MAX;
         at += BLOCK_SIZE)
        add_block(file, at, BLOCK_SIZE, at >= end);
    if (at < end)
        add_block(file, at, end - at, false);
}

static void gather(struct ws_call *call) {
    struct fault fault = {0};
    bool has_ended = false;
    for (const GList *link = call->file->blocks.head;
         link && !has_ended && call->got < call->span.size; link = link->next) {
        struct file_block *block = link->data;
        int64_t skipped = call->span.offset + call->got - block->offset;
        if (skipped >= block->size)
            continue;
        if (block->request) {
            waitlist_add(&block->arrived, call_then(call, gather));
            return;
        }
        size_t size = 0;
        const char *bytes = block->bytes ? g_bytes_get_data(block->bytes, &size) : NULL;
        int64_t count = CLAMP((int64_t)size - skipped, 0, call->span.size - call->got);
        if (bytes && count > 0)
            memcpy(call->bytes + call->got, bytes + skipped, (size_t)count);
        call->got += count;
        has_ended = (int64_t)size < block->size && skipped + count >= (int64_t)size;
        fault = block->failure ? *block->failure : fault;
    }
    if (has_ended) /* it may grow */
        file_drop_blocks(call->file);
    file_end_read(call, fault.code ? &fault : NULL);
}

static void end_turn(struct ws_call *call) {
    assert(call->file->reader == call);
    call->file->reader = NULL;
    waitlist_wake(&call->file->readers, NULL);
}

void file_read_blocks(struct ws_call *call) {
    struct ws_file *file = call->file;
    if (file->reader) {
        waitlist_add(&file->readers, call_then(call, file_read_blocks));
        return;
    }
    file->reader = call;
    call->finish = end_turn;
    call->bytes = g_malloc((size_t)call->span.size);
    plan(file, call->span.offset, call->span.offset + call->span.size);
    gather(call);
}
