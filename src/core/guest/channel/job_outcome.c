/* What the holder says has become of a job, in the user's words. */
#include "channel_private.h"

#include <errno.h>

#define ERRNO_MAX 4095
#define KILLED_STATUS 137

static const char *cure_for_start(const struct channel_job *job, int code) {
    switch (code) {
    case EMFILE:
    case ENFILE:
        return "the guest is out of descriptors: end some of its terminals, commands or "
               "connections";
    case EAGAIN:
        return "the guest is out of processes: end some; `kill` in a command's ctl needs none";
    case ENOMEM:
    case ENOBUFS:
        return "the guest is out of memory: end some of its processes";
    case ENOSPC:
    case EDQUOT:
        return job->role == ROLE_TERMINAL ? "the guest is out of terminals: end some"
                                          : "make room on the guest's disk";
    case EADDRINUSE:
        return "use another; `ports` shows what listens in the guest";
    case EHOSTUNREACH:
    case ENETUNREACH:
    case ETIMEDOUT:
        return "check the address, and that the guest can reach it";
    case WIRE_NO_HOST:
        return "check the name; a guest that has no getent needs an address";
    default:
        if (job->role == ROLE_SOCKET && (code == EACCES || code == ENOENT || code == EROFS))
            return "use a port from 1024 on, or a directory that the guest's user may write to";
        return job->role == ROLE_SOCKET ? "see in `ports` that a server listens there"
                                        : "the guest needs a /workspace that its user may enter";
    }
}

static void explain_start(const struct channel_job *job, int code, struct fault *fault) {
    bool is_plain = code == ECONNREFUSED || code == EADDRINUSE || code == EACCES;
    if (job->role == ROLE_SOCKET)
        fault_set(fault, is_plain ? code : EIO, cure_for_start(job, code), "%s",
                  code == WIRE_NO_HOST ? "the guest finds no host of that name" : g_strerror(code));
    else
        fault_set(fault, EIO, cure_for_start(job, code), "the %s could not start: %s",
                  job->role == ROLE_TERMINAL ? "terminal"
                  : job->role == ROLE_FILES  ? "file server"
                                             : "command",
                  g_strerror(code));
}

static void explain_loss(enum wire_loss loss, struct fault *fault) {
    static const char *const causes[] = {
        [LOSS_OUTPUT] = "it has ended, but the guest has lost a part of its output",
        [LOSS_STATUS] = "it has ended, but miosafs-guest was killed while it ran, so its status is "
                        "not known and output may be missing",
        [LOSS_INTERRUPTED] = "the sandbox stopped, or miosafs-guest was killed, while it ran",
        [LOSS_COPIED] = "it was running in the sandbox that this one is a copy of, and does not go "
                        "on here",
    };
    fault_set(fault, EIO,
              "its files have the output that is left: look at that before you run it again", "%s",
              causes[loss]);
}

void job_end_as_guest_says(struct channel_job *job) {
    const struct channel_stream *stream = &job->stream;
    int code = (int)MIN(stream->code, stream->phase == PHASE_EXITED ? EXIT_CODE_MAX : ERRNO_MAX);
    enum wire_loss loss = MAX(stream->loss, job->has_gap ? LOSS_OUTPUT : LOSS_NONE);
    struct guest_end end = {
        .exit = {stream->phase == PHASE_EXITED, stream->phase == PHASE_TIMED_OUT, code},
        .output_left_open = stream->left_output_open};
    struct fault fault;
    if (stream->phase == PHASE_UNSTARTED) {
        explain_start(job, code, &fault);
        end = (struct guest_end){&fault, .never_started = true};
    } else if (stream->phase == PHASE_NO_ROOM) {
        fault_set(&fault, ENOSPC, "send the output to a file",
                  "the command was killed, as the guest could not keep its output: %s",
                  g_strerror(code));
        end = (struct guest_end){&fault, .exit = {.known = true, .code = KILLED_STATUS}};
    } else if (loss != LOSS_NONE && job->role == ROLE_COMMAND) {
        explain_loss(loss, &fault);
        end.fault = &fault;
        end.fate = FATE_DAMAGED;
        end.exit.known &= loss == LOSS_OUTPUT;
    } else if (stream->lacked_memory && end.exit.known && job->role == ROLE_COMMAND) {
        fault_set(&fault, ENOMEM, "use less, or a sandbox of a larger size", "%s",
                  GUEST_LACKED_MEMORY);
        end.fault = &fault;
    }
    job_end(job, &end);
}

void job_note_save_error(struct channel_job *job, uint64_t code) {
    bool is_news = code && !job->save_error && job->role == ROLE_COMMAND && job->is_joined;
    job->save_error = (int)MIN(code, ERRNO_MAX);
    if (!is_news)
        return;
    g_autofree char *path = g_build_filename("exec", job->owner.name, NULL);
    struct fault note;
    fault_set(&note, 0,
              code == ENOENT || code == EFBIG
                  ? "copy its output before the sandbox stops"
                  : "make room in the guest's /var/tmp; until then a stop may lose its "
                    "output, and it waits once 16 MiB are unsaved",
              "the guest cannot save the kept command's output: %s",
              code == ENOENT ? "its file was removed" : g_strerror(job->save_error));
    sandbox_report(job->owner.sandbox, path, &note);
}
