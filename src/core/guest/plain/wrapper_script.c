/* The shell code round a command, and the code that signals it and ends it. */
#include "miosafs/base/text.h"
#include "miosafs/core/guest/plain/wrapper.h"
#include "miosafs/core/guest/script.h"

#include <string.h>

#define STARTING_S 10
/* In tenths of a second, after the script's end. */
#define LAST_OUTPUT_TICKS "10"
#define PIPE_SILENCE_TICKS "30"

/*
 * A run's directory is in the first of these that has room for its script. With none, the script
 * comes through a pipe. Where no file can name its processes, a variable of theirs does.
 */
#define PLACES "/tmp /var/tmp /dev/shm"
#define DIRECTORIES "n=.miosafs-%s; a=; for d in " PLACES "; do a=\"$a $d/$n\"; done\n"
#define TAG "MIOSAFS_RUN"

/*
 * Scripts end processes by name. So the wrapper is a here-document, which no command line shows.
 * Some shells put that in a file. All of it counts against the shortest limit on a command.
 */
static const char opening_format[] =
    ": ${TMPDIR=/dev/shm}; exec sh <<'END'\n{\n"
    "%s\n" DIRECTORIES "for t in base64 dd env setsid; do command -v $t >/dev/null ||"
    " { echo \"$t is missing\" >&2; exit 125; }; done\n"
    "cd /workspace 2>/dev/null || { mkdir -p /workspace && cd /workspace; } || exit 125\n"
    "text() { printf %%s %s | base64 -d; }\n"
    /* A directory that is there already was made by a kill, to keep this from starting. */
    "place() { for d in $a; do if mkdir -m 700 $d; then text >$d/cmd && echo $d && break;"
    " elif [ -e $d ]; then echo barred; break; fi; done; }\n";

/*
 * Sends one output, and then the mark: at end of file, or where the wrapper has written the mark
 * into the pipe. That is three copies of 18 bytes at the three alignments, so the pump finds one of
 * them in its base64. It is written at once, and dd reads a whole pipe, so it is never split. Its
 * control bytes keep `ps` from printing it.
 *
 * A tool that failed must not pass for end of file, so it gives a damaged record: only the mark may
 * follow an end of file. Descriptor 8 is
 * open while a record waits for the mount.
 */
static const char pump_format[] =
    "pump() { exec 5>&- 6>&-; while :; do\n"
    "b=$(dd bs=1048576 count=1 2>/dev/null | base64) || b=!\n"
    "[ \"$b\" ] || { IFS= read -r b || [ \"$b\" ] && [ \"${b#*$k}\" = \"$b\" ] && b=! || b=%s; }\n"
    "set -- $b; IFS=; b=\"$*\"; unset IFS\n"
    "printf '<%%s>\\n' \"$b\" 8</dev/null || exit; case $b in *%s*|!) exit;; esac\n"
    "done; }\n"
    "k=%.*s; m='\\001'$k'\\002'; mark() { printf \"$m.$m.$m\\n\" >/proc/self/fd/$1 & }\n";

/* Prints the session's id, and runs the script, whose path is $1. */
static const char run_format[] =
    "run() { setsid sh -c 'echo $$; read s </proc/$$/stat;"
    " printf \"%%s\\n\" \"$$ $s\" $1 >$0/pid || export " TAG "=\"$2 $$ $1\"\n"
    "echo {start} >&9 || exit\n"
    "for d in " PLACES "; do [ -e $d/$2/killed ] && exit 137; done; shift 2\n"
    "exec env \"$@\" <&7 >&5 2>&6 5>&- 6>&- 7<&- 9>&-' $d $w $n %s $1; }\n";

/*
 * Shell pipelines make the two pipes, which so need no disk, and /proc opens their other ends. The
 * heartbeat outlives its `sleep`.
 *
 * Background children may hold the pipes for ever. So after the script, SIGURG ends the wait for
 * the pumps: from the clock below, or with a signal or a kill. A stray one harms no process. The
 * pipes then get a `cat` each, so that those children live on. bash can lose a pump's end to that
 * signal, and would then wait for the heartbeat.
 */
