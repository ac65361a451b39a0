#include "exchange.h"

#include "miosafs/api/url.h"
#include "miosafs/base/spool.h"
#include "miosafs/base/text.h"

#include <errno.h>
#include <unistd.h>

#define ERROR_BODY_MAX (64 * 1024)
#define TRANSFER_BUFFER_SIZE (128 * 1024L)
/* Shorter than servers keep an idle connection, so that a request rarely meets a closing one. */
#define CONNECTION_IDLE_MAX_S 55L
#define HEADER_NUMBER_MAX ((int64_t)1 << 40)

static bool succeeded(const struct exchange *exchange) {
    return exchange->status >= 200 && exchange->status < 300;
}

static const char *header_text(const struct exchange *exchange, const char *name) {
    struct curl_header *header;
    CURLHcode code = curl_easy_header(exchange->transfer.easy, name, 0, CURLH_HEADER, -1, &header);
    return code == CURLHE_OK ? header->value : NULL;
}

static int64_t header_number(const struct exchange *exchange, const char *name) {
    int64_t number;
    return text_to_number(header_text(exchange, name), 0, HEADER_NUMBER_MAX, &number) ? number : -1;
}

static void read_headers(struct exchange *exchange) {
    const char *request_id = header_text(exchange, "x-request-id");
    const char *date = header_text(exchange, "date");
    g_strlcpy(exchange->request_id, request_id ? request_id : "", sizeof exchange->request_id);
    curl_off_t retry_after = 0;
    curl_easy_getinfo(exchange->transfer.easy, CURLINFO_RETRY_AFTER, &retry_after);
    exchange->retry_after_ms = CLAMP(retry_after, 0, HEADER_NUMBER_MAX) * 1000;

    exchange->settled = true;
    budget_settle(&exchange->api->budget,
                  &(struct rate_headers){
                      .limit = header_number(exchange, "x-ratelimit-limit"),
                      .remaining = header_number(exchange, "x-ratelimit-remaining"),
                      .reset = header_number(exchange, "x-ratelimit-reset"),
                      .date = date ? curl_getdate(date, NULL) : -1,
                  });
    link_heard(exchange->api, exchange->status);
}

static size_t on_header(char *line, size_t unit G_GNUC_UNUSED, size_t size, void *context) {
    struct exchange *exchange = context;
    if (exchange->settled || size == 0 || (line[0] != '\r' && line[0] != '\n'))
        return size;
    long status = 0;
    curl_easy_getinfo(exchange->transfer.easy, CURLINFO_RESPONSE_CODE, &status);
    if (status >= 200) {
        exchange->status = status;
        read_headers(exchange);
    }
    return size;
}

static void resume(void *context) {
    struct exchange *exchange = context;
    transfer_resume(&exchange->transfer);
}

/* Through a timer, as resuming delivers at once, and may end the exchange. */
void exchange_hold(struct exchange *exchange, bool held) {
    if (exchange->held && !held)
        timer_start(&exchange->resume_timer, 0, resume, exchange);
    exchange->held = held;
}

static void on_spool_flushed(struct waiter *waiter, const struct fault *fault G_GNUC_UNUSED) {
    struct exchange *exchange = CONTAINER_OF(waiter, struct exchange, spool_flushed);
    if (exchange->transferred)
        exchange->finished(exchange->context);
    else
        exchange_hold(exchange, false);
}

static size_t on_body(char *bytes, size_t unit G_GNUC_UNUSED, size_t size, void *context) {
    struct exchange *exchange = context;
    struct body_sink *sink = exchange->request->sink;
    if (exchange->muted)
        return size;
    if (!succeeded(exchange)) {
        if (exchange->body->len == ERROR_BODY_MAX) /* it may be endless */
            return CURL_WRITEFUNC_ERROR;
        g_byte_array_append(exchange->body, (guint8 *)bytes,
                            (guint)MIN(size, ERROR_BODY_MAX - exchange->body->len));
    } else if (exchange->held) {
        return CURL_WRITEFUNC_PAUSE;
    } else if (sink) {
        exchange->failed_locally =
            !sink->write(sink, exchange->sunk, bytes, size, &exchange->failure);
        exchange->sunk += (int64_t)size;
        if (sink->spool && spool_is_full(sink->spool)) {
            exchange->held = true;
            spool_flush(sink->spool, &exchange->spool_flushed);
        }
    } else if (exchange->body->len + size > REPLY_MAX) {
        exchange->failed_locally = true;
        fault_set(&exchange->failure, EIO, "ask for less at once",
                  "the service's reply is over %d MiB", REPLY_MAX >> 20);
    } else {
        g_byte_array_append(exchange->body, (guint8 *)bytes, (guint)size);
    }
    return exchange->failed_locally ? CURL_WRITEFUNC_ERROR : size;
}

