#include "miosafs/guest/mode_log.h"

#include "miosafs/guest/loop.h"

#include <string.h>

#define ESCAPE 0x1b

/* Switches, the keyboard's protocols, the keypad, the cursor's shape, and resets. */
static bool switches_mode(const struct mode_sequence *sequence) {
    char last = sequence->bytes[sequence->size - 1];
    if (sequence->size == 2)
        return last == '=' || last == '>' || last == 'c';
    char first = sequence->bytes[2], before_last = sequence->bytes[sequence->size - 2];
    return last == 'h' || last == 'l' || (last == 'u' && first >= '<' && first <= '>') ||
           ((last == 'm' || last == 'n') && first == '>') || (last == 'q' && before_last == ' ') ||
           (last == 'p' && before_last == '!');
}

static void add(struct mode_log *log, const struct mode_sequence *sequence) {
    size_t at = 0;
    while (at < log->count &&
           (log->entries[at].size != sequence->size ||
            memcmp(log->entries[at].bytes, sequence->bytes, sequence->size) != 0))
        at++;
    if (at == MODE_LOG_MAX)
        at = 0;
    if (at == log->count)
        log->entries = memory_resize(log->entries, ++log->count * sizeof *sequence);
    memmove(log->entries + at, log->entries + at + 1, (log->count - at - 1) * sizeof *sequence);
    log->entries[log->count - 1] = *sequence;
}

void mode_log_follow(struct mode_log *log, const uint8_t *bytes, size_t size, uint64_t offset) {
    struct mode_sequence *sequence = &log->unfinished;
    for (const uint8_t *at = bytes, *end = bytes + size; at < end; at++) {
        if (sequence->size == 0 && !(at = memchr(at, ESCAPE, (size_t)(end - at))))
            return;
        if (*at == ESCAPE) {
            sequence->offset = offset + (uint64_t)(at - bytes);
            sequence->size = 0;
        }
        sequence->bytes[sequence->size++] = (char)*at;
        bool is_last =
            sequence->size == 2 ? *at != '[' : sequence->size > 2 && (*at < ' ' || *at >= '@');
        if (is_last && switches_mode(sequence))
            add(log, sequence);
        if (is_last || sequence->size == MODE_SEQUENCE_MAX)
            sequence->size = 0;
    }
}

size_t mode_log_before(const struct mode_log *log, uint64_t offset, char out[MODE_LOG_TEXT_MAX]) {
    size_t size = 0;
    for (size_t i = 0; i < log->count && log->entries[i].offset < offset; i++) {
        memcpy(out + size, log->entries[i].bytes, log->entries[i].size);
        size += log->entries[i].size;
    }
    return size;
}
