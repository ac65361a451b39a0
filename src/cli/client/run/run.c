#include "miosafs/base/limits.h"
#include "miosafs/base/text.h"
#include "miosafs/cli/common/log.h"
#include "miosafs/cli/common/subcommands.h"
#include "run_private.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define START_POLL_MIN_US 500
#define START_POLL_MAX_US 10000

enum input_mode {
    INPUT_NONE,
    INPUT_LIVE,
    INPUT_GATHERED /* all of it first, as the plain path needs */
};

/* Static, because threads that are blocked outlast run_main. */
static char *sandbox_path;
static struct run_directory directory;
static int input = -1, output, error_output;

/* The first thread to come here decides how the process ends. The others only see its effects. */
static void claim_exit(void) {
    if (run_directory_give_up(&directory))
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
    if (!run_streams_send_input(&directory, input, &fault))
        abort_run(&fault);
    close(input);
    return NULL;
}

static void *show_errors(void *unused G_GNUC_UNUSED) {
    struct fault fault;
    if (!run_streams_show_output(&directory, error_output, STDERR_FILENO, &fault))
        abort_run(&fault);
    return NULL;
}

/* `channel` in the sandbox's status. O_NONBLOCK saves a round trip to the service. */
static struct client_value read_channel(void) {
    g_autofree char *status =
        client_read(client_open(directory.sandbox, ".", "status", O_RDONLY | O_NONBLOCK));
    return client_field(status, "channel");
}

static enum input_mode choose_input(const struct run_options *options, const char *channel) {
    if (options->no_input || !run_streams_has_input())
        return INPUT_NONE;
    if (!g_str_equal(channel, "off") && !g_str_equal(channel, "unavailable"))
        return INPUT_LIVE;
    return isatty(STDIN_FILENO) ? INPUT_NONE : INPUT_GATHERED;
}

static bool launch(const struct run_options *options, const char *script, enum input_mode mode,
                   struct fault *fault) {
    g_autofree char *verbs = g_strdup_printf("pipe\ntie\ntimeout %d\n%s", RUN_TIMEOUT_MAX_S,
                                             options->no_wake ? "nowake\n" : "");
    if (!run_directory_make(&directory, fault) ||
        !run_directory_write(&directory, "ctl", verbs, fault))
        return false;
    /*
     * `stdin` gets the lowest descriptor. The kernel releases a killed process's files from the
     * highest down, so `tie` removes the command before its input can seem to have ended.
     */
    if (mode != INPUT_NONE &&
        (input = run_directory_open(&directory, "stdin", O_WRONLY, fault)) < 0)
        return false;
    if (mode == INPUT_GATHERED) {
        if (!run_streams_gather_input(&directory, input, options->input_timeout_sec, fault))
            return false;
        close(input);
    }
    return (output = run_directory_open(&directory, "stdout", O_RDONLY, fault)) >= 0 &&
           (error_output = run_directory_open(&directory, "stderr", O_RDONLY, fault)) >= 0 &&
           run_directory_write(&directory, "cmd", script, fault);
}

/* No file blocks until a command has started, so this polls. */
static bool fails_to_start(void) {
    for (gulong delay = START_POLL_MIN_US;; delay = MIN(2 * delay, START_POLL_MAX_US)) {
        enum run_progress progress = run_directory_progress(&directory);
        if (progress != RUN_IS_IDLE && progress != RUN_IS_STARTING)
            return progress == RUN_HAS_FAILED;
        g_usleep(delay);
    }
}

/* Only a run shows whether a closed channel can open. Until then, input is left where it is. */
static bool start(const struct run_options *options, const char *script, struct fault *fault) {
    struct client_value channel = read_channel();
    enum input_mode mode = choose_input(options, channel.text);
    if (!launch(options, script, mode, fault))
        return false;
    if (mode != INPUT_LIVE)
        return true;
    if (g_str_equal(channel.text, "open") || !fails_to_start()) {
        g_thread_unref(g_thread_new("input", send_input, NULL));
        return true;
    }
    mode = choose_input(options, read_channel().text);
    if (mode == INPUT_LIVE)
        return true; /* it failed for another reason, which its status tells */
    close(input);
    close(output);
    close(error_output);
    return launch(options, script, mode, fault);
}

static int conclude(void) {
    g_autofree char *code = run_directory_read(&directory, "wait");
    struct fault fault = {0};
    if (!code && errno == ENOENT)
        fault_set(&fault, ENOENT, "see the sandbox's status and errors",
                  "the command was removed before it ended");
    else if (!code)
        run_directory_fail(&directory, "wait", &fault);
    g_autofree char *fields = run_directory_read(&directory, "status");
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

int run_main(int argc, char **argv) {
    struct run_options options;
    struct fault fault;
    if (!run_options_parse(argc, argv, &options, &fault)) {
        log_failure(&fault);
        return CLIENT_FAILED;
    }
    if (options.wants_help)
        return options_print(ACTION_HELP);
    process_open_standard_streams();
    g_autofree char *script = run_options_script(&options);
    if (strlen(script) > SCRIPT_MAX)
        fault_set(&fault, E2BIG, "pass the rest as input or in a file",
                  "the command is longer than %d KiB", SCRIPT_MAX >> 10);
    else
        sandbox_path = client_find_sandbox(options.sandbox, &fault);
    if (!sandbox_path || !run_directory_init(&directory, sandbox_path, &fault)) {
        log_failure(&fault);
        return CLIENT_FAILED;
    }
    run_signals_forward(&directory);
    if (!start(&options, script, &fault))
        abort_run(&fault);
    GThread *errors = g_thread_new("errors", show_errors, NULL);
    if (!run_streams_show_output(&directory, output, STDOUT_FILENO, &fault))
        abort_run(&fault);
    g_thread_join(errors);
    return conclude();
}
