#include "miosafs/core/guest/reports.h"

#include "miosafs/base/text.h"

#include <string.h>

#define PID_MAX (4 * 1024 * 1024)
#define PERMILLE_MAX (65536 * 1000)
#define BYTES_MAX (INT64_C(1) << 58)

static bool parse_process(const char *line, void *memory) {
    struct api_process *row = memory;
    g_auto(GStrv) words = g_strsplit(line, " ", 4);
    int64_t permille;
    if (g_strv_length(words) < 4 || !text_to_number(words[0], 1, PID_MAX, &row->pid) ||
        !text_to_number(words[1], 0, PERMILLE_MAX, &permille) ||
        !text_to_number(words[2], 0, BYTES_MAX, &row->mem_bytes))
        return false;
    row->cpu_pct = (double)permille / 10;
    g_strlcpy(row->command, words[3], sizeof row->command);
    return true;
}

static bool parse_listener(const char *line, void *memory) {
    struct api_listener *row = memory;
    g_auto(GStrv) words = g_strsplit(line, " ", 2);
    int64_t port;
    if (g_strv_length(words) < 2 || !text_to_number(words[0], 1, UINT16_MAX, &port))
        return false;
    row->port = (int)port;
    g_strlcpy(row->process, words[1], sizeof row->process);
    return true;
}

static GArray *parse(GBytes *output, guint row_size, bool (*parse_row)(const char *, void *)) {
    GArray *rows = g_array_new(FALSE, FALSE, row_size);
    g_autofree void *row = g_malloc0(row_size);
    size_t size;
    const char *text = g_bytes_get_data(output, &size);
    for (const char *end;
         size > 0 && rows->len < API_ROWS_MAX && (end = memchr(text, '\n', size));) {
        g_autofree char *line = g_strndup(text, (size_t)(end - text));
        if (parse_row(line, row))
            g_array_append_vals(rows, row, 1);
        size -= (size_t)(end + 1 - text);
        text = end + 1;
    }
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it overlooks g_autofree */
    return rows;
}

GArray *reports_parse_processes(GBytes *text) {
    return parse(text, sizeof(struct api_process), parse_process);
}

GArray *reports_parse_listeners(GBytes *text) {
    return parse(text, sizeof(struct api_listener), parse_listener);
}
