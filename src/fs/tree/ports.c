/* forward and publish. */
#include "miosafs/core/ports/ports.h"

#include "miosafs/base/text.h"
#include "miosafs/core/lifecycle/lifecycle.h"
#include "verbs.h"

#include <errno.h>

static bool has_at_most_two(const struct ctl_request *request) {
    return !request->arguments[1] || !request->arguments[2];
}

static bool read_forward(const struct ctl_request *request, struct forwarded_port *wanted,
                         struct fault *fault) {
    static const char cure[] = "write: forward PORT [LOCAL [any]]";
    int64_t local = request->number;
    if (request->arguments[1] && !text_to_number(request->arguments[1], 0, UINT16_MAX, &local))
        return fault_set(fault, EINVAL, cure,
                         "LOCAL is one port of this machine, or 0 for a free one");
    bool has_more = !has_at_most_two(request);
    if (has_more && (!g_str_equal(request->arguments[2], "any") || request->arguments[3]))
        return fault_set(fault, EINVAL, cure, "only `any` may follow LOCAL");
    *wanted = (struct forwarded_port){(int)request->number, (int)local,
                                      has_more ? FORWARD_ANY : FORWARD_OWNER};
    return true;
}

bool check_forward(struct ctl_request *request, struct fault *fault) {
    return read_forward(request, &(struct forwarded_port){0}, fault);
}

void run_forward(const struct ctl_request *request, struct waiter *waiter) {
    struct fault fault;
    struct forwarded_port wanted = {0};
    bool is_added = read_forward(request, &wanted, &fault) &&
                    forward_add(request->place->sandbox, wanted, &fault);
    waiter->wake(waiter, is_added ? NULL : &fault);
}

void run_unforward(const struct ctl_request *request, struct waiter *waiter) {
    forward_remove(request->place->sandbox, (int)request->number);
    waiter->wake(waiter, NULL);
}

bool check_publish(struct ctl_request *request, struct fault *fault) {
    static const char *const visibilities[] = {"public", "private", NULL};
    if (!has_at_most_two(request) ||
        (request->arguments[1] && !g_strv_contains(visibilities, request->arguments[1])))
        return fault_set(fault, EINVAL, "write: publish PORT [public]",
                         "only `public` may follow the port");
    return !sandbox_is_local(request->place->sandbox) ||
           fault_set(fault, ENOTSUP, "use `forward`", "a local sandbox has no previews");
}

void run_publish(const struct ctl_request *request, struct waiter *waiter) {
    lifecycle_publish(request->place->sandbox, (int)request->number,
                      g_strcmp0(request->arguments[1], "public") == 0, waiter);
}

void run_unpublish(const struct ctl_request *request, struct waiter *waiter) {
    if (sandbox_is_local(request->place->sandbox))
        waiter->wake(waiter, NULL);
    else
        lifecycle_unpublish(request->place->sandbox, (int)request->number, waiter);
}
