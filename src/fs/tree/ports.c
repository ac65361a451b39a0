/* forward and publish. */
#include "miosafs/core/ports/ports.h"

#include "miosafs/base/text.h"
#include "miosafs/core/lifecycle/lifecycle.h"
#include "verbs.h"

#include <errno.h>

static bool has_at_most_two(const struct order *order) {
    return !order->arguments[1] || !order->arguments[2];
}

static bool read_forward(const struct order *order, struct forwarded_port *wanted,
                         struct fault *fault) {
    static const char cure[] = "write: forward PORT [LOCAL [any]]";
    int64_t local = order->number;
    if (order->arguments[1] && !text_to_number(order->arguments[1], 0, UINT16_MAX, &local))
        return fault_set(fault, EINVAL, cure,
                         "LOCAL is one port of this machine, or 0 for a free one");
    bool has_more = !has_at_most_two(order);
    if (has_more && (!g_str_equal(order->arguments[2], "any") || order->arguments[3]))
        return fault_set(fault, EINVAL, cure, "only `any` may follow LOCAL");
    *wanted = (struct forwarded_port){(int)order->number, (int)local,
                                      has_more ? FORWARD_ANY : FORWARD_OWNER};
    return true;
}

bool check_forward(const struct place *place G_GNUC_UNUSED, struct order *order,
                   struct fault *fault) {
    return read_forward(order, &(struct forwarded_port){0}, fault);
}

void run_forward(const struct place *place, const struct order *order, struct waiter *waiter) {
    struct fault fault;
    struct forwarded_port wanted = {0};
    bool is_added =
        read_forward(order, &wanted, &fault) && forward_add(place->sandbox, wanted, &fault);
    waiter->wake(waiter, is_added ? NULL : &fault);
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
