/* For each piece of work, the choice between the channel and the plain path. */
#include "miosafs/base/text.h"
#include "miosafs/base/trace.h"
#include "miosafs/core/guest/guest.h"

static const struct guest_backend *choose(struct sandbox *sandbox, enum guest_work work,
                                          bool needs_channel) {
    const struct guest_backends *all = guest_backends(sandbox);
    return needs_channel || all->channel->fit(sandbox, work) >= all->plain->fit(sandbox, work)
               ? all->channel
               : all->plain;
}

void guest_trace_job(const struct guest_start *start, const char *backend, const char *kind,
                     const char *state, int code) {
    trace("job sandbox=%s job=%s backend=%s kind=%s state=%s error=%s", start->sandbox->facts->id,
          text_of_id(start->id).text, backend, kind, state, trace_errno(code));
}

struct guest_job *guest_open_terminal(const struct guest_start *start,
                                      const struct guest_terminal *terminal) {
    return choose(start->sandbox, WORK_TERMINAL, false)->open_terminal(start, terminal);
}

struct guest_job *guest_start_command(const struct guest_start *start,
                                      const struct guest_script *script) {
    return choose(start->sandbox, WORK_COMMAND, start->is_kept || script->has_live_input)
        ->start_command(start, script);
}

const struct file_backend *guest_files(struct sandbox *sandbox, enum file_tree tree) {
    return choose(sandbox, WORK_FILES, tree == TREE_ROOTFS)->files;
}

struct api_call *guest_exec(struct sandbox *sandbox, const struct api_exec *exec,
                            const struct api_terms *terms) {
    return choose(sandbox, WORK_SCRIPT, false)->exec(sandbox, exec, terms);
}

void guest_remove(const struct remote *remote, const struct api_terms *terms) {
    const struct guest_backends *all = guest_backends(remote->sandbox);
    (remote->kind == REMOTE_JOBS ? all->channel : all->plain)->remove(remote, terms);
}
