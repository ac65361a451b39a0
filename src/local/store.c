#include "miosafs/local/store.h"

#include "miosafs/base/text.h"
#include "miosafs/base/timer.h"
#include "miosafs/local/limits.h"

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
static bool is_new;

static bool refuse_directory(struct refusal *refusal, const char *path, const char *cause) {
    return refuse(refusal, 500, "INTERNAL_ERROR", "cannot use %.200s: %s; " MOVE_ON, path, cause);
}

/* The descriptor stays open, and so the lock held, until the process ends. */
static bool take_lock(struct refusal *refusal) {
    int fd = open(top, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return refuse_directory(refusal, top, g_strerror(errno));
    if (status.st_uid != geteuid())
        return refuse_directory(refusal, top, "it belongs to another user");
    if (fchmod(fd, 0700) != 0)
        return refuse_directory(refusal, top, g_strerror(errno));
    int64_t deadline = clock_ms() + LOCK_WAIT_SECONDS * 1000;
    while (flock(fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return refuse_directory(refusal, top, g_strerror(errno));
        if (clock_ms() >= deadline)
            return refuse(refusal, 500, "INTERNAL_ERROR",
                          "another local mount is using %.200s; unmount it, or " MOVE_ON, top);
        g_usleep(20 * 1000);
    }
    return true;
}

static bool check_format(struct refusal *refusal) {
    g_autofree char *path = g_build_filename(top, "format", NULL);
    g_autofree char *text = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(path, &text, NULL, &error)) {
        is_new = g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT);
        return is_new || refuse_directory(refusal, path, "it cannot be read");
    }
    int64_t format;
    if (!text_to_number(g_strstrip(text), 1, G_MAXINT, &format))
        return refuse_directory(refusal, path, "it holds no version number");
    if (format > FORMAT)
        return refuse(refusal, 500, "INTERNAL_ERROR",
                      "%.200s has format %d, from a newer release; upgrade miosafs, or " MOVE_ON,
                      top, (int)format);
    return true;
}

bool store_open(const char *directory, struct refusal *refusal) {
    if (g_mkdir_with_parents(directory, 0700) != 0 || !(top = realpath(directory, NULL)))
        return refuse_directory(refusal, directory, g_strerror(errno));
    if (!take_lock(refusal) || !check_format(refusal))
        return false;
    /* Without a format file it may be someone's own directory, named by mistake. */
    g_autofree char *scratch = store_scratch_path(NULL);
    if (!is_new)
        store_remove_tree(scratch);
    g_autofree char *sandboxes = store_sandbox_path(NULL);
    if (g_mkdir_with_parents(scratch, 0700) != 0 || g_mkdir_with_parents(sandboxes, 0700) != 0)
        return refuse_directory(refusal, top, g_strerror(errno));
    return true;
}

bool store_is_new(void) {
    return is_new;
}

static bool replace_file(const char *directory, const char *name, const char *text,
                         struct refusal *refusal) {
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autoptr(GError) error = NULL;
    return g_file_set_contents_full(path, text, -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, &error) ||
           refuse(refusal, 500, "INTERNAL_ERROR", "%.300s; free some space, or " MOVE_ON,
                  error->message);
}

bool store_mark(struct refusal *refusal) {
    return replace_file(top, "format", G_STRINGIFY(FORMAT) "\n", refusal);
}

char *store_sandbox_path(const char *id) {
    return g_build_filename(top, "sandboxes", id, NULL);
}

char *store_scratch_path(const char *id) {
    return g_build_filename(top, "scratch", id, NULL);
}

bool store_load(bool (*accept)(const char *id, json_t *record), struct refusal *refusal) {
    g_autofree char *sandboxes = store_sandbox_path(NULL);
    g_autoptr(GDir) entries = g_dir_open(sandboxes, 0, NULL);
    if (!entries)
        return refuse_directory(refusal, sandboxes, "it cannot be read");
    for (const char *id; (id = g_dir_read_name(entries));) {
        if (!g_uuid_string_is_valid(id))
            continue;
        g_autofree char *path = g_build_filename(sandboxes, id, RECORD_NAME, NULL);
        json_auto_t *record = json_load_file(path, 0, NULL);
        if (!record || !accept(id, record))
            return refuse(refusal, 500, "INTERNAL_ERROR",
                          "%.300s is missing or damaged; restore it, or move its directory away",
                          path);
    }
    return true;
}

bool store_save(const char *directory, const json_t *record, struct refusal *refusal) {
    g_autofree char *text = json_dumps(record, JSON_INDENT(2));
    if (g_mkdir_with_parents(directory, 0700) != 0)
        return refuse_directory(refusal, directory, g_strerror(errno));
    return replace_file(directory, RECORD_NAME, text, refusal);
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
