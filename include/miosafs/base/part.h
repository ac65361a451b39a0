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

/* The same for one that starts as zeroes, and holds nothing else to free by the end. */
static inline void *part_get_zeroed(GData **parts, const char *name, size_t size) {
    void *part = g_datalist_get_data(parts, name);
    if (!part)
        g_datalist_set_data_full(parts, name, part = g_malloc0(size), g_free);
    return part;
}

/* NULL before its first use. */
static inline void *part_find(GData *const *parts, const struct part_kind *kind) {
    return g_datalist_get_data((GData **)parts, kind->name);
}
