/* snapshot, unsnapshot and restore. */
#include "miosafs/core/lifecycle/lifecycle.h"
#include "verbs.h"

#include <errno.h>

bool check_snapshot(struct ctl_request *request, struct fault *fault) {
    char *const *words = request->arguments;
    if (words[0] && words[1])
        return fault_set(fault, EINVAL, "write: snapshot [NAME]", "a snapshot's name is one word");
    if (sandbox_runs_soma(request->place->sandbox))
        return fault_set(fault, ENOTSUP, "copy out what you need",
                         "the SOMA runtime has no snapshots");
    return !words[0] || check_plain_name(words[0], fault);
}

/* An earlier line may resume it. */
bool precheck_snapshot(const struct ctl_request *request, struct fault *fault) {
    return precheck_change(request, fault) &&
           (!request->is_first || sandbox_is_running(request->place->sandbox, fault));
}

void run_snapshot(const struct ctl_request *request, struct waiter *waiter) {
    lifecycle_snapshot(request->place->sandbox, request->arguments[0], waiter);
}

/* Another client's name may have spaces. */
void run_unsnapshot(const struct ctl_request *request, struct waiter *waiter) {
    g_autofree char *snapshot = g_strjoinv(" ", request->arguments);
    lifecycle_unsnapshot(request->place->sandbox, snapshot, waiter);
}

bool check_restore(struct ctl_request *request, struct fault *fault) {
    return check_plain_name(request->arguments[1], fault);
}

bool precheck_restore(const struct ctl_request *request, struct fault *fault) {
    struct api_blueprint blueprint = {.name = request->arguments[1]};
    return precheck_change(request, fault) &&
           lifecycle_precheck_create(request->place->fs->account, &blueprint, NULL, fault);
}

void run_restore(const struct ctl_request *request, struct waiter *waiter) {
    lifecycle_restore(request->place->sandbox, request->arguments[0], request->arguments[1],
                      waiter);
}
