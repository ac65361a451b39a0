#include "signals.h"

#include "miosafs/core/guest/gate.h"
#include "miosafs/core/guest/plain/wrapper.h"

#include <errno.h>

#define SIGNAL_TIMEOUT_S 10

struct plain_signal {
    struct gate_pass pass;
    char *script;
    struct waitlist done;
};

static void finish(struct plain_signal *signal, const struct fault *fault) {
    waitlist_wake(&signal->done, fault);
    sandbox_unref(signal->pass.sandbox);
    g_free(signal->script);
    g_free(signal);
}

static void on_answered(void *context, struct api_result *result) {
    struct fault failed;
    fault_set(&failed, EIO, "write `kill` alone", "the signal could not be sent in the guest");
    finish(context, result->fault || result->exit.code == 0 ? result->fault : &failed);
}

static bool may_send(void *context, struct fault *fault) {
    return gate_is_still_open(&((struct plain_signal *)context)->pass, fault);
}

static void on_gate_passed(struct gate_pass *pass, const struct fault *fault) {
    struct plain_signal *signal = CONTAINER_OF(pass, struct plain_signal, pass);
    if (fault)
        finish(signal, fault);
    else
        api_exec(pass->sandbox->account->api, pass->sandbox->facts->id,
                 &(struct api_exec){signal->script, SIGNAL_TIMEOUT_S},
                 &(struct api_terms){on_answered, signal, .reserved = true, .may_send = may_send});
}

void plain_send_signal(struct sandbox *sandbox, const char *token, int number,
                       struct waiter *waiter) {
    struct plain_signal *signal = g_new(struct plain_signal, 1);
    *signal = (struct plain_signal){
        .pass = {sandbox_ref(sandbox), MUST_NOT_WAKE, .reserved = true, .done = on_gate_passed},
        .script = wrapper_signal_script(token, number),
    };
    waitlist_add(&signal->done, waiter);
    gate_enter(&signal->pass);
}
