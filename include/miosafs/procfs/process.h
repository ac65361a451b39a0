/* One process, as a /proc shows it. It uses libc alone. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct procfs_process {
    pid_t pid, parent, group, session;
    char state; /* proc(5)'s letter */
    bool is_kernel_thread;
    unsigned long long born; /* tells it from an earlier one with the same id */
    unsigned long long ticks, resident_pages;
};

/* The next id in an open /proc, or in a process's task/. 0 at the end, and for NULL. */
pid_t procfs_next_id(DIR *directory);

/* False if it is gone. */
bool procfs_look(const char *proc, pid_t pid, struct procfs_process *process);

/* Reads as much of its file `name` as fits before a closing NUL. Returns the size. */
size_t procfs_read(const char *proc, pid_t pid, const char *name, char *text, size_t capacity);

/* This needs the right to trace it. */
bool procfs_read_memory(const char *proc, pid_t pid, uint64_t address, void *out, size_t size);

/* Whether it is a child of `ancestor`, or a child's descendant. */
bool procfs_is_below(const char *proc, pid_t pid, pid_t ancestor);
