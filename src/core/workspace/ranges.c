/* Reading a large file through its handle, in blocks. A reader that goes straight on is outrun. */
#include "file.h"

#include <string.h>

#define BLOCK_SIZE (256 * 1024)
/* The kernel's reads may come a little out of order. */
#define NEARBY (512 * 1024)
#define STREAK_FROM (128 * 1024)
#define AHEAD_MAX ((int64_t)12 * 1024 * 1024)
#define ALL_AHEAD_MAX ((int64_t)48 * 1024 * 1024)

struct file_block {
    struct ws_node *node; /* NULL once it is dropped */
    int64_t offset, size;
    struct ws_request *request;
    GBytes *bytes;
    struct fault *failure;
    struct waitlist arrived;
};

static int64_t all_blocks_size;

static void drop(void *memory) {
    struct file_block *block = memory;
    block->node = NULL;
    if (block->request) {
        request_cancel(block->request);
        return;
    }
    all_blocks_size -= block->size;
    g_bytes_unref(block->bytes);
    g_free(block->failure);
    g_free(block);
}

void file_drop_blocks(struct ws_node *node) {
    g_queue_clear_full(&node->file->blocks, drop);
}

static void send_read(void *context, struct ws_request *request) {
    const struct file_block *block = context;
    const struct file *file = block->node->file;
    request_send(request, block->node,
                 (struct file_op){OP_READ, .offset = block->offset, .size = block->size,
                                  .handle = file->handle, .inode = file->inode});
}

static void on_arrived(void *context, const struct request_result *result) {
    struct file_block *block = context;
    block->request = NULL;
    if (result->fault)
        block->failure = g_memdup2(result->fault, sizeof *result->fault);
    else
        block->bytes = g_bytes_ref(result->content);
    if (block->node)
        waitlist_wake(&block->arrived, NULL);
    else
        drop(block);
}

static void add_block(struct ws_node *node, int64_t offset, int64_t size) {
    struct file_block *block = g_new(struct file_block, 1);
    *block = (struct file_block){node, offset, .size = size};
    all_blocks_size += size;
    g_queue_push_tail(&node->file->blocks, block);
    struct request_spec spec = {
        .claims = {{node, CLAIM_READ}}, .send = send_read, .done = on_arrived, .context = block};
    block->request = request_start(node->workspace, &spec);
}

/* The blocks follow one another. This has them cover the read, and what is likely to come next. */
static void plan(struct ws_node *node, int64_t offset, int64_t end) {
    struct file *file = node->file;
    GQueue *blocks = &file->blocks;
    const struct file_block *first = g_queue_peek_head(blocks), *last = g_queue_peek_tail(blocks);
    bool is_near = offset >= file->read_to - NEARBY &&
                   offset <= file->read_to + (file->streak >= STREAK_FROM ? NEARBY : 0);
    file->streak = (is_near ? file->streak : 0) + end - offset;
    file->read_to = is_near ? MAX(file->read_to, end) : end;
    if (first && (file->blocks_version != node->version || offset < first->offset ||
                  offset > last->offset + last->size + (is_near ? NEARBY : 0)))
        file_drop_blocks(node);
    while ((first = g_queue_peek_head(blocks)) && blocks->length > 1 &&
           first->offset + first->size + NEARBY <= offset)
        drop(g_queue_pop_head(blocks));
    file->blocks_version = node->version;
    last = g_queue_peek_tail(blocks);
    int64_t at = last ? last->offset + last->size : offset;
    int64_t ahead = file->streak >= 2 * STREAK_FROM ? MIN(3 * file->streak, AHEAD_MAX) : 0;
    for (;
         at + BLOCK_SIZE <= end + ahead && at < node->stat.size && all_blocks_size < ALL_AHEAD_MAX;
         at += BLOCK_SIZE)
        add_block(node, at, BLOCK_SIZE);
    if (at < end)
        add_block(node, at, end - at);
}

static void gather(struct waiter *fetched, const struct fault *unused G_GNUC_UNUSED) {
    struct ws_call *call = CONTAINER_OF(fetched, struct ws_call, fetched);
    struct fault fault = {0};
    bool has_ended = false;
    for (const GList *link = call->node->file->blocks.head;
         link && !has_ended && call->got < call->wanted; link = link->next) {
        struct file_block *block = link->data;
        int64_t skipped = call->offset + call->got - block->offset;
        if (skipped >= block->size)
            continue;
        if (block->request) {
            waitlist_add(&block->arrived, fetched);
            return;
        }
        size_t size = 0;
        const char *bytes = block->bytes ? g_bytes_get_data(block->bytes, &size) : NULL;
        int64_t count = CLAMP((int64_t)size - skipped, 0, call->wanted - call->got);
        if (bytes && count > 0)
            memcpy((char *)call->bytes + call->got, bytes + skipped, (size_t)count);
        call->got += count;
        has_ended = (int64_t)size < block->size && skipped + count >= (int64_t)size;
        fault = block->failure ? *block->failure : fault;
    }
    if (has_ended) /* it may grow */
        file_drop_blocks(call->node);
    call->after_load(call, fault.code ? &fault : NULL);
}

void file_read_source(struct ws_call *call, int64_t wanted, call_step *next) {
    const struct file *file = call->node->file;
    call->wanted = wanted;
    call->got = 0;
    if (file->handle && wanted > 0) {
        call->after_load = next;
        call->fetched.wake = gather;
        plan(call->node, call->offset, call->offset + wanted);
        gather(&call->fetched, NULL);
        return;
    }
    size_t size = 0;
    const char *bytes = file->content ? g_bytes_get_data(file->content, &size) : NULL;
    call->got = CLAMP((int64_t)size - call->offset, 0, wanted);
    if (bytes && call->got > 0)
        memcpy(call->bytes, bytes + call->offset, (size_t)call->got);
    next(call, NULL);
}
