/*
 * The shell scripts for a guest's files. They need a POSIX shell with coreutils or BusyBox, and are
 * short, as some runtimes take only 4096 bytes. Each ends by printing listings.
 */
#include "file_call.h"
#include "miosafs/base/text.h"
#include "miosafs/core/guest/plain/dir_listing.h"

#include <fcntl.h>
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

static void append_word(GString *script, const char *before, const char *word, const char *after) {
    text_append_shell_word(g_string_append(script, before), word);
    g_string_append(script, after);
}

static void enter(GString *script, const char *directory) {
    append_word(script, "enter ", directory, "\n");
}

/* Enters the file's directory, and puts its name in $f. */
static void go_to(GString *script, const char *path) {
    const char *slash = strrchr(path, '/');
    g_autofree char *directory = g_strndup(path, slash ? (size_t)(slash - path) : 0);
    enter(script, directory);
    append_word(script, "f=./", slash ? slash + 1 : ".", "\n");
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
    g_auto(GStrv) below = g_strsplit(op->target, "/", -1);
    for (guint i = 1; i < g_strv_length(below); i++)
        append_word(script, "down ./", below[i], "\n");
    g_string_append(script, "} | base64\n");
}

static void make(GString *script, const struct file_op *op) {
    g_string_append(script, "has \"$f\" && no 'File exists'\n");
    if (op->target)
        append_word(script, "ln -s -- ", op->target, "");
    else
        g_string_append_printf(script, "mkdir -m %04o", op->mode & ALLPERMS);
    show_file(g_string_append(script, " \"$f\" || exit\n"));
}

static void remove_file(GString *script, const struct file_op *op) {
    g_string_append_printf(script, "has \"$f\" || gone\n%s \"$f\" || exit\nshow | base64\n",
                           S_ISDIR(op->mode) ? "rmdir" : "rm -f");
}

static void link_file(GString *script, const struct file_op *op) {
    g_string_append(script, "has \"$f\" || gone; s=$PWD/$f\n");
    go_to(script, op->target);
    show_file(
        g_string_append(script, "has \"$f\" && no 'File exists'; ln \"$s\" \"$f\" || exit\n"));
}

static void rename_file(GString *script, const struct file_op *op) {
    g_string_append(script, "has \"$f\" || gone; d=$PWD; s=$d/$f\n");
    go_to(script, op->target);
    /* mv would move it into a directory, also through a link. Only GNU's has -T against that. */
    g_string_append(script,
                    op->options & FILE_MAY_REPLACE
                        ? "v='mv -f'; if [ -d \"$f\" ]; then r=rmdir\n"
                          "if [ -h \"$f\" ]; then r=rm\n"
                          "elif [ ! -d \"$s\" -o -h \"$s\" ]; then no 'Is a directory'; fi\n"
                          "mv --version >/dev/null 2>&1 && v='mv -fT' || $r \"$f\" || exit\n"
                          "elif [ ! -h \"$f\" -a ! -h \"$s\" -a \"$f\" -ef \"$s\" ]; then v=:; fi\n"
                        : "v='mv -f'; has \"$f\" && no 'File exists'\n");
    /* Tools on the mount's side cannot see owners, so an editor's save could not keep them. */
    g_string_append(
        script, "own() { chown $1 \"$s\" || chgrp ${1#*:} \"$s\"; } 2>/dev/null; o=\n"
                "if [ -f \"$f\" -a ! -h \"$f\" -a -f \"$s\" -a ! -h \"$s\" ]; then\n"
                "o=$(stat -c %u:%g \"$s\"); n=$(stat -c %u:%g \"$f\"); [ $n = $o ] || own $n; fi\n"
                "$v \"$s\" \"$f\" || { [ -z \"$o\" ] || own $o; exit 1; }\n"
                "{ show \"$f\"; cd \"$d\" && show; } | base64\n");
}

