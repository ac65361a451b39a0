#include "miosafs/core/browser/controls.h"

#include "miosafs/base/text.h"
#include "miosafs/core/browser/in_page.h"

#include <string.h>

#define OBJECTION "miosafs objects: "
#define JS_NO "const no = why => { throw new Error('" OBJECTION "' + why); };"
#define JS_TAKES_NO_KEYS "/^(date|time|month|week|color|range)/.test(e.type)"

/* A mouse acts on whatever is at the control's centre. */
#define JS_AIM                                                                                     \
    "const isInFront = () => { let own = e; const box = e.getBoundingClientRect();"                \
    " while (own.getRootNode().host) own = own.getRootNode().host;"                                \
    " const hit = e.ownerDocument.elementFromPoint(box.x + box.width / 2, box.y + box.height / "   \
    "2);"                                                                                          \
    " return hit && (own.contains(hit) || hit.contains(own) ||"                                    \
    " hit.closest('label')?.control == e); };"                                                     \
    "if (!isInFront() || e.ownerDocument != document)"                                             \
    " e.scrollIntoView({block: 'center', inline: 'center', behavior: 'instant'});"

/* Text goes to whatever has the focus. */
#define JS_FOCUS                                                                                   \
    "const root = e.getRootNode(), hadFocus = root.activeElement == e; e.focus();"                 \
    "let field = root.activeElement;"                                                              \
    "if (field != e && !(e.isContentEditable && field?.contains(e))) no('it takes no text');"      \
    "while (field.shadowRoot?.activeElement) field = field.shadowRoot.activeElement;"              \
    "if (!field.matches(':read-write, [type=color], [type=range]')) no('it takes no text');"       \
    "const selection = e.ownerDocument.getSelection();"

#define JS_BOX                                                                                     \
    "const box = '[type=checkbox], [type=radio], [role*=checkbox], [role*=radio], [role=switch]';" \
    "if (!(e.control ?? e).matches(box) && !e.querySelector(box)) no('it is no checkbox');" JS_AIM

const char control_clicks[] =
    "if (e.checkVisibility?.({checkVisibilityCSS: true}) === false) no('it is hidden');" JS_AIM
    "if (!isInFront()) no('something else covers it');";

const char control_fills[] =
    "if (e.localName == 'input' && t) { const copy = e.cloneNode(); copy.type == 'file' ||"
    " (copy.value = t); if (!copy.value && t.trim()) no('it does not take that text'); }" JS_FOCUS
    "if (e.isContentEditable) { selection.selectAllChildren(e);"
    " if (!t) e.ownerDocument.execCommand('delete'); }";

const char control_types[] =
    JS_FOCUS "if (" JS_TAKES_NO_KEYS ") no('use fill for it');"
             "if (!hadFocus) selection.modify('move', 'forward', 'documentboundary');";

const char control_selects[] =
    "if (e.localName != 'select') no('it is no list of options; click it');"
    "if (![...e.options].some(o => !o.disabled && (o.value == t || o.textContent.trim() == t)))"
    " no('it has no option with that value or label');";

const char control_checks[] = JS_BOX;
const char control_unchecks[] = JS_BOX "if (e.type == 'radio') no('check another of its group');";

/*
 * Only agent-browser knows which element a ref means. So it is asked for an attribute, and for that
 * moment getAttribute tells us whose. In another site's frame that fails, and nothing is checked.
 */
static void find_ref(struct browser_batch *batch, const char *ref, uint64_t mark) {
    in_page_run(batch,
                JS_NO "m.unhook?.(); m.control = null;"
                      "if (!" JS_IS_MARKED ") no('" CONTROL_IS_STALE "');"
                      "const hooks = m.windows.map(w => { try { const type = w.Element.prototype,"
                      " own = type.getAttribute; type.getAttribute = function (name) {"
                      " if (name === 'miosafs') m.control = this; return own.call(this, name); };"
                      " return () => type.getAttribute = own; } catch {} });"
                      "m.unhook = () => hooks.splice(0).forEach(undo => undo?.());",
                text_of_id(mark).text);
    browser_batch_add(batch, "get", "attr", ref, "miosafs", NULL);
}

void control_add_check(struct browser_batch *batch, const char *control, uint64_t mark,
                       const char *need, const char *text) {
    if (*control == '@')
        find_ref(batch, control, mark);
    else
        in_page_run(batch,
                    JS_NO "try { m.control = document.querySelector(t); }"
                          " catch { no('that is neither a ref nor a CSS selector'); }"
                          "if (!m.control) no('nothing has that selector');",
                    control);
    g_autofree char *body = g_strconcat(JS_NO "m.unhook?.(); const e = m.control; if (!e) return;"
                                              "if (!e.isConnected || !e.ownerDocument.defaultView)"
                                              " no('" CONTROL_IS_STALE "');"
                                              "if (e.matches(':disabled')) no('it is disabled');",
                                        need, NULL);
    in_page_run(batch, body, text ? text : "");
}

/* The prototype's setter, as React does not notice a change that is made through its own. */
void control_add_value(struct browser_batch *batch, const char *text) {
    in_page_run(batch,
                "const e = m.control; if (e?.localName != 'input' || !" JS_TAKES_NO_KEYS ") return;"
                "Reflect.set(Object.getPrototypeOf(e), 'value', t, e);"
                "for (const name of ['input', 'change'])"
                " e.dispatchEvent(new Event(name, {bubbles: true}));",
                text);
}

char *control_objection(const char *error) {
    const char *reason = strstr(error, OBJECTION);
    if (g_regex_match_simple("^(Unknown ref|Stale ref|Could not locate element)", error,
                             G_REGEX_RAW, 0))
        return g_strdup(CONTROL_IS_STALE);
    if (!reason)
        return NULL;
    reason += strlen(OBJECTION);
    return g_strndup(reason, strcspn(reason, "\n"));
}
