/* One command, from its start to its exit status. */
#include "miosafs/base/limits.h"
#include "miosafs/base/text.h"
#include "miosafs/cli/common/log.h"
#include "run_private.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define FIRST_LINE "#!/bin/sh\n"
#define INPUT_TIMEOUT_S 30
#define START_POLL_MIN_US 500
#define START_POLL_MAX_US 10000

enum input_mode {
    INPUT_NONE,
    INPUT_LIVE,
    INPUT_GATHERED /* all of it first, as the plain path needs */
};

/* Static, because threads that are blocked outlast run_command. */
static int input = -1, output, error_output;
static int client; /* as in the request */

/* The first thread to come here decides how the process ends. The others only see its effects. */
static void claim_exit(void) {
    if (run_directory_give_up())
        return;
    for (;;)
        pause();
}

G_GNUC_NORETURN static void abort_run(const struct fault *fault) {
    claim_exit();
    log_failure(fault);
    _exit(CLIENT_FAILED);
}

/* After a failure `stdin` stays open, so that the command cannot take a part for the whole. */
static void *send_input(void *unused G_GNUC_UNUSED) {
    struct fault fault;
    if (!run_streams_send_input(input, &fault))
        abort_run(&fault);
    close(input);
    return NULL;
}

static void *show_errors(void *unused G_GNUC_UNUSED) {
    struct fault fault;
    if (!run_streams_show_output(error_output, STDERR_FILENO, client != 0, &fault))
        abort_run(&fault);
    return NULL;
}

static enum input_mode choose_input(const struct run_request *request, const char *channel) {
    if (request->start.no_input || !run_streams_has_input())
        return INPUT_NONE;
    if (!g_str_equal(channel, "off") && !g_str_equal(channel, "unavailable"))
        return INPUT_LIVE;
    return isatty(STDIN_FILENO) ? INPUT_NONE : INPUT_GATHERED;
}

static bool prepare(const struct run_request *request, const char *own_verbs, int64_t timeout_sec,
                    struct fault *fault) {
    g_autoptr(GString) verbs = g_string_new(own_verbs);
    if (timeout_sec)
        g_string_append_printf(verbs, "timeout %d\n", (int)timeout_sec);
    if (request->start.no_wake)
        g_string_append(verbs, "nowake\n");
    int ctl = run_directory_open("ctl", O_WRONLY, fault);
    return ctl >= 0 &&
           (client_write_all(ctl, verbs->str, verbs->len) || run_directory_fail("ctl", fault)) &&
           client_prepare(ctl, &request->start, false, fault);
}

/* The mount judges the interpreter and the line ends by the first line, so that is ours. */
static bool write_script(const struct run_request *request, struct fault *fault) {
    g_autofree char *script = g_strconcat(FIRST_LINE, request->start.script, NULL);
    return run_directory_write("cmd", script, fault);
}

static bool launch(const struct run_request *request, enum input_mode mode, struct fault *fault) {
    if (!run_directory_make(fault) ||
        !prepare(request, request->client ? "drain\ntie\n" : "pipe\ntie\n",
                 request->timeout_sec ? request->timeout_sec : RUN_TIMEOUT_MAX_S, fault))
        return false;
    /*
     * `stdin` gets the lowest descriptor. The kernel releases a killed process's files from the
     * highest down, so `tie` removes the command before its input can seem to have ended.
     */
    if (mode != INPUT_NONE && (input = run_directory_open("stdin", O_WRONLY, fault)) < 0)
        return false;
    if (mode == INPUT_GATHERED) {
        int64_t timeout_sec = request->input_timeout_sec;
        if (!run_streams_gather_input(input, timeout_sec ? timeout_sec : INPUT_TIMEOUT_S, fault))
            return false;
        close(input);
    }
    return (output = run_directory_open("stdout", O_RDONLY, fault)) >= 0 &&
           (error_output = run_directory_open("stderr", O_RDONLY, fault)) >= 0 &&
           write_script(request, fault);
}

