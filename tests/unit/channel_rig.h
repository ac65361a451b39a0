/* The real channel of stand_in.h's sandbox, on a transport and a clock that the test plays. */
#pragma once

#include "../../src/core/guest/channel/channel_private.h"
#include "stand_in.h"

#define IDLE_LIMIT_MS 600000

struct channel_rig {
    struct channel *channel;
    struct guest_job *job; /* a terminal or a command */
    int starts, ends;      /* the events of that job */
    struct guest_end end;
    int streams, clean_ups; /* open transports; times that jobs were handed to the clean-up */
    bool is_silent;         /* the service answers no ping */
    bool seen[CHANNEL_STATE_COUNT][CHANNEL_EVENT_COUNT];
};

extern struct channel_rig rig;

void rig_start(void);
void rig_stop(void);

void rig_open_terminal(void);
void rig_start_command(void);

/* Runs the timers that fall due in that time; or lets it pass with none, as a suspend does. */
void rig_run_for(int64_t ms);
void rig_skip(int64_t ms);
void rig_run_next_timer(void);

/* The guest's side of the newest transport. */
void rig_print_mark(const char *words);
void rig_send_frame(struct wire_frame frame);
void rig_say_only_hello(void);
void rig_say_hello(void); /* and passes the self-test */
void rig_end_stream(int code, bool never_started);

/* Whether the mount has sent a frame of that type since the last hello. */
bool rig_was_sent(enum wire_type type);
