/* The way into guests: each sandbox's channel, or else the plain path. */
#pragma once

#include "miosafs/core/guest/guest.h"

extern const struct guest_ops channel_guest;
