/*
 * Whether a terminal's program waits for input, and how its shell's last command ended. Both come
 * from /proc, so the programs do nothing for it and see nothing of it.
 */
#pragma once

#include "miosafs/guest/loop.h"
#include "miosafs/wire/protocol.h"

#include <termios.h>

/* waiting.c */
struct terminal_look {
    enum wire_waiting waiting;
    bool may_go_on;      /* it waits for input, and also for something else */
    bool is_timed;       /* its wait will end without input */
    bool has_background; /* other programs of the terminal run, and may print */
    bool is_relay;       /* even output is raw, as under ssh or tmux */
    bool has_stopped;    /* one is suspended, as by Ctrl-Z */
    pid_t member;        /* the foreground group's leader, or else a member; or 0 */
};

/* `has_unsent_input` counts like input that the program has yet to read. */
struct terminal_look waiting_look(int master, pid_t session, bool has_unsent_input);

/* thread_wait.c */
enum wait_kind {
    WAIT_ENDED,
    WAIT_UNKNOWN,
    WAIT_RUNNING,
    WAIT_SLEEP, /* for a time, or to be continued */
    WAIT_PEER,  /* for a child, another thread or a signal, with no timeout */
    WAIT_TIMED_PEER,
    WAIT_PIPE,   /* as in a pipeline */
    WAIT_EVENTS, /* for anything else, such as the network */
    WAIT_INPUT,
};

struct thread_wait {
    enum wait_kind kind;
    bool has_other_files; /* these two are for WAIT_INPUT */
    int64_t timeout_ms;   /* negative for none */
};

struct watched_terminal {
    struct stat device;
    struct termios modes;
};

/* `tasks` is the /proc/PID/task of a process whose controlling terminal this is. */
struct thread_wait thread_wait_of(const char *tasks, pid_t thread,
                                  const struct watched_terminal *terminal);

/* bash.c: `$?` of an interactive bash that has finished a command; for any other process, -1. */
int bash_last_status(pid_t pid);

/*
 * symbols.c: where a 64-bit ELF program has the `int` variables that it exports, as distances from
 * its entry point. False unless it has all of them.
 */
bool symbols_find(const void *program, size_t size, const char *const names[], size_t count,
                  uint64_t distances[]);
