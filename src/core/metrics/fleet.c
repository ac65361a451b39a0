#include "miosafs/core/metrics/fleet.h"

#include "miosafs/base/text.h"
#include "miosafs/core/metrics/metrics.h"

static void append_row(GString *out, struct sandbox *sandbox) {
    bool runs = sandbox->phase == SANDBOX_RUNNING;
    const struct report *report = runs ? metrics_current(sandbox) : NULL;
    struct figures figures = report ? report->figures : figures_unknown();
    int64_t left_ms = sandbox_time_left_ms(sandbox), left_sec = left_ms < 0 ? -1 : left_ms / 1000;
    text_append_cell(out, sandbox_directory(sandbox));
    text_append_cell(out, sandbox->facts->id);
    text_append_cell(out, sandbox->facts->state);
    text_append_cell(out, sandbox->facts->size);
    text_append_cell(out, text_of_amount((double)left_sec, 0).text);
    text_append_cell(out, metrics_health_now(sandbox));
    text_append_cell(out, text_of_amount(figures.cpu_pct, 1).text);
    text_append_cell(out, text_of_amount(figures.mem_pct, 1).text);
    text_append_cell(out, text_of_amount(figures.disk_pct, 1).text);
    g_string_append_c(out, '\n');
}

GBytes *fleet_text(struct account *account) {
    GString *out = g_string_new(
        "name\tid\tstate\tsize\ttimeout_remaining_sec\thealth\tcpu_pct\tmem_pct\tdisk_pct\n");
    g_autoptr(GPtrArray) sandboxes = account_sandboxes(account);
    for (guint i = 0; i < sandboxes->len; i++)
        append_row(out, sandboxes->pdata[i]);
    return g_string_free_to_bytes(out);
}
