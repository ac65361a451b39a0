/* The holder's jobs by id, and what a mount asks of them. */
#include "miosafs/guest/home.h"
#include "miosafs/guest/job.h"
#include "miosafs/guest/processes.h"

#include <assert.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define BUCKETS 512
#define SCROLLBACK_MAX ((uint64_t)1 << 30)
#define POLL_MS 250
/* The wait for a lost client passes in steps, so a pause with a running clock uses up only one. */
#define ORPHAN_STEP_MS 60000

static struct chain all; /* with closed ones whose process is yet to end */
static struct job *buckets[BUCKETS];
static size_t job_count;

static struct job **slot_of(uint64_t id) {
    struct job **slot = &buckets[id % BUCKETS];
    while (*slot && (*slot)->id != id)
        slot = &(*slot)->next_in_bucket;
    return slot;
}

struct job *jobs_find(uint64_t id) {
    return *slot_of(id);
}

struct job *jobs_next(const struct job *job) {
    struct chain *link = chain_next(&all, job ? &job->link : &all);
    return link ? OWNER_OF(link, struct job, link) : NULL;
}

/* One that has ended on the disk, and that no mount has asked for, can wait for the next holder. */
bool jobs_remain(void) {
    const struct job *job = jobs_next(NULL);
    while (job && !job->token && job->phase != PHASE_RUNNING && job->saving.path &&
           job->saving.writes != WRITES_REFUSED)
        job = jobs_next(job);
    return job != NULL;
}

/* `taken` is the job, if it lives on under another token. */
static void send_gone(struct job_client *client, uint64_t id, const struct job *taken) {
    struct wire_frame gone = {
        WIRE_GONE, id,
        .fields = {[GONE_WAS_TAKEN] = taken != NULL, [GONE_WAS_LOADED] = taken && !taken->token}};
    client->send(client, &gone);
}

static void close_job(struct job *job) {
    assert(*slot_of(job->id) == job);
    *slot_of(job->id) = job->next_in_bucket;
    job_count--;
    job_close(job);
    if (job->was_reaped)
        job_destroy(job);
}

static struct job *find_process(pid_t pid) {
    struct job *job = jobs_next(NULL);
    while (job && (job->pid != pid || job->was_reaped))
        job = jobs_next(job);
    return job;
}

static void reap(struct job *job, int status) {
    job_on_reaped(job, status);
    if (job->is_closed)
        job_destroy(job);
}

void jobs_reap(void) {
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        struct job *job = find_process(pid);
        if (job)
            reap(job, status);
    }
}

static void on_orphaned(struct alarm *alarm) {
    struct job *job = OWNER_OF(alarm, struct job, orphaned);
    if (job->orphan_ms > 0) {
        alarm_set(alarm, MIN(job->orphan_ms, ORPHAN_STEP_MS), on_orphaned);
        job->orphan_ms -= ORPHAN_STEP_MS;
        return;
    }
    home_new_epoch();
    close_job(job);
}

static void set_client(struct job *job, struct job_client *client) {
    chain_remove(&job->turn);
    chain_remove(&job->bulk_turn);
    alarm_clear(&job->orphaned);
    if (client) {
        job->owner = client->id;
        job->grace_ms = client->grace_ms;
    } else if (!job->is_kept) {
        job->orphan_ms = job->client->orphan_ms;
        alarm_set(&job->orphaned, 0, on_orphaned);
    }
    job->client = client;
    job_follow_cues(job);
}

void jobs_lose_client(struct job_client *client) {
    for (struct job *job = NULL; (job = jobs_next(job));) {
        if (job->client == client) {
            set_client(job, NULL);
            job_update(job);
        }
    }
}

