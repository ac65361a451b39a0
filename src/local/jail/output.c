#include "miosafs/local/jail/output.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define QUIET_MS 15000
#define CHUNK_BYTES (64 * 1024)

static bool is_unfinished(const char *bytes, size_t length) {
    return length < 4 && !memchr(bytes, '\0', length) &&
           g_utf8_get_char_validated(bytes, (gssize)length) == (gunichar)-2;
}

size_t output_append_text(GString *text, const char *bytes, size_t length, bool last) {
    const char *end = bytes + length;
    while (bytes < end) {
        const char *flaw;
        g_utf8_validate_len(bytes, (size_t)(end - bytes), &flaw);
        g_string_append_len(text, bytes, flaw - bytes);
        size_t rest = (size_t)(end - flaw);
        if (rest == 0 || (!last && is_unfinished(flaw, rest)))
            return rest;
        g_string_append_unichar(text, *flaw ? 0xFFFD : 0);
        bytes = flaw + 1;
    }
    return 0;
}

static enum jail_output_event read_stream(struct jail_output *output, unsigned stream,
                                          GString *text) {
    char bytes[sizeof output->split[0] + CHUNK_BYTES];
    size_t length = output->split_length[stream];
    memcpy(bytes, output->split[stream], length);
    size_t wanted = output->exited ? (size_t)MIN(output->left[stream], CHUNK_BYTES) : CHUNK_BYTES;
    ssize_t got = read(output->operation.fds[stream], bytes + length, wanted);
    bool last = got == 0 || (got < 0 && (errno != EAGAIN || output->exited));
    if (got > 0) {
        length += (size_t)got;
        if (output->exited)
            output->left[stream] -= (int)got;
    }
    size_t split = output_append_text(g_string_truncate(text, 0), bytes, length, last);
    memcpy(output->split[stream], bytes + length - split, split);
    output->split_length[stream] = split;
    if (last)
        fd_clear(&output->operation.fds[stream]);
    return stream == 0 ? OUTPUT_STDOUT : OUTPUT_STDERR;
}

static bool receive_exit(struct jail_output *output) {
    struct jail_report end;
    if (!report_receive(output->operation.socket, &end))
        return false;
    report_close_fds(&end);
    output->exited = true;
    output->exit_code = end.exit_code;
    for (unsigned stream = 0; stream < 2; stream++)
        if (output->operation.fds[stream] >= 0)
            ioctl(output->operation.fds[stream], FIONREAD, &output->left[stream]);
    return true;
}

enum jail_output_event output_next(struct jail_output *output, GString *text) {
    if (!output->exited) {
        struct pollfd watched[] = {{.fd = output->operation.fds[0], .events = POLLIN},
                                   {.fd = output->operation.fds[1], .events = POLLIN},
                                   {.fd = output->operation.socket, .events = POLLIN},
                                   {.fd = output->client, .events = POLLRDHUP}};
        if (poll(watched, G_N_ELEMENTS(watched), QUIET_MS) <= 0)
            return OUTPUT_QUIET;
        if (watched[3].revents)
            return OUTPUT_LOST;
        if (!watched[2].revents) {
            /* Taking turns keeps a flood on one stream from starving the other. */
            bool both = watched[0].revents && watched[1].revents;
            return read_stream(output, both ? output->turn++ % 2 : !watched[0].revents, text);
        }
        if (!receive_exit(output))
            return OUTPUT_LOST;
    }
    for (unsigned stream = 0; stream < 2; stream++)
        if (output->operation.fds[stream] >= 0)
            return read_stream(output, stream, text);
    return OUTPUT_EXITED;
}
