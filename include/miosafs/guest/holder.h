/* The parts of the holder around its jobs: its socket, its connections, and its samples. */
#pragma once

#include "miosafs/wire/protocol.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/signalfd.h>

/*
 * holder_socket.c. A bridge usually reaches the one holder by a socket in the user's directory.
 * That can be removed, or have no place, so a bridge also looks for the holder's process, and
 * signals it to call back. No holder is started while one lives.
 */

/* The socket to accept on, or -1; EWOULDBLOCK means that there is another holder. */
int holder_socket_listen(void);
bool holder_socket_is_intact(void); /* a bridge can still find it */
void holder_socket_remove(void);

/* A connection to the bridge, if this SIGCHLD is one's call; else -1. */
int holder_socket_call_back(const struct signalfd_siginfo *signal);

/* For a bridge: a connection; or -1, and ESRCH if there is no holder. It waits only briefly. */
int holder_socket_connect(void);

/* peer.c. A peer is one connection: a bridge, and the service's terminal that it hands over. */
void peer_accept(int socket); /* takes the bridge's socket */
void peers_flush(void);       /* sends what is due, as far as each terminal takes it */
bool peers_remain(void);

/* sample.c. The text has the format of the mount's probe, without what the guest lacks. */
void sample_begin(void); /* takes the reading of the CPU from which the next sample counts */
size_t sample_take(char text[WIRE_SAMPLE_MAX]);

/* The same, apart from that series. It has a CPU figure only while no CPU is idle. */
size_t sample_take_of_moment(char text[WIRE_SAMPLE_MAX]);

/* How many processes the kernel has killed for memory; -1 if it does not say. */
int64_t sample_memory_kills(void);
