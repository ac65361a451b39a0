/* The command line of `miosafs attach`. */
#include "miosafs/cli/client/start.h"
#include "miosafs/cli/common/log.h"
#include "miosafs/cli/common/subcommands.h"
#include "miosafs/core/vt/keys.h"

#include <errno.h>
#include <getopt.h>

#define DEFAULT_ESCAPE (']' & 0x1f)

static bool parse_escape(char *name, char *escape, struct fault *fault) {
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    *escape = '\0';
    if (g_str_equal(name, "none"))
        return true;
    if (keys_encode((char *[]){name, NULL}, false, bytes, fault) && bytes->len == 1)
        *escape = (char)*bytes->data;
    /* These are the codes of Tab, Enter and Esc too. */
    return (*escape > 0 && *escape < ' ' && !strchr("\t\n\r\033", *escape)) ||
           fault_set(fault, EINVAL, "give Ctrl and a letter, as in Ctrl+B, or none",
                     "--escape=%s is not a key to leave with", options_quotable(name));
}

int attach_main(int argc, char **argv) {
    static const struct option flags[] = {
        {"help", no_argument, NULL, 'h'},
        {"escape", required_argument, NULL, FIRST_LONG_FLAG},
        {0},
    };
    struct attach_request request = {.escape = DEFAULT_ESCAPE, .messages = -1};
    struct fault fault;
    optind = 0;
    for (int flag; (flag = getopt_long(argc, argv, ":h", flags, NULL)) != -1;) {
        if (flag == 'h')
            return options_print(ACTION_HELP);
        if (flag == FIRST_LONG_FLAG ? !parse_escape(optarg, &request.escape, &fault)
                                    : !options_refuse_flag(flag, argv[optind - 1], &fault))
            return log_exit(&fault, EXIT_USAGE);
    }
    if (optind != argc - 1) {
        fault_set(&fault, EINVAL, SEE_HELP, "expected attach SANDBOX, or attach SANDBOX/pty/NAME");
        return log_exit(&fault, EXIT_USAGE);
    }
    g_autofree char *directory = NULL;
    g_autofree char *file =
        client_find_terminal(argv[optind], &request.is_fresh, &directory, &fault);
    request.file = file;
    request.start.directory = directory;
    return file ? attach_terminal(&request) : log_exit(&fault, CLIENT_FAILED);
}
