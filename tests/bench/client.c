/*
 * bench-client WAY TARGET: does the timed work. Each line of input is a command, VERB NUMBER TEXT,
 * and is answered by one line of durations in seconds. peer.js takes the same commands.
 */
#include "client.h"

#include <err.h>
#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#define FLOOD_STEP (64L << 20)
#define PAUSE_US 1000

static const struct way *way;
static const char *target;
static GArray *durations;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void record(double since) {
    g_array_append_vals(durations, &(double){now() - since}, 1);
}

static bool next_command_waits(void) {
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) != 0;
}

static void expect(long size) {
    while (size > 0)
        size -= (long)way->receive();
    if (size < 0)
        errx(EXIT_FAILURE, "%ld bytes too many arrived", -size);
}

static void order(const char *verb, long size) {
    g_autofree char *line = g_strdup_printf("%s %ld\n", verb, size);
    way->send(line, strlen(line));
}

static void open_terminal(long unused G_GNUC_UNUSED, const char *text G_GNUC_UNUSED) {
    double start = now();
    way->open(target);
    expect(1);
    record(start);
}

static void close_terminal(long unused G_GNUC_UNUSED, const char *text G_GNUC_UNUSED) {
    way->close();
}

static void type(long count, const char *pause_us) {
    for (long pause = atol(pause_us); count > 0; count--) {
        if (pause)
            g_usleep(pause);
        double start = now();
        way->send("x", 1);
        expect(1);
        record(start);
    }
}

static void download(long size, const char *text G_GNUC_UNUSED) {
    double start = now();
    order("flood", size);
    expect(size);
    record(start);
}

static void upload(long size, const char *text G_GNUC_UNUSED) {
    static char input[WRITE_MAX];
    memset(input, 'x', sizeof input);
    order("sink", size);
    expect(1);
    double start = now();
    for (; size > 0; size -= WRITE_MAX)
        way->send(input, MIN(size, WRITE_MAX));
    expect(1);
    record(start);
}

static void flood(long unused G_GNUC_UNUSED, const char *text) {
    while (!next_command_waits())
        download(FLOOD_STEP, text);
}

static void read_file(long count, const char *path) {
    for (char buffer[8192]; count > 0; count--) {
        double start = now();
        int fd = open(path, O_RDONLY);
        if (fd < 0 || read(fd, buffer, sizeof buffer) <= 0)
            err(EXIT_FAILURE, "%s", path);
        while (read(fd, buffer, sizeof buffer) > 0)
            ;
        close(fd);
        record(start);
    }
}

/* The kernel never caches statfs, so each call waits for a turn of the daemon's loop. */
static void watch_loop(long unused G_GNUC_UNUSED, const char *mount_point) {
    for (struct statfs status; !next_command_waits(); g_usleep(PAUSE_US)) {
        double start = now();
        if (statfs(mount_point, &status) != 0)
            err(EXIT_FAILURE, "%s", mount_point);
        record(start);
    }
}

static void do_nothing(long unused G_GNUC_UNUSED, const char *text G_GNUC_UNUSED) {
}

static void run(char *line) {
    static const struct {
        const char *verb;
        void (*run)(long number, const char *text);
    } commands[] = {
        {"open", open_terminal}, {"close", close_terminal}, {"type", type},
        {"download", download},  {"upload", upload},        {"flood", flood},
        {"read", read_file},     {"watch", watch_loop},     {"stop", do_nothing},
    };
    g_auto(GStrv) words = g_strsplit(g_strdelimit(line, "\n", '\0'), " ", 3);
    for (size_t i = 0; g_strv_length(words) == 3 && i < G_N_ELEMENTS(commands); i++) {
        if (g_str_equal(words[0], commands[i].verb)) {
            commands[i].run(atol(words[1]), words[2]);
            return;
        }
    }
    errx(EXIT_FAILURE, "unknown command: %s", line);
}

int main(int argc, char **argv) {
    const struct way *const ways[] = {&through_mount, &through_library, &through_bare_socket};
    for (size_t i = 0; argc == 3 && i < G_N_ELEMENTS(ways); i++) {
        if (g_str_equal(argv[1], ways[i]->name))
            way = ways[i];
    }
    if (!way)
        errx(EXIT_FAILURE, "usage: %s mount DIRECTORY | floor URL | bare URL", *argv);
    target = argv[2];
    durations = g_array_new(FALSE, FALSE, sizeof(double));
    setvbuf(stdin, NULL, _IONBF, 0); /* or poll would miss a command that was read ahead */
    for (char line[PATH_MAX]; fgets(line, sizeof line, stdin); g_array_set_size(durations, 0)) {
        run(line);
        for (guint i = 0; i < durations->len; i++)
            printf("%.9f ", g_array_index(durations, double, i));
        putchar('\n');
        fflush(stdout);
    }
    return EXIT_SUCCESS;
}
