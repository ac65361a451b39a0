/* The holder's jobs by id, and what a mount asks of them. */
#include "miosafs/guest/home.h"
#include "miosafs/guest/job.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define BUCKETS 512
#define SCROLLBACK_MAX ((uint64_t)1 << 30)

static struct chain all; /* with closed ones whose process is yet to end */
static struct job *buckets[BUCKETS];
static size_t job_count;

static struct job **slot_of(uint64_t id) {
    struct job **slot = &buckets[id % BUCKETS];
    while (*slot && (*slot)->id != id)
        slot = &(*slot)->next_in_bucket;
    return slot;
}

/* The first if `job` is NULL. */
static struct job *next_job(const struct job *job) {
    struct chain *link = chain_next(&all, job ? &job->link : &all);
    return link ? OWNER_OF(link, struct job, link) : NULL;
}

bool jobs_remain(void) {
    return next_job(NULL) != NULL;
}

static void tell_gone(struct job_client *client, uint64_t id, bool was_taken) {
    client->send(client, &(struct wire_frame){WIRE_GONE, id, .fields = {was_taken}});
}

static void close_job(struct job *job) {
    *slot_of(job->id) = job->next_in_bucket;
    job_count--;
    job_close(job);
    if (job->was_reaped)
        job_destroy(job);
}

void jobs_reap(void) {
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        struct job *job = next_job(NULL);
        while (job && (job->pid != pid || job->was_reaped))
            job = next_job(job);
        if (job)
            job_on_reaped(job, status);
        if (job && job->is_closed)
            job_destroy(job);
    }
}

static void on_orphaned(struct alarm *alarm) {
    home_new_epoch();
    close_job(OWNER_OF(alarm, struct job, orphaned));
}

static void set_client(struct job *job, struct job_client *client) {
    chain_remove(&job->turn);
    alarm_clear(&job->orphaned);
    if (client) {
        job->owner = client->id;
        job->grace_ms = client->grace_ms;
    } else if (!job->is_kept) {
        alarm_set(&job->orphaned, job->client->orphan_ms, on_orphaned);
    }
    job->client = client;
    job_follow_cues(job);
}

void jobs_lose_client(struct job_client *client) {
    for (struct job *job = NULL; (job = next_job(job));) {
        if (job->client == client) {
            set_client(job, NULL);
            job_update(job);
        }
    }
}

static char *copy_of(const char *bytes, size_t size) {
    return memcpy(memory_take(size + 1), bytes, size);
}

static bool start(struct job_client *client, const struct wire_frame *frame) {
    const uint64_t *fields = frame->fields;
    struct spawn_order order;
    if (!spawn_parse(frame, &order) || job_count >= JOBS_MAX)
        return false;
    struct job *job = memory_resize(NULL, sizeof *job);
    *job = (struct job){
        .id = frame->id,
        .token = fields[START_TOKEN],
        .kind = (enum wire_kind)fields[START_KIND],
        .name = copy_of(order.name, strlen(order.name)),
        .script = copy_of(order.script, order.script_size),
        .script_size = order.script_size,
        .is_kept = fields[START_IS_KEPT] != 0,
        .is_own = fields[START_IS_OWN] != 0,
        .cols = fields[START_COLS],
        .rows = fields[START_ROWS],
        .count = 1,
        .connecting.fd = -1,
        .input.fd = -1,
        .cues.fd = -1,
        .sources = {{.watch.fd = -1}, {.watch.fd = -1}},
        .output.file = -1,
        .limit = fields[START_LIMIT],
        .scrollback = MIN(fields[START_SCROLLBACK], SCROLLBACK_MAX),
    };
    *slot_of(job->id) = job;
    job_count++;
    chain_append(&all, &job->link);
    set_client(job, client);
    job_start(job, &order);
    job_tell_state(job);
    return true;
}

