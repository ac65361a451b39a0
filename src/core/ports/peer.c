#include "ports_private.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union loopback_address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

static void describe(const union loopback_address *address, __be16 *port, __be32 host[4]) {
    bool is_six = address->any.sa_family == AF_INET6;
    *port = is_six ? address->six.sin6_port : address->four.sin_port;
    if (is_six)
        memcpy(host, &address->six.sin6_addr, sizeof address->six.sin6_addr);
    else
        host[0] = address->four.sin_addr.s_addr;
}

bool peer_find_user(int fd, uid_t *user) {
    union loopback_address own = {0}, other = {0};
    int listens = 0;
    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
    if (getsockname(fd, &own.any, &(socklen_t){sizeof own}) != 0 ||
        (!listens && getpeername(fd, &other.any, &(socklen_t){sizeof other}) != 0))
        return false;
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } question = {
        {sizeof question, SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
        {(__u8)own.any.sa_family, IPPROTO_TCP, .idiag_states = ~0U,
         .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
    };
    struct inet_diag_sockid *id = &question.body.id;
    describe(listens ? &own : &other, &id->idiag_sport, id->idiag_src);
    describe(listens ? &other : &own, &id->idiag_dport, id->idiag_dst);
    struct {
        struct nlmsghdr head;
        struct inet_diag_msg body;
    } answer = {0};
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return false;
    bool is_answered = send(kernel, &question, sizeof question, 0) > 0 &&
                       recv(kernel, &answer, sizeof answer, 0) == sizeof answer;
    close(kernel);
    *user = answer.body.idiag_uid;
    /* A closed socket reads as root's. With no such socket, the kernel offers one that listens. */
    return is_answered && answer.head.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
           answer.body.idiag_inode != 0 && answer.body.id.idiag_dport == id->idiag_dport;
}
