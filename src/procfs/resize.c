#include "miosafs/procfs/resize.h"

#include "miosafs/procfs/process.h"

#include <string.h>
#include <termios.h>
#include <unistd.h>

#define WAIT_MAX_MS 1000
/* User and system time are each rounded down, so this is the least that proves a tick's work. */
#define PROGRESS_TICKS 3

static bool has_size(int terminal, const struct winsize *size) {
    struct winsize now;
    return ioctl(terminal, TIOCGWINSZ, &now) != 0 || memcmp(&now, size, sizeof now) == 0;
}

/* Readline does it before it leaves line mode, with no sleep and next to no work in between. */
static bool may_write_back(struct procfs_resize *resize, int terminal) {
    struct termios modes;
    struct procfs_process process;
    if (tcgetattr(terminal, &modes) != 0 || !(modes.c_lflag & ICANON) ||
        !procfs_look("/proc", tcgetpgrp(terminal), &process) || !strchr("RD", process.state))
        return false;
    if (!resize->foreground) {
        resize->foreground = process.pid;
        resize->ticks = process.ticks;
    }
    return process.pid == resize->foreground && process.ticks < resize->ticks + PROGRESS_TICKS;
}

bool procfs_resize_holds(struct procfs_resize *resize, int terminal, int64_t now_ms) {
    if (!has_size(terminal, &resize->size)) {
        ioctl(terminal, TIOCSWINSZ, &resize->size);
        resize->foreground = 0;
    }
    return now_ms - resize->began_ms >= WAIT_MAX_MS ||
           (!may_write_back(resize, terminal) && has_size(terminal, &resize->size));
}
