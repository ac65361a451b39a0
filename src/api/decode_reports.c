/* What the service reports beside the sandboxes themselves. */
#include "json.h"
#include "miosafs/api/decode.h"

#define FIGURE_MAX 1e18
/* The service gives no more, and does not say if there were. */
#define SPENDING_ROWS_MAX 1000

static double figure_member(const json_t *object, const char *key, double least) {
    const json_t *member = json_object_get(object, key);
    double value = json_number_value(member);
    return json_is_number(member) && value >= least && value < FIGURE_MAX ? value : NAN;
}

bool decode_usage(const char *body, size_t size, struct api_result *result) {
    json_auto_t *reply = parse_json(body, size);
    const json_t *object = unwrap(reply);
    const char *state = string_member(object, "state");
    bool sleeps = g_strcmp0(state, "paused") == 0 || g_strcmp0(state, "stopped") == 0;
    result->usage = (struct api_usage){
        .runtime_sec = figure_member(object, "runtime_sec", 0),
        .cost_cents = figure_member(object, "estimated_cost_cents", 0),
        .rate_cents_per_hour = figure_member(
            object, sleeps ? "paused_rate_cents_per_hour" : "billing_rate_cents_per_hour", 0),
        .network_in_bytes = figure_member(object, "network_ingress_bytes", 0),
        .network_out_bytes = figure_member(object, "network_egress_bytes", 0),
        .credit_cents = NAN,
        .running_rate_cents_per_hour = figure_member(object, "billing_rate_cents_per_hour", 0),
    };
    return json_is_object(reply) && (state || !json_object_get(object, "state"));
}

bool decode_credit(const char *body, size_t size, struct api_result *result) {
    json_auto_t *reply = parse_json(body, size);
    result->usage = API_USAGE_UNKNOWN;
    result->usage.credit_cents = figure_member(unwrap(reply), "balance_credits", -FIGURE_MAX);
    return json_is_object(reply);
}

static double cents_of(const json_t *row) {
    double cents = figure_member(row, "credit_cents", 0);
    return isnan(cents) ? 100 * figure_member(row, "total_usd", 0) : cents;
}

/* The sum is unknown with no row, with rows left out, or with one that has no figure. */
bool decode_spending(const char *body, size_t size, struct api_result *result) {
    json_auto_t *reply = parse_json(body, size);
    const json_t *rows = json_object_get(unwrap(reply), "results");
    if (!rows)
        rows = json_object_get(reply, "data");
    size_t count = json_array_size(rows);
    double sum = count > 0 && count < SPENDING_ROWS_MAX ? 0 : NAN;
    for (size_t i = 0; i < count; i++)
        sum += cents_of(json_array_get(rows, i));
    result->usage = API_USAGE_UNKNOWN;
    result->usage.cost_cents = sum < FIGURE_MAX ? sum : NAN;
    return json_is_object(reply);
}

bool decode_processes(const char *body, size_t size, struct api_result *result) {
    json_auto_t *reply = parse_json(body, size);
    const json_t *rows = json_object_get(unwrap(reply), "processes");
    result->is_old = flag_member(unwrap(reply), "live") == 0;
    result->rows = g_array_new(FALSE, FALSE, sizeof(struct api_process));
    for (size_t i = 0; i < MIN(json_array_size(rows), API_ROWS_MAX); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *command = string_member(row, "command");
        int64_t resident_kib = count_member(row, "rss_kb");
        double cpu_pct = figure_member(row, "cpu_percent", 0);
        struct api_process process = {whole_member(row, "pid"),
                                      resident_kib < 0 ? -1 : resident_kib * 1024,
                                      .cpu_pct = isnan(cpu_pct) ? -1 : cpu_pct};
        g_strlcpy(process.command, command ? command : "", sizeof process.command);
        if (process.pid > 0)
            g_array_append_val(result->rows, process);
    }
    return json_is_array(rows) && (result->rows->len > 0 || json_array_size(rows) == 0);
}

