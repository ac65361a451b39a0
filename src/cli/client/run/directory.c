#include "run_private.h"

#include <errno.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

#define PID_NAMESPACE "/proc/self/ns/pid"

static char *sandbox_path; /* for messages */
static int sandbox;        /* a descriptor, which outlasts a change of its name */
static char *own_path;     /* exec/NAME */
static bool has_given_name;
static GMutex lock;
static bool is_given_up;

static void remove_directory(void) {
    TEMP_FAILURE_RETRY(unlinkat(sandbox, own_path, AT_REMOVEDIR));
}

/* A pid means something only in its own namespace. */
bool run_directory_init(const char *path, const char *name, struct fault *fault) {
    struct stat pids;
    if (stat(PID_NAMESPACE, &pids) != 0)
        return fault_set(fault, errno, "mount /proc", PID_NAMESPACE ": %s", g_strerror(errno));
    if (name && (!*name || *name == '.' || strchr(name, '/')))
        return fault_set(fault, EINVAL, "choose another name",
                         "a command's name has no slash, and no leading dot");
    sandbox_path = g_strdup(path);
    has_given_name = name != NULL;
    own_path = name ? g_strconcat("exec/", name, NULL)
                    : g_strdup_printf("exec/run-%ju-%d", (uintmax_t)pids.st_ino, getpid());
    sandbox = (int)TEMP_FAILURE_RETRY(open(sandbox_path, O_PATH | O_CLOEXEC));
    return sandbox >= 0 || run_directory_fail("", fault);
}

bool run_directory_make(struct fault *fault) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    if (is_given_up)
        return fault_set(fault, ECANCELED, "try again", "the command was cancelled");
    if (!has_given_name)
        remove_directory();
    return TEMP_FAILURE_RETRY(mkdirat(sandbox, own_path, 0700)) == 0 ||
           run_directory_fail("", fault);
}

bool run_directory_give_up(void) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    if (is_given_up)
        return false;
    remove_directory();
    return is_given_up = true;
}

int run_directory_open(const char *file, int flags, struct fault *fault) {
    int fd = client_open(sandbox, own_path, file, flags);
    if (fd < 0)
        run_directory_fail(file, fault);
    return fd;
}

bool run_directory_write(const char *file, const char *text, struct fault *fault) {
    return client_write(client_open(sandbox, own_path, file, O_WRONLY), text) ||
           run_directory_fail(file, fault);
}

char *run_directory_read(const char *file) {
    return client_read(client_open(sandbox, own_path, file, O_RDONLY));
}

struct client_value run_directory_channel(void) {
    return client_status(sandbox, ".", "channel");
}

enum run_progress run_directory_progress(void) {
    static const char *const states[] = {
        [RUN_IS_GONE] = "",           [RUN_IS_IDLE] = "idle",      [RUN_IS_STARTING] = "starting",
        [RUN_IS_RUNNING] = "running", [RUN_HAS_FAILED] = "failed", [RUN_IS_LOST] = "lost"};
    g_autofree char *status = run_directory_read("status");
    struct client_value state = client_field(status, "state");
    enum run_progress progress = RUN_IS_GONE;
    while (progress < RUN_HAS_ENDED && !g_str_equal(state.text, states[progress]))
        progress++;
    return progress;
}

bool run_directory_fail(const char *file, struct fault *fault) {
    int code = errno;
    g_autofree char *path = g_build_filename(sandbox_path, own_path, file, NULL);
    const char *cure = code == EROFS    ? "mount without ro"
                       : code == EEXIST ? "choose another name, or rmdir that"
                       : code == ENOTCONN || code == ECONNABORTED ? "the mount has ended"
                                                                  : "see the sandbox's errors file";
    return fault_set(fault, code, cure, "%s: %s", path, g_strerror(code));
}
