#include "miosafs/cli/client/client.h"

#include "miosafs/cli/common/options.h"

#include <errno.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOUNT_TABLE "/proc/self/mounts"

/* The paths of every mount of miosafs, and of the user's own. Reading them touches no mount. */
struct mount_points {
    GPtrArray *all, *own;
};

typedef char *finder(const struct mount_points *points, const char *word, struct fault *fault);

static char *find_among_mounts(finder *find, const char *word, struct fault *fault) {
    FILE *table = setmntent(MOUNT_TABLE, "re");
    if (!table) {
        fault_set(fault, errno, "mount /proc", MOUNT_TABLE ": %s", g_strerror(errno));
        return NULL;
    }
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) own = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *owner = g_strdup_printf("user_id=%u", getuid());
    char line[4 * PATH_MAX];
    for (struct mntent entry; getmntent_r(table, &entry, line, sizeof line);) {
        if (!g_str_equal(entry.mnt_type, "fuse.miosafs"))
            continue;
        g_ptr_array_add(all, g_strdup(entry.mnt_dir));
        if (hasmntopt(&entry, owner))
            g_ptr_array_add(own, g_strdup(entry.mnt_dir));
    }
    endmntent(table);
    return find(&(struct mount_points){all, own}, word, fault);
}

static bool includes(GPtrArray *paths, const char *path) {
    return g_ptr_array_find_with_equal_func(paths, path, g_str_equal, NULL);
}

/*
 * False with errno. It follows no link, as following pty/new uses up a terminal's number. `device`,
 * if given, tells one mount from another, wherever it is bound.
 */
static bool has_file(const char *directory, const char *name, dev_t *device) {
    g_autofree char *path = g_build_filename(directory, name, NULL);
    struct stat status;
    if (TEMP_FAILURE_RETRY(lstat(path, &status)) != 0)
        return false;
    if (device)
        *device = status.st_dev;
    return true;
}

static char *resolve(const char *path, const char *cure, struct fault *fault) {
    char *resolved = realpath(path, NULL);
    if (!resolved)
        fault_set(fault, errno, cure, "%s: %s", options_quotable(path), g_strerror(errno));
    return resolved;
}

/* A part of a mount may be bound elsewhere. A dead mount counts, so that its error is shown. */
static bool is_whole(const char *mount_point, dev_t *device) {
    return has_file(mount_point, ".miosa", device) || (errno != ENOENT && errno != ENOTDIR);
}

static char *find_containing(const GPtrArray *mount_points, const char *path) {
    const char *found = NULL;
    for (guint i = 0; path && i < mount_points->len; i++) {
        const char *point = mount_points->pdata[i];
        size_t length = strlen(point);
        if (g_str_has_prefix(path, point) && (!path[length] || path[length] == '/') &&
            (!found || length > strlen(found)) && is_whole(point, NULL))
            found = point;
    }
    return g_strdup(found);
}

static char *find_only(const GPtrArray *mount_points, struct fault *fault) {
    g_autoptr(GHashTable) devices = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) names = g_string_new(NULL);
    int count = 0;
    for (guint i = 0; i < mount_points->len; i++) {
        const char *point = mount_points->pdata[i];
        dev_t device = 0;
        if (is_whole(point, &device) &&
            (!device || g_hash_table_add(devices, GSIZE_TO_POINTER(device))))
            g_string_append_printf(names, "%s%s", count++ ? ", " : "", point);
    }
    if (count == 0)
        fault_set(fault, ENOENT, "mount with `miosafs miosa DIRECTORY`, or give a mount's path",
                  "you have no mount to show");
    else
        fault_set(fault, EINVAL, "give one, as in `miosafs top MOUNT`", "you have %d mounts: %s",
                  count, names->str);
    return count == 1 ? g_strdup(names->str) : NULL;
}

static char *find_mount(const struct mount_points *points, const char *given, struct fault *fault) {
    static const char cure[] = "give the directory on which miosafs is mounted";
    g_autofree char *path = given ? resolve(given, cure, fault) : getcwd(NULL, 0);
    char *found = find_containing(points->all, path);
    if (!found && given && path)
        fault_set(fault, EINVAL, cure, "%s is not a mount of miosafs", given);
    return found || given ? found : find_only(points->own, fault);
}

