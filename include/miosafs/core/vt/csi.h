/* The control sequences (ESC [ …) that libtsm ignores or misreads. */
#pragma once

#include <libtsm.h>
#include <stdbool.h>

struct csi {
    size_t length;
    char prefix, final; /* the prefix is one of < = > ?, or 0 */
    bool has_intermediates;
    unsigned first, second; /* 0 if left out; at most 65535 */
};

/* Whether `text` begins with a whole sequence, of at most 64 bytes. */
bool csi_read(const char *text, size_t size, struct csi *csi);

/* How many of the last bytes may yet become one. */
size_t csi_unfinished_length(const char *text, size_t size);

/*
 * Does what a sequence means, and returns true; or leaves it to libtsm. `page_top` is negative on
 * a real screen: see emulator_set_page_top.
 */
bool csi_apply(const struct csi *csi, struct tsm_screen *screen, struct tsm_vte *vte, int page_top);

void csi_move_to_column(struct tsm_screen *screen, unsigned x);
