/* What one thread waits for, by the system call that it is blocked in. */
#include "miosafs/guest/waiting.h"
#include "miosafs/procfs/process.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* A wait on more files than this counts as unknown, unless the terminal is among the first. */
#define FILES_MAX 1024
#define EPOLL_TEXT_MAX (96 * FILES_MAX)
#define RESUMED_FILES_MAX 128 /* a private futex's operation is no less */
#define PATH_SIZE 96
#define CONTROLLING_TERMINAL makedev(5, 0)
#define NO_TIMEOUT (-1)

/* Older headers lack these, and they are the same on all architectures. */
#define CALL_IO_URING_ENTER 426
#define CALL_EPOLL_PWAIT2 441

enum file_kind {
    FILE_OTHER,
    FILE_PIPE,
    FILE_EPOLL,
    FILE_TERMINAL,
};

struct blocked_call {
    const char *tasks;
    pid_t thread;
    const struct watched_terminal *terminal;
    uint64_t arguments[6];

    size_t files; /* that it waits on, as far as they have been seen */
    bool has_terminal;
    int epoll; /* one among them, or -1 */
    bool is_unknown;
};

/* Only a device gets a stat: another file may be on a filesystem that hangs. */
static enum file_kind kind_of_file(const struct blocked_call *call, int fd) {
    char path[PATH_SIZE], target[PATH_SIZE] = "";
    snprintf(path, sizeof path, "%s/%d/fd/%d", call->tasks, call->thread, fd);
    struct stat file;
    if (readlink(path, target, sizeof target - 1) < 0)
        return FILE_OTHER;
    if (strncmp(target, "pipe:", strlen("pipe:")) == 0)
        return FILE_PIPE;
    if (strcmp(target, "anon_inode:[eventpoll]") == 0)
        return FILE_EPOLL;
    bool is_terminal =
        strncmp(target, "/dev/", strlen("/dev/")) == 0 && stat(path, &file) == 0 &&
        (is_same_file(&file, &call->terminal->device) || file.st_rdev == CONTROLLING_TERMINAL);
    return is_terminal ? FILE_TERMINAL : FILE_OTHER;
}

static void read_memory(struct blocked_call *call, uint64_t address, void *out, size_t size) {
    memset(out, 0, size);
    if (address && !procfs_read_memory(call->tasks, call->thread, address, out, size))
        call->is_unknown = true;
}

/* A timespec or a timeval, whose second number has `per_ms` to the millisecond. */
static int64_t timeout_at(struct blocked_call *call, uint64_t address, long per_ms) {
    long time[2];
    read_memory(call, address, time, sizeof time);
    return address ? MIN(MAX(time[0], 0), INT32_MAX) * 1000 + time[1] / per_ms : NO_TIMEOUT;
}

static void add_file(struct blocked_call *call, int fd, bool is_for_reading) {
    enum file_kind kind =
        is_for_reading && !call->has_terminal ? kind_of_file(call, fd) : FILE_OTHER;
    call->files++;
    call->has_terminal |= kind == FILE_TERMINAL;
    if (kind == FILE_EPOLL)
        call->epoll = fd;
}

static size_t at_most_files(struct blocked_call *call, uint64_t count) {
    call->is_unknown |= (uint32_t)count > FILES_MAX;
    return MIN((uint32_t)count, FILES_MAX);
}

static void add_selected(struct blocked_call *call) {
    size_t count = at_most_files(call, call->arguments[0]), bits = 8 * sizeof(long);
    for (size_t set = 1; set <= 2; set++) { /* for reading, and for writing */
        unsigned long words[FILES_MAX / (8 * sizeof(long))];
        read_memory(call, call->arguments[set], words, howmany(count, bits) * sizeof *words);
        for (size_t fd = 0; fd < count; fd++) {
            if (words[fd / bits] >> fd % bits & 1)
                add_file(call, (int)fd, set == 1);
        }
    }
}

static void add_polled(struct blocked_call *call) {
    struct pollfd files[FILES_MAX];
    size_t count = at_most_files(call, call->arguments[1]);
    read_memory(call, call->arguments[0], files, count * sizeof *files);
    for (size_t i = 0; i < count; i++) {
        if (files[i].fd >= 0 && files[i].events)
            add_file(call, files[i].fd, files[i].events & (POLLIN | POLLRDNORM));
    }
}

static void add_members(struct blocked_call *call, int epoll) {
    static char text[EPOLL_TEXT_MAX];
    char name[PATH_SIZE];
    snprintf(name, sizeof name, "fdinfo/%d", epoll);
    size_t size = procfs_read(call->tasks, call->thread, name, text, sizeof text);
    call->is_unknown |= size == 0 || size == sizeof text - 1;
    for (char *at = text; (at = strstr(at, "tfd:"));) {
        int fd = (int)strtol(at + strlen("tfd:"), &at, 10);
        const char *events = strchr(at, ':');
        add_file(call, fd, events && strtoul(events + 1, NULL, 16) & EPOLLIN);
    }
}

