/* The way into guests: each sandbox's channel, or else the plain path. */
#pragma once

#include "miosafs/core/guest/guest.h"

extern const struct guest_ops channel_guest;

/* Whether miosafs-guest is installed; and the name of the one for a machine of uname(1), or NULL.
 */
bool channel_has_program(void);
const char *channel_program_for(const char *machine);
