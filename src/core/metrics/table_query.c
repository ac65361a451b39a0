#include "miosafs/core/metrics/table_query.h"

#include "miosafs/core/guest/channel/channel.h"

void table_query_finish(struct table_query *query, const GArray *more, const struct fault *fault) {
    g_autoptr(GBytes) text = fault ? NULL : query->source->format(query, more);
    g_clear_pointer(&query->rows, g_array_unref);
    query->source = NULL;
    if (fault)
        waitlist_wake(&query->done, fault);
    else
        waitlist_give(&query->done, text);
    sandbox_unref(query->pass.sandbox);
}

static void on_guest_answered(void *context, struct api_result *result) {
    struct table_query *query = context;
    if (!result->fault && result->exit.code == 0 && !result->exit.timed_out)
        query->rows = query->source->parse(result->output);
    query->source->guest_answered(query);
}

void table_query_start(const struct table_source *source, struct sandbox *sandbox,
                       bool may_ask_guest, struct bytes_waiter *waiter) {
    struct table_query *query = part_get_zeroed(&sandbox->parts, source->report, sizeof *query);
    waitlist_add(&query->done, &waiter->waiter);
    if (query->source)
        return;
    query->source = source;
    query->pass =
        (struct gate_pass){sandbox_ref(sandbox), MUST_NOT_WAKE, .done = source->gate_passed};
    query->has_rechecked = false;
    if (may_ask_guest && sandbox->has_open_channel)
        channel_ask_guest(sandbox, source->report,
                          &(struct api_terms){.done = on_guest_answered, .context = query});
    else
        gate_enter(&query->pass);
}
