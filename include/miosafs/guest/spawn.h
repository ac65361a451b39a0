/* Starting a job's program, in a session of its own. */
#pragma once

#include "miosafs/wire/frame.h"

#include <sys/types.h>

/* NAME=value strings, one after another. `strings` is to free, and NULL if none are known. */
struct variable_list {
    char *strings;
    size_t size;
};

/*
 * variables.c: those that the service keeps for the sandbox, in a file of NAME='value' lines. It
 * may change them at any time, and a terminal has those of its start.
 */
struct variable_list variables_read(void);

/* What a shell would expand or run is left out. */
struct variable_list variables_parse(const char *text, size_t size);

/* What a WIRE_START says, checked. It points into the frame. */
struct spawn_request {
    const uint64_t *fields;
    const char *name, *directory;
    const char *arguments, *variables; /* strings, one after another */
    const char *script;
    size_t script_size;
};

/*
 * Lets the holder have all the descriptors that it may, and makes it the last to be killed for
 * memory. Its children have neither.
 */
void spawn_raise_limits(void);

bool spawn_parse(const struct wire_frame *frame, struct spawn_request *request);

struct spawned {
    pid_t pid;
    int input, outputs[2]; /* -1 where there is none */
    char *script_path;     /* to unlink and free, or NULL */
};

/* What a job inherits from the bridge of its connection. */
struct spawn_inherited {
    struct variable_list environment; /* the service's present ones and a job's override it */
    struct variable_list of_service;  /* the service's when it connected */
    int program;
};

/* False sets errno. */
bool spawn_run(const struct spawn_request *request, const struct spawn_inherited *inherited,
               struct spawned *spawned);

/*
 * Has the guest's getent look a host up, as that blocks, and follows the guest's own rules. Returns
 * a pipe with its output, or -1 with errno.
 */
int spawn_resolve(const char *host);

/* Has this pipe read to its end, so that a background child that writes to it lives on. */
void spawn_drain(int fd);

/*
 * scripts.c: a command's script as a file. Its name has the command's process, so that a later
 * holder can end what a killed one has left running. Paths that are returned are to unlink and
 * free.
 */

/* For that process, or with 0 for the one that is about to start. NULL if no disk has room. */
char *script_store(const char *text, size_t size, pid_t pid);

/* The path that a script which was stored with 0 will have. */
char *script_path_for(const char *stored, pid_t pid);

/* In the command's process: its script's path, if need be in memory. NULL sets errno. */
char *script_take(const char *stored, const char *text, size_t size);

/* Ends the commands of earlier holders and removes their scripts, unless `adopts` takes one. */
void scripts_end_leftovers(bool (*adopts)(pid_t pid, const char *path));
