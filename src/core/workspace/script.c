#include "script.h"

#include "miosafs/base/text.h"

/* A directory that nobody has asked for yet is listed only if it has at most this many files. */
#define GUESSED_ENTRIES_MAX 300
#define SWEPT_MAX 4
#define NANOSECONDS 1000000000L

/*
 * `enter` refuses a path through a link: the kernel has followed those that the caller saw, so one
 * that is met here has replaced a directory since.
 */
static const char prelude[] =
    "export LC_ALL=C TZ=UTC0; echo " OUTPUT_MARK "\n"
    "no() { echo \"$1\" >&2; exit 1; }\n"
    "gone() { no 'No such file or directory'; }\n"
    "has() { [ -e \"$1\" ] || [ -h \"$1\" ]; }\n"
    "enter() { cd -P \"$w$1\" && [ \"$PWD\" = \"$w$1\" ] && return\n"
    "[ -d \"$w$1\" ] && [ ! -x \"$w$1\" ] && no 'Permission denied'; gone; }\n"
    "cd -P " GUEST_ROOT " || gone; w=$PWD\n";

static void enter(GString *script, const struct ws_node *directory) {
    g_autofree char *path = node_path(directory);
    g_string_append(script, "enter ");
    text_append_shell_word(script, path);
    g_string_append_c(script, '\n');
}

static GString *begin_in(const struct ws_node *directory) {
    GString *script = g_string_append(g_string_new(prelude), inventory_shell_function);
    enter(script, directory);
    return script;
}

static void name_file(GString *script, const struct ws_node *node) {
    g_string_append(script, "f=./");
    text_append_shell_word(script, node->name);
    g_string_append_c(script, '\n');
}

/* In the node's directory, with its name in $f. */
static GString *begin_at(const struct ws_node *node) {
    GString *script = begin_in(node->parent ? node->parent : node);
    name_file(script, node);
    return script;
}

static GString *show_file(GString *script) {
    return g_string_append(script, "show \"$f\" | base64\n");
}

GString *script_list(const struct ws_node *directory, const GPtrArray *below) {
    GString *script = begin_in(directory);
    g_string_append_printf(script,
                           "[ -r . ] || no 'Permission denied'\n"
                           "down() { [ ! -h \"$1\" ] && cd \"$1\" 2>/dev/null && [ -r . ] || exit\n"
                           "set -- ./* ./.[!.]* ./..?*; [ $# -le %d ] || exit; show \"$@\"; }\n"
                           "{ show ./* ./.[!.]* ./..?*\n",
                           GUESSED_ENTRIES_MAX);
    for (guint i = 0; i < below->len; i++) {
        g_string_append(script, "down ./");
        text_append_shell_word(script, below->pdata[i]);
        g_string_append_c(script, '\n');
    }
    return g_string_append(script, "} | base64\n");
}

GString *script_make(const struct ws_node *node) {
    GString *script = g_string_append(begin_at(node), "has \"$f\" && no 'File exists'\n");
    if (node->target) {
        g_string_append(script, "ln -s -- ");
        text_append_shell_word(script, node->target);
    } else {
        g_string_append_printf(script, "mkdir -m %04o", node->stat.mode & ALLPERMS);
    }
    return show_file(g_string_append(script, " \"$f\" || exit\n"));
}

GString *script_remove(const struct ws_node *node) {
    GString *script = begin_at(node);
    g_string_append_printf(script, "has \"$f\" || gone\n%s \"$f\" || exit\nshow | base64\n",
                           node->directory ? "rmdir" : "rm -f");
    return script;
}

GString *script_rename(const struct ws_node *node, const struct ws_node *place, bool may_replace) {
    GString *script = g_string_append(begin_at(node), "has \"$f\" || gone; d=$PWD; s=$d/$f\n");
    enter(script, place->parent);
    name_file(script, place);
    /* mv would move it into a directory, or into one that a link leads to. */
    g_string_append(script, may_replace
                                ? "if [ -d \"$f\" ]; then if [ -h \"$f\" ]; then rm \"$f\"\n"
                                  "elif [ -d \"$s\" ] && [ ! -h \"$s\" ]; then rmdir \"$f\"\n"
                                  "else no 'Is a directory'; fi || exit; fi\n"
                                : "has \"$f\" && no 'File exists'\n");
    return g_string_append(script, "mv -f \"$s\" \"$f\" || exit\n"
                                   "{ show \"$f\"; cd \"$d\" && show; } | base64\n");
}

