#include "unsaved.h"

#include "miosafs/base/disk.h"
#include "miosafs/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <uv.h>

#define FORMAT 1

enum unsaved_kind {
    HOLDS_WHOLE,
    HOLDS_APPENDED,
    HOLDS_PARTS,
    HOLDS_NOTHING,
};

struct saving {
    uv_work_t work;
    struct unsaved_data data;
    struct file_batch steps; /* of all batches */
    enum unsaved_kind kind;
    char *path, *guest_path;
    GString *about;
    int64_t size;
    bool is_saved;
    struct fault fault;
    void (*done)(void *context, bool is_kept);
    void *context;
};

static struct file_step step_at(const GArray *steps, guint index) {
    return g_array_index(steps, struct file_step, index);
}

static enum unsaved_kind kind_of(const struct saving *saving) {
    const GArray *steps = saving->steps.steps;
    if (file_batch_size(&saving->steps) == 0)
        return HOLDS_NOTHING;
    if (steps->len == 1 && step_at(steps, 0).offset == STEP_APPENDS)
        return HOLDS_APPENDED;
    bool empties = step_at(steps, 0).offset == STEP_RESIZES && step_at(steps, 0).size == 0;
    return saving->data.is_new || empties ? HOLDS_WHOLE : HOLDS_PARTS;
}

/* A spool that is just what the file is to hold becomes it, as a second copy may not fit. */
static bool adopt_spool(const struct file_batch *batch, const char *path, int64_t *size) {
    guint count = batch->steps->len;
    if (batch->bytes || count == 0 || count > 2)
        return false;
    struct file_step first = step_at(batch->steps, 0), last = step_at(batch->steps, count - 1);
    if ((last.offset != 0 && last.offset != STEP_APPENDS) ||
        (count == 2 && (first.offset != STEP_RESIZES || first.size > 0)) ||
        ftruncate(batch->spool, last.size) != 0 || !disk_give_name(batch->spool, path))
        return false;
    *size = last.size;
    return true;
}

static bool write_data(struct saving *saving, const char *path) {
    const GPtrArray *batches = saving->data.batches;
    guint next = batches->len > 0 && adopt_spool(batches->pdata[0], path, &saving->size);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    while (next < batches->len && file_batch_apply(batches->pdata[next], fd, &saving->size))
        next++;
    bool is_written = next == batches->len && fsync(fd) == 0;
    int code = errno;
    close(fd);
    errno = code;
    return is_written;
}

static void write_on_pool(uv_work_t *work) {
    struct saving *saving = CONTAINER_OF(work, struct saving, work);
    if (saving->kind == HOLDS_NOTHING && !saving->data.change)
        return;
    g_autofree char *directory = g_path_get_dirname(saving->path);
    g_autofree char *partial = g_strconcat(saving->path, ".part", NULL);
    g_autofree char *about = g_strconcat(saving->path, ".about", NULL);
    bool has_directory = g_mkdir_with_parents(directory, 0700) == 0 ||
                         (disk_make_room(errno) && g_mkdir_with_parents(directory, 0700) == 0);
    saving->is_saved =
        has_directory && write_data(saving, partial) && rename(partial, saving->path) == 0;
    if (!saving->is_saved) {
        fault_set_disk(&saving->fault, errno, "none of the new data could be saved");
        unlink(partial);
    } else if (!g_file_set_contents_full(about, saving->about->str, (gssize)saving->about->len,
                                         G_FILE_SET_CONTENTS_NONE, 0600, NULL)) {
        unlink(about); /* the data is safe without it, and the log names its file */
    }
}

static void announce(const struct saving *saving, const struct fault *line) {
    const struct unsaved_data *data = &saving->data;
    g_autoptr(GString) plain = g_string_new(NULL);
    g_autofree char *shown =
        g_strconcat(data->tree == TREE_ROOTFS ? "rootfs" : "workspace", data->path, NULL);
    text_append_plain(plain, saving->guest_path);
    if (data->sandbox)
        sandbox_report(data->sandbox, shown, line);
    else
        account_report(data->account, shown, line);
    /* `errors` ends with the mount. */
    g_message("%s of %s was not stored: %s", plain->str,
              data->sandbox ? data->sandbox->facts->id : data->sandbox_id, line->cause);
}

