/* One function per route. Each returns its reply, or NULL with `call->refusal` filled. */
#pragma once

#include "miosafs/local/http.h"

struct MHD_Response *handle_whoami(struct call *call);
struct MHD_Response *handle_list(struct call *call);
struct MHD_Response *handle_create(struct call *call); /* and fork */
struct MHD_Response *handle_show(struct call *call);
struct MHD_Response *handle_state_change(struct call *call); /* pause, stop, resume, destroy */
struct MHD_Response *handle_extend(struct call *call);

struct MHD_Response *handle_exec(struct call *call);
struct MHD_Response *handle_exec_stream(struct call *call);

struct MHD_Response *handle_terminal_create(struct call *call);
struct MHD_Response *handle_terminal_stream(struct call *call); /* checks the session's token */
struct MHD_Response *handle_terminal_delete(struct call *call);

/* Hangs up the terminals that nobody connected to in time. Returns whether any still waits. */
bool terminals_expire(void);

struct MHD_Response *handle_download(struct call *call);

/* An upload's body is fed as it comes, and then handled. Freeing it unhandled stores nothing. */
bool upload_begin(struct call *call);
bool upload_feed(struct call *call, const char *bytes, size_t length);
struct MHD_Response *handle_upload(struct call *call);
void upload_free(struct upload *upload); /* accepts NULL */
