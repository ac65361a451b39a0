#include "miosafs/core/session/records.h"

#include "miosafs/base/disk.h"
#include "miosafs/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#define FORMAT 1
#define GROUP "miosafs-live"
#define UNCLAIMED_MAX_S (30 * 24 * 3600)

const char *const record_kind_names[] = {
    [REMOTE_TERMINAL] = "terminal",
    [REMOTE_COMMAND] = "command",
    [REMOTE_JOBS] = "jobs",
};

struct records {
    char *root;
    char *directory; /* ours, once there has been a record */
    int lock;
    GMutex adding;
    uint64_t records;
};

struct records *records_create(const char *state_dir) {
    struct records *records = g_new0(struct records, 1);
    records->root = g_build_filename(state_dir, "live", NULL);
    return records;
}

void records_destroy(struct records *records) {
    if (records->directory) {
        rmdir(records->directory);
        close(records->lock);
    }
    g_free(records->directory);
    g_free(records->root);
    g_free(records);
}

/* -1 if a running mount holds it. */
static int lock_directory(const char *path) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

/* It gets its name only once it is locked, or another mount might take it for a dead one's. */
static bool make_own_directory(struct records *records) {
    g_autofree char *token = text_random_token();
    g_autofree char *hidden = g_strdup_printf("%s/.%s", records->root, token);
    g_autofree char *path = g_build_filename(records->root, token, NULL);
    if (g_mkdir_with_parents(hidden, 0700) != 0 || (records->lock = lock_directory(hidden)) < 0)
        return false;
    if (rename(hidden, path) != 0) {
        close(records->lock);
        return false;
    }
    records->directory = g_steal_pointer(&path);
    return true;
}

char *records_add(struct records *records, const struct record *entry, struct fault *fault) {
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&records->adding);
    static const char action[] = "recording a session for clean-up after a crash";
    if (records->directory && access(records->directory, F_OK) != 0) { /* state_dir was cleaned */
        close(records->lock);
        g_clear_pointer(&records->directory, g_free);
    }
    if (!records->directory && !make_own_directory(records)) {
        fault_set_disk(fault, errno, action);
        return NULL;
    }
    g_autoptr(GKeyFile) record = g_key_file_new();
    g_key_file_set_integer(record, GROUP, "format", FORMAT);
    g_key_file_set_string(record, GROUP, "kind", record_kind_names[entry->kind]);
    g_key_file_set_string(record, GROUP, "sandbox", entry->sandbox_id);
    g_key_file_set_string(record, GROUP, "id", entry->id);
    g_autofree char *text = g_key_file_to_data(record, NULL, NULL);
    g_autofree char *path =
        g_strdup_printf("%s/%" G_GUINT64_FORMAT, records->directory, ++records->records);
    /* No fsync: it has to survive the daemon's death, and must not delay a terminal's start. */
    g_autoptr(GError) error = NULL;
    if (g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, &error))
        return g_steal_pointer(&path);
    unlink(path);
    fault_set_disk(fault, fault_errno_of(error), action);
    return NULL;
}

struct record_file {
    uv_work_t work;
    struct records *records;
    struct sandbox *sandbox;
    const char *shown_path;
    struct record entry; /* owns its strings */
    char *path;          /* NULL while there is no file */
    struct fault fault;
    bool is_written, is_released, is_gone;
};

static void remove_on_pool(uv_work_t *work) {
    unlink(CONTAINER_OF(work, struct record_file, work)->path);
}

static void free_file(uv_work_t *work, int status G_GNUC_UNUSED) {
    g_autofree struct record_file *file = CONTAINER_OF(work, struct record_file, work);
    sandbox_unref(file->sandbox);
    g_free((char *)file->entry.sandbox_id);
    g_free((char *)file->entry.id);
    g_free(file->path);
}

void record_file_release(struct record_file *file, bool is_gone) {
    file->is_released = true;
    file->is_gone = is_gone;
    if (file->is_written && file->path && is_gone)
        uv_queue_work(uv_default_loop(), &file->work, remove_on_pool, free_file);
    else if (file->is_written)
        free_file(&file->work, 0);
}

static void write_on_pool(uv_work_t *work) {
    struct record_file *file = CONTAINER_OF(work, struct record_file, work);
    file->path = records_add(file->records, &file->entry, &file->fault);
    if (!file->path && disk_make_room(file->fault.code))
        file->path = records_add(file->records, &file->entry, &file->fault);
}

static void on_written(uv_work_t *work, int status G_GNUC_UNUSED) {
    struct record_file *file = CONTAINER_OF(work, struct record_file, work);
    file->is_written = true;
    if (!file->path)
        sandbox_report(file->sandbox, file->shown_path, &file->fault);
    if (file->is_released)
        record_file_release(file, file->is_gone);
}

struct record_file *record_file_create(struct records *records, const struct remote *remote,
                                       const char *path) {
    struct record_file *file = g_new(struct record_file, 1);
    *file = (struct record_file){
        .records = records,
        .sandbox = sandbox_ref(remote->sandbox),
        .shown_path = path,
        .entry = {remote->kind, g_strdup(remote->sandbox->facts->id), g_strdup(remote->id)},
    };
    uv_queue_work(uv_default_loop(), &file->work, write_on_pool, on_written);
    return file;
}

static bool offer(const char *path, bool (*claim)(void *, const struct record *), void *context) {
    g_autoptr(GKeyFile) record = g_key_file_new();
    if (!g_key_file_load_from_file(record, path, G_KEY_FILE_NONE, NULL) ||
        g_key_file_get_integer(record, GROUP, "format", NULL) != FORMAT)
        return false;
    g_autofree char *kind = g_key_file_get_string(record, GROUP, "kind", NULL);
    g_autofree char *sandbox_id = g_key_file_get_string(record, GROUP, "sandbox", NULL);
    g_autofree char *id = g_key_file_get_string(record, GROUP, "id", NULL);
    for (enum remote_kind i = 0; sandbox_id && id && i < G_N_ELEMENTS(record_kind_names); i++) {
        if (g_strcmp0(kind, record_kind_names[i]) == 0)
            return claim(context, &(struct record){i, sandbox_id, id});
    }
    return false;
}

bool records_is_expired(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && time(NULL) - status.st_mtime > UNCLAIMED_MAX_S;
}

void records_recover(struct records *records,
                     bool (*claim)(void *context, const struct record *entry), void *context) {
    g_autoptr(GDir) mounts = g_dir_open(records->root, 0, NULL);
    for (const char *mount; mounts && (mount = g_dir_read_name(mounts));) {
        g_autofree char *directory = g_build_filename(records->root, mount, NULL);
        int lock = *mount == '.' ? -1 : lock_directory(directory);
        if (lock < 0)
            continue;
        g_autoptr(GDir) files = g_dir_open(directory, 0, NULL);
        for (const char *name; files && (name = g_dir_read_name(files));) {
            g_autofree char *path = g_build_filename(directory, name, NULL);
            if (offer(path, claim, context) || records_is_expired(path))
                unlink(path);
        }
        rmdir(directory);
        close(lock);
    }
}
