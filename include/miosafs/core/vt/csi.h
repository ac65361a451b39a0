/* Control sequences (ESC [ …): reading them, and doing those that libtsm ignores or misreads. */
#pragma once

#include <libtsm.h>
#include <stdbool.h>

#define CSI_LENGTH_MAX 64

struct csi {
    size_t length;
    char prefix, final;     /* the prefix is one of < = > ?, or 0 */
    char intermediate;      /* the first one, or 0 */
    const char *numbers;    /* in the text that was read */
    unsigned first, second; /* 0 if left out; at most 65535 */
};

/* Whether `text` begins with a whole sequence, of at most CSI_LENGTH_MAX bytes. */
bool csi_read(const char *text, size_t size, struct csi *csi);

/* Its numbers, as `first` and `second` are. Semicolons part them, and colons their parts. */
unsigned csi_count(const struct csi *csi);
unsigned csi_number(const struct csi *csi, unsigned index, unsigned part);

/* How many of the last bytes may yet become one. */
size_t csi_unfinished_length(const char *text, size_t size);

/*
 * Does what a sequence means, and returns true; or leaves it to libtsm. `page_top` is negative on
 * a real screen: see emulator_set_page_top.
 */
bool csi_apply(const struct csi *csi, struct tsm_screen *screen, struct tsm_vte *vte, int page_top);

void csi_move_to_column(struct tsm_screen *screen, unsigned x);
