#include "miosafs/api/client.h"

#include "api_private.h"
#include "socket_context.h"
#include "transport.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define KEY_REREAD_MS 1000

struct api *api_create(const struct api_config *config) {
    struct api *api = g_new0(struct api, 1);
    api->config = *config;
    api->base = g_uri_parse(config->base_url, G_URI_FLAGS_ENCODED, NULL);
    api->key = g_strdup(config->key);
    api->key_read_at = clock_ms();
    api->transport = transport_create();
    return api;
}

void api_abandon(struct api *api, const struct fault *fault) {
    api->link.abandoned = true;
    api->link.state = LINK_DOWN;
    api->link.outage = *fault;
    timer_stop(&api->link.recheck);
}

void api_stop(struct api *api) {
    struct fault fault;
    fault_set(&fault, ECANCELED, "mount again", "the mount is ending");
    api_abandon(api, &fault);
    for (GList *link = api->calls.head; link; link = link->next)
        api_call_cancel(link->data);
    budget_finish(&api->budget);
    socket_context_stop(api->socket_context);
}

void api_destroy(struct api *api) {
    if (!api)
        return;
    socket_context_destroy(api->socket_context);
    transport_destroy(api->transport);
    g_uri_unref(api->base);
    g_free(api->key);
    g_free(api);
}

void api_refresh_key(struct api *api, bool now) {
    if (!api->config.reread_key || (!now && clock_ms() - api->key_read_at < KEY_REREAD_MS))
        return;
    api->key_read_at = clock_ms();
    char *key = api->config.reread_key(api->config.context);
    if (key) {
        g_free(api->key);
        api->key = key;
    }
}

struct api_status api_status(const struct api *api) {
    const struct budget *budget = &api->budget;
    return (struct api_status){
        .link = api->link.state,
        .outage = api->link.state == LINK_DOWN ? &api->link.outage : NULL,
        .is_abandoned = api->link.abandoned,
        .rate_limit = budget->limit,
        .rate_remaining =
            clock_ms() >= budget->refill_at ? budget->limit : MAX(budget->remaining, 0),
        .only_reserve_left = !budget_has_room(budget, false) && clock_ms() < budget->refill_at,
        .has_spare = api->link.state != LINK_DOWN && budget_has_spare(budget),
        .requests = api->requests,
    };
}

void fault_set_rate_limited(struct fault *fault) {
    fault_set(fault, EBUSY, "try again in a minute", "the account's rate limit is used up");
}

bool fault_set_if_out_of_descriptors(struct fault *fault) {
    int fd = open("/", O_PATH | O_CLOEXEC);
    if (fd >= 0) {
        close(fd);
        return false;
    }
    fault_set(fault, EMFILE, "close some terminals, or mount with a higher `ulimit -Hn`",
              "miosafs cannot open another connection: %s", g_strerror(errno));
    return true;
}
