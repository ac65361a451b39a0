#include "miosafs/base/text.h"
#include "usage_private.h"

#define QUESTIONS_AT_ONCE 8
/* Under watch_all, they spread over time. */
#define BACKGROUND_MS 1000
#define BACKGROUND_QUESTIONS 2
#define SUM_PATIENCE_MS 4000

struct survey_question {
    struct waiter waiter;
    struct survey *survey;
    const struct sandbox *sandbox;
};

/* An account's part. It goes on while someone waits for it, or with watch_all. */
struct survey {
    struct account *account;
    struct usage_source credit, spending;
    struct survey_question questions[QUESTIONS_AT_ONCE];
    struct timer next_step;
    struct waiter account_changed;
    GQueue callers;
    bool is_endless;
};

struct survey_caller {
    struct survey *survey;
    struct waitlist done;
    struct timer patience;
    bool wants_all; /* or only the running */
    GList link;
};

static void step(void *context);

static void step_in(struct survey *survey, int64_t delay_ms) {
    if (survey->account->state == ACCOUNT_OPEN)
        timer_start(&survey->next_step, delay_ms, step, survey);
}

static void on_answered(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct survey *survey = CONTAINER_OF(waiter, struct survey_question, waiter)->survey;
    if (survey->callers.head)
        step_in(survey, 0);
}

static void on_credit(void *context, struct api_result *result) {
    usage_source_take(&((struct survey *)context)->credit, result);
    step_in(context, 0);
}

static void on_spending(void *context, struct api_result *result) {
    usage_source_take(&((struct survey *)context)->spending, result);
    step_in(context, 0);
}

static bool begins_asking(struct usage_source *source, int64_t max_age_ms) {
    if (source->is_asking || (source->asked_at && clock_ms() - source->asked_at < max_age_ms))
        return false;
    source->asked_at = clock_ms();
    return source->is_asking = true;
}

static void ask_for_account(struct survey *survey, int64_t max_age_ms) {
    struct api *api = survey->account->api;
    if (begins_asking(&survey->credit, max_age_ms))
        api_get_credit(api, &(struct api_terms){.done = on_credit, .context = survey});
    if (begins_asking(&survey->spending, max_age_ms))
        api_get_spending(api, &(struct api_terms){.done = on_spending, .context = survey});
}

static bool is_awaited(const struct survey *survey, const struct sandbox *sandbox) {
    for (int i = 0; i < QUESTIONS_AT_ONCE; i++) {
        if (survey->questions[i].waiter.list && survey->questions[i].sandbox == sandbox)
            return true;
    }
    return false;
}

/* Running ones first, as they make up the account's rate. */
static struct sandbox *next_due(const struct survey *survey) {
    const struct account *account = survey->account;
    struct sandbox *due = NULL;
    bool wants_all = !survey->callers.head;
    for (const GList *link = survey->callers.head; link; link = link->next)
        wants_all |= ((const struct survey_caller *)link->data)->wants_all;
    GHashTableIter all;
    g_hash_table_iter_init(&all, account->by_id);
    for (void *sandbox;
         (!due || due->phase != SANDBOX_RUNNING) && g_hash_table_iter_next(&all, NULL, &sandbox);) {
        if ((wants_all || ((struct sandbox *)sandbox)->phase == SANDBOX_RUNNING) &&
            usage_is_due(sandbox) && !is_awaited(survey, sandbox))
            due = sandbox;
    }
    return due;
}

static void forget_caller(struct waitlist *done) {
    g_autofree struct survey_caller *caller = CONTAINER_OF(done, struct survey_caller, done);
    g_queue_unlink(&caller->survey->callers, &caller->link);
    timer_stop(&caller->patience);
}

static void release_caller(void *context) {
    struct survey_caller *caller = context;
    waitlist_wake(&caller->done, NULL);
    forget_caller(&caller->done);
}

