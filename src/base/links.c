#include "miosafs/base/links.h"

#include <glib.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>

#define ROOTFS ".rootfs"
/* After the climb to a tree's top, these change nothing, and show that the target was absolute. */
#define FROM_WORKSPACE ".//./"
#define FROM_ROOT ".///./"

const char *path_after(const char *path, const char *ancestor) {
    if (!path || !ancestor || !g_str_has_prefix(path, ancestor))
        return NULL;
    path += strlen(ancestor);
    return !*path || *path == '/' ? path : NULL;
}

/* Passes the dots at its start, and counts the `..` among them. */
static const char *skip_climb(const char *target, size_t *climb) {
    for (*climb = 0;; target += strcspn(target, "/")) {
        target += strspn(target, "/");
        size_t length = strcspn(target, "/");
        if (length == 0 || length > 2 || strspn(target, ".") < length)
            return target;
        *climb += length == 2;
    }
}

/* A `..` after any other name could follow a link to anywhere, so it is never allowed. */
static bool climbs_later(const char *rest) {
    return strstr(rest, "/../") || g_str_has_suffix(rest, "/..");
}

static char *from_above(size_t climb, const char *tree, const char *rest) {
    GString *target = g_string_new(NULL);
    for (size_t i = 0; i < climb; i++)
        g_string_append(target, "../");
    g_string_append(g_string_append(target, tree), rest);
    bool fits = target->len < PATH_MAX;
    return g_string_free(target, !fits);
}

char *link_confine_target(const char *target, size_t depth, enum link_place place) {
    size_t climb;
    const char *rest = skip_climb(target, &climb);
    if (!*target || climbs_later(rest))
        return NULL;
    if (*target != '/' && climb <= depth)
        return g_strdup(target);
    if (place == LINK_IN_ROOTFS)
        return from_above(depth, FROM_ROOT, rest);
    const char *below = path_after(rest, &GUEST_ROOT[1]);
    if (below && (place == LINK_IN_WORKSPACE || g_str_has_prefix(target, GUEST_ROOT)))
        return from_above(depth, FROM_WORKSPACE, below + strspn(below, "/"));
    return place == LINK_IN_WORKSPACE ? from_above(depth + 1, ROOTFS "/", rest) : NULL;
}

static const char *after_name(const char *path, const char *name) {
    return path ? path_after(path + strspn(path, "/"), name) : NULL;
}

static char *from_mount(const char *rest) {
    static const char *const trees[][2] = {
        {"workspace", GUEST_ROOT}, {".workspace", GUEST_ROOT}, {"rootfs", ""}, {ROOTFS, ""}};
    for (size_t i = 0; i < G_N_ELEMENTS(trees); i++) {
        const char *below = after_name(rest, trees[i][0]);
        if (below)
            return g_strconcat(trees[i][1], *below || *trees[i][1] ? below : "/", NULL);
    }
    return NULL;
}

char *link_guest_target(const char *target, const char *sandbox_path) {
    const char *rest = target;
    char *in_mount = *target == '/' ? from_mount(after_name(target, sandbox_path + 1)) : NULL;
    while (g_str_has_prefix(rest, "../"))
        rest += strlen("../");
    if (in_mount)
        return in_mount;
    if (g_str_has_prefix(rest, FROM_ROOT))
        return g_strconcat("/", rest + strlen(FROM_ROOT), NULL);
    if (g_str_has_prefix(rest, FROM_WORKSPACE))
        return g_strconcat(GUEST_ROOT, rest[strlen(FROM_WORKSPACE)] ? "/" : "",
                           rest + strlen(FROM_WORKSPACE), NULL);
    return g_strdup(rest > target && g_str_has_prefix(rest, ROOTFS "/") ? rest + strlen(ROOTFS)
                                                                        : target);
}
