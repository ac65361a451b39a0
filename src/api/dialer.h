/* libwebsockets' context on the libuv loop, and the turns that TLS handshakes take on it. */
#pragma once

#include "api_private.h"

#include <libwebsockets.h>

#define TERMINAL_PROTOCOL "miosa-terminal-v1"

struct dialer;

/* NULL on failure. `callback` gets every connection's events. */
struct dialer *dialer_create(const struct api_config *config, lws_callback_function *callback,
                             struct fault *fault);

/* Closes every connection. The loop must then run dry before dialer_destroy. Both accept NULL. */
void dialer_stop(struct dialer *dialer);
void dialer_destroy(struct dialer *dialer);

/* Wakes `turn` when it may begin a handshake, which it must end with dialer_end_turn. */
void dialer_take_turn(struct dialer *dialer, struct waiter *turn);
void dialer_end_turn(struct dialer *dialer);

/*
 * Sets `info`'s context and vhost for a direct connection or, given `proxy`, for one through it.
 * `proxy_address` is numeric: libwebsockets' own DNS would block the loop.
 */
bool dialer_route(struct dialer *dialer, GUri *proxy, const char *proxy_address,
                  struct lws_client_connect_info *info);
