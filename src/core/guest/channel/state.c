#include "state.h"

#define NO CHANNEL_NEVER
#define CLOSED CHANNEL_CLOSED
#define OPENING CHANNEL_OPENING
#define OPEN CHANNEL_OPEN
#define RECONN CHANNEL_RECONNECTING
#define ASLEEP CHANNEL_ASLEEP
#define IDLE CHANNEL_IDLE

/* clang-format off */
static const struct {
    const char *name;
    enum channel_state next[CHANNEL_STATE_COUNT - CHANNEL_CLOSED];
} events[CHANNEL_EVENT_COUNT] = {
    /*                             from:   CLOSED   OPENING  OPEN     RECONN  ASLEEP  IDLE */
    [ON_WANTED]       = {"wanted",        {OPENING, NO,      NO,      NO,     NO,     NO}},
    [ON_GATE_PASSED]  = {"gate_passed",   {NO,      OPENING, NO,      RECONN, RECONN, RECONN}},
    [ON_GATE_FAILED]  = {"gate_failed",   {NO,      OPENING, NO,      RECONN, ASLEEP, RECONN}},
    [ON_NOT_RUNNING]  = {"not_running",   {NO,      ASLEEP,  NO,      ASLEEP, ASLEEP, ASLEEP}},
    [ON_NO_WORK]      = {"no_work",       {NO,      NO,      NO,      IDLE,   IDLE,   IDLE}},
    [ON_HELLO]        = {"hello",         {NO,      OPEN,    NO,      OPEN,   NO,     NO}},
    [ON_BREAK]        = {"break",         {NO,      OPENING, RECONN,  RECONN, NO,     NO}},
    [ON_PHASE_CHANGE] = {"phase_change",  {NO,      OPENING, RECONN,  RECONN, ASLEEP, IDLE}},
    [ON_CLOSES_DUE]   = {"closes_due",    {NO,      NO,      OPENING, NO,     NO,     NO}},
    [ON_UNUSED]       = {"unused",        {NO,      CLOSED,  CLOSED,  CLOSED, CLOSED, CLOSED}},
    [ON_LOST]         = {"lost",          {NO,      CLOSED,  CLOSED,  CLOSED, CLOSED, CLOSED}},
    [ON_NO_TERMINAL]  = {"no_terminal",   {NO,      CLOSED,  CLOSED,  NO,     NO,     NO}},
    [ON_UNAVAILABLE]  = {"unavailable",   {NO,      CLOSED,  NO,      CLOSED, NO,     NO}},
};
/* clang-format on */

enum channel_state channel_next_state(enum channel_state state, enum channel_event event) {
    return events[event].next[state - CHANNEL_CLOSED];
}

const char *channel_state_name(enum channel_state state) {
    static const char *const names[CHANNEL_STATE_COUNT] = {
        "never", "closed", "opening", "open", "reconnecting", "asleep", "idle"};
    return names[state];
}

const char *channel_event_name(enum channel_event event) {
    return events[event].name;
}
