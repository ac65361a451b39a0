/* What a verb that has succeeded may cost or expose, as notes in `errors`. */
#pragma once

#include "miosafs/core/account/sandbox.h"

/* `kind` is "copy" or "snapshot". */
void note_what_is_copied(struct sandbox *source, const char *kind, const char *name);
void note_public_preview(struct sandbox *sandbox, int port);

/* The second goes by the first, so that a destroy takes no more requests. */
void remember_snapshots(struct sandbox *sandbox, bool has_some);
void note_snapshots_left(struct sandbox *destroyed);
