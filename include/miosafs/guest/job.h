/* A terminal, a command or a socket in the holder. It outlives connections, and ends by a close. */
#pragma once

#include "miosafs/guest/kept_file.h"
#include "miosafs/guest/loop.h"
#include "miosafs/guest/mode_log.h"
#include "miosafs/guest/spawn.h"
#include "miosafs/guest/store.h"
#include "miosafs/guest/waiting.h"
#include "miosafs/procfs/resize.h"
#include "miosafs/wire/link.h"
#include "miosafs/wire/socket.h"

#define JOBS_MAX 32768
#define JOB_ADDRESSES_MAX 8
#define JOB_FILE_PREFIX "kept-"

/* A mount's channel, for one connection, as its jobs see it. */
struct job_client {
    uint64_t id, sandbox; /* the second is 0 if the mount does not say */
    int64_t grace_ms, orphan_ms;
    struct spawn_inherited inherited;
    struct chain ready;   /* its jobs that have something to send, in turn */
    struct chain waiting; /* those with bulk, which goes at the link's pace */
    struct wire_link link;
    struct chain cued; /* its file servers, which take cues: see job_cues.c */
    uint64_t cue;      /* the latest sequence number that they must be given */
    bool is_health_due;
    void (*send)(struct job_client *client, const struct wire_frame *frame);
};

struct job_source {
    struct fd_watch watch;
    struct job *job;
};

/* Where a socket is to connect. */
struct job_addresses {
    union socket_address list[JOB_ADDRESSES_MAX];
    size_t count, tried;
    int error;
};

struct job_foreground {
    pid_t group;
    char name[WIRE_PROGRAM_NAME_MAX + 1]; /* empty if it is not known */
    bool is_shell;
    bool may_have_stopped; /* a program that had the terminal, as by Ctrl-Z */
    struct terminal_look look;
    int last_status;       /* as of that look; -1 if it is not known */
    bool has_unseen_input; /* since that look */
    bool has_typed_line;   /* since the last answer */
    struct alarm check;
    int64_t active_since, active_at, postponed_until, rested_at;
};

enum save_place {
    SAVED_NOWHERE,     /* it has no file, or that has been removed */
    SAVED_FOR_NOW,     /* in a directory that a stop may empty */
    SAVED_FOR_KEEPING, /* in one that is likely to outlast a stop */
};

enum save_writes {
    WRITES_FLUSHED, /* the kernel has been asked to write the file back */
    WRITES_DIRTY,
    WRITES_REFUSED, /* the file has refused output, which waits in memory for the next repair */
};

/*
 * A kept command's file, which is that of its output store. Invariants: it has a `path` unless it
 * is SAVED_NOWHERE. Only a kept command has one, and its file is then open.
 */
struct job_saving {
    enum save_place place;
    enum save_writes writes;
    char *path;
    int error; /* why it is not whole and SAVED_FOR_KEEPING, or 0 */
};

/*
 * Invariants:
 * - It leaves PHASE_RUNNING only once its process is reaped. A closed one has no client.
 * - It is in a client's lists only while it has that client.
 * - Input: `queued` is the cost of `pieces`, and at most WIRE_INPUT_MAX.
 * - Output: `acknowledged` <= `sent` <= `output.end`.
 */
struct job {
    uint64_t id, sandbox;
    uint64_t token, owner; /* 0 for one that was loaded or copied, until a mount takes it */
    char *name, *script;
    size_t script_size;
    enum wire_kind kind;
    bool is_kept, is_closed, runs_own_program, drains;
    uint64_t cols, rows, timeout_sec;
    int64_t started_at, grace_ms, orphan_ms; /* the last is what is left of it */
    struct job_client *client;               /* NULL between connections */
    struct chain link, turn, bulk_turn, cue_link;
    struct job *next_in_bucket;

    char *script_path;
    pid_t pid;
    uint64_t born, pipes[2]; /* by which a later holder knows a kept command's process */
    bool was_reaped;
    int last_signal;                 /* that it was sent; 0 for none */
    int64_t quiet_since, checked_at; /* for its last output */
    bool left_output_open;
    enum wire_phase phase, final_phase; /* the second becomes the first once the output is whole */
    int code;
    enum wire_loss loss;
    int64_t memory_kills, memory_kill_at; /* the kernel's count, or -1; and when that last grew */
    bool lacked_memory;
    struct alarm time_limit, ending, orphaned;
    struct alarm polling; /* for the end of a process that is not this holder's child */
    struct job_saving saving;
    uint64_t loaded_end; /* of the output in the file that it was loaded from */
    bool was_cut;        /* that file, so that it may end within a record */

    struct fd_watch connecting;
    uint16_t port;
    struct job_addresses *addresses;
    struct job_listener *listener; /* while it listens, on its `sources`; `code` is then its port */

    uint64_t count; /* of the frames taken since it was attached */
    struct fd_watch input;
    struct chain pieces;
    size_t queued, unreported; /* input that waits; and that came or went since the last state */
    bool input_has_ended, is_input_closed, state_is_due;
    struct alarm state_delay;
    struct procfs_resize resize;
    struct alarm resizing; /* while it is set, input waits */

