#include "miosafs/cli/common/options.h"

#include <errno.h>
#include <getopt.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#define FIELD(name) offsetof(struct options, name)

enum kind {
    SWITCH,
    TEXT,
    CHOICE,  /* the index of a word in `value_name` */
    SECONDS, /* kept in milliseconds */
    BYTES
};

static const struct setting {
    const char *name, *value_name;
    enum kind kind;
    size_t field;
    const char *help;
    const char *preset, *min, *max;
} settings[] = {
    {"key_file", "PATH", TEXT, FIELD(key_file), .help = "the file that holds the API key"},
    {"profile", "NAME", TEXT, FIELD(profile), .help = "a profile of ~/.miosa/config.toml"},
    {"ca_file", "PATH", TEXT, FIELD(ca_file), .help = "trust these certificates, and no others"},
    {"state_dir", "PATH", TEXT, FIELD(state_dir),
     .help = "for env and local sandboxes (~/.local/state/miosafs)"},
    {"timeout", "SECONDS", SECONDS, FIELD(timeout_ms), "for one call", "15", "0.01", "3600"},
    {"lifecycle_timeout", "SECONDS", SECONDS, FIELD(lifecycle_timeout_ms),
     "for create, resume and the like", "180", "0.01", "3600"},
    {"read_timeout", "SECONDS", SECONDS, FIELD(read_timeout_ms),
     "a read that blocks for this long fails (no limit)", .min = "0.01", .max = "86400"},
    {"keepalive", "SECONDS", SECONDS, FIELD(keepalive_ms), "between pings of a quiet terminal",
     "20", "0.01", "3600"},
    {"channel", "auto|require|off", CHOICE, FIELD(channel), "use miosafs-guest in sandboxes",
     .preset = "auto"},
    {"reconnect", "SECONDS", SECONDS, FIELD(reconnect_ms),
     "how long a broken channel is tried again", "120", "0", "86400"},
    {"linger", "SECONDS", SECONDS, FIELD(linger_ms), "how long an unused channel stays open", "300",
     "1", "3600"},
    {"metrics_ttl", "SECONDS", SECONDS, FIELD(metrics_ttl_ms), "how long a sample is shared", "1",
     "0", "3600"},
    {"scrollback", "BYTES", BYTES, FIELD(scrollback), "output kept for each terminal", "1M", "1K",
     "1G"},
    {"probe_all", NULL, SWITCH, FIELD(probe_all),
     .help = "metrics.prom samples, and so keeps sandboxes awake"},
    {"watch_all", NULL, SWITCH, FIELD(watch_all),
     .help = "every sandbox feeds its metrics, and is not kept awake"},
    {"write_behind", NULL, SWITCH, FIELD(write_behind),
     .help = "changes to a guest's files return at once"},
    {"in_place", NULL, SWITCH, FIELD(in_place),
     .help = "the default: writes go into the guest's own inode"},
    {"trace", "PATH", TEXT, FIELD(trace),
     .help = "append a line for each request and change of state"},
    {"uid", "USER", TEXT, FIELD(uid), .help = "the owner, if root mounts (SUDO_UID)"},
    {"gid", "GROUP", TEXT, FIELD(gid), .help = "the files' group (the owner's)"},
    {"allow_other", NULL, SWITCH, FIELD(allow_other),
     .help = "others may list sandboxes and read metrics.prom"},
    {"allow_root", NULL, SWITCH, FIELD(allow_root), .help = "root may use the mount too"},
    {"max_read", "BYTES", BYTES, FIELD(max_read), "the largest read that the kernel asks for",
     .min = "4K", .max = "1G"},
    {"ro", NULL, SWITCH, FIELD(read_only), .help = "read-only: no terminals, commands or changes"},
};

static const char for_libfuse[] =
    "^(auto_unmount|default_permissions|(no)?exec|a?sync|dirsync|noatime|"
    "(fsname|(fs|def|root)?context)=.+)$";

