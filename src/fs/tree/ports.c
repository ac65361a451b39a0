/* The verbs of SANDBOX/ctl that join a port of the guest and one of this machine. */
#include "miosafs/core/ports/ports.h"

#include "miosafs/base/text.h"
#include "miosafs/core/ports/reverse.h"
#include "miosafs/fs/ctl.h"

#include <errno.h>

static bool read_forward(const struct ctl_request *request, struct forwarded_port *wanted,
                         struct fault *fault) {
    static const char cure[] = "write: forward PORT [LOCAL [any]]";
    char *const *words = request->arguments;
    int64_t local = request->number;
    if (words[1] && !text_to_number(words[1], 0, UINT16_MAX, &local))
        return fault_set(fault, EINVAL, cure,
                         "LOCAL is one port of this machine, or 0 for a free one");
    bool has_more = words[1] && words[2];
    if (has_more && (!g_str_equal(words[2], "any") || words[3]))
        return fault_set(fault, EINVAL, cure, "only `any` may follow LOCAL");
    *wanted = (struct forwarded_port){(int)request->number, (int)local,
                                      has_more ? FORWARD_ANY : FORWARD_OWNER};
    return true;
}

bool ctl_check_forward(struct ctl_request *request, struct fault *fault) {
    return read_forward(request, &(struct forwarded_port){0}, fault);
}

bool ctl_forward(const struct ctl_request *request, struct fault *fault) {
    struct forwarded_port wanted = {0};
    return read_forward(request, &wanted, fault) &&
           forward_add(request->place->sandbox, wanted, fault);
}

void ctl_unforward(const struct ctl_request *request, struct waiter *waiter) {
    forward_remove(request->place->sandbox, (int)request->number);
    waiter->wake(waiter, NULL);
}

struct reverse_words {
    struct reverse_end guest, local;
    bool is_tied;
};

static bool read_end(const char *word, bool is_local, struct reverse_end *end,
                     struct fault *fault) {
    int64_t port = 0;
    bool is_path = *word == '/' || (is_local && *word == '@' && word[1]);
    if (is_path && g_strlcpy(end->path, word, sizeof end->path) >= sizeof end->path)
        return fault_set(fault, ENAMETOOLONG, "use a shorter one",
                         "a socket's path has at most %d bytes", SOCKET_PATH_MAX);
    if (!is_path && !text_to_number(word, is_local, UINT16_MAX, &port))
        return fault_set(fault, EINVAL, "write: reverse PORT [LOCAL [tie]]",
                         "%s is a port on %s loopback, or the absolute path of a Unix socket",
                         is_local ? "LOCAL" : "PORT", is_local ? "this machine's" : "the guest's");
    end->port = (int)port;
    return true;
}

static bool read_reverse(const struct ctl_request *request, struct reverse_words *wanted,
                         struct fault *fault) {
    char *const *words = request->arguments;
    *wanted = (struct reverse_words){.is_tied = words[1] && words[2]};
    if (wanted->is_tied && (!g_str_equal(words[2], "tie") || words[3]))
        return fault_set(fault, EINVAL, "write: reverse PORT [LOCAL [tie]]",
                         "only `tie` may follow LOCAL");
    if (wanted->is_tied && !request->closed)
        return fault_set(fault, EINVAL, "write it to ctl, and keep that open",
                         "a rename leaves nothing open to tie it to");
    return read_end(words[0], false, &wanted->guest, fault) &&
           read_end(words[1] ? words[1] : words[0], true, &wanted->local, fault);
}

bool ctl_check_reverse(struct ctl_request *request, struct fault *fault) {
    return read_reverse(request, &(struct reverse_words){0}, fault);
}

void ctl_reverse(const struct ctl_request *request, struct waiter *waiter) {
    struct reverse_words wanted;
    read_reverse(request, &wanted, &(struct fault){0});
    reverse_add(request->place->sandbox, &wanted.guest, &wanted.local,
                wanted.is_tied ? request->closed : NULL, waiter);
}

bool ctl_check_unreverse(struct ctl_request *request, struct fault *fault) {
    return read_end(request->arguments[0], false, &(struct reverse_end){0}, fault);
}

bool ctl_unreverse(const struct ctl_request *request, struct fault *fault) {
    struct reverse_end guest = {0};
    read_end(request->arguments[0], false, &guest, fault);
    reverse_remove(request->place->sandbox, &guest);
    return true;
}
