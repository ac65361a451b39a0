/* How the guest fares while jobs work: samples for a result's warning, and kills for memory. */
#include "miosafs/guest/holder.h"
#include "miosafs/guest/job.h"

#define CHECK_MS 1000
/* A large process takes a while to die. An older kill was probably another's. */
#define DYING_MAX_MS 5000

static struct alarm next_check;

/* A terminal or a command. */
static bool has_result(const struct job *job) {
    return job->kind != KIND_SOCKET && !job->runs_own_program;
}

static bool is_at_work(const struct job *job) {
    return has_result(job) && !job->is_closed && job->phase == PHASE_RUNNING &&
           (job->kind != KIND_TERMINAL || job->foreground.look.waiting == WAITING_NO);
}

static void note_kills(struct job *job, int64_t kills) {
    if (job->memory_kills >= 0 && kills > job->memory_kills)
        job->memory_kill_at = loop_now();
    job->memory_kills = MAX(job->memory_kills, kills);
}

void job_send_health(const struct job *job) {
    if (job->client && has_result(job))
        job->client->is_health_due = true;
}

static void on_check_due(struct alarm *alarm) {
    int64_t kills = sample_memory_kills();
    for (struct job *job = NULL; (job = jobs_next(job));) {
        if (!is_at_work(job))
            continue;
        note_kills(job, kills);
        job_send_health(job);
        alarm_set(alarm, CHECK_MS, on_check_due);
    }
}

void job_watch_health(struct job *job) {
    job->memory_kills = sample_memory_kills();
    job->memory_kill_at = 0;
    if (!alarm_is_set(&next_check))
        alarm_set(&next_check, CHECK_MS, on_check_due);
}

bool job_saw_kill_for_memory(struct job *job) {
    note_kills(job, sample_memory_kills());
    return job->memory_kill_at && loop_now() - job->memory_kill_at <= DYING_MAX_MS;
}

bool jobs_send_health(struct job_client *client) {
    char text[WIRE_SAMPLE_MAX];
    if (!client->is_health_due)
        return false;
    client->is_health_due = false;
    client->send(client, &(struct wire_frame){WIRE_HEALTH, .bytes = text,
                                              .size = sample_take_of_moment(text)});
    return true;
}
