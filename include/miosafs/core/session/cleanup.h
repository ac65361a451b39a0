/* Sees to it that every remote terminal is deleted, and every abandoned command is killed. */
#pragma once

#include "miosafs/core/guest/remote.h"

/* For the account's settings. What is not gone when the account stops stays in the records. */
struct remote *cleanup_track(struct sandbox *sandbox, unsigned kind, const char *id);

/* Takes on what crashed mounts of this account left. Call it once the account is listed. */
void cleanup_recover(struct account *account);
