/* The table of verbs, and the syntax of their lines. */
#include "miosafs/core/browser/verbs.h"

#include "miosafs/base/text.h"
#include "miosafs/core/browser/controls.h"
#include "miosafs/core/browser/in_page.h"

#include <errno.h>
#include <string.h>

#define BLANKS " \t"

static bool matches(const char *pattern, const char *text) {
    return g_regex_match_simple(pattern, text, G_REGEX_CASELESS, 0);
}

/* agent-browser would take a word that begins with a dash for an option. */
static bool parse_control(struct browser_step *step, const char *rest) {
    g_autofree char *trimmed = g_strstrip(g_strdup(rest));
    g_autofree char *word = text_without_quotes(trimmed);
    const char *number = strrchr(g_strstrip(word), 'e');
    bool is_ref = number && matches("^(@|ref=|\\[ref=)?e[0-9]+\\]?$", word);
    step->control = is_ref ? g_strdup_printf("@e%.*s", (int)strcspn(number + 1, "]"), number + 1)
                           : g_strdup(word);
    return is_ref || (*word && *word != '-' && *word != '@');
}

/* Up to the first blank outside quotes and brackets. */
static size_t selector_length(const char *text) {
    size_t at = 0;
    int depth = 0;
    for (int quote = 0; text[at] && (quote || depth > 0 || !strchr(BLANKS, text[at])); at++) {
        if (text[at] == '\\' && text[at + 1])
            at++;
        else if (quote)
            quote = text[at] == quote ? 0 : quote;
        else if (strchr("\"'", text[at]))
            quote = (unsigned char)text[at];
        else
            depth += (strchr("[(", text[at]) != NULL) - (strchr("])", text[at]) != NULL);
    }
    return at;
}

static bool parse_control_and_text(struct browser_step *step, const char *rest) {
    rest += strspn(rest, BLANKS);
    size_t size = selector_length(rest);
    step->text = g_strdup(rest + size + (rest[size] != '\0'));
    g_autofree char *control = g_strndup(rest, size);
    return parse_control(step, control);
}

static bool parse_control_and_some_text(struct browser_step *step, const char *rest) {
    return parse_control_and_text(step, rest) && *step->text;
}

/* A tab would move the focus, and the rest would go to another field. */
static bool parse_typing(struct browser_step *step, const char *rest) {
    return parse_control_and_some_text(step, rest) && !strchr(step->text, '\t');
}

static bool parse_answer(struct browser_step *step, const char *rest) {
    step->text = *rest ? g_strdup(rest) : NULL;
    return true;
}

static bool parse_text(struct browser_step *step, const char *rest) {
    step->text = g_strdup(rest);
    return *rest;
}

static bool parse_word(struct browser_step *step, const char *rest, const char *pattern) {
    step->text = g_strstrip(g_strdup(rest));
    return matches(pattern, step->text);
}

static bool parse_url(struct browser_step *step, const char *rest) {
    return parse_word(step, rest, "^[^-]");
}

/* agent-browser reports success for any other name, and presses nothing. */
static bool parse_key(struct browser_step *step, const char *rest) {
    return parse_word(step, rest,
                      "^((Control|Ctrl|Shift|Alt|Meta)\\+)*([!-~]|Enter|Return|Tab|Esc(ape)?|Space|"
                      "Backspace|Delete|Home|End|Page(Up|Down)|(Arrow)?(Up|Down|Left|Right)|"
                      "F[1-9]|F1[0-2])$");
}

static bool parse_direction(struct browser_step *step, const char *rest) {
    return parse_word(step, rest, "^(?-i)(up|down)$");
}

/* Other words are commands of agent-browser's `tab`. */
static bool parse_tab(struct browser_step *step, const char *rest) {
    return parse_word(step, rest, "^(?-i)t[0-9]+$");
}

/* Its `type` takes --clear and the like for options, even in a batch. */
static void add_typing(const struct browser_step *step, struct browser_batch *batch) {
    size_t dashes = strspn(step->text, "-");
    g_autofree char *start = g_strndup(step->text, dashes);
    if (dashes > 0)
        browser_batch_add(batch, "type", step->control, start, NULL);
    if (step->text[dashes])
        browser_batch_add(batch, "type", step->control, step->text + dashes, NULL);
}

static void add_filling(const struct browser_step *step, struct browser_batch *batch) {
    browser_batch_add(batch, "fill", step->control, step->text, NULL);
    control_add_value(batch, step->text);
}

static void add_wait(const struct browser_step *step, struct browser_batch *batch) {
    in_page_await_text(batch, step->text);
}

static void add_answer(const struct browser_step *step, struct browser_batch *batch) {
    browser_batch_add(batch, "dialog", step->verb->name, step->text, NULL);
}

static void add_script(const struct browser_step *step, struct browser_batch *batch) {
    in_page_evaluate(batch, step->text);
}

