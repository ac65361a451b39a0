/* Between terminal.c (a live one), launch.c (its start) and terminals.c (the directory). */
#pragma once

#include "miosafs/api/socket.h"
#include "miosafs/core/terminal.h"

extern const struct api_socket_events terminal_socket_events;

struct terminal *terminal_create(struct sandbox *sandbox, const char *name);
void terminal_fail(struct terminal *terminal, const struct fault *fault);

/* Sets `terminal->launch`, and then `socket` and `remote`; or calls terminal_fail. */
void launch_start(struct terminal *terminal, bool may_wake);

/* The socket ended before it opened: tries another way, or calls terminal_fail. */
void launch_refused(struct launch *launch, const struct api_socket_end *end);

/* Lets go of it. A create that was already sent is seen through, and its terminal deleted. */
void launch_end(struct launch *launch);

bool terminals_enlist(struct terminal *terminal, struct fault *fault);

/* Removes the directory. With `offer_again`, the number can be opened anew. */
void terminals_unlist(struct terminal *terminal, bool offer_again);
void terminals_forget(struct terminal *terminal);
