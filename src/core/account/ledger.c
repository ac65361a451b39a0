#include "miosafs/core/ledger.h"

#include "miosafs/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT 1
#define GROUP "miosafs-live"
#define UNCLAIMED_MAX_S (30 * 24 * 3600)

static const char *const kind_names[] = {
    [REMOTE_TERMINAL] = "terminal",
    [REMOTE_COMMAND] = "command",
};

struct ledger {
    char *root;
    char *directory; /* ours, once there has been a record */
    int lock;
    uint64_t records;
};

struct ledger *ledger_create(const char *state_dir) {
    struct ledger *ledger = g_new0(struct ledger, 1);
    ledger->root = g_build_filename(state_dir, "live", NULL);
    return ledger;
}

void ledger_destroy(struct ledger *ledger) {
    if (ledger->directory) {
        rmdir(ledger->directory);
        close(ledger->lock);
    }
    g_free(ledger->directory);
    g_free(ledger->root);
    g_free(ledger);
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
static bool make_own_directory(struct ledger *ledger) {
    g_autofree char *token = text_random_token();
    g_autofree char *hidden = g_strdup_printf("%s/.%s", ledger->root, token);
    g_autofree char *path = g_build_filename(ledger->root, token, NULL);
    if (g_mkdir_with_parents(hidden, 0700) != 0 || (ledger->lock = lock_directory(hidden)) < 0)
        return false;
    if (rename(hidden, path) != 0) {
        close(ledger->lock);
        return false;
    }
    ledger->directory = g_steal_pointer(&path);
    return true;
}

char *ledger_add(struct ledger *ledger, const struct ledger_entry *entry, struct fault *fault) {
    static const char action[] = "recording a session for clean-up after a crash";
    if (ledger->directory && access(ledger->directory, F_OK) != 0) { /* state_dir was cleaned */
        close(ledger->lock);
        g_clear_pointer(&ledger->directory, g_free);
    }
    if (!ledger->directory && !make_own_directory(ledger)) {
        fault_set_disk(fault, errno, action);
        return NULL;
    }
    g_autoptr(GKeyFile) record = g_key_file_new();
    g_key_file_set_integer(record, GROUP, "format", FORMAT);
    g_key_file_set_string(record, GROUP, "kind", kind_names[entry->kind]);
    g_key_file_set_string(record, GROUP, "sandbox", entry->sandbox_id);
    g_key_file_set_string(record, GROUP, "id", entry->id);
    g_autofree char *text = g_key_file_to_data(record, NULL, NULL);
    g_autofree char *path =
        g_strdup_printf("%s/%" G_GUINT64_FORMAT, ledger->directory, ++ledger->records);
    /* No fsync: it has to survive the daemon's death, and must not delay a terminal's start. */
    g_autoptr(GError) error = NULL;
    if (g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, &error))
        return g_steal_pointer(&path);
    unlink(path);
    fault_set_disk(fault, fault_errno_of(error), action);
    return NULL;
}

static bool offer(const char *path, bool (*claim)(void *, const struct ledger_entry *),
                  void *context) {
    g_autoptr(GKeyFile) record = g_key_file_new();
    if (!g_key_file_load_from_file(record, path, G_KEY_FILE_NONE, NULL) ||
        g_key_file_get_integer(record, GROUP, "format", NULL) != FORMAT)
        return false;
    g_autofree char *kind = g_key_file_get_string(record, GROUP, "kind", NULL);
    g_autofree char *sandbox_id = g_key_file_get_string(record, GROUP, "sandbox", NULL);
    g_autofree char *id = g_key_file_get_string(record, GROUP, "id", NULL);
    for (enum remote_kind i = 0; sandbox_id && id && i < G_N_ELEMENTS(kind_names); i++) {
        if (g_strcmp0(kind, kind_names[i]) == 0)
            return claim(context, &(struct ledger_entry){i, sandbox_id, id});
    }
    return false;
}

static bool is_ancient(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && time(NULL) - status.st_mtime > UNCLAIMED_MAX_S;
}

void ledger_recover(struct ledger *ledger,
                    bool (*claim)(void *context, const struct ledger_entry *entry), void *context) {
    g_autoptr(GDir) mounts = g_dir_open(ledger->root, 0, NULL);
    for (const char *mount; mounts && (mount = g_dir_read_name(mounts));) {
        g_autofree char *directory = g_build_filename(ledger->root, mount, NULL);
        int lock = *mount == '.' ? -1 : lock_directory(directory);
        if (lock < 0)
            continue;
        g_autoptr(GDir) records = g_dir_open(directory, 0, NULL);
        for (const char *name; records && (name = g_dir_read_name(records));) {
            g_autofree char *path = g_build_filename(directory, name, NULL);
            if (offer(path, claim, context) || is_ancient(path))
                unlink(path);
        }
        rmdir(directory);
        close(lock);
    }
}
