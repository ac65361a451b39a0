/* What main() chooses among. Each returns the exit status, and has said why if it failed. */
#pragma once

#include "miosafs/cli/common/options.h"

#define EXIT_USAGE 2

/* Mounts, in the background unless the options say otherwise. */
int mount_main(const struct options *options);

/* Tries each thing that a mount assumes, in one sandbox of its own. */
int check_main(const struct options *options);

/*
 * These parse their own flags, after argv[0]. Threads may still be blocked on the mount when they
 * return, so the process must exit. A signal or a failure may also end `run` from within.
 */
int attach_main(int argc, char **argv);
int run_main(int argc, char **argv);
int top_main(int argc, char **argv);

/* For the start of a subcommand. A closed stream would lend its number to a socket or a file. */
void process_open_standard_streams(void);
void process_raise_descriptor_limit(void);

/* The path of the program of that name which is installed beside this one. The caller frees it. */
char *process_find_sibling(const char *name);
