/* The guest's processes, as /proc shows them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* With the session's other groups: those of `timeout`, or of a shell with job control. */
void processes_kill_session(pid_t session);

/* The name of the group's leader, or else of a member. Empty if it has none left. */
void processes_name_group(pid_t group, char *name, size_t capacity);

/* What tells a process from an earlier one with its id; 0 if it is gone. */
unsigned long long processes_birth(pid_t pid);
bool processes_is_alive(pid_t pid, unsigned long long born);  /* in this guest, for certain */
bool processes_has_ended(pid_t pid, unsigned long long born); /* for certain */

/* A new reading end of a pipe that a process of the session has open, or -1. */
int processes_open_pipe(pid_t session, ino_t inode);

/* Calls `each` with the leader of each of this user's sessions. */
void processes_for_each_leader(void (*each)(pid_t leader));

/* This user's holder, or 0. */
pid_t processes_find_holder(void);

/*
 * On SOMA, the end of each exec kills every process that is not listed as a survivor. These do
 * nothing before survivors_begin.
 */
void survivors_begin(void);
void survivors_add(pid_t session);
void survivors_add_descendants(void);
