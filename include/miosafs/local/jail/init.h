/*
 * Process 1 of a guest: this same program, started inside the sandbox. It carries out requests with
 * the guest's own rights and view of the files. When it ends, the kernel ends the whole guest.
 */
#pragma once

#include "miosafs/local/jail/message.h"

/* Reports once when it is ready, and ends when the control socket closes. */
G_GNUC_NORETURN void init_run(void);

/* Each takes the socket over and answers on it. */
void init_start_process(const struct jail_request *request, int socket);
void init_read_file(const struct jail_request *request, int socket);
void init_write_file(const struct jail_request *request, int socket);

/* Collects every ended process, orphans included, and reports those that it started. */
void init_reap_processes(void);

/* Stops every other process, unnoticed by shells with job control; and continues those. */
void init_freeze(void);
void init_thaw(void);
