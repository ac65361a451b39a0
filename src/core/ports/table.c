/* `ports`: what listens, what is forwarded and what is published. */
#include "miosafs/base/text.h"
#include "miosafs/core/guest/reports.h"
#include "miosafs/core/metrics/table_query.h"
#include "ports_private.h"

#include <errno.h>

struct port_row {
    int port, local;
    const char *process;
    const struct api_preview *preview;
};

static struct port_row *row_of(GArray *rows, int port) {
    for (guint i = 0; i < rows->len; i++) {
        if (g_array_index(rows, struct port_row, i).port == port)
            return &g_array_index(rows, struct port_row, i);
    }
    g_array_append_vals(rows, &(struct port_row){.port = port}, 1);
    return &g_array_index(rows, struct port_row, rows->len - 1);
}

static int by_port(const void *left, const void *right) {
    return ((const struct port_row *)left)->port - ((const struct port_row *)right)->port;
}

static GArray *gather(const struct table_query *query, const GArray *previews) {
    struct sandbox *sandbox = query->pass.sandbox;
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct port_row));
    g_autoptr(GArray) forwards = g_array_new(FALSE, FALSE, sizeof(struct forwarded_port));
    for (guint i = 0; query->rows && i < query->rows->len; i++) {
        const struct api_listener *listener = &g_array_index(query->rows, struct api_listener, i);
        if (*listener->process)
            row_of(rows, listener->port)->process = listener->process;
        else if (!sandbox_is_local(sandbox)) /* there it is this machine's own */
            row_of(rows, listener->port);
    }
    forwards_list(sandbox, forwards);
    for (guint i = 0; i < forwards->len; i++) {
        struct forwarded_port forward = g_array_index(forwards, struct forwarded_port, i);
        row_of(rows, forward.port)->local = forward.local;
    }
    /* Each of a port's previews gets a row, so that a private one hides no public one. */
    for (guint i = 0; previews && i < previews->len; i++) {
        const struct api_preview *preview = &g_array_index(previews, struct api_preview, i);
        struct port_row *row = row_of(rows, preview->port);
        if (row->preview)
            g_array_append_vals(
                rows, &(struct port_row){row->port, row->local, row->process, preview}, 1);
        else
            row->preview = preview;
    }
    g_array_sort(rows, by_port);
    return rows;
}

static GBytes *format(const struct table_query *query, const GArray *previews) {
    g_autoptr(GArray) rows = gather(query, previews);
    GString *out = g_string_new("port\tprocess\tlocal\turl\tvisibility\n");
    for (guint i = 0; i < rows->len; i++) {
        const struct port_row *row = &g_array_index(rows, struct port_row, i);
        text_append_cell(out, text_of_amount(row->port, 0).text);
        text_append_cell(out, row->process);
        text_append_cell(out, text_of_amount(row->local ? row->local : -1, 0).text);
        text_append_cell(out, row->preview ? row->preview->url : NULL);
        text_append_cell(out, row->preview ? row->preview->visibility : NULL);
        g_string_append_c(out, '\n');
    }
    return g_string_free_to_bytes(out);
}

static bool is_failure(const struct table_query *query, const struct api_result *result,
                       const char *missing) {
    struct fault note;
    if (!api_result_is_unsupported(result))
        return result->fault != NULL;
    fault_set(&note, 0, result->fault->cure, "%s is left out: %s", missing, result->fault->cause);
    sandbox_report(query->pass.sandbox, "ports", &note);
    return false;
}

static void on_previews(void *context, struct api_result *result) {
    table_query_finish(context, result->rows,
                       is_failure(context, result, "what is published") ? result->fault : NULL);
}

static void ask_for_previews(struct table_query *query) {
    const struct sandbox *sandbox = query->pass.sandbox;
    if (sandbox_is_local(sandbox) || sandbox->phase == SANDBOX_GONE)
        table_query_finish(query, NULL, NULL);
    else
        api_list_previews(sandbox->account->api, sandbox->facts->id,
                          &(struct api_terms){.done = on_previews, .context = query});
}

static void on_service_answered(void *context, struct api_result *result) {
    struct table_query *query = context;
    query->rows = g_steal_pointer(&result->rows);
    if (result->fault && result->fault->code == ESTALE && !query->has_rechecked) {
        query->has_rechecked = true;
        gate_enter(&query->pass);
    } else if (result->fault && result->fault->code != EHOSTDOWN &&
               is_failure(query, result, "what listens")) {
        struct fault fault = *result->fault;
        fault.code = fault.code == ESTALE ? EBUSY : fault.code;
        table_query_finish(query, NULL, &fault);
    } else {
        ask_for_previews(query);
    }
}

static void on_guest_answered(struct table_query *query) {
    if (query->rows)
        ask_for_previews(query);
    else
        gate_enter(&query->pass);
}

static bool may_ask(void *context, struct fault *fault) {
    return gate_is_still_open(&((struct table_query *)context)->pass, fault);
}

static void on_gate_passed(struct gate_pass *pass, const struct fault *fault) {
    struct table_query *query = CONTAINER_OF(pass, struct table_query, pass);
    if (pass->is_shut)
        ask_for_previews(query);
    else if (fault)
        table_query_finish(query, NULL, fault);
    else
        api_list_listeners(pass->sandbox->account->api, pass->sandbox->facts->id,
                           &(struct api_terms){on_service_answered, query, .may_send = may_ask});
}

void ports_list(struct sandbox *sandbox, bool may_ask_guest, struct bytes_waiter *waiter) {
    static const struct table_source source = {"listeners", reports_parse_listeners,
                                               on_guest_answered, on_gate_passed, format};
    table_query_start(&source, sandbox, may_ask_guest, waiter);
}