char *client_find_mount(const char *path, struct fault *fault) {
    return find_among_mounts(find_mount, path, fault);
}

/* Its place decides, not its files: a guest could lay out the same ones in its workspace. */
static char *find_by_path(const struct mount_points *points, const char *path,
                          struct fault *fault) {
    static const char cure[] = "give a directory at the top of a mount, or a sandbox's name";
    g_autofree char *directory = resolve(path, cure, fault);
    if (!directory)
        return NULL;
    g_autofree char *parent = g_path_get_dirname(directory);
    bool is_placed = includes(points->all, directory) ? !has_file(directory, ".miosa", NULL)
                                                      : includes(points->all, parent);
    if (is_placed && has_file(directory, "exec", NULL))
        return g_steal_pointer(&directory);
    if (is_placed && errno != ENOENT && errno != ENOTDIR)
        fault_set(fault, errno, "use a live mount of your own", "%s: %s", path, g_strerror(errno));
    else
        fault_set(fault, EINVAL, cure, "%s is not a sandbox", path);
    return NULL;
}

/* Sandboxes that share a name are listed as NAME~ID8. */
static void add_duplicates(const char *mount_point, const char *name, GPtrArray *found) {
    g_autofree char *prefix = g_strconcat(name, "~", NULL);
    g_autoptr(GDir) listing = g_dir_open(mount_point, 0, NULL);
    g_autoptr(GPtrArray) duplicates = g_ptr_array_new_with_free_func(g_free);
    for (const char *entry; listing && (entry = g_dir_read_name(listing));) {
        if (g_str_has_prefix(entry, prefix) && strlen(entry) == strlen(prefix) + 8)
            g_ptr_array_add(duplicates, g_build_filename(mount_point, entry, NULL));
    }
    if (duplicates->len > 1)
        g_ptr_array_extend_and_steal(found, g_steal_pointer(&duplicates));
}

/* Sets `fault` for a mount that could not be asked. */
static void search(GPtrArray *mount_points, const char *name, GPtrArray *found,
                   struct fault *fault) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; *name && *name != '.' && i < mount_points->len; i++) {
        const char *mount_point = mount_points->pdata[i];
        g_autofree char *directory = g_build_filename(mount_point, name, NULL);
        dev_t device;
        if (has_file(directory, "exec", &device)) {
            if (g_hash_table_add(seen, GSIZE_TO_POINTER(device)))
                g_ptr_array_add(found, g_steal_pointer(&directory));
        } else if (errno == ENOENT) {
            add_duplicates(mount_point, name, found);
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

char *client_find_sandbox(const char *word, struct fault *fault) {
    bool is_path = strchr(word, '/') || g_str_equal(word, ".") || g_str_equal(word, "..");
    return find_among_mounts(is_path ? find_by_path : find_by_name, word, fault);
}

/* The file's siblings are checked, so that no other file is ever written to. */
char *client_find_terminal(const char *path, bool *is_fresh, struct fault *fault) {
    static const char cure[] = "give a mounted sandbox, its pty/new, or a terminal's directory";
    static const char *const places[] = {"pty/new", "new", "data", ""};
    if (lstat(path, &(struct stat){0}) != 0) {
        fault_set(fault, errno, cure, "%s: %s", path, g_strerror(errno));
        return NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *file = g_build_filename(path, places[i], NULL);
        g_autofree char *directory = g_path_get_dirname(file);
        g_autofree char *name = g_path_get_basename(file);
        *is_fresh = g_str_equal(name, "new");
        if ((*is_fresh || g_str_equal(name, "data")) && has_file(directory, name, NULL) &&
            has_file(directory, "resize", NULL))
            return g_steal_pointer(&file);
    }
    fault_set(fault, EINVAL, cure, "%s is not a sandbox or a terminal", path);
    return NULL;
}
