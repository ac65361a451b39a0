/* Version 1 of the protocol. Kept work meets later mounts, so nothing here may ever change. */
#include "miosafs/wire/frame.h"

#include <criterion/criterion.h>
#include <string.h>

/* Made with Python's struct and zlib, from docs/channel.md. */
static const char stored[] = "\xe1\x01\x05\x00\x00\x00\x08\x07\x06\x05\x04\x03\x02\x01\x70\x11\x01"
                             "\x00\x00\x00\x00\x00\x01\x02\x00\x68\x69\x30\x45\x9c\x7d";

Test(wire, a_frame_of_version_1_reads_and_is_written_the_same) {
    struct wire_frame frame;
    size_t used, size = sizeof stored - 1;
    cr_assert_eq(wire_decode((const uint8_t *)stored, size, &frame, &used), WIRE_DECODED);
    cr_assert(used == size && frame.type == WIRE_OUTPUT && frame.id == 0x0102030405060708 &&
              frame.fields[OUTPUT_OFFSET] == 70000 && frame.fields[1] == 0 && frame.size == 5);
    uint8_t again[sizeof stored];
    cr_assert_eq(wire_encoded_size(&frame), size);
    wire_encode(&frame, again);
    cr_assert_arr_eq(again, stored, size);

    const uint8_t *bytes = frame.bytes;
    bool is_stderr;
    cr_assert_eq(wire_records_next(&(struct wire_records){0}, &bytes, &frame.size, &is_stderr), 2);
    cr_assert(is_stderr && memcmp(bytes, "hi", 2) == 0);
}

Test(wire, no_flipped_bit_and_no_cut_passes) {
    struct wire_frame frame;
    size_t used, size = sizeof stored - 1;
    for (size_t bit = 0; bit < 8 * size; bit++) {
        uint8_t bytes[sizeof stored];
        memcpy(bytes, stored, size);
        cr_assert_eq(wire_decode(bytes, bit / 8, &frame, &used), WIRE_NEEDS_MORE);
        bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        cr_assert_neq(wire_decode(bytes, size, &frame, &used), WIRE_DECODED);
    }
}

static void assert_counts_from(int first, const int *numbers) {
    for (int i = 0; numbers[i] >= 0; i++)
        cr_assert_eq(numbers[i], first + i, "number %d of the list from %#x", i, first);
}

#define LIST(...) ((const int[]){__VA_ARGS__, -1})

Test(wire, the_numbers_are_those_of_version_2) {
    assert_counts_from(0x83, LIST(WIRE_DEFLATED, WIRE_PROBE, WIRE_RECEIPT));
    assert_counts_from(0xe8, LIST(WIRE_PACE));
    assert_counts_from(6, LIST(HELLO_RATE, HELLO_ROUND_TRIP_US));
    assert_counts_from(
        0, LIST(PROBE_SENT, PROBE_SENT_AT, PROBE_BURST, PROBE_BURST_AT, PROBE_WINDOW_STATE));
    assert_counts_from(4, LIST(RECEIPT_ARRIVED_AT, RECEIPT_ROUND_TRIP_US));
    assert_counts_from(0, LIST(WINDOW_HAS_ROOM, WINDOW_IS_FULL, WINDOW_STAYS_FULL, WINDOW_IS_NEW));
    assert_counts_from(0, LIST(PACE_RATE, PACE_WINDOW, PACE_HAS_FILLED));
}

Test(wire, the_numbers_are_those_of_version_1) {
    assert_counts_from(0x80, LIST(WIRE_HELLO, WIRE_PING, WIRE_LIST));
    assert_counts_from(0x90, LIST(WIRE_HANDOVER));
    assert_counts_from(0xa0, LIST(WIRE_ATTACH, WIRE_WINDOW, WIRE_CLOSE));
    assert_counts_from(0xc0, LIST(WIRE_START, WIRE_INPUT, WIRE_RESIZE, WIRE_END_INPUT, WIRE_SIGNAL,
                                  WIRE_KILL, WIRE_KEEP, WIRE_TIME_LIMIT));
    assert_counts_from(0xe0, LIST(WIRE_STATE, WIRE_OUTPUT, WIRE_DESCRIPTION, WIRE_LISTED, WIRE_GONE,
                                  WIRE_DAMAGED));
    assert_counts_from(
        0, LIST(HELLO_VERSION, HELLO_GENERATION, HELLO_GRACE_MS, HELLO_ORPHAN_MS, HELLO_IS_SWEPT));
    assert_counts_from(0, LIST(ATTACH_OFFSET, ATTACH_LIMIT, ATTACH_TOKEN, ATTACH_TAKES));
    assert_counts_from(0, LIST(COUNTED_NUMBER, COUNTED_VALUE, COUNTED_ROWS));
    assert_counts_from(0, LIST(DESCRIPTION_AGE_MS, START_KIND, START_COLS, START_ROWS,
                               START_TIMEOUT_SEC, START_HAS_INPUT, START_IS_KEPT, START_TOKEN,
                               START_LIMIT, START_SCROLLBACK, START_ARGUMENTS, START_VARIABLES,
                               START_IS_OWN));
    assert_counts_from(0, LIST(STATE_COUNT, STATE_QUEUED, STATE_FIRST, STATE_END, STATE_PHASE,
                               STATE_CODE, STATE_IS_INPUT_CLOSED));
    assert_counts_from(0, LIST(KIND_TERMINAL, KIND_COMMAND, KIND_PIPE));
    assert_counts_from(
        0, LIST(PHASE_RUNNING, PHASE_EXITED, PHASE_TIMED_OUT, PHASE_UNSTARTED, PHASE_NO_ROOM));
}
