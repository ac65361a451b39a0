/* The text of a sample, in the format of the mount's probe. */
#pragma once

#include <stddef.h>

#define SAMPLE_MAX 1024

/* Takes the reading of the CPU from which the next sample counts. */
void sample_begin(void);

/* Returns its size. What the guest lacks is left out. */
size_t sample_take(char text[SAMPLE_MAX]);
