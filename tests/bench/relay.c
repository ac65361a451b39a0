/*
 * bench-relay PORT ROUND_TRIP_MS NETNS: passes connections on to the same port in another network
 * namespace, late. A new connection loses one round trip more, as TCP's handshake would. Each line
 * of input resets all connections, and is answered with a line.
 */
#include <err.h>
#include <fcntl.h>
#include <glib.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define PIECE_SIZE (256 * 1024)
/* In flight each way: the most that Linux lets a TCP window grow to by default. */
#define WINDOW (6 * 1024 * 1024)

struct piece {
    gint64 due_us;
    ssize_t size;
    char bytes[];
};

struct direction {
    int from, to;
    gint64 open_at_us;
    GAsyncQueue *pieces;
    GMutex lock;
    GCond has_room;
    ssize_t in_flight;
};

static gint64 delay_us;
static struct sockaddr_in address;
static GMutex sockets_lock;
static GList *sockets;

static void count_in_flight(struct direction *direction, ssize_t size) {
    g_mutex_lock(&direction->lock);
    direction->in_flight += size;
    g_cond_signal(&direction->has_room);
    while (size > 0 && direction->in_flight > WINDOW)
        g_cond_wait(&direction->has_room, &direction->lock);
    g_mutex_unlock(&direction->lock);
}

static void *send_late(void *context) {
    struct direction *direction = context;
    for (;;) {
        g_autofree struct piece *piece = g_async_queue_pop(direction->pieces);
        gint64 early_us = piece->due_us - g_get_monotonic_time();
        if (early_us > 0)
            g_usleep(early_us);
        if (piece->size <= 0) {
            shutdown(direction->to, piece->size < 0 ? SHUT_RDWR : SHUT_WR);
            return NULL;
        }
        if (send(direction->to, piece->bytes, piece->size, MSG_NOSIGNAL) < 0)
            shutdown(direction->from, SHUT_RDWR);
        count_in_flight(direction, -piece->size);
    }
}

static void *pass(void *context) {
    struct direction *direction = context;
    direction->pieces = g_async_queue_new();
    GThread *sender = g_thread_new("sender", send_late, direction);
    char bytes[PIECE_SIZE];
    for (ssize_t size = 1; size > 0; count_in_flight(direction, size)) {
        size = read(direction->from, bytes, sizeof bytes);
        struct piece *piece = g_malloc(sizeof *piece + MAX(size, 0));
        piece->due_us = MAX(g_get_monotonic_time(), direction->open_at_us) + delay_us;
        piece->size = size;
        memcpy(piece->bytes, bytes, MAX(size, 0));
        g_async_queue_push(direction->pieces, piece);
    }
    g_thread_join(sender);
    g_async_queue_unref(direction->pieces);
    return NULL;
}

static void *serve(void *client) {
    int ends[] = {GPOINTER_TO_INT(client), socket(AF_INET, SOCK_STREAM, 0)};
    gint64 open_at_us = g_get_monotonic_time() + 2 * delay_us;
    struct direction up = {ends[0], ends[1], .open_at_us = open_at_us};
    struct direction down = {ends[1], ends[0], .open_at_us = open_at_us};
    if (connect(ends[1], (void *)&address, sizeof address) != 0)
        err(EXIT_FAILURE, "connecting");
    for (size_t i = 0; i < 2; i++)
        setsockopt(ends[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    g_mutex_lock(&sockets_lock);
    sockets = g_list_prepend(sockets, client);
    g_mutex_unlock(&sockets_lock);
    GThread *other = g_thread_new("down", pass, &down);
    pass(&up);
    g_thread_join(other);
    g_mutex_lock(&sockets_lock);
    sockets = g_list_remove(sockets, client);
    g_mutex_unlock(&sockets_lock);
    close(ends[0]);
    close(ends[1]);
    return NULL;
}

static void *reset_on_demand(void *unused G_GNUC_UNUSED) {
    for (char line[16]; fgets(line, sizeof line, stdin); puts("reset")) {
        g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&sockets_lock);
        for (const GList *link = sockets; link; link = link->next) { /* this sends a reset */
            if (connect(GPOINTER_TO_INT(link->data), &(struct sockaddr){.sa_family = AF_UNSPEC},
                        sizeof(struct sockaddr)) != 0)
                shutdown(GPOINTER_TO_INT(link->data), SHUT_RDWR);
        }
    }
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 4)
        errx(EXIT_FAILURE, "usage: %s PORT ROUND_TRIP_MS NETNS", *argv);
    address = (struct sockaddr_in){AF_INET, htons(atoi(argv[1])),
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    delay_us = atol(argv[2]) * 500;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listener, (void *)&address, sizeof address) != 0 || listen(listener, SOMAXCONN) != 0 ||
        setns(open(argv[3], O_RDONLY), CLONE_NEWNET) != 0)
        err(EXIT_FAILURE, "starting");
    setlinebuf(stdout);
    puts("ready");
    g_thread_unref(g_thread_new("resets", reset_on_demand, NULL));
    for (int client; (client = accept(listener, NULL, NULL)) >= 0;)
        g_thread_unref(g_thread_new("up", serve, GINT_TO_POINTER(client)));
    err(EXIT_FAILURE, "accepting");
}
