/* Starting a job's program, in a session of its own. */
#pragma once

#include "miosafs/guest/variables.h"
#include "miosafs/wire/frame.h"

#include <sys/types.h>

/* What a WIRE_START says, checked. It points into the frame. */
struct spawn_order {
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

bool spawn_parse(const struct wire_frame *frame, struct spawn_order *order);

struct spawned {
    pid_t pid;
    int input, outputs[2]; /* -1 where there is none */
    char *script_path;     /* to unlink and free, or NULL */
};

/* What a bridge has handed over. */
struct spawn_heritage {
    struct variable_list environment; /* the service's present ones, and the order's, override it */
    struct variable_list of_service;  /* at that time */
    int program;
};

/* False sets errno. */
bool spawn_run(const struct spawn_order *order, const struct spawn_heritage *heritage,
               struct spawned *spawned);

/* A socket that is connecting to that port on the loopback, or -1 with errno. */
int spawn_connect(bool is_ipv6, uint16_t port);

/* Has this pipe read to its end, so that a background child that writes to it lives on. */
void spawn_drain(int fd);
