#include "poller.h"

#include <errno.h>
#include <unistd.h>

struct top_call {
    bool (*run)(struct top_call *call); /* on a thread; a failure is in errno */
    char *directory;
    const char *name, *line;
    struct top_result result;
    top_done *done;
    void *subject;
};

static int open_file(const struct top_call *call, int flags) {
    return client_open(AT_FDCWD, call->directory, call->name, flags);
}

static bool run_read(struct top_call *call) {
    return (call->result.text = client_read(open_file(call, O_RDONLY))) != NULL;
}

static bool run_drain(struct top_call *call) {
    errno = EBADF; /* if the descriptor could not be duplicated */
    return (call->result.text = client_read(call->result.descriptor)) != NULL;
}

static bool run_write(struct top_call *call) {
    return client_write(open_file(call, O_WRONLY), call->line);
}

static bool run_open(struct top_call *call) {
    return (call->result.descriptor = open_file(call, O_RDONLY | O_NONBLOCK)) >= 0;
}

static bool run_close(struct top_call *call) {
    close(call->result.descriptor);
    return true;
}

static gboolean report(void *data) {
    struct top_call *call = data;
    if (call->done)
        call->done(call->subject, &call->result);
    g_free(call->result.text);
    g_free(call->directory);
    g_free(call);
    return G_SOURCE_REMOVE;
}

static void work(void *data, void *unused G_GNUC_UNUSED) {
    struct top_call *call = data;
    gint64 since = g_get_real_time() / G_USEC_PER_SEC;
    if (!call->run(call)) {
        call->result.code = errno;
        call->result.text = client_explain(call->directory, call->name, errno, since);
    }
    g_idle_add_full(G_PRIORITY_DEFAULT, report, call, NULL);
}

static void start(GThreadPool **pool, int threads, const char *directory,
                  const struct top_call *plan) {
    struct top_call *call = g_memdup2(plan, sizeof *plan);
    call->directory = g_strdup(directory);
    if (!*pool)
        *pool = g_thread_pool_new(work, NULL, threads, FALSE, NULL);
    g_thread_pool_push(*pool, call, NULL);
}

static GThreadPool *callers, *closer;

void top_read(const char *directory, const char *name, top_done *done, void *subject) {
    start(&callers, -1, directory,
          &(struct top_call){run_read, .name = name, .done = done, .subject = subject});
}

void top_write(const char *directory, const char *name, const char *line, top_done *done,
               void *subject) {
    start(&callers, -1, directory,
          &(struct top_call){run_write, .name = name, .line = line, .done = done,
                             .subject = subject});
}

void top_open(const char *directory, const char *name, top_done *done, void *subject) {
    start(&callers, -1, directory,
          &(struct top_call){run_open, .name = name, .done = done, .subject = subject});
}

void top_close(int descriptor) {
    start(&closer, 1, "", &(struct top_call){run_close, .result.descriptor = descriptor});
}

void top_drain(const char *directory, const char *name, int descriptor, top_done *done,
               void *subject) {
    start(&callers, -1, directory,
          &(struct top_call){run_drain, .name = name, .done = done, .subject = subject,
                             .result.descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0)});
}
