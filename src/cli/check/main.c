#include "check_private.h"
#include "miosafs/base/text.h"
#include "miosafs/cli/common/log.h"
#include "miosafs/cli/common/subcommands.h"
#include "miosafs/cli/mount/daemon.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define EXIT_SIGNALLED 128
/* A shorter name could be an ordinary word of the message. */
#define HIDDEN_NAME_MIN 3

static int caught_signal;

enum verdict find(struct check *check, enum verdict verdict, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_string_vprintf(check->finding, format, arguments);
    va_end(arguments);
    return verdict;
}

static void hide(GString *text, const char *pattern) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autofree char *hidden = g_regex_replace_literal(regex, text->str, -1, 0, "***", 0, NULL);
    g_string_assign(text, hidden);
}

static const char *name_of(const void *sandbox) {
    const char *name = ((const struct sandbox *)sandbox)->facts->name;
    return name ? name : "";
}

static int longest_first(const void *one, const void *other) {
    return (int)strlen(name_of(*(void *const *)other)) - (int)strlen(name_of(*(void *const *)one));
}

/* A name may be part of a longer one, or of a word of our own. */
static void hide_other_names(struct check *check) {
    g_autoptr(GPtrArray) sandboxes = account_sandboxes(check->account);
    g_ptr_array_sort(sandboxes, longest_first);
    for (guint i = 0; i < sandboxes->len; i++) {
        const struct sandbox *sandbox = sandboxes->pdata[i];
        const char *name = name_of(sandbox);
        if (sandbox->was_made_here || strlen(name) < HIDDEN_NAME_MIN ||
            !strstr(check->finding->str, name))
            continue;
        g_autofree char *escaped = g_regex_escape_string(name, -1);
        g_autofree char *word = g_strconcat("(?<![[:alnum:]])", escaped, "(?![[:alnum:]])", NULL);
        hide(check->finding, word);
    }
}

/* The service's words may hold anything, and the output is for a bug report. */
enum verdict find_fault(struct check *check, enum verdict verdict, const struct fault *fault) {
    const char *token = check->terminal.session.token;
    if (verdict == VERDICT_DIFFERS && fault->code == EHOSTUNREACH)
        verdict = VERDICT_SKIPPED;
    find(check, verdict, "%s", fault->cause);
    hide(check->finding, "(?<=\\?)[^ )]+");
    if (token)
        g_string_replace(check->finding, token, "***", 0);
    if (check->account)
        hide_other_names(check);
    if (*fault->request_id)
        g_string_append_printf(check->finding, " (request %s)", fault->request_id);
    /* The cures of later trials are for a mount's files. */
    if (!check->sandbox && *fault->cure && !strstr(fault->cure, "miosafs check"))
        g_string_append_printf(check->finding, "; %s", fault->cure);
    return verdict;
}

enum verdict find_failure(struct check *check, enum verdict verdict) {
    return find_fault(check, verdict, &check->fault);
}

static void on_signal(uv_signal_t *handle, int number) {
    struct check *check = handle->data;
    if (check->is_interrupted && number == SIGINT) {
        fprintf(stderr, "\nIf the sandbox %s or %s exists, destroy it.\n", check->name,
                check->copy_name);
        _exit(EXIT_SIGNALLED + number);
    }
    if (!check->is_interrupted)
        fputs("\nCleaning up. Another Ctrl-C would leave the sandbox behind.\n", stderr);
    check->is_interrupted = true;
    caught_signal = number;
}

static void show_progress(const char *name) {
    if (isatty(STDERR_FILENO))
        fprintf(stderr, *name ? "\r...      %-18s" : "\r%-27s\r", name);
}

static void print_line(const struct trial *trial, enum verdict verdict, const char *finding) {
    static const char *const words[] = {"ok", "differs", "failed", "skipped"};
    const char *consequence = verdict == VERDICT_DIFFERS  ? trial->if_differs
                              : verdict == VERDICT_FAILED ? trial->if_failed
                                                          : NULL;
    g_autoptr(GString) plain = g_string_new(NULL);
    text_append_plain(plain, finding);
    show_progress("");
    printf("%-8s %-17s %s%s%s\n", words[verdict], trial->name, plain->str, consequence ? "; " : "",
           consequence ? consequence : "");
    fflush(stdout);
}

static const char *first_missing(unsigned missing) {
    const struct trial *trial = trials;
    while (!(trial->gives & missing))
        trial++;
    return trial->name;
}

