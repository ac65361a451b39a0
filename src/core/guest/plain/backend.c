#include "miosafs/core/guest/plain/plain.h"
#include "miosafs/core/guest/plain/wrapper.h"

#define KILL_TIMEOUT_S 10

/* A handle cannot move, so files that were opened here keep all file calls here. */
static enum backend_fit fit(struct sandbox *sandbox, enum guest_work work) {
    return work == WORK_FILES && plain_has_open_files(sandbox) ? FIT_ONLY : FIT_FALLBACK;
}

static struct api_call *exec(struct sandbox *sandbox, const struct api_exec *script,
                             const struct api_terms *terms) {
    return api_exec(sandbox->account->api, sandbox->facts->id, script, terms);
}

static void remove_remote(const struct remote *remote, const struct api_terms *terms) {
    struct sandbox *sandbox = remote->sandbox;
    if (remote->kind == REMOTE_TERMINAL) {
        api_delete_terminal(sandbox->account->api, sandbox->facts->id, remote->id, terms);
        return;
    }
    g_autofree char *script =
        wrapper_kill_script(remote->id, remote->bar_sec, !remote->was_stopped);
    exec(sandbox, &(struct api_exec){script, KILL_TIMEOUT_S}, terms);
}

const struct guest_backend plain_backend = {
    fit, plain_open_terminal, plain_start_command, exec, remove_remote, &plain_files,
};
