/* What a higher layer attaches to an object, which frees it without knowing what it is. */
#pragma once

#include <glib.h>

struct part_kind {
    const char *name;
    void *(*create)(void *owner);
    GDestroyNotify destroy; /* by g_datalist_clear, as the owner goes */
};

/* Makes it on first use. */
static inline void *part_get(GData **parts, const struct part_kind *kind, void *owner) {
    void *part = g_datalist_get_data(parts, kind->name);
    if (!part)
        g_datalist_set_data_full(parts, kind->name, part = kind->create(owner), kind->destroy);
    return part;
}

/* NULL before its first use. */
static inline void *part_find(GData *const *parts, const struct part_kind *kind) {
    return g_datalist_get_data((GData **)parts, kind->name);
}
