/*
 * A command's script as a file. Its name has the command's process, so that a later holder can end
 * what a killed one has left running. Paths that are returned are to unlink and free.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* For that process, or with 0 for the one that is about to start. NULL if no disk has room. */
char *script_store(const char *text, size_t size, pid_t pid);

/* The path that a script which was stored with 0 will have. */
char *script_path_for(const char *stored, pid_t pid);

/* In the command's process: its script's path, if need be in memory. NULL sets errno. */
char *script_take(const char *stored, const char *text, size_t size);

/* Ends the commands of earlier holders and removes their scripts, unless `adopts` takes one. */
void scripts_end_leftovers(bool (*adopts)(pid_t pid, const char *path));
