#include "miosafs/core/vt/screen.h"

#include "miosafs/core/vt/emulator.h"

#define SEQUENCE_MAX 32
#define KEPT_COLS_MAX 400
#define KEPT_ROWS_MAX 150

/* Skips plain lines that would only scroll away, looking for them once per screenful. */
static bool feed(struct emulator *emulator, const char *bytes, size_t size, struct fault *fault) {
    unsigned rows = tsm_screen_get_height(emulator_screen(emulator));
    unsigned scrolls = 0;
    for (size_t offset = 0; offset < size;) {
        if (!emulator_check_deadline(emulator, fault))
            return false;
        struct emulator_cursor cursor = emulator_cursor(emulator);
        bool scrolling = bytes[offset] == '\n' && cursor.x == 0 && cursor.y == rows - 1;
        offset += emulator_feed(emulator, bytes + offset, size - offset).consumed;
        if (scrolling && scrolls++ % rows == 0)
            offset += output_plain_length(bytes + offset, size - offset, rows);
    }
    return true;
}

/* Output whose start is lost may begin inside a sequence. After a gap, `modes` may lack some. */
static size_t skip_cut(const struct screen *screen, const char *bytes, size_t size) {
    static const char enter[] = "\033[?1049h", leave[] = "\033[?1049l";
    struct emulator *emulator = screen->emulator;
    g_autoptr(GString) setting = g_string_new(NULL);
    modes_append_setting(&screen->modes, setting);
    feed(emulator, setting->str, setting->len, &(struct fault){0});
    const char *change = memmem(bytes, size, leave, strlen(leave) - 1);
    if (!screen->modes.alternate && change &&
        output_starts_with(change, size - (size_t)(change - bytes), leave))
        feed(emulator, enter, strlen(enter), &(struct fault){0});
    for (size_t at = 0; at < MIN(size, SEQUENCE_MAX); at++) {
        if (g_ascii_iscntrl(bytes[at]))
            return at;
    }
    return 0;
}

/* One rendering's progress through its output. */
struct replay {
    struct screen *screen;
    const char *bytes;
    size_t done;
    const GArray *questions;
    guint answered;
    GString *answers;
};

static bool feed_until(struct replay *replay, size_t end, struct fault *fault) {
    size_t start = replay->done;
    replay->done = MAX(start, end);
    return end <= start ||
           feed(replay->screen->emulator, replay->bytes + start, end - start, fault);
}

/* Stops at each question on the way, as its answer may depend on the cursor. */
static bool answer_until(struct replay *replay, size_t end, struct terminal_size size,
                         struct fault *fault) {
    for (; replay->questions && replay->answered < replay->questions->len; replay->answered++) {
        const struct question *question =
            &g_array_index(replay->questions, struct question, replay->answered);
        uint64_t offset = question->end - MIN(question->end, replay->screen->position);
        if (offset > end)
            break;
        if (!feed_until(replay, offset, fault))
            return false;
        struct emulator_cursor cursor = emulator_cursor(replay->screen->emulator);
        question_answer(question, size, cursor.x, cursor.y, replay->answers);
    }
    return feed_until(replay, end, fault);
}

static bool replay_all(struct replay *replay, size_t size, const struct size_change *sizes,
                       size_t size_count, struct fault *fault) {
    struct screen *screen = replay->screen;
    if (!screen->emulator) {
        screen->emulator = emulator_create(sizes[0].size);
        if (screen->position > 0 && size > 0)
            replay->done = skip_cut(screen, replay->bytes, size);
    }
    emulator_renew_deadline(screen->emulator);
    for (size_t i = 0; i < size_count; i++) {
        size_t end = i + 1 < size_count ? MIN(sizes[i + 1].offset, size) : size;
        if (end > replay->done)
            end -= emulator_unfinished_length(replay->bytes + replay->done, end - replay->done);
        emulator_resize(screen->emulator, sizes[i].size);
        if (!emulator_check_deadline(screen->emulator, fault) ||
            !answer_until(replay, end, sizes[i].size, fault))
            return false;
    }
    screen->position += replay->done;
    return true;
}

void screen_reset(struct screen *screen, uint64_t position) {
    emulator_destroy(screen->emulator);
    *screen = (struct screen){.position = position};
}

GBytes *screen_answer(struct screen *screen, GBytes *output, const struct size_change *sizes,
                      size_t size_count, const GArray *questions, GString *answers,
                      struct fault *fault) {
    struct replay replay = {screen, g_bytes_get_data(output, NULL), .questions = questions,
                            .answers = answers};
    if (!replay_all(&replay, g_bytes_get_size(output), sizes, size_count, fault)) {
        screen_reset(screen, 0);
        return NULL;
    }
    GString *text = g_string_new(NULL);
    emulator_capture(screen->emulator);
    for (unsigned row = 0; row < tsm_screen_get_height(emulator_screen(screen->emulator)); row++) {
        emulator_append_row(screen->emulator, row, 0, text);
        g_string_append_c(text, '\n');
    }
    /* libtsm keeps the memory of its greatest width and height. */
    for (size_t i = 0; i < size_count; i++) {
        if (sizes[i].size.cols > KEPT_COLS_MAX || sizes[i].size.rows > KEPT_ROWS_MAX)
            screen_reset(screen, 0);
    }
    return g_string_free_to_bytes(text);
}
