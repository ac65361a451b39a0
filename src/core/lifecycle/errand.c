#include "errand.h"

#include "miosafs/base/text.h"

#include <errno.h>

#define FIRST_POLL_MS 50
#define LONGEST_POLL_MS 2000
#define DOUBTING_POLLS 5
#define SEEN_RUNNING_MS 1500

/* A sandbox's part. */
struct errands {
    GQueue under_way;
    char *unsettled_order, *unsettled_key; /* of the latest whose outcome is unknown */
};

static void *create_errands(void *sandbox G_GNUC_UNUSED) {
    return g_new0(struct errands, 1);
}

static void destroy_errands(void *part) {
    g_autofree struct errands *errands = part;
    g_free(errands->unsettled_order);
    g_free(errands->unsettled_key);
}

static struct errands *part_of(struct sandbox *sandbox) {
    static const struct part_kind kind = {"errands", create_errands, destroy_errands};
    return part_get(&sandbox->parts, &kind, sandbox);
}

static GQueue *errands_of(struct sandbox *sandbox) {
    return &part_of(sandbox)->under_way;
}

/* What tells it from other orders. */
static char *identify(const struct errand_order *order) {
    return g_strdup_printf("%" G_GUINTPTR_FORMAT " %" G_GINT64_FORMAT " %d %d %s\n%s",
                           (guintptr)order->begin, order->number, order->is_on, order->undoes,
                           order->words[0] ? order->words[0] : "",
                           order->words[1] ? order->words[1] : "");
}

static void remember_key(const struct errand *errand) {
    struct errands *errands = part_of(errand->sandbox);
    g_free(errands->unsettled_order);
    g_free(errands->unsettled_key);
    errands->unsettled_order = identify(&errand->order);
    errands->unsettled_key = g_strdup(errand->key);
}

static char *take_key(struct sandbox *sandbox, const char *identity) {
    struct errands *errands = part_of(sandbox);
    bool is_repeat = errands->unsettled_key && g_str_equal(identity, errands->unsettled_order);
    return is_repeat ? g_steal_pointer(&errands->unsettled_key) : text_random_token();
}

static void destroy(struct errand *errand) {
    sandbox_unref(errand->sandbox);
    g_free((char *)errand->order.words[0]);
    g_free((char *)errand->order.words[1]);
    g_free((char *)errand->id);
    g_free(errand->key);
    g_free(errand);
}

static void take_turn(void *context) {
    struct errand *errand = context;
    errand->next(errand);
}

static void begin_first(struct sandbox *sandbox, const char *lane) {
    for (const GList *link = errands_of(sandbox)->head; link; link = link->next) {
        struct errand *errand = link->data;
        if (!g_str_equal(errand->order.lane, lane))
            continue;
        if (!errand->has_begun)
            timer_start(&errand->pause, 0, take_turn, errand);
        errand->has_begun = true;
        return;
    }
}

void errand_end(struct errand *errand, const struct fault *fault) {
    errand->has_ended = true;
    g_queue_unlink(errands_of(errand->sandbox), &errand->link);
    timer_stop(&errand->deadline);
    timer_stop(&errand->pause);
    waiter_leave(&errand->step);
    waiter_leave(&errand->closing);
    begin_first(errand->sandbox, errand->order.lane);
    if (fault && errand->may_have_acted && !errand->is_settled)
        remember_key(errand);
    else if (!fault && errand->sends > 0) /* that may have undone the earlier one */
        g_clear_pointer(&part_of(errand->sandbox)->unsettled_key, g_free);
    if (fault && waitlist_is_empty(&errand->done))
        sandbox_report_late(errand->sandbox, "ctl", fault);
    waitlist_wake(&errand->done, fault);
    if (errand->holds_account)
        account_release(errand->sandbox->account);
    if (errand->call)
        api_call_withdraw(errand->call);
    else
        destroy(errand);
}

static struct fault explain(const struct errand *errand, const struct fault *fault) {
    struct fault explained = *fault;
    if (errand->may_have_acted)
        g_strlcpy(explained.cure, "it may have been done: look, or repeat the same line",
                  sizeof explained.cure);
    return explained;
}

static void fail(struct errand *errand, const struct api_result *result) {
    struct fault fault = explain(errand, result->fault);
    if (result->http_status == 405 || result->http_status == 501)
        fault.code = ENOTSUP;
    errand_end(errand, &fault);
}

static void on_returned(void *context, struct api_result *result) {
    struct errand *errand = context;
    errand->call = NULL;
    if (errand->has_ended) {
        destroy(errand);
        return;
    }
    if (errand->role == ERRAND_CHANGE) {
        errand->refusal = result->fault ? *result->fault : (struct fault){0};
        errand->may_have_acted |= result->may_have_acted;
        errand->is_settled = !result->fault;
        errand->polls = 0;
    }
    /* A conflict, or something missing, may only mean that it has been done. */
    bool is_doubtful = result->may_have_acted || result->http_status == 404 ||
                       (result->http_status == 409 && errand->refusal.code == EIO);
    if (result->fault && errand->role != ERRAND_GLANCE &&
        !(errand->role == ERRAND_CHANGE && is_doubtful))
        fail(errand, result);
    else
        errand->answered(errand, result);
}

