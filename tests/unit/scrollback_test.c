#include "miosafs/core/session/scrollback.h"

#include <criterion/criterion.h>

enum {
    READERS = 3,
    STEPS = 400,
    STREAM_SIZE = 16 * 1024 * 1024
};

/* The model keeps the whole stream, and only numbers beside it. */
struct trial {
    GRand *random;
    const char *stream;
    size_t start, end, positions[READERS];
    bool attached[READERS];
    struct scrollback scrollback;
    struct scrollback_reader readers[READERS];
};

static size_t pick(struct trial *trial, size_t most) {
    return (size_t)g_rand_int_range(trial->random, 0, (gint32)most + 1);
}

static void take_step(struct trial *trial) {
    struct scrollback *scrollback = &trial->scrollback;
    size_t action = pick(trial, 9), who = pick(trial, READERS - 1);
    struct scrollback_reader *reader = &trial->readers[who];
    if (action < 3) {
        size_t size = pick(trial, (size_t)1 << pick(trial, 17));
        cr_assert_leq(trial->end + size, STREAM_SIZE);
        scrollback_append(scrollback, trial->stream + trial->end, size);
        trial->end += size;
    } else if (action < 5) {
        (trial->attached[who] ? scrollback_detach : scrollback_attach)(scrollback, reader);
        trial->attached[who] = !trial->attached[who];
        trial->positions[who] = trial->start;
    } else if (trial->attached[who] && trial->positions[who] < trial->end) {
        size_t unread = trial->end - trial->positions[who], wanted = 1 + pick(trial, 2 * unread),
               size;
        g_autoptr(GBytes) piece = scrollback_peek(scrollback, reader, wanted);
        const char *bytes = g_bytes_get_data(piece, &size);
        cr_assert(size == MIN(wanted, unread) &&
                  memcmp(bytes, trial->stream + trial->positions[who], size) == 0);
        size = action % 2 ? size : pick(trial, size);
        scrollback_advance(scrollback, reader, size);
        trial->positions[who] += size;
    }
}

static void compare(struct trial *trial) {
    const struct scrollback *scrollback = &trial->scrollback;
    size_t lag = 0;
    for (int who = 0; who < READERS; who++)
        lag = MAX(lag, trial->attached[who] ? trial->end - trial->positions[who] : 0);
    trial->start = trial->end - MIN(trial->end, MAX(lag, scrollback->limit));
    cr_assert(scrollback->start == trial->start && scrollback->end == trial->end &&
              scrollback_lag(scrollback) == lag);

    size_t from = trial->end - pick(trial, MIN(trial->end, 2 * (trial->end - trial->start)));
    g_autoptr(GBytes) copy = scrollback_copy(scrollback, from);
    from = MAX(from, trial->start);
    g_autoptr(GBytes) expected = g_bytes_new_static(trial->stream + from, trial->end - from);
    cr_assert(g_bytes_equal(copy, expected));

    /* Memory is taken as bytes arrive, and given back once the readers have caught up. */
    cr_assert(scrollback->capacity <= MAX(2 * trial->end, 256) &&
              (lag > scrollback->limit || scrollback->capacity <= scrollback->limit + 64 * 1024));
}

Test(scrollback, agrees_with_a_model_that_keeps_everything) {
    static const size_t limits[] = {0, 1, 255, 256, 4096, 100000, 1024 * 1024};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree guint32 *stream = g_malloc(STREAM_SIZE);
    for (guint32 i = 0; i < STREAM_SIZE / sizeof *stream; i++)
        stream[i] = i * 2654435761U;
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        struct trial trial = {random, (const char *)stream, .scrollback.limit = limits[i]};
        for (int step = 0; step < STEPS; step++) {
            take_step(&trial);
            compare(&trial);
        }
        scrollback_finish(&trial.scrollback);
    }
}
