#include "miosafs/local/http/connection.h"

#include "miosafs/local/limits.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define STACK_BYTES (1024 * 1024)
#define ACCEPT_RETRY_US (10 * 1000)

static int listener;
static struct sockaddr_in address;
static http_handler *on_request;
static atomic_uint connection_count;

static void *run_connection(void *socket) {
    http_serve(GPOINTER_TO_INT(socket), on_request);
    connection_count--;
    return NULL;
}

static void *accept_connections(void *unused G_GNUC_UNUSED) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (;;) {
        pthread_t thread;
        int socket = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket < 0) {
            g_usleep(ACCEPT_RETRY_US); /* descriptors have run out */
        } else if (++connection_count > MAX_CONNECTIONS ||
                   pthread_create(&thread, &attributes, run_connection, GINT_TO_POINTER(socket))) {
            connection_count--;
            close(socket);
        }
    }
    return NULL;
}

bool http_start(http_handler *handler, struct local_error *error) {
    on_request = handler;
    address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, length) != 0 ||
        listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &length) != 0)
        return refuse(error, 500, "INTERNAL_ERROR",
                      "cannot listen on 127.0.0.1; bring the loopback interface up");
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)); /* it is inherited */
    g_thread_unref(g_thread_new("listener", accept_connections, NULL));
    return true;
}

unsigned http_port(void) {
    return ntohs(address.sin_port);
}