static const char main_format[] =
    ": | { exec 3<&0; : | { exec 4<&0 9>&1; g= h= l=%s\n"
    "read w x </proc/self/stat; trap g=1 URG\n"
    "trap 'exec 2>/dev/null; kill $h; [ \"$a\" ] && exec rm -rf $a' EXIT\n"
    "d=$(place 2>/dev/null); [ \"$d\" = barred ] && exit; d=${d:-/dev/null}\n"
    "{ trap 'kill -9 $!; exit' TERM; while sleep %" G_GINT64_FORMAT " >/dev/null 9>&- &\n"
    "wait $! || [ $? -gt 128 ]; do echo . || exit; done; } 2>/dev/null & h=$!\n"
    "exec 5>/proc/self/fd/3 6>/proc/self/fd/4\n"
    "pump <&3 & o=$!; pump <&4 >&2 & e=$!\n"
    "p=$(exec 2>/dev/null 3<&- 4<&-\n"
    "if [ -d $d ]; then run $d/cmd; else text | run /proc/self/fd/8 8<&0; fi; exit $?)\n"
    "s=$?; [ \"$p\" ] || { echo cannot fork >&2; exit; }\n"
    "exec 2>/dev/null 5>&- 6>&- 9>&-; [ \"$g\" ] && l=" LAST_OUTPUT_TICKS "; g=\n"
    "(exec >&2; i=0; while [ $i -lt $l ]; do sleep 0.1; i=$((i + 1))\n"
    "%s"
    "done; kill -URG $w) & t=$!\n"
    "[ \"$g\" ] || wait $o $e; trap '' URG; kill $t\n"
    "[ \"$g\" ] && { kill $h; mark 3; mark 4; wait $o $e\n"
    "setsid cat <&3 >&2 & o=$!; setsid cat <&4 >&2 & e=$!\n"
    "for i in 1 2 3 4 5 {open}; do sleep 0.1; kill -0 $o || kill -0 $e || break\n"
    "[ $i = {open} ] && echo $i; done; }\n"
    "rm -rf $a; a=; echo \"{exit $s}\"; }; }\n"
    "} </dev/null\nEND\nexit\n";

/* For a pipe, output sets the clock back. A pump's figures change with each child that it reaps. */
static const char follow_output[] =
    "read x </proc/$o/stat; read y </proc/$e/stat; [ $l = " LAST_OUTPUT_TICKS " ] ||\n"
    "[ \"$x$y\" = \"$c\" -a ! -e /proc/$o/fd/8 -a ! -e /proc/$e/fd/8 ] || i=0; c=$x$y\n";

/* Sets $p to the script's session, $was to its first `stat`, and $w to the wrapper; or fails. */
static const char find_run[] =
    "find_run() { p= was= w=\n"
    "for d in $a; do { read p was; read w; } <$d/pid; [ \"$p\" ] && return; done\n"
    "set -- $(cat /proc/[0-9]*/environ | tr '\\0' '\\n' | grep \"^" TAG "=$n \")\n"
    "p=$2 w=$3; [ \"$p\" ]; }\n";

/*
 * A directory with no process is removed later: it may have to keep a late wrapper from starting,
 * or its wrapper may be starting, or may have just ended. A late wrapper or upload ends the wait.
 *
 * The start time guards against a process id that was reused after the guest restarted. The
 * session's other groups are those of `timeout`, or of a shell with job control.
 */
