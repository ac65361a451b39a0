/*
 * The escape sequences by which a terminal's output has switched modes: the latest use of each, in
 * order. A mount that has missed the output gets these in its place, and knows what they mean.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MODE_SEQUENCE_MAX 31
#define MODE_LOG_MAX 64 /* beyond that, the oldest goes */
#define MODE_LOG_TEXT_MAX (MODE_LOG_MAX * MODE_SEQUENCE_MAX)

struct mode_sequence {
    uint64_t offset;
    uint8_t size;
    char bytes[MODE_SEQUENCE_MAX];
};

/* Zero it, and free `entries`. */
struct mode_log {
    struct mode_sequence *entries, unfinished;
    size_t count;
};

/* `bytes` begin at that offset of the output. */
void mode_log_follow(struct mode_log *log, const uint8_t *bytes, size_t size, uint64_t offset);

/* Those that began before `offset`. Returns their size. */
size_t mode_log_before(const struct mode_log *log, uint64_t offset, char out[MODE_LOG_TEXT_MAX]);
