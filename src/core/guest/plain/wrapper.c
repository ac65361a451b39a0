#include "miosafs/core/guest/plain/wrapper.h"

#include "miosafs/base/text.h"
#include "miosafs/core/guest/script.h"

#include <string.h>

/* The base64 of the largest pipe. */
#define RECORD_MAX (1536 * 1024)
#define CONTROL_MAX 16
#define NOISE_MAX 200
#define MARK_DIGITS 16
#define STARTING_S 10

/*
 * Output goes through FIFOs, which background children may hold open for ever, so the wrapper
 * ends each stream with a mark. The mark is three copies of 18 bytes at the three alignments, so
 * the pump finds one of them in its base64. It is written at once, and dd reads a whole pipe, so
 * it is never split. Its control bytes keep `ps` from printing it. Children such
 * as the tee of `exec > >(tee log)` get a second to finish before the mark.
 *
 * Scripts end processes by name. So the wrapper is a here-document, which no command line shows,
 * and its heartbeat outlives its `sleep`.
 */
static const char wrapper_format[] =
    "exec sh <<'END'\n{\n"
    "%s\n"
    "d=/tmp/.miosafs-%s\n"
    "mkdir -m 700 $d || { rm -rf $d; exit 125; }\n"
    "for t in dd tr env setsid; do command -v $t >/dev/null ||"
    " { echo \"$t is missing\" >&2; rm -rf $d; exit 125; }; done\n"
    "mkfifo $d/1 $d/2 && printf %%s %s | base64 -d >$d/cmd &&"
    " { cd /workspace 2>/dev/null || { mkdir -p /workspace && cd /workspace; }; } ||"
    " { rm -rf $d; exit 125; }\n"
    "pump() {\n"
    "while b=$(dd bs=1048576 count=1 2>/dev/null | base64 | tr -d '\\n'); [ -n \"$b\" ]; do\n"
    "printf '<%%s>\\n' \"$b\"; case $b in *%s*) break;; esac\n"
    "done\n"
    "exec 3<&0 >/dev/null 2>&1; setsid cat <&3 &\n"
    "}\n"
    "pump <$d/1 & o=$!\n"
    "pump <$d/2 >&2 & e=$!\n"
    "exec 2>/dev/null\n"
    "{ trap 'kill -9 $!; exit' TERM; while sleep %" G_GINT64_FORMAT " >/dev/null &\n"
    "wait $! || [ $? -gt 128 ]; do echo . || exit; done; } & h=$!\n"
    "exec 5>$d/1 6>$d/2\n"
    "echo '{start}'\n"
    "setsid sh -c 'read s </proc/$$/stat; echo \"$$ $s\" >$0/pid; [ -e $0/killed ] && exit 137;"
    " exec env \"$@\" <&7 >&5 2>&6 5>&- 6>&- 7<&-' $d %s $d/cmd\n"
    "s=$?; m='\\001%.*s\\002'\n"
    "read p x <$d/pid; i=0\n"
    "while [ $i -lt 20 ] && kill -0 -$p && sleep 0.05; do i=$((i + 1)); done\n"
    "printf \"$m.$m.$m\" >&5; printf \"$m.$m.$m\" >&6\n"
    "wait $o $e; kill $h; rm -rf $d; echo \"{exit $s}\"\n"
    "} </dev/null\nEND\nexit\n";

/*
 * A directory in its place keeps a late wrapper from starting. That, or a late upload, ends it. One
 * with no process id is removed later too: its wrapper may be starting, or may have just ended.
 */
static const char remove_later_format[] =
    "later() { setsid sh -c 'i=0; while [ -d $0 -a ! -e $0.sh -a $i -lt %d ]; do sleep 1;"
    " i=$((i + 1)); done; rm -rf $0 $0.sh' $d </dev/null >/dev/null & exit; }\n";

/*
 * The start time guards against a process id that was reused after the guest restarted. The
 * session's other groups are those of `timeout`, or of a shell with job control.
 */