static const char kill_format[] =
    "k=; for d in $a; do true >$d/killed; [ -d $d ] && k=${k:-$d}; done\n"
    "find_run || { [ \"$k\" ] && setsid sh -c 'i=0; while [ -d $0 -a ! -e $0.sh -a $i -lt %d ]; do"
    " sleep 1; i=$((i + 1)); done; rm -rf $0.sh \"$@\"' $k $a </dev/null >/dev/null & exit 0; }\n"
    "born() { set -f; set -- ${1##*) }; echo ${20}; }\n"
    "[ \"$was\" ] && read now </proc/$p/stat &&"
    " [ \"$(born \"$now\")\" != \"$(born \"$was\")\" ] || {\n"
    "kill -URG $w; kill -9 -$p; for f in /proc/[0-9]*/stat; do\n"
    "read now <$f && set -- ${now##*) } && [ $4 = $p ] && kill -9 -$3\n"
    "done; }\n";

static char *base64_of(const char *text) {
    return g_base64_encode((const guchar *)text, strlen(text));
}

static void append_pump(GString *out, const char *token) {
    g_autofree char *mark = wrapper_end_mark(token);
    g_autofree char *unit = g_strndup(mark, strcspn(mark, "."));
    g_autofree char *encoded_mark = base64_of(mark), *encoded_unit = base64_of(unit);
    g_string_append_printf(out, pump_format, encoded_mark, encoded_unit, WRAPPER_MARK_DIGITS,
                           token);
}

static void append_words(GString *out, char *const *words) {
    for (; *words; words++)
        text_append_shell_word(g_string_append_c(out, ' '), *words);
}

static void append_run(GString *out, const char *script, const struct wrapper_plan *plan) {
    g_autoptr(GString) words = g_string_new(NULL);
    g_auto(GStrv) variables = script_variables(plan->assignments);
    g_auto(GStrv) command = script_command(script, plan->assignments, plan->directory);
    append_words(words, variables);
    append_words(words, command);
    /* No line of a value may begin like the END: dash would lose a byte of even a near miss. */
    g_string_replace(words, "\n", "\n''", 0);
    g_string_append_printf(out, run_format, words->str);
}

char *wrapper_script(const char *token, const struct wrapper_plan *plan) {
    g_autoptr(GString) clean = script_clean(plan->script);
    g_autofree char *encoded = g_base64_encode((const guchar *)clean->str, clean->len);
    g_autofree char *input_path = plan->input_token ? wrapper_upload_path(plan->input_token) : NULL;
    g_autofree char *input = input_path ? g_strdup_printf("exec 7<%1$s; rm -f %1$s", input_path)
                                        : g_strdup("exec 7</dev/null");
    GString *out = g_string_new(NULL);
    g_string_printf(out, opening_format, input, token, encoded);
    append_pump(out, token);
    append_run(out, clean->str, plan);
    g_string_append_printf(out, main_format, plan->is_pipe ? PIPE_SILENCE_TICKS : LAST_OUTPUT_TICKS,
                           plan->heartbeat_sec, plan->is_pipe ? follow_output : "");
    return g_string_free(out, FALSE);
}

char *wrapper_upload_path(const char *token) {
    return g_strdup_printf("/tmp/.miosafs-%s.sh", token);
}

char *wrapper_kill_script(const char *token, int bar_sec, bool may_run) {
    GString *script = g_string_new(NULL);
    g_string_printf(script, DIRECTORIES "exec 2>/dev/null\nrm -f /tmp/$n.sh\n", token);
    if (may_run && bar_sec > 0)
        g_string_append(script, "for d in $a; do mkdir -m 700 $d || [ -d $d ] && break; done\n");
    if (may_run)
        g_string_append_printf(g_string_append(script, find_run), kill_format,
                               bar_sec > 0 ? bar_sec : STARTING_S);
    return g_string_free(g_string_append(script, "rm -rf $a; exit 0\n"), FALSE);
}

char *wrapper_signal_script(const char *token, int number) {
    return g_strdup_printf(DIRECTORIES "exec 2>/dev/null\n%s"
                                       "find_run && { kill -URG $w; kill -%d -$p; }; exit 0\n",
                           token, find_run, number);
}
