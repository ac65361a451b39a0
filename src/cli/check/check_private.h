/*
 * A trial tests one assumption. trials.c has the table of them, and main.c goes through it. A trial
 * is straight-line code, which runs the loop whenever it waits (waiting.c).
 */
#pragma once

#include "miosafs/api/socket.h"
#include "miosafs/cli/setup/setup.h"
#include "miosafs/core/guest/guest.h"

#include <jansson.h>

#define CHECK_TIMEOUT_SEC 120
#define EXEC_SEC 20
#define POLL_MS 20

enum verdict {
    VERDICT_OK,
    VERDICT_DIFFERS,
    VERDICT_FAILED,
    VERDICT_SKIPPED,
};

/* What earlier trials have shown to work. */
enum prerequisite {
    HAS_KEY = 1 << 0,
    HAS_STATE_DIR = 1 << 1,
    HAS_SERVICE = 1 << 2,
    HAS_SANDBOX = 1 << 3,
    HAS_EXEC = 1 << 4,
    HAS_SOCKET = 1 << 5,
    HAS_SHELL = 1 << 6,
    HAS_CLOCK = 1 << 7,
    HAS_CHANNEL = 1 << 8,
    HAS_PAUSE = 1 << 9,
    HAS_SLEPT = 1 << 10,
    HAS_SNAPSHOT = 1 << 11,
    HAS_STOPPED = 1 << 12,
};

/* One of the service's terminals. Zero it. */
struct trial_terminal {
    struct api_session session;
    struct api_socket *socket;
    bool is_open, has_ended, credential_refused;
    struct fault fault; /* its code is 0 for a normal end */
    struct api_exit exit;
    GString *output;
};

/* Work that takes a waiter. */
struct awaited {
    struct waiter waiter;
    bool is_done;
    struct fault fault;
};

/* A call to the service. Zero it. Its fault's code is 0 on success. */
struct answer {
    struct api_terms terms;
    bool is_done, has_request_id;
    struct fault fault;
    struct api_result result;
    char *text;   /* its `output` */
    json_t *json; /* of that, or NULL */
};

struct check {
    struct setup setup;
    char *scratch; /* stands in for state_dir, so that a mount's state is left alone */
    struct local_server *local;
    struct awaited local_start, work_done;
    struct account *account;
    struct sandbox *sandbox;
    char name[32], copy_name[40];
    unsigned has;
    bool may_have_created, create_is_unconfirmed, is_interrupted, is_uninterruptible,
        is_unreachable;

    GString *finding;           /* of the trial under way */
    struct answer answer;       /* to its latest call */
    struct fault fault;         /* of what it last waited for; its code is 0 if that succeeded */
    struct fault request_fault; /* of one of its requests, if any failed */
    struct trial_terminal terminal;
    bool uses_key;
    struct api_snapshot snapshot; /* as it was listed; its id is empty if it was not */
    int64_t terminal_opened_at;
    double round_trip_ms, megabytes_a_second; /* 0: not measured */
    const char *transfer;                     /* what that was measured with */
};

typedef enum verdict trial_fn(struct check *check);

struct trial {
    const char *name;
    unsigned needs, gives; /* prerequisites; one that differs gives too, but not HAS_CHANNEL */
    trial_fn *run;
    const char *if_differs, *if_failed; /* how the mount copes; what will not work */
    bool cleans_up;                     /* it runs also after a signal */
    bool skips_local, deletes_terminal; /* the second: `terminal`, once it has run */
};
extern const struct trial trials[];

