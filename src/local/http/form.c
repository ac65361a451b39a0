#include "miosafs/local/http/form.h"

#include "miosafs/local/limits.h"

#include <glib.h>
#include <string.h>

enum http_form_stage {
    STAGE_CONTENT, /* of a field, or of the preamble */
    STAGE_HEADERS, /* just past a delimiter */
    STAGE_WHOLE,
    STAGE_FAILED,
};

struct http_form {
    form_reader *reader;
    void *context;
    char *delimiter;
    enum http_form_stage stage;
    GString *pending; /* between feeds, unfinished headers or what may begin a delimiter */
    char *name;       /* NULL in the preamble */
    uint64_t offset;
};

/* The first group of the first match, or NULL. */
static char *capture(const char *pattern, const char *text, size_t length) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    bool found = g_regex_match_full(regex, text, (gssize)length, 0, 0, &match, NULL);
    return found ? g_match_info_fetch(match, 1) : NULL;
}

struct http_form *form_create(const char *content_type, form_reader *reader, void *context) {
    if (!content_type)
        return NULL;
    g_autofree char *boundary =
        capture("^multipart/form-data\\b.*?;\\s*boundary=(?|\"([^\"]+)\"|([^\";\\s]+))",
                content_type, strlen(content_type));
    if (!boundary)
        return NULL;
    struct http_form *form = g_new(struct http_form, 1);
    /* The line end makes the first delimiter look like the others. */
    *form = (struct http_form){.reader = reader,
                               .context = context,
                               .delimiter = g_strconcat("\r\n--", boundary, NULL),
                               .pending = g_string_new("\r\n")};
    return form;
}

void form_destroy(struct http_form *form) {
    g_string_free(form->pending, TRUE);
    g_free(form->delimiter);
    g_free(form->name);
    g_free(form);
}

/* These two return how many bytes they took; 0 if they need more. */
static size_t take_content(struct http_form *form, const char *bytes, size_t length) {
    size_t delimiter_length = strlen(form->delimiter);
    const char *end = memmem(bytes, length, form->delimiter, delimiter_length);
    size_t content = end ? (size_t)(end - bytes) : length - MIN(length, delimiter_length - 1);
    if (end)
        form->stage = STAGE_HEADERS;
    if (form->name && (content > 0 || (end && form->offset == 0)) &&
        !form->reader(form->context, form->name, form->offset, bytes, content))
        form->stage = STAGE_FAILED;
    form->offset += content;
    return end ? content + delimiter_length : content;
}

static size_t take_headers(struct http_form *form, const char *bytes, size_t length) {
    if (length >= 2 && memcmp(bytes, "--", 2) == 0) {
        form->stage = STAGE_WHOLE;
        return 2;
    }
    const char *end = memmem(bytes, MIN(length, MAX_FIELD_HEADER_BYTES), "\r\n\r\n", 4);
    if (!end) {
        if (length >= MAX_FIELD_HEADER_BYTES)
            form->stage = STAGE_FAILED;
        return 0;
    }
    g_free(form->name);
    /* Quoted text is skipped whole, as a file's name may hold `; name=`. */
    form->name =
        capture("\\ncontent-disposition:(?:[^\"\\n]|\"[^\"]*\")*?;\\s*name=\"?([^\";\\r]*)", bytes,
                (size_t)(end - bytes));
    form->offset = 0;
    form->stage = form->name ? STAGE_CONTENT : STAGE_FAILED;
    return (size_t)(end - bytes) + 4;
}

bool form_feed(struct http_form *form, const char *bytes, size_t length) {
    GString *pending = g_string_append_len(form->pending, bytes, (gssize)length);
    size_t start = 0;
    for (size_t taken = 1; taken > 0 && form->stage < STAGE_WHOLE; start += taken)
        taken = (form->stage == STAGE_CONTENT ? take_content : take_headers)(
            form, pending->str + start, pending->len - start);
    g_string_erase(pending, 0, (gssize)(form->stage < STAGE_WHOLE ? start : pending->len));
    return form->stage != STAGE_FAILED;
}

bool form_is_whole(const struct http_form *form) {
    return form->stage == STAGE_WHOLE;
}