const struct browser_verb browser_verbs[] = {
    {"open", "URL", "go to that address; only this starts a browser", ON_TAB, .parse = parse_url},
    {"click", "REF", "REF is one that page shows, such as e2, or a CSS selector",
     .parse = parse_control, .need = control_clicks},
    {"fill", "REF TEXT", "replace a field's text with the rest of the line", .is_secret = true,
     .parse = parse_control_and_text, add_filling, control_fills},
    {"type", "REF TEXT", "add to it, key by key, but no tab", .is_secret = true,
     .parse = parse_typing, add_typing, control_types},
    {"press", "KEY", "an ASCII character, or a name such as Enter, Tab, Esc, Down or Ctrl+a",
     .is_secret = true, .parse = parse_key},
    {"select", "REF VALUE", "choose the option with that value or label",
     .parse = parse_control_and_some_text, .need = control_selects},
    {"check", "REF", "tick a box", .parse = parse_control, .need = control_checks},
    {"uncheck", "REF", "undo that", .parse = parse_control, .need = control_unchecks},
    {"scroll", "up|down", "move the view, as for a screenshot", .parse = parse_direction},
    {"wait", "TEXT", "wait until the page has that text", .parse = parse_text, add_wait},
    {"back", NULL, "go to the previous page", .object = ON_TAB},
    {"forward", NULL, "undo that", .object = ON_TAB},
    {"reload", NULL, "load the page again", .object = ON_TAB},
    {"tab", "ID", "go to one of the tabs that page lists, such as t1", ON_TAB, .parse = parse_tab},
    {"accept", "[TEXT]", "answer the dialog with OK, and a prompt with that text", ON_DIALOG,
     .is_secret = true, parse_answer, add_answer},
    {"dismiss", NULL, "answer it with Cancel", ON_DIALOG, .add_rows = add_answer},
    {"close", NULL, "end the browser", .object = ON_BROWSER},
    {0},
};

static void clear_step(void *memory) {
    struct browser_step *step = memory;
    g_free(step->control);
    g_free(step->text);
}

static GArray *create_steps(guint count) {
    GArray *steps = g_array_new(FALSE, TRUE, sizeof(struct browser_step));
    g_array_set_clear_func(steps, clear_step);
    return g_array_set_size(steps, count);
}

static bool parse_line(struct browser_step *step, const char *line, struct fault *fault) {
    size_t size = strcspn(line, BLANKS);
    const char *rest = line + size + (line[size] != '\0');
    g_autofree char *name = g_strndup(line, size);
    const struct browser_verb *verb = browser_verbs;
    while (verb->name && !g_str_equal(verb->name, name))
        verb++;
    if (!verb->name)
        return fault_set(fault, EINVAL, "read ctl, which lists them",
                         "a line does not begin with a verb");
    step->verb = verb;
    if (verb->parse ? verb->parse(step, rest) : strchr("#", rest[strspn(rest, BLANKS)]) != NULL)
        return true;
    g_autofree char *usage = g_strjoin(" ", verb->name, verb->usage, NULL);
    g_autofree char *cure = g_strdup_printf("write `%s`: %s", usage, verb->summary);
    return fault_set(fault, EINVAL, cure, "`%s` has a wrong argument, or lacks one", verb->name);
}

GArray *browser_steps_of_lines(char *const *lines, struct fault *fault) {
    g_autoptr(GArray) steps = create_steps(g_strv_length((char **)lines));
    for (guint i = 0; i < steps->len; i++) {
        struct browser_step *step = &g_array_index(steps, struct browser_step, i);
        if (!parse_line(step, lines[i], fault))
            return NULL;
        if (step->verb->object == ON_BROWSER && lines[i + 1]) {
            fault_set(fault, EINVAL, "write the rest afterwards", "`close` must be the last line");
            return NULL;
        }
    }
    return g_steal_pointer(&steps);
}

GArray *browser_steps_of_url(char *const *lines, struct fault *fault) {
    g_autofree char *line = g_strconcat("open ", lines[0], NULL);
    if (!lines[1])
        return browser_steps_of_lines((char *[]){line, NULL}, fault);
    fault_set(fault, EINVAL, "write one address; verbs go to ctl", "this has several lines");
    return NULL;
}

GArray *browser_steps_of_script(const void *bytes, size_t size, struct fault *fault) {
    static const struct browser_verb eval = {"eval", .is_secret = true, .add_rows = add_script};
    if (!g_utf8_validate_len(bytes, size, NULL)) {
        fault_set(fault, EINVAL, "save it as UTF-8", "the script is in UTF-16 or another encoding");
        return NULL;
    }
    GArray *steps = create_steps(1);
    g_array_index(steps, struct browser_step, 0) =
        (struct browser_step){&eval, .text = g_strndup(bytes, size)};
    return steps;
}
