#include "miosafs/base/text.h"
#include "miosafs/base/timer.h"
#include "miosafs/local/jail/init.h"
#include "miosafs/local/limits.h"
#include "miosafs/local/service/handlers.h"
#include "miosafs/local/service/lifetime.h"
#include "miosafs/local/service/store.h"

#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_RETRY_US (20 * 1000)

static const char usage[] =
    "Usage: miosafs-local --state-dir DIR [--kept-dir DIR]\n"
    "\n"
    "Serves sandboxes on this machine, for `miosafs local`, and keeps them in DIR.\n"
    "Prints its URL and key, then runs until its input ends or it gets SIGTERM.\n"
    "\n"
    "  --state-dir DIR  where the sandboxes are kept\n"
    "  --kept-dir DIR   run on after the input ends, while DIR/SANDBOX_ID has a file;\n"
    "                   join a server that is doing so\n"
    "  --help           show this text\n"
    "  --version        show the version\n";

static int fail(const char *cause_and_cure) {
    g_autoptr(GString) line = g_string_new(NULL);
    text_append_plain(line, cause_and_cure);
    fprintf(stderr, "miosafs-local: %s\n", line->str);
    return EXIT_FAILURE;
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

static bool find_bubblewrap(struct local_error *error) {
    g_autofree char *program = g_find_program_in_path("bwrap");
    return program || refuse(error, 500, "INTERNAL_ERROR",
                             "local sandboxes need bwrap, which is not in PATH; "
                             "install the package bubblewrap");
}

/* So that a machine without namespaces fails the mount, not its first command. */
static bool try_jail(struct local_error *error) {
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *directory = store_scratch_path(id);
    struct local_error cause;
    struct jail *jail = jail_start(&(struct jail_layout){directory, "trial", NULL}, &cause);
    bool started = jail != NULL;
    jail_stop(jail);
    store_remove_tree(directory);
    return started || refuse(error, cause.status, cause.code,
                             "%.250s; allow user namespaces (sysctl user.max_user_namespaces), or "
                             "run the container with the right to make namespaces",
                             cause.message);
}

/* Returns the absolute path. A server that may linger keeps nothing of its caller's in use. */
static char *leave_caller(const char *kept_directory) {
    closefrom(STDERR_FILENO + 1);
    setsid();
    return g_canonicalize_filename(kept_directory, NULL);
}

/* Tries both in turn, as the store's holder may be about to end or to linger. */
static bool take_store_or_join(bool may_join, int *server, struct local_error *error) {
    int64_t deadline = clock_ms() + LOCK_WAIT_SECONDS * 1000;
    while (!store_take(error)) {
        if (error->status != STORE_BUSY || clock_ms() >= deadline)
            return false;
        if (may_join && (*server = lifetime_join(deadline)) >= 0)
            break;
        g_usleep(LOCK_RETRY_US);
    }
    return true;
}

static int serve(const char *directory, const char *kept_option) {
    g_autofree char *kept_directory = kept_option ? leave_caller(kept_option) : NULL;
    int signals = prepare_process();
    int server = -1;
    struct local_error error;
    if (!find_bubblewrap(&error) || !store_open(directory, &error) ||
        !take_store_or_join(kept_directory != NULL, &server, &error))
        return fail(error.message);
    if (server >= 0)
        return lifetime_forward(server, signals) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (kept_directory && chdir("/") != 0)
        return fail("cannot enter /; check its mode");
    if (!try_jail(&error) || !sandboxes_load(&error))
        return fail(error.message);
    expiry_start();
    const char *key = router_start(&error);
    if (!key)
        return fail(error.message);

    g_autofree char *greeting = g_strdup_printf("http://127.0.0.1:%u/api/v1 %s", http_port(), key);
    lifetime_serve(greeting, kept_directory, signals);
    sandboxes_shut_down();
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    const char *first = argc > 1 ? argv[1] : "";
    if (strcmp(first, INIT_ARGUMENT) == 0)
        init_run();
    if (strcmp(first, "--help") == 0)
        return fputs(usage, stdout) < 0;
    if (strcmp(first, "--version") == 0)
        return puts("miosafs-local " MIOSAFS_VERSION) < 0;

    static const struct option options[] = {{"state-dir", required_argument, NULL, 's'},
                                            {"kept-dir", required_argument, NULL, 'k'},
                                            {0}};
    const char *directory = NULL, *kept_directory = NULL;
    int letter;
    while ((letter = getopt_long(argc, argv, ":", options, NULL)) == 's' || letter == 'k')
        *(letter == 's' ? &directory : &kept_directory) = optarg;
    if (letter != -1 || optind != argc || !directory)
        return fail("wrong arguments; run it as: miosafs-local --state-dir DIR");
    return serve(directory, kept_directory);
}
