#include "miosafs/core/browser/in_page.h"

#include "miosafs/base/text.h"

/* Half of a surrogate pair makes some versions hang. */
#define JS_WELL_FORMED ".replace(/\\p{Cs}/gu, '\\ufffd')"

#define JS_STATE "self[Symbol.for('miosafs')] ||= {}"
/* Every document and shadow root that a script can reach. */
#define JS_ROOTS                                                                                   \
    "const roots = [document]; for (const root of roots) for (const e of "                         \
    "root.querySelectorAll('*')) { const inner = e.shadowRoot ?? e.contentDocument; "              \
    "if (inner?.querySelectorAll) roots.push(inner); }"
#define JS_TEXT                                                                                    \
    JS_ROOTS "const text = roots.flatMap(root => root.host ? [...root.children].filter(e => "      \
             "e.checkVisibility?.()) : root.body ?? root.documentElement ?? [])"                   \
             ".map(e => e.innerText ?? e.textContent).filter(Boolean).join('\\n');"

static char *code_of(const char *body, const char *text) {
    json_auto_t *string = json_string(text);
    g_autofree char *literal = json_dumps(string, JSON_ENCODE_ANY);
    return g_strdup_printf("((m, t) => { %s })(" JS_STATE ", %s)", body, literal);
}

void in_page_run(struct browser_batch *batch, const char *body, const char *text) {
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
         "if (!m.listens) addEventListener('formdata', () => m.leavesBy = now() + 250, true);"
         "m.listens = true; m.unhook?.();"
         "return !(now() < m.leavesBy) && (document.readyState != 'loading' || now() > 2000 +"
         " (performance.getEntriesByType('navigation')[0]?.responseStart ?? 0));",
         "");
}

/* For an element that has been freed, agent-browser would take another of its role and name. */
void in_page_leave_mark(struct browser_batch *batch, uint64_t mark) {
    in_page_run(batch,
                JS_ROOTS "m.mark = t; m.entry = " JS_ENTRY ";"
                         "m.windows = roots.flatMap(root => root.defaultView ?? []);"
                         "m.elements = roots.map(root => [...root.querySelectorAll('*')]);",
                text_of_id(mark).text);
}

void in_page_describe(struct browser_batch *batch, uint64_t mark) {
    in_page_run(batch,
                "return {url: location.href, title: `${document.title}`" JS_WELL_FORMED ","
                " loading: document.readyState == 'loading',"
                " marked: " JS_IS_MARKED "};",
                text_of_id(mark).text);
}

void in_page_get_text(struct browser_batch *batch) {
    in_page_run(batch, JS_TEXT "return text" JS_WELL_FORMED ";", "");
}

/* `wait --text` would take some texts for options. */
void in_page_await_text(struct browser_batch *batch, const char *text) {
    poll(batch, JS_TEXT "return text.replace(/\\s+/g, ' ').includes(t.replace(/\\s+/g, ' '));",
         text);
}

/* In an eval of its own, a `const` can be declared again by the next script. */
void in_page_evaluate(struct browser_batch *batch, const char *script) {
    in_page_run(batch,
                "return Promise.resolve((0, eval)(t)).then(v => JSON.stringify(v) ?? 'null');",
                script);
}
