/* The two ways to show a mount. Each returns the exit status. */
#pragma once

int top_run_live(const char *mount);
int top_run_once(const char *mount);
