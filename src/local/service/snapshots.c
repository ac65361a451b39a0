/* A snapshot is a copy of a sandbox's files, inside its directory. */
#include "miosafs/local/service/sandbox.h"

#include "miosafs/base/text.h"
#include "miosafs/local/limits.h"
#include "miosafs/local/service/store.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

/* That of all of them if `id` is NULL. */
static char *path_of(const struct local_sandbox *sandbox, const char *id) {
    g_autofree char *directory = store_sandbox_path(sandbox_id(sandbox));
    return g_build_filename(directory, "snapshots", id, NULL);
}

static json_int_t created_us(const json_t *record) {
    return json_integer_value(json_object_get(record, "created_us"));
}

/* One whose record is damaged still has its files, and can be restored or deleted by its id. */
static json_t *describe(const char *id, const json_t *record) {
    struct time_text created = text_of_time(created_us(record) / G_USEC_PER_SEC);
    return json_pack("{ss ss? ss ss? sI}", "id", id, "comment",
                     json_string_value(json_object_get(record, "comment")), "status", "ready",
                     "created_at", record ? created.text : NULL, "created_us", created_us(record));
}

json_t *snapshots_describe(const struct local_sandbox *sandbox) {
    g_autofree char *all = path_of(sandbox, NULL);
    g_autoptr(GDir) entries = g_dir_open(all, 0, NULL);
    json_t *rows = json_array();
    for (const char *id; entries && (id = g_dir_read_name(entries));) {
        if (!g_uuid_string_is_valid(id))
            continue;
        g_autofree char *directory = path_of(sandbox, id);
        json_auto_t *record = store_read(directory);
        size_t at = json_array_size(rows);
        while (at > 0 && created_us(json_array_get(rows, at - 1)) > created_us(record))
            at--;
        json_array_insert_new(rows, at, describe(id, record));
    }
    return rows;
}

json_t *snapshot_create(struct local_sandbox *sandbox, const char *comment,
                        struct local_error *error) {
    json_auto_t *others = snapshots_describe(sandbox);
    if (json_array_size(others) >= MAX_SNAPSHOTS) {
        refuse(error, 422, "VALIDATION_ERROR", "the sandbox has %d snapshots already",
               MAX_SNAPSHOTS);
        return NULL;
    }
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *scratch = store_scratch_path(id);
    g_autofree char *all = path_of(sandbox, NULL);
    g_autofree char *directory = path_of(sandbox, id);
    json_auto_t *record =
        json_pack("{ss? sI}", "comment", comment, "created_us", (json_int_t)g_get_real_time());
    bool is_made =
        store_save(scratch, record, error) && sandbox_copy_files(sandbox, scratch, error) &&
        (((mkdir(all, 0700) == 0 || errno == EEXIST) && rename(scratch, directory) == 0) ||
         refuse_errno(error, errno, "cannot store the snapshot"));
    store_remove_tree(scratch);
    return is_made ? describe(id, record) : NULL;
}

static bool exists(const char *directory, struct local_error *error) {
    return g_file_test(directory, G_FILE_TEST_IS_DIR) ||
           refuse(error, 404, "NOT_FOUND", "no such snapshot");
}

bool snapshot_delete(struct local_sandbox *sandbox, const char *id, struct local_error *error) {
    g_autoptr(GMutexLocker) locker = sandbox_lock(sandbox);
    g_autofree char *directory = path_of(sandbox, id);
    g_autofree char *scratch = store_scratch_path(id);
    if (!exists(directory, error))
        return false;
    if (rename(directory, scratch) != 0)
        return refuse_errno(error, errno, "cannot remove the snapshot");
    g_clear_pointer(&locker, g_mutex_locker_free);
    store_remove_tree(scratch);
    return true;
}

bool snapshot_copy_files(struct local_sandbox *sandbox, const char *id, const char *directory,
                         struct local_error *error) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = sandbox_lock(sandbox);
    g_autofree char *origin = path_of(sandbox, id);
    return exists(origin, error) && jail_copy_files(origin, directory, error);
}