static struct job *add_job(uint64_t id) {
    struct job *job = memory_resize(NULL, sizeof *job);
    *job = (struct job){
        .id = id,
        .connecting.fd = -1,
        .input.fd = -1,
        .cues.fd = -1,
        .sources = {{.watch.fd = -1}, {.watch.fd = -1}},
        .output.file = -1,
        .memory_kills = -1,
        .foreground.last_status = -1,
    };
    assert(!*slot_of(id) && job_count < JOBS_MAX);
    *slot_of(id) = job;
    job_count++;
    chain_append(&all, &job->link);
    return job;
}

static bool start(struct job_client *client, const struct wire_frame *frame) {
    const uint64_t *fields = frame->fields;
    struct spawn_request request;
    if (!spawn_parse(frame, &request) || job_count >= JOBS_MAX)
        return false;
    struct job *job = add_job(frame->id);
    job->sandbox = client->sandbox;
    job->token = fields[START_TOKEN];
    job->kind = (enum wire_kind)fields[START_KIND];
    job->name = memory_copy(request.name, strlen(request.name));
    job->script = memory_copy(request.script, request.script_size);
    job->script_size = request.script_size;
    job->is_kept = fields[START_IS_KEPT] != 0;
    job->runs_own_program = fields[START_IS_OWN] != 0;
    job->drains = fields[START_DRAINS] != 0;
    job->cols = fields[START_COLS];
    job->rows = fields[START_ROWS];
    job->count = 1;
    job->limit = fields[START_LIMIT];
    job->scrollback = MIN(fields[START_SCROLLBACK], SCROLLBACK_MAX);
    set_client(job, client);
    job_start(job, &request);
    job_report_state(job);
    return true;
}

static void poll_process(struct alarm *alarm) {
    struct job *job = OWNER_OF(alarm, struct job, polling);
    if (processes_has_ended(job->pid, job->born))
        reap(job, SIGKILL);
    else
        alarm_set(alarm, POLL_MS, poll_process);
}

/* A job has two files if its holder moved on from one that it could not remove. */
static void load(const char *path, const char *rest) {
    struct kept_file file;
    char *after_id;
    uint64_t id = strtoull(rest, &after_id, 16);
    if (job_count >= JOBS_MAX || !descriptors_are_spare())
        return;
    int flags = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, fd = open(path, O_RDWR | flags);
    if (fd < 0 && (fd = open(path, O_RDONLY | flags)) < 0)
        return;
    struct job *job = *slot_of(id);
    enum kept_reading outcome = *after_id ? KEPT_IS_DAMAGED : kept_file_read(fd, &file);
    if (outcome == KEPT_IS_READ && (!job || job_is_older_than(job, &file))) {
        job_load(job ? job : add_job(id), &file, fd, path);
        return;
    }
    if (outcome == KEPT_IS_DAMAGED)
        unlink(path);
    if (outcome == KEPT_IS_READ) {
        free(file.name);
        free(file.script);
    }
    close(fd);
}

static bool adopt_script(pid_t pid, const char *path) {
    struct job *job = find_process(pid);
    if (job && path && !job->script_path)
        job->script_path = memory_copy(path, strlen(path));
    return job != NULL;
}

void jobs_load(void) {
    home_list(JOB_FILE_PREFIX, load);
    for (struct job *job = NULL; (job = jobs_next(job));) {
        job_resume(job);
        if (!job->was_reaped)
            alarm_set(&job->polling, POLL_MS, poll_process);
    }
    scripts_end_leftovers(adopt_script);
}

void jobs_end_copies(uint64_t sandbox) {
    for (struct job *job = jobs_next(NULL), *next; job; job = next) {
        next = jobs_next(job);
        if (job->is_closed || !job->sandbox || job->sandbox == sandbox)
            continue;
        job->sandbox = sandbox;
        job->token = 0;
        if (!job_is_to_be_saved(job)) {
            close_job(job);
            continue;
        }
        if (job->phase == PHASE_RUNNING || job->loss == LOSS_INTERRUPTED)
            job->loss = LOSS_COPIED;
        job_kill(job, PHASE_EXITED, 0);
        job_kill_leftovers(job);
        job_save(job);
    }
}