/* One that is too long is left out, as a part of a name or a URL would be another. */
#define COPY_MEMBER(field, object, key) copy_member((field), sizeof(field), (object), (key))
static void copy_member(char *field, size_t size, const json_t *object, const char *key) {
    const char *text = string_member(object, key);
    g_strlcpy(field, text && strlen(text) < size ? text : "", size);
}

static int port_member(const json_t *object) {
    int64_t port = whole_member(object, "port");
    return port > 0 && port <= UINT16_MAX ? (int)port : 0;
}

bool decode_listeners(const char *body, size_t size, struct api_result *result) {
    json_auto_t *reply = parse_json(body, size);
    const json_t *rows = json_object_get(unwrap(reply), "ports");
    bool is_valid = json_is_array(rows);
    result->rows = g_array_new(FALSE, FALSE, sizeof(struct api_listener));
    for (size_t i = 0; i < MIN(json_array_size(rows), API_ROWS_MAX); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *protocol = string_member(row, "protocol");
        struct api_listener listener = {.port = port_member(row)};
        COPY_MEMBER(listener.process, json_object_get(row, "process"), "name");
        is_valid &= listener.port > 0;
        if (!protocol || g_ascii_strncasecmp(protocol, "udp", 3) != 0)
            g_array_append_val(result->rows, listener);
    }
    return is_valid;
}

/* A new reference to the rows, wherever they are; a lone object is one row. */
static json_t *rows_of(json_t *reply, const char *key) {
    json_t *object = (json_t *)unwrap(reply);
    json_t *places[] = {reply, json_object_get(reply, "data"), json_object_get(object, key),
                        json_object_get(object, "items")};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        if (json_is_array(places[i]))
            return json_incref(places[i]);
    }
    return json_pack("[O?]", object);
}

bool decode_previews(const char *body, size_t size, struct api_result *result) {
    static const char *const over[] = {"expired", "deleted", NULL};
    json_auto_t *reply = parse_json(body, size);
    json_auto_t *rows = rows_of(reply, "previews");
    result->rows = g_array_new(FALSE, FALSE, sizeof(struct api_preview));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *state = string_member(row, "state");
        struct api_preview preview = {.port = port_member(row)};
        COPY_MEMBER(preview.id, row, "id");
        COPY_MEMBER(preview.url, row, "url");
        COPY_MEMBER(preview.visibility, row, "visibility");
        if (state && g_strv_contains(over, state))
            continue;
        if (!is_plain_id(preview.id) || !preview.port || result->rows->len == API_ROWS_MAX)
            return false;
        g_array_append_val(result->rows, preview);
    }
    return true;
}

bool decode_snapshots(const char *body, size_t size, struct api_result *result) {
    json_auto_t *reply = parse_json(body, size);
    json_auto_t *rows = rows_of(reply, "snapshots");
    result->rows = g_array_new(FALSE, FALSE, sizeof(struct api_snapshot));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        struct api_snapshot snapshot;
        COPY_MEMBER(snapshot.id, row, "id");
        COPY_MEMBER(snapshot.name, row, "comment");
        COPY_MEMBER(snapshot.state, row, json_object_get(row, "status") ? "status" : "state");
        COPY_MEMBER(snapshot.created_at, row, "created_at");
        COPY_MEMBER(snapshot.expires_at, row, "expires_at");
        if (g_str_equal(snapshot.state, "deleted"))
            continue;
        if (!is_plain_id(snapshot.id) || result->rows->len == API_ROWS_MAX)
            return false;
        g_array_append_val(result->rows, snapshot);
    }
    return true;
}

char *decode_account_event(const char *data, size_t size) {
    json_auto_t *event = parse_json(data, size);
    const char *id = string_member(unwrap(event), "id");
    return is_plain_id(id) ? g_strdup(id) : NULL;
}
