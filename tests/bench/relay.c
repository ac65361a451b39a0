/*
 * bench-relay PORT NETNS ROUND_TRIP_MS DOWN_BITS UP_BITS: passes connections on to the same port in
 * another network namespace, over a model of one link. A rate of 0 is no limit.
 *
 * All connections share each direction's rate and its queue, which holds one round trip's worth of
 * bytes, plus one piece for each connection. A new connection loses a round trip, as TCP's
 * handshake would. Nothing is lost, and there is no slow start.
 *
 * Round trips are the longest chain of crossings in which each left after the one before it had
 * arrived. Bytes that queue behind others in their direction add nothing to the chain: they wait
 * for the rate, and so a transfer that fills the link counts once, however long it takes.
 *
 * Each line of input is answered with the round trips, the bytes down and the bytes up so far.
 * "reset" first resets all connections. After "silence" they drop every packet; new ones work.
 */
#include <err.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define PIECE_MAX (256L * 1024)
#define PIECE_US 2000
#define SEGMENT_SIZE 1448
/* In flight each way: the most that Linux lets a TCP window grow to by default. */
#define WINDOW (6L * 1024 * 1024)

/* One direction of the link. Chains are counted in crossings, two to a round trip. */
struct lane {
    gint64 bits_per_second;
    gint64 busy_until_us;
    gint64 bytes;
    gint64 chain_sent, chain_arrived;
};

struct piece {
    gint64 due_us, chain;
    ssize_t size;
    char bytes[];
};

struct connection {
    int near, far;
    bool is_silent;
};

/* One direction of a connection. */
struct flow {
    const struct connection *connection;
    int from, to;
    struct lane *lane;
    const struct lane *opposite;
    gint64 open_at_us, chain_at_open;
    GAsyncQueue *pieces;
    GCond has_room;
    ssize_t in_flight;
};

static gint64 delay_us;
static struct sockaddr_in address;
static GMutex lock; /* for the lanes, the connections and their flows */
static struct lane down, up;
static GList *connections;

static void sleep_until(gint64 time_us) {
    gint64 early_us = time_us - g_get_monotonic_time();
    if (early_us > 0)
        g_usleep(early_us);
}

static gint64 piece_size(const struct lane *lane) {
    if (!lane->bits_per_second)
        return PIECE_MAX;
    return CLAMP(lane->bits_per_second / 8 * PIECE_US / G_USEC_PER_SEC, SEGMENT_SIZE, PIECE_MAX);
}

/* Gives the piece its turn on the lane. Returns when the queue will have room for the next. */
static gint64 enqueue(struct flow *flow, struct piece *piece) {
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    while (flow->in_flight > WINDOW)
        g_cond_wait(&flow->has_room, &lock);
    struct lane *lane = flow->lane;
    gint64 now_us = g_get_monotonic_time();
    if (piece->size > 0) {
        if (lane->busy_until_us <= now_us) {
            gint64 chain = MAX(flow->opposite->chain_arrived, flow->chain_at_open) + 1;
            lane->chain_sent = MAX(lane->chain_sent, chain);
            lane->busy_until_us = now_us;
        }
        if (lane->bits_per_second)
            lane->busy_until_us += piece->size * 8 * G_USEC_PER_SEC / lane->bits_per_second;
        lane->bytes += piece->size;
        flow->in_flight += piece->size;
    }
    piece->chain = lane->chain_sent;
    piece->due_us = MAX(lane->busy_until_us, now_us) + delay_us;
    return lane->busy_until_us - 2 * delay_us;
}

/* False if the piece is lost. */
static bool arrive(struct flow *flow, const struct piece *piece) {
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    flow->in_flight -= MAX(piece->size, 0);
    g_cond_signal(&flow->has_room);
    if (flow->connection->is_silent)
        return false;
    flow->lane->chain_arrived = MAX(flow->lane->chain_arrived, piece->chain);
    return true;
}

static void *deliver(void *context) {
    struct flow *flow = context;
    for (;;) {
        g_autofree struct piece *piece = g_async_queue_pop(flow->pieces);
        sleep_until(piece->due_us);
        bool has_arrived = arrive(flow, piece);
        if (piece->size <= 0) {
            if (has_arrived)
                shutdown(flow->to, piece->size < 0 ? SHUT_RDWR : SHUT_WR);
            return NULL;
        }
        if (has_arrived && send(flow->to, piece->bytes, piece->size, MSG_NOSIGNAL) < 0)
            shutdown(flow->from, SHUT_RDWR);
    }
}

