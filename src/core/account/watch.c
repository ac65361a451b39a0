/*
 * The service's stream has no event for a stop or a rename, and may not exist. So facts are asked
 * for in rounds, and an event only brings the next round forward.
 */
#include "miosafs/core/account/watch.h"

#include <errno.h>

#define ROUND_MS 2500
#define URGENT_ROUND_MS 500
#define RATE_WINDOW_MS 60000
#define SHARE_OF_BUDGET 4 /* a quarter */

/* Three of its heartbeats. */
#define STREAM_SILENCE_MS 45000
#define FIRST_STREAM_RETRY_MS 2000
#define LONGEST_STREAM_RETRY_MS 300000

/* An account's part. */
struct poller {
    struct account *account;
    GQueue watches;
    struct timer next_round;
    struct waiter listed;
    int unanswered; /* in the round under way */
    int64_t round_at;
    bool is_urgent, has_failed;
    struct fault failure; /* of the last round; its code is 0 if that went well */

    struct api_call *stream;
    int64_t stream_at, stream_retry_ms; /* the latter is negative if the service has none */
};

static bool is_active(const struct poller *poller) {
    return poller->watches.length > 0 && poller->account->state == ACCOUNT_OPEN;
}

static bool needs_listing(const struct poller *poller) {
    return poller->account->whole_watches > 0 ||
           poller->watches.length > (guint)MAX(poller->account->listed_pages, 1);
}

static void begin_round(void *context);

static void schedule(struct poller *poller) {
    struct api_status status = api_status(poller->account->api);
    int64_t requests =
        needs_listing(poller) ? poller->account->listed_pages : (int)poller->watches.length;
    int64_t pause_ms = ROUND_MS;
    if (poller->is_urgent && status.has_spare)
        pause_ms = URGENT_ROUND_MS;
    else if (status.rate_limit > 0)
        pause_ms = MAX(pause_ms, requests * SHARE_OF_BUDGET * RATE_WINDOW_MS / status.rate_limit);
    if (is_active(poller) && poller->unanswered == 0)
        timer_start(&poller->next_round, MAX(poller->round_at + pause_ms - clock_ms(), 0),
                    begin_round, poller);
    else
        timer_stop(&poller->next_round);
}

static void on_changed(void *context, const char *id) {
    struct poller *poller = context;
    poller->is_urgent |= !id || poller->account->whole_watches > 0;
    for (const GList *link = poller->watches.head; link && !poller->is_urgent; link = link->next)
        poller->is_urgent = g_str_equal(((struct watch *)link->data)->sandbox->facts->id, id);
    schedule(poller);
}

static void on_stream_ended(void *context, struct api_result *result) {
    struct poller *poller = context;
    bool has_lasted = clock_ms() - poller->stream_at > STREAM_SILENCE_MS;
    bool was_cancelled = result->fault && result->fault->code == ECANCELED;
    poller->stream = NULL;
    if (api_result_is_unsupported(result))
        poller->stream_retry_ms = -1;
    else if (has_lasted || was_cancelled)
        poller->stream_retry_ms = 0;
    else
        poller->stream_retry_ms =
            CLAMP(2 * poller->stream_retry_ms, FIRST_STREAM_RETRY_MS, LONGEST_STREAM_RETRY_MS);
}

static void follow_stream(struct poller *poller) {
    if (poller->stream || poller->stream_retry_ms < 0 ||
        clock_ms() - poller->stream_at < poller->stream_retry_ms ||
        !api_status(poller->account->api).has_spare)
        return;
    poller->stream_at = clock_ms();
    poller->stream = api_follow_events(
        poller->account->api, on_changed,
        &(struct api_terms){on_stream_ended, poller, .timeout_ms = STREAM_SILENCE_MS});
}

static void take_answer(struct poller *poller, const struct fault *fault) {
    if (fault && !poller->failure.code && is_active(poller))
        account_report(poller->account, ".miosa/watch", fault);
    if (fault)
        poller->failure = *fault;
    poller->has_failed |= fault != NULL;
    if (--poller->unanswered > 0)
        return;
    if (!poller->has_failed)
        poller->failure.code = 0;
    schedule(poller);
}

static void on_listed(struct waiter *listed, const struct fault *fault) {
    take_answer(CONTAINER_OF(listed, struct poller, listed), fault);
}

static void on_refreshed(struct waiter *refresh, const struct fault *fault) {
    take_answer(CONTAINER_OF(refresh, struct watch, refresh)->poller, fault);
}

static void begin_round(void *context) {
    struct poller *poller = context;
    int64_t max_age_ms = poller->is_urgent ? 0 : URGENT_ROUND_MS;
    poller->round_at = clock_ms();
    poller->is_urgent = poller->has_failed = false;
    poller->unanswered = 1;
    follow_stream(poller);
    if (needs_listing(poller)) {
        account_refresh(poller->account, max_age_ms, false, &poller->listed);
        return;
    }
    for (const GList *link = poller->watches.head; link; link = link->next) {
        struct watch *watch = link->data;
        poller->unanswered++;
        sandbox_refresh(watch->sandbox, max_age_ms, false, &watch->refresh);
    }
    take_answer(poller, NULL);
}

static void follow_watches(void *part) {
    struct poller *poller = part;
    schedule(poller);
    if (is_active(poller))
        return;
    api_call_cancel(poller->stream);
    poller->failure.code = 0;
}

void watch_begin(struct watch *watch, struct account *account, struct sandbox *sandbox) {
    if (watch->poller)
        return;
    struct poller *poller = account_get_part(account, "poller", sizeof *poller, follow_watches);
    poller->account = account;
    poller->listed.wake = on_listed;
    *watch = (struct watch){poller, sandbox, .link.data = watch, .refresh.wake = on_refreshed};
    account->whole_watches += !sandbox;
    g_queue_push_tail_link(&poller->watches, &watch->link);
    follow_watches(poller);
}

void watch_end(struct watch *watch) {
    struct poller *poller = g_steal_pointer(&watch->poller);
    if (!poller)
        return;
    poller->account->whole_watches -= !watch->sandbox;
    poller->unanswered -= watch->refresh.list != NULL;
    waiter_leave(&watch->refresh);
    g_queue_unlink(&poller->watches, &watch->link);
    follow_watches(poller);
}

const struct fault *watch_trouble(const struct watch *watch) {
    return watch->poller && watch->poller->failure.code ? &watch->poller->failure : NULL;
}