/* These set the finding, and return the verdict. */
enum verdict find(struct check *check, enum verdict verdict, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
enum verdict find_fault(struct check *check, enum verdict verdict, const struct fault *fault);
enum verdict find_failure(struct check *check, enum verdict verdict); /* with the check's `fault` */

/* waiting.c. False if the time passes, or a signal comes; `done` may be NULL. */
bool wait_for(struct check *check, const bool *done, int64_t timeout_ms);

/* False if an outage outlasts that many times `timeout`. */
bool wait_out_outage(struct check *check, int timeouts);

/* Each of these waits, and leaves its outcome in the check's `fault`. */
struct waiter *awaited_waiter(struct awaited *awaited);
bool awaited_succeeds(struct check *check, struct awaited *awaited);
const struct api_terms *answer_terms(struct answer *answer);
bool answer_succeeds(struct check *check, struct answer *answer, struct api_call *call);
void answer_finish(struct answer *answer);

/* Calls a function whose last argument is a waiter. */
#define AWAIT(check, work, ...)                                                                    \
    (work(__VA_ARGS__, awaited_waiter(&(check)->work_done)),                                       \
     awaited_succeeds(check, &(check)->work_done))

/* Makes a call, with any further arguments, and leaves its reply in the check's `answer`. */
#define ASK(check, call, ...)                                                                      \
    answer_succeeds(check, &(check)->answer,                                                       \
                    call((check)->account->api, ##__VA_ARGS__, answer_terms(&(check)->answer)))
#define ASK_SANDBOX(check, call, ...) ASK(check, call, (check)->sandbox->facts->id, ##__VA_ARGS__)

/* A path that begins with `~` is the sandbox's. False without a reply. */
bool ask_raw(struct check *check, const char *method, const char *path, const char *json);
bool ask_exec(struct check *check, const char *command);
bool refresh_facts(struct check *check);

/* Runs it on the channel or the plain path. The caller frees the output; NULL on failure. */
GString *run_script(struct check *check, bool on_channel, const char *script);

/* terminal.c. `argv` may be NULL, for a plain shell. */
bool trial_terminal_create(struct check *check, struct trial_terminal *terminal,
                           const char *const *argv);
bool trial_terminal_connect(struct check *check, struct trial_terminal *terminal, bool use_key);
void trial_terminal_delete(struct check *check, struct trial_terminal *terminal);

/* Until it has printed `text`, or with NULL until it is open. False sets its fault. */
bool trial_terminal_await(struct check *check, struct trial_terminal *terminal, const char *text);

/* `answer` gives what the typed line printed, which the caller frees, or NULL. `ask` does both. */
void trial_terminal_type(struct trial_terminal *terminal, const char *line);
GString *trial_terminal_answer(struct check *check, struct trial_terminal *terminal);
GString *trial_terminal_ask(struct check *check, struct trial_terminal *terminal, const char *line);

/* machine.c */
trial_fn try_fuse_device, try_fusermount, try_mounting, try_key, try_state_dir, try_guest_program;

/* service.c */
trial_fn try_service, try_rate_headers, try_listing, try_error_body, try_create, try_envelope,
    try_fields, try_runtime, try_fork, try_round_trip, try_destroy, try_destroyed;

/* commands.c */
trial_fn try_exec, try_guest_tools, try_workspace, try_architecture, try_exec_timeout,
    try_longest_timeout, try_background, try_overlap, try_much_output, try_stream,
    try_stream_errors, try_plain_command, try_probe, try_files, try_channel, try_transfer_rate,
    try_identity, try_agent_browser;

/* terminals.c */
trial_fn try_socket, try_terminal_url, try_token, try_key_on_socket, try_subprotocol, try_pongs,
    try_terminal_command, try_terminal_env, try_resize, try_eight_bits, try_two_terminals,
    try_quiet_terminal, try_exit_frame, try_refusal, try_close;

/* extras.c */
trial_fn try_usage, try_account_usage, try_processes, try_listeners, try_events, try_previews,
    try_snapshots, try_snapshot_keep, try_usage_shape, try_settings, try_timeouts;

/* sleep.c */
trial_fn try_idle_clock, try_idle_output, try_idle_pings, try_idle_reports, try_idle_input,
    try_idle_feed, try_pause, try_asleep, try_resume, try_paused_processes, try_stop,
    try_stopped_timeouts, try_stopped_files;

/* A background process that writes the time to TICKS, for a minute or until that is removed. */
#define TICKS "/tmp/miosafs-check-ticks"
bool start_ticker(struct check *check);

/* Exits with 0 if it still runs. */
#define TICKER_RUNS                                                                                \
    "ticks() { cat " TICKS " 2>/dev/null | wc -l; }; n=$(ticks); for i in $(seq 15); do sleep "    \
    "0.1; [ $(ticks) -gt $n ] && exit; done; exit 1"

/* Sets each timeout to another value and back, never beyond what the user agreed to. */
bool move_timeouts(struct check *check);
