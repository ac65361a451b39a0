/* The limits of a command, which both the mount and `miosafs run` must know. */
#pragma once

#define SCRIPT_MAX (64 * 1024)
#define RUN_TIMEOUT_MAX_S 86400
