#include "miosafs/cli/client/mount_table.h"

#include <errno.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <unistd.h>

#define MOUNT_TABLE "/proc/self/mounts"

bool mount_points_read(struct mount_points *points, struct fault *fault) {
    points->all = g_ptr_array_new_with_free_func(g_free);
    points->own = g_ptr_array_new_with_free_func(g_free);
    FILE *table = setmntent(MOUNT_TABLE, "re");
    if (!table)
        return fault_set(fault, errno, "mount /proc", MOUNT_TABLE ": %s", g_strerror(errno));
    g_autofree char *owner = g_strdup_printf("user_id=%u", getuid());
    char line[4 * PATH_MAX];
    for (struct mntent entry; getmntent_r(table, &entry, line, sizeof line);) {
        if (!g_str_equal(entry.mnt_type, "fuse.miosafs"))
            continue;
        g_ptr_array_add(points->all, g_strdup(entry.mnt_dir));
        if (hasmntopt(&entry, owner))
            g_ptr_array_add(points->own, g_strdup(entry.mnt_dir));
    }
    endmntent(table);
    return true;
}

void mount_points_finish(struct mount_points *points) {
    g_ptr_array_unref(points->all);
    g_ptr_array_unref(points->own);
}
