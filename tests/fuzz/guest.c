/* What a guest prints: the probe's figures, a command's records and a terminal's output. */
#include "fuzz.h"
#include "miosafs/core/guest/plain/wrapper.h"
#include "miosafs/core/guest/reports.h"
#include "miosafs/core/metrics/report.h"
#include "miosafs/core/vt/page.h"
#include "miosafs/core/vt/screen.h"

#include <errno.h>
#include <jansson.h>

static void assert_in_range(const struct figures *figures) {
    const double shares[] = {figures->cpu_pct, figures->mem_pct, figures->disk_pct};
    for (size_t i = 0; i < G_N_ELEMENTS(shares); i++)
        g_assert_true(shares[i] == -1 || (shares[i] >= 0 && shares[i] <= 100));
    g_assert_true(figures->load1 == -1 || (figures->load1 >= 0 && figures->load1 <= 1e6));
    g_assert_true(figures->cpu_count && figures->mem_total_bytes && figures->disk_total_bytes);
    g_assert_cmpint(figures->mem_used_bytes, <=, figures->mem_total_bytes);
    g_assert_cmpint(figures->disk_used_bytes, <=, figures->disk_total_bytes);
    g_assert_true((figures->mem_pct < 0) == (figures->mem_used_bytes < 0));
    g_assert_true((figures->disk_pct < 0) == (figures->disk_used_bytes < 0));
}

static void assert_both_files_agree(const struct report *report) {
    g_autoptr(GBytes) text = report_text(report);
    g_autoptr(GBytes) json = report_json(report);
    json_auto_t *object = json_loadb(g_bytes_get_data(json, NULL), g_bytes_get_size(json), 0, NULL);
    g_autofree char *lines = g_strndup(g_bytes_get_data(text, NULL), g_bytes_get_size(text));
    assert_plain(lines, g_bytes_get_size(text));
    for (char *line, *rest = lines; (line = strtok_r(rest, "\n", &rest));) {
        const json_t *value = json_object_get(object, strsep(&line, " "));
        if (json_is_number(value))
            g_assert_cmpfloat(json_number_value(value), ==, g_ascii_strtod(line, NULL));
        else
            g_assert_cmpstr(json_string_value(value), ==, line);
    }
}

static void assert_reports_are_in_range(const char *bytes, size_t size) {
    g_autoptr(GBytes) text = g_bytes_new_static(bytes, size);
    g_autoptr(GArray) processes = reports_parse_processes(text);
    g_autoptr(GArray) listeners = reports_parse_listeners(text);
    for (guint i = 0; i < processes->len; i++) {
        const struct api_process *row = &g_array_index(processes, struct api_process, i);
        g_assert_true(row->pid > 0 && row->cpu_pct >= 0 && !strchr(row->command, '\n'));
    }
    for (guint i = 0; i < listeners->len; i++)
        g_assert_cmpint(g_array_index(listeners, struct api_listener, i).port, <=, UINT16_MAX);
}

/* The input is two samples, divided by a form feed. */
void fuzz_probe(const char *bytes, size_t size) {
    assert_reports_are_in_range(bytes, size);
    const char *divide = memchr(bytes, '\f', size);
    size_t first = divide ? (size_t)(divide - bytes) + 1 : 0;
    struct cpu_reading reading = {0};
    struct report report = {.state = "running"};
    sample_parse(bytes, first, &reading, &report.figures);
    assert_in_range(&report.figures);

    struct cpu_reading earlier = reading;
    sample_parse(bytes + first, size - first, &reading, &report.figures);
    assert_in_range(&report.figures);
    report_judge(&report);
    assert_both_files_agree(&report);

    /* A line that was cut short must not count. */
    while (size > first && bytes[size - 1] != '\n')
        size--;
    struct figures without_rest;
    sample_parse(bytes + first, size - first, &earlier, &without_rest);
    g_assert_cmpmem(&without_rest, sizeof without_rest, &report.figures, sizeof report.figures);
}

#define TOKEN "0123456789abcdef0123456789abcdef"

static void keep_output(void *output, G_GNUC_UNUSED bool is_stderr, const void *bytes,
                        size_t size) {
    g_string_append_len(output, bytes, (gssize)size);
}

