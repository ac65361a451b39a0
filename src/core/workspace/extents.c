#include "extents.h"

static struct extent *at(const GArray *extents, guint index) {
    return &g_array_index(extents, struct extent, index);
}

GArray *extents_create(void) {
    return g_array_new(FALSE, FALSE, sizeof(struct extent));
}

guint extents_find(const GArray *extents, int64_t offset) {
    guint low = 0, high = extents->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (at(extents, middle)->end > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void extents_add(GArray *extents, int64_t start, int64_t end) {
    struct extent joined = {start, end};
    guint first = extents_find(extents, start - 1), last = first;
    for (; last < extents->len && at(extents, last)->start <= end; last++)
        joined = (struct extent){MIN(joined.start, at(extents, last)->start),
                                 MAX(joined.end, at(extents, last)->end)};
    if (start < end)
        g_array_insert_val(last > first ? g_array_remove_range(extents, first, last - first)
                                        : extents,
                           first, joined);
}

void extents_cut(GArray *extents, int64_t end) {
    guint index = extents_find(extents, end);
    if (index < extents->len && at(extents, index)->start < end)
        at(extents, index++)->end = end;
    g_array_set_size(extents, index);
}

bool extents_cover(const GArray *extents, int64_t start, int64_t end) {
    guint index = extents_find(extents, start);
    return index < extents->len && at(extents, index)->start <= start &&
           at(extents, index)->end >= end;
}
