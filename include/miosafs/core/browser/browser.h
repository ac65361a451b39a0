/*
 * A sandbox's browser, which its own agent-browser drives. Reads and writes take their turns in the
 * order in which they came; only `status` has a queue of its own.
 */
#pragma once

#include "miosafs/core/account/sandbox.h"
#include "miosafs/core/browser/verbs.h"

#define BROWSER_SCRIPT_MAX (1024 * 1024)

/* `file` is the name of one in browser/, but for `ctl`. */
void browser_read(struct sandbox *sandbox, const char *file, struct bytes_waiter *waiter);

/*
 * Takes `steps`, which were written to `file`. Without a waiter, or once it has left and they have
 * begun, a failure goes to `errors`. False if there is no room for them; no wake then follows.
 */
bool browser_write(struct sandbox *sandbox, const char *file, GArray *steps, struct waiter *waiter,
                   struct fault *fault);

/* Shows a write that was refused as `last_error`. */
void browser_note_refusal(struct sandbox *sandbox, const struct fault *fault);

/* A script for `eval` that is being written. It has its turn already, and runs at its end. */
struct browser_request;
struct browser_request *browser_begin_script(struct sandbox *sandbox, struct fault *fault);
bool browser_write_script(struct browser_request *request, const void *bytes, size_t size,
                          struct fault *fault);
void browser_end_script(struct browser_request *request);
