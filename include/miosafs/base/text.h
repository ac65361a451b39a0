/* The formats that every file shares. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Editors on Windows put this before UTF-8 text. */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Appends foreign text as valid UTF-8, with a space for each control or line-breaking character. */
void text_append_plain(GString *out, const char *text);

/* Appends the line `key value`, with the value made plain. */
void text_append_field(GString *out, const char *key, const char *value_format, ...)
    G_GNUC_PRINTF(3, 4);

/* RFC 3339 in UTC, to the second. */
struct time_text {
    char text[32];
};
struct time_text text_of_time(int64_t unix_seconds);

/* A whole decimal number within [min, max], and nothing else. */
bool text_to_number(const char *text, int64_t min, int64_t max, int64_t *number);

/* 32 random hex digits, for idempotency keys and file names. The caller frees it. */
char *text_random_token(void);

/* Appends `word` so that a POSIX shell reads it back as one literal word. */
void text_append_shell_word(GString *out, const char *word);
