/* Where a URL leads, and through which proxy. HTTP and WebSocket connections both ask here. */
#pragma once

#include "miosafs/base/fault.h"

/* `localhost`, 127.0.0.0/8 as a dotted quad, or ::1 without brackets. Nothing is looked up. */
bool url_is_loopback(const char *host);

/* https or wss. */
bool url_is_secure(GUri *url);

/* The port, or else the scheme's default. */
int url_port(GUri *url);

/* The same host, port and use of TLS: ws equals http, and wss equals https. */
bool url_same_origin(GUri *first, GUri *second);

struct proxy_rules;

/*
 * Reads the first of https_proxy, HTTPS_PROXY, all_proxy and ALL_PROXY that is not empty, and
 * likewise no_proxy or NO_PROXY. The proxy is [http://][USER[:PASSWORD]@]HOST[:PORT], on port 1080
 * by default, as with curl. Anything else gives NULL and a fault that does not quote the value.
 */
struct proxy_rules *proxy_rules_create(char **environment, struct fault *fault);
void proxy_rules_destroy(struct proxy_rules *rules);

/*
 * The proxy for `target`, or NULL to connect directly, as plain http and ws always do. It belongs
 * to `rules`, has G_URI_FLAGS_HAS_PASSWORD and always a port; its user and password are decoded.
 */
GUri *proxy_for(const struct proxy_rules *rules, GUri *target);
