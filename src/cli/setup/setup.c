#include "miosafs/cli/setup/setup.h"

#include "miosafs/api/url.h"

#include <errno.h>
#include <mntent.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_url(const char *source) {
    return strstr(source, "://") != NULL;
}

static bool check_source(const char *source, struct fault *fault) {
    static const char *const names[] = {"local", "miosa", "miosafs", "none", NULL};
    return is_url(source) || g_strv_contains(names, source) ||
           fault_set(fault, EINVAL, "use miosa, local, or a URL that begins with https://",
                     "unknown source \"%s\"", options_quotable(source));
}

/* No shell expands the `~` in `-o key_file=~/key`. Accepts NULL. */
static char *absolute(const struct setup *setup, const char *path) {
    if (!path || g_path_is_absolute(path))
        return g_strdup(path);
    if (g_str_has_prefix(path, "~/") && setup->owner.home)
        return g_build_filename(setup->owner.home, path + 1, NULL);
    g_autofree char *current = g_get_current_dir();
    return g_build_filename(current, path, NULL);
}

/* realpath(), for a path whose end may not exist yet. */
static char *resolve(const char *path) {
    g_auto(GStrv) names = g_strsplit(path, "/", 0);
    char *resolved = g_strdup("/");
    for (char **name = names; *name; name++) {
        char *next = g_canonicalize_filename(*name, resolved);
        g_free(resolved);
        resolved = realpath(next, NULL);
        if (resolved)
            g_free(next);
        else
            resolved = next;
    }
    return resolved;
}

static bool is_mounted_already(const char *mount_point) {
    bool found = false;
    FILE *mounts = setmntent("/proc/self/mounts", "r");
    if (!mounts)
        return false;
    for (const struct mntent *entry; (entry = getmntent(mounts));) {
        if (g_str_equal(entry->mnt_dir, mount_point))
            found = g_str_equal(entry->mnt_type, "fuse.miosafs");
    }
    endmntent(mounts);
    return found;
}

