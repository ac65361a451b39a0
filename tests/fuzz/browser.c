/* What is written to browser/, and what a guest answers. */
#include "fuzz.h"
#include "miosafs/core/browser/verbs.h"
#include "miosafs/core/browser/views.h"
#include "miosafs/fs/ctl_syntax.h"

#include <errno.h>

static const char *word_at(const struct browser_batch *batch, size_t row, size_t index) {
    return json_string_value(json_array_get(json_array_get(batch->rows, row), index));
}

static void check_step(const struct browser_step *step, const struct browser_batch *batch) {
    g_assert_cmpuint(step->first_row, <, step->end_row);
    if (!step->control)
        return;
    g_assert_true(*step->control && *step->control != '-');
    g_assert_nonnull(strstr(word_at(batch, step->first_row - 1, 1), step->verb->need));
    g_autoptr(GString) entered = g_string_new(NULL);
    for (size_t row = step->first_row; row < step->end_row; row++) {
        const char *text = word_at(batch, row, 2);
        if (text && g_str_equal(word_at(batch, row, 0), "type"))
            g_assert_true(*text != '-' || !text[strspn(text, "-")]);
        g_string_append(entered, text ? text : "");
    }
    g_assert_cmpstr(entered->str, ==, step->text ? step->text : "");
}

void fuzz_browser_verbs(const char *bytes, size_t size) {
    struct fault fault;
    g_auto(GStrv) lines = ctl_lines(bytes, size, &fault);
    g_autoptr(GArray) steps = lines ? browser_steps_of_lines(lines, &fault) : NULL;
    if (!steps) {
        assert_explained(&fault, EINVAL);
        g_assert_true(g_str_is_ascii(fault.cause) && !strpbrk(fault.cause, "#$[7"));
        return;
    }
    if (steps->len == 0)
        return;
    struct browser_batch batch;
    browser_batch_init(&batch);
    browser_steps_plan(steps, 1, &batch);
    for (guint i = 0; i < steps->len; i++)
        check_step(&g_array_index(steps, struct browser_step, i), &batch);
    browser_batch_finish(&batch);
}

static void check_page(const GString *page) {
    g_assert_cmpuint(page->len, <=, BROWSER_PAGE_MAX);
    g_assert_true(g_regex_match_simple("\\A(url .*\n)?(title .*\n)?(loading 1\n)?(dialog .*\n)?"
                                       "(tabs .*\n)?(errors \\d+\n)?(bytes_omitted \\d+\n)?\n",
                                       page->str, 0, 0));
}

static void check_view(const struct browser_view *view, const struct browser_reply *reply) {
    struct browser_batch batch;
    struct browser_reading reading = {.text = g_string_new(NULL)};
    struct fault fault;
    browser_batch_init(&batch);
    if (view->add_rows)
        view->add_rows(&batch, 1);
    if (!browser_view_render(view, &reading, &batch, reply, &fault))
        assert_explained(&fault, MAX(fault.code, 1));
    else if (g_str_equal(view->name, "page"))
        check_page(reading.text);
    if (g_str_equal(view->name, "text"))
        g_string_replace(reading.text, "\t", " ", 0);
    browser_render_value(reading.text, browser_reply_member(reply, 1, "result"));
    if (!batch.folder)
        assert_plain(reading.text->str, reading.text->len);
    g_string_free(reading.text, TRUE);
    browser_batch_finish(&batch);
}

static void check_write(const struct browser_reply *reply) {
    char *const lines[] = {(char[]){"fill #a hunter2"}, (char[]){"click e1"}, NULL};
    struct fault fault;
    struct browser_batch batch;
    g_autoptr(GArray) steps = browser_steps_of_lines(lines, &fault);
    browser_batch_init(&batch);
    browser_steps_plan(steps, 1, &batch);
    if (browser_steps_judge(steps, &batch, reply, &fault))
        g_assert_cmpuint(json_array_size(reply->results), >=, json_array_size(batch.rows) - 1);
    else
        assert_explained(&fault, MAX(fault.code, 1));
    browser_batch_finish(&batch);
}

/* JSON alone is taken as the results, so that its values can be mutated. */
void fuzz_browser_reply(const char *bytes, size_t size) {
    GString *text = g_string_new(size > 0 && *bytes == '[' ? "state open\n" : NULL);
    g_autoptr(GBytes) output =
        g_string_free_to_bytes(g_string_append_len(text, bytes, (gssize)size));
    struct browser_reply reply = {0};
    browser_reply_parse(&reply, output, "");
    for (const struct browser_view *view = browser_views; view->name; view++)
        check_view(view, &reply);
    check_write(&reply);
    browser_reply_finish(&reply);
}
