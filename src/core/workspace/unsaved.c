#include "unsaved.h"

#include "miosafs/base/disk.h"
#include "miosafs/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <uv.h>

#define FORMAT 1
#define PIECE_SIZE (64 * 1024)

struct saving {
    uv_work_t work;
    struct ws_node *node;
    const struct unsaved_data *data;
    char *path;
    GString *about;
    bool spent_spool, is_saved;
    struct fault fault;
    void (*done)(void *context, const struct unsaved_outcome *outcome);
    void *context;
};

/* On a full disk, appended bytes leave the spool as they reach the copy. */
static bool copy_spool(struct saving *saving, int fd) {
    const struct unsaved_data *data = saving->data;
    char piece[PIECE_SIZE];
    for (off_t at = 0; at < data->size;) {
        ssize_t size =
            pread(data->spool, piece, (size_t)MIN(data->size - at, PIECE_SIZE), data->offset + at);
        if (size <= 0) {
            errno = size < 0 ? errno : EIO;
            return false;
        }
        if (!disk_write(fd, piece, (size_t)size, at)) {
            if (errno != ENOSPC || !data->appends)
                return false;
            saving->spent_spool = true;
            /* Only whole blocks are freed, and the last one reaches past the end. */
            off_t end = data->offset + at + size + (at + size == data->size ? PIECE_SIZE : 0);
            fallocate(data->spool, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, end);
            if (!disk_write(fd, piece, (size_t)size, at))
                return false;
        }
        at += size;
    }
    return true;
}

static bool write_data(struct saving *saving, const char *path) {
    const struct unsaved_data *data = saving->data;
    /* A second copy may not fit. */
    if (data->offset == 0 && data->spool >= 0 && disk_give_name(data->spool, path))
        return fsync(data->spool) == 0;
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    bool copied =
        (data->bytes ? disk_write(fd, g_bytes_get_data(data->bytes, NULL), (size_t)data->size, 0)
                     : copy_spool(saving, fd)) &&
        fsync(fd) == 0;
    int code = errno;
    close(fd);
    errno = code;
    return copied;
}

static bool write_files(struct saving *saving, struct fault *fault) {
    g_autofree char *directory = g_path_get_dirname(saving->path);
    g_autofree char *partial = g_strconcat(saving->path, ".part", NULL);
    g_autofree char *about = g_strconcat(saving->path, ".about", NULL);
    bool has_directory = g_mkdir_with_parents(directory, 0700) == 0 ||
                         (disk_make_room(errno) && g_mkdir_with_parents(directory, 0700) == 0);
    bool is_saved =
        has_directory && write_data(saving, partial) && rename(partial, saving->path) == 0;
    if (!is_saved && saving->spent_spool)
        return fault_set(fault, errno, "write it again",
                         "only a part of the bytes to append is in %s", partial);
    if (!is_saved)
        fault_set_disk(fault, errno, "saving the data that was not stored");
    /* The data is safe without it, and the log names its file. */
    else if (!g_file_set_contents_full(about, saving->about->str, (gssize)saving->about->len,
                                       G_FILE_SET_CONTENTS_NONE, 0600, NULL))
        unlink(about);
    unlink(partial); /* a rename onto another name of the same file leaves both */
    return is_saved;
}

static void write_on_pool(uv_work_t *work) {
    struct saving *saving = CONTAINER_OF(work, struct saving, work);
    saving->is_saved = write_files(saving, &saving->fault);
}

static void announce(struct ws_node *node, const struct unsaved_data *data,
                     const struct fault *line) {
    g_autoptr(GString) plain = g_string_new(NULL);
    text_append_plain(plain, data->guest_path);
    ws_report(node, NULL, line);
    /* `errors` ends with the mount. */
    g_message("%s of %s was not stored: %s", plain->str, ws_sandbox(node)->facts->id, line->cause);
}

static void on_written(uv_work_t *work, int status G_GNUC_UNUSED) {
    g_autofree struct saving *saving = CONTAINER_OF(work, struct saving, work);
    const struct unsaved_data *data = saving->data;
    struct fault note;
    const char *what = data->appends   ? "the bytes to append"
                       : data->extents ? "the changed parts"
                                       : "the new content";
    if (data->is_incomplete)
        fault_set(&note, 0, "write it again",
                  "only a part of %s, %" G_GINT64_FORMAT " bytes, is in %s", what, data->size,
                  saving->path);
    else
        fault_set(&note, 0, "", "%s %s kept in %s", what,
                  data->appends || data->extents ? "are" : "is", saving->path);
    announce(saving->node, data, saving->is_saved ? &note : &saving->fault);
    g_string_free(saving->about, TRUE);
    saving->done(saving->context,
                 &(struct unsaved_outcome){saving->path, saving->is_saved, saving->spent_spool});
    g_free(saving->path);
}

static char *choose_path(const struct ws_node *node) {
    g_autofree char *token = text_random_token();
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y%m%d-%H%M%S");
    return g_strdup_printf("%s/unsaved/%s-%.12s", state_dir_of(node), time, token);
}

static GString *describe(const struct ws_node *node, const struct unsaved_data *data,
                         const struct fault *why) {
    GString *about = g_string_new(NULL);
    text_append_field(about, "format", "%d", FORMAT);
    text_append_field(about, "sandbox", "%s", ws_sandbox(node)->facts->id);
    text_append_field(about, "path", "%s", data->guest_path);
    if (!data->extents)
        text_append_field(about, "holds", "%s", data->appends ? "appended" : "whole");
    for (guint i = 0; data->extents && i < data->extents->len; i++) {
        struct extent extent = g_array_index(data->extents, struct extent, i);
        text_append_field(about, "part", "%" G_GINT64_FORMAT " %" G_GINT64_FORMAT, extent.start,
                          extent.end - extent.start);
    }
    if (data->is_incomplete)
        text_append_field(about, "incomplete", "1");
    text_append_field(about, "reason", "%s", why->cause);
    return about;
}

void unsaved_save(struct ws_node *node, const struct unsaved_data *data, const struct fault *why,
                  void (*done)(void *context, const struct unsaved_outcome *outcome),
                  void *context) {
    if (data->is_incomplete && data->size == 0) {
        struct fault note;
        fault_set(&note, 0, "write it again", "none of the new data could be saved");
        announce(node, data, &note);
        done(context, &(struct unsaved_outcome){data->earlier_path, .is_saved = true});
        return;
    }
    struct saving *saving = g_new(struct saving, 1);
    *saving = (struct saving){
        .node = node,
        .data = data,
        .path = data->earlier_path ? g_strdup(data->earlier_path) : choose_path(node),
        .about = describe(node, data, why),
        .done = done,
        .context = context,
    };
    uv_queue_work(uv_default_loop(), &saving->work, write_on_pool, on_written);
}
