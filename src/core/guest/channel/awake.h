/*
 * When the channel may keep a sandbox awake. The service counts a terminal's input as activity,
 * which puts off the sandbox's timeouts and so costs money; output does not count. The channel
 * therefore sends input for a running command, and avoids input that nobody asked for.
 * These functions only decide: they read no clock, and change nothing.
 */
#pragma once

#include "state.h"

#include <stdbool.h>
#include <stdint.h>

/* Use or input within this time is recent. */
#define RECENT_MS 30000

struct awake_facts {
    enum channel_state state;
    int64_t idle_limit_ms; /* how long the sandbox runs after activity; negative: no known limit */
    int64_t keepalive_ms, linger_ms;
    int64_t since_input_ms, since_hello_ms;
    bool starts_without_input; /* the service runs a terminal's command, so nothing is typed */
    bool has_one_terminal;
    unsigned job_count, query_count;
};

/* How long the channel stays open after its last use. Its jobs are then idle file servers. */
int64_t awake_linger_ms(const struct awake_facts *facts);

/* While a command runs: the time until a ping is due, which is not positive if it is due now. */
int64_t awake_ping_due_ms(const struct awake_facts *facts);

/*
 * Whether to stay disconnected, since connecting is input, and the sandbox would by now sleep
 * without it. `has_work` means that some job waits for the guest.
 */
bool awake_forbids_connecting(const struct awake_facts *facts, bool has_work);

/* While it stays so: when to look again whether the sandbox has fallen asleep. */
int64_t awake_idle_poll_ms(const struct awake_facts *facts);

/* Whether closes that are due should travel in a new connection's command, which is no input. */
bool awake_closes_by_reopening(const struct awake_facts *facts);
