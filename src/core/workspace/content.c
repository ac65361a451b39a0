#include "content.h"

#include <assert.h>
#include <string.h>

/* One large file must not push out all others. */
#define FILE_CACHED_MAX ((int64_t)256 * 1024 * 1024)
#define EXTENTS_MAX 4096
#define OFFSET_MAX (INT64_MAX / 4) /* so that no sum overflows */

/* It has at least one extent, and exactly one if it is CONTENT_WHOLE. `size` is their sum. */
struct cached_content {
    GPtrArray *extents; /* by offset */
    int64_t size;
    uint32_t version; /* of the current ones */
    enum {
        CONTENT_WHOLE,
        CONTENT_SETTLED,
        CONTENT_UNSETTLED, /* a write through a mapping may have gone unreported */
    } state;
};

static struct extent *extent_at(const struct cached_content *content, guint index) {
    return index < content->extents->len ? content->extents->pdata[index] : NULL;
}

static guint first_ending_after(const struct cached_content *content, int64_t offset) {
    guint low = 0, high = content->extents->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        const struct extent *extent = extent_at(content, middle);
        if (extent->offset + extent->size > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void free_extent(void *memory) {
    g_autofree struct extent *extent = memory;
    extent->node->cached->size -= extent->size;
    blob_destroy(extent->blob);
}

void content_drop(struct ws_node *node) {
    if (!node->cached)
        return;
    g_ptr_array_unref(node->cached->extents);
    assert(node->cached->size == 0);
    g_clear_pointer(&node->cached, g_free);
}

static void on_lost(void *owner) {
    struct ws_node *node = ((struct extent *)owner)->node;
    if (node->cached->extents->len == 1)
        content_drop(node);
    else
        g_ptr_array_remove(node->cached->extents, owner);
}

/* In place of those that it overlaps. It is stale. NULL if there is no room. */
static struct extent *insert(struct ws_node *node, int64_t offset, GBytes *bytes) {
    int64_t size = (int64_t)g_bytes_get_size(bytes);
    struct cached_content *content = node->cached;
    if (offset > OFFSET_MAX)
        return NULL;
    guint index = content ? first_ending_after(content, offset) : 0;
    while (content && extent_at(content, index) &&
           extent_at(content, index)->offset < offset + size)
        g_ptr_array_remove_index(content->extents, index);
    if (content && content->extents->len == 0)
        content_drop(node);
    else if (content &&
             (content->size + size > FILE_CACHED_MAX || content->extents->len == EXTENTS_MAX))
        return NULL;
    struct extent *extent = g_new(struct extent, 1);
    *extent = (struct extent){
        node, offset, size,
        .blob = blob_create(bytes, ws_sandbox(node)->account->settings.state_dir, on_lost, extent)};
    if (!extent->blob) {
        g_free(extent);
        return NULL;
    }
    if (!node->cached)
        node->cached = g_memdup2(&(struct cached_content){g_ptr_array_new_full(1, free_extent),
                                                          .version = 1, CONTENT_SETTLED},
                                 sizeof *node->cached);
    g_ptr_array_insert(node->cached->extents, (int)index, extent);
    node->cached->size += size;
    return extent;
}

int64_t content_whole_size(const struct ws_node *node) {
    return node->cached && node->cached->state == CONTENT_WHOLE ? node->cached->size : -1;
}

GBytes *content_whole(const struct ws_node *node) {
    return content_whole_size(node) >= 0 ? blob_peek(extent_at(node->cached, 0)->blob) : NULL;
}

struct loading {
    struct bytes_waiter read;
    struct waitlist done;
};

static void on_loaded(struct waiter *read, const struct fault *fault G_GNUC_UNUSED) {
    g_autofree struct loading *loading = CONTAINER_OF(read, struct loading, read.waiter);
    g_bytes_unref(loading->read.bytes);
    waitlist_wake(&loading->done, NULL);
}

void content_load_whole(struct ws_node *node, struct waiter *waiter) {
    if (content_whole_size(node) < 0 || content_whole(node)) {
        waiter->wake(waiter, NULL);
        return;
    }
    struct loading *loading = g_new(struct loading, 1);
    *loading = (struct loading){.read.waiter.wake = on_loaded};
    waitlist_add(&loading->done, waiter);
    trace_node("cached", node, "what=%s", "disk");
    blob_read(extent_at(node->cached, 0)->blob, 0, (size_t)node->cached->size, &loading->read);
}

void content_put_whole(struct ws_node *node, GBytes *bytes) {
    content_drop(node);
    struct extent *extent = insert(node, 0, bytes);
    if (!extent)
        return;
    extent->version = node->cached->version;
    node->cached->state = CONTENT_WHOLE;
}

void content_apply_step(struct ws_node *node, struct file_step step, const void *bytes) {
    bool empties = step.offset == STEP_RESIZES && step.size == 0;
    GBytes *old = empties ? NULL : content_whole(node);
    size_t old_size = old ? g_bytes_get_size(old) : 0;
    int64_t size = file_step_size_after(step, (int64_t)old_size);
    if ((!old && !empties) || size > FILE_WRITE_BYTES_MAX) {
        content_expire(node);
        return;
    }
    old = old ? g_bytes_ref(old) : g_bytes_new(NULL, 0);
    content_drop(node);
    GByteArray *image = g_byte_array_set_size(g_bytes_unref_to_array(old), (guint)size);
    if ((size_t)size > old_size)
        memset(image->data + old_size, 0, (size_t)size - old_size);
    if (bytes && step.size > 0)
        memcpy(image->data + (step.offset == STEP_APPENDS ? (int64_t)old_size : step.offset), bytes,
               (size_t)step.size);
    g_autoptr(GBytes) whole = g_byte_array_free_to_bytes(image);
    content_put_whole(node, whole);
}

const struct extent *content_find_extent(const struct ws_node *node, int64_t offset) {
    return node->cached ? extent_at(node->cached, first_ending_after(node->cached, offset)) : NULL;
}

bool extent_is_current(const struct extent *extent) {
    return extent->version == extent->node->cached->version;
}

static bool takes_extents(const struct ws_node *node) {
    return content_whole_size(node) < 0 && workspace_can(node->workspace, CAN_CHECKSUM);
}

void content_put_extent(struct ws_node *node, int64_t offset, GBytes *bytes, bool is_current) {
    struct extent *extent =
        takes_extents(node) && g_bytes_get_size(bytes) > 0 ? insert(node, offset, bytes) : NULL;
    if (!extent || !is_current)
        return;
    extent->version = node->cached->version;
    if (!(node->stat.traits & TRAIT_SETTLED))
        node->cached->state = CONTENT_UNSETTLED;
}

/* Where an append went is a guess, which the checksum will test. */
void content_note_written(struct ws_node *node, const struct file_batch *batch) {
    int64_t used = 0, size = file_batch_size(batch);
    for (guint i = 0; takes_extents(node) && batch->bytes && i < batch->steps->len; i++) {
        struct file_step step = g_array_index(batch->steps, struct file_step, i);
        if (step.offset == STEP_RESIZES)
            continue;
        if (step.offset == STEP_APPENDS)
            step.offset = MAX(node->stat.size - size + used, 0);
        bool is_worth_it = step.size >= CHECKED_MIN && step.offset <= OFFSET_MAX;
        for (int64_t at = 0; is_worth_it && at < step.size; at += EXTENT_SIZE) {
            g_autoptr(GBytes) bytes = g_bytes_new(batch->bytes->data + used + at,
                                                  (size_t)MIN(step.size - at, EXTENT_SIZE));
            insert(node, step.offset + at, bytes);
        }
        used += step.size;
    }
}

void content_note_open(struct ws_node *node) {
    if (node->cached && node->cached->state == CONTENT_UNSETTLED)
        content_expire(node);
}

void content_expire(struct ws_node *node) {
    if (!node->cached || MAX(node->stat.size, node->cached->size) <= SMALL_FILE_MAX) {
        content_drop(node);
        return;
    }
    node->cached->version++;
    node->cached->state = CONTENT_SETTLED;
}