bool jobs_repair(void) {
    bool has_files = false;
    for (struct job *job = NULL; (job = jobs_next(job));)
        has_files |= job_repair(job);
    return has_files;
}

static void describe(struct job_client *client, const struct job *job, uint8_t type) {
    char modes[MODE_LOG_TEXT_MAX];
    bool is_terminal = job->kind == KIND_TERMINAL;
    size_t name_size = strlen(job->name) + 1;
    size_t rest =
        is_terminal ? mode_log_before(&job->modes, job->output.first, modes) : job->script_size;
    size_t size = MIN(name_size + (type == WIRE_DESCRIPTION ? rest : 0), WIRE_BYTES_MAX);
    char *bytes = memcpy(memory_take(size), job->name, name_size);
    memcpy(bytes + name_size, is_terminal ? modes : job->script, size - name_size);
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
        send_gone(client, frame->id, job);
        return;
    }
    if (!job->token)
        job_skip_unsaved(job, fields[ATTACH_OFFSET]);
    uint64_t end = job->output.end;
    if (is_new) {
        if (job->client && job->client != client)
            send_gone(job->client, job->id, job);
        if (job->kind == KIND_TERMINAL && fields[ATTACH_OFFSET] == 0)
            output_store_trim(&job->output, end - MIN(end, job->scrollback));
        job->token = fields[ATTACH_TOKEN];
        job->count = 0;
    }
    set_client(job, client);
    if (fields[ATTACH_TAKES])
        describe(client, job, WIRE_DESCRIPTION);
    job->sent = MIN(fields[ATTACH_OFFSET], end);
    job->drops_oldest = false;
    job_report_state(job);
    job_acknowledge(job, job->sent, fields[ATTACH_LIMIT]);
}

/* The id is a job's, or a channel's: then it means all of that channel's that are not kept. */
static void close_by_id(struct job_client *client, struct job *job, uint64_t id) {
    if (job) {
        if (job->owner != client->id)
            home_new_epoch();
        if (job->client && job->client != client)
            send_gone(job->client, id, NULL);
        close_job(job);
    }
    for (struct job *each = job ? NULL : jobs_next(NULL), *next; each; each = next) {
        next = jobs_next(each);
        if (each->owner == id && !each->is_kept && !each->is_closed)
            close_job(each);
    }
    send_gone(client, id, NULL);
}

static void list_kept(struct job_client *client, uint64_t id) {
    for (const struct job *job = NULL; (job = jobs_next(job));) {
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
    case WIRE_CLOSE_OUTPUT:
        job_close_output(job);
        break;
    case WIRE_KEEP:
        job->is_kept = value != 0;
        if (!job->is_kept)
            job_unsave(job);
        job_save(job);
        job_acknowledge(job, job->acknowledged, job->limit);
        break;
    case WIRE_TIME_LIMIT:
        job_limit_time(job, value);
        job_save(job);
        break;
    default:
        break;
    }
    job_report_state(job);
    return true;
}

bool jobs_take_frame(struct job_client *client, const struct wire_frame *frame) {
    struct job *job = *slot_of(frame->id);
    bool is_attached = job && job->client == client;
    if (frame->type == WIRE_START && !job)
        return start(client, frame);
    if (frame->type >= WIRE_START && frame->type < WIRE_STATE)
        return !is_attached || take_counted(job, frame);
    if (frame->type == WIRE_ATTACH)
        attach(client, job, frame);
    else if (frame->type == WIRE_WINDOW && is_attached)
        job_acknowledge(job, MIN(frame->fields[ATTACH_OFFSET], job->sent),
                        frame->fields[ATTACH_LIMIT]);
    else if (frame->type == WIRE_CLOSE)
        close_by_id(client, job, frame->id);
    else if (frame->type == WIRE_LIST)
        list_kept(client, frame->id);
    return true;
}
