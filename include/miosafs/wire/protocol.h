/*
 * The channel's frames and their fields; docs/channel.md has the rules. Kept work meets later
 * mounts, so no number here may change: add to the ends of the lists.
 */
#pragma once

#include <stdbool.h>

#define WIRE_VERSION 3
/* From this one on, an end knows WIRE_DEFLATED, WIRE_PROBE, WIRE_RECEIPT and WIRE_PACE. */
#define WIRE_VERSION_OF_LINK 2
/* From this one on, a holder can listen, connect to a host, drain and close an output. */
#define WIRE_VERSION_OF_SSH 3

/* No type is ASCII, which sets a frame apart from what was typed before it. */
enum wire_type {
    /* Both ways. */
    WIRE_HELLO = 0x80,
    WIRE_PING,
    WIRE_LIST,
    WIRE_DEFLATED, /* stands for WIRE_INPUT or WIRE_OUTPUT, and has its fields */
    WIRE_PROBE,
    WIRE_RECEIPT,

    /* From the bridge. */
    WIRE_HANDOVER = 0x90,

    /* From the mount; harmless to repeat. */
    WIRE_ATTACH = 0xa0,
    WIRE_WINDOW,
    WIRE_CLOSE,
    WIRE_FEED,

    /* From the mount, counted for each job: this and all later types up to WIRE_STATE. */
    WIRE_START = 0xc0,
    WIRE_INPUT,
    WIRE_RESIZE,
    WIRE_END_INPUT,
    WIRE_SIGNAL,
    WIRE_KILL,
    WIRE_KEEP,
    WIRE_TIME_LIMIT,
    WIRE_CLOSE_OUTPUT,

    /* From the holder. */
    WIRE_STATE = 0xe0,
    WIRE_OUTPUT,
    WIRE_DESCRIPTION,
    WIRE_LISTED,
    WIRE_GONE,
    WIRE_DAMAGED,
    WIRE_SAMPLE,
    WIRE_REPORTED,
    WIRE_PACE,
    WIRE_HEALTH,
};

enum wire_hello_field {
    HELLO_VERSION,
    HELLO_GENERATION,
    HELLO_GRACE_MS,
    HELLO_ORPHAN_MS,
    HELLO_IS_SWEPT,
    HELLO_SANDBOX, /* not 0, and the same from every mount of that sandbox */
    HELLO_RATE,    /* of the holder's frames, as an earlier connection has shown it */
    HELLO_ROUND_TRIP_US,
};

/* Times are in microseconds, each on the clock of the end that took it. */
enum wire_probe_field {
    PROBE_SENT,
    PROBE_SENT_AT,
    PROBE_BURST, /* so many of those bytes were sent since PROBE_BURST_AT */
    PROBE_BURST_AT,
    PROBE_WINDOW_STATE,
};

enum wire_window_state {
    WINDOW_HAS_ROOM,
    WINDOW_IS_FULL,
    WINDOW_STAYS_FULL, /* for want of receipts */
    WINDOW_IS_NEW,     /* the probe goes before a connection's first bulk */
};

/* The first are the probe's. */
enum wire_receipt_field {
    RECEIPT_ARRIVED_AT = PROBE_BURST_AT + 1,
    RECEIPT_ROUND_TRIP_US,
};

enum wire_pace_field {
    PACE_RATE,
    PACE_WINDOW,
    PACE_HAS_FILLED,
};

/* WIRE_WINDOW has the first two. */
enum wire_attach_field {
    ATTACH_OFFSET,
    ATTACH_LIMIT,
    ATTACH_TOKEN,
    ATTACH_TAKES,
};

/* Of a counted frame. The value is a signal, a switch, seconds or columns. */
enum wire_counted_field {
    COUNTED_NUMBER,
    COUNTED_VALUE,
    COUNTED_ROWS,
};

/* Also of WIRE_DESCRIPTION and WIRE_LISTED, up to START_IS_KEPT, where the first is the job's age
 * in ms. */
enum wire_start_field {
    DESCRIPTION_AGE_MS,
    START_KIND,
    START_COLS,
    START_ROWS,
    START_TIMEOUT_SEC,
    START_HAS_INPUT,
    START_IS_KEPT,
    START_TOKEN,
    START_LIMIT,
    START_SCROLLBACK,
    START_ARGUMENTS,
    START_VARIABLES,
    START_IS_OWN, /* it runs the bridge's program, and a close only ends its input at first */
    START_PORT,
    START_TAKES_CUES, /* its standard error is a socket, for cues and their answers */
    START_LISTENS,    /* a socket, at the port or at the path that stands for its directory */
    START_LISTENER,   /* the job whose oldest accepted connection this socket is, or 0 */
    START_DRAINS,     /* a pipe ends only once its outputs have closed, however silent they are */
};

