/* Before its frames, a terminal prints a shell's noise, and among that marks: `<NONCE:WORDS>`. */
#pragma once

#include <stddef.h>

#define MARK_MAX 256

/* Returns how much of the text is used up. If that ends in a mark, sets `words`, to be freed. */
size_t mark_find(const char *nonce, const char *text, size_t size, char **words);