static void step(void *context) {
    struct survey *survey = context;
    struct account *account = survey->account;
    if (!survey->callers.head && !survey->is_endless)
        return;
    if (api_status(account->api).has_spare)
        ask_for_account(survey, USAGE_RENEWAL_MS);
    bool is_busy = survey->credit.is_asking || survey->spending.is_asking;
    int places = survey->callers.head ? QUESTIONS_AT_ONCE : BACKGROUND_QUESTIONS;
    for (int i = 0; i < QUESTIONS_AT_ONCE; i++) {
        struct survey_question *question = &survey->questions[i];
        struct sandbox *sandbox;
        if (i < places && !question->waiter.list && api_status(account->api).has_spare &&
            (sandbox = next_due(survey))) {
            *question = (struct survey_question){{.wake = on_answered}, survey, sandbox};
            usage_ask(sandbox, &question->waiter);
        }
        is_busy |= question->waiter.list != NULL;
    }
    for (guint left = is_busy ? 0 : survey->callers.length; left > 0; left--)
        release_caller(survey->callers.head->data);
    if (survey->is_endless)
        step_in(survey, BACKGROUND_MS);
}

static void on_account_changed(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    timer_stop(&CONTAINER_OF(waiter, struct survey, account_changed)->next_step);
}

static void *create_survey(void *owner) {
    struct survey *survey = g_new(struct survey, 1);
    *survey = (struct survey){owner, .account_changed.wake = on_account_changed};
    waitlist_add(&survey->account->state_changed, &survey->account_changed);
    return survey;
}

static void destroy_survey(void *part) {
    g_autofree struct survey *survey = part;
    waiter_leave(&survey->account_changed);
}

static struct survey *survey_of(struct account *account) {
    static const struct part_kind kind = {"survey", create_survey, destroy_survey};
    return part_get(&account->parts, &kind, account);
}

void usage_survey(struct account *account, bool wants_all, int64_t patience_ms,
                  struct waiter *waiter) {
    struct survey_caller *caller = g_new(struct survey_caller, 1);
    *caller = (struct survey_caller){survey_of(account), .done.deserted = forget_caller,
                                     .wants_all = wants_all, .link.data = caller};
    waitlist_add(&caller->done, waiter);
    g_queue_push_tail_link(&caller->survey->callers, &caller->link);
    timer_start(&caller->patience, patience_ms, release_caller, caller);
    step_in(caller->survey, 0);
}

void usage_watch_all(struct account *account) {
    survey_of(account)->is_endless = true;
    step_in(survey_of(account), 0);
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
    const struct survey *survey = survey_of(account);
    struct api_usage usage = usage_source_figures(&survey->spending, 2 * USAGE_RENEWAL_MS);
    usage.credit_cents = usage_source_figures(&survey->credit, 2 * USAGE_RENEWAL_MS).credit_cents;
    unsigned running, unknown;
    double rate = sum_rates(account, &running, &unknown);
    bool has_costs = running > 0 || !isnan(usage.cost_cents) || !isnan(usage.credit_cents);
    usage.rate_cents_per_hour = has_costs && unknown == 0 ? rate : NAN;
    return usage;
}

struct account_question {
    struct account *account;
    struct waiter step;
    struct waitlist done;
    bool has_asked, has_surveyed;
};

static void drop_question(struct waitlist *done) {
    g_autofree struct account_question *question =
        CONTAINER_OF(done, struct account_question, done);
    waiter_leave(&question->step);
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
    struct account_question *question = CONTAINER_OF(waiter, struct account_question, step);
    struct survey *survey = survey_of(question->account);
    bool has_failed = survey->credit.has_failed || survey->spending.has_failed;
    if (!fault && !question->has_asked)
        ask_for_account(survey, has_failed ? 0 : FACTS_FRESH_MS);
    question->has_asked = true;
    if (!fault && survey->credit.is_asking) {
        waitlist_add(&survey->credit.answered, waiter);
    } else if (!fault && survey->spending.is_asking) {
        waitlist_add(&survey->spending.answered, waiter);
    } else if (!fault && !question->has_surveyed) {
        question->has_surveyed = true;
        usage_survey(question->account, false, SUM_PATIENCE_MS, waiter);
    } else {
        if (!fault)
            note_missing_rates(question->account);
        waitlist_wake(&question->done, fault);
        drop_question(&question->done);
    }
}

void usage_refresh_account(struct account *account, struct waiter *waiter) {
    struct account_question *question = g_new(struct account_question, 1);
    *question =
        (struct account_question){account, {.wake = on_step_taken}, .done.deserted = drop_question};
    waitlist_add(&question->done, waiter);
    account_refresh(account, FACTS_FRESH_MS, false, &question->step);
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
