/* The limits that both the mount and its clients must know. */
#pragma once

#define SCRIPT_MAX (64 * 1024)
#define RUN_TIMEOUT_MAX_S 86400

/* One less than stdio's buffer, so a line that stdio has cut in two is never taken as whole. */
#define CTL_WRITE_MAX 4095