static size_t read_upload(char *buffer, size_t unit, size_t count, void *context) {
    struct exchange *exchange = context;
    const struct upload *upload = &exchange->request->upload;
    size_t wanted = MIN(unit * count, (size_t)(upload->size - exchange->uploaded));
    ssize_t got = pread(upload->fd, buffer, wanted, upload->offset + exchange->uploaded);
    if (got < 0 || (got == 0 && wanted > 0)) {
        exchange->failed_locally = true;
        fault_set_disk(&exchange->failure, got < 0 ? errno : EIO, "reading the spooled file");
        return CURL_READFUNC_ABORT;
    }
    exchange->uploaded += got;
    return (size_t)got;
}

static int on_progress(void *context, curl_off_t down_total G_GNUC_UNUSED, curl_off_t down,
                       curl_off_t up_total G_GNUC_UNUSED, curl_off_t up) {
    struct exchange *exchange = context;
    if (down + up != exchange->moved) {
        exchange->moved = down + up;
        exchange->progress_at = clock_ms();
    }
    return 0;
}

/* A query names a user's file, and a terminal's id is part of its URL. */
static char *label_of(const struct request *request) {
    const char *session = strstr(request->path, "/terminal/");
    int length = (int)(session ? session + strlen("/terminal") - request->path
                               : (ptrdiff_t)strcspn(request->path, "?"));
    return g_strdup_printf("call=%u method=%s path=%.*s", request->serial, request->method, length,
                           request->path);
}

static void trace_end(const struct exchange *exchange) {
    g_autofree char *id = g_uri_escape_string(exchange->request_id, NULL, FALSE);
    trace("%s %s status=%ld error=%s ms=%" G_GINT64_FORMAT " request_id=%s",
          exchange->sent ? "request" : "unsent", exchange->label, exchange->status,
          trace_errno(exchange->failure.code), clock_ms() - exchange->started_at, *id ? id : "-");
}

/* curl silently repeats any request whose reused connection died. That would run an exec twice. */
static int before_send(void *context, char *remote G_GNUC_UNUSED, char *local G_GNUC_UNUSED,
                       int remote_port G_GNUC_UNUSED, int local_port) {
    struct exchange *exchange = context;
    if (exchange->sent || exchange->muted)
        return CURL_PREREQFUNC_ABORT;
    /* curl takes TLS's close_notify for a sign of life. */
    exchange->met_closed_connection = !transfer_take_connection(&exchange->transfer, local_port);
    if (exchange->met_closed_connection)
        return CURL_PREREQFUNC_ABORT;
    exchange->sent = true;
    exchange->api->requests++;
    trace("sending %s", exchange->label);
    transfer_connected(&exchange->transfer);
    return CURL_PREREQFUNC_OK;
}

static void describe_failure(struct exchange *exchange, CURLcode code) {
    const char *detail = *exchange->curl_error ? exchange->curl_error : curl_easy_strerror(code);
    const char *host = g_uri_get_host(exchange->api->base);
    exchange->is_untrusted =
        code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
    if (code == CURLE_ABORTED_BY_CALLBACK)
        detail = "closed without a reply";
    if (exchange->sent)
        fault_set(&exchange->failure, EIO, "try again", "the connection to the service broke: %s",
                  detail);
    else if (fault_set_if_out_of_descriptors(&exchange->failure))
        exchange->failed_locally = true;
    else if (exchange->is_untrusted)
        fault_set(&exchange->failure, EHOSTUNREACH, "check the URL, or name its CA in ca_file=",
                  "the TLS certificate of %s is not trusted: %s", host, detail);
    else
        fault_set(&exchange->failure, EHOSTUNREACH, "check the network, the URL and any proxy",
                  "cannot reach %s: %s", host, detail);
}

static void on_transferred(struct transfer *transfer, CURLcode code) {
    struct exchange *exchange = CONTAINER_OF(transfer, struct exchange, transfer);
    bool refused = exchange->status && !succeeded(exchange); /* clear even if its body is cut */
    if (code != CURLE_OK && !exchange->failed_locally && !refused)
        describe_failure(exchange, code);
    exchange->transferred = true;
    waiter_leave(&exchange->spool_flushed);
    if (exchange->request->sink && exchange->request->sink->spool)
        spool_flush(exchange->request->sink->spool, &exchange->spool_flushed);
    else
        exchange->finished(exchange->context);
}

static void add_header(struct exchange *exchange, const char *name, const char *value) {
    if (!value)
        return;
    g_autofree char *line = g_strconcat(name, ": ", value, NULL);
    exchange->headers = curl_slist_append(exchange->headers, line);
}

