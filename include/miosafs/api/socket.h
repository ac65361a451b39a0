/*
 * A terminal's WebSocket. Events never come from inside these functions, and none comes after
 * `ended` or api_socket_close.
 */
#pragma once

#include "miosafs/api/client.h"
#include "miosafs/api/types.h"

#include <errno.h>

/* A paused socket may still deliver this much, to keep input and pings from costing output. */
#define SOCKET_OVERDRAFT_MAX (8 * 1024 * 1024)

struct api_socket;

struct api_socket_end {
    const struct fault *fault; /* NULL if the shell exited or the peer closed normally */
    bool credential_refused;
    struct api_exit exit;
};

struct api_socket_events {
    void (*opened)(void *context);
    void (*received)(void *context, const void *bytes, size_t size);
    void (*sent)(void *context); /* a backlog of over 4 KiB shrank */
    void (*ended)(void *context, const struct api_socket_end *end);
};

/* Whether the account key may be shown to this session's host: only if it is the API's own. */
bool api_session_may_use_key(const struct api *api, const struct api_session *session);

/* Connects with the session's token or, if there is none or `use_key`, the account key. */
struct api_socket *api_socket_open(struct api *api, const struct api_session *session, bool use_key,
                                   int cols, int rows, const struct api_socket_events *events,
                                   void *context);

/* Must be called once on every socket, also after `ended`. Accepts NULL. */
void api_socket_close(struct api_socket *socket);

/* Input and resizes are queued, in order, without limit: watch the backlog. */
void api_socket_write(struct api_socket *socket, const void *bytes, size_t size);
void api_socket_resize(struct api_socket *socket, int cols, int rows);
size_t api_socket_backlog(const struct api_socket *socket);

void api_socket_set_paused(struct api_socket *socket, bool paused);

void api_socket_ping(struct api_socket *socket);

/* Since anything last arrived on this machine, whether or not this process was running. */
int64_t api_socket_silence_ms(const struct api_socket *socket);

/* For `check`: what the peer has shown of itself so far. */
struct api_socket_traits {
    bool echoed_protocol;
    unsigned pongs;
    int close_code;
};
struct api_socket_traits api_socket_traits(const struct api_socket *socket);

/* Why it has not opened yet. */
void api_socket_explain_delay(const struct api_socket *socket, struct fault *fault);

/* Whether a socket's end may be the limit on terminals. The code of an upgrade's 429 is unseen. */
static inline bool api_socket_met_limit(const struct fault *fault) {
    return fault->code == EDQUOT || fault->code == EBUSY;
}
