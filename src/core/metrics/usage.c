#include "miosafs/base/text.h"
#include "usage_private.h"

/* A sleeping sandbox's figures hardly move. */
#define ASLEEP_RENEWAL_MS (60 * 60 * 1000)
#define RETRY_MS 60000

/* A sandbox's part. It holds the sandbox while it asks. */
struct sandbox_usage {
    struct sandbox *sandbox;
    struct usage_source source;
    enum sandbox_phase phase; /* as of the question */
};

static void *create_usage(void *sandbox) {
    return g_memdup2(&(struct sandbox_usage){.sandbox = sandbox}, sizeof(struct sandbox_usage));
}

static const struct part_kind kind = {"usage", create_usage, g_free};

void usage_source_take(struct usage_source *source, const struct api_result *result) {
    source->is_asking = false;
    source->is_unsupported = api_result_is_unsupported(result);
    source->has_failed = result->fault && !source->is_unsupported;
    if (!source->has_failed) {
        source->usage = result->fault ? API_USAGE_UNKNOWN : result->usage;
        source->answered_at = clock_ms();
    }
    waitlist_wake(&source->answered, source->has_failed ? result->fault : NULL);
}

struct api_usage usage_source_figures(const struct usage_source *source, int64_t max_age_ms) {
    return source->answered_at && clock_ms() - source->answered_at < max_age_ms ? source->usage
                                                                                : API_USAGE_UNKNOWN;
}

static void on_answered(void *context, struct api_result *result) {
    struct sandbox_usage *usage = context;
    usage_source_take(&usage->source, result);
    sandbox_unref(usage->sandbox);
}

void usage_ask(struct sandbox *sandbox, struct waiter *waiter) {
    struct sandbox_usage *usage = part_get(&sandbox->parts, &kind, sandbox);
    waitlist_add(&usage->source.answered, waiter);
    if (usage->source.is_asking)
        return;
    if (usage->phase != sandbox->phase)
        usage->source.answered_at = 0;
    usage->phase = sandbox->phase;
    usage->source.is_asking = true;
    usage->source.asked_at = clock_ms();
    api_get_usage(sandbox_ref(sandbox)->account->api, sandbox->facts->id,
                  &(struct api_terms){.done = on_answered, .context = usage});
}

void usage_refresh(struct sandbox *sandbox, struct waiter *waiter) {
    const struct sandbox_usage *usage = part_find(&sandbox->parts, &kind);
    if (usage && usage->phase == sandbox->phase && usage->source.answered_at &&
        clock_ms() - usage->source.answered_at < FACTS_FRESH_MS)
        waiter->wake(waiter, NULL);
    else
        usage_ask(sandbox, waiter);
}

static int64_t renewal_ms(const struct sandbox_usage *usage) {
    return usage->phase == SANDBOX_RUNNING && !usage->source.is_unsupported ? USAGE_RENEWAL_MS
                                                                            : ASLEEP_RENEWAL_MS;
}

bool usage_is_due(const struct sandbox *sandbox) {
    const struct sandbox_usage *usage = part_find(&sandbox->parts, &kind);
    if (sandbox->phase == SANDBOX_GONE || sandbox->phase == SANDBOX_CHANGING)
        return false;
    return !usage || usage->source.is_asking || usage->phase != sandbox->phase ||
           clock_ms() - usage->source.asked_at >=
               (usage->source.has_failed ? RETRY_MS : renewal_ms(usage));
}

struct api_usage usage_of(const struct sandbox *sandbox) {
    const struct sandbox_usage *usage = part_find(&sandbox->parts, &kind);
    if (!usage)
        return API_USAGE_UNKNOWN;
    struct api_usage figures = usage_source_figures(&usage->source, 2 * renewal_ms(usage));
    if (usage->phase != sandbox->phase)
        figures.rate_cents_per_hour = NAN;
    return figures;
}

void usage_append(GString *out, const char *key, double figure) {
    if (!isnan(figure))
        text_append_field(out, key, "%s", text_of_figure(figure, ANY_DECIMALS).text);
}

GBytes *usage_text(const struct sandbox *sandbox) {
    const struct sandbox_usage *usage = part_find(&sandbox->parts, &kind);
    if (!usage || !usage->source.answered_at)
        return NULL;
    const struct api_usage *figures = &usage->source.usage;
    GString *out = g_string_new(NULL);
    usage_append(out, "runtime_sec", figures->runtime_sec);
    usage_append(out, "cost_cents", figures->cost_cents);
    usage_append(out, "rate_cents_per_hour", figures->rate_cents_per_hour);
    usage_append(out, "network_in_bytes", figures->network_in_bytes);
    usage_append(out, "network_out_bytes", figures->network_out_bytes);
    return g_string_free_to_bytes(out);
}
