/* The data of a store that failed: STATE_DIR/unsaved/NAME, described by NAME.about. */
#include "file.h"

#include "miosafs/base/text.h"
#include "script.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define FORMAT 1

struct keeping {
    char *path;
    GString *about;
    off_t offset;
    void (*next)(void *context);
    void *context;
};

static bool copy_spool(const struct file *file, off_t offset, int fd) {
    while (offset < file->size) {
        ssize_t sent = sendfile(fd, file->spool, &offset, (size_t)(file->size - offset));
        if (sent == 0)
            errno = EIO;
        if (sent <= 0)
            return false;
    }
    return fsync(fd) == 0;
}

static bool write_files(struct task *task, struct fault *fault) {
    const struct keeping *keeping = task->keeping;
    g_autofree char *directory = g_path_get_dirname(keeping->path);
    g_autofree char *partial = g_strconcat(keeping->path, ".part", NULL);
    g_autofree char *about = g_strconcat(keeping->path, ".about", NULL);
    int fd = -1;
    bool is_kept = g_mkdir_with_parents(directory, 0700) == 0 &&
                   (fd = open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)) >= 0 &&
                   copy_spool(task->node->file, keeping->offset, fd) &&
                   rename(partial, keeping->path) == 0;
    if (is_kept) {
        /* The data is safe without it. */
        g_file_set_contents_full(about, keeping->about->str, (gssize)keeping->about->len,
                                 G_FILE_SET_CONTENTS_NONE, 0600, NULL);
    } else {
        fault_set_disk(fault, errno, "keeping the data that was not stored");
        unlink(partial);
    }
    if (fd >= 0)
        close(fd);
    return is_kept;
}

static void on_written(struct task *task, const struct fault *fault) {
    g_autofree struct keeping *keeping = g_steal_pointer(&task->keeping);
    struct ws_node *node = task->node;
    struct file *file = node->file;
    struct fault note;
    fault_set(&note, 0, "", "%s kept in %s",
              file->change == FILE_APPENDED ? "the bytes to append are" : "the new content is",
              keeping->path);
    ws_report(node, NULL, fault ? fault : &note);
    /* `errors` ends with the mount. */
    g_message("a file of %s was not stored: %s", ws_sandbox(node)->facts->id,
              fault ? fault->cause : note.cause);
    file->kept = !fault;
    g_free(file->kept_path);
    file->kept_path = keeping->path;
    g_string_free(keeping->about, TRUE);
    keeping->next(keeping->context);
}

static char *choose_path(const struct ws_node *node) {
    g_autofree char *token = text_random_token();
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y%m%d-%H%M%S");
    return g_strdup_printf("%s/unsaved/%s-%.12s", state_dir_of(node), time, token);
}

void file_keep(struct task *task, const struct fault *why, void (*next)(void *context),
               void *context) {
    const struct ws_node *node = task->node;
    const struct file *file = node->file;
    bool appends = file->change == FILE_APPENDED;
    g_autofree char *path = node_path(node);
    struct keeping *keeping = task->keeping = g_new(struct keeping, 1);
    *keeping = (struct keeping){
        /* A later attempt on the same open file holds all that the earlier one did. */
        .path = file->kept_path ? g_strdup(file->kept_path) : choose_path(node),
        .about = g_string_new(NULL),
        .offset = appends ? file->base : 0,
        .next = next,
        .context = context,
    };
    text_append_field(keeping->about, "format", "%d", FORMAT);
    text_append_field(keeping->about, "sandbox", "%s", ws_sandbox(node)->facts->id);
    text_append_field(keeping->about, "path", GUEST_ROOT "%s", path);
    text_append_field(keeping->about, "holds", "%s", appends ? "appended" : "whole");
    text_append_field(keeping->about, "reason", "%s", why->cause);
    task_use_disk(task, write_files, on_written);
}
