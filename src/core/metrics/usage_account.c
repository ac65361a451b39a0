/* What the whole account costs: its credit, its spending, and the sum of its sandboxes' rates. */
#include "miosafs/base/text.h"
#include "usage_private.h"

#define REQUESTS_AT_ONCE 8
/* Under watch_all, the requests are spread over time. */
#define BACKGROUND_MS 1000
#define BACKGROUND_REQUESTS 2
#define SUM_TIMEOUT_MS 4000

struct usage_request {
    struct waiter waiter;
    struct account_usage *costs;
    const struct sandbox *sandbox;
};

/* An account's part. It renews the figures while someone waits for that, or with watch_all. */
struct account_usage {
    struct account *account;
    struct usage_source credit, spending;
    struct usage_request requests[REQUESTS_AT_ONCE];
    struct timer next_step;
    struct waitlist wanting_all, wanting_running;
    bool is_endless;
};

static void step(void *context);

static bool has_callers(const struct account_usage *costs) {
    return !waitlist_is_empty(&costs->wanting_all) || !waitlist_is_empty(&costs->wanting_running);
}

static void step_in(struct account_usage *costs, int64_t delay_ms) {
    if (costs->account->state == ACCOUNT_OPEN)
        timer_start(&costs->next_step, delay_ms, step, costs);
}

static void on_answered(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct account_usage *costs = CONTAINER_OF(waiter, struct usage_request, waiter)->costs;
    if (has_callers(costs))
        step_in(costs, 0);
}

static void on_credit(void *context, struct api_result *result) {
    usage_source_take(&((struct account_usage *)context)->credit, result);
    step_in(context, 0);
}

static void on_spending(void *context, struct api_result *result) {
    usage_source_take(&((struct account_usage *)context)->spending, result);
    step_in(context, 0);
}

static bool begins_asking(struct usage_source *source, int64_t max_age_ms) {
    if (source->is_asking || (source->asked_at && clock_ms() - source->asked_at < max_age_ms))
        return false;
    source->asked_at = clock_ms();
    return source->is_asking = true;
}

static void ask_for_account(struct account_usage *costs, int64_t max_age_ms) {
    struct api *api = costs->account->api;
    if (begins_asking(&costs->credit, max_age_ms))
        api_get_credit(api, &(struct api_terms){.done = on_credit, .context = costs});
    if (begins_asking(&costs->spending, max_age_ms))
        api_get_spending(api, &(struct api_terms){.done = on_spending, .context = costs});
}

static bool is_awaited(const struct account_usage *costs, const struct sandbox *sandbox) {
    for (int i = 0; i < REQUESTS_AT_ONCE; i++) {
        if (costs->requests[i].waiter.list && costs->requests[i].sandbox == sandbox)
            return true;
    }
    return false;
}

/* Running ones first, as they make up the account's rate. */
static struct sandbox *next_due(const struct account_usage *costs) {
    const struct account *account = costs->account;
    struct sandbox *due = NULL;
    bool wants_all = !has_callers(costs) || !waitlist_is_empty(&costs->wanting_all);
    GHashTableIter all;
    g_hash_table_iter_init(&all, account->by_id);
    for (void *sandbox;
         (!due || due->phase != SANDBOX_RUNNING) && g_hash_table_iter_next(&all, NULL, &sandbox);) {
        if ((wants_all || ((struct sandbox *)sandbox)->phase == SANDBOX_RUNNING) &&
            usage_is_due(sandbox) && !is_awaited(costs, sandbox))
            due = sandbox;
    }
    return due;
}

static void step(void *context) {
    struct account_usage *costs = context;
    struct account *account = costs->account;
    if (!has_callers(costs) && !costs->is_endless)
        return;
    if (api_status(account->api).has_spare)
        ask_for_account(costs, USAGE_RENEWAL_MS);
    bool is_busy = costs->credit.is_asking || costs->spending.is_asking;
    int slots = has_callers(costs) ? REQUESTS_AT_ONCE : BACKGROUND_REQUESTS;
    for (int i = 0; i < REQUESTS_AT_ONCE; i++) {
        struct usage_request *request = &costs->requests[i];
        struct sandbox *sandbox;
        if (i < slots && !request->waiter.list && api_status(account->api).has_spare &&
            (sandbox = next_due(costs))) {
            *request = (struct usage_request){{.wake = on_answered}, costs, sandbox};
            usage_ask(sandbox, &request->waiter);
        }
        is_busy |= request->waiter.list != NULL;
    }
    if (!is_busy) {
        waitlist_wake(&costs->wanting_all, NULL);
        waitlist_wake(&costs->wanting_running, NULL);
    }
    if (costs->is_endless)
        step_in(costs, BACKGROUND_MS);
}

static void on_closing(void *part) {
    timer_stop(&((struct account_usage *)part)->next_step);
}

