/*
 * The ssh server behind a ProxyCommand, for one connection. Its one thread only moves bytes between
 * ssh's channels and descriptors, and never touches the mount. All that may wait is done by a child
 * process for each channel, so none can hold up another.
 *
 * Any call into libssh may read packets and run callbacks. So callbacks only take notes.
 */
#pragma once

#include "miosafs/cli/client/start.h"

#include <libssh/callbacks.h>
#include <libssh/server.h>
#include <poll.h>

#define PROXY_CHANNELS_MAX 1024

/* In a child: a packet socket to the server. */
#define CHILD_CONTROL 3

struct proxy {
    ssh_session ssh;
    const char *sandbox; /* its path */
    uid_t owner;         /* of its mount */
    GQueue channels;
    GQueue reverses;
    GQueue requests; /* of ssh_message, for reverses. Their answers must keep this order */
    struct proxy_reverse *agent;
    GHashTable *reached; /* the files in tcp/ whose last connection was made */
};

static inline bool proxy_serves_openssh(const struct proxy *proxy) {
    return g_str_has_prefix(ssh_get_clientbanner(proxy->ssh), "SSH-2.0-OpenSSH");
}

/* Its descriptors do not block. Each is -1 when it is closed. */
struct proxy_child {
    pid_t pid; /* 0 before its start, and once it is reaped */
    int status;
    struct pollfd input, outputs[2], control;
};

enum proxy_channel_kind {
    PROXY_COMMAND,
    PROXY_TERMINAL,
    PROXY_SFTP,
    PROXY_FORWARD,  /* the client's connection to the guest */
    PROXY_ACCEPTED, /* the guest's to the client. It has a socket in place of a child */
};

/*
 *   IDLE -> QUEUED -+
 *   CONNECTING -----+-> FLOWING -> CLOSING        the client's close: any state -> ABANDONED
 *   OPENING --------+
 */
enum proxy_channel_state {
    PROXY_IDLE,       /* a session that has yet to say what it runs */
    PROXY_QUEUED,     /* it waits for the reverses that were asked for before it */
    PROXY_CONNECTING, /* the client is answered once the guest has connected */
    PROXY_OPENING,    /* the client has yet to answer */
    PROXY_FLOWING,
    PROXY_CLOSING,   /* our close has left */
    PROXY_ABANDONED, /* its child has a moment to finish */
};

/*
 * Invariants: it has a `request` only while it is connecting, and no `ssh` then or once it is
 * abandoned. `input` and `unread` each hold at most about one window of libssh's, and `output` one
 * read.
 */
struct proxy_channel {
    struct proxy *proxy;
    enum proxy_channel_kind kind;
    enum proxy_channel_state state;
    ssh_channel ssh;
    struct ssh_channel_callbacks_struct callbacks;
    ssh_message request;
    struct proxy_child child;

    /* What the callbacks note. */
    GByteArray *input;
    uint32_t unread; /* input that libssh holds, so that the client waits */
    bool input_has_ended, is_closed_by_client, wants_agent;
    unsigned signals; /* a bit for each that is yet to be sent */

    GByteArray *output;
    bool output_is_stderr;
    int64_t kill_at; /* once it is abandoned */

    /* A session's. */
    char *command; /* NULL for a shell */
    char **variables;
    struct terminal_size size;

    /* A forward's file; or where the client had the guest listen, with port 0 for the agent. */
    char *address;
    int port;
    GList link;
};

/* server.c. It returns the exit status. With a `refusal`, that is all that the client hears. */
int proxy_serve(int socket, ssh_key host_key, const char *sandbox, const struct fault *refusal);

/* host.c. NULL on failure. It makes the key and its known_hosts if they are missing. */
ssh_key host_load_key(const char *directory, struct fault *fault);
bool host_print_config(struct fault *fault);

/* child.c */
enum child_streams {
    CHILD_HAS_NO_STREAMS,
    CHILD_SHARES_STDERR, /* with this process, and so with ssh */
    CHILD_HAS_STREAMS,
};
void child_init(struct proxy_child *child);

/* As fork(2), with errno. The child ends with this process, and must leave by _exit. */
pid_t child_fork(struct proxy_child *child, enum child_streams streams);
bool child_is_running(struct proxy_child *child); /* it reaps one that has ended */
void child_close(struct pollfd *descriptor);
void child_finish(struct proxy_child *child); /* closes all of them */

/* channel.c */
struct proxy_channel *channel_create(struct proxy *proxy, enum proxy_channel_kind kind,
                                     enum proxy_channel_state state); /* NULL at the limit */
void channel_adopt(struct proxy_channel *channel, ssh_channel ssh);
void channel_destroy(struct proxy_channel *channel);
void channel_abandon(struct proxy_channel *channel);

/* Does what it can without waiting, and may destroy it. */
void channel_step(struct proxy_channel *channel);

/* Sets the events of its descriptors. Returns how long it can wait, in ms, or -1. */
int channel_watch(struct proxy_channel *channel);

/* session.c */
bool session_take_request(struct proxy_channel *channel, ssh_message request);
void session_start(struct proxy_channel *channel); /* once it can */
void session_send_signals(struct proxy_channel *channel);
void session_send_status(struct proxy_channel *channel);

/* forward.c: -L, -D and -W. The first takes the request if it returns true. */
bool forward_open(struct proxy *proxy, ssh_message request);
void forward_answer(struct proxy_channel *channel); /* once the child has */

/* reverse.c: -R and -A. */
void reverses_step(struct proxy *proxy);
void reverses_watch(struct proxy *proxy, GPtrArray *descriptors);
void reverses_allow_waking(const struct proxy *proxy); /* a session waits for them */
void reverses_end(struct proxy *proxy);
int reverse_open_channel(struct proxy_channel *channel); /* SSH_OK, SSH_AGAIN or SSH_ERROR */

/* False while it is being set up. Then `path` is its socket in the guest, or NULL if that failed.
 */
bool reverse_agent(struct proxy *proxy, const char **path);
