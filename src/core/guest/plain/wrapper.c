/* The reading of what the wrapper prints. */
#include "miosafs/core/guest/plain/wrapper.h"

#include "miosafs/base/text.h"

#include <string.h>

/* The base64 of the largest pipe. */
#define RECORD_MAX (1536 * 1024)
#define CONTROL_MAX 16
#define NOISE_MAX 200

char *wrapper_end_mark(const char *token) {
    g_autofree char *unit = g_strdup_printf("\001%.*s\002", WRAPPER_MARK_DIGITS, token);
    return g_strjoin(".", unit, unit, unit, NULL);
}

void wrapper_reader_init(struct wrapper_reader *reader, const char *token) {
    reader->end_mark = wrapper_end_mark(token);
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
    reader->left_output_open |= g_str_equal(record, "open");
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

const char *wrapper_cure_for(const char *complaint) {
    static const struct {
        const char *pattern, *cure;
    } causes[] = {
        {"open files|file descriptor|pipe call|pipe error|create pipe|error 2[34]|[0-9]: invalid "
         "arg",
         "the guest has no descriptors left: end some of its programs, or raise its ulimit -n"},
        {"allocate memory|out of memory", "the guest has no memory left: end some of its programs"},
        {"fork", "the guest can start no more processes: end some, or stop and resume the sandbox"},
        {"is missing|not found", "install it in the guest, which needs base64, dd, env and setsid"},
        {"no space|quota", "the guest has no room: remove some of its files"},
        {"/workspace", "the guest needs /workspace, as a directory that its user may enter"},
        {"/proc/", "mount /proc in the guest"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
        if (g_regex_match_simple(causes[i].pattern, complaint, G_REGEX_CASELESS | G_REGEX_RAW, 0))
            return causes[i].cure;
    }
    return NULL;
}
