#include "miosafs/base/limits.h"
#include "miosafs/base/text.h"
#include "miosafs/cli/common/log.h"
#include "miosafs/cli/common/subcommands.h"
#include "run_private.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

#define INPUT_TIMEOUT_S 30
#define START_POLL_MIN_US 500
#define START_POLL_MAX_US 10000

/* It borrows from `argv`. */
struct run_options {
    bool wants_help, joins_words, no_input, no_wake;
    int64_t input_timeout_sec;
    const char *sandbox;
    char **words; /* at least one, and then NULL */
};

enum input_mode {
    INPUT_NONE,
    INPUT_LIVE,
    INPUT_GATHERED /* all of it first, as the plain path needs */
};

/* Static, because threads that are blocked outlast run_main. */
static int input = -1, output, error_output;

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
    if (!run_streams_show_output(error_output, STDERR_FILENO, &fault))
        abort_run(&fault);
    return NULL;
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
    if (!run_directory_make(fault) || !run_directory_write("ctl", verbs, fault))
        return false;
    /*
     * `stdin` gets the lowest descriptor. The kernel releases a killed process's files from the
     * highest down, so `tie` removes the command before its input can seem to have ended.
     */
    if (mode != INPUT_NONE && (input = run_directory_open("stdin", O_WRONLY, fault)) < 0)
        return false;
    if (mode == INPUT_GATHERED) {
        if (!run_streams_gather_input(input, options->input_timeout_sec, fault))
            return false;
        close(input);
    }
    return (output = run_directory_open("stdout", O_RDONLY, fault)) >= 0 &&
           (error_output = run_directory_open("stderr", O_RDONLY, fault)) >= 0 &&
           run_directory_write("cmd", script, fault);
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
static bool start(const struct run_options *options, const char *script, struct fault *fault) {
    struct client_value channel = run_directory_channel();
    enum input_mode mode = choose_input(options, channel.text);
    if (!launch(options, script, mode, fault))
        return false;
    if (mode != INPUT_LIVE)
        return true;
    if (g_str_equal(channel.text, "open") || !fails_to_start()) {
        g_thread_unref(g_thread_new("input", send_input, NULL));
        return true;
    }
    mode = choose_input(options, run_directory_channel().text);
    if (mode == INPUT_LIVE)
        return true; /* it failed for another reason, which its status tells */
    close(input);
    close(output);
    close(error_output);
    return launch(options, script, mode, fault);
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

enum {
    FLAG_NO_WAKE = FIRST_LONG_FLAG,
    FLAG_INPUT_TIMEOUT
};

static bool parse_flag(int flag, const char *word, struct run_options *options,
                       struct fault *fault) {
    switch (flag) {
    case 'c':
        return options->joins_words = true;
    case 'n':
        return options->no_input = true;
    case 'h':
        return options->wants_help = true;
    case 'l': /* How rsync says USER@. A sandbox has one user. */
        return true;
    case FLAG_NO_WAKE:
        return options->no_wake = true;
    case FLAG_INPUT_TIMEOUT:
        return text_to_number(optarg, 1, RUN_TIMEOUT_MAX_S, &options->input_timeout_sec) ||
               fault_set(fault, EINVAL, "give whole seconds from 1 to 86400",
                         "--input-timeout=%s is not valid", options_quotable(optarg));
    case ':':
        return fault_set(fault, EINVAL, SEE_HELP, "%s needs a value", word);
    default:
        /* -G must stay unknown: git tries it, and if it works goes on to pass ssh's options. */
        return options_refuse_flag(word, fault);
    }
}

static bool parse_options(int argc, char **argv, struct run_options *options, struct fault *fault) {
    static const struct option long_flags[] = {
        {"help", no_argument, NULL, 'h'},
        {"no-wake", no_argument, NULL, FLAG_NO_WAKE},
        {"input-timeout", required_argument, NULL, FLAG_INPUT_TIMEOUT},
        {0},
    };
    *options = (struct run_options){.input_timeout_sec = INPUT_TIMEOUT_S, .words = argv + argc};
    optind = 0;
    for (int flag; (flag = getopt_long(argc, argv, "+:cnhl:", long_flags, NULL)) != -1;) {
        if (!parse_flag(flag, argv[optind - 1], options, fault))
            return false;
    }
    if (options->wants_help)
        return true;
    options->sandbox = argv[optind];
    if (!options->sandbox)
        return fault_set(fault, EINVAL, SEE_HELP, "expected run SANDBOX COMMAND");
    options->words = argv + optind + 1;
    if (g_strcmp0(*options->words, "--") == 0)
        options->words++;
    return *options->words || fault_set(fault, EINVAL, "for a shell, use miosafs attach",
                                        "expected a command after the sandbox");
}

/* What to write to `cmd`. */
static char *make_script(const struct run_options *options) {
    /* The mount judges the interpreter and the line ends by the first line, so that is ours. */
    GString *script = g_string_new(options->joins_words ? "#!/bin/sh\n" : "#!/bin/sh\nexec ");
    for (char **word = options->words; *word; word++) {
        if (word != options->words)
            g_string_append_c(script, ' ');
        if (options->joins_words)
            g_string_append(script, *word);
        else
            text_append_shell_word(script, *word);
    }
    return g_string_free(script, FALSE);
}

int run_main(int argc, char **argv) {
    struct run_options options;
    struct fault fault;
    if (!parse_options(argc, argv, &options, &fault))
        return log_exit(&fault, CLIENT_FAILED);
    if (options.wants_help)
        return options_print(ACTION_HELP);
    process_open_standard_streams();
    g_autofree char *script = make_script(&options);
    char *sandbox_path = NULL;
    if (strlen(script) > SCRIPT_MAX)
        fault_set(&fault, E2BIG, "pass the rest as input or in a file",
                  "the command is longer than %d KiB", SCRIPT_MAX >> 10);
    else
        sandbox_path = client_find_sandbox(options.sandbox, &fault);
    if (!sandbox_path || !run_directory_init(sandbox_path, &fault))
        return log_exit(&fault, CLIENT_FAILED);
    run_signals_forward();
    if (!start(&options, script, &fault))
        abort_run(&fault);
    GThread *errors = g_thread_new("errors", show_errors, NULL);
    if (!run_streams_show_output(output, STDOUT_FILENO, &fault))
        abort_run(&fault);
    g_thread_join(errors);
    return conclude();
}
