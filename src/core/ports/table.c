/* `ports`: what listens, what is forwarded and what is published. */
#include "miosafs/base/text.h"
#include "miosafs/core/guest/channel/channel.h"
#include "miosafs/core/guest/reports.h"
#include "miosafs/core/ports/ports.h"
#include "ports_private.h"

#include <errno.h>

/* A sandbox's part, which all readers share. It holds the sandbox while it asks. */
struct port_inquiry {
    struct gate_pass pass;
    bool is_asking, has_rechecked;
    GArray *listeners; /* or NULL */
    struct waitlist listed;
};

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

static GArray *gather(const struct port_inquiry *inquiry, const GArray *previews) {
    const struct sandbox *sandbox = inquiry->pass.sandbox;
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct port_row));
    g_autoptr(GArray) forwards = g_array_new(FALSE, FALSE, sizeof(struct forwarded_port));
    for (guint i = 0; inquiry->listeners && i < inquiry->listeners->len; i++) {
        const struct api_listener *listener =
            &g_array_index(inquiry->listeners, struct api_listener, i);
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

static GBytes *table_text(const struct port_inquiry *inquiry, const GArray *previews) {
    g_autoptr(GArray) rows = gather(inquiry, previews);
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

static void finish(struct port_inquiry *inquiry, const GArray *previews,
                   const struct fault *fault) {
    g_autoptr(GBytes) text = fault ? NULL : table_text(inquiry, previews);
    g_clear_pointer(&inquiry->listeners, g_array_unref);
    inquiry->is_asking = false;
    if (fault)
        waitlist_wake(&inquiry->listed, fault);
    else
        waitlist_give(&inquiry->listed, text);
    sandbox_unref(inquiry->pass.sandbox);
}

static bool is_failure(const struct port_inquiry *inquiry, const struct api_result *result,
                       const char *missing) {
    struct fault note;
    if (!api_result_is_unsupported(result))
        return result->fault != NULL;
    fault_set(&note, 0, result->fault->cure, "%s is left out: %s", missing, result->fault->cause);
    sandbox_report(inquiry->pass.sandbox, "ports", &note);
    return false;
}

static void on_previews(void *context, struct api_result *result) {
    finish(context, result->rows,
           is_failure(context, result, "what is published") ? result->fault : NULL);
}

static void ask_for_previews(struct port_inquiry *inquiry) {
    const struct sandbox *sandbox = inquiry->pass.sandbox;
    if (sandbox_is_local(sandbox) || sandbox->phase == SANDBOX_GONE)
        finish(inquiry, NULL, NULL);
    else
        api_list_previews(sandbox->account->api, sandbox->facts->id,
                          &(struct api_terms){.done = on_previews, .context = inquiry});
}

static void on_service_answered(void *context, struct api_result *result) {
    struct port_inquiry *inquiry = context;
    inquiry->listeners = g_steal_pointer(&result->rows);
    if (result->fault && result->fault->code == ESTALE && !inquiry->has_rechecked) {
        inquiry->has_rechecked = true;
        gate_enter(&inquiry->pass);
    } else if (result->fault && result->fault->code != EHOSTDOWN &&
               is_failure(inquiry, result, "what listens")) {
        struct fault fault = *result->fault;
        fault.code = fault.code == ESTALE ? EBUSY : fault.code;
        finish(inquiry, NULL, &fault);
    } else {
        ask_for_previews(inquiry);
    }
}

static void on_guest_answered(void *context, struct api_result *result) {
    struct port_inquiry *inquiry = context;
    if (result->fault || result->exit.code != 0 || result->exit.timed_out) {
        gate_enter(&inquiry->pass);
        return;
    }
    inquiry->listeners = reports_parse_listeners(result->output);
    ask_for_previews(inquiry);
}

static bool may_ask(void *context, struct fault *fault) {
    return gate_is_still_open(&((struct port_inquiry *)context)->pass, fault);
}

static void on_gate_passed(struct gate_pass *pass, const struct fault *fault) {
    struct port_inquiry *inquiry = CONTAINER_OF(pass, struct port_inquiry, pass);
    if (pass->is_shut)
        ask_for_previews(inquiry);
    else if (fault)
        finish(inquiry, NULL, fault);
    else
        api_list_listeners(pass->sandbox->account->api, pass->sandbox->facts->id,
                           &(struct api_terms){on_service_answered, inquiry, .may_send = may_ask});
}

static void *create_inquiry(void *sandbox) {
    struct port_inquiry inquiry = {.pass = {sandbox, MUST_NOT_WAKE, .done = on_gate_passed}};
    return g_memdup2(&inquiry, sizeof inquiry);
}

void ports_list(struct sandbox *sandbox, bool may_ask_guest, struct bytes_waiter *waiter) {
    static const struct part_kind kind = {"ports", create_inquiry, g_free};
    struct port_inquiry *inquiry = part_get(&sandbox->parts, &kind, sandbox);
    waitlist_add(&inquiry->listed, &waiter->waiter);
    if (inquiry->is_asking)
        return;
    inquiry->is_asking = true;
    inquiry->has_rechecked = false;
    sandbox_ref(sandbox);
    if (may_ask_guest && sandbox->has_open_channel)
        channel_ask_guest(sandbox, "listeners",
                          &(struct api_terms){.done = on_guest_answered, .context = inquiry});
    else
        gate_enter(&inquiry->pass);
}
