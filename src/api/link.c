/* Tells an outage from one sandbox's trouble, and notices the service's return. */
#include "api_private.h"

#include <errno.h>

#define FIRST_RECHECK_MS 200
#define LONGEST_RECHECK_MS 2000

static bool is_gateway_failure(long status) {
    return status >= 502 && status <= 504;
}

static void on_recheck(void *context) {
    link_check(context);
}

static void schedule_recheck(struct api *api) {
    struct link *link = &api->link;
    if (link->abandoned || link->check || timer_is_running(&link->recheck))
        return;
    link->backoff_ms = CLAMP(link->backoff_ms * 2, FIRST_RECHECK_MS, LONGEST_RECHECK_MS);
    timer_start(&link->recheck, link->backoff_ms, on_recheck, api);
}

void link_lost(struct api *api, const struct fault *fault) {
    struct link *link = &api->link;
    if (link->abandoned)
        return;
    if (link->state != LINK_DOWN) {
        g_message("%s", fault->cause);
        trace("link state=down");
    }
    link->state = LINK_DOWN;
    link->outage = *fault;
    schedule_recheck(api);
}

void link_heard(struct api *api, long http_status) {
    struct link *link = &api->link;
    /* A gateway answers even when nothing stands behind it. */
    if (link->abandoned || is_gateway_failure(http_status))
        return;
    if (link->state == LINK_DOWN) {
        g_message("the service answers again");
        trace("link state=up");
    }
    link->state = http_status == 401 ? LINK_KEY_REFUSED : LINK_UP;
    link->heard_at = clock_ms();
    link->backoff_ms = 0;
    timer_stop(&link->recheck);
}

static void on_checked(void *context, struct api_result *result) {
    struct api *api = context;
    api->link.check = NULL;
    const struct fault *fault = result->fault;
    bool unanswered =
        fault && fault->code != EBUSY && fault->code != EMFILE && result->http_status == 0;
    /* The check alone may be stuck, or have queued behind a crowd of calls that are answered. */
    bool others_answered =
        api->link.state != LINK_DOWN && api->link.heard_at > api->link.checked_at;
    if (fault && !others_answered && (unanswered || is_gateway_failure(result->http_status))) {
        struct fault outage = *fault;
        if (fault->code != EHOSTUNREACH)
            fault_set(&outage, EHOSTUNREACH, "check the network; the mount recovers by itself",
                      "the service is unreachable: %s", fault->cause);
        link_lost(api, &outage);
    } else if (api->link.state == LINK_DOWN) {
        schedule_recheck(api);
    }
}

void link_check(struct api *api) {
    if (api->link.check || api->link.abandoned)
        return;
    api->link.checked_at = clock_ms();
    /* A stalled call has this checked after a third of its time, so as to know before it fails. */
    api->link.check = api_check_link(api, &(struct api_terms){
                                              .done = on_checked,
                                              .context = api,
                                              .timeout_ms = api->config.timeout_ms / 2,
                                              .reserved = true,
                                          });
}