/* For mount(8) itself, or without meaning here. The mount is always nosuid and nodev. */
static const char ignored[] =
    "^(defaults|_netdev|nofail|nouser|users?|owner|group|nonempty|silent|loud|[xX]-.*|"
    "(no)?(auto|suid|dev|mand|iversion|(dir|rel|strict)?atime|lazytime)|"
    "(user|comment|subtype)=.*|)$";

const char *options_quotable(const char *word) {
    return strstr(word, "msk_") ? "(what looks like a key)" : word;
}

bool options_refuse_flag(int flag, const char *word, struct fault *fault) {
    if (flag == ':')
        return fault_set(fault, EINVAL, SEE_HELP, "%s needs a value", word);
    if (optopt > 0 && optopt < FIRST_LONG_FLAG)
        return fault_set(fault, EINVAL, SEE_HELP, "unknown flag -%c", optopt);
    return fault_set(fault, EINVAL, SEE_HELP, "unknown flag %s", options_quotable(word));
}

/* Negative if it is no amount of that kind. */
static int64_t amount_of(enum kind kind, const char *text) {
    const char *form =
        kind == SECONDS ? "^(\\d{1,9}(\\.\\d*)?|\\.\\d+)s?$" : "^\\d{1,9}([KMG](i?B)?)?$|^\\d{10}$";
    if (!g_regex_match_simple(form, text, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return -1;
    char *unit;
    double number = g_ascii_strtod(text, &unit);
    if (kind == SECONDS)
        return (int64_t)(number * 1e6) / 1000;
    static const char units[] = "KMG";
    return (int64_t)number << (*unit ? 10 * (strchr(units, g_ascii_toupper(*unit)) - units + 1)
                                     : 0);
}

static bool choose(const struct setting *setting, const char *value, int64_t *index,
                   struct fault *fault) {
    g_auto(GStrv) words = g_strsplit(setting->value_name, "|", 0);
    for (*index = 0; words[*index]; ++*index) {
        if (g_ascii_strcasecmp(words[*index], value) == 0)
            return true;
    }
    g_autofree char *cure = g_strconcat("give one of ", setting->value_name, NULL);
    return fault_set(fault, EINVAL, cure, "%s=%s is not valid", setting->name,
                     options_quotable(value));
}

static bool apply(const struct setting *setting, const char *value, struct options *options,
                  struct fault *fault) {
    void *field = (char *)options + setting->field;
    if (setting->kind == SWITCH) {
        *(bool *)field = true;
        return !value || fault_set(fault, EINVAL, "give it alone, or leave it out",
                                   "the option %s takes no value", setting->name);
    }
    if (!value || !*value)
        return fault_set(fault, EINVAL, SEE_HELP, "the option %s needs a value, as in %s=%s",
                         setting->name, setting->name, setting->value_name);
    if (setting->kind == TEXT) {
        g_free(*(char **)field);
        *(char **)field = g_strdup(value);
        return true;
    }
    if (setting->kind == CHOICE)
        return choose(setting, value, field, fault);
    int64_t amount = amount_of(setting->kind, value);
    *(int64_t *)field = amount;
    if (amount >= amount_of(setting->kind, setting->min) &&
        amount <= amount_of(setting->kind, setting->max))
        return true;
    g_autofree char *cure =
        g_strdup_printf("give %s from %s to %s", setting->kind == SECONDS ? "seconds" : "a size",
                        setting->min, setting->max);
    return fault_set(fault, EINVAL, cure, "%s=%s is not valid", setting->name,
                     options_quotable(value));
}

static bool parse_option(const char *option, struct options *options, struct fault *fault) {
    g_auto(GStrv) parts = g_strsplit(option, "=", 2);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        if (g_strcmp0(parts[0], settings[i].name) == 0)
            return apply(&settings[i], parts[1], options, fault);
    }
    if (g_str_equal(option, "rw"))
        options->read_only = false;
    else if (g_str_equal(option, "debug"))
        options->debug = options->foreground = true;
    else if (g_regex_match_simple(for_libfuse, option, G_REGEX_RAW, 0))
        g_ptr_array_add(options->for_libfuse, g_strdup(option));
    else if (g_regex_match_simple("^((miosa_)?api_?)?key=", option, G_REGEX_CASELESS, 0))
        return fault_set(fault, EINVAL, "use key_file= or MIOSA_API_KEY",
                         "the key is never an option, as it would show in ps");
    else if (!g_regex_match_simple(ignored, option, G_REGEX_RAW, 0))
        return fault_set(fault, EINVAL, SEE_HELP, "unknown option \"%s\"",
                         options_quotable(parts[0]));
    return true;
}

/* A comma is part of a value after a backslash, as for libfuse, or in quotes, as for mount. */
static bool parse_list(const char *list, struct options *options, struct fault *fault) {
    g_autoptr(GString) option = g_string_new(NULL);
    bool quoted = false;
    for (const char *at = list; *at; at++) {
        if (*at == ',' && !quoted) {
            if (!parse_option(g_strchug(option->str), options, fault))
                return false;
            g_string_truncate(option, 0);
        } else if (*at == '"') {
            quoted = !quoted;
            /* The kernel splits a security context itself, so it needs the quotes. */
            if (strstr(option->str, "context="))
                g_string_append_c(option, *at);
        } else {
            g_string_append_c(option, *at == '\\' && at[1] ? *++at : *at);
        }
    }
    if (quoted)
        return fault_set(fault, EINVAL, "close it, or write \\\"", "a quote in -o is not closed");
    return parse_option(g_strchug(option->str), options, fault);
}

static bool parse_flag(int flag, const char *word, struct options *options, struct fault *fault) {
    switch (flag) {
    case 'o':
        return parse_list(optarg, options, fault);
    case 'd':
        return parse_option("debug", options, fault);
    case 'f':
        options->foreground = true;
        return true;
    case 'y':
        options->is_agreed = true;
        return true;
    case 's': /* libfuse's flag for one thread, which is all there is */
        return true;
    case 'h':
    case 'V':
        options->action = flag == 'h' ? ACTION_HELP : ACTION_VERSION;
        return true;
    case ':':
        return fault_set(fault, EINVAL, SEE_HELP, "-o needs a list of options");
    default:
        if (optopt)
            return fault_set(fault, EINVAL, SEE_HELP, "unknown flag -%c", optopt);
        word = options_quotable(word);
        return fault_set(fault, EINVAL, SEE_HELP, "unknown flag %.*s", (int)strcspn(word, "="),
                         word);
    }
}

bool options_parse(int argc, char **argv, struct options *options, struct fault *fault) {
    static const struct option long_flags[] = {
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {"yes", no_argument, NULL, 'y'},
        {0},
    };
    *options = (struct options){.for_libfuse = g_ptr_array_new_with_free_func(g_free)};
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        if (settings[i].preset)
            apply(&settings[i], settings[i].preset, options, fault);
    }
    /* With the leading `-`, flags may follow the operands even under POSIXLY_CORRECT. */
    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    optind = 0;
    for (int flag; (flag = getopt_long(argc, argv, "-:o:dfshV", long_flags, NULL)) != -1;) {
        if (flag == 1)
            g_ptr_array_add(operands, optarg);
        else if (!parse_flag(flag, argv[optind - 1], options, fault))
            return false;
    }
    while (optind < argc)
        g_ptr_array_add(operands, argv[optind++]);
    if (options->action != ACTION_MOUNT)
        return true;
    bool checks = operands->len > 0 && g_str_equal(operands->pdata[0], "check");
    if (checks && operands->len <= 2) {
        options->action = ACTION_CHECK;
        options->source = operands->len == 2 ? operands->pdata[1] : "miosa";
        return true;
    }
    if (options->is_agreed && !checks)
        return fault_set(fault, EINVAL, SEE_HELP, "--yes is a flag of check");
    if (operands->len != 2)
        return fault_set(fault, EINVAL, SEE_HELP,
                         "expected SOURCE MOUNTPOINT, attach, run, top, ssh-config or check");
    options->source = operands->pdata[0];
    options->path = operands->pdata[1];
    return true;
}

