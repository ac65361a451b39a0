/*
 * One read of a session's output as plain text. It waits for the program's answer, takes a page of
 * the output, and has that rendered. Terminals and commands differ only in a `reading_kind`.
 */
#pragma once

#include "miosafs/core/session/scrollback.h"
#include "miosafs/core/session/session.h"

#define READING_PAGE_MAX (16 * 1024)
#define READING_SIZE_MAX (4 * READING_PAGE_MAX) /* each byte that is not UTF-8 takes three */
#define READING_DEADLINE_MS 10000

/* What `answered_at` gives for an answer that is there, and for one that is not in sight. */
#define ANSWERED_NOW 0
#define ANSWERED_LATER INT64_MAX

/* The first two have a header. Only a terminal has the others. */
enum reading_view {
    VIEW_RESULT,
    VIEW_SINCE,
    VIEW_REPLY,
    VIEW_SCREEN,
};

/* One that does not wait gives what is there now. */
struct reading_request {
    enum reading_view view;
    uint64_t offset; /* for VIEW_SINCE */
    bool waits;
};

/* What the user has set in a `ctl`. */
struct reading_terms {
    int64_t deadline_ms;
    char *until; /* words with single spaces, or NULL */
};

/* Why a read stops waiting. */
enum reading_cause {
    CAUSE_ANSWER, /* the prompt, the end, or the text of `until` */
    CAUSE_QUIET,
    CAUSE_LIMIT, /* the deadline, or a full page */
};

struct reading;

struct reading_kind {
    size_t size; /* of the kind's own struct, whose first member is the struct reading */
    size_t result_output_max, result_text_max;

    /* Wakes `rendered` with the text of the output from `from` to `to`, now or later. */
    void (*render)(struct reading *reading);
    void (*release)(struct session *session);

    /* The rest is optional. Without it, a result is of all the output, and waits for the end. */
    uint64_t (*answer_start)(const struct session *session);
    int64_t (*answered_at)(const struct reading *reading); /* the time, if quiet goes on */
    bool (*is_echo)(const struct reading *reading, const char *line, size_t size, bool is_first);
    void (*append_keys)(const struct session *session, GString *header);
    bool (*accept)(struct reading *reading, GBytes *text); /* false has it wait on */
};

/* It is freed once it is answered, or its reader has left. */
struct reading {
    const struct reading_kind *kind;
    struct session *session; /* it has a reference to the owner */
    const struct scrollback *output;
    struct reading_request request;
    struct reading_terms terms;

    int64_t deadline_at;
    uint64_t searched; /* the output before this lacks the text of `until` */
    bool has_found;
    struct waiter news;
    struct timer timer;

    /* From when it stops waiting. */
    enum reading_cause cause;
    GString *header;
    uint64_t from, to, end; /* the last is the output's */
    uint64_t omitted;
    struct bytes_waiter rendered;

    struct waitlist done;
};

/* Returns the kind's struct, with its own part zeroed. reading_run must follow. */
void *reading_create(const struct reading_kind *kind, struct session *session,
                     const struct scrollback *output, struct reading_request request,
                     const struct reading_terms *terms);
void reading_run(struct reading *reading, struct bytes_waiter *waiter);

bool reading_can_wait(const struct reading *reading);
