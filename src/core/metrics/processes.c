#include "miosafs/core/metrics/metrics.h"

#include "miosafs/base/text.h"
#include "miosafs/core/guest/reports.h"
#include "miosafs/core/metrics/table_query.h"

static int busiest_first(const void *left_row, const void *right_row) {
    const struct api_process *left = left_row, *right = right_row;
    if (left->cpu_pct != right->cpu_pct)
        return left->cpu_pct < right->cpu_pct ? 1 : -1;
    return (left->mem_bytes < right->mem_bytes) - (left->mem_bytes > right->mem_bytes);
}

static GBytes *format(const struct table_query *query, const GArray *unused G_GNUC_UNUSED) {
    GArray *rows = query->rows;
    GString *out = g_string_new("pid\tcpu_pct\tmem_bytes\tcommand\n");
    if (rows)
        g_array_sort(rows, busiest_first);
    for (guint i = 0; rows && i < rows->len; i++) {
        const struct api_process *row = &g_array_index(rows, struct api_process, i);
        text_append_cell(out, text_of_amount((double)row->pid, 0).text);
        text_append_cell(out, text_of_amount(row->cpu_pct, 1).text);
        text_append_cell(out, text_of_amount((double)row->mem_bytes, 0).text);
        text_append_cell(out, row->command);
        g_string_append_c(out, '\n');
    }
    return g_string_free_to_bytes(out);
}

static void on_service_answered(void *context, struct api_result *result) {
    struct table_query *query = context;
    bool has_none = api_result_is_unsupported(result);
    struct fault note;
    fault_set(&note, 0, "read it while a terminal or watch/metrics is open", "%s",
              has_none ? "the service gives no list of processes"
                       : "the service's list is from an earlier time");
    if (has_none || (!result->fault && result->is_old))
        sandbox_report(query->pass.sandbox, "processes", &note);
    query->rows = g_steal_pointer(&result->rows);
    table_query_finish(query, NULL, has_none ? NULL : result->fault);
}

static void ask_service_unless_known(struct table_query *query) {
    const struct sandbox *sandbox = query->pass.sandbox;
    if (query->rows)
        table_query_finish(query, NULL, NULL);
    else
        api_list_processes(sandbox->account->api, sandbox->facts->id,
                           &(struct api_terms){.done = on_service_answered, .context = query});
}

static void on_gate_passed(struct gate_pass *pass, const struct fault *fault) {
    struct table_query *query = CONTAINER_OF(pass, struct table_query, pass);
    if (fault)
        table_query_finish(query, NULL, pass->is_shut ? NULL : fault);
    else
        ask_service_unless_known(query);
}

void processes_list(struct sandbox *sandbox, bool may_ask_guest, struct bytes_waiter *waiter) {
    static const struct table_source source = {"processes", reports_parse_processes,
                                               ask_service_unless_known, on_gate_passed, format};
    table_query_start(&source, sandbox, may_ask_guest, waiter);
}