static void touch(GString *script, const char *which, struct timespec time) {
    if (time.tv_nsec == UTIME_OMIT)
        return;
    g_autofree char *command = g_strdup_printf("touch -ch%s \"$f\"", which);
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

static void set_attributes(GString *script, const struct file_attributes *attributes) {
    /* Five digits, or GNU chmod keeps a directory's setgid bit. */
    if (attributes->mode >= 0)
        g_string_append_printf(script, "chmod %05o \"$f\" || exit\n", (unsigned)attributes->mode);
    if (attributes->atime.tv_sec == attributes->mtime.tv_sec &&
        attributes->atime.tv_nsec == attributes->mtime.tv_nsec) {
        touch(script, "", attributes->mtime);
    } else {
        touch(script, "a", attributes->atime);
        touch(script, "m", attributes->mtime);
    }
}

/*
 * A descriptor stays with its file, so one that another has replaced can do no more. A new file
 * often gets the number of one that was just removed, but is born after that one's last change.
 */
static void check_file(GString *script, const struct file_op *op) {
    g_string_append(script, "stale() { no 'Stale file handle'; }\n"
                            "has \"$f\" || gone; [ -f \"$f\" -a ! -h \"$f\" ] || stale\n");
    if (op->known.inode && !(op->options & FILE_OPENS_ANY))
        g_string_append_printf(script,
                               "set -- $(stat -c '%%i %%.9W %%.9Z' \"$f\" | tr -d .)\n"
                               "[ \"$1\" = %" G_GUINT64_FORMAT " ] || stale\n"
                               "[ $2 -gt %" G_GUINT64_FORMAT
                               " -a $2 -le $3 ] 2>/dev/null && stale\n",
                               op->known.inode, file_guard_time(op->known.ctime));
}

static void change_attributes(GString *script, const struct file_op *op) {
    if (op->handle)
        check_file(script, op);
    else
        g_string_append(script, S_ISLNK(op->mode) ? "[ -h \"$f\" ] || gone\n"
                                                  : "[ -e \"$f\" ] && [ ! -h \"$f\" ] || gone\n");
    set_attributes(script, &op->attributes);
    show_file(script);
}

static void sync_file(GString *script, const struct file_op *op) {
    g_string_append_printf(script, "sync %s || exit\nshow | base64\n",
                           op->options & FILE_WHOLE_DISK ? "" : "\"$f\"");
}

static void do_nothing(GString *script, const struct file_op *op G_GNUC_UNUSED) {
    g_string_append(script, "show | base64\n");
}

static GString *begin(const struct file_op *op) {
    GString *script = g_string_append(g_string_new(prelude), dir_listing_shell_function);
    (op->kind == OP_LIST ? enter : go_to)(script, op->path);
    return script;
}

char *file_script(const struct file_op *op) {
    static void (*const writers[OP_COUNT])(GString *, const struct file_op *) = {
        [OP_LIST] = list,           [OP_SYNC] = sync_file,
        [OP_CATCH_UP] = do_nothing, [OP_MAKE] = make,
        [OP_LINK] = link_file,      [OP_REMOVE] = remove_file,
        [OP_RENAME] = rename_file,  [OP_SET_ATTRIBUTES] = change_attributes,
    };
    GString *script = begin(op);
    writers[op->kind](script, op);
    return g_string_free(script, FALSE);
}

/* Leaves in $m the mode that the file is to get at the end, if any. */
static void open_file(GString *script, const struct file_op *op, int flags) {
    mode_t mode = op->mode & ALLPERMS, first_mode = (mode & DEFFILEMODE) | S_IWUSR;
    g_string_append(script, "m=\n");
    if (flags & O_CREAT) {
        g_string_append_printf(
            script, "if has \"$f\"; then %s\nelse (umask %03o; %s\"$f\") || exit\n",
            flags & O_EXCL ? "no 'File exists'"
                           : "[ -d \"$f\" -a ! -h \"$f\" ] && no 'Is a directory'",
            ~first_mode & ACCESSPERMS, flags & O_EXCL ? "set -C; : >" : ": >>");
        if (mode != first_mode)
            g_string_append_printf(script, "m=%04o\n", mode);
        g_string_append(script, "fi\n");
    }
    check_file(script, op);
}

static char *finish(GString *script, const struct file_attributes *attributes) {
    g_string_append(script, "[ -z \"$m\" ] || chmod $m \"$f\" || exit\n");
    set_attributes(script, attributes);
    show_file(script);
    return g_string_free(script, FALSE);
}

char *file_script_open(const struct file_op *op) {
    static const char *const tests[] = {
        [O_RDONLY] = "-r \"$f\"", [O_WRONLY] = "-w \"$f\"", [O_RDWR] = "-r \"$f\" -a -w \"$f\""};
    GString *script = begin(op);
    open_file(script, op, op->flags);
    g_string_append_printf(script, "[ \"$m\" ] || [ %s ] || no 'Permission denied'\n",
                           tests[MIN(op->flags & O_ACCMODE, O_RDWR)]);
    return finish(script, &NO_ATTRIBUTES);
}

char *file_script_look(const struct file_op *op, const char *staged) {
    GString *script = begin(op);
    check_file(script, op);
    if (staged)
        g_string_append_printf(script,
                               "ln \"$f\" \"$w/%s\" 2>/dev/null || cp \"$f\" \"$w/%s\" || exit\n",
                               staged, staged);
    show_file(script);
    return g_string_free(script, FALSE);
}

/*
 * Defines `from N`, which prints the bytes from the Nth on. A staged file is held open, as the
 * mount deletes it once it has given up on the answer.
 */
static void offer_bytes(GString *script, const struct file_batch *batch, const char *staged,
                        int64_t size) {
    if (staged) {
        g_string_append_printf(script,
                               "u=$w/%s; trap 'rm -f \"$u\"' 0; has \"$u\" && exec 3<\"$u\"\n"
                               "from() { tail -c +$1 </proc/self/fd/3; }\n"
                               "[ \"$(stat -Lc %%s /proc/self/fd/3)\" = %" G_GINT64_FORMAT
                               " ] || no 'the data arrived cut short'\n",
                               staged, size);
    } else if (size > 0) {
        g_autofree char *base64 = g_base64_encode(batch->bytes->data, (size_t)size);
        g_string_append_printf(script, "from() { printf %%s '%s' | base64 -d | tail -c +$1; }\n",
                               base64);
    }
}

static void take_steps(GString *script, const GArray *steps, int64_t size) {
    int64_t used = 0, end = -1; /* of the file, where the steps so far tell it */
    for (guint i = 0; i < steps->len; i++) {
        struct file_step step = g_array_index(steps, struct file_step, i);
        bool adds = step.offset == STEP_APPENDS || (end == 0 && step.offset == 0);
        if (step.offset == STEP_RESIZES && step.size == 0)
            g_string_append(script, "true >\"$f\"");
        else if (step.offset == STEP_RESIZES)
            g_string_append_printf(script, "truncate -s %" G_GINT64_FORMAT " \"$f\"", step.size);
        else if (adds && used + step.size == size)
            g_string_append_printf(script, "from %" G_GINT64_FORMAT " >>\"$f\"", used + 1);
        else if (adds)
            g_string_append_printf(script,
                                   "put %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " oflag=append",
                                   used + 1, step.size);
        else
            g_string_append_printf(script,
                                   "put %" G_GINT64_FORMAT " %" G_GINT64_FORMAT
                                   " oflag=seek_bytes seek=%" G_GINT64_FORMAT,
                                   used + 1, step.size, step.offset);
        g_string_append(script, " || quit\n");
        used += step.offset == STEP_RESIZES ? 0 : step.size;
        end = step.offset == STEP_RESIZES ? step.size : -1;
    }
}

char *file_script_store(const struct file_op *op, int flags, const struct file_batch *batch,
                        const char *staged) {
    GString *script = begin(op);
    int64_t size = file_batch_size(batch);
    offer_bytes(script, batch, staged, size);
    open_file(script, op, flags);
    /* The open has checked the rights, and a later chmod takes none from a descriptor. */
    g_string_append(script, "put() { from $1 2>/dev/null | head -c $2 |\n"
                            "dd of=\"$f\" bs=65536 conv=notrunc status=none $3 $4; }\n"
                            "quit() { [ -z \"$m\" ] || chmod $m \"$f\"; exit 1; }\n");
    if (!(flags & O_CREAT))
        g_string_append(script,
                        "[ -w \"$f\" ] || { m=$(stat -c %a \"$f\"); chmod u+w \"$f\"; } || exit\n");
    take_steps(script, batch->steps, size);
    return finish(script, &op->attributes);
}
