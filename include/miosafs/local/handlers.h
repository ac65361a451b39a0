/* One function per route. Each returns its reply, or NULL with `call->refusal` filled. */
#pragma once

#include "miosafs/local/call.h"
#include "miosafs/local/relay.h"

struct response *handle_whoami(struct call *call);
struct response *handle_list(struct call *call);
struct response *handle_create(struct call *call); /* and fork */
struct response *handle_show(struct call *call);
struct response *handle_state_change(struct call *call); /* pause, stop, resume, destroy */
struct response *handle_extend(struct call *call);

struct response *handle_exec(struct call *call);
struct response *handle_exec_stream(struct call *call);

struct response *handle_terminal_create(struct call *call);
struct response *handle_terminal_stream(struct call *call); /* refuses: it is no WebSocket */
struct response *handle_terminal_delete(struct call *call);

/* Checks the session and its token. */
bool terminal_may_connect(struct call *call);

/* Takes the terminal for one WebSocket. NULL if it is gone; release it once its relay is over. */
struct terminal *terminal_connect(struct call *call, struct relay_ends *ends);
void terminal_release(struct terminal *terminal); /* accepts NULL */

/* Hangs up the terminals that nobody connected to in time. Returns whether any still waits. */
bool terminals_expire(void);

struct response *handle_download(struct call *call);

/* An upload's body is fed as it comes, and then handled. Freeing it unhandled stores nothing. */
bool upload_begin(struct call *call);
bool upload_feed(struct call *call, const char *bytes, size_t length);
struct response *handle_upload(struct call *call);
void upload_free(struct upload *upload); /* accepts NULL */
