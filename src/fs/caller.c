#include "miosafs/fs/caller.h"

#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>

#define ANCESTORS_MAX 64
#define SIGNAL_BIT(signal) ((uint64_t)1 << ((signal) - 1))

static char *read_status(pid_t pid) {
    g_autofree char *path = g_strdup_printf("/proc/%d/status", (int)pid);
    g_autofree char *status = NULL;
    g_file_get_contents(path, &status, NULL, NULL);
    return g_steal_pointer(&status);
}

/* `label` begins with its line's newline. 0 if there is no such line. */
static uint64_t number_after(const char *text, const char *label, guint base) {
    const char *line = strstr(text, label);
    return line ? g_ascii_strtoull(line + strlen(label), NULL, base) : 0;
}

bool caller_can_keep_waiting(pid_t caller, bool is_as_on_disk) {
    const uint64_t stops =
        SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU);
    const uint64_t harmless =
        SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGCONT);
    const uint64_t endings =
        SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGQUIT);
    g_autofree char *status = read_status(caller);
    if (!status)
        return false;
    uint64_t pending =
        number_after(status, "\nSigPnd:", 16) | number_after(status, "\nShdPnd:", 16);
    pending &= ~number_after(status, "\nSigBlk:", 16);
    uint64_t handled = number_after(status, "\nSigCgt:", 16) & ~endings;
    if (is_as_on_disk) /* a stop that has been continued leaves none pending */
        return !(pending & ~(harmless | stops | handled));
    /* With none pending, the cause is one that /proc does not show, such as a suspend. */
    return pending && !(pending & ~harmless);
}

GHashTable *caller_open_inodes(pid_t caller) {
    g_autofree char *directory = g_strdup_printf("/proc/%d/fdinfo", (int)caller);
    g_autoptr(GDir) descriptors = g_dir_open(directory, 0, NULL);
    g_autoptr(GHashTable) inodes = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    bool has_none = descriptors != NULL;
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors)); has_none = false) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        g_autofree char *info = NULL;
        uint64_t inode =
            g_file_get_contents(path, &info, NULL, NULL) ? number_after(info, "\nino:", 10) : 0;
        if (inode && !g_hash_table_lookup(inodes, &inode))
            g_hash_table_insert(inodes, g_memdup2(&inode, sizeof inode),
                                GINT_TO_POINTER(number_after(info, "\nflags:", 8) & O_ACCMODE));
    }
    return has_none || g_hash_table_size(inodes) ? g_steal_pointer(&inodes) : NULL;
}

bool caller_descends_from(pid_t caller, pid_t ancestor) {
    for (int depth = 0; caller > 0 && depth < ANCESTORS_MAX; depth++) {
        if (caller == ancestor)
            return true;
        g_autofree char *status = read_status(caller);
        caller = status ? (pid_t)number_after(status, "\nPPid:", 10) : 0;
    }
    return false;
}
