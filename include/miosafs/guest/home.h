/* The user's private directory in the guest: the holder's socket, its epoch, and scripts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Finds or makes it. Every failure here sets errno. */
bool home_find(void);

/* A socket that is connected to the holder, or -1. */
int home_connect(void);

/* Becomes the one holder, and returns the socket to accept on; -1 if there is another. */
int home_occupy(void);

/* Whether the socket can still be found. Scripts do empty /tmp. */
bool home_is_intact(void);

/*
 * The epoch stays the same for as long as no job has vanished, but by a close. It outlasts the
 * holder only through home_leave.
 */
uint64_t home_epoch(void);
void home_new_epoch(void);
void home_leave(void);

/* A file with no name, or -1. */
int home_open_scratch(void);

/* Where a file server notes which changes of that journal it has made. As the next. */
const char *home_journal_path(uint64_t journal);

/* Where the command with this process id has its script. Valid until the next call. */
const char *home_script_path(pid_t pid);
