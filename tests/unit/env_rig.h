/* An env in a scratch state_dir, driven one call at a time. Calls return an errno, or 0. */
#pragma once

#include "miosafs/core/env/env.h"

#include <criterion/criterion.h>
#include <errno.h>

#define IDLE "AGENT_BROWSER_IDLE_TIMEOUT_MS"
#define AT_START IDLE "=900000\n"

struct env_rig {
    char *directory, *store_path;
    struct env *env;
    GString *notes; /* a line each */
    struct waiter waiter;
    unsigned wakes;
    struct fault fault; /* of the last call */
};
extern struct env_rig rig;

void rig_start(void);
void rig_stop(void);

/* Runs the loop dry, and checks that rig.waiter was woken once. */
int rig_wait(void);

int rig_write(struct env_edit *edit, const char *text);
int rig_flush(struct env_edit *edit);
void rig_end(struct env_edit *edit);

/* A write and a flush that must both succeed. */
void rig_commit(struct env_edit *edit, const char *text);

/* `printf %s TEXT >> env`, and `mv FILE env`. */
int rig_append(const char *text);
int rig_replace(const char *text);

/* `cat env`; valid until the next call. */
const char *rig_read(void);

/* The output of a program that must succeed, run in rig.directory. The caller frees it. */
char *rig_run(const char *const *arguments);

void assert_contains(const char *text, const char *part);
