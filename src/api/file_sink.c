/* Writes a download to a file, off the loop: a disk slower than the network makes writes sleep. */
#include "miosafs/base/disk.h"
#include "request.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <uv.h>

/* Consecutive bytes. */
struct batch {
    GByteArray *bytes;
    int64_t offset;
};

struct file_sink {
    struct sink sink;
    int fd; /* its own, as a write may outlast the call */
    int error;
    struct batch waiting, writing; /* `bytes` is NULL for none */
    uv_work_t work;
    int work_error;
    bool destroyed;
};

static void write_batch(uv_work_t *work) {
    struct file_sink *file = CONTAINER_OF(work, struct file_sink, work);
    const struct batch *batch = &file->writing;
    bool wrote = disk_write(file->fd, batch->bytes->data, batch->bytes->len, batch->offset);
    file->work_error = wrote ? 0 : errno;
}

static void destroy(struct sink *sink) {
    struct file_sink *file = CONTAINER_OF(sink, struct file_sink, sink);
    file->destroyed = true;
    if (file->writing.bytes)
        return;
    g_clear_pointer(&file->waiting.bytes, g_byte_array_unref);
    disk_close_spool(file->fd);
    g_free(file);
}

static void on_batch_written(uv_work_t *work, int status);

static void start_batch(struct file_sink *file) {
    file->writing = file->waiting;
    file->waiting.bytes = NULL;
    uv_queue_work(uv_default_loop(), &file->work, write_batch, on_batch_written);
}

static void on_batch_written(uv_work_t *work, int status G_GNUC_UNUSED) {
    struct file_sink *file = CONTAINER_OF(work, struct file_sink, work);
    file->sink.backlog -= file->writing.bytes->len;
    g_clear_pointer(&file->writing.bytes, g_byte_array_unref);
    file->error = file->error ? file->error : file->work_error;
    if (file->destroyed)
        destroy(&file->sink);
    else if (file->waiting.bytes)
        start_batch(file);
    else
        waitlist_wake(&file->sink.drained, NULL);
}

/* A retry begins only when the backlog is gone, so what waits is always consecutive. */
static bool take(struct sink *sink, int64_t offset, const char *bytes, size_t size,
                 struct fault *fault) {
    struct file_sink *file = CONTAINER_OF(sink, struct file_sink, sink);
    if (offset + (int64_t)size > API_FILE_MAX)
        return fault_set(fault, EFBIG, "split it with a command in exec/",
                         "the file is over the service's limit of 500 MB");
    if (file->error)
        return fault_set_disk(fault, file->error, "spooling the file");
    if (!file->waiting.bytes)
        file->waiting = (struct batch){g_byte_array_new(), offset};
    g_byte_array_append(file->waiting.bytes, (const guint8 *)bytes, (guint)size);
    sink->backlog += size;
    if (!file->writing.bytes)
        start_batch(file);
    return true;
}

static bool complete(struct sink *sink, int64_t size, struct api_result *result G_GNUC_UNUSED,
                     struct fault *fault) {
    struct file_sink *file = CONTAINER_OF(sink, struct file_sink, sink);
    /* An earlier attempt may have written more. */
    if (!file->error && ftruncate(file->fd, size) != 0)
        file->error = errno;
    return !file->error || fault_set_disk(fault, file->error, "spooling the file");
}

struct sink *file_sink_create(int fd) {
    struct file_sink *file = g_new(struct file_sink, 1);
    *file = (struct file_sink){
        .sink = {.write = take, .complete = complete, .destroy = destroy},
        .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
    };
    file->error = file->fd < 0 ? errno : 0;
    return &file->sink;
}
