#include "miosafs/cli/client/client.h"

#include "miosafs/base/links.h"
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

static bool read_mount_points(struct mount_points *points, struct fault *fault) {
    *points = (struct mount_points){g_ptr_array_new_with_free_func(g_free),
                                    g_ptr_array_new_with_free_func(g_free)};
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

static void finish_mount_points(struct mount_points *points) {
    g_ptr_array_unref(points->all);
    g_ptr_array_unref(points->own);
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

/* The files of a sandbox that sleeps cannot be looked at, so their names are taken as they are. */
static char *real_path(const char *path) {
    char *resolved = realpath(path, NULL);
    if (resolved || errno != EHOSTDOWN || !strchr(path, '/'))
        return resolved;
    g_autofree char *parent = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autofree char *above = real_path(parent);
    return above ? g_canonicalize_filename(name, above) : NULL;
}

/* The kernel takes a working directory for deleted once its sandbox has been asleep. */
static char *make_absolute(const char *path) {
    static const char deleted[] = " (deleted)";
    g_autofree char *here = *path == '/' ? NULL : g_file_read_link("/proc/self/cwd", NULL);
    if (!here || !g_str_has_suffix(here, deleted))
        return g_strdup(path);
    here[strlen(here) - strlen(deleted)] = '\0';
    return g_build_filename(here, path, NULL);
}

static char *resolve(const char *path, const char *cure, struct fault *fault) {
    g_autofree char *whole = make_absolute(path);
    char *resolved = real_path(whole);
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

static const char *chosen_mount(void) {
    const char *path = g_getenv("MIOSAFS_MOUNT");
    return path && *path ? path : NULL;
}

static char *find_mount(const struct mount_points *points, const char *given, struct fault *fault) {
    const char *cure = given ? "give the directory on which miosafs is mounted"
                             : "set MIOSAFS_MOUNT to a mount's directory, or unset it";
    given = given ? given : chosen_mount();
    g_autofree char *path = given ? resolve(given, cure, fault) : getcwd(NULL, 0);
    char *found = find_containing(points->all, path);
    if (!found && given && path)
        fault_set(fault, EINVAL, cure, "%s is not a mount of miosafs", given);
    return found || given ? found : find_only(points->own, fault);
}

char *client_find_mount(const char *path, struct fault *fault) {
    struct mount_points points;
    char *found = read_mount_points(&points, fault) ? find_mount(&points, path, fault) : NULL;
    finish_mount_points(&points);
    return found;
}

static bool is_placed_as_sandbox(const struct mount_points *points, const char *directory) {
    g_autofree char *parent = g_path_get_dirname(directory);
    return includes(points->all, directory) ? !has_file(directory, ".miosa", NULL)
                                            : includes(points->all, parent);
}

/* Its place decides, not its files: a guest could lay out the same ones in its workspace. */
static char *find_by_path(const struct mount_points *points, const char *path, char **below,
                          struct fault *fault) {
    static const char cure[] = "give a sandbox's name, its directory, or one in its workspace";
    g_autofree char *whole = resolve(path, cure, fault), *directory = g_strdup(whole);
    if (!whole)
        return NULL;
    while (*directory && !is_placed_as_sandbox(points, directory))
        *strrchr(directory, '/') = '\0';
    const char *rest = whole + strlen(directory);
    bool is_placed =
        *directory && (!*rest || path_after(rest, "/.workspace") || path_after(rest, "/.rootfs"));
    if (is_placed && has_file(directory, "exec", NULL)) {
        *below = *rest ? link_guest_target(whole, directory) : NULL;
        return g_steal_pointer(&directory);
    }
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
    if (chosen_mount()) {
        char *mount = find_mount(points, NULL, fault);
        if (!mount)
            return NULL;
        g_ptr_array_set_size(points->own, 0);
        g_ptr_array_add(points->own, mount);
    } else if (working_directory && includes(points->all, working_directory)) {
        g_ptr_array_add(here, g_steal_pointer(&working_directory));
    }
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
        fault_set(fault, EINVAL, "give its path or its id, or set MIOSAFS_MOUNT",
                  "\"%s\" is ambiguous: it could be %s or %s", name, (char *)found->pdata[0],
                  (char *)found->pdata[1]);
    return found->len == 1 ? g_ptr_array_steal_index(found, 0) : NULL;
}

static bool is_path(const char *word) {
    return strchr(word, '/') || g_str_equal(word, ".") || g_str_equal(word, "..");
}

char *client_find_sandbox(const char *word, char **directory, struct fault *fault) {
    struct mount_points points;
    char *found = NULL;
    if (read_mount_points(&points, fault))
        found = is_path(word) ? find_by_path(&points, word, directory, fault)
                              : find_by_name(&points, word, fault);
    finish_mount_points(&points);
    return found;
}

/* The file's siblings are checked, so that no other file is ever written to. */
static char *find_by_files(const char *path) {
    static const char *const places[] = {"pty/new", "new", "data", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *file = g_build_filename(path, places[i], NULL);
        g_autofree char *directory = g_path_get_dirname(file);
        g_autofree char *name = g_path_get_basename(file);
        if ((g_str_equal(name, "new") || g_str_equal(name, "data")) &&
            has_file(directory, name, NULL) && has_file(directory, "resize", NULL))
            return g_steal_pointer(&file);
    }
    return NULL;
}

/* Before /pty/ comes a sandbox's path or, where there is no such path, its name. */
static char *make_terminal(const char *owner, const char *name, struct fault *fault) {
    g_autofree char *as_path = g_build_filename(owner, ".", NULL), *below = NULL;
    g_autofree char *sandbox =
        client_find_sandbox(has_file(owner, "pty/resize", NULL) ? as_path : owner, &below, fault);
    if (!sandbox)
        return NULL;
    g_autofree char *directory = g_build_filename(sandbox, "pty", name, NULL);
    g_autofree char *own = g_build_filename("pty", name, NULL);
    gint64 now = g_get_real_time() / G_USEC_PER_SEC;
    if (below) {
        fault_set(fault, ENOENT, "give SANDBOX/pty/NAME", "%s is not a sandbox", owner);
        return NULL;
    }
    if (TEMP_FAILURE_RETRY(mkdir(directory, 0700)) == 0 || errno == EEXIST) {
        fault_set(fault, EINVAL, "choose another name", "%s is not a terminal", directory);
        return find_by_files(directory);
    }
    client_fault(fault, sandbox, own, now, "cannot make %s", directory);
    return NULL;
}

static char *find_fresh(const char *word, char **directory, struct fault *fault) {
    g_autofree char *sandbox = client_find_sandbox(word, directory, fault);
    return sandbox ? g_build_filename(sandbox, "pty", "new", NULL) : NULL;
}

char *client_find_terminal(const char *word, bool *is_fresh, char **directory,
                           struct fault *fault) {
    static const char cure[] = "give a sandbox, a directory in its workspace, or SANDBOX/pty/NAME";
    g_auto(GStrv) parts = g_regex_split_simple("(?:^|/+)pty/+([^/]+)/*\\z", word, G_REGEX_RAW, 0);
    struct stat status;
    int code = lstat(word, &status) == 0 ? 0 : errno;
    /* The place comes first, as a workspace may have files with a terminal's names. */
    bool is_new = !code && S_ISLNK(status.st_mode) &&
                  g_regex_match_simple("(^|/)new\\z", word, G_REGEX_RAW, 0);
    char *file = is_path(word) && !is_new ? find_fresh(word, directory, fault) : NULL;
    if (!file && !code)
        file = find_by_files(word);
    if (!file && !is_path(word))
        file = find_fresh(word, directory, fault);
    else if (!file && code == ENOENT && g_strv_length(parts) > 1)
        file = make_terminal(*parts[0] ? parts[0] : ".", parts[1], fault);
    else if (!file && code)
        fault_set(fault, code, cure, "%s: %s", word, g_strerror(code));
    else if (!file)
        fault_set(fault, EINVAL, cure, "%s is not a sandbox or a terminal", word);
    *is_fresh = file && g_str_has_suffix(file, "new");
    return file;
}
