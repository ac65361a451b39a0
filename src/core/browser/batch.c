#include "miosafs/core/browser/batch.h"

#include "miosafs/base/text.h"
#include "miosafs/core/guest/script.h"

#include <stdarg.h>

#define BATCH_SEC G_STRINGIFY(BROWSER_BATCH_SEC)
#define DIALOG_SEC G_STRINGIFY(BROWSER_DIALOG_SEC)

/*
 * Nearly every command starts a browser, and resets its idle timer; these two do neither. The list
 * also has a daemon whose browser has died. That one has no child, and no connection to a browser
 * elsewhere.
 */
static const char find_browser[] =
    "b=$(command -v agent-browser) || { echo state missing; exit; }\n" SCRIPT_WITH_TOOLS "\n"
    "l=$(\"$b\" --json session & \"$b\" --json session list; wait)\n"
    "case $l in *'\"sessions\":['*) ;; *) printf '%s\\n' \"$l\"; exit; esac\n"
    "s=${l#*'\"session\":\"'}; s=${s%%'\"'*}; l=${l#*'\"sessions\":['}\n"
    "lives() { p=; d=${XDG_RUNTIME_DIR:+$XDG_RUNTIME_DIR/agent-browser}\n"
    "d=${AGENT_BROWSER_SOCKET_DIR:-${d:-$HOME/.agent-browser}}\n"
    "read p <\"$d/$s.pid\"; read p <\"$d/namespaces/$AGENT_BROWSER_NAMESPACE/run/$s.pid\"\n"
    "[ \"$p\" ] || return 0\n"
    "for f in /proc/$p/task/*/children; do read c x <$f\n"
    "read x </proc/${c:-none}/stat && case ${x##*) } in [!Z]*) return 0; esac; done\n"
    "o=$(ls -l /proc/$p/fd); cat /proc/net/tcp /proc/net/tcp6 | {\n"
    "while read x x x t x x x x x i x; do case $t$o in 01*\"socket:[$i]\"*) exit 0; esac; done\n"
    "false; }; }\n"
    "state=closed; case ${l%%]*} in *\\\"\"$s\"\\\"*) lives 2>/dev/null && state=open; esac\n"
    "echo state $state\n";

static const char tell_names[] = "echo \"session $s\"; echo \"version $(\"$b\" --version)\"\n";

/* A slow start then takes none of the batch's time. */
static const char start_browser[] =
    "[ $state = open ] || d=$(timeout " BATCH_SEC " \"$b\" --json dialog status </dev/null) ||"
    " { [ \"$d\" ] || d='timed out'; printf '%s\\n' \"$d\"; exit; }\n";

/*
 * The batch starts while the dialog is looked for, as some versions take 150 ms to start. Those
 * also block on a dialog that the batch opens, until just after its time is up.
 */
static const char run_format[] =
    "exec 3>&1; is_clear() { [ $state = open ] || return 0\n"
    "d=$(timeout $1 \"$b\" --json dialog status </dev/null); printf 'dialog %%s\\n' \"$d\" >&3\n"
    "case $d in ''|*'\"hasDialog\":true'*) false; esac; }\n"
    "if %s; then %s; else echo '%s'; fi |\n"
    "timeout " BATCH_SEC " \"$b\" --json %s batch --bail 3>&-; e=$?\n"
    "case $e in 124|143) echo; is_clear " DIALOG_SEC "; echo timed out; esac\n";

void browser_batch_init(struct browser_batch *batch) {
    *batch = (struct browser_batch){.rows = json_array()};
}

void browser_batch_finish(struct browser_batch *batch) {
    json_decref(batch->rows);
    g_free(batch->folder);
    *batch = (struct browser_batch){0};
}

void browser_batch_add(struct browser_batch *batch, ...) {
    json_t *row = json_array();
    va_list words;
    va_start(words, batch);
    for (const char *word; (word = va_arg(words, const char *));)
        json_array_append_new(row, json_string(word));
    va_end(words);
    json_array_append_new(batch->rows, row);
}

/* One that is taken after its time is up finds its folder gone, and so leaves no file. */
void browser_batch_add_screenshot(struct browser_batch *batch) {
    g_autofree char *token = text_random_token();
    batch->folder = g_strconcat("/tmp/.miosafs-", token, NULL);
    g_autofree char *path = g_strconcat(batch->folder, "/shot.png", NULL);
    browser_batch_add(batch, "screenshot", path, NULL);
}

static void append_run(GString *out, const struct browser_batch *batch, const char *rows) {
    g_autoptr(GString) feed = g_string_new(batch->is_secret ? "cat" : "printf %s ");
    if (!batch->is_secret)
        text_append_shell_word(feed, rows);
    g_string_append(out, batch->starts_browser ? start_browser : "[ $state = open ] || exit\n");
    if (batch->folder)
        g_string_append_printf(out, "f=%s; mkdir -m 700 $f || exit\n", batch->folder);
    g_string_append_printf(
        out, run_format, batch->dialog_plan == DIALOG_IS_IGNORED ? "true" : "is_clear " BATCH_SEC,
        feed->str, batch->dialog_plan == DIALOG_LEAVES_TABS ? "[[\"tab\",\"list\"]]" : "[]",
        /* `env` may ask for JPEG, or for labels, which renumber the refs. */
        batch->folder ? "--screenshot-format png --annotate false" : "");
    if (batch->folder)
        g_string_append(out, "echo screenshot; cat $f/shot.png 2>/dev/null; rm -rf $f\n");
}

GBytes *browser_batch_script(const struct browser_batch *batch, char **input) {
    GString *out = g_string_new(find_browser);
    g_autofree char *rows = json_dumps(batch->rows, JSON_COMPACT);
    if (json_array_size(batch->rows) > 0)
        append_run(out, batch, rows);
    else
        g_string_append(out, tell_names);
    *input = batch->is_secret ? g_steal_pointer(&rows) : NULL;
    return g_string_free_to_bytes(out);
}
