/* The way into guests: each sandbox's channel, or else the plain path. */
#pragma once

#include "miosafs/core/guest/guest.h"

extern const struct guest_ops channel_guest;

/* Whether miosafs-guest is installed; and the name of the one for a machine of uname(1), or NULL.
 */
bool channel_has_program(void);
const char *channel_program_for(const char *machine);

#define channel_is_usable(sandbox, ...) guest_of(sandbox)->has_channel(sandbox, __VA_ARGS__)
#define channel_append_status(sandbox, out) guest_of(sandbox)->append_status(sandbox, out)
#define channel_connect_port(start, port) guest_of((start)->sandbox)->connect(start, port)
#define channel_recall(start, ...) guest_of((start)->sandbox)->recall(start, __VA_ARGS__)
#define channel_search(sandbox, ...) guest_of(sandbox)->search(sandbox, __VA_ARGS__)
#define channel_feed(sandbox, ...) guest_of(sandbox)->feed(sandbox, __VA_ARGS__)
#define channel_ask_guest(sandbox, ...) guest_of(sandbox)->ask_guest(sandbox, __VA_ARGS__)
#define channel_is_closed(sandbox) (guest_of(sandbox)->link(sandbox) >= GUEST_FREE_TO_LINK)
#define channel_opens_without_input(sandbox)                                                       \
    (guest_of(sandbox)->link(sandbox) == GUEST_FREE_TO_LINK)