static void touch(GString *script, const char *which, struct timespec time, const char *file) {
    if (time.tv_nsec == UTIME_OMIT)
        return;
    g_autofree char *command = g_strdup_printf("touch -ch%s %s", which, file);
    if (time.tv_nsec == UTIME_NOW) {
        g_string_append_printf(script, "%s || exit\n", command);
        return;
    }
    /* BusyBox takes no fraction. */
    bool borrows = time.tv_sec < 0;
    if (time.tv_nsec)
        g_string_append_printf(script, "%s -d @%s%lld.%09ld 2>/dev/null || ", command,
                               borrows ? "-" : "",
                               (long long)(borrows ? -(time.tv_sec + 1) : time.tv_sec),
                               borrows ? NANOSECONDS - time.tv_nsec : time.tv_nsec);
    g_string_append_printf(script, "%s -d @%lld || exit\n", command, (long long)time.tv_sec);
}

static void set_attributes(GString *script, const struct ws_attributes *attributes,
                           const char *file) {
    /* Five digits, or GNU chmod keeps a directory's setgid bit. */
    if (attributes->mode >= 0)
        g_string_append_printf(script, "chmod %05o %s || exit\n", (unsigned)attributes->mode, file);
    if (attributes->atime.tv_sec == attributes->mtime.tv_sec &&
        attributes->atime.tv_nsec == attributes->mtime.tv_nsec) {
        touch(script, "", attributes->mtime, file);
    } else {
        touch(script, "a", attributes->atime, file);
        touch(script, "m", attributes->mtime, file);
    }
}

GString *script_set_attributes(const struct ws_node *node, const struct ws_attributes *attributes,
                               bool shows_before) {
    GString *script = begin_at(node);
    g_string_append(script, node->target ? "[ -h \"$f\" ] || gone\n"
                                         : "[ -e \"$f\" ] && [ ! -h \"$f\" ] || gone\n");
    if (shows_before)
        show_file(script);
    set_attributes(script, attributes, "\"$f\"");
    return show_file(script);
}

GString *script_store(const struct ws_node *node, const struct store_order *order) {
    GString *script = begin_at(node);
    /* The new content waits beside the file, so that one rename puts it in place. */
    g_string_append_printf(script,
                           "u=$w/%s; t=./%s.new; trap 'rm -f \"$t\" \"$u\" 2>/dev/null' 0\n"
                           "[ -d \"$f\" ] && no 'Is a directory'; umask 077\n",
                           order->staged, order->staged);
    if (order->base64)
        g_string_append_printf(script, "printf %%s '%s' | base64 -d >\"$t\" || exit\n",
                               order->base64);
    else
        g_string_append(script, "if [ -O \"$u\" ]; then mv -f \"$u\" \"$t\"\n"
                                "else cat \"$u\" >\"$t\" && rm -f \"$u\"; fi || exit\n");
    g_string_append_printf(script,
                           "[ \"$(stat -c %%s \"$t\")\" = %" G_GINT64_FORMAT
                           " ] || no 'the data arrived cut short'\n",
                           order->size);
    /* In place, as the guest may have the file open for its own appends. */
    if (order->appends) {
        g_string_append(script, "if [ -f \"$f\" ]; then cat \"$t\" >>\"$f\" || exit\n");
        set_attributes(script, &order->attributes, "\"$f\"");
        g_string_append(show_file(script), "exit; fi\n");
    }
    if (order->attributes.mode < 0)
        g_string_append_printf(script,
                               "m=%04o; [ -f \"$f\" ] && m=$(stat -Lc %%a \"$f\")\n"
                               "chmod \"$m\" \"$t\" || exit\n",
                               node->stat.mode & ALLPERMS);
    set_attributes(script, &order->attributes, "\"$t\"");
    return show_file(g_string_append(script, "mv -f \"$t\" \"$f\" || exit; trap - 0\n"));
}

GString *script_stage(const struct ws_node *node, const char *staged) {
    GString *script = begin_at(node);
    g_string_append_printf(script,
                           "[ -f \"$f\" ] && [ ! -h \"$f\" ] || gone\n"
                           "ln \"$f\" \"$w/%s\" 2>/dev/null || cp \"$f\" \"$w/%s\" || exit\n",
                           staged, staged);
    return show_file(script);
}

GString *script_nothing(const struct workspace *workspace) {
    return g_string_append(begin_in(workspace->root), "show | base64\n");
}

GPtrArray *script_add_sweep(GString *script, const struct workspace *workspace) {
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter staged;
    void *name, *abandoned;
    g_hash_table_iter_init(&staged, workspace->staged);
    while (names->len < SWEPT_MAX && g_hash_table_iter_next(&staged, &name, &abandoned)) {
        if (!abandoned)
            continue;
        g_autofree char *line = g_strconcat("rm -f " GUEST_ROOT "/", name, " 2>/dev/null\n", NULL);
        g_string_prepend(script, line);
        g_ptr_array_add(names, g_strdup(name));
    }
    return names;
}

void script_note_swept(struct workspace *workspace, const GPtrArray *names) {
    for (guint i = 0; i < names->len; i++)
        g_hash_table_remove(workspace->staged, names->pdata[i]);
}
