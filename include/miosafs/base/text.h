/* The formats that every file shares. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Editors on Windows put this before UTF-8 text. */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* False for a control or line-breaking character. */
bool text_is_plain(gunichar character);

/* Appends foreign text as valid UTF-8, with a space for each character that is not plain. */
void text_append_plain(GString *out, const char *text);

/* Appends the line `key value`, with the value made plain. */
void text_append_field(GString *out, const char *key, const char *value_format, ...)
    G_GNUC_PRINTF(3, 4);

/* Appends a cell to a table's row, made plain: after a tab unless it is the first; `-` for none. */
void text_append_cell(GString *out, const char *text);

/* A copy without the quotes round it, if any, which no shell has taken off. The caller frees it. */
char *text_without_quotes(const char *text);

/* A figure with that many decimals, or with as many as it has (up to 6); empty for NAN. */
#define ANY_DECIMALS (-1)
struct figure_text {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
};
struct figure_text text_of_figure(double figure, int decimals);

/* The same, and empty for a negative one. */
struct figure_text text_of_amount(double amount, int decimals);

/* RFC 3339 in UTC, to the second. */
struct time_text {
    char text[32];
};
struct time_text text_of_time(int64_t unix_seconds);

/* A whole decimal number within [min, max], and nothing else. */
bool text_to_number(const char *text, int64_t min, int64_t max, int64_t *number);

/* 32 random hex digits, for idempotency keys and file names. The caller frees it. */
char *text_random_token(void);

/* A random id that is not 0; and an id as 16 hex digits, and back. */
uint64_t text_random_id(void);
struct id_text {
    char text[17];
};
struct id_text text_of_id(uint64_t id);
bool text_to_id(const char *text, uint64_t *id);

/* Appends `word` so that a POSIX shell reads it back as one literal word. */
void text_append_shell_word(GString *out, const char *word);