static enum verdict run_trial(struct check *check, const struct trial *trial) {
    unsigned missing = trial->needs & ~check->has;
    if (missing)
        return find(check, VERDICT_SKIPPED, "it needs `%s`", first_missing(missing));
    show_progress(trial->name);
    if (check->has & HAS_SERVICE && !trial->cleans_up) {
        check->is_unreachable = !wait_out_outage(check, !check->is_unreachable);
        if (check->is_unreachable)
            return find(check, VERDICT_SKIPPED, "the service cannot be reached");
    }
    if (trial->skips_local && check->setup.is_local)
        return find(check, VERDICT_SKIPPED, "`local` has none");
    check->request_fault.code = 0;
    check->is_uninterruptible = trial->cleans_up;
    enum verdict verdict = trial->run(check);
    if (trial->deletes_terminal)
        trial_terminal_delete(check, &check->terminal);
    if (verdict == VERDICT_OK || (verdict == VERDICT_DIFFERS && trial->gives != HAS_CHANNEL))
        check->has |= trial->gives;
    check->is_uninterruptible = false;
    return verdict;
}

static bool is_agreed(const struct check *check) {
    if (check->setup.is_local)
        fputs(
            "This makes a local sandbox and a copy, which cost nothing, and destroys them again.\n",
            stderr);
    else
        fprintf(stderr,
                "This makes one small sandbox, %s, uses it for about a minute, and destroys it.\n"
                "A fork of it runs for a few seconds. That should cost under 1 cent. If the check\n"
                "is killed, each stops after %d s.\n",
                check->name, CHECK_TIMEOUT_SEC);
    if (check->setup.options->is_agreed)
        return true;
    char answer[16] = "";
    fputs("Go on? [y/N] ", stderr);
    if (!fgets(answer, sizeof answer, stdin))
        fputc('\n', stderr);
    g_strstrip(answer);
    return g_ascii_strcasecmp(answer, "y") == 0 || g_ascii_strcasecmp(answer, "yes") == 0;
}

static int run_trials(struct check *check, uv_signal_t signals[]) {
    int status = EXIT_SUCCESS;
    for (const struct trial *trial = trials; trial->name; trial++) {
        if (trial->run == try_service && (check->has & trial->needs) == trial->needs) {
            if (!is_agreed(check)) {
                fputs("Nothing was made. To go on without the question, give --yes.\n", stderr);
                return EXIT_FAILURE;
            }
            /* Until there is something to destroy, a signal may end the process as usual. */
            daemon_watch_signals(signals, on_signal, check);
            mkdir(check->scratch, 0700);
        }
        if (check->is_interrupted && !trial->cleans_up)
            continue;
        enum verdict verdict = run_trial(check, trial);
        if (check->is_interrupted && !trial->cleans_up)
            verdict = find(check, VERDICT_SKIPPED, "interrupted");
        print_line(trial, verdict, check->finding->str);
        if (verdict == VERDICT_FAILED)
            status = EXIT_FAILURE;
    }
    return caught_signal ? EXIT_SIGNALLED + caught_signal : status;
}

static void tear_down(struct check *check, uv_signal_t signals[]) {
    check->is_uninterruptible = true;
    if (check->account)
        AWAIT(check, account_close, check->account);
    daemon_stop_account(check->account, check->local);
    for (size_t i = 0; i < ENDING_SIGNALS && signals[i].data; i++)
        uv_close((uv_handle_t *)&signals[i], NULL);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    sandbox_unref(check->sandbox);
    daemon_destroy_account(check->account, check->local);
    if (check->scratch)
        g_spawn_sync(NULL, (char **)(const char *[]){"rm", "-rf", check->scratch, NULL}, NULL,
                     G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, NULL, NULL);
}

int check_main(const struct options *options) {
    struct check check = {.finding = g_string_new(NULL)};
    uv_signal_t signals[ENDING_SIGNALS] = {0};
    struct fault fault;
    g_snprintf(check.name, sizeof check.name, "miosafs-check-%.8s",
               text_of_id(text_random_id()).text);
    g_snprintf(check.copy_name, sizeof check.copy_name, "%s-copy", check.name);
    int status = setup_begin(options, &check.setup, &fault) ? run_trials(&check, signals)
                                                            : log_exit(&fault, EXIT_USAGE);
    tear_down(&check, signals);
    setup_finish(&check.setup);
    answer_finish(&check.answer);
    g_free(check.scratch);
    g_string_free(check.finding, TRUE);
    return status;
}