static struct thread_wait wait_on_files(struct blocked_call *call, int64_t timeout_ms) {
    if (!call->has_terminal && call->epoll >= 0)
        add_members(call, call->epoll);
    enum wait_kind kind = call->has_terminal ? WAIT_INPUT
                          : call->is_unknown ? WAIT_UNKNOWN
                          : call->files      ? WAIT_EVENTS
                                             : WAIT_SLEEP;
    return (struct thread_wait){kind, call->files > 1 || call->is_unknown, timeout_ms};
}

static struct thread_wait wait_on_file(const struct blocked_call *call, bool is_read) {
    const struct termios *modes = &call->terminal->modes;
    enum file_kind kind = kind_of_file(call, (int)call->arguments[0]);
    bool is_timed = !(modes->c_lflag & ICANON) && modes->c_cc[VMIN] == 0;
    if (kind == FILE_TERMINAL && is_read)
        return (struct thread_wait){WAIT_INPUT, false,
                                    is_timed ? modes->c_cc[VTIME] * 100 : NO_TIMEOUT};
    return (struct thread_wait){.kind = kind == FILE_PIPE ? WAIT_PIPE : WAIT_EVENTS};
}

/*
 * After a stop, a poll, a sleep or a futex goes on under another number, with the same arguments.
 * Only the first has an address and then a small count.
 */
static struct thread_wait resumed_wait(struct blocked_call *call) {
    const uint64_t *arguments = call->arguments;
    if (arguments[0] <= UINT16_MAX || arguments[1] == 0 || arguments[1] >= RESUMED_FILES_MAX)
        return (struct thread_wait){.kind = WAIT_TIMED_PEER};
    add_polled(call);
    return wait_on_files(call, (int)arguments[2]);
}

static struct thread_wait wait_in(struct blocked_call *call, long number) {
    const uint64_t *arguments = call->arguments;
    switch (number) {
    case SYS_read:
    case SYS_readv:
    case SYS_splice:
        return wait_on_file(call, true);
    case SYS_write:
    case SYS_writev:
        return wait_on_file(call, false);
#ifdef SYS_poll /* newer architectures have only the forms below */
    case SYS_poll:
        add_polled(call);
        return wait_on_files(call, (int)arguments[2]);
    case SYS_select:
        add_selected(call);
        return wait_on_files(call, timeout_at(call, arguments[4], 1000));
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        call->epoll = (int)arguments[0];
        return wait_on_files(call, (int)arguments[3]);
    case CALL_EPOLL_PWAIT2:
        call->epoll = (int)arguments[0];
        return wait_on_files(call, timeout_at(call, arguments[3], 1000000));
    case SYS_ppoll:
        add_polled(call);
        return wait_on_files(call, timeout_at(call, arguments[2], 1000000));
    case SYS_pselect6:
        add_selected(call);
        return wait_on_files(call, timeout_at(call, arguments[4], 1000000));
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        return (struct thread_wait){.kind = WAIT_SLEEP};
    case SYS_wait4:
    case SYS_waitid:
    case SYS_rt_sigsuspend:
        return (struct thread_wait){.kind = WAIT_PEER};
    case SYS_rt_sigtimedwait: /* these two with a timeout, or without */
        return (struct thread_wait){.kind = arguments[2] ? WAIT_TIMED_PEER : WAIT_PEER};
    case SYS_futex:
        return (struct thread_wait){.kind = arguments[3] ? WAIT_TIMED_PEER : WAIT_PEER};
    case SYS_restart_syscall:
        return resumed_wait(call);
    case CALL_IO_URING_ENTER: /* it may stand for any wait */
        return (struct thread_wait){.kind = WAIT_UNKNOWN};
    default:
        return (struct thread_wait){.kind = WAIT_EVENTS};
    }
}

struct thread_wait thread_wait_of(const char *tasks, pid_t thread,
                                  const struct watched_terminal *terminal) {
    char line[256], *at;
    struct procfs_process facts;
    struct blocked_call call = {tasks, thread, terminal, .epoll = -1};
    bool is_shown = procfs_read(tasks, thread, "syscall", line, sizeof line) > 0;
    if (!procfs_look(tasks, thread, &facts) || facts.state == 'Z' || facts.state == 'X')
        return (struct thread_wait){.kind = WAIT_ENDED};
    long number = strtol(line, &at, 10);
    if (!is_shown) /* it is setuid, or the kernel has no such file */
        return (struct thread_wait){.kind = WAIT_UNKNOWN};
    if (facts.state == 'T' || facts.state == 't')
        return (struct thread_wait){.kind = WAIT_SLEEP};
    if (at == line || number < 0 || facts.state != 'S')
        return (struct thread_wait){.kind = WAIT_RUNNING};
    for (size_t i = 0; i < sizeof call.arguments / sizeof *call.arguments; i++)
        call.arguments[i] = strtoull(at, &at, 16);
    /* The stack pointer shows a program of another word size, whose calls have other numbers. */
    if ((strtoull(at, NULL, 16) > UINT32_MAX) != (sizeof(long) > sizeof(uint32_t)))
        return (struct thread_wait){.kind = WAIT_UNKNOWN};
    return wait_in(&call, number);
}
