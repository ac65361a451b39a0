#include "miosafs/core/workspace/links.h"

#include "miosafs/core/guest/files.h"

#include <limits.h>
#include <string.h>

#define ROOTFS ".rootfs"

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
    if (target->len == 0)
        g_string_append_c(target, '.');
    bool fits = target->len < PATH_MAX;
    return g_string_free(target, !fits);
}

char *link_confine_target(const char *target, size_t depth, enum link_place place) {
    size_t climb, length = strlen(&GUEST_ROOT[1]);
    const char *rest = skip_climb(target, &climb);
    if (!*target || climbs_later(rest))
        return NULL;
    if (*target != '/' && climb <= depth)
        return g_strdup(target);
    if (place == LINK_IN_ROOTFS)
        return from_above(depth, "", rest);
    bool returns =
        strncmp(rest, &GUEST_ROOT[1], length) == 0 && (!rest[length] || rest[length] == '/');
    if (returns && (place == LINK_IN_WORKSPACE || g_str_has_prefix(target, GUEST_ROOT)))
        return from_above(depth, "", rest + length + strspn(rest + length, "/"));
    return place == LINK_IN_WORKSPACE ? from_above(depth + 1, ROOTFS "/", rest) : NULL;
}

char *link_guest_target(const char *target) {
    size_t climb;
    const char *rest = skip_climb(target, &climb);
    return g_strdup(*target != '/' && climb > 0 && g_str_has_prefix(rest, ROOTFS "/")
                        ? rest + strlen(ROOTFS)
                        : target);
}
