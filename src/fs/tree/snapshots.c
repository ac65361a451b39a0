/* snapshot, unsnapshot and restore. */
#include "miosafs/core/lifecycle/lifecycle.h"
#include "verbs.h"

#include <errno.h>

bool check_snapshot(const struct place *place, struct order *order, struct fault *fault) {
    char *const *words = order->arguments;
    if (words[0] && words[1])
        return fault_set(fault, EINVAL, "write: snapshot [NAME]", "a snapshot's name is one word");
    if (sandbox_runs_soma(place->sandbox))
        return fault_set(fault, ENOTSUP, "copy out what you need",
                         "the SOMA runtime has no snapshots");
    return !words[0] || check_plain_name(words[0], fault);
}

/* An earlier line may resume it. */
bool foresee_snapshot(const struct place *place, const struct order *order, struct fault *fault) {
    return foresee_change(place, order, fault) &&
           (!order->is_first || sandbox_is_running(place->sandbox, fault));
}

void run_snapshot(const struct place *place, const struct order *order, struct waiter *waiter) {
    lifecycle_snapshot(place->sandbox, order->arguments[0], waiter);
}

/* Another client's name may have spaces. */
void run_unsnapshot(const struct place *place, const struct order *order, struct waiter *waiter) {
    g_autofree char *snapshot = g_strjoinv(" ", order->arguments);
    lifecycle_unsnapshot(place->sandbox, snapshot, waiter);
}

bool check_restore(const struct place *place G_GNUC_UNUSED, struct order *order,
                   struct fault *fault) {
    return check_plain_name(order->arguments[1], fault);
}

bool foresee_restore(const struct place *place, const struct order *order, struct fault *fault) {
    struct api_blueprint blueprint = {.name = order->arguments[1]};
    return foresee_change(place, order, fault) &&
           lifecycle_foresee_create(place->fs->account, &blueprint, NULL, fault);
}

void run_restore(const struct place *place, const struct order *order, struct waiter *waiter) {
    lifecycle_restore(place->sandbox, order->arguments[0], order->arguments[1], waiter);
}
