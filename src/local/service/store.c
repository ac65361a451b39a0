#include "miosafs/local/service/store.h"

#include "miosafs/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT 1
#define RECORD_NAME "sandbox.json"
#define MOVE_ON "choose another directory with state_dir="

static char *top;
static int top_fd;
static bool is_new;

static bool refuse_directory(struct local_error *error, const char *path, const char *cause) {
    return refuse(error, 500, "INTERNAL_ERROR", "cannot use %.200s: %s; " MOVE_ON, path, cause);
}

bool store_open(const char *directory, struct local_error *error) {
    if (g_mkdir_with_parents(directory, 0700) != 0 || !(top = realpath(directory, NULL)))
        return refuse_directory(error, directory, g_strerror(errno));
    top_fd = open(top, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (top_fd < 0 || fstat(top_fd, &status) != 0)
        return refuse_directory(error, top, g_strerror(errno));
    if (status.st_uid != geteuid())
        return refuse_directory(error, top, "it belongs to another user");
    return fchmod(top_fd, 0700) == 0 || refuse_directory(error, top, g_strerror(errno));
}

int store_descriptor(void) {
    return top_fd;
}

static bool take_lock(struct local_error *error) {
    if (flock(top_fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return refuse_directory(error, top, g_strerror(errno));
    return refuse(error, STORE_BUSY, "INTERNAL_ERROR",
                  "another local mount is using %.200s; unmount it, or " MOVE_ON, top);
}

static bool check_format(struct local_error *error) {
    g_autofree char *path = g_build_filename(top, "format", NULL);
    g_autofree char *text = NULL;
    g_autoptr(GError) cause = NULL;
    if (!g_file_get_contents(path, &text, NULL, &cause)) {
        is_new = g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_NOENT);
        return is_new || refuse_directory(error, path, "it cannot be read");
    }
    int64_t format;
    if (!text_to_number(g_strstrip(text), 1, G_MAXINT, &format))
        return refuse_directory(error, path, "it holds no version number");
    if (format > FORMAT)
        return refuse(error, 500, "INTERNAL_ERROR",
                      "%.200s has format %d, from a newer release; upgrade miosafs, or " MOVE_ON,
                      top, (int)format);
    return true;
}

bool store_take(struct local_error *error) {
    if (!take_lock(error) || !check_format(error))
        return false;
    /* Without a format file it may be someone's own directory, named by mistake. */
    g_autofree char *scratch = store_scratch_path(NULL);
    if (!is_new)
        store_remove_tree(scratch);
    g_autofree char *sandboxes = store_sandbox_path(NULL);
    if (g_mkdir_with_parents(scratch, 0700) != 0 || g_mkdir_with_parents(sandboxes, 0700) != 0)
        return refuse_directory(error, top, g_strerror(errno));
    return true;
}

bool store_is_new(void) {
    return is_new;
}

static bool replace_file(const char *directory, const char *name, const char *text,
                         struct local_error *error) {
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autoptr(GError) cause = NULL;
    return g_file_set_contents_full(path, text, -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, &cause) ||
           refuse(error, 500, "INTERNAL_ERROR", "%.300s; free some space, or " MOVE_ON,
                  cause->message);
}

bool store_mark(struct local_error *error) {
    return replace_file(top, "format", G_STRINGIFY(FORMAT) "\n", error);
}

char *store_sandbox_path(const char *id) {
    return g_build_filename(top, "sandboxes", id, NULL);
}

char *store_scratch_path(const char *id) {
    return g_build_filename(top, "scratch", id, NULL);
}

bool store_load(bool (*accept)(const char *id, json_t *record), struct local_error *error) {
    g_autofree char *sandboxes = store_sandbox_path(NULL);
    g_autoptr(GDir) entries = g_dir_open(sandboxes, 0, NULL);
    if (!entries)
        return refuse_directory(error, sandboxes, "it cannot be read");
    for (const char *id; (id = g_dir_read_name(entries));) {
        if (!g_uuid_string_is_valid(id))
            continue;
        g_autofree char *path = g_build_filename(sandboxes, id, RECORD_NAME, NULL);
        json_auto_t *record = json_load_file(path, 0, NULL);
        if (!record || !accept(id, record))
            return refuse(error, 500, "INTERNAL_ERROR",
                          "%.300s is missing or damaged; restore it, or move its directory away",
                          path);
    }
    return true;
}

json_t *store_read(const char *directory) {
    g_autofree char *path = g_build_filename(directory, RECORD_NAME, NULL);
    return json_load_file(path, 0, NULL);
}

bool store_save(const char *directory, const json_t *record, struct local_error *error) {
    g_autofree char *text = json_dumps(record, JSON_INDENT(2));
    if (g_mkdir_with_parents(directory, 0700) != 0)
        return refuse_directory(error, directory, g_strerror(errno));
    return replace_file(directory, RECORD_NAME, text, error);
}

static void run_tool(const char *const *words) {
    g_spawn_sync("/", (char **)words, NULL,
                 G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
                 NULL, NULL, NULL, NULL, NULL, NULL);
}

/* These tools cope with any depth. What they fail to delete is in scratch, for the next start. */
void store_remove_tree(const char *path) {
    if (rmdir(path) == 0 || errno == ENOENT)
        return;
    if (geteuid() != 0)
        run_tool((const char *[]){"chmod", "-R", "u+rwX", path, NULL});
    run_tool((const char *[]){"rm", "-rf", path, NULL});
}
