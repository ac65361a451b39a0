#include "sandbox.h"

#include "miosafs/cli/client/mount_table.h"
#include "miosafs/cli/common/options.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool includes(GPtrArray *paths, const char *path) {
    return g_ptr_array_find_with_equal_func(paths, path, g_str_equal, NULL);
}

/* False with errno. `device` tells one mount from another, wherever it is bound. */
static bool has_commands(const char *directory, dev_t *device) {
    g_autofree char *path = g_build_filename(directory, "exec", NULL);
    struct stat status;
    if (TEMP_FAILURE_RETRY(lstat(path, &status)) != 0)
        return false;
    *device = status.st_dev;
    return true;
}

/* Its place decides, not its files: a guest could lay out the same ones in its workspace. */
static char *find_by_path(const struct mount_points *points, const char *path,
                          struct fault *fault) {
    static const char cure[] = "give a directory at the top of a mount, or a sandbox's name";
    g_autofree char *directory = realpath(path, NULL);
    if (!directory) {
        fault_set(fault, errno, cure, "%s: %s", options_quotable(path), g_strerror(errno));
        return NULL;
    }
    g_autofree char *parent = g_path_get_dirname(directory);
    bool is_bound = includes(points->all, directory);
    g_autofree char *mark = g_build_filename(is_bound ? directory : parent, ".miosa", NULL);
    bool is_placed = is_bound ? access(mark, F_OK) != 0 : includes(points->all, parent);
    if (is_placed && has_commands(directory, &(dev_t){0}))
        return g_steal_pointer(&directory);
    if (is_placed && errno != ENOENT && errno != ENOTDIR)
        fault_set(fault, errno, "use a live mount of your own", "%s: %s", path, g_strerror(errno));
    else
        fault_set(fault, EINVAL, cure, "%s is not a sandbox", path);
    return NULL;
}

/* Sandboxes that share a name are listed as NAME~ID8. */
static void add_namesakes(const char *mount_point, const char *name, GPtrArray *found) {
    g_autofree char *prefix = g_strconcat(name, "~", NULL);
    g_autoptr(GDir) listing = g_dir_open(mount_point, 0, NULL);
    g_autoptr(GPtrArray) namesakes = g_ptr_array_new_with_free_func(g_free);
    for (const char *entry; listing && (entry = g_dir_read_name(listing));) {
        if (g_str_has_prefix(entry, prefix) && strlen(entry) == strlen(prefix) + 8)
            g_ptr_array_add(namesakes, g_build_filename(mount_point, entry, NULL));
    }
    if (namesakes->len > 1)
        g_ptr_array_extend_and_steal(found, g_steal_pointer(&namesakes));
}

/* Sets `fault` for a mount that could not be asked. */
static void search(GPtrArray *mount_points, const char *name, GPtrArray *found,
                   struct fault *fault) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; *name && *name != '.' && i < mount_points->len; i++) {
        const char *mount_point = mount_points->pdata[i];
        g_autofree char *directory = g_build_filename(mount_point, name, NULL);
        dev_t device;
        if (has_commands(directory, &device)) {
            if (g_hash_table_add(seen, GSIZE_TO_POINTER(device)))
                g_ptr_array_add(found, g_steal_pointer(&directory));
        } else if (errno == ENOENT) {
            add_namesakes(mount_point, name, found);
        } else if (errno != ENOTDIR && errno != ENAMETOOLONG) {
            fault_set(fault, errno, "check that mount", "cannot look for \"%s\" in %s: %s",
                      options_quotable(name), mount_point, g_strerror(errno));
        }
    }
}

static char *find_by_name(const struct mount_points *points, const char *name,
                          struct fault *fault) {
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) here = g_ptr_array_new_with_free_func(free);
    g_autofree char *working_directory = getcwd(NULL, 0);
    if (working_directory && includes(points->all, working_directory))
        g_ptr_array_add(here, g_steal_pointer(&working_directory));
    if (points->own->len == 0)
        fault_set(fault, ENOENT, "mount with `miosafs miosa DIRECTORY`, or give a path",
                  "you have no mount in which to look for \"%s\"", options_quotable(name));
    else
        fault_set(fault, ENOENT, "list the mount to see the names",
                  "there is no sandbox \"%s\" in %s%s", options_quotable(name),
                  (char *)points->own->pdata[0],
                  points->own->len > 1 ? " or your other mounts" : "");

    const char *at = strrchr(name, '@');
    const char *const forms[] = {name, at ? at + 1 : NULL, NULL};
    for (const char *const *form = forms; *form && found->len == 0; form++) {
        search(here, *form, found, fault);
        if (found->len == 0)
            search(points->own, *form, found, fault);
    }
    if (found->len > 1)
        fault_set(fault, EINVAL, "give its path or its id",
                  "\"%s\" is ambiguous: it could be %s or %s", name, (char *)found->pdata[0],
                  (char *)found->pdata[1]);
    return found->len == 1 ? g_ptr_array_steal_index(found, 0) : NULL;
}

char *run_sandbox_find(const char *word, struct fault *fault) {
    bool is_path = strchr(word, '/') || g_str_equal(word, ".") || g_str_equal(word, "..");
    struct mount_points points;
    char *found = NULL;
    if (mount_points_read(&points, fault))
        found = is_path ? find_by_path(&points, word, fault) : find_by_name(&points, word, fault);
    mount_points_finish(&points);
    return found;
}
