/* libwebsockets' context on the libuv loop, and the turns that TLS handshakes take on it. */
#pragma once

#include "api_private.h"

#include <libwebsockets.h>

#define TERMINAL_PROTOCOL "miosa-terminal-v1"

struct socket_context;

/* NULL on failure. `callback` gets every connection's events. */
struct socket_context *socket_context_create(const struct api_config *config,
                                             lws_callback_function *callback, struct fault *fault);

/* Closes every connection. The loop must then run dry before the destroy. Both accept NULL. */
void socket_context_stop(struct socket_context *socket_context);
void socket_context_destroy(struct socket_context *socket_context);

/* Wakes `turn` when it may begin a handshake, which it must end with socket_context_end_turn. */
void socket_context_take_turn(struct socket_context *socket_context, struct waiter *turn);
void socket_context_end_turn(struct socket_context *socket_context);

/*
 * Sets `info`'s context and vhost for a direct connection or, given `proxy`, for one through it.
 * `proxy_address` is numeric: libwebsockets' own DNS would block the loop.
 */
bool socket_context_route(struct socket_context *socket_context, X509_STORE *trust, GUri *proxy,
                          const char *proxy_address, struct lws_client_connect_info *info);

/* For the callback that the library makes as it sets up a vhost's TLS. */
void socket_context_set_trust(struct lws *wsi, SSL_CTX *tls);