static const struct api_terms *terms_for(struct errand *errand, enum errand_role role,
                                         errand_answer *answered) {
    struct account *account = errand->sandbox->account;
    errand->role = role;
    errand->answered = answered;
    errand->asked = ++account->ticks;
    errand->terms = (struct api_terms){
        on_returned, errand, role == ERRAND_CHANGE ? account->settings.lifecycle_timeout_ms : 0,
        .reserved = true, .waits_for_budget = role != ERRAND_GLANCE};
    return &errand->terms;
}

const struct api_terms *errand_look(struct errand *errand, errand_answer *answered) {
    return terms_for(errand, ERRAND_LOOK, answered);
}

const struct api_terms *errand_glance(struct errand *errand, errand_answer *answered) {
    return terms_for(errand, ERRAND_GLANCE, answered);
}

const struct api_terms *errand_change(struct errand *errand, errand_answer *answered) {
    errand->sends++;
    return terms_for(errand, ERRAND_CHANGE, answered);
}

void errand_outlast_unmount(struct errand *errand) {
    errand->holds_account = true;
    account_hold(errand->sandbox->account);
}

void errand_later(struct errand *errand, errand_step *next) {
    errand->next = next;
    timer_start(&errand->pause, MIN(FIRST_POLL_MS << MIN(errand->polls, 8), LONGEST_POLL_MS),
                take_turn, errand);
    errand->polls++;
}

void errand_doubt(struct errand *errand, errand_step *look, const char *cause) {
    struct fault fault;
    fault_set(&fault, EIO, "try again", "%s", cause);
    fault = explain(errand, errand->refusal.code ? &errand->refusal : &fault);
    if (errand->may_have_acted && errand->polls < DOUBTING_POLLS)
        errand_later(errand, look);
    else
        errand_end(errand, &fault);
}

static void on_state_known(struct waiter *step, const struct fault *fault) {
    struct errand *errand = CONTAINER_OF(step, struct errand, step);
    struct fault asleep;
    if (fault || !sandbox_is_running(errand->sandbox, &asleep))
        errand_end(errand, fault ? fault : &asleep);
    else
        errand->next(errand);
}

void errand_if_running(struct errand *errand, errand_step *next) {
    bool runs = sandbox_is_running(errand->sandbox, &(struct fault){0});
    errand->next = next;
    errand->step.wake = on_state_known;
    sandbox_refresh(errand->sandbox, runs ? SEEN_RUNNING_MS : 0, true, &errand->step);
}

static void on_deadline(void *context) {
    struct errand *errand = context;
    struct fault fault;
    errand->may_have_acted |=
        errand->call && errand->role == ERRAND_CHANGE && api_call_may_have_acted(errand->call);
    if (errand->call && errand->polls == 0)
        api_call_explain_delay(errand->call, &fault);
    else
        fault_set(&fault, ETIMEDOUT, "try again", "the service has not finished in time");
    fault = explain(errand, &fault);
    api_call_cancel(errand->call);
    errand_end(errand, &fault);
}

static void on_deserted(struct waitlist *done) {
    struct errand *errand = CONTAINER_OF(done, struct errand, done);
    if (errand->sends == 0 && !errand->order.undoes)
        errand_end(errand, NULL);
}

static void on_closing(struct waiter *closing, const struct fault *unused G_GNUC_UNUSED) {
    struct errand *errand = CONTAINER_OF(closing, struct errand, closing);
    struct account *account = errand->sandbox->account;
    struct fault fault;
    account_is_open(account, &fault);
    if (errand->holds_account && account->state == ACCOUNT_CLOSING)
        waitlist_add(&account->state_changed, closing);
    else
        errand_end(errand, &fault);
}

void errand_start(struct sandbox *sandbox, const struct errand_order *order,
                  struct waiter *waiter) {
    struct errand *errand = NULL;
    for (const GList *link = errands_of(sandbox)->head; link; link = link->next) {
        if (g_str_equal(((struct errand *)link->data)->order.lane, order->lane))
            errand = link->data;
    }
    g_autofree char *identity = identify(order);
    g_autofree char *latest =
        errand && waitlist_is_empty(&errand->done) ? identify(&errand->order) : NULL;
    if (latest && g_str_equal(latest, identity)) {
        waitlist_add(&errand->done, waiter);
        return;
    }
    struct account *account = sandbox->account;
    errand = g_new(struct errand, 1);
    *errand = (struct errand){*order,
                              sandbox_ref(sandbox),
                              account->api,
                              g_strdup(sandbox->facts->id),
                              .key = take_key(sandbox, identity),
                              .next = order->begin,
                              .done.deserted = on_deserted,
                              .closing.wake = on_closing,
                              .link.data = errand};
    errand->order.words[0] = g_strdup(order->words[0]);
    errand->order.words[1] = g_strdup(order->words[1]);
    if (order->undoes)
        errand_outlast_unmount(errand);
    waitlist_add(&errand->done, waiter);
    waitlist_add(&account->state_changed, &errand->closing);
    timer_start(&errand->deadline, account->settings.lifecycle_timeout_ms, on_deadline, errand);
    g_queue_push_tail_link(errands_of(sandbox), &errand->link);
    begin_first(sandbox, order->lane);
}
