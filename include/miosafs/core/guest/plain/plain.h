/* The plain path: one request of the service for each terminal, command or file. */
#pragma once

#include "miosafs/core/guest/guest.h"

extern const struct guest_backend plain_backend;

/* One of the service's terminals, asked to run a program in place of a shell. */
extern const struct guest_transport plain_transport;

/* The parts of the back end. */
struct guest_job *plain_open_terminal(const struct guest_start *start,
                                      const struct guest_terminal *wanted);
struct guest_job *plain_start_command(const struct guest_start *start,
                                      const struct guest_script *script);
extern const struct file_backend plain_files;
bool plain_has_open_files(const struct sandbox *sandbox);
