/* A record is its name and target, each ending in NUL, and then numbers of 7 bits a byte. */
#include "miosafs/wire/files.h"

#include <string.h>
#include <zlib.h>

enum entry_number {
    ENTRY_MODE,
    ENTRY_LINKS,
    ENTRY_SIZE,
    ENTRY_BLOCKS,
    ENTRY_DEVICE,
    ENTRY_INODE,
    ENTRY_GENERATION,
    ENTRY_WATCH,
    ENTRY_TRAITS,
    ENTRY_TIMES,
    NUMBERS = ENTRY_TIMES + 6
};

size_t files_entry_encode(const struct files_entry *entry, uint8_t out[FILES_ENTRY_MAX]) {
    const struct guest_stat *stat = &entry->stat;
    const struct timespec times[] = {stat->atime, stat->mtime, stat->ctime};
    uint64_t numbers[NUMBERS] = {
        stat->mode,   stat->links, (uint64_t)stat->size, (uint64_t)stat->blocks,
        stat->device, stat->inode, stat->generation,     stat->watch,
        stat->traits};
    for (size_t i = 0; i < 3; i++) {
        numbers[ENTRY_TIMES + 2 * i] = (uint64_t)times[i].tv_sec;
        numbers[ENTRY_TIMES + 2 * i + 1] = (uint64_t)times[i].tv_nsec;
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
    struct timespec times[3];
    for (size_t i = 0; i < 3; i++) {
        const uint64_t *time = &numbers[ENTRY_TIMES + 2 * i];
        if (time[1] >= 1000000000)
            return 0;
        times[i] = (struct timespec){(time_t)time[0], (long)time[1]};
    }
    *entry = (struct files_entry){
        name,
        target,
        {(mode_t)numbers[ENTRY_MODE], (uint32_t)numbers[ENTRY_LINKS], (int64_t)numbers[ENTRY_SIZE],
         (int64_t)(numbers[ENTRY_BLOCKS] & INT64_MAX), numbers[ENTRY_DEVICE], numbers[ENTRY_INODE],
         numbers[ENTRY_GENERATION], times[0], times[1], times[2], (uint32_t)numbers[ENTRY_WATCH],
         (uint32_t)numbers[ENTRY_TRAITS], .birth = 0},
    };
    bool is_sound = numbers[ENTRY_MODE] <= 0177777 && numbers[ENTRY_SIZE] <= INT64_MAX &&
                    numbers[ENTRY_WATCH] <= INT32_MAX;
    return is_sound ? (size_t)(at - bytes) : 0;
}

/* A CRC alone is the same for all pages that end in their own CRC. */
uint64_t files_checksum(uint64_t sum, const void *bytes, size_t size) {
    return (uint64_t)crc32_z((uint32_t)(sum >> 32), bytes, size) << 32 |
           adler32_z((uint32_t)sum, bytes, size);
}
