#include "run_private.h"

#include "miosafs/base/limits.h"
#include "miosafs/base/text.h"
#include "miosafs/cli/common/options.h"

#include <errno.h>
#include <getopt.h>

#define INPUT_TIMEOUT_S 30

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

bool run_options_parse(int argc, char **argv, struct run_options *options, struct fault *fault) {
    static const struct option long_flags[] = {
        {"help", no_argument, NULL, 'h'},
        {"no-wake", no_argument, NULL, FLAG_NO_WAKE},
        {"input-timeout", required_argument, NULL, FLAG_INPUT_TIMEOUT},
        {0},
    };
    *options = (struct run_options){.input_timeout_sec = INPUT_TIMEOUT_S};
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

char *run_options_script(const struct run_options *options) {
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
