/* What the verbs `cd`, `env` and `run` have said about one terminal or command before its start. */
#pragma once

#include "miosafs/base/fault.h"

/* Zero it. Each is NULL until it is set. */
struct preparation {
    char *directory;  /* an absolute path in the guest */
    char **variables; /* NAME=value */
    char *script;     /* for a terminal to run in place of its shell */
};

struct preparation preparation_copy(const struct preparation *preparation);
void preparation_finish(struct preparation *preparation);

/* A relative one is in the workspace. */
void preparation_set_directory(struct preparation *preparation, const char *directory);
bool preparation_set_variable(struct preparation *preparation, const char *name, const char *value,
                              struct fault *fault);
bool preparation_add_to_script(struct preparation *preparation, const char *text,
                               struct fault *fault);

/* Takes the sandbox's assignments, and returns them with these over them. */
char **preparation_override(const struct preparation *preparation, char **assignments);
