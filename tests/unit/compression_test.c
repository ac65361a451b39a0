#include "miosafs/wire/compression.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <zlib.h>

static struct deflater deflater;
static struct inflater inflater;
static struct pace pace;
static int64_t now_us = 1;
static uint8_t text[WIRE_CHUNK], noise[WIRE_CHUNK], room[COMPRESSION_ROOM];

static void set_up(void) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < WIRE_CHUNK; i++) {
        noise[i] = (uint8_t)g_rand_int(random);
        text[i] = 'a' + noise[i] % 16;
    }
}

static void tear_down(void) {
    deflater_rest(&deflater);
    inflater_finish(&inflater);
}

TestSuite(compression, .init = set_up, .fini = tear_down);

/* Returns the size with which it has travelled. */
static size_t pass(uint64_t job, const uint8_t *bytes, size_t size) {
    uint8_t sent[COMPRESSION_ROOM];
    struct wire_frame frame = {WIRE_OUTPUT, job, .bytes = bytes, .size = size};
    deflater_apply(&deflater, &frame, &pace, now_us, sent);
    size_t travelled = frame.size;
    cr_assert(frame.type == WIRE_OUTPUT || inflater_apply(&inflater, &frame, room));
    cr_assert_eq(frame.size, size);
    cr_assert_arr_eq(frame.bytes, bytes, size);
    return travelled;
}

Test(compression, a_job_has_its_own_context_and_never_anothers) {
    size_t alone = pass(1, text, 4000);
    cr_assert_lt(alone, 2500);
    cr_assert_lt(pass(1, text, 4000), 100);
    for (uint64_t job = 2; job < 3 * COMPRESSION_STREAMS; job++)
        cr_assert_eq(pass(job, text, 4000), alone);
    cr_assert_eq(pass(1, text, 4000), alone);
    deflater_rest(&deflater);
    cr_assert_eq(pass(1, text, 4000), alone);
}

Test(compression, keystrokes_and_noise_pass_as_they_are_and_text_shrinks_again_at_once) {
    cr_assert_eq(pass(1, text, 100), 100);
    cr_assert_eq(pass(1, noise, sizeof noise), sizeof noise);
    cr_assert_eq(pass(1, noise, 200), 200);
    cr_assert_null(deflater.streams[0].zlib);
    cr_assert_lt(pass(1, text, sizeof text), sizeof text * 2 / 3);
}

/* Whether a frame is compressed that takes deflate all of the time, or next to none. */
static bool compresses(bool is_busy) {
    now_us += is_busy ? 50 : 1000 * G_USEC_PER_SEC;
    deflater.batch.elapsed_us += is_busy ? 50 : 0;
    return pass(1, text, sizeof text) < sizeof text;
}

Test(compression, it_stops_while_the_network_outruns_the_processor) {
    pace.rate = 10000;
    for (int frames = 0; compresses(true); frames++)
        cr_assert_lt(frames, 1000, "there is no trial");
    pace.rate = PACE_RATE_MAX;
    cr_assert_not(compresses(false));
    pace.rate = 10000;
    cr_assert(compresses(true));
}

Test(compression, a_busy_network_gets_the_best_level) {
    pace.rate = 10000;
    for (int frames = 0; frames < 32; frames++, pace.fills++)
        cr_assert(compresses(false));
    cr_assert_eq(deflater.level, 6);
}

/* As the first frame of a stream, made by zlib itself. */
static bool takes_zeros(size_t count, int flush, size_t cut) {
    g_autofree uint8_t *zeros = g_malloc0(count);
    uint8_t bytes[4096] = {WIRE_DEFLATED_BEGINS};
    z_stream zlib = {.next_in = zeros,
                     .avail_in = (uInt)count,
                     .next_out = bytes + 1,
                     .avail_out = sizeof bytes - 1};
    cr_assert_eq(deflateInit2(&zlib, 6, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY), Z_OK);
    deflate(&zlib, flush);
    deflateEnd(&zlib);
    struct wire_frame frame = {WIRE_DEFLATED, 1, .bytes = bytes, .size = 1 + zlib.total_out - cut};
    return inflater_apply(&inflater, &frame, room) && frame.size == count;
}

Test(compression, too_much_data_or_bad_data_is_an_error) {
    cr_expect_not(takes_zeros(WIRE_CHUNK + 1, Z_SYNC_FLUSH, 4));
    cr_expect_not(takes_zeros(1000000, Z_SYNC_FLUSH, 4));
    cr_expect_not(takes_zeros(1000, Z_FINISH, 0));
    cr_expect_not(takes_zeros(1000, Z_SYNC_FLUSH, 7));
    cr_expect(takes_zeros(WIRE_CHUNK, Z_SYNC_FLUSH, 4));

    static const struct {
        uint64_t job;
        uint8_t bytes[2];
        bool is_sound;
    } frames[] = {
        {1, {0, 0}, true},
        {2, {0, 0}, false}, /* another job's stream */
        {1, {1, 0}, false}, /* one that has not begun */
        {1, {WIRE_DEFLATED_BEGINS | COMPRESSION_STREAMS, 0}, false},
        {1, {0, 0xff}, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++) {
        struct wire_frame frame = {WIRE_DEFLATED, frames[i].job, .bytes = frames[i].bytes,
                                   .size = 2};
        cr_expect_eq(inflater_apply(&inflater, &frame, room), frames[i].is_sound, "frame %zu", i);
    }
}