static bool find_mount_point(struct setup *setup, struct fault *fault) {
    const char *given = setup->options->path;
    g_autofree char *path = absolute(setup, given);
    setup->mount_point = resolve(path);
    if (is_mounted_already(setup->mount_point))
        return fault_set(fault, EBUSY, "unmount it first with `fusermount3 -u`",
                         "miosafs is already mounted on %s", given);
    struct stat status;
    int code = stat(given, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    return code == 0 || fault_set(fault, code,
                                  code == ENOENT ? "make the directory first"
                                                 : "give a directory that the owner can reach",
                                  "cannot mount on %s: %s", given, g_strerror(code));
}

/* The daemon would wait for itself if it used a path inside its own mount. Accepts NULL. */
static bool check_outside(const struct setup *setup, const char *path, struct fault *fault) {
    if (!path || !setup->mount_point)
        return true;
    g_autofree char *inside = g_build_filename(setup->mount_point, "/", NULL);
    g_autofree char *real = resolve(path);
    g_autofree char *real_as_directory = g_build_filename(real, "/", NULL);
    g_autofree char *as_written = g_canonicalize_filename(path, NULL);
    return !(g_str_has_prefix(real_as_directory, inside) || g_str_has_prefix(as_written, inside)) ||
           fault_set(fault, EINVAL,
                     "mount elsewhere, or move it (state_dir=, key_file=, ca_file=, trace=)",
                     "%s is inside the mount point", path);
}

bool setup_make_state_dir(struct setup *setup, struct fault *fault) {
    static const char cure[] = "give state_dir= a directory that the owner can write to";
    const char *state_home = setup->owner.from_root ? NULL : g_getenv("XDG_STATE_HOME");
    g_autofree char *path = absolute(setup, setup->options->state_dir);
    if (!path && state_home && g_path_is_absolute(state_home))
        path = g_build_filename(state_home, "miosafs", NULL);
    if (!path && setup->owner.home)
        path = g_build_filename(setup->owner.home, ".local", "state", "miosafs", NULL);
    if (!path)
        return fault_set(fault, ENOENT, cure, "user %u has no home directory", setup->owner.uid);
    if (!check_outside(setup, path, fault))
        return false;
    setup->state_dir = resolve(path);
    setup->trace = absolute(setup, setup->options->trace);
    return (g_mkdir_with_parents(setup->state_dir, 0700) == 0 &&
            access(setup->state_dir, R_OK | W_OK | X_OK) == 0) ||
           fault_set(fault, errno, cure, "cannot keep state in %s: %s", path, g_strerror(errno));
}

static struct credential_request credential_request(const struct setup *setup) {
    return (struct credential_request){
        .url = is_url(setup->options->source) ? setup->options->source : NULL,
        .key_file = setup->key_file,
        .profile = setup->options->profile,
        .home = setup->owner.home,
        .environment = environ,
    };
}

static bool find_credentials(struct setup *setup, struct fault *fault) {
    setup->key_file = absolute(setup, setup->options->key_file);
    g_autofree char *roots_key = NULL;
    if (setup->key_file && setup->owner.from_root && access(setup->key_file, R_OK) != 0 &&
        errno == EACCES) {
        owner_borrow_root(&setup->owner);
        roots_key = key_file_read_without_links(setup->key_file, setup->warnings, fault);
        owner_return_root(&setup->owner);
        if (!roots_key)
            return false;
    }
    struct credential_request request = credential_request(setup);
    request.file_key = roots_key;
    if (!credentials_resolve(&request, &setup->credentials, setup->warnings, fault))
        return false;
    const char *origin = setup->credentials.origin;
    return !g_path_is_absolute(origin) || check_outside(setup, origin, fault);
}

static bool find_ca_file(struct setup *setup, struct fault *fault) {
    static const char cure[] = "give ca_file= a PEM file that the owner can read";
    const char *path = setup->ca_file = absolute(setup, setup->options->ca_file);
    if (path && access(path, R_OK) != 0)
        return fault_set(fault, errno, cure, "cannot read %s: %s", path, g_strerror(errno));
    if (path && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return fault_set(fault, EINVAL, cure, "%s is not a regular file", path);
    return check_outside(setup, path, fault);
}

bool setup_begin(const struct options *options, struct setup *setup, struct fault *fault) {
    *setup = (struct setup){
        .options = options,
        .is_local = g_str_equal(options->source, "local"),
        .warnings = g_ptr_array_new_with_free_func(g_free),
    };
    return check_source(options->source, fault) &&
           owner_assume(options->uid, options->gid, &setup->owner, fault);
}

bool setup_find_server(struct setup *setup, struct fault *fault) {
    char *no_variables[] = {NULL};
    return (setup->is_local || (find_credentials(setup, fault) && find_ca_file(setup, fault))) &&
           (setup->proxies = proxy_rules_create(setup->is_local ? no_variables : environ, fault));
}

bool setup_make(const struct options *options, struct setup *setup, struct fault *fault) {
    return setup_begin(options, setup, fault) && find_mount_point(setup, fault) &&
           setup_find_server(setup, fault) && setup_make_state_dir(setup, fault) &&
           check_outside(setup, setup->trace, fault);
}

void setup_finish(struct setup *setup) {
    g_free(setup->trace);
    owner_finish(&setup->owner);
    credentials_finish(&setup->credentials);
    g_clear_pointer(&setup->proxies, proxy_rules_destroy);
    g_ptr_array_unref(setup->warnings);
    g_free(setup->mount_point);
    g_free(setup->state_dir);
    g_free(setup->key_file);
    g_free(setup->ca_file);
}

char *setup_reread_key(void *context) {
    const struct setup *setup = context;
    const struct credentials *first = &setup->credentials;
    if (setup->is_local || !g_path_is_absolute(first->origin))
        return NULL;
    /* Making another profile the active one must not move the mount to another account. */
    struct credential_request request = credential_request(setup);
    if (first->profile)
        request.profile = first->profile;
    g_autoptr(GPtrArray) repeated_warnings = g_ptr_array_new_with_free_func(g_free);
    struct credentials now;
    struct fault fault;
    if (!credentials_resolve(&request, &now, repeated_warnings, &fault))
        return NULL;
    bool is_same =
        g_str_equal(now.origin, first->origin) && g_str_equal(now.base_url, first->base_url);
    char *key = is_same ? g_steal_pointer(&now.key) : NULL;
    credentials_finish(&now);
    return key;
}