/* The output, then the verdict. With `broken_up` it arrives in pieces, some with a line end. */
static GString *read_records(const char *text, size_t size, bool is_stderr, bool broken_up) {
    GString *output = g_string_new(NULL);
    struct wrapper_reader reader = {.output = keep_output, .context = output};
    wrapper_reader_init(&reader, TOKEN);
    bool intact = true;
    for (size_t at = 0, piece; intact && at < size; at += piece) {
        piece = broken_up ? pick_piece(size - at) : size;
        intact = wrapper_reader_feed(&reader, is_stderr, text + at, piece) &&
                 wrapper_reader_feed(&reader, is_stderr, "\n", pick(broken_up));
    }
    g_assert_true(output->len <= size * 3 / 4 && reader.noise->len <= 200);
    g_assert_true(reader.exit_code >= 0 && !(is_stderr && (reader.started || reader.exited)));
    g_string_append_printf(output, "|%d %d %d %d", intact, reader.started,
                           reader.streams[is_stderr].complete,
                           reader.exited ? reader.exit_code : -1);
    wrapper_reader_finish(&reader);
    return output;
}

void fuzz_wrapper(const char *bytes, size_t size) {
    bool is_stderr = pick(3) == 0;
    g_autoptr(GString) whole = read_records(bytes, size, is_stderr, false);
    g_autoptr(GString) in_pieces = read_records(bytes, size, is_stderr, true);
    g_assert_true(g_string_equal(whole, in_pieces));

    /* As a command's own output, which cannot know the token, the input arrives unchanged. */
    if (memmem(bytes, size, TOKEN, 16))
        return;
    g_autoptr(GString) records = g_string_new("{start}");
    for (size_t at = 0, piece; at < size; at += piece) {
        piece = pick_piece(size - at);
        g_autofree char *encoded = g_base64_encode((const guchar *)bytes + at, piece);
        g_string_append_printf(records, "<%s>.", encoded);
    }
    g_autoptr(GString) arrived = read_records(records->str, records->len, false, true);
    g_assert_cmpmem(arrived->str, MIN(arrived->len, size), bytes, size);
    g_assert_cmpstr(arrived->str + size, ==, "|1 1 0 -1");
}

void fuzz_page(const char *bytes, size_t size) {
    size_t cut = pick(size), start = page_start(bytes, size, cut);
    g_assert_true(cut <= start && start <= size);
    size_t length = page_end(bytes + start, size - start, pick(1));
    g_assert_cmpuint(length, <=, size - start);
    g_autoptr(GBytes) text = page_text(bytes + start, length);
    g_assert_cmpuint(g_bytes_get_size(text), <=, 3 * length);
    g_autoptr(GBytes) again = page_text(g_bytes_get_data(text, NULL), g_bytes_get_size(text));
    g_assert_true(g_bytes_equal(again, text));
    g_autofree char *copy = g_strndup(g_bytes_get_data(text, NULL), g_bytes_get_size(text));
    assert_plain(g_strdelimit(copy, "\t", ' '), g_bytes_get_size(text));
    g_autoptr(GString) words = page_words(bytes, size);
    g_assert_true(strlen(words->str) == words->len && !strpbrk(words->str, "\033\r\t") &&
                  !strstr(words->str, "  "));
}

/* Mostly tiny, as the faults are at the edges. */
static int pick_side(void) {
    return TERMINAL_SIZE_MIN + (int)pick(pick(1) ? 4 : 100);
}

/* NULL if the renderer gave up, as it may. */
static char *plain_text_of(GBytes *rendered, const struct fault *fault) {
    if (!rendered) {
        assert_explained(fault, fault->code == EFBIG ? EFBIG : ETIMEDOUT);
        return NULL;
    }
    size_t size;
    g_autofree char *bytes = g_bytes_unref_to_data(rendered, &size);
    assert_plain(size ? bytes : "", size);
    return g_strndup(size ? bytes : "", size);
}

/* The last of a series of renderings, made as the output arrives. */
static char *last_screen(const char *bytes, size_t size, struct size_change shape, size_t reads) {
    struct screen screen = {0};
    char *text = NULL;
    for (size_t arrived = 0; reads-- > 0;) {
        arrived = reads ? arrived + pick(size - arrived) : size;
        g_autoptr(GBytes) more =
            g_bytes_new_static(bytes + screen.position, arrived - screen.position);
        struct fault fault;
        g_free(text);
        text = plain_text_of(screen_answer(&screen, more, &shape, 1, NULL, NULL, &fault), &fault);
        if (!text)
            break;
    }
    screen_reset(&screen, 0);
    return text;
}

