#include "miosafs/base/blob.h"

#include "miosafs/base/disk.h"
#include "miosafs/base/timer.h"
#include "miosafs/base/trace.h"

#include <assert.h>
#include <errno.h>
#include <sys/uio.h>
#include <uv.h>

#define MIB ((size_t)1024 * 1024)
#define MEMORY_MAX (12 * MIB)
/* Beyond that, while a slow disk catches up. */
#define BACKLOG_MAX (12 * MIB)
#define OVERHEAD 384
#define SPILL_SIZE (2 * MIB)
#define SEGMENTS_MAX 32
#define SEGMENT_SIZE (32 * MIB)
#define SEGMENT_BLOBS_MAX 3200
#define IDLE_MS 30000
#define CHECK_ROOM_MS 5000

/* One file, which is only appended to. Reference-counted, by `segments` and by work on the pool. */
struct segment {
    int fd; /* -1 until the first write, which makes it on the pool */
    size_t size;
    GQueue blobs;
};

/* It is in memory, on disk or both. Reference-counted, by its owner and by work on the pool. */
struct blob {
    size_t size;
    GBytes *bytes;           /* NULL unless it is in `recent` */
    struct segment *segment; /* NULL unless it is in that one's `blobs` */
    size_t offset;
    GList recent_link, segment_link;
    void (*lost)(void *owner); /* NULL once it is destroyed */
    void *owner;
};

/* Writes blobs to the newest segment, if the disk has room to spare. With none, it only looks. */
struct spill {
    uv_work_t work;
    struct segment *segment;
    GPtrArray *blobs, *contents;
    char *state_dir;
    enum {
        SPILL_WRITTEN,
        SPILL_LACKS_ROOM,
        SPILL_FAILED,
    } outcome;
};

/* `memory_size` is the sum over `recent`, with OVERHEAD for each. The oldest come first. */
static GQueue recent, segments;
static size_t memory_size, memory_limit;
static bool is_spilling;
static const char *directory;
static struct timer idle, checking;

static void trim(void);

static void free_segment(void *segment) {
    disk_close(((struct segment *)segment)->fd);
}

static void release_segment(struct segment *segment) {
    g_rc_box_release_full(segment, free_segment);
}

static void leave_memory(struct blob *blob) {
    if (!blob->bytes)
        return;
    assert(memory_size >= blob->size + OVERHEAD);
    g_queue_unlink(&recent, &blob->recent_link);
    memory_size -= blob->size + OVERHEAD;
    g_clear_pointer(&blob->bytes, g_bytes_unref);
    if (!recent.head)
        timer_stop(&idle);
}

static void leave_disk(struct blob *blob) {
    struct segment *segment = g_steal_pointer(&blob->segment);
    if (!segment)
        return;
    g_queue_unlink(&segment->blobs, &blob->segment_link);
    if (!segment->blobs.head && g_queue_remove(&segments, segment))
        release_segment(segment);
    if (!segments.head)
        timer_stop(&checking);
}

static void drop_segment(struct segment *segment) {
    trace("cache state=dropping size=%zu", segment->size);
    g_rc_box_acquire(segment);
    for (struct blob *blob; (blob = g_queue_peek_head(&segment->blobs));) {
        leave_disk(blob);
        if (!blob->bytes)
            blob->lost(blob->owner);
    }
    release_segment(segment);
}

static void on_idle(void *unused G_GNUC_UNUSED) {
    memory_limit = 0;
    trim();
}

static void enter_memory(struct blob *blob, GBytes *bytes) {
    blob->bytes = g_bytes_ref(bytes);
    g_queue_push_tail_link(&recent, &blob->recent_link);
    memory_size += blob->size + OVERHEAD;
    memory_limit = MEMORY_MAX;
    timer_start(&idle, IDLE_MS, on_idle, NULL);
    trim();
}

static bool has_memory_for(size_t size) {
    return memory_size + size + OVERHEAD <= MEMORY_MAX + BACKLOG_MAX;
}

static void spill_on_pool(uv_work_t *work) {
    struct spill *spill = CONTAINER_OF(work, struct spill, work);
    struct segment *segment = spill->segment;
    if (!disk_has_room_to_spare(spill->state_dir)) {
        spill->outcome = SPILL_LACKS_ROOM;
        return;
    }
    if (segment->fd < 0)
        segment->fd = disk_open_expendable(spill->state_dir);
    bool is_written = segment->fd >= 0;
    for (size_t i = 0, at = segment->size; is_written && i < spill->contents->len; i++) {
        size_t size;
        const void *bytes = g_bytes_get_data(spill->contents->pdata[i], &size);
        is_written = disk_write(segment->fd, bytes, size, (int64_t)at);
        at += size;
    }
    spill->outcome = is_written && disk_is_intact(segment->fd) ? SPILL_WRITTEN : SPILL_FAILED;
}

static void enter_disk(struct blob *blob, struct segment *segment) {
    if (!segment->blobs.head)
        g_queue_push_tail(&segments, g_rc_box_acquire(segment));
    blob->segment = segment;
    blob->offset = segment->size;
    g_queue_push_tail_link(&segment->blobs, &blob->segment_link);
    leave_memory(blob);
}

static void check_room(void *unused);