/* No file blocks until a command has started, so this polls. */
static bool fails_to_start(void) {
    for (gulong delay = START_POLL_MIN_US;; delay = MIN(2 * delay, START_POLL_MAX_US)) {
        enum run_progress progress = run_directory_progress();
        if (progress != RUN_IS_IDLE && progress != RUN_IS_STARTING)
            return progress == RUN_HAS_FAILED;
        g_usleep(delay);
    }
}

/* Only a run shows whether a closed channel can open. Until then, input is left where it is. */
static bool start(const struct run_request *request, struct fault *fault) {
    struct client_value channel = run_directory_channel();
    enum input_mode mode = choose_input(request, channel.text);
    if (!launch(request, mode, fault))
        return false;
    if (mode != INPUT_LIVE)
        return true;
    if (g_str_equal(channel.text, "open") || !fails_to_start()) {
        g_thread_unref(g_thread_new("input", send_input, NULL));
        return true;
    }
    mode = choose_input(request, run_directory_channel().text);
    if (mode == INPUT_LIVE)
        return true; /* it failed for another reason, which its status tells */
    close(input);
    close(output);
    close(error_output);
    return launch(request, mode, fault);
}

/* A client may leave as soon as it has sent a command. As with sshd, a short one still runs. */
static void *await_leaving(void *unused G_GNUC_UNUSED) {
    client_read_some(client, &(char){0}, 1);
    fails_to_start();
    g_usleep(CLIENT_GRACE_US);
    claim_exit();
    _exit(CLIENT_FAILED);
}

static int conclude(void) {
    g_autofree char *code = run_directory_read("wait");
    struct fault fault = {0};
    if (!code && errno == ENOENT)
        fault_set(&fault, ENOENT, "see the sandbox's status and errors",
                  "the command was removed before it ended");
    else if (!code)
        run_directory_fail("wait", &fault);
    g_autofree char *fields = run_directory_read("status");
    claim_exit();

    int64_t status;
    if (!code || !text_to_number(g_strchomp(code), 0, 255, &status))
        status = CLIENT_FAILED;
    struct client_value error = client_field(fields, "last_error");
    struct client_value reason = client_field(fields, "reason");
    if (*error.text || *reason.text)
        fprintf(stderr, "miosafs: %s\n", *error.text ? error.text : reason.text);
    else if (!code)
        log_failure(&fault);
    if (*client_field(fields, "output_left_open").text)
        fputs("miosafs: a background process still has the command's output open, and what it "
              "prints from now on is dropped; redirect its output, or `wait` for it\n",
              stderr);
    run_signals_reraise((int)status);
    return (int)status;
}

static bool begin(const struct run_request *request, const char *name, struct fault *fault) {
    if (strlen(FIRST_LINE) + strlen(request->start.script) > SCRIPT_MAX)
        return fault_set(fault, E2BIG, "pass the rest as input or in a file",
                         "the command is longer than %d KiB", SCRIPT_MAX >> 10);
    return run_directory_init(request->sandbox, name, fault);
}

int run_command(const struct run_request *request) {
    struct fault fault;
    if (!begin(request, NULL, &fault))
        return log_exit(&fault, CLIENT_FAILED);
    run_signals_forward();
    if (!start(request, &fault))
        abort_run(&fault);
    if ((client = request->client))
        g_thread_unref(g_thread_new("client", await_leaving, NULL));
    GThread *errors = g_thread_new("errors", show_errors, NULL);
    if (!run_streams_show_output(output, STDOUT_FILENO, client != 0, &fault))
        abort_run(&fault);
    g_thread_join(errors);
    return conclude();
}

int run_detached(const struct run_request *request, const char *name) {
    struct fault fault;
    if (!begin(request, name, &fault) || !run_directory_make(&fault))
        return log_exit(&fault, CLIENT_FAILED);
    if (!prepare(request, "keep\n", request->timeout_sec, &fault) || !write_script(request, &fault))
        abort_run(&fault);
    if (fails_to_start())
        return conclude();
    /* Said again, it waits until the sandbox's timeouts cover the run. */
    if (run_directory_progress() == RUN_IS_RUNNING && !run_directory_write("ctl", "keep\n", &fault))
        return log_exit(&fault, CLIENT_FAILED);
    return run_directory_progress() == RUN_IS_GONE ? conclude() : 0;
}
