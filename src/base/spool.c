#include "miosafs/base/spool.h"

#include "miosafs/base/disk.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>
#include <uv.h>

#define BACKLOG_MAX (2 * 1024 * 1024)

/* Reference-counted, as work on the pool may outlast its owner. */
struct spool {
    const char *state_dir;
    int fd; /* -1 until the first write, which makes it on the pool */

    /* Its bytes, in order. `writing` is NULL between writes, and stays after one has failed. */
    int64_t stored;
    GByteArray *writing, *waiting;

    uv_work_t work;
    struct fault *work_failure, *failure;
    struct waitlist flushed;
};

struct spool_read {
    uv_work_t work;
    struct spool *spool;
    char *buffer;
    size_t size, stored_size;
    int64_t offset;
    int error;
    struct waitlist done;
};

struct spool *spool_create(const char *state_dir) {
    struct spool *spool = g_rc_box_new0(struct spool);
    spool->state_dir = state_dir;
    spool->fd = -1;
    spool->waiting = g_byte_array_new();
    return spool;
}

static void clear(void *memory) {
    struct spool *spool = memory;
    disk_close(spool->fd);
    g_clear_pointer(&spool->writing, g_byte_array_unref);
    g_byte_array_unref(spool->waiting);
    g_free(spool->failure);
}

void spool_destroy(struct spool *spool) {
    if (spool)
        g_rc_box_release_full(spool, clear);
}

static void write_on_pool(uv_work_t *work) {
    struct spool *spool = CONTAINER_OF(work, struct spool, work);
    struct fault fault;
    if (spool->fd < 0)
        spool->fd = disk_open(spool->state_dir, &fault);
    bool wrote = spool->fd >= 0 &&
                 (disk_write(spool->fd, spool->writing->data, spool->writing->len, spool->stored) ||
                  fault_set_disk(&fault, errno, "writing a spool file"));
    spool->work_failure = wrote ? NULL : g_memdup2(&fault, sizeof fault);
}

static void start_writing(struct spool *spool);

static void on_written(uv_work_t *work, int status G_GNUC_UNUSED) {
    struct spool *spool = CONTAINER_OF(work, struct spool, work);
    spool->failure = spool->work_failure;
    if (!spool->failure) {
        spool->stored += spool->writing->len;
        g_clear_pointer(&spool->writing, g_byte_array_unref);
        start_writing(spool);
    }
    if (spool->failure || !spool->writing)
        waitlist_wake(&spool->flushed, spool->failure);
    spool_destroy(spool);
}

static void start_writing(struct spool *spool) {
    if (spool->writing || spool->waiting->len == 0)
        return;
    spool->writing = spool->waiting;
    spool->waiting = g_byte_array_new();
    uv_queue_work(uv_default_loop(), &g_rc_box_acquire(spool)->work, write_on_pool, on_written);
}

void spool_append(struct spool *spool, const void *bytes, size_t size) {
    g_byte_array_append(spool->waiting, bytes, (guint)size);
    start_writing(spool);
}

static int64_t backlog(const struct spool *spool) {
    return spool->waiting->len + (spool->writing ? spool->writing->len : 0);
}

int64_t spool_size(const struct spool *spool) {
    return spool->stored + backlog(spool);
}

bool spool_is_full(const struct spool *spool) {
    return backlog(spool) > BACKLOG_MAX;
}

const struct fault *spool_failure(const struct spool *spool) {
    return spool->failure;
}

void spool_flush(struct spool *spool, struct waiter *waiter) {
    if (spool->writing && !spool->failure)
        waitlist_add(&spool->flushed, waiter);
    else
        waiter->wake(waiter, spool->failure);
}

/* Returns whether it has all that was stored. */
static bool read_file(struct spool_read *read, int flags) {
    bool is_read = disk_read(read->spool->fd, read->buffer, read->stored_size, read->offset, flags);
    read->error = is_read ? 0 : errno;
    return is_read;
}

static void read_on_pool(uv_work_t *work) {
    read_file(CONTAINER_OF(work, struct spool_read, work), 0);
}

static void on_read(uv_work_t *work, int status G_GNUC_UNUSED) {
    g_autofree struct spool_read *read = CONTAINER_OF(work, struct spool_read, work);
    g_autoptr(GBytes) bytes = g_bytes_new_take(read->buffer, read->size);
    struct fault fault;
    spool_destroy(read->spool);
    if (read->error) {
        fault_set_disk(&fault, read->error, "reading a spool file");
        waitlist_wake(&read->done, &fault);
    } else {
        waitlist_give(&read->done, bytes);
    }
}

/* `part` begins at `start` in the spool. */
static void copy_overlap(struct spool_read *read, const GByteArray *part, int64_t start) {
    int64_t from = MAX(read->offset, start);
    int64_t to = MIN(read->offset + (int64_t)read->size, start + (part ? part->len : 0));
    if (part && from < to)
        memcpy(read->buffer + (from - read->offset), part->data + (from - start),
               (size_t)(to - from));
}

void spool_read(struct spool *spool, int64_t offset, size_t size, struct bytes_waiter *waiter) {
    size = MIN(size, (size_t)(spool_size(spool) - offset));
    struct spool_read *read = g_new(struct spool_read, 1);
    *read = (struct spool_read){
        .spool = g_rc_box_acquire(spool),
        .buffer = g_malloc(size),
        .size = size,
        .stored_size = (size_t)CLAMP(spool->stored - offset, 0, (int64_t)size),
        .offset = offset,
    };
    copy_overlap(read, spool->writing, spool->stored);
    copy_overlap(read, spool->waiting, spool_size(spool) - spool->waiting->len);
    waitlist_add(&read->done, &waiter->waiter);
    /* What the kernel has cached is not worth the trip to the pool. */
    if (read_file(read, RWF_NOWAIT))
        on_read(&read->work, 0);
    else
        uv_queue_work(uv_default_loop(), &read->work, read_on_pool, on_read);
}

int spool_file(const struct spool *spool) {
    return spool->fd;
}

int spool_take_file(struct spool *spool) {
    int fd = spool->fd;
    spool->fd = -1;
    spool->stored = 0;
    return fd;
}
