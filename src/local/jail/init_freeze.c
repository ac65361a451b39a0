/*
 * A shell that sees its child stop takes the terminal back from it. So parents are stopped before
 * their children and continued after them, and what was stopped already is left alone.
 */
#include "miosafs/base/text.h"
#include "miosafs/local/jail/init.h"
#include "miosafs/procfs/process.h"

#include <signal.h>
#include <string.h>

#define SETTLE_US (200 * 1000)
#define FREEZE_US (10 * G_USEC_PER_SEC)

static GArray *frozen; /* pids, in the order of stopping */

/* False also for one that is stopped or gone. */
static bool is_active(pid_t pid, pid_t *parent) {
    struct procfs_process process;
    if (!procfs_look("/proc", pid, &process))
        return false;
    *parent = process.parent;
    return !strchr("TtZX", process.state);
}

/* Maps each active process that is not in `signalled` to its parent. */
static GHashTable *find_active(GHashTable *signalled) {
    GHashTable *parents = g_hash_table_new(NULL, NULL);
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
    for (const char *name; processes && (name = g_dir_read_name(processes));) {
        int64_t pid;
        pid_t parent;
        if (text_to_number(name, 2, G_MAXINT, &pid) &&
            !g_hash_table_contains(signalled, GINT_TO_POINTER(pid)) &&
            is_active((pid_t)pid, &parent))
            g_hash_table_insert(parents, GINT_TO_POINTER(pid), GINT_TO_POINTER(parent));
    }
    return parents;
}

/* Stops those with no active parent. Returns whether there were any. */
static bool stop_generation(GHashTable *signalled) {
    g_autoptr(GHashTable) parents = find_active(signalled);
    guint first = frozen->len;
    GHashTableIter each;
    g_hash_table_iter_init(&each, parents);
    for (void *child, *parent; g_hash_table_iter_next(&each, &child, &parent);) {
        if (g_hash_table_contains(parents, parent))
            continue;
        pid_t pid = GPOINTER_TO_INT(child);
        kill(pid, SIGSTOP);
        g_array_append_val(frozen, pid);
        g_hash_table_add(signalled, child);
    }
    /* One that is deep in the kernel stops when it comes out, so waiting for it has a limit. */
    gint64 deadline = g_get_monotonic_time() + SETTLE_US;
    pid_t parent;
    for (guint i = first; i < frozen->len; i++)
        while (is_active(g_array_index(frozen, pid_t, i), &parent) &&
               g_get_monotonic_time() < deadline)
            g_usleep(500);
    return frozen->len > first;
}

void init_freeze(void) {
    if (!frozen)
        frozen = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GHashTable) signalled = g_hash_table_new(NULL, NULL);
    gint64 deadline = g_get_monotonic_time() + FREEZE_US;
    while (stop_generation(signalled) && g_get_monotonic_time() < deadline)
        continue;
}

void init_thaw(void) {
    for (guint i = frozen ? frozen->len : 0; i > 0; i--)
        kill(g_array_index(frozen, pid_t, i - 1), SIGCONT);
    g_clear_pointer(&frozen, g_array_unref);
}
