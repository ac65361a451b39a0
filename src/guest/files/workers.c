/* A lock that waits, a sync or a copy gets a thread, so that it holds up no other request. */
#include "server.h"

#include "miosafs/guest/loop.h"

#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define WORKERS_MAX 1024
#define BUSY_EVERY_MS 250
/* A signal that comes just before the wait begins is missed, so it is sent again. */
#define INTERRUPT_EVERY_MS 5

/* A slot is taken from workers_run until its thread has been joined, and its one answer sent. */
static struct worker {
    uint64_t id; /* 0 if the slot is free */
    struct file_work work;
    int (*run)(struct file_work *work);
    pthread_t thread;
    bool is_cancelled;
    atomic_bool is_done;
    int code;
} workers[WORKERS_MAX];
static size_t used; /* no later slot is taken */
static int finished = -1;
static int64_t busy_at;

static void on_interrupt(int number) {
    (void)number;
}

int workers_start(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
    return finished = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
}

static bool is_lock(const struct worker *worker) {
    return worker->work.fields[FIELD_OPTIONS] & FILE_BLOCKS;
}

static void *run_thread(void *memory) {
    struct worker *worker = memory;
    worker->code = worker->run(&worker->work);
    worker->is_done = true;
    eventfd_write(finished, 1);
    return NULL;
}

static void release(struct worker *worker) {
    close(worker->work.fd);
    close(worker->work.other_fd);
    worker->id = 0;
    while (used > 0 && !workers[used - 1].id)
        used--;
}

int workers_run(const struct file_request *request, int fd, int other_fd,
                int (*work)(struct file_work *work)) {
    struct worker *worker = workers;
    while (worker < workers + WORKERS_MAX && worker->id)
        worker++;
    if (worker == workers + WORKERS_MAX)
        return ENOLCK;
    used = MAX(used, (size_t)(worker - workers) + 1);
    *worker = (struct worker){request->id, {.fd = dup(fd), .other_fd = dup(other_fd)}, .run = work};
    memcpy(worker->work.fields, request->fields, sizeof worker->work.fields);
    if (worker->work.fd < 0 || pthread_create(&worker->thread, NULL, run_thread, worker) != 0) {
        int code = is_lock(worker) ? ENOLCK : EMFILE;
        release(worker);
        return code;
    }
    if (is_lock(worker))
        server_send(&(struct wire_frame){.type = FILES_BLOCKED, .id = request->id});
    return ANSWERS_LATER;
}

void workers_cancel(uint64_t id, uint64_t handle) {
    for (struct worker *worker = workers; worker < workers + used; worker++) {
        if (worker->id && is_lock(worker) &&
            (worker->id == id || worker->work.fields[FIELD_HANDLE] == handle))
            worker->is_cancelled = true;
    }
}

static void answer(struct worker *worker) {
    static struct file_request request;
    assert(worker->id && worker->is_done);
    request.done = (struct wire_frame){FILES_DONE,
                                       worker->id,
                                       {[DONE_ERRNO] = (uint64_t)worker->code,
                                        [DONE_HAS_OPENED] = 1,
                                        [DONE_FIGURES] = worker->work.figure},
                                       .bytes = request.records};
    reports_send(NULL);
    if (!worker->code && worker->work.fields[FIELD_HANDLE])
        entry_show(&request, FILES_SUBJECT, worker->work.fd, "", 0);
    server_send(&request.done);
}

void workers_collect(void) {
    eventfd_read(finished, &(eventfd_t){0});
    for (struct worker *worker = workers; worker < workers + used; worker++) {
        if (!worker->id || !worker->is_done)
            continue;
        pthread_join(worker->thread, NULL);
        answer(worker);
        release(worker);
    }
}

int workers_poll(void) {
    bool is_busy = false, interrupts = false;
    for (const struct worker *worker = workers; worker < workers + used; worker++) {
        is_busy |= worker->id && !is_lock(worker);
        if (worker->id && worker->is_cancelled && (interrupts = true))
            pthread_kill(worker->thread, SIGUSR1);
    }
    if (is_busy && loop_now() - busy_at >= BUSY_EVERY_MS)
        server_send(&(struct wire_frame){.type = FILES_BUSY});
    if (!is_busy || loop_now() - busy_at >= BUSY_EVERY_MS)
        busy_at = loop_now();
    return interrupts ? INTERRUPT_EVERY_MS : is_busy ? BUSY_EVERY_MS : -1;
}
