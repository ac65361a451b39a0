#include "run_private.h"

#include "miosafs/cli/common/log.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CHUNK_SIZE = 256 * 1024,
    WARNING_MS = 2000,
    BACKGROUND_RETRY_US = 200 * 1000,
};

#define NO_CHANNEL "without the channel, the command starts only when its input has ended"

static bool has_input_within(int timeout_ms) {
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    return TEMP_FAILURE_RETRY(poll(&input, 1, timeout_ms)) != 0;
}

static bool is_in_background(void) {
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static ssize_t read_input(char *chunk, struct fault *fault) {
    for (;;) {
        ssize_t count = read(STDIN_FILENO, chunk, CHUNK_SIZE);
        int code = errno;
        if (count >= 0)
            return count;
        if (code == EAGAIN) {
            has_input_within(-1);
        } else if (code == EIO && is_in_background()) {
            g_usleep(BACKGROUND_RETRY_US);
        } else if (code != EINTR) {
            fault_set(fault, code, "use -n for no input", "standard input: %s", g_strerror(code));
            return -1;
        }
    }
}

bool run_streams_has_input(void) {
    struct stat input, null;
    bool is_null = fstat(STDIN_FILENO, &input) == 0 && stat("/dev/null", &null) == 0 &&
                   S_ISCHR(input.st_mode) && input.st_rdev == null.st_rdev;
    return !is_null && (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) != O_WRONLY;
}

bool run_streams_send_input(int file, struct fault *fault) {
    char chunk[CHUNK_SIZE];
    ssize_t count;
    while ((count = read_input(chunk, fault)) > 0) {
        if (client_write_all(file, chunk, (size_t)count))
            continue;
        int code = errno;
        run_directory_fail("stdin", fault);
        /* It is no failure only if the command can read no more. */
        enum run_progress progress = code == EPIPE ? RUN_HAS_ENDED : run_directory_progress();
        return progress == RUN_IS_GONE || progress > RUN_IS_RUNNING;
    }
    return count == 0;
}

/* A slow writer cannot be told from one that waits for an answer, or that has nothing to say. */
static bool await_input(int64_t timeout_sec, bool *has_warned, struct fault *fault) {
    int left_ms = (int)timeout_sec * 1000;
    if (!*has_warned && left_ms > WARNING_MS) {
        if (has_input_within(WARNING_MS))
            return true;
        log_warning("waiting for standard input: " NO_CHANNEL "; use -n if it needs none");
        *has_warned = true;
        left_ms -= WARNING_MS;
    }
    return has_input_within(left_ms) ||
           fault_set(fault, ETIMEDOUT,
                     "use -n for no input, or --input-timeout for slow input; rsync and git need "
                     "the channel",
                     "nothing ran, as standard input was silent for %d s: " NO_CHANNEL,
                     (int)timeout_sec);
}

bool run_streams_gather_input(int file, int64_t timeout_sec, struct fault *fault) {
    char chunk[CHUNK_SIZE];
    bool has_warned = false;
    while (await_input(timeout_sec, &has_warned, fault)) {
        ssize_t count = read_input(chunk, fault);
        if (count <= 0)
            return count == 0;
        if (!client_write_all(file, chunk, (size_t)count))
            return run_directory_fail("stdin", fault);
    }
    return false;
}

/* Only the processes that write are then told, as with sshd. The rest of a script goes on. */
static bool hang_up(int stream) {
    return stream == STDERR_FILENO || run_directory_write("ctl", "hangup\n", &(struct fault){0});
}

bool run_streams_show_output(int file, int stream, bool is_for_ssh, struct fault *fault) {
    char chunk[CHUNK_SIZE];
    bool is_stdout = stream == STDOUT_FILENO, is_broken = false;
    ssize_t count;
    while ((count = client_read_some(file, chunk, CHUNK_SIZE)) > 0) {
        if (is_broken)
            continue; /* the status comes only after the last byte */
        run_signals_note_writing(stream, true);
        int code = client_write_all(stream, chunk, (size_t)count) ? 0 : errno;
        run_signals_note_writing(stream, false);
        is_broken = code == EPIPE || code == ECONNRESET;
        if (is_broken && !(is_for_ssh && hang_up(stream)))
            run_signals_break_pipe();
        else if (code && !is_broken)
            return fault_set(fault, code, "check where it goes", "standard %s: %s",
                             is_stdout ? "output" : "error", g_strerror(code));
    }
    if (count == 0)
        return true;
    run_directory_fail(is_stdout ? "stdout" : "stderr", fault);
    enum run_progress progress = run_directory_progress();
    return progress == RUN_IS_LOST || progress == RUN_HAS_FAILED;
}
