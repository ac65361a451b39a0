/*
 * bench-server HOST SANDBOXES GET_DELAY_MS PEM: as little of the service as the benchmark needs,
 * with a blocking thread for each connection. It listens on loopback, which clients know as HOST,
 * prints its port, and tells at /counts how often each route was called.
 */
#include "server_terminal.h"

#include <err.h>
#include <glib.h>
#include <jansson.h>
#include <netinet/in.h>
#include <signal.h>

#define PAGE_SIZE 100
#define BODY_MAX 4096

struct request {
    char line[LINE_SIZE];
    char websocket_key[LINE_SIZE];
    bool has_key;
    char body[BODY_MAX + 1];
};

static int sandbox_count, get_delay_ms, connections;
static char *authorization, *socket_url;
static SSL_CTX *tls;

static int number_after(const char *text, const char *prefix) {
    const char *found = strstr(text, prefix);
    return found ? atoi(found + strlen(prefix)) : 0;
}

static json_t *sandbox(int number) {
    static const char created[] = "2026-01-02T03:04:05Z";
    return json_pack("{so so ss sb ss ss ss si si si sb sb si si si ss ss ss sn s{}}", "id",
                     json_sprintf("id-%d", number), "name", json_sprintf("box-%d", number), "state",
                     "running", "ready", true, "template_id", "miosa-sandbox", "size", "small",
                     "runtime", "firecracker", "cpu_count", 2, "memory_mb", 4096, "disk_size_mb",
                     10240, "persistent", true, "always_on", false, "timeout_sec", 3600,
                     "idle_timeout_sec", 0, "timeout_remaining_ms", 3600000, "created_at", created,
                     "started_at", created, "ready_at", created, "destroyed_at", "metadata");
}

static json_t *list(const struct request *request) {
    int page = number_after(request->line, "page=");
    json_t *rows = json_array();
    for (int i = (page - 1) * PAGE_SIZE; i < MIN(page * PAGE_SIZE, sandbox_count); i++)
        json_array_append_new(rows, sandbox(i));
    return json_pack("{so s{sb}}", "data", rows, "meta", "has_next_page",
                     page * PAGE_SIZE < sandbox_count);
}

static json_t *get(const struct request *request) {
    g_usleep(get_delay_ms * G_TIME_SPAN_MILLISECOND);
    return sandbox(number_after(request->line, "/id-"));
}

/* The command really runs, so that a probe costs what it costs. */
static json_t *exec(const struct request *request) {
    json_auto_t *body = json_loads(request->body, 0, NULL);
    const char *argv[] = {"/bin/sh", "-c", json_string_value(json_object_get(body, "command")),
                          NULL};
    g_autofree char *output = NULL;
    int status = -1;
    g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_DEFAULT, NULL, NULL, &output, NULL, &status,
                 NULL);
    return json_pack("{ss? si}", "stdout", output, "exit_code", status != 0);
}

static json_t *create_terminal(const struct request *request G_GNUC_UNUSED) {
    g_autofree char *id = g_uuid_string_random();
    return json_pack("{ss ss}", "session_id", id, "ws_url", socket_url);
}

static json_t *acknowledge(const struct request *request G_GNUC_UNUSED) {
    return json_object();
}

static json_t *counts(const struct request *request);

static struct route {
    const char *name, *pattern;
    json_t *(*answer)(const struct request *request); /* NULL for the WebSocket */
    int calls;
} routes[] = {
    {"socket", "GET */terminal/stream*", NULL, 0},
    {"terminal", "POST */terminal *", create_terminal, 0},
    {"terminal_delete", "DELETE */terminal/*", acknowledge, 0},
    {"exec", "POST */exec *", exec, 0},
    {"get", "GET */sandboxes/*", get, 0},
    {"list", "GET */sandboxes?*", list, 0},
    {"whoami", "GET */whoami *", acknowledge, 0},
    {NULL, "GET /counts *", counts, 0},
};