static void describe(struct job_client *client, const struct job *job, uint8_t type) {
    size_t name_size = strlen(job->name) + 1;
    size_t size =
        MIN(name_size + (type == WIRE_DESCRIPTION ? job->script_size : 0), WIRE_BYTES_MAX);
    char *bytes = memcpy(memory_take(size), job->name, name_size);
    memcpy(bytes + name_size, job->script, size - name_size);
    client->send(client, &(struct wire_frame){
                             type,
                             job->id,
                             {
                                 [DESCRIPTION_AGE_MS] = (uint64_t)(loop_now() - job->started_at),
                                 [START_KIND] = job->kind,
                                 [START_COLS] = job->cols,
                                 [START_ROWS] = job->rows,
                                 [START_TIMEOUT_SEC] = job->timeout_sec,
                                 [START_HAS_INPUT] = !job->input_has_ended,
                                 [START_IS_KEPT] = job->is_kept,
                             },
                             bytes,
                             size,
                         });
    free(bytes);
}

static void attach(struct job_client *client, struct job *job, const struct wire_frame *frame) {
    const uint64_t *fields = frame->fields;
    bool is_new = job && job->token != fields[ATTACH_TOKEN];
    if (!job || (is_new && !(fields[ATTACH_TAKES] && job->is_kept))) {
        tell_gone(client, frame->id, job != NULL);
        return;
    }
    uint64_t end = job->output.end;
    if (is_new) {
        if (job->client && job->client != client)
            tell_gone(job->client, job->id, true);
        if (job->kind == KIND_TERMINAL && fields[ATTACH_OFFSET] == 0)
            output_store_trim(&job->output, end - MIN(end, job->scrollback));
        job->token = fields[ATTACH_TOKEN];
        job->count = 0;
    }
    set_client(job, client);
    if (fields[ATTACH_TAKES])
        describe(client, job, WIRE_DESCRIPTION);
    job->sent = MIN(fields[ATTACH_OFFSET], end);
    job->runs_free = false;
    job_tell_state(job);
    job_acknowledge(job, job->sent, fields[ATTACH_LIMIT]);
}

/* The id is a job's, or a channel's: then it means all of that channel's that are not kept. */
static void close_by_id(struct job_client *client, struct job *job, uint64_t id) {
    if (job) {
        if (job->owner != client->id)
            home_new_epoch();
        if (job->client && job->client != client)
            tell_gone(job->client, id, false);
        close_job(job);
    }
    for (struct job *each = job ? NULL : next_job(NULL), *next; each; each = next) {
        next = next_job(each);
        if (each->owner == id && !each->is_kept && !each->is_closed)
            close_job(each);
    }
    tell_gone(client, id, false);
}

static void list_kept(struct job_client *client, uint64_t id) {
    for (const struct job *job = NULL; (job = next_job(job));) {
        if (job->is_kept && !job->is_closed)
            describe(client, job, WIRE_LISTED);
    }
    client->send(client, &(struct wire_frame){.type = WIRE_LIST, .id = id});
}

static bool take_counted(struct job *job, const struct wire_frame *frame) {
    uint64_t value = frame->fields[COUNTED_VALUE];
    if (frame->fields[COUNTED_NUMBER] != job->count)
        return frame->fields[COUNTED_NUMBER] < job->count;
    job->count++;
    switch (frame->type) {
    case WIRE_INPUT:
    case WIRE_RESIZE:
    case WIRE_END_INPUT:
        return job_queue_input(job, frame);
    case WIRE_SIGNAL:
        job_signal(job, value < NSIG ? (int)value : 0);
        break;
    case WIRE_KILL:
        job_kill(job, PHASE_EXITED, 0);
        break;
    case WIRE_KEEP:
        job->is_kept = value != 0;
        job_update(job);
        break;
    case WIRE_TIME_LIMIT:
        job_limit_time(job, value);
        break;
    default:
        break;
    }
    job_tell_state(job);
    return true;
}

bool jobs_take_frame(struct job_client *client, const struct wire_frame *frame) {
    struct job *job = *slot_of(frame->id);
    bool is_own = job && job->client == client;
    if (frame->type == WIRE_START && !job)
        return start(client, frame);
    if (frame->type >= WIRE_START && frame->type < WIRE_STATE)
        return !is_own || take_counted(job, frame);
    if (frame->type == WIRE_ATTACH)
        attach(client, job, frame);
    else if (frame->type == WIRE_WINDOW && is_own)
        job_acknowledge(job, MIN(frame->fields[ATTACH_OFFSET], job->sent),
                        frame->fields[ATTACH_LIMIT]);
    else if (frame->type == WIRE_CLOSE)
        close_by_id(client, job, frame->id);
    else if (frame->type == WIRE_LIST)
        list_kept(client, frame->id);
    return true;
}
