#include "miosafs/core/metrics/processes.h"

#include "miosafs/base/text.h"
#include "miosafs/core/guest/channel/channel.h"
#include "miosafs/core/guest/reports.h"

static int busiest_first(const void *left_row, const void *right_row) {
    const struct api_process *left = left_row, *right = right_row;
    if (left->cpu_pct != right->cpu_pct)
        return left->cpu_pct < right->cpu_pct ? 1 : -1;
    return (left->mem_bytes < right->mem_bytes) - (left->mem_bytes > right->mem_bytes);
}

static GBytes *processes_text(GArray *rows) {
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

/* A sandbox's part, which all readers share. It holds the sandbox while it asks. */
struct process_inquiry {
    struct gate_pass pass;
    bool is_asking;
    struct waitlist listed;
};

static void finish(struct process_inquiry *inquiry, GArray *rows, const struct fault *fault) {
    g_autoptr(GBytes) text = processes_text(rows);
    inquiry->is_asking = false;
    if (fault)
        waitlist_wake(&inquiry->listed, fault);
    else
        waitlist_give(&inquiry->listed, text);
    sandbox_unref(inquiry->pass.sandbox);
}

static void note(const struct process_inquiry *inquiry, const char *cause, const char *cure) {
    struct fault line;
    fault_set(&line, 0, cure, "%s", cause);
    sandbox_report(inquiry->pass.sandbox, "processes", &line);
}

static void on_service_answered(void *context, struct api_result *result) {
    static const char cure[] = "read it while a terminal or watch/metrics is open";
    bool has_none = api_result_is_unsupported(result);
    if (has_none)
        note(context, "the service gives no list of processes", cure);
    else if (!result->fault && result->is_old)
        note(context, "the service's list is from an earlier time", cure);
    finish(context, result->rows, has_none ? NULL : result->fault);
}

static void ask_service(struct process_inquiry *inquiry) {
    const struct sandbox *sandbox = inquiry->pass.sandbox;
    api_list_processes(sandbox->account->api, sandbox->facts->id,
                       &(struct api_terms){.done = on_service_answered, .context = inquiry});
}

static void on_guest_answered(void *context, struct api_result *result) {
    if (result->fault || result->exit.code != 0 || result->exit.timed_out) {
        ask_service(context);
        return;
    }
    g_autoptr(GArray) rows = reports_parse_processes(result->output);
    finish(context, rows, NULL);
}

static void on_gate_passed(struct gate_pass *pass, const struct fault *fault) {
    struct process_inquiry *inquiry = CONTAINER_OF(pass, struct process_inquiry, pass);
    if (fault)
        finish(inquiry, NULL, pass->is_shut ? NULL : fault);
    else
        ask_service(inquiry);
}

static void *create_inquiry(void *sandbox) {
    struct process_inquiry inquiry = {.pass = {sandbox, MUST_NOT_WAKE, .done = on_gate_passed}};
    return g_memdup2(&inquiry, sizeof inquiry);
}

void processes_list(struct sandbox *sandbox, bool may_ask_guest, struct bytes_waiter *waiter) {
    static const struct part_kind kind = {"processes", create_inquiry, g_free};
    struct process_inquiry *inquiry = part_get(&sandbox->parts, &kind, sandbox);
    waitlist_add(&inquiry->listed, &waiter->waiter);
    if (inquiry->is_asking)
        return;
    inquiry->is_asking = true;
    sandbox_ref(sandbox);
    if (may_ask_guest && sandbox->has_open_channel)
        channel_ask_guest(sandbox, "processes",
                          &(struct api_terms){.done = on_guest_answered, .context = inquiry});
    else
        gate_enter(&inquiry->pass);
}
