/* Writing `env`: checked in write, committed at each close, finished after the last. */
#include "miosafs/core/env/env.h"

#include "miosafs/fs/handle.h"

static bool begin(struct handle *handle, struct fault *fault G_GNUC_UNUSED) {
    handle->edit = env_edit_begin(sandbox_env(handle->place.sandbox), handle->flags & O_TRUNC);
    return true;
}

static void write_text(struct handle *handle, const char *bytes, size_t size,
                       struct waiter *waiter) {
    env_edit_write(handle->edit, bytes, size, waiter);
}

static void truncate_text(struct handle *handle, size_t size) {
    env_edit_truncate(handle->edit, size);
}

static void flush(struct handle *handle, struct waiter *waiter) {
    env_edit_flush(handle->edit, waiter);
}

static void end(struct handle *handle) {
    env_edit_end(handle->edit);
}

static void replace(const struct place *place, GBytes *content, struct waiter *waiter) {
    env_replace(sandbox_env(place->sandbox), content, waiter);
}

const struct sink env_sink = {
    .begin = begin,
    .write = write_text,
    .truncate = truncate_text,
    .flush = flush,
    .end = end,
    .replace = replace,
};
