/* The batch for the verbs of one write, and what its reply says of them. */
#include "miosafs/core/browser/verbs.h"

#include "miosafs/core/browser/controls.h"
#include "miosafs/core/browser/in_page.h"

#include <errno.h>

static struct browser_step *step_at(const GArray *steps, guint index) {
    return &g_array_index(steps, struct browser_step, index);
}

static bool has_ref(const struct browser_step *step) {
    return step->control && *step->control == '@';
}

/* A verb on the page may begin a navigation, which would cut the next verb short. */
static bool needs_ready_page(const struct browser_step *before, const struct browser_step *after) {
    if (after && after->verb->object != ON_TAB)
        return after->verb->object == ON_PAGE;
    return before && (before->verb->object == ON_PAGE || before->verb->object == ON_DIALOG);
}

void browser_steps_plan(GArray *steps, uint64_t mark, struct browser_batch *batch) {
    const struct browser_verb *first = step_at(steps, 0)->verb;
    const struct browser_step *before = NULL;
    batch->starts_browser = g_str_equal(first->name, "open");
    batch->dialog_plan = first->object >= ON_DIALOG ? DIALOG_IS_IGNORED : DIALOG_STOPS_IT;
    for (guint i = 0; i < steps->len; i++) {
        struct browser_step *step = step_at(steps, i);
        if (needs_ready_page(before, step))
            in_page_await_ready(batch);
        if (step->control)
            control_add_check(batch, step->control, mark, step->verb->need, step->text);
        step->first_row = json_array_size(batch->rows);
        if (step->verb->add_rows)
            step->verb->add_rows(step, batch);
        else if (step->control)
            browser_batch_add(batch, step->verb->name, step->control, step->text, NULL);
        else
            browser_batch_add(batch, step->verb->name, step->text, NULL);
        step->end_row = json_array_size(batch->rows);
        batch->is_secret |= step->verb->is_secret;
        before = step;
    }
    if (needs_ready_page(before, NULL))
        in_page_await_ready(batch);
}

/* Only as a whole word, or a short text would garble the message. */
static char *without(const char *words, const char *secret) {
    g_autofree char *escaped = g_regex_escape_string(secret, -1);
    g_autofree char *pattern = g_strdup_printf("(?<!\\w)%s(?!\\w)", escaped);
    g_autoptr(GRegex) regex = *secret ? g_regex_new(pattern, 0, 0, NULL) : NULL;
    char *rest = regex ? g_regex_replace_literal(regex, words, -1, 0, "***", 0, NULL) : NULL;
    return rest ? rest : g_strdup(*secret ? "***" : words);
}

static char *without_what_is_filled_in(const GArray *steps, const char *words) {
    char *clean = g_utf8_make_valid(words, -1);
    for (guint i = 0; i < steps->len; i++) {
        const struct browser_step *step = step_at(steps, i);
        if (!step->verb->is_secret || !step->control)
            continue;
        g_autofree char *old = clean;
        clean = without(old, step->text);
    }
    return clean;
}

static bool blame(const GArray *steps, guint index, const char *error, struct fault *fault) {
    const struct browser_step *step = step_at(steps, index);
    g_autoptr(GString) name = g_string_new(NULL);
    g_string_printf(name, "`%s%s%s`", step->verb->name, has_ref(step) ? " " : "",
                    has_ref(step) ? step->control + 1 : "");
    if (steps->len > 1)
        g_string_append_printf(name, ", verb %u of %u, at which the write stopped", index + 1,
                               steps->len);
    g_autofree char *objection = step->control ? control_objection(error) : NULL;
    if (g_strcmp0(objection, CONTROL_IS_STALE) == 0)
        return fault_set(fault, ESTALE, "read page, and use the refs that it shows", "%s: %s",
                         name->str, objection);
    g_autofree char *words = without_what_is_filled_in(steps, error);
    return fault_set(fault, EIO, "read page", "%s: %s", name->str, objection ? objection : words);
}

/* Some versions answer no command while a dialog is open, not even the one that has opened it. */
static bool judge_timeout(const GArray *steps, const struct browser_reply *reply,
                          struct fault *fault) {
    if (!reply->dialog) {
        fault->code = EIO;
        fault_doubt_outcome(fault);
        return false;
    }
    return (steps->len == 1 && g_str_equal(step_at(steps, 0)->verb->name, "click")) ||
           fault_set(fault, EIO, "read page, and write `accept` or `dismiss` to ctl",
                     "a verb has opened a dialog, and any later ones were not done");
}

bool browser_steps_judge(const GArray *steps, const struct browser_batch *batch,
                         const struct browser_reply *reply, struct fault *fault) {
    if (reply->state == BROWSER_CLOSED && step_at(steps, 0)->verb->object == ON_BROWSER)
        return true;
    if (!browser_reply_check(reply, batch, fault))
        return reply->timed_out && judge_timeout(steps, reply, fault);
    if (reply->dialog)
        return browser_fault_dialog(fault, EIO);
    size_t row;
    /* The wait after the last verb may fail, as when that has opened a dialog. */
    const char *error = browser_reply_failure(reply, step_at(steps, steps->len - 1)->end_row, &row);
    guint index = 0;
    while (error && row >= step_at(steps, index)->end_row)
        index++;
    return !error || blame(steps, index, error, fault);
}
