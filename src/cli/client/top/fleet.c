#include "fleet.h"

#include "miosafs/cli/client/client.h"

#include <math.h>

#define FIELDS_MAX 64
#define FIGURE_MAX 1e15

static const struct top_usage no_usage = {NAN, NAN, NAN, NAN, NAN, NAN};

void top_fleet_init(struct top_fleet *fleet, const char *mount) {
    *fleet = (struct top_fleet){
        .mount = g_strdup(mount),
        .rows = g_ptr_array_new_with_free_func(top_row_unref),
        .usage = no_usage,
    };
}

static void finish_row(void *row) {
    g_free(((struct top_row *)row)->directory);
}

void top_row_unref(void *row) {
    g_rc_box_release_full(row, finish_row);
}

bool top_row_is_running(const struct top_row *row) {
    return row->is_listed && g_str_equal(row->state, "running");
}

const char *top_row_state(const struct top_row *row) {
    return row->pending ? row->pending->state : row->state;
}

static double figure(const char *text, double min, double max) {
    char *end;
    double number = g_ascii_strtod(text, &end);
    return end != text && !*end && number >= min && number <= max ? number : NAN;
}

static void copy_text(char *to, size_t room, const char *text) {
    g_autofree char *valid = g_utf8_make_valid(*text ? text : "-", -1);
    const char *end;
    g_strlcpy(to, valid, room);
    g_utf8_validate(to, -1, &end);
    to[end - to] = '\0';
}

static const char *field(char **header, char **fields, const char *name) {
    for (; *header && *fields; header++, fields++) {
        if (g_str_equal(*header, name))
            return *fields;
    }
    return "";
}

static struct top_row *create_row(struct top_fleet *fleet, const char *id) {
    struct top_row *row = g_rc_box_new0(struct top_row);
    row->fleet = fleet;
    row->directory = g_build_filename(fleet->mount, id, NULL);
    g_strlcpy(row->id, id, sizeof row->id);
    memset(row->history, TOP_NO_SAMPLE, sizeof row->history);
    row->usage = no_usage;
    row->feed = -1;
    return row;
}

/* Seconds in which no table came are gaps. */
static void record(guint8 *history, double percent, size_t seconds) {
    memmove(history, history + seconds, TOP_HISTORY - seconds);
    memset(history + TOP_HISTORY - seconds, TOP_NO_SAMPLE, seconds);
    history[TOP_HISTORY - 1] = isnan(percent) ? TOP_NO_SAMPLE : (guint8)percent;
}

static void update_row(struct top_row *row, char **header, char **fields, size_t seconds) {
    static const char *const gauges[] = {"cpu_pct", "mem_pct", "disk_pct"};
    char state[sizeof row->state];
    copy_text(state, sizeof state, field(header, fields, "state"));
    if (!g_str_equal(state, row->state))
        row->usage_read.due_at = row->feed_call.due_at = 0;
    g_strlcpy(row->state, state, sizeof row->state);
    copy_text(row->name, sizeof row->name, field(header, fields, "name"));
    copy_text(row->size, sizeof row->size, field(header, fields, "size"));
    copy_text(row->health, sizeof row->health, field(header, fields, "health"));
    row->left_sec = figure(field(header, fields, "timeout_remaining_sec"), 0, FIGURE_MAX);
    for (size_t gauge = 0; gauge < TOP_GAUGES; gauge++) {
        row->percent[gauge] = figure(field(header, fields, gauges[gauge]), 0, 100);
        record(row->history[gauge], row->percent[gauge], seconds);
    }
    row->is_listed = true;
}

/* It becomes part of a path. */
static bool is_safe_id(const char *id) {
    return *id && *id != '.' && !strchr(id, '/') && strlen(id) < sizeof(struct top_row){0}.id &&
           g_str_is_ascii(id);
}

GPtrArray *top_fleet_take_table(struct top_fleet *fleet, const char *text, gint64 now) {
    GPtrArray *old = fleet->rows;
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < old->len; i++) {
        struct top_row *row = old->pdata[i];
        row->is_listed = false;
        g_hash_table_insert(known, row->id, row);
    }
    size_t seconds = (size_t)MIN((now - fleet->listed_at + 500) / 1000, TOP_HISTORY);
    fleet->rows = g_ptr_array_new_with_free_func(top_row_unref);
    g_auto(GStrv) lines = g_strsplit(text, "\n", TOP_ROWS_MAX + 2);
    g_auto(GStrv) header = g_strsplit(*lines ? *lines : "", "\t", FIELDS_MAX);
    for (size_t i = 1; *lines && lines[i] && i <= TOP_ROWS_MAX; i++) {
        g_auto(GStrv) fields = g_strsplit(lines[i], "\t", FIELDS_MAX);
        const char *id = field(header, fields, "id");
        struct top_row *row = g_hash_table_lookup(known, id);
        if (!is_safe_id(id) || (row && row->is_listed))
            continue;
        row = row ? g_rc_box_acquire(row) : create_row(fleet, id);
        g_hash_table_insert(known, row->id, row);
        g_ptr_array_add(fleet->rows, row);
        update_row(row, header, fields, seconds);
    }
    for (guint i = old->len; i-- > 0;) {
        if (((struct top_row *)old->pdata[i])->is_listed)
            g_ptr_array_remove_index_fast(old, i);
    }
    fleet->listed_at = now;
    fleet->has_changed = true;
    return old;
}

void top_fleet_take_status(struct top_fleet *fleet, const char *text) {
    copy_text(fleet->link, sizeof fleet->link, client_field(text, "link").text);
    fleet->watches_all = g_str_equal(client_field(text, "watch_all").text, "1");
    fleet->has_changed = true;
}

void top_fleet_take_usage(struct top_fleet *fleet, struct top_usage *usage, const char *text) {
    *usage = (struct top_usage){
        .cost_cents = figure(client_field(text, "cost_cents").text, 0, FIGURE_MAX),
        .rate_cents_per_hour =
            figure(client_field(text, "rate_cents_per_hour").text, 0, FIGURE_MAX),
        .credit_cents = figure(client_field(text, "credit_cents").text, -FIGURE_MAX, FIGURE_MAX),
        .runtime_sec = figure(client_field(text, "runtime_sec").text, 0, FIGURE_MAX),
        .network_in_bytes = figure(client_field(text, "network_in_bytes").text, 0, FIGURE_MAX),
        .network_out_bytes = figure(client_field(text, "network_out_bytes").text, 0, FIGURE_MAX),
    };
    fleet->has_costs |= !isnan(usage->cost_cents) || !isnan(usage->rate_cents_per_hour) ||
                        !isnan(usage->credit_cents);
    fleet->has_changed = true;
}

void top_fleet_say(struct top_fleet *fleet, enum top_severity severity, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(fleet->message, sizeof fleet->message, format, arguments);
    va_end(arguments);
    fleet->severity = severity;
    fleet->said_at = top_now();
    fleet->has_changed = true;
}

gint64 top_now(void) {
    return g_get_monotonic_time() / 1000 + 1;
}
