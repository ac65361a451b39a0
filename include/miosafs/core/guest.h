/* Runs a shell script in a guest, whatever its length and bytes. */
#pragma once

#include "miosafs/core/sandbox.h"

struct guest_call;

struct guest_script {
    const char *text;      /* any bytes but NUL */
    int64_t timeout_sec;   /* the limit in the guest */
    api_output_fn *output; /* streams the output; NULL collects it in the result */
};

/* Longer scripts cost a second request, to upload them. */
size_t guest_inline_max(const struct sandbox *sandbox);

/*
 * As api_exec or api_exec_stream, and so it wakes a sleeping sandbox unless `terms->may_send`
 * objects. It runs at most once; `may_have_acted` and `http_status` speak of the script itself.
 */
struct guest_call *guest_run(struct sandbox *sandbox, const struct guest_script *script,
                             const struct api_terms *terms);

/* As for an api_call. The first three accept NULL. */
void guest_call_cancel(struct guest_call *call);
void guest_call_withdraw(struct guest_call *call);
void guest_call_promote(struct guest_call *call);
void guest_call_explain_delay(const struct guest_call *call, struct fault *fault);

/* The script itself if it is valid UTF-8, as JSON demands; else an equivalent. To be freed. */
char *guest_encode_script(const char *text);

/* Whether its script is still on the way, so that nothing has run. */
bool guest_call_is_uploading(const struct guest_call *call);
