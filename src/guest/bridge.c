/* The bridge passes no bytes: it gives the holder its terminal, and waits for either to end. */
#include "miosafs/guest/holder.h"
#include "miosafs/guest/loop.h"
#include "miosafs/guest/roles.h"
#include "miosafs/wire/frame.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

/* Another holder may be just starting, or just ending; an old one takes a second to be found. */
#define TRIES 100
#define RETRY_US 10000
#define INHERITED_MAX 256

static void start_holder(const char *program) {
    int ready[2];
    if (pipe2(ready, O_CLOEXEC) != 0)
        return;
    pid_t child = fork();
    if (child == 0 && setsid() > 0 && fork() == 0) {
        int null = open("/dev/null", O_RDWR);
        dup2(null, STDIN_FILENO);
        dup2(ready[1], STDOUT_FILENO);
        dup2(null, STDERR_FILENO);
        for (int fd = STDERR_FILENO + 1; fd < INHERITED_MAX; fd++)
            close(fd);
        execl(program, "miosafs-guest", "hold", (char *)NULL);
    }
    if (child == 0)
        _exit(EXIT_SUCCESS);
    close(ready[1]);
    if (child > 0 && read(ready[0], &(char){0}, 1) >= 0)
        waitpid(child, NULL, 0);
    close(ready[0]);
}

/* The holder sends a byte once it has taken the connection, and so will not end. */
static int reach_holder(const char *program) {
    for (int tries = 0; tries < TRIES; tries++) {
        int socket = holder_socket_connect();
        bool is_missing = socket < 0 && errno == ESRCH;
        if (socket >= 0 && read(socket, &(char){0}, 1) == 1)
            return socket;
        if (socket >= 0)
            close(socket);
        if (tries > 0)
            usleep(RETRY_US);
        if (is_missing)
            start_holder(program);
    }
    return -1;
}

/* The greeting, and then a frame with the variables that the service gave this terminal. */
static struct iovec make_opening(const char *greeting) {
    char *variables = NULL;
    struct wire_frame handover = {.type = WIRE_HANDOVER};
    for (char **variable = environ; *variable; variable++) {
        size_t size = strlen(*variable) + 1;
        if (handover.size + size > WIRE_BYTES_MAX)
            continue;
        handover.bytes = variables = memory_resize(variables, handover.size + size);
        memcpy(variables + handover.size, *variable, size);
        handover.size += size;
    }
    size_t greeting_size = strlen(greeting) / 2,
           size = greeting_size + wire_encoded_size(&handover);
    uint8_t *opening = memory_take(size);
    for (size_t i = 0; i < greeting_size; i++)
        opening[i] =
            (uint8_t)strtoul((char[]){greeting[2 * i], greeting[2 * i + 1], '\0'}, NULL, 16);
    wire_encode(&handover, opening + greeting_size);
    free(variables);
    return (struct iovec){opening, size};
}

/* With its own program, as the holder may be an older release's. */
static bool hand_over(int socket, const char *program, const char *greeting) {
    const int terminal[] = {STDIN_FILENO, STDOUT_FILENO, open(program, O_PATH | O_CLOEXEC)};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof terminal)] = {0};
    struct iovec opening = make_opening(greeting);
    struct msghdr message = {.msg_iov = &opening,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *rights = (void *)control;
    rights->cmsg_len = CMSG_LEN(sizeof terminal);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), terminal, sizeof terminal);
    bool is_sent = sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)opening.iov_len;
    free(opening.iov_base);
    return is_sent;
}

int bridge_main(const char *program, const char *nonce, const char *greeting) {
    int socket = reach_holder(program);
    if (socket < 0) {
        dprintf(STDOUT_FILENO, "<%s:failed its holder did not start, or does not answer>", nonce);
        return EXIT_FAILURE;
    }
    struct termios modes;
    if (tcgetattr(STDIN_FILENO, &modes) == 0) {
        cfmakeraw(&modes);
        modes.c_iflag &= ~(tcflag_t)(IXOFF | IUCLC);
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    }
    dprintf(STDOUT_FILENO, "<%s:%s>", nonce, *greeting ? "greeted" : "ready");
    if (!hand_over(socket, program, greeting))
        return EXIT_FAILURE;
    while (read(socket, &(char){0}, 1) < 0 && errno == EINTR)
        continue;
    return EXIT_SUCCESS;
}
