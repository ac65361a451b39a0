/* The plain path: a request of the service for each thing. These are rows of struct guest_ops. */
#pragma once

#include "miosafs/core/guest/guest.h"

struct guest_job *plain_open_terminal(const struct guest_start *start, int cols, int rows);
struct guest_job *plain_start_command(const struct guest_start *start,
                                      const struct guest_script *script);
extern const struct file_backend plain_files;
bool plain_has_open_files(const struct sandbox *sandbox);
void plain_probe(struct sandbox *sandbox, bool two_readings, const struct api_terms *terms);
void plain_remove(const struct remote *remote, const struct api_terms *terms);

/* One of the service's terminals, asked to run `argv` in place of a shell. */
struct guest_job *plain_open_program(const struct guest_start *start, char *const *argv, int cols,
                                     int rows);

/*
 * As `close`. The waiter is woken after the first attempt to delete it, or at once. With `can_wait`
 * that is put off while the rate budget is short.
 */
void plain_close_terminal(struct guest_job *terminal, struct waiter *deleted, bool can_wait);

/*
 * A script for any POSIX shell, which exits 0 whatever the guest lacks. With `two_readings` it
 * waits 200 ms between two readings of the CPU; otherwise it does not wait.
 */
const char *probe_script(bool two_readings);