static void assert_reading_changes_nothing(const char *bytes, size_t size) {
    struct size_change shape = {0};
    shape.size.cols = pick_side();
    shape.size.rows = pick_side();
    g_autofree char *read_once = last_screen(bytes, size, shape, 1);
    g_autofree char *read_often = last_screen(bytes, size, shape, 4);
    if (read_once && read_often)
        g_assert_cmpstr(read_often, ==, read_once);
}

static char *answers_to(const char *bytes, size_t size, bool broken_up) {
    struct question_finder finder = {0};
    g_autoptr(GArray) questions = g_array_new(FALSE, FALSE, sizeof(struct question));
    for (size_t at = 0, piece; at < size; at += piece) {
        piece = broken_up ? pick_piece(size - at) : size;
        questions_find(&finder, bytes + at, piece, questions);
    }
    g_autoptr(GBytes) output = g_bytes_new_static(bytes, size);
    g_autoptr(GString) answers = g_string_new(NULL);
    struct screen screen = {0};
    struct fault fault;
    g_autoptr(GBytes) text = screen_answer(&screen, output, &(struct size_change){0, {9, 4}}, 1,
                                           questions, answers, &fault);
    screen_reset(&screen, 0);
    g_assert_true(answers->len <= 32 * QUESTIONS_MAX && !strpbrk(answers->str, "\r\n"));
    return text ? g_strdup(answers->str) : NULL;
}

static void assert_questions_are_known(const char *bytes, size_t size) {
    g_autofree char *whole = answers_to(bytes, size, false);
    g_autofree char *in_pieces = answers_to(bytes, size, true);
    if (whole && in_pieces)
        g_assert_cmpstr(in_pieces, ==, whole);

    /* attach removes whatever the mount answers. */
    g_autoptr(GString) replayed = g_string_new_len(bytes, (gssize)size);
    questions_remove(replayed);
    g_assert_true(!whole || !*whole || replayed->len < size);
}

void fuzz_screen(const char *bytes, size_t size) {
    assert_questions_are_known(bytes, size);
    assert_reading_changes_nothing(bytes, size);
    struct size_change sizes[3] = {0};
    size_t count = 1 + pick(G_N_ELEMENTS(sizes) - 1);
    for (size_t i = 0, offset = 0; i < count; i++, offset += pick(size - offset)) {
        sizes[i].offset = offset;
        sizes[i].size.cols = pick_side();
        sizes[i].size.rows = pick_side();
    }
    g_autoptr(GBytes) output = g_bytes_new_static(bytes, size);
    struct fault fault;
    struct screen screen = {.position = size % 2}; /* 1: its start is lost */
    g_autofree char *text =
        plain_text_of(screen_answer(&screen, output, sizes, count, NULL, NULL, &fault), &fault);
    screen_reset(&screen, 0);
    if (!text)
        return;
    struct terminal_size last = sizes[count - 1].size;
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    g_assert_cmpint(g_strv_length(lines), ==, last.rows + 1);
    for (char **line = lines; *line; line++) {
        int ascii = 0;
        for (const char *at = *line; *at; at++)
            ascii += g_ascii_isprint(*at);
        g_assert_cmpint(ascii, <=, last.cols);
    }
}

static char *transcript_of(const char *bytes, size_t size) {
    g_autoptr(GBytes) output = g_bytes_new_static(bytes, size);
    struct fault fault;
    return plain_text_of(
        transcript_render_after(output, 0, (struct terminal_size){pick_side(), 256}, &fault),
        &fault);
}

void fuzz_transcript(const char *bytes, size_t size) {
    g_autoptr(GBytes) all = g_bytes_new_static(bytes, size);
    struct terminal_size real = {.cols = pick_side()};
    real.rows = pick_side();
    struct fault fault;
    g_free(plain_text_of(transcript_render_after(all, pick(size), real, &fault), &fault));

    /* Lines of visible characters come back whole, however they wrap and scroll. */
    g_autoptr(GString) lines = g_string_new(NULL);
    g_autoptr(GString) output = g_string_new(NULL);
    for (size_t i = 0; i < size; i++) {
        char letter[] = {bytes[i], '\0'};
        const char *text = g_ascii_isgraph(bytes[i]) ? letter
                           : bytes[i] & 0x80         ? (bytes[i] & 1 ? "窑" : "e\u0301")
                                                     : "\n";
        g_string_append(lines, text);
        g_string_append(output, *text == '\n' ? "\r\n" : text);
    }
    g_autofree char *text = transcript_of(output->str, output->len);
    if (text)
        g_assert_cmpstr(text, ==, lines->str);
}
