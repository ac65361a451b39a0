/* The command line of `miosafs run`. */
#include "miosafs/base/limits.h"
#include "miosafs/base/text.h"
#include "miosafs/cli/client/start.h"
#include "miosafs/cli/common/log.h"
#include "miosafs/cli/common/subcommands.h"
#include "miosafs/core/env/syntax.h"

#include <errno.h>
#include <getopt.h>

enum {
    FLAG_NO_WAKE = FIRST_LONG_FLAG,
    FLAG_TIMEOUT,
    FLAG_INPUT_TIMEOUT
};

/* It borrows from `argv`. */
struct run_options {
    struct run_request request;
    bool wants_help, joins_words, wants_terminal;
    const char *kept_name, *directory, *sandbox;
    GPtrArray *variables;
    char **words; /* at least one, and then NULL */
};

static bool parse_seconds(const char *flag, int64_t *seconds, struct fault *fault) {
    return text_to_number(optarg, 1, RUN_TIMEOUT_MAX_S, seconds) ||
           fault_set(fault, EINVAL, "give whole seconds from 1 to 86400", "%s=%s is not valid",
                     flag, options_quotable(optarg));
}

/* The message leaves the word out, as it may be a secret. */
static bool parse_flag(int flag, const char *word, struct run_options *options,
                       struct fault *fault) {
    switch (flag) {
    case 'c':
        return options->joins_words = true;
    case 'n':
        return options->request.start.no_input = true;
    case 't':
        return options->wants_terminal = true;
    case 'C':
        return (options->directory = optarg);
    case 'd':
        return (options->kept_name = optarg);
    case 'e':
        g_ptr_array_add(options->variables, optarg);
        return env_check_assignment(optarg, "write -e NAME=VALUE", fault);
    case 'h':
        return options->wants_help = true;
    case 'l': /* How rsync says USER@. A sandbox has one user. */
        return true;
    case FLAG_NO_WAKE:
        return options->request.start.no_wake = true;
    case FLAG_TIMEOUT:
        return parse_seconds("--timeout", &options->request.timeout_sec, fault);
    case FLAG_INPUT_TIMEOUT:
        return parse_seconds("--input-timeout", &options->request.input_timeout_sec, fault);
    default:
        /* -G must stay unknown: git tries it, and if it works goes on to pass ssh's options. */
        return options_refuse_flag(flag, word, fault);
    }
}

static bool parse_options(int argc, char **argv, struct run_options *options, struct fault *fault) {
    static const struct option long_flags[] = {
        {"help", no_argument, NULL, 'h'},
        {"no-wake", no_argument, NULL, FLAG_NO_WAKE},
        {"timeout", required_argument, NULL, FLAG_TIMEOUT},
        {"input-timeout", required_argument, NULL, FLAG_INPUT_TIMEOUT},
        {0},
    };
    optind = 0;
    for (int flag; (flag = getopt_long(argc, argv, "+:cnthC:d:e:l:", long_flags, NULL)) != -1;) {
        if (!parse_flag(flag, argv[optind - 1], options, fault))
            return false;
    }
    if (options->wants_help)
        return true;
    if (options->wants_terminal && (options->kept_name || options->request.timeout_sec))
        return fault_set(fault, EINVAL, "for a terminal that stays, attach SANDBOX/pty/NAME",
                         "-t goes with neither -d nor --timeout");
    options->sandbox = argv[optind];
    if (!options->sandbox)
        return fault_set(fault, EINVAL, SEE_HELP, "expected run SANDBOX COMMAND");
    options->words = argv + optind + 1;
    if (g_strcmp0(*options->words, "--") == 0)
        options->words++;
    return *options->words || fault_set(fault, EINVAL, "for a shell, use miosafs attach",
                                        "expected a command after the sandbox");
}

static char *make_script(const struct run_options *options) {
    GString *script = g_string_new(options->joins_words ? "" : "exec ");
    for (char **word = options->words; *word; word++) {
        if (word != options->words)
            g_string_append_c(script, ' ');
        if (options->joins_words)
            g_string_append(script, *word);
        else
            text_append_shell_word(script, *word);
    }
    return g_string_free(g_string_append_c(script, '\n'), FALSE);
}

static int run_in_terminal(const struct run_request *request) {
    g_autofree char *file = g_build_filename(request->sandbox, "pty", "new", NULL);
    return attach_terminal(
        &(struct attach_request){request->start, file, .is_fresh = true, .messages = -1});
}

int run_main(int argc, char **argv) {
    g_autoptr(GPtrArray) variables = g_ptr_array_new();
    struct run_options options = {.variables = variables, .words = argv + argc};
    struct run_request *request = &options.request;
    struct fault fault;
    if (!parse_options(argc, argv, &options, &fault))
        return log_exit(&fault, CLIENT_FAILED);
    if (options.wants_help)
        return options_print(ACTION_HELP);
    process_open_standard_streams();
    g_autofree char *place = NULL;
    g_autofree char *sandbox = client_find_sandbox(options.sandbox, &place, &fault);
    if (!sandbox)
        return log_exit(&fault, CLIENT_FAILED);
    const char *given = options.directory;
    g_autofree char *directory = given && *given == '/' ? g_strdup(given)
                                 : place                ? g_build_filename(place, given, NULL)
                                                        : g_strdup(given);
    g_autofree char *script = make_script(&options);
    g_ptr_array_add(variables, NULL);
    request->sandbox = sandbox;
    request->start.script = script;
    request->start.directory = directory;
    request->start.variables = (char **)variables->pdata;
    if (options.wants_terminal)
        return run_in_terminal(request);
    return options.kept_name ? run_detached(request, options.kept_name) : run_command(request);
}
