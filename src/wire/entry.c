/* A record is its name and target, each ending in NUL, and then numbers of 7 bits a byte. */
#include "miosafs/wire/files.h"

#include <string.h>

#define NUMBERS 12

size_t files_entry_encode(const struct files_entry *entry, uint8_t out[FILES_ENTRY_MAX]) {
    uint64_t numbers[NUMBERS] = {entry->mode,  entry->size,    entry->inode,
                                 entry->watch, entry->is_racy, entry->is_generated};
    for (size_t i = 0; i < 3; i++) {
        numbers[6 + 2 * i] = (uint64_t)entry->times[i].tv_sec;
        numbers[7 + 2 * i] = (uint64_t)entry->times[i].tv_nsec;
    }
    uint8_t *at = (uint8_t *)stpcpy(stpcpy((char *)out, entry->name) + 1, entry->target) + 1;
    for (size_t i = 0; i < NUMBERS; i++) {
        for (; numbers[i] >= 0x80; numbers[i] >>= 7)
            *at++ = (uint8_t)(numbers[i] | 0x80);
        *at++ = (uint8_t)numbers[i];
    }
    return (size_t)(at - out);
}

static const char *take_text(const uint8_t **at, const uint8_t *end, size_t longest) {
    const uint8_t *text = *at, *nul = memchr(text, '\0', (size_t)(end - text));
    if (!nul || (size_t)(nul - text) > longest)
        return NULL;
    *at = nul + 1;
    return (const char *)text;
}

size_t files_entry_decode(const uint8_t *bytes, size_t size, struct files_entry *entry) {
    const uint8_t *at = bytes, *end = bytes + size;
    const char *name = take_text(&at, end, FILES_NAME_MAX),
               *target = take_text(&at, end, FILES_TARGET_MAX);
    if (!name || !target || !*name || strchr(name, '/') || strcmp(name, "..") == 0)
        return 0;
    uint64_t numbers[NUMBERS] = {0};
    for (unsigned i = 0, shift = 0; i < NUMBERS; at++) {
        if (at == end || shift >= 64)
            return 0;
        numbers[i] |= (uint64_t)(*at & 0x7f) << shift;
        shift = *at & 0x80 ? shift + 7 : 0;
        i += shift == 0;
    }
    *entry = (struct files_entry){name,       target,     numbers[0], numbers[1],
                                  numbers[2], numbers[3], numbers[4], .is_generated = numbers[5]};
    for (size_t i = 0; i < 3; i++) {
        if (numbers[7 + 2 * i] >= 1000000000)
            return 0;
        entry->times[i] = (struct timespec){(time_t)numbers[6 + 2 * i], (long)numbers[7 + 2 * i]};
    }
    bool is_sound =
        entry->mode <= 0177777 && entry->size <= INT64_MAX / 2 && entry->watch <= INT32_MAX;
    return is_sound ? (size_t)(at - bytes) : 0;
}