static void on_spilled(uv_work_t *work, int status G_GNUC_UNUSED) {
    g_autofree struct spill *spill = CONTAINER_OF(work, struct spill, work);
    struct segment *segment = spill->segment;
    bool gives_way = spill->outcome == SPILL_LACKS_ROOM && segments.head;
    for (guint i = 0; i < spill->blobs->len && !gives_way; i++) {
        struct blob *blob = spill->blobs->pdata[i];
        if (blob->lost && spill->outcome == SPILL_WRITTEN)
            enter_disk(blob, segment);
        else if (blob->lost)
            blob->lost(blob->owner);
        segment->size += blob->size;
    }
    if (spill->outcome == SPILL_FAILED)
        drop_segment(segment);
    else if (segments.head && (gives_way || segments.length > SEGMENTS_MAX))
        drop_segment(segments.head->data);
    release_segment(segment);
    g_ptr_array_unref(spill->blobs);
    g_ptr_array_unref(spill->contents);
    g_free(spill->state_dir);
    is_spilling = false;
    if (segments.head)
        timer_start(&checking, gives_way ? 0 : CHECK_ROOM_MS, check_room, NULL);
    trim();
}

static bool takes_more(const struct segment *segment) {
    return segment && segment->size < SEGMENT_SIZE - 2 * SPILL_SIZE &&
           segment->blobs.length < SEGMENT_BLOBS_MAX;
}

/* Takes `blobs`. */
static void start_spill(GPtrArray *blobs) {
    struct segment *newest = g_queue_peek_tail(&segments);
    struct spill *spill = g_new(struct spill, 1);
    *spill =
        (struct spill){.segment = takes_more(newest) || blobs->len == 0
                                      ? g_rc_box_acquire(newest)
                                      : g_rc_box_dup(sizeof *newest, &(struct segment){.fd = -1}),
                       .blobs = blobs,
                       .contents = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
                       .state_dir = g_strdup(directory)};
    for (guint i = 0; i < blobs->len; i++)
        g_ptr_array_add(spill->contents, g_bytes_ref(((struct blob *)blobs->pdata[i])->bytes));
    is_spilling = true;
    uv_queue_work(uv_default_loop(), &spill->work, spill_on_pool, on_spilled);
}

/* Other programs fill the disk too. */
static void check_room(void *unused G_GNUC_UNUSED) {
    if (!is_spilling)
        start_spill(g_ptr_array_new());
}

static void trim(void) {
    while (!is_spilling && memory_size > memory_limit) {
        struct blob *oldest = recent.head->data;
        if (oldest->segment) {
            leave_memory(oldest);
            continue;
        }
        GPtrArray *blobs = g_ptr_array_new_with_free_func(g_rc_box_release);
        size_t size = 0;
        for (const GList *link = recent.head;
             link && size < SPILL_SIZE && blobs->len < SEGMENT_BLOBS_MAX / 8; link = link->next) {
            struct blob *blob = link->data;
            if (!blob->segment)
                g_ptr_array_add(blobs, g_rc_box_acquire(blob));
            size += blob->size;
        }
        start_spill(blobs);
    }
}

struct blob *blob_create(GBytes *bytes, const char *state_dir, void (*lost)(void *owner),
                         void *owner) {
    size_t size = g_bytes_get_size(bytes);
    if (size > SPILL_SIZE || !has_memory_for(size))
        return NULL;
    struct blob *blob = g_rc_box_new(struct blob);
    *blob = (struct blob){size, .recent_link.data = blob, .segment_link.data = blob, .lost = lost,
                          owner};
    directory = state_dir;
    enter_memory(blob, bytes);
    return blob;
}

void blob_destroy(struct blob *blob) {
    leave_memory(blob);
    leave_disk(blob);
    blob->lost = NULL;
    g_rc_box_release(blob);
}

GBytes *blob_peek(struct blob *blob) {
    if (blob->bytes) {
        g_queue_unlink(&recent, &blob->recent_link);
        g_queue_push_tail_link(&recent, &blob->recent_link);
    }
    return blob->bytes;
}

struct blob_read {
    uv_work_t work;
    struct blob *blob;
    struct segment *segment;
    size_t offset, size;
    void *buffer;
    bool is_read;
    struct waitlist done;
};

static void read_segment(struct blob_read *read, int flags) {
    int fd = read->segment->fd;
    read->is_read =
        disk_read(fd, read->buffer, read->size, (int64_t)read->offset, flags) && disk_is_intact(fd);
}

static void read_on_pool(uv_work_t *work) {
    read_segment(CONTAINER_OF(work, struct blob_read, work), 0);
}

static void on_read(uv_work_t *work, int status G_GNUC_UNUSED) {
    g_autofree struct blob_read *read = CONTAINER_OF(work, struct blob_read, work);
    g_autoptr(GBytes) bytes = g_bytes_new_take(read->buffer, read->size);
    struct blob *blob = read->blob;
    if (!read->is_read)
        drop_segment(read->segment);
    else if (blob->segment && !blob->bytes && read->size == blob->size &&
             has_memory_for(blob->size))
        enter_memory(blob, bytes);
    release_segment(read->segment);
    g_rc_box_release(blob);
    if (read->is_read)
        waitlist_give(&read->done, bytes);
    else
        waitlist_wake(&read->done, &(struct fault){.code = EIO});
}

void blob_read(struct blob *blob, size_t offset, size_t size, struct bytes_waiter *waiter) {
    assert(offset + size <= blob->size);
    if (blob_peek(blob)) {
        waiter->bytes = g_bytes_new_from_bytes(blob->bytes, offset, size);
        waiter->waiter.wake(&waiter->waiter, NULL);
        return;
    }
    struct blob_read *read = g_new(struct blob_read, 1);
    *read = (struct blob_read){.blob = g_rc_box_acquire(blob),
                               g_rc_box_acquire(blob->segment),
                               blob->offset + offset,
                               size,
                               g_malloc(size)};
    waitlist_add(&read->done, &waiter->waiter);
    read_segment(read, RWF_NOWAIT);
    if (read->is_read)
        on_read(&read->work, 0);
    else
        uv_queue_work(uv_default_loop(), &read->work, read_on_pool, on_read);
}
