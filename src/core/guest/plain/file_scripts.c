#include "file_scripts.h"

#include "miosafs/base/text.h"
#include "miosafs/core/guest/plain/inventory.h"

#include <string.h>

/* A directory that nobody has asked for yet is listed only if it has at most this many files. */
#define GUESSED_ENTRIES_MAX 300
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
    "w=" GUEST_ROOT "; [ -d $w ] || mkdir $w || no \"no $w, and it cannot be made\"\n"
    "cd -P $w || gone; w=$PWD\n";

static void enter(GString *script, const char *directory) {
    text_append_shell_word(g_string_append(script, "enter "), directory);
    g_string_append_c(script, '\n');
}

/* Enters the file's directory, and puts its name in $f. */
static void go_to(GString *script, const char *path) {
    const char *slash = strrchr(path, '/');
    g_autofree char *directory = g_strndup(path, slash ? (size_t)(slash - path) : 0);
    enter(script, directory);
    text_append_shell_word(g_string_append(script, "f=./"), slash ? slash + 1 : ".");
    g_string_append_c(script, '\n');
}

static void show_file(GString *script) {
    g_string_append(script, "show \"$f\" | base64\n");
}

static void list(GString *script, const struct file_op *op) {
    g_string_append_printf(script,
                           "[ -r . ] || no 'Permission denied'\n"
                           "down() { [ ! -h \"$1\" ] && cd \"$1\" 2>/dev/null && [ -r . ] || exit\n"
                           "set -- ./* ./.[!.]* ./..?*; [ $# -le %d ] || exit; show \"$@\"; }\n"
                           "{ show ./* ./.[!.]* ./..?*\n",
                           GUESSED_ENTRIES_MAX);
    for (guint i = 0; i < op->below->len; i++) {
        g_string_append(script, "down ./");
        text_append_shell_word(script, op->below->pdata[i]);
        g_string_append_c(script, '\n');
    }
    g_string_append(script, "} | base64\n");
}

static void make(GString *script, const struct file_op *op) {
    g_string_append(script, "has \"$f\" && no 'File exists'\n");
    if (op->target) {
        g_string_append(script, "ln -s -- ");
        text_append_shell_word(script, op->target);
    } else {
        g_string_append_printf(script, "mkdir -m %04o", op->mode & ALLPERMS);
    }
    show_file(g_string_append(script, " \"$f\" || exit\n"));
}

static void remove_file(GString *script, const struct file_op *op) {
    g_string_append_printf(script, "has \"$f\" || gone\n%s \"$f\" || exit\nshow | base64\n",
                           S_ISDIR(op->mode) ? "rmdir" : "rm -f");
}

static void rename_file(GString *script, const struct file_op *op) {
    g_string_append(script, "has \"$f\" || gone; d=$PWD; s=$d/$f\n");
    go_to(script, op->target);
    /* mv would move it into a directory, or into one that a link leads to. */
    g_string_append(script, op->may_replace
                                ? "if [ -d \"$f\" ]; then if [ -h \"$f\" ]; then rm \"$f\"\n"
                                  "elif [ -d \"$s\" ] && [ ! -h \"$s\" ]; then rmdir \"$f\"\n"
                                  "else no 'Is a directory'; fi || exit; fi\n"
                                : "has \"$f\" && no 'File exists'\n");
    g_string_append(script, "mv -f \"$s\" \"$f\" || exit\n"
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

static void set_attributes(GString *script, const struct file_attributes *attributes,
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

static void change_attributes(GString *script, const struct file_op *op) {
    g_string_append(script, S_ISLNK(op->mode) ? "[ -h \"$f\" ] || gone\n"
                                              : "[ -e \"$f\" ] && [ ! -h \"$f\" ] || gone\n");
    if (op->shows_before)
        show_file(script);
    set_attributes(script, &op->attributes, "\"$f\"");
    show_file(script);
}

static void store(GString *script, const struct file_op *op) {
    /* The new content waits beside the file, so that one rename puts it in place. */
    g_string_append_printf(script,
                           "u=$w/%s; t=./%s.new; trap 'rm -f \"$t\" \"$u\" 2>/dev/null' 0\n"
                           "[ -d \"$f\" ] && no 'Is a directory'; umask 077\n",
                           op->staged, op->staged);
    if (op->is_new)
        g_string_append(script, "has \"$f\" && no 'File exists'\n");
    g_autofree char *base64 = op->bytes ? g_base64_encode(op->bytes, (size_t)op->size) : NULL;
    if (base64)
        g_string_append_printf(script, "printf %%s '%s' | base64 -d >\"$t\" || exit\n", base64);
    else
        g_string_append(script, "if [ -O \"$u\" ]; then mv -f \"$u\" \"$t\"\n"
                                "else cat \"$u\" >\"$t\" && rm -f \"$u\"; fi || exit\n");
    g_string_append_printf(script,
                           "n=$(stat -c %%s \"$t\") || exit; [ $n = %" G_GINT64_FORMAT
                           " ] || no 'the data arrived cut short'\n",
                           op->size);
    /* In place, as the guest may have the file open for its own appends. */
    if (op->appends || op->in_place) {
        g_string_append_printf(script, "if [ -f \"$f\" ]; then cat \"$t\" %s\"$f\" || exit\n",
                               op->appends ? ">>" : ">");
        set_attributes(script, &op->attributes, "\"$f\"");
        show_file(script);
        g_string_append(script, "exit; fi\n");
    }
    if (op->attributes.mode < 0)
        g_string_append_printf(script,
                               "m=%04o; [ -f \"$f\" ] && m=$(stat -Lc %%a \"$f\")\n"
                               "chmod \"$m\" \"$t\" || exit\n",
                               op->mode & ALLPERMS);
    set_attributes(script, &op->attributes, "\"$t\"");
    show_file(g_string_append(script, "mv -f \"$t\" \"$f\" || exit; trap - 0\n"));
}

static void stage(GString *script, const struct file_op *op) {
    g_string_append_printf(script,
                           "[ -f \"$f\" ] && [ ! -h \"$f\" ] || gone\n"
                           "ln \"$f\" \"$w/%s\" 2>/dev/null || cp \"$f\" \"$w/%s\" || exit\n",
                           op->staged, op->staged);
    show_file(script);
}

static void discard(GString *script, const struct file_op *op G_GNUC_UNUSED) {
    g_string_append(script, "show | base64\n");
}

char *file_script(const struct file_op *op) {
    static void (*const writers[])(GString *, const struct file_op *) = {
        [OP_LIST] = list,
        [OP_STAGE] = stage,
        [OP_DISCARD] = discard,
        [OP_MAKE] = make,
        [OP_REMOVE] = remove_file,
        [OP_RENAME] = rename_file,
        [OP_SET_ATTRIBUTES] = change_attributes,
        [OP_STORE] = store,
    };
    GString *script = g_string_new(NULL);
    for (guint i = 0; op->discards && i < op->discards->len; i++)
        g_string_append_printf(script, "rm -f " GUEST_ROOT "/%s 2>/dev/null\n",
                               (const char *)op->discards->pdata[i]);
    g_string_append(g_string_append(script, prelude), inventory_shell_function);
    (op->kind == OP_LIST ? enter : go_to)(script, op->path);
    writers[op->kind](script, op);
    return g_string_free(script, FALSE);
}
