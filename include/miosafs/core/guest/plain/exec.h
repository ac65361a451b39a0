/* Runs a shell script in a guest, whatever its length and bytes. */
#pragma once

#include "miosafs/core/account/sandbox.h"

/* How long a request may take to reach the guest. The service holds one for up to 120 s. */
#define BROKEN_REQUEST_S 10
#define STALLED_REQUEST_S 150

struct exec_call;

struct exec_script {
    const char *text;      /* any bytes but NUL */
    int64_t timeout_sec;   /* the limit in the guest */
    api_output_fn *output; /* streams the output; NULL collects it in the result */
    struct spool *input;   /* or NULL; uploaded first, for the script to find and remove */
    const char *input_token;
};

/* The service's limit for a script that should get `wanted_sec`, and `extra_sec` if it can. */
int64_t exec_timeout_sec(const struct sandbox *sandbox, int64_t wanted_sec, int64_t extra_sec);

/*
 * As api_exec or api_exec_stream, and so it wakes a sleeping sandbox unless `terms->may_send`
 * objects. It runs at most once; `may_have_acted` and `http_status` speak of the script itself.
 */
struct exec_call *exec_run(struct sandbox *sandbox, const struct exec_script *script,
                           const struct api_terms *terms);

/* As for an api_call. The first four accept NULL. */
void exec_call_cancel(struct exec_call *call);
void exec_call_withdraw(struct exec_call *call);
void exec_call_promote(struct exec_call *call);
void exec_call_hold(struct exec_call *call, bool held);
bool exec_call_may_have_acted(const struct exec_call *call);
void exec_call_explain_delay(const struct exec_call *call, struct fault *fault);

/* The script itself if it is valid UTF-8, as JSON demands; else an equivalent. To be freed. */
char *exec_encode_script(const char *text);

/* Whether its script or input is still on the way, so that nothing has run. */
bool exec_call_is_uploading(const struct exec_call *call);