static void set_message(struct exchange *exchange) {
    CURL *easy = exchange->transfer.easy;
    const struct request *request = exchange->request;
    g_autofree char *url = g_strconcat(exchange->api->config.base_url, request->path, NULL);
    g_autofree char *bearer = g_strconcat("Bearer ", exchange->key, NULL);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    /* Under HTTP/2, calls would share a connection that has died, and a paused one would buffer. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "miosafs/" MIOSAFS_VERSION);
    add_header(exchange, "Authorization", bearer);
    add_header(exchange, "Accept",
               request->sink && !request->sink->spool ? "text/event-stream, application/json, */*"
                                                      : "application/json, */*");
    add_header(exchange, "X-MIOSA-Tenant", exchange->api->config.tenant);
    add_header(exchange, "Idempotency-Key", request->idempotency_key);
    add_header(exchange, "Expect", "");
    if (request->json) {
        add_header(exchange, "Content-Type", "application/json");
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->json);
    }
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, exchange->headers);

    if (request->upload.path) {
        exchange->form = curl_mime_init(easy);
        curl_mimepart *part = curl_mime_addpart(exchange->form);
        curl_mime_name(part, "path");
        curl_mime_data(part, request->upload.path, CURL_ZERO_TERMINATED);
        part = curl_mime_addpart(exchange->form);
        curl_mime_name(part, "file");
        curl_mime_filename(part, "file");
        curl_mime_data_cb(part, request->upload.size, read_upload, NULL, NULL, exchange);
        curl_easy_setopt(easy, CURLOPT_MIMEPOST, exchange->form);
    }
}

static void set_route(struct exchange *exchange) {
    CURL *easy = exchange->transfer.easy;
    const struct api_config *config = &exchange->api->config;
    GUri *proxy = proxy_for(config->proxies, exchange->api->base);
    g_autofree char *proxy_url = proxy ? g_uri_to_string(proxy) : g_strdup("");
    curl_easy_setopt(easy, CURLOPT_PROXY, proxy_url);
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    /* With a CA directory too, curl parses the whole bundle for every connection. */
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    if (config->ca_file)
        curl_easy_setopt(easy, CURLOPT_CAINFO, config->ca_file);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)config->timeout_ms);
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, CONNECTION_IDLE_MAX_S);
    /* Its verdict is on the service, not on a connection that a firewall has forgotten. */
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)exchange->request->is_link_check);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* Without it, ending a transfer during DNS blocks until the lookup returns. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
}

static void set_callbacks(struct exchange *exchange) {
    CURL *easy = exchange->transfer.easy;
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, exchange->curl_error);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, before_send);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, exchange);
    if (exchange->request->is_transfer) {
        curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, TRANSFER_BUFFER_SIZE);
        curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, on_progress);
        curl_easy_setopt(easy, CURLOPT_XFERINFODATA, exchange);
        curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
    }
}

static void prepare(struct transfer *transfer) {
    struct exchange *exchange = CONTAINER_OF(transfer, struct exchange, transfer);
    set_message(exchange);
    set_route(exchange);
    set_callbacks(exchange);
}

struct exchange *exchange_start(struct api *api, const struct request *request,
                                void (*finished)(void *context), void *context) {
    api_refresh_key(api, false);
    struct exchange *exchange = g_new(struct exchange, 1);
    *exchange = (struct exchange){
        .api = api,
        .request = request,
        .finished = finished,
        .context = context,
        .label = label_of(request),
        .key = g_strdup(api->key),
        .started_at = clock_ms(),
        .progress_at = clock_ms(),
        .body = g_byte_array_new(),
        .spool_flushed.wake = on_spool_flushed,
        .transfer = {.prepare = prepare, .finished = on_transferred},
    };
    transfer_start(api->transport, &exchange->transfer);
    return exchange;
}

void exchange_destroy(struct exchange *exchange) {
    if (!exchange)
        return;
    trace_end(exchange);
    exchange->muted = true;
    waiter_leave(&exchange->spool_flushed);
    timer_stop(&exchange->resume_timer);
    transfer_stop(&exchange->transfer);
    if (!exchange->sent)
        budget_refund(&exchange->api->budget);
    else if (!exchange->settled)
        budget_settle(&exchange->api->budget, NULL);
    curl_easy_cleanup(exchange->transfer.easy);
    curl_mime_free(exchange->form);
    curl_slist_free_all(exchange->headers);
    g_byte_array_unref(exchange->body);
    g_free(exchange->key);
    g_free(exchange->label);
    g_free(exchange);
}
