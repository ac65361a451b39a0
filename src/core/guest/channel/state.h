/* A channel's states, and the events that move it between them. state.c has the table. */
#pragma once

enum channel_state {
    CHANNEL_NEVER,        /* in the table only: that event cannot happen in that state */
    CHANNEL_CLOSED,       /* nobody needs it */
    CHANNEL_OPENING,      /* it connects, and no job has been cut off */
    CHANNEL_OPEN,         /* frames flow */
    CHANNEL_RECONNECTING, /* it connects again, for at most `reconnect=` */
    CHANNEL_ASLEEP,       /* it waits for its sandbox to run again */
    CHANNEL_IDLE,         /* it waits for work, as connecting would keep the sandbox awake */
    CHANNEL_STATE_COUNT,
};

enum channel_event {
    ON_WANTED,       /* a job, a query or a feed needs it */
    ON_GATE_PASSED,  /* the sandbox runs, so a connection is tried */
    ON_GATE_FAILED,  /* the service did not say whether it runs */
    ON_NOT_RUNNING,  /* it is paused, or pausing or starting */
    ON_NO_WORK,      /* it runs, but would sleep if nothing connected */
    ON_HELLO,        /* the holder has answered */
    ON_BREAK,        /* the connection, or the attempt at one, has failed */
    ON_PHASE_CHANGE, /* the service has reported a change of the sandbox's state */
    ON_CLOSES_DUE,   /* ended jobs must be closed, and a new connection does so without input */
    ON_UNUSED,       /* nobody has needed it for a while */
    ON_LOST,         /* it will not be back in time, or the sandbox or the mount has ended */
    ON_NO_TERMINAL,  /* the service gives it no terminal, or needs its terminal for other work */
    ON_UNAVAILABLE,  /* this guest cannot have a channel */
    CHANNEL_EVENT_COUNT,
};

enum channel_state channel_next_state(enum channel_state state, enum channel_event event);

/* For the trace. */
const char *channel_state_name(enum channel_state state);
const char *channel_event_name(enum channel_event event);
