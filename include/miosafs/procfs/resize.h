/*
 * A resize that the terminal's program does not undo. At each prompt, readline reads the size and
 * writes it back, which loses a resize that falls between the two. It uses libc alone.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/types.h>

#define PROCFS_RESIZE_CHECK_MS 2

/* Give it `size` and `began_ms`, and zero the rest. */
struct procfs_resize {
    struct winsize size;
    int64_t began_ms;
    pid_t foreground; /* when the size was last set, with its CPU time then */
    unsigned long long ticks;
};

/* Sets the size. While it returns false, hold later input back and call it again soon. */
bool procfs_resize_holds(struct procfs_resize *resize, int terminal, int64_t now_ms);
