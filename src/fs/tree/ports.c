/* forward and publish. */
#include "miosafs/core/ports/ports.h"

#include "miosafs/base/text.h"
#include "miosafs/core/lifecycle/lifecycle.h"
#include "verbs.h"

#include <errno.h>

static bool has_at_most_two(const struct order *order) {
    return !order->arguments[1] || !order->arguments[2];
}

static bool local_port_of(const struct order *order, int64_t *local) {
    *local = order->number;
    return !order->arguments[1] || text_to_number(order->arguments[1], 0, UINT16_MAX, local);
}

bool check_forward(const struct place *place G_GNUC_UNUSED, struct order *order,
                   struct fault *fault) {
    return (has_at_most_two(order) && local_port_of(order, &(int64_t){0})) ||
           fault_set(fault, EINVAL, "write: forward PORT [LOCAL]",
                     "LOCAL is one port of this machine, or 0 for any");
}

void run_forward(const struct place *place, const struct order *order, struct waiter *waiter) {
    struct fault fault;
    int64_t local;
    local_port_of(order, &local);
    waiter->wake(waiter, forward_add(place->sandbox, (int)order->number, (int)local, &fault)
                             ? NULL
                             : &fault);
}

void run_unforward(const struct place *place, const struct order *order, struct waiter *waiter) {
    forward_remove(place->sandbox, (int)order->number);
    waiter->wake(waiter, NULL);
}

bool check_publish(const struct place *place, struct order *order, struct fault *fault) {
    static const char *const visibilities[] = {"public", "private", NULL};
    if (!has_at_most_two(order) ||
        (order->arguments[1] && !g_strv_contains(visibilities, order->arguments[1])))
        return fault_set(fault, EINVAL, "write: publish PORT [public]",
                         "only `public` may follow the port");
    return !sandbox_is_local(place->sandbox) ||
           fault_set(fault, ENOTSUP, "use `forward`", "a local sandbox has no previews");
}

void run_publish(const struct place *place, const struct order *order, struct waiter *waiter) {
    lifecycle_publish(place->sandbox, (int)order->number,
                      g_strcmp0(order->arguments[1], "public") == 0, waiter);
}

void run_unpublish(const struct place *place, const struct order *order, struct waiter *waiter) {
    if (sandbox_is_local(place->sandbox))
        waiter->wake(waiter, NULL);
    else
        lifecycle_unpublish(place->sandbox, (int)order->number, waiter);
}
