#include "miosafs/base/text.h"
#include "miosafs/local/handlers.h"
#include "miosafs/local/http.h"
#include "miosafs/local/init.h"
#include "miosafs/local/limits.h"
#include "miosafs/local/store.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    EXPIRY_CHECK_US = 250 * 1000
};

static const char usage[] =
    "Usage: miosafs-local --state-dir DIR\n"
    "\n"
    "Serves sandboxes on this machine, for `miosafs local`, and keeps them in DIR.\n"
    "Prints its URL and key, then runs until its input ends or it gets SIGTERM.\n"
    "\n"
    "  --state-dir DIR  where the sandboxes are kept\n"
    "  --help           show this text\n"
    "  --version        show the version\n";

static GAsyncQueue *replies; /* holds a token if a request was served since the last check */

static int fail(const char *cause_and_cure) {
    g_autoptr(GString) line = g_string_new(NULL);
    text_append_plain(line, cause_and_cure);
    fprintf(stderr, "miosafs-local: %s\n", line->str);
    return EXIT_FAILURE;
}

static void note_reply(void) {
    if (g_async_queue_length(replies) <= 0)
        g_async_queue_push(replies, replies);
}

/* Sleeps while nothing can expire, which only a request can change. */
static void *watch_deadlines(void *unused G_GNUC_UNUSED) {
    for (;;) {
        bool terminals_wait = terminals_expire();
        if (!sandboxes_expire() && !terminals_wait)
            g_async_queue_pop(replies);
        g_usleep(EXPIRY_CHECK_US);
    }
    return NULL;
}

/* Returns a descriptor that is readable after SIGTERM. */
static int prepare_process(void) {
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    umask(022);
    g_setenv("PATH", JAIL_PATH, FALSE);
    json_object_seed(0);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = MIN(files.rlim_max, MAX_DESCRIPTORS);
    setrlimit(RLIMIT_NOFILE, &files);

    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_SETMASK, &ending, NULL);
    return signalfd(-1, &ending, SFD_CLOEXEC);
}

static bool find_bubblewrap(struct refusal *refusal) {
    g_autofree char *program = g_find_program_in_path("bwrap");
    return program || refuse(refusal, 500, "INTERNAL_ERROR",
                             "local sandboxes need bwrap, which is not in PATH; "
                             "install the package bubblewrap");
}

/* So that a machine without namespaces fails the mount, not its first command. */
static bool try_guest(struct refusal *refusal) {
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *directory = store_scratch_path(id);
    struct refusal cause;
    struct guest *guest = guest_start(&(struct jail){directory, "trial", NULL}, &cause);
    bool started = guest != NULL;
    guest_stop(guest);
    store_remove_tree(directory);
    return started || refuse(refusal, cause.status, cause.code,
                             "%.250s; allow user namespaces (sysctl user.max_user_namespaces), or "
                             "run the container with the right to make namespaces",
                             cause.message);
}

static void await_end(int signals) {
    struct pollfd watched[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = signals, .events = POLLIN}};
    char ignored[256];
    while (TEMP_FAILURE_RETRY(poll(watched, G_N_ELEMENTS(watched), -1)) > 0 &&
           !watched[1].revents && read(STDIN_FILENO, ignored, sizeof ignored) > 0)
        continue;
}

static int serve(const char *directory) {
    int signals = prepare_process();
    g_autofree char *key = text_random_token();
    replies = g_async_queue_new();
    struct refusal refusal;
    if (!find_bubblewrap(&refusal) || !store_open(directory, &refusal) || !try_guest(&refusal) ||
        !sandboxes_load(&refusal) || !http_start(key, note_reply, &refusal))
        return fail(refusal.message);
    g_thread_unref(g_thread_new("deadlines", watch_deadlines, NULL));
    printf("http://127.0.0.1:%u/api/v1 %s\n", http_port(), key);
    fflush(stdout);

    await_end(signals);
    sandboxes_shut_down();
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    static const char joined[] = "--state-dir=";
    const char *option = argc > 1 ? argv[1] : "";
    if (strcmp(option, INIT_ARGUMENT) == 0)
        init_run();
    if (strcmp(option, "--help") == 0)
        return fputs(usage, stdout) < 0;
    if (strcmp(option, "--version") == 0)
        return puts("miosafs-local " MIOSAFS_VERSION) < 0;
    if (argc == 3 && strcmp(option, "--state-dir") == 0)
        return serve(argv[2]);
    if (argc == 2 && g_str_has_prefix(option, joined))
        return serve(option + strlen(joined));
    return fail("wrong arguments; run it as: miosafs-local --state-dir DIR");
}
