/* The parts of a spool that have been written: an array of struct extent, in order and apart. */
#pragma once

#include "miosafs/core/guest/files.h"

#define EXTENTS_MAX 16384

GArray *extents_create(void);
void extents_add(GArray *extents, int64_t start, int64_t end);
void extents_cut(GArray *extents, int64_t end);

/* The index of the first that ends after `offset`, or else the length. */
guint extents_find(const GArray *extents, int64_t offset);
bool extents_cover(const GArray *extents, int64_t start, int64_t end);