static void on_written(uv_work_t *work, int status G_GNUC_UNUSED) {
    static const char *const subjects[][2] = {[HOLDS_WHOLE] = {"the new content", "is"},
                                              [HOLDS_APPENDED] = {"the bytes to append", "are"},
                                              [HOLDS_PARTS] = {"the changed parts", "are"},
                                              [HOLDS_NOTHING] = {"a record of the change", "is"}};
    g_autofree struct saving *saving = CONTAINER_OF(work, struct saving, work);
    const char *const *subject = subjects[saving->kind];
    struct fault note;
    if (saving->data.is_incomplete)
        fault_set(&note, 0, "write it again",
                  "only a part of %s, %" G_GINT64_FORMAT " bytes, is in %s", subject[0],
                  file_batch_size(&saving->steps), saving->path);
    else
        fault_set(&note, 0, "", "%s %s kept in %s", subject[0], subject[1], saving->path);
    if (saving->is_saved || saving->fault.code)
        announce(saving, saving->is_saved ? &note : &saving->fault);
    saving->done(saving->context, !saving->fault.code);
    file_batch_finish(&saving->steps);
    g_ptr_array_unref(saving->data.batches);
    g_string_free(saving->about, TRUE);
    g_free(saving->data.change);
    g_free(saving->data.path);
    g_free(saving->guest_path);
    g_free(saving->path);
}

static char *choose_path(const struct account *account) {
    g_autofree char *token = text_random_token();
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y%m%d-%H%M%S");
    return g_strdup_printf("%s/unsaved/%s-%.12s", account->settings.state_dir, time, token);
}

static void describe_parts(GString *about, const GArray *steps) {
    int64_t size = 0;
    for (guint i = 0; i < steps->len; i++) {
        struct file_step step = step_at(steps, i);
        if (step.offset != STEP_RESIZES)
            text_append_field(about, "part", "%" G_GINT64_FORMAT " %" G_GINT64_FORMAT,
                              step.offset == STEP_APPENDS ? size : step.offset, step.size);
        size = file_step_size_after(step, size);
    }
}

static GString *describe(const struct saving *saving, const struct fault *why) {
    const struct unsaved_data *data = &saving->data;
    GString *about = g_string_new(NULL);
    text_append_field(about, "format", "%d", FORMAT);
    text_append_field(about, "sandbox", "%s",
                      data->sandbox ? data->sandbox->facts->id : data->sandbox_id);
    text_append_field(about, "path", "%s", saving->guest_path);
    if (saving->kind == HOLDS_PARTS)
        describe_parts(about, saving->steps.steps);
    else if (saving->kind != HOLDS_NOTHING)
        text_append_field(about, "holds", "%s", saving->kind == HOLDS_WHOLE ? "whole" : "appended");
    else if (data->change)
        text_append_field(about, "change", "%s", data->change);
    if (data->is_incomplete)
        text_append_field(about, "incomplete", "1");
    text_append_field(about, "reason", "%s", why->cause);
    return about;
}

void unsaved_save(const struct unsaved_data *data, const struct fault *why,
                  void (*done)(void *context, bool is_kept), void *context) {
    struct saving *saving = g_new(struct saving, 1);
    *saving = (struct saving){
        .data = *data,
        .steps = file_batch_create(),
        .path = choose_path(data->sandbox ? data->sandbox->account : data->account),
        .guest_path = g_strconcat(data->tree == TREE_ROOTFS ? "" : GUEST_ROOT, data->path, NULL),
        .done = done,
        .context = context,
    };
    for (guint i = 0; i < data->batches->len; i++) {
        const GArray *steps = ((const struct file_batch *)data->batches->pdata[i])->steps;
        for (guint j = 0; j < steps->len; j++)
            file_batch_add(&saving->steps, step_at(steps, j), NULL);
    }
    saving->kind = kind_of(saving);
    saving->about = describe(saving, why);
    uv_queue_work(uv_default_loop(), &saving->work, write_on_pool, on_written);
}
