#include "run_private.h"

#include <errno.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

#define PID_NAMESPACE "/proc/self/ns/pid"

static void remove_directory(const struct run_directory *directory) {
    TEMP_FAILURE_RETRY(unlinkat(directory->sandbox, directory->path, AT_REMOVEDIR));
}

/* A pid means something only in its own namespace. */
bool run_directory_init(struct run_directory *directory, const char *sandbox_path,
                        struct fault *fault) {
    struct stat pids;
    if (stat(PID_NAMESPACE, &pids) != 0)
        return fault_set(fault, errno, "mount /proc", PID_NAMESPACE ": %s", g_strerror(errno));
    *directory = (struct run_directory){.sandbox_path = sandbox_path};
    g_mutex_init(&directory->lock);
    g_snprintf(directory->path, sizeof directory->path, "exec/run-%ju-%d", (uintmax_t)pids.st_ino,
               getpid());
    directory->sandbox = (int)TEMP_FAILURE_RETRY(open(sandbox_path, O_PATH | O_CLOEXEC));
    if (directory->sandbox < 0)
        return run_directory_fail(directory, "", fault);
    return true;
}

bool run_directory_make(struct run_directory *directory, struct fault *fault) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&directory->lock);
    if (directory->is_given_up)
        return fault_set(fault, ECANCELED, "try again", "the command was cancelled");
    remove_directory(directory);
    return TEMP_FAILURE_RETRY(mkdirat(directory->sandbox, directory->path, 0700)) == 0 ||
           run_directory_fail(directory, "", fault);
}

bool run_directory_give_up(struct run_directory *directory) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&directory->lock);
    if (directory->is_given_up)
        return false;
    remove_directory(directory);
    return directory->is_given_up = true;
}

int run_directory_open(const struct run_directory *directory, const char *file, int flags,
                       struct fault *fault) {
    int fd = client_open(directory->sandbox, directory->path, file, flags);
    if (fd < 0)
        run_directory_fail(directory, file, fault);
    return fd;
}

bool run_directory_write(const struct run_directory *directory, const char *file, const char *text,
                         struct fault *fault) {
    return client_write(client_open(directory->sandbox, directory->path, file, O_WRONLY), text) ||
           run_directory_fail(directory, file, fault);
}

char *run_directory_read(const struct run_directory *directory, const char *file) {
    return client_read(client_open(directory->sandbox, directory->path, file, O_RDONLY));
}

enum run_progress run_directory_progress(const struct run_directory *directory) {
    static const char *const states[] = {
        [RUN_IS_GONE] = "",           [RUN_IS_IDLE] = "idle",      [RUN_IS_STARTING] = "starting",
        [RUN_IS_RUNNING] = "running", [RUN_HAS_FAILED] = "failed", [RUN_IS_LOST] = "lost"};
    g_autofree char *status = run_directory_read(directory, "status");
    struct client_value state = client_field(status, "state");
    enum run_progress progress = RUN_IS_GONE;
    while (progress < RUN_HAS_ENDED && !g_str_equal(state.text, states[progress]))
        progress++;
    return progress;
}

bool run_directory_fail(const struct run_directory *directory, const char *file,
                        struct fault *fault) {
    int code = errno;
    g_autofree char *path = g_build_filename(directory->sandbox_path, directory->path, file, NULL);
    const char *cure = code == EROFS                              ? "mount without ro"
                       : code == ENOTCONN || code == ECONNABORTED ? "the mount has ended"
                                                                  : "see the sandbox's errors file";
    return fault_set(fault, code, cure, "%s: %s", path, g_strerror(code));
}