static struct account_usage *account_usage_of(struct account *account) {
    struct account_usage *costs = account_get_part(account, "costs", sizeof *costs, on_closing);
    costs->account = account;
    return costs;
}

void usage_renew(struct account *account, bool wants_all, struct waiter *waiter) {
    struct account_usage *costs = account_usage_of(account);
    waitlist_add(wants_all ? &costs->wanting_all : &costs->wanting_running, waiter);
    step_in(costs, 0);
}

void usage_watch_all(struct account *account) {
    account_usage_of(account)->is_endless = true;
    step_in(account_usage_of(account), 0);
}

/* `unknown` counts the running sandboxes whose rate is not known. */
static double sum_rates(const struct account *account, unsigned *running, unsigned *unknown) {
    double sum = 0;
    *running = *unknown = 0;
    GHashTableIter all;
    g_hash_table_iter_init(&all, account->by_id);
    for (void *value; g_hash_table_iter_next(&all, NULL, &value);) {
        const struct sandbox *sandbox = value;
        double rate = usage_of(sandbox).rate_cents_per_hour;
        bool runs = g_str_equal(sandbox_state(sandbox), "running");
        *running += runs;
        *unknown += runs && isnan(rate);
        sum += runs && !isnan(rate) ? rate : 0;
    }
    return sum;
}

struct api_usage usage_of_account(struct account *account) {
    const struct account_usage *costs = account_usage_of(account);
    struct api_usage usage = usage_source_figures(&costs->spending, 2 * USAGE_RENEWAL_MS);
    usage.credit_cents = usage_source_figures(&costs->credit, 2 * USAGE_RENEWAL_MS).credit_cents;
    unsigned running, unknown;
    double rate = sum_rates(account, &running, &unknown);
    bool has_costs = running > 0 || !isnan(usage.cost_cents) || !isnan(usage.credit_cents);
    usage.rate_cents_per_hour = has_costs && unknown == 0 ? rate : NAN;
    return usage;
}

struct usage_read {
    struct account *account;
    struct waiter step;
    struct timer renewal_deadline;
    struct waitlist done;
    bool has_asked, has_renewed;
};

static void drop_read(struct waitlist *done) {
    g_autofree struct usage_read *read = CONTAINER_OF(done, struct usage_read, done);
    waiter_leave(&read->step);
    timer_stop(&read->renewal_deadline);
}

static void on_renewal_overdue(void *step) {
    struct waiter *waiter = step;
    waiter_leave(waiter);
    waiter->wake(waiter, NULL);
}

static void note_missing_rates(struct account *account) {
    unsigned running, unknown;
    struct fault note;
    sum_rates(account, &running, &unknown);
    fault_set(&note, 0, "read it again, as more are asked for each time",
              "the rate is left out, as %u of %u running sandboxes have given none", unknown,
              running);
    if (unknown > 0 && unknown < running)
        account_report(account, ".miosa/usage", &note);
}

static void on_step_taken(struct waiter *waiter, const struct fault *fault) {
    struct usage_read *read = CONTAINER_OF(waiter, struct usage_read, step);
    struct account_usage *costs = account_usage_of(read->account);
    bool has_failed = costs->credit.has_failed || costs->spending.has_failed;
    if (!fault && !read->has_asked)
        ask_for_account(costs, has_failed ? 0 : FACTS_FRESH_MS);
    read->has_asked = true;
    if (!fault && costs->credit.is_asking) {
        waitlist_add(&costs->credit.answered, waiter);
    } else if (!fault && costs->spending.is_asking) {
        waitlist_add(&costs->spending.answered, waiter);
    } else if (!fault && !read->has_renewed) {
        read->has_renewed = true;
        timer_start(&read->renewal_deadline, SUM_TIMEOUT_MS, on_renewal_overdue, waiter);
        usage_renew(read->account, false, waiter);
    } else {
        if (!fault)
            note_missing_rates(read->account);
        waitlist_wake(&read->done, fault);
        drop_read(&read->done);
    }
}

void usage_refresh_account(struct account *account, struct waiter *waiter) {
    struct usage_read *read = g_new(struct usage_read, 1);
    *read = (struct usage_read){account, {.wake = on_step_taken}, .done.deserted = drop_read};
    waitlist_add(&read->done, waiter);
    account_refresh(account, FACTS_FRESH_MS, false, &read->step);
}

GBytes *usage_account_text(struct account *account) {
    struct api_usage usage = usage_of_account(account);
    unsigned running, unknown;
    sum_rates(account, &running, &unknown);
    GString *out = g_string_new(NULL);
    text_append_field(out, "running", "%u", running);
    usage_append(out, "rate_cents_per_hour", usage.rate_cents_per_hour);
    usage_append(out, "cost_cents", usage.cost_cents);
    usage_append(out, "credit_cents", usage.credit_cents);
    return g_string_free_to_bytes(out);
}