static const char kill_processes[] =
    "[ -d $d ] || exit 0\n"
    "true >$d/killed\n"
    "read p was <$d/pid || later\n"
    "born() { set -f; set -- ${1##*) }; echo ${20}; }\n"
    "read now </proc/$p/stat && [ \"$(born \"$now\")\" != \"$(born \"$was\")\" ] || {\n"
    "kill -9 -$p; for f in /proc/[0-9]*/stat; do\n"
    "read now <$f && set -- ${now##*) } && [ $4 = $p ] && kill -9 -$3\n"
    "done; }\n";

static char *mark_unit(const char *token) {
    return g_strdup_printf("\001%.*s\002", MARK_DIGITS, token);
}

char *wrapper_script(const char *token, GBytes *script, char *const *assignments,
                     int64_t heartbeat_sec, const char *input_token) {
    g_autoptr(GString) clean = script_clean(script);
    g_autoptr(GString) words = g_string_new(NULL);
    for (char *const *assignment = assignments; *assignment; assignment++) {
        text_append_shell_word(words, *assignment);
        g_string_append_c(words, ' ');
    }
    g_auto(GStrv) interpreter = script_interpreter(clean->str);
    for (char **word = interpreter; *word; word++)
        text_append_shell_word(g_string_append_c(words, ' '), *word);
    /* No line of a value may begin like the END: dash would lose a byte of even a near miss. */
    g_string_replace(words, "\n", "\n''", 0);
    g_autofree char *unit = mark_unit(token);
    g_autofree char *encoded_unit = g_base64_encode((const guchar *)unit, strlen(unit));
    g_autofree char *encoded = g_base64_encode((const guchar *)clean->str, clean->len);
    g_autofree char *input_path = input_token ? wrapper_upload_path(input_token) : NULL;
    g_autofree char *input = input_path ? g_strdup_printf("exec 7<%1$s; rm -f %1$s", input_path)
                                        : g_strdup("exec 7</dev/null");
    return g_strdup_printf(wrapper_format, input, token, encoded, encoded_unit, heartbeat_sec,
                           words->str, MARK_DIGITS, token);
}

char *wrapper_upload_path(const char *token) {
    return g_strdup_printf("/tmp/.miosafs-%s.sh", token);
}

char *wrapper_kill_script(const char *token, int bar_sec, bool may_run) {
    GString *script = g_string_new(NULL);
    g_string_printf(script, "d=/tmp/.miosafs-%s\nexec 2>/dev/null\nrm -f $d.sh\n", token);
    g_string_append_printf(script, remove_later_format, bar_sec > 0 ? bar_sec : STARTING_S);
    if (may_run && bar_sec > 0)
        g_string_append(script, "mkdir -m 700 $d && later\n");
    if (may_run)
        g_string_append(script, kill_processes);
    return g_string_free(g_string_append(script, "rm -rf $d; exit 0\n"), FALSE);
}

/* The process id is written a moment after the start is reported. */
char *wrapper_signal_script(const char *token, int number) {
    return g_strdup_printf(
        "d=/tmp/.miosafs-%s; exec 2>/dev/null\n"
        "for i in 1 2 3; do read p x <$d/pid && break; [ -d $d ] || exit 0; sleep 1; done\n"
        "[ -n \"$p\" ] && { kill -%d -$p; exit 0; }\n",
        token, number);
}

void wrapper_reader_init(struct wrapper_reader *reader, const char *token) {
    g_autofree char *unit = mark_unit(token);
    reader->end_mark = g_strjoin(".", unit, unit, unit, NULL);
    reader->noise = g_string_new(NULL);
    for (int i = 0; i < 2; i++)
        reader->streams[i].record = g_string_new(NULL);
}

void wrapper_reader_finish(struct wrapper_reader *reader) {
    g_free(reader->end_mark);
    g_string_free(reader->noise, TRUE);
    for (int i = 0; i < 2; i++)
        g_string_free(reader->streams[i].record, TRUE);
}

