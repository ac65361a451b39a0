#include "directory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define TEXT_MAX 8192
#define PID_NAMESPACE "/proc/self/ns/pid"

static char *read_text(int sandbox, const char *directory, const char *file) {
    g_autofree char *path = g_build_filename(directory, file, NULL);
    int haste = g_str_equal(directory, ".") ? O_NONBLOCK : 0; /* it saves a round trip */
    int fd = (int)TEMP_FAILURE_RETRY(openat(sandbox, path, O_RDONLY | O_CLOEXEC | haste));
    if (fd < 0)
        return NULL;
    char text[TEXT_MAX];
    size_t size = 0;
    ssize_t count;
    while ((count = TEMP_FAILURE_RETRY(read(fd, text + size, sizeof text - size))) > 0)
        size += (size_t)count;
    close(fd);
    return count < 0 ? NULL : g_strndup(text, size);
}

static char *read_field(int sandbox, const char *directory, const char *key) {
    g_autofree char *text = read_text(sandbox, directory, "status");
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", 0);
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, key) && (*line)[strlen(key)] == ' ')
            return g_strdup(*line + strlen(key) + 1);
    }
    return NULL;
}

static void remove_path(const struct run_directory *directory, const char *path) {
    TEMP_FAILURE_RETRY(unlinkat(directory->sandbox, path, AT_REMOVEDIR));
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
    remove_path(directory, directory->path);
    return TEMP_FAILURE_RETRY(mkdirat(directory->sandbox, directory->path, 0700)) == 0 ||
           run_directory_fail(directory, "", fault);
}

bool run_directory_give_up(struct run_directory *directory) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&directory->lock);
    if (directory->is_given_up)
        return false;
    remove_path(directory, directory->path);
    return directory->is_given_up = true;
}

int run_directory_open(const struct run_directory *directory, const char *file, int flags,
                       struct fault *fault) {
    g_autofree char *path = g_build_filename(directory->path, file, NULL);
    int fd = (int)TEMP_FAILURE_RETRY(openat(directory->sandbox, path, flags | O_CLOEXEC));
    if (fd < 0)
        run_directory_fail(directory, file, fault);
    return fd;
}

bool run_directory_write(const struct run_directory *directory, const char *file, const char *text,
                         struct fault *fault) {
    int fd = run_directory_open(directory, file, O_WRONLY, fault);
    if (fd < 0)
        return false;
    ssize_t count = 0;
    while (*text && (count = TEMP_FAILURE_RETRY(write(fd, text, strlen(text)))) > 0)
        text += count;
    if (count < 0)
        run_directory_fail(directory, file, fault);
    close(fd);
    return count >= 0;
}

char *run_directory_read(const struct run_directory *directory, const char *file) {
    return read_text(directory->sandbox, directory->path, file);
}

char *run_directory_field(const struct run_directory *directory, const char *key) {
    return read_field(directory->sandbox, directory->path, key);
}

char *run_directory_sandbox_field(const struct run_directory *directory, const char *key) {
    return read_field(directory->sandbox, ".", key);
}

bool run_directory_has_begun(const struct run_directory *directory) {
    g_autofree char *state = run_directory_field(directory, "state");
    return state && !g_str_equal(state, "idle") && !g_str_equal(state, "starting");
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