void options_finish(struct options *options) {
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        if (settings[i].kind == TEXT)
            g_free(G_STRUCT_MEMBER(char *, options, settings[i].field));
    }
    g_ptr_array_unref(options->for_libfuse);
}

static char *make_help(void) {
    GString *help = g_string_new(
        "Usage: miosafs SOURCE MOUNTPOINT [-f] [-d] [-o OPTION,...]\n"
        "       miosafs attach [--escape=KEY] SANDBOX[/pty/NAME]\n"
        "       miosafs run [FLAG...] SANDBOX COMMAND [ARGUMENT...]\n"
        "       miosafs ssh-config >> ~/.ssh/config\n"
        "       miosafs top [--once] [MOUNT]\n"
        "       miosafs check [SOURCE] [-o OPTION,...] [--yes]\n"
        "\n"
        "Mounts MIOSA sandboxes as directories, joins this terminal to one in a sandbox, or runs\n"
        "a command there as ssh would. SANDBOX is a path, or a name in one of your mounts,\n"
        "or in $MIOSAFS_MOUNT. After ssh-config, ssh and its kin reach it as NAME.miosa.\n"
        "top shows a mount's sandboxes on one screen, or with --once as text.\n"
        "check tries all that a mount assumes, in one new sandbox; it asks first, unless --yes.\n"
        "\n"
        "SOURCE:\n"
        "  miosa  the account in key_file=, MIOSA_API_KEY or the miosa CLI's login\n"
        "  URL    that server, with the key in key_file= or MIOSA_API_KEY\n"
        "  local  sandboxes on this machine; needs no account\n"
        "\n"
        "Flags:\n"
        "  -f             stay in the foreground, and log to standard error\n"
        "  -d             the same, and log every request of the kernel\n"
        "  -h, --help     show this text\n"
        "  -V, --version  show the version\n"
        "\n"
        "Flags of run:\n"
        "  -c                       join the words into one shell line, as rsync and git need\n"
        "  -n                       give the command no input\n"
        "  -t                       run it in a terminal\n"
        "  -C DIR                   run it in that directory\n"
        "  -e NAME=VALUE            give it that variable\n"
        "  -d NAME                  start it as the kept command exec/NAME, and return\n"
        "  --timeout=SECONDS        the longest that it may run (86400; 3600 with -d)\n"
        "  --no-wake                if the sandbox sleeps, run nothing and exit with 125\n"
        "  --input-timeout=SECONDS  without the channel, how long input may be silent (30)\n"
        "\n"
        "Flags of attach:\n"
        "  --escape=KEY             the key to leave with (Ctrl+]), or none\n"
        "\n"
        "Options, besides those of mount and fstab:\n");
    for (const struct setting *row = settings; row < settings + G_N_ELEMENTS(settings); row++) {
        g_autofree char *form = g_strjoin("=", row->name, row->value_name, NULL);
        g_string_append_printf(help, "  -o %-26s %s", form, row->help);
        if (row->preset)
            g_string_append_printf(help, " (%s)", row->preset);
        g_string_append_c(help, '\n');
    }
    g_string_append(help, "\nUnmount with `fusermount3 -u MOUNTPOINT`. "
                          "MOUNTPOINT/.miosa/help explains the files.\n");
    return g_string_free(help, FALSE);
}

int options_print(enum action action) {
    g_autofree char *text =
        action == ACTION_HELP ? make_help() : g_strdup("miosafs " MIOSAFS_VERSION "\n");
    return fputs(text, stdout) < 0 || fflush(stdout) != 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
