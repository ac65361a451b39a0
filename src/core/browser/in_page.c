#include "miosafs/core/browser/in_page.h"

#include "miosafs/base/text.h"

#include <string.h>

#define OBJECTION "miosafs objects"
#define OBJECT "throw new Error('" OBJECTION "');"
/* It changes with pushState, and stays with replaceState, as when a search field is typed in. */
#define HISTORY_ENTRY "self.navigation?.currentEntry?.key"
#define IS_SHOWN "(e => e.checkVisibility?.() ?? e.isConnected)"
/* Half of a surrogate pair makes some versions hang. */
#define WELL_FORMED ".replace(/\\p{Cs}/gu, '\\ufffd')"

/* `body` is that of a function of `m`, our state in the page, and of the text `t`. */
static char *code_of(const char *body, const char *text) {
    json_auto_t *string = json_string(text);
    g_autofree char *literal = json_dumps(string, JSON_ENCODE_ANY);
    return g_strdup_printf("((m, t) => { %s })(self[Symbol.for('miosafs')] ||= {}, %s)", body,
                           literal);
}

static void run(struct browser_batch *batch, const char *body, const char *text) {
    g_autofree char *code = code_of(body, text);
    browser_batch_add(batch, "eval", code, NULL);
}

static void poll(struct browser_batch *batch, const char *body, const char *text) {
    g_autofree char *code = code_of(body, text);
    browser_batch_add(batch, "wait", "--fn", code, NULL);
}

/*
 * Once a navigation has begun, the browser holds commands back until the new page is there. But a
 * form's begins only some time after the click has returned.
 */
void in_page_await_ready(struct browser_batch *batch) {
    poll(batch,
         "const now = () => performance.now();"
         "if (!m.listens) {"
         " addEventListener('formdata', () => m.leavesBy = now() + 250, true);"
         " addEventListener('change', e => m.changed = e.composedPath()[0], true); }"
         "m.listens = true; m.changed = null;"
         "return !(now() < m.leavesBy) && (document.readyState != 'loading' || now() > 2000 +"
         " (performance.getEntriesByType('navigation')[0]?.responseStart ?? 0));",
         "");
}

void in_page_leave_mark(struct browser_batch *batch, uint64_t mark) {
    run(batch,
        "m.mark = t; m.entry = " HISTORY_ENTRY ";"
        "m.controls = [...document.querySelectorAll("
        "'a,button,input,select,textarea,[role],[onclick],[tabindex]')].filter" IS_SHOWN ";",
        text_of_id(mark).text);
}

void in_page_describe(struct browser_batch *batch, uint64_t mark) {
    run(batch,
        "return {url: location.href, title: `${document.title}`" WELL_FORMED ","
        " loading: document.readyState == 'loading',"
        " marked: m.mark == t && m.entry == " HISTORY_ENTRY "};",
        text_of_id(mark).text);
}

void in_page_get_text(struct browser_batch *batch) {
    run(batch,
        "return (document.body?.innerText ?? document.documentElement?.textContent ?? "
        "'')" WELL_FORMED ";",
        "");
}

/* `wait --text` would take some texts for options. */
void in_page_await_text(struct browser_batch *batch, const char *text) {
    poll(batch, "return document.body?.innerText.includes(t);", text);
}

/* In an eval of its own, a `const` can be declared again by the next script. */
void in_page_evaluate(struct browser_batch *batch, const char *script) {
    run(batch, "return Promise.resolve((0, eval)(t)).then(v => JSON.stringify(v) ?? 'null');",
        script);
}

/* For a control that is gone, agent-browser takes another of the same role and name. */
void in_page_check_ref(struct browser_batch *batch, const struct browser_refs *refs,
                       const char *ref) {
    void *has_namesake = NULL;
    bool is_known =
        refs->names && g_hash_table_lookup_extended(refs->names, ref, NULL, &has_namesake);
    g_autofree char *body =
        g_strdup_printf("if (m.mark !== t || m.entry != " HISTORY_ENTRY "%s) " OBJECT,
                        has_namesake ? " || !m.controls.every" IS_SHOWN : "");
    run(batch, is_known ? body : OBJECT, text_of_id(refs->mark).text);
}

/* Some versions report success for an option that is not there. */
void in_page_check_option(struct browser_batch *batch, const char *option) {
    run(batch,
        "const plain = s => s.replace(/\\s+/g, ' ').trim().toLowerCase();"
        "const chosen = m.changed?.selectedOptions;"
        "if (chosen && ![...chosen].some(o => [o.value, o.text, o.label].map(plain)"
        ".includes(plain(t)))) " OBJECT,
        option);
}

bool in_page_has_objected(const char *error) {
    return strstr(error, OBJECTION) != NULL;
}
