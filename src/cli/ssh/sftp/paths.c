/* From a guest's path to its place in the mount. No path leads out of the guest's files. */
#include "miosafs/base/links.h"
#include "server.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define WORKSPACE ".workspace"
#define ROOTFS ".rootfs"
#define LINKS_MAX 40

/* `path` is absolute, and has no dots. */
static char *place_of(const char *path) {
    const char *below = path_after(path, GUEST_ROOT);
    return below ? g_strconcat(WORKSPACE, below, NULL) : g_strconcat(ROOTFS, path, NULL);
}

char *sftp_in_rootfs(const char *place) {
    const char *below = path_after(place, WORKSPACE);
    return below ? g_strconcat(ROOTFS GUEST_ROOT, below, NULL) : g_strdup(place);
}

char *sftp_link_target(const struct sftp_server *server, const char *place) {
    char target[PATH_MAX] = "";
    return readlinkat(server->sandbox, place, target, sizeof target - 1) < 0
               ? NULL
               : link_guest_target(target, "/");
}

char *sftp_resolve(const struct sftp_server *server, const char *path) {
    g_autoptr(GString) done = g_string_new(*path == '/' ? "" : GUEST_ROOT);
    g_autoptr(GString) rest = g_string_new(path);
    for (int links = 0; g_string_erase(rest, 0, (gssize)strspn(rest->str, "/"))->len > 0;) {
        g_autofree char *name = g_strndup(rest->str, strcspn(rest->str, "/"));
        size_t parent = done->len;
        g_string_erase(rest, 0, (gssize)strlen(name));
        if (g_str_equal(name, "..") && parent > 0)
            g_string_truncate(done, (size_t)(strrchr(done->str, '/') - done->str));
        if (g_str_equal(name, "..") || g_str_equal(name, "."))
            continue;
        g_string_append_printf(done, "/%s", name);
        g_autofree char *place = place_of(done->str);
        g_autofree char *target = sftp_link_target(server, place);
        bool is_last = !rest->str[strspn(rest->str, "/")];
        if (!target && errno != EINVAL && (errno != ENOENT || !is_last))
            return NULL;
        if (target && ++links > LINKS_MAX) {
            errno = ELOOP;
            return NULL;
        }
        if (target) {
            g_string_truncate(done, *target == '/' ? 0 : parent);
            g_string_prepend(rest, target);
        }
    }
    return g_strdup(done->len > 0 ? done->str : "/");
}

/* The kernel would follow a `..` out of the tree, so all up to the last one is resolved here. */
char *sftp_locate(const struct sftp_server *server, const char *path) {
    g_autofree char *whole = g_strconcat(*path == '/' ? "" : GUEST_ROOT "/", path, "/", NULL);
    const char *dots = g_strrstr(whole, "/../"), *rest = dots ? dots + strlen("/..") : whole;
    g_autofree char *head = g_strndup(whole, (size_t)(rest - whole));
    g_autofree char *base = dots ? sftp_resolve(server, head) : g_strdup("/");
    if (!base)
        return NULL;
    g_autofree char *clean = g_canonicalize_filename(rest + strspn(rest, "/"), base);
    g_autofree char *place = place_of(clean);
    /* These endings say that it is a directory, and have a link followed. */
    return g_strconcat(place,
                       g_str_has_suffix(path, "/.")  ? "/."
                       : g_str_has_suffix(path, "/") ? "/"
                                                     : "",
                       NULL);
}
