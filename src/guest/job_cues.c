/*
 * A mount that reads a job's output must then see the files that the job changed before it. Output
 * must not wait for a file server, so it carries a sequence number, which the protocol calls a cue.
 * The servers get that number afterwards, and answer once they have reported all earlier changes.
 */
#include "miosafs/guest/job.h"

#include <errno.h>
#include <unistd.h>

static uint64_t last_cue;

static void on_answer(struct fd_watch *watch) {
    struct job *job = OWNER_OF(watch, struct job, cues);
    struct wire_frame frame = {.type = WIRE_REPORTED, .id = job->id};
    ssize_t size = read(watch->fd, frame.fields, 2 * sizeof *frame.fields);
    if (size == 2 * sizeof *frame.fields) {
        job->cue_answered = frame.fields[REPORTED_CUE];
        if (job->client)
            job->client->send(job->client, &frame);
    } else if (size == 0 || (size < 0 && errno != EAGAIN)) {
        watch_close(watch);
        job_follow_cues(job);
    }
}

void job_watch_cues(struct job *job, int socket) {
    job->cues = (struct fd_watch){socket, on_answer, 0};
    watch_set(&job->cues, EPOLLIN);
    job_follow_cues(job);
}

/* A break may have swallowed an answer, so a new connection gets one for all cues so far. */
void job_follow_cues(struct job *job) {
    chain_remove(&job->cue_link);
    if (!job->client || job->cues.fd < 0)
        return;
    chain_append(&job->client->cued, &job->cue_link);
    job->client->cue = ++last_cue;
}

uint64_t job_new_cue(const struct job *job) {
    struct job_client *client = job->client;
    if (job->cues.fd >= 0 || !chain_next(&client->cued, &client->cued))
        return 0;
    return client->cue = ++last_cue;
}

void jobs_send_cues(struct job_client *client) {
    for (struct chain *link = &client->cued; (link = chain_next(&client->cued, link));) {
        struct job *job = OWNER_OF(link, struct job, cue_link);
        if (job->cue_sent < client->cue && job->cue_answered == job->cue_sent &&
            write(job->cues.fd, &client->cue, sizeof client->cue) > 0)
            job->cue_sent = client->cue;
    }
}