enum wire_state_field {
    STATE_COUNT,
    STATE_QUEUED,
    STATE_FIRST,
    STATE_END,
    STATE_PHASE,
    STATE_CODE,
    STATE_IS_INPUT_CLOSED, /* it has closed its input */
    STATE_CUE,
    STATE_IS_IN_SHELL, /* the bytes name a terminal's foreground program, if that is known */
    STATE_LEFT_OPEN,   /* it has ended, and a child still has its output */
    STATE_LOSS,
    STATE_SAVE_ERROR, /* the errno for which a kept command is not whole on the guest's disk */
    STATE_WAITING,
    STATE_MAY_GO_ON,      /* it waits for input, and also for something else */
    STATE_HAS_BACKGROUND, /* other programs of the terminal run */
    STATE_LAST_STATUS,    /* of the last command that a terminal's shell has finished, plus 1 */
    STATE_LACKED_MEMORY,  /* the kernel has killed it, or that command, for memory */
    STATE_IS_RELAY, /* the terminal is fully raw, as its program passes on another terminal's bytes
                     */
};

/* Whether a terminal's program has read all input, and is blocked on the terminal. */
enum wire_waiting {
    WAITING_UNKNOWN,
    WAITING_UNSEEN, /* the holder has not looked since the latest input */
    WAITING_NO,
    WAITING_INPUT,
    WAITING_SECRET, /* in line mode, with echo off */
};

static inline bool wire_is_waiting(enum wire_waiting waiting) {
    return waiting == WAITING_INPUT || waiting == WAITING_SECRET;
}

enum wire_output_field {
    OUTPUT_OFFSET,
    OUTPUT_CUE,
};

/* What had changed before that cue is reported within so many bytes of the file server's. */
enum wire_reported_field {
    REPORTED_CUE,
    REPORTED_SIZE,
};

enum wire_gone_field {
    GONE_WAS_TAKEN,
    GONE_WAS_LOADED, /* by a new holder, from the disk; it must be taken again */
};

enum wire_kind {
    KIND_TERMINAL,
    KIND_COMMAND,
    KIND_PIPE,   /* a command that waits for its reader */
    KIND_SOCKET, /* a connection or a listener; it ends with 0 or an errno */
};

enum wire_phase {
    PHASE_RUNNING,
    PHASE_EXITED,
    PHASE_TIMED_OUT,
    PHASE_UNSTARTED, /* the code is an errno */
    PHASE_NO_ROOM,   /* killed, as its output could not be kept; the code is an errno */
};

/* What is missing of a kept command. From LOSS_STATUS on, its code says nothing. */
enum wire_loss {
    LOSS_NONE,
    LOSS_OUTPUT,      /* a part of it, which no gap shows */
    LOSS_STATUS,      /* it has outlived its holder */
    LOSS_INTERRUPTED, /* it ended with its holder, or while there was none */
    LOSS_COPIED,      /* it began in the sandbox of which this one is a copy, and was ended here */
};

/* A socket's output has these where a command's has its stderr. */
#define WIRE_CONNECTED 'C'
#define WIRE_END_OF_OUTPUT 'E'
#define WIRE_ACCEPTED 'A'

/* The errno of a socket whose host has no address. */
#define WIRE_NO_HOST ENXIO

/* The first byte of WIRE_DEFLATED is the number of a stream, plus this if it begins anew. */
#define WIRE_DEFLATED_BEGINS 0x80

#define WIRE_PROGRAM_NAME_MAX 15
#define WIRE_SAMPLE_MAX 1024

#define WIRE_NO_LIMIT UINT64_MAX

/* The most data in one frame, so that jobs take turns. */
#define WIRE_CHUNK (16 * 1024)

/* Input that a job may have waiting. A frame counts as its bytes and this much more. */
#define WIRE_INPUT_MAX (16 * 1024 * 1024)
#define WIRE_INPUT_COST 64

/* A command's output stays whole until more than this is acknowledged; so it can be kept. */
#define WIRE_WHOLE_MAX (8 * 1024 * 1024)
