#include "store.h"

#include "miosafs/base/disk.h"
#include "rules.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT 1
#define FILE_SIZE_LIMIT (64 * ENV_SIZE_LIMIT)

void env_store_init(struct env_store *store, const char *state_dir, const char *sandbox_id) {
    g_autofree char *name = g_uri_escape_string(sandbox_id, NULL, false);
    store->directory = g_build_filename(state_dir, "env", NULL);
    store->path = g_strdup_printf("%s/%s.json", store->directory, name);
    store->lock_path = g_strdup_printf("%s/%s.lock", store->directory, name);
}

void env_store_finish(struct env_store *store) {
    g_free(store->directory);
    g_free(store->path);
    g_free(store->lock_path);
}

static bool fail(struct fault *fault, int code, const char *verb, const char *path) {
    g_autofree char *action = g_strdup_printf("cannot %s %s", verb, path);
    return fault_set_disk(fault, code, action);
}

int env_store_lock(const struct env_store *store, struct fault *fault) {
    int lock = -1;
    if (g_mkdir_with_parents(store->directory, 0700) == 0)
        lock = open(store->lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0)
        return lock;
    fail(fault, errno, "lock", store->lock_path);
    if (lock >= 0)
        close(lock);
    return -1;
}

static struct env_vars *decode(json_t *variables) {
    if (!json_is_object(variables))
        return NULL;
    g_autoptr(EnvVars) vars = env_vars_create();
    const char *name;
    json_t *entry;
    json_object_foreach(variables, name, entry) {
        const char *escaped = json_string_value(json_array_get(entry, 0));
        g_autofree char *value = g_uri_unescape_string(escaped, NULL);
        if (!value || !env_name_is_valid(name))
            return NULL;
        env_vars_set(vars, name, value, (uint32_t)json_integer_value(json_array_get(entry, 1)));
    }
    return g_steal_pointer(&vars);
}

static char *encode(const struct env_vars *vars) {
    json_t *variables = json_object();
    ENV_VARS_FOR_EACH(node, vars) {
        const struct env_var *var = g_tree_node_value(node);
        g_autofree char *escaped = g_uri_escape_string(var->value, " /:,=@", false);
        json_object_set_new(variables, g_tree_node_key(node),
                            json_pack("[sI]", escaped, (json_int_t)var->writer));
    }
    json_auto_t *root = json_pack("{siso}", "format", FORMAT, "variables", variables);
    return json_dumps(root, JSON_COMPACT);
}

struct env_vars *env_store_read(const struct env_store *store, bool replacing,
                                struct fault *fault) {
    struct stat status;
    bool exists = stat(store->path, &status) == 0;
    if (!exists && errno != ENOENT) {
        fail(fault, errno, "read", store->path);
        return NULL;
    }
    if (!exists) {
        struct env_vars *vars = env_vars_create();
        env_vars_set(vars, IDLE_TIMEOUT_NAME, IDLE_TIMEOUT_AT_START, 0);
        return vars;
    }

    g_autofree char *text = NULL;
    size_t size = 0;
    g_autoptr(GError) error = NULL;
    if (status.st_size <= FILE_SIZE_LIMIT &&
        !g_file_get_contents(store->path, &text, &size, &error)) {
        fail(fault, fault_errno_of(error), "read", store->path);
        return NULL;
    }
    json_auto_t *root = json_loadb(text, size, 0, NULL);
    json_int_t format = json_integer_value(json_object_get(root, "format"));
    if (format > FORMAT) {
        fault_set(fault, EIO, "upgrade miosafs", "%s is in format %lld, of a newer miosafs",
                  store->path, format);
        return NULL;
    }
    struct env_vars *vars = format == FORMAT ? decode(json_object_get(root, "variables")) : NULL;
    if (!vars && replacing)
        return env_vars_create();
    if (!vars)
        fault_set(fault, EIO, "restore that file, or replace all variables by writing env with >",
                  "%s is damaged", store->path);
    return vars;
}

static int write_text(const char *path, const char *text) {
    const GFileSetContentsFlags flags =
        G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE;
    g_autoptr(GError) error = NULL;
    return g_file_set_contents_full(path, text, -1, flags, 0600, &error) ? 0
                                                                         : fault_errno_of(error);
}

bool env_store_write(const struct env_store *store, const struct env_vars *vars,
                     struct fault *fault) {
    g_autofree char *text = encode(vars);
    int code = write_text(store->path, text);
    if (disk_make_room(code))
        code = write_text(store->path, text);
    return code == 0 || fail(fault, code, "write", store->path);
}

bool env_store_check_room(const struct env_store *store, const struct env_vars *vars, size_t *spare,
                          struct fault *fault) {
    g_autofree char *text = encode(vars);
    *spare = strlen(text);
    g_autofree char *trial_path = g_strconcat(store->path, ".XXXXXX", NULL);
    int trial = g_mkstemp_full(trial_path, O_RDWR | O_CLOEXEC, 0600);
    if (trial < 0)
        return fail(fault, errno, "write", store->path);
    unlink(trial_path);
    int code = posix_fallocate(trial, 0, (off_t)(2 * *spare));
    if (disk_make_room(code))
        code = posix_fallocate(trial, 0, (off_t)(2 * *spare));
    close(trial);
    return code == 0 || fail(fault, code, "write", store->path);
}

bool env_store_delete(const struct env_store *store, struct fault *fault) {
    /* A crash in the middle of a write leaves ID.json.XXXXXX, with the same secrets. */
    g_autoptr(GDir) directory = g_dir_open(store->directory, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *path = g_build_filename(store->directory, name, NULL);
        bool is_ours = g_str_has_prefix(path, store->path) || strcmp(path, store->lock_path) == 0;
        if (is_ours && unlink(path) != 0 && errno != ENOENT)
            return fail(fault, errno, "delete", path);
    }
    return true;
}