static json_t *counts(const struct request *request G_GNUC_UNUSED) {
    json_t *calls = json_object();
    for (const struct route *route = routes; route->name; route++)
        json_object_set_new(calls, route->name, json_integer(g_atomic_int_get(&route->calls)));
    return json_pack("{so si}", "calls", calls, "connections", g_atomic_int_get(&connections));
}

static struct route *route_of(const struct request *request) {
    for (size_t i = 0; request->has_key && i < G_N_ELEMENTS(routes); i++) {
        if (g_pattern_match_simple(routes[i].pattern, request->line))
            return &routes[i];
    }
    errx(EXIT_FAILURE, "unexpected request: %s", request->line);
}

static bool read_request(BIO *wire, struct request *request) {
    if (BIO_gets(wire, request->line, LINE_SIZE) <= 0)
        return false;
    int size = 0;
    char name[LINE_SIZE], *value;
    while (BIO_gets(wire, name, sizeof name) > 0 && (value = strchr(name, ':'))) {
        *value++ = '\0';
        g_strstrip(value);
        if (strcasecmp(name, "content-length") == 0)
            size = CLAMP(atoi(value), 0, BODY_MAX);
        else if (strcasecmp(name, "sec-websocket-key") == 0)
            g_strlcpy(request->websocket_key, value, LINE_SIZE);
        else if (strcasecmp(name, "authorization") == 0)
            request->has_key = g_str_equal(value, authorization);
    }
    return size == 0 || BIO_read(wire, request->body, size) == size;
}

static bool serve_request(BIO *wire) {
    struct request request = {0};
    if (!read_request(wire, &request))
        return false;
    struct route *route = route_of(&request);
    g_atomic_int_inc(&route->calls);
    if (!route->answer) {
        terminal_serve(wire, request.websocket_key);
        return false;
    }
    json_auto_t *reply = route->answer(&request);
    g_autofree char *text = json_dumps(reply, JSON_COMPACT);
    BIO_printf(wire, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n");
    BIO_printf(wire, "Content-Length: %zu\r\n\r\n", strlen(text));
    BIO_puts(wire, text);
    return BIO_flush(wire) > 0;
}

static void *serve_connection(void *fd) {
    BIO *wire = wire_open(GPOINTER_TO_INT(fd), tls);
    while (serve_request(wire))
        ;
    BIO_free_all(wire);
    return NULL;
}

static void load_certificate(const char *path) {
    tls = SSL_CTX_new(TLS_server_method());
    if (SSL_CTX_use_certificate_chain_file(tls, path) != 1 ||
        SSL_CTX_use_PrivateKey_file(tls, path, SSL_FILETYPE_PEM) != 1)
        errx(EXIT_FAILURE, "%s holds no certificate and key", path);
}

int main(int argc, char **argv) {
    if (argc != 5 || !getenv("MIOSA_API_KEY"))
        errx(EXIT_FAILURE, "usage: MIOSA_API_KEY=KEY %s HOST SANDBOXES GET_DELAY_MS PEM", *argv);
    signal(SIGPIPE, SIG_IGN);
    authorization = g_strconcat("Bearer ", getenv("MIOSA_API_KEY"), NULL);
    sandbox_count = atoi(argv[2]);
    get_delay_ms = atoi(argv[3]);
    load_certificate(argv[4]);

    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    if (bind(listener, (void *)&address, sizeof address) || listen(listener, SOMAXCONN) ||
        getsockname(listener, (void *)&address, &(socklen_t){sizeof address}))
        err(EXIT_FAILURE, "listening");
    int port = ntohs(address.sin_port);
    socket_url = g_strdup_printf("wss://%s:%d" SOCKET_PATH, argv[1], port);
    g_print("%d\n", port);
    for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        g_atomic_int_inc(&connections);
        g_thread_unref(g_thread_new(NULL, serve_connection, GINT_TO_POINTER(fd)));
    }
    err(EXIT_FAILURE, "accepting");
}
