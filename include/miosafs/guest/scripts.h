/*
 * A command's script as a file. Its name has the command's process, so that a later holder can end
 * what a killed one has left running. Paths that are returned are to unlink and free.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/*
 * For that process, or with 0 for the one that is about to start. With no room on any disk it
 * returns NULL, and `*fd` has the script in memory. `*fd` is to close, and -1 if even that failed.
 */
char *script_store(const char *text, size_t size, pid_t pid, int *fd);

/* The path that a script which was stored with 0 is to be renamed to. */
char *script_path_for(const char *stored, pid_t pid);

/* Ends the commands of earlier holders and removes their scripts, unless `adopts` takes one. */
void scripts_end_leftovers(bool (*adopts)(pid_t pid, const char *path));