static void *pass(void *context) {
    struct flow *flow = context;
    flow->pieces = g_async_queue_new();
    GThread *deliverer = g_thread_new("deliver", deliver, flow);
    char bytes[PIECE_MAX];
    gint64 room_at_us = flow->open_at_us;
    for (ssize_t size = 1; size > 0;) {
        sleep_until(room_at_us);
        size = read(flow->from, bytes, piece_size(flow->lane));
        struct piece *piece = g_malloc(sizeof *piece + MAX(size, 0));
        piece->size = size;
        memcpy(piece->bytes, bytes, MAX(size, 0));
        room_at_us = enqueue(flow, piece);
        g_async_queue_push(flow->pieces, piece);
    }
    g_thread_join(deliverer);
    g_async_queue_unref(flow->pieces);
    return NULL;
}

/* A socket that feeds `lane`. Loopback's segments and buffers would add megabytes to the queue. */
static int new_socket(const struct lane *lane) {
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (lane->bits_per_second) {
        int size = (int)MAX(2 * piece_size(lane), 8L * SEGMENT_SIZE);
        setsockopt(fd, IPPROTO_TCP, TCP_MAXSEG, &(int){SEGMENT_SIZE}, sizeof(int));
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof size);
    }
    return fd;
}

/* The client may send after two crossings of the handshake, and the server after three. */
static struct flow new_flow(const struct connection *connection, bool is_upward) {
    int crossings = is_upward ? 2 : 3;
    return (struct flow){
        .connection = connection,
        .from = is_upward ? connection->near : connection->far,
        .to = is_upward ? connection->far : connection->near,
        .lane = is_upward ? &up : &down,
        .opposite = is_upward ? &down : &up,
        .open_at_us = g_get_monotonic_time() + crossings * delay_us,
        .chain_at_open = down.chain_arrived + crossings,
    };
}

static void *serve(void *client) {
    struct connection connection = {.near = GPOINTER_TO_INT(client), .far = new_socket(&down)};
    if (connect(connection.far, (void *)&address, sizeof address) != 0)
        err(EXIT_FAILURE, "connecting");
    g_mutex_lock(&lock);
    connections = g_list_prepend(connections, &connection);
    struct flow upward = new_flow(&connection, true), downward = new_flow(&connection, false);
    g_mutex_unlock(&lock);
    GThread *other = g_thread_new("down", pass, &downward);
    pass(&upward);
    g_thread_join(other);
    g_mutex_lock(&lock);
    connections = g_list_remove(connections, &connection);
    g_mutex_unlock(&lock);
    close(connection.near);
    close(connection.far);
    return NULL;
}

static void reset(void *data, void *unused G_GNUC_UNUSED) {
    const struct connection *connection = data;
    struct sockaddr nowhere = {.sa_family = AF_UNSPEC}; /* connecting there sends a reset */
    if (connect(connection->near, &nowhere, sizeof nowhere) != 0)
        shutdown(connection->near, SHUT_RDWR);
}

/* With a filter, not even the kernel acknowledges anything. */
static void silence(void *data, void *unused G_GNUC_UNUSED) {
    struct connection *connection = data;
    struct sock_fprog drop = {1, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0)};
    connection->is_silent = true;
    if (setsockopt(connection->near, SOL_SOCKET, SO_ATTACH_FILTER, &drop, sizeof drop) != 0 ||
        setsockopt(connection->far, SOL_SOCKET, SO_ATTACH_FILTER, &drop, sizeof drop) != 0)
        err(EXIT_FAILURE, "silencing");
}

static void *obey(void *unused G_GNUC_UNUSED) {
    for (char line[16]; fgets(line, sizeof line, stdin);) {
        g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
        if (g_str_equal(line, "reset\n"))
            g_list_foreach(connections, reset, NULL);
        else if (g_str_equal(line, "silence\n"))
            g_list_foreach(connections, silence, NULL);
        printf("%" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT "\n",
               down.chain_arrived / 2, down.bytes, up.bytes);
    }
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 6)
        errx(EXIT_FAILURE, "usage: %s PORT NETNS ROUND_TRIP_MS DOWN_BITS UP_BITS", *argv);
    address = (struct sockaddr_in){AF_INET, htons(atoi(argv[1])),
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    delay_us = atol(argv[3]) * 500;
    down.bits_per_second = atol(argv[4]);
    up.bits_per_second = atol(argv[5]);
    int listener = new_socket(&up); /* whose options the accepted sockets inherit */
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listener, (void *)&address, sizeof address) != 0 || listen(listener, SOMAXCONN) != 0 ||
        setns(open(argv[2], O_RDONLY), CLONE_NEWNET) != 0)
        err(EXIT_FAILURE, "starting");
    setlinebuf(stdout);
    puts("ready");
    g_thread_unref(g_thread_new("obey", obey, NULL));
    for (int client; (client = accept(listener, NULL, NULL)) >= 0;)
        g_thread_unref(g_thread_new("up", serve, GINT_TO_POINTER(client)));
    err(EXIT_FAILURE, "accepting");
}