    struct job_source sources[2];
    struct output_store output;
    uint64_t sent, acknowledged, limit, scrollback;
    size_t express;    /* output that it has sent since its last turn among the bulk */
    bool drops_oldest; /* nobody has taken a kept terminal's output for `grace_ms` */
    struct alarm stalled;

    struct job_foreground foreground;
    struct mode_log modes;

    struct fd_watch cues; /* -1 unless it is a file server */
    uint64_t cue_sent, cue_answered;
};

/* jobs.c: the table, and what a mount asks of it. False means that the mount broke a rule. */
bool jobs_take_frame(struct job_client *client, const struct wire_frame *frame);
void jobs_lose_client(struct job_client *client);
void jobs_reap(void);
bool jobs_remain(void);
struct job *jobs_find(uint64_t id);
struct job *jobs_next(const struct job *job); /* the first after NULL, and NULL after the last */

/* Takes on the kept commands of earlier holders, and ends the others that they left running. */
void jobs_load(void);

/* Ends the jobs that began in another sandbox: this one is a copy, and they would run twice. */
void jobs_end_copies(uint64_t sandbox);

/* Puts back the files that were removed. False if no job has any. */
bool jobs_repair(void);

/* job.c: its process. */
void job_start(struct job *job, const struct spawn_request *request);
void job_signal(struct job *job, int number);
void job_kill(struct job *job, enum wire_phase final_phase, int code);
void job_kill_leftovers(const struct job *job); /* children of a shell that died with a holder */
void job_limit_time(struct job *job, uint64_t timeout_sec);
void job_on_reaped(struct job *job, int status);
void job_on_output(struct job *job);
void job_on_source_ended(struct job *job);
bool job_repair(struct job *job); /* as jobs_repair */

/* Ends its process. Once that `was_reaped`, the job can be destroyed. */
void job_close(struct job *job);
void job_destroy(struct job *job);

/* job_saving.c. Save a job after each change that a later holder must know. */
bool job_is_to_be_saved(const struct job *job);
void job_save(struct job *job);
void job_save_output(struct job *job); /* after a failure, the next repair tries again */
void job_unsave(struct job *job);
void job_repair_saving(struct job *job);
void job_set_place(struct job *job, enum save_place place, char *path); /* takes `path` */
void job_lose_output(struct job *job);                                  /* what its file had */
void job_skip_output(struct job *job, uint64_t offset); /* drops all of it, and goes on there */

/*
 * job_loading.c. The first fills in a job, or replaces what an older file gave it. It takes `fd`,
 * and the strings of `file`. job_resume follows, which takes on its process if that lives.
 */
void job_load(struct job *job, const struct kept_file *file, int fd, const char *path);
bool job_is_older_than(const struct job *job, const struct kept_file *file);
void job_resume(struct job *job);

/*
 * The first mount to take a loaded job has its output up to `offset`. If that is more than was
 * saved, those offsets must not be used twice.
 */
void job_skip_unsaved(struct job *job, uint64_t offset);

/* job_socket.c: what a socket has in place of a process. */
void job_open_socket(struct job *job, const struct spawn_request *request);
void job_follow_socket(struct job *job); /* one of its directions has ended */
void job_end_socket(struct job *job, enum wire_phase phase, int code);
void job_abort_socket(struct job *job);

/* job_listener.c. An empty `path` means the job's port. */
void job_listen(struct job *job, const char *path);
void job_stop_listening(struct job *job);
bool job_can_accept(const struct job *job);
int job_take_accepted(struct job *job); /* -1 if there is none */

/* job_cues.c. A cue is a sequence number, which orders output after the changes to files. */
void job_watch_cues(struct job *job, int socket);
void job_follow_cues(struct job *job);       /* its client has changed */
uint64_t job_new_cue(const struct job *job); /* for its next frame; 0 if nobody takes it */
void jobs_send_cues(struct job_client *client);

/* job_foreground.c: a terminal has had output; or input. */
void job_follow_foreground(struct job *job);
void job_follow_typing(struct job *job, bool ends_line);

/* job_health.c */
void job_watch_health(struct job *job);           /* it begins to work */
bool job_saw_kill_for_memory(struct job *job);    /* of any process, just now */
void job_send_health(const struct job *job);      /* ahead of its next state */
bool jobs_send_health(struct job_client *client); /* false if no sample is due */

/* job_input.c */
bool job_queue_input(struct job *job, const struct wire_frame *frame);
void job_close_input(struct job *job);
void job_deliver_input(struct job *job);

/* job_output.c */
void job_watch_output(struct job *job, const int fds[2]);
void job_close_output(struct job *job); /* a pipe's stdout, whose writers then get SIGPIPE */
void job_drain_output(struct job *job);
void job_append_mark(struct job *job, char mark);
void job_acknowledge(struct job *job, uint64_t offset, uint64_t limit);
void job_report_state(struct job *job);
void job_report_state_soon(struct job *job, size_t bytes);

/* Call it after a change to the job's client, limit or keeping. */
void job_update(struct job *job);

/* Sends one job's next frames. False if none has any that may go now. */
bool job_take_turn(struct job_client *client);