/* GLib would decode a record that lost or gained bytes into other bytes. */
static bool is_well_padded(const GString *record) {
    const char *padding = strchrnul(record->str, '=');
    return record->len > 0 && record->len % 4 == 0 && g_str_has_suffix("==", padding);
}

static bool take_output(struct wrapper_reader *reader, bool is_stderr) {
    struct wrapper_stream *stream = &reader->streams[is_stderr];
    if (!is_well_padded(stream->record) || stream->complete)
        return false;
    size_t size;
    const guchar *bytes = g_base64_decode_inplace(stream->record->str, &size);
    const guchar *mark = memmem(bytes, size, reader->end_mark, strlen(reader->end_mark));
    stream->complete = mark != NULL;
    if (mark)
        size = (size_t)(mark - bytes);
    if (size > 0)
        reader->output(reader->context, is_stderr, bytes, size);
    return true;
}

static void take_control(struct wrapper_reader *reader, const char *record) {
    int64_t code;
    reader->started |= g_str_equal(record, "start");
    if (g_str_has_prefix(record, "exit ") && text_to_number(record + 5, 0, 512, &code)) {
        reader->exited = true;
        reader->exit_code = (int)code;
    }
}

static bool is_base64(char byte) {
    return g_ascii_isalnum(byte) || byte == '+' || byte == '/' || byte == '=';
}

/* It explains a failure to start, so it keeps its dots, and its lines stay apart. */
static void take_noise(GString *noise, char byte) {
    bool is_blank = g_ascii_isspace(byte);
    bool follows_text = noise->len > 0 && noise->str[noise->len - 1] != ' ';
    if (noise->len < NOISE_MAX && (follows_text || !is_blank))
        g_string_append_c(noise, is_blank ? ' ' : byte);
}

static bool take_byte(struct wrapper_reader *reader, bool is_stderr, char byte) {
    struct wrapper_stream *stream = &reader->streams[is_stderr];
    bool is_filler = byte == '\n' || byte == '\r' || byte == '.';
    /* No output precedes {start} on stdout, so a `<` there is part of a greeting. */
    bool opens_output = byte == '<' && (is_stderr || reader->started);
    if (stream->place == IN_OUTPUT) {
        if (is_filler)
            return true;
        stream->place = BETWEEN_RECORDS;
        return byte == '>' && take_output(reader, is_stderr);
    }
    if (opens_output || (byte == '{' && !is_stderr)) {
        stream->place = opens_output ? IN_OUTPUT : IN_CONTROL;
        g_string_truncate(stream->record, 0);
    } else if (stream->place == BETWEEN_RECORDS) {
        take_noise(reader->noise, byte);
    } else if (byte == '}') {
        stream->place = BETWEEN_RECORDS;
        take_control(reader, stream->record->str);
    } else if (!is_filler) {
        g_string_append_c(stream->record, byte);
        if (stream->record->len > CONTROL_MAX) /* noise, such as a greeting, that held a brace */
            stream->place = BETWEEN_RECORDS;
    }
    return true;
}

bool wrapper_reader_feed(struct wrapper_reader *reader, bool is_stderr, const char *text,
                         size_t size) {
    struct wrapper_stream *stream = &reader->streams[is_stderr];
    for (size_t at = 0; at < size;) {
        size_t run = 0;
        while (stream->place == IN_OUTPUT && at + run < size && is_base64(text[at + run]))
            run++;
        if (stream->record->len + run > RECORD_MAX)
            return false;
        g_string_append_len(stream->record, text + at, (gssize)run);
        at += run;
        if (at < size && !take_byte(reader, is_stderr, text[at++]))
            return false;
    }
    return true;
}

bool wrapper_reader_is_complete(const struct wrapper_reader *reader) {
    return reader->exited && reader->streams[0].complete && reader->streams[1].complete;
}
