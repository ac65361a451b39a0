/* Create and fork: one sandbox, never two. */
#include "job.h"
#include "miosafs/base/text.h"
#include "miosafs/core/env.h"

#include <errno.h>

#define UNSETTLED_MAX 1024
#define LIST_AGAIN_MS 1000
/* With job_back_off, about 11 s. */
#define NAME_RETRIES_MAX 10

static struct sandbox *find_namesake(struct account *account, const char *name) {
    g_autoptr(GPtrArray) sandboxes = account_sandboxes(account);
    for (guint i = 0; i < sandboxes->len; i++) {
        struct sandbox *sandbox = sandboxes->pdata[i];
        if (g_strcmp0(sandbox->facts->name, name) == 0 || g_str_equal(sandbox->directory, name) ||
            g_str_equal(sandbox->facts->id, name))
            return sandbox;
    }
    return NULL;
}

static struct fault name_taken(const char *name) {
    struct fault fault;
    fault_set(&fault, EEXIST, "choose another name", "a sandbox named %s exists", name);
    return fault;
}

static void end_as_taken(struct job *job) {
    struct fault fault = name_taken(job->blueprint.name);
    job_end(job, &fault);
}

static void on_env_copied(struct waiter *step, const struct fault *fault) {
    struct job *job = CONTAINER_OF(step, struct job, step);
    if (fault)
        job_end(job, fault);
    else
        job_pursue(job);
}

static void adopt(struct job *job, struct sandbox *sandbox) {
    g_hash_table_remove(job->account->unsettled_creates, job->request);
    job->sandbox = sandbox_ref(sandbox);
    job->change = API_RESUME;
    job->sent = true;
    job->may_exist = false;
    job->polls = 0;
    job->refusal.code = 0;
    job->step.wake = on_env_copied;
    if (job->source)
        env_copy(sandbox_env(job->source), sandbox_env(sandbox), &job->step);
    else
        job_pursue(job);
}

static void send_create(void *context);

/* The service may keep a name for a moment after it has confirmed the destroy. */
static bool is_name_being_freed(const struct job *job) {
    const struct sandbox *former = account_find_name(job->account, job->blueprint.name);
    return job->refusal.code == EEXIST && former && former->phase == SANDBOX_GONE &&
           job->polls < NAME_RETRIES_MAX;
}

static void on_listed_after_failure(struct waiter *step, const struct fault *fault) {
    struct job *job = CONTAINER_OF(step, struct job, step);
    struct sandbox *namesake = fault ? NULL : find_namesake(job->account, job->blueprint.name);
    if (namesake && job->may_exist)
        adopt(job, namesake);
    else if (namesake)
        end_as_taken(job);
    else if (!fault && !job->may_exist && is_name_being_freed(job))
        job_back_off(job, send_create);
    else
        job_end(job, &job->refusal);
}

static void on_replay_checked(void *context, struct api_result *result) {
    struct job *job = context;
    if (!job_call_returned(job))
        return;
    const struct fault *fault = result->fault;
    if (fault ? fault->code == ENOENT : g_strcmp0(result->sandbox->state, "destroyed") == 0) {
        g_hash_table_remove(job->account->unsettled_creates, job->request);
        job->is_repeat = job->may_exist = false;
        send_create(job);
    } else if (fault) {
        job_end(job, fault);
    } else {
        adopt(job, account_learn(job->account, g_steal_pointer(&result->sandbox),
                                 ++job->account->ticks));
    }
}

static void on_created(void *context, struct api_result *result) {
    struct job *job = context;
    if (!job_call_returned(job))
        return;
    if (!result->fault && job->is_repeat) {
        /* An old key gets its old answer, even if that sandbox is long gone. */
        struct api_terms terms = job_terms(job, on_replay_checked, false);
        job->may_exist = true;
        job->call = api_get_sandbox(job->account->api, result->sandbox->id, &terms);
        return;
    }
    if (!result->fault) {
        /* Newer than any listing under way, which may have passed its page already. */
        adopt(job, account_learn(job->account, g_steal_pointer(&result->sandbox),
                                 ++job->account->ticks));
        return;
    }
    job->refusal = *result->fault;
    job->may_exist = result->may_have_acted || job->is_repeat;
    if (!job->may_exist)
        g_hash_table_remove(job->account->unsettled_creates, job->request);
    /* The service's code for a taken name is not known, so the listing decides. */
    if (job->may_exist || result->http_status == 409 || result->http_status == 422) {
        job->step.wake = on_listed_after_failure;
        account_refresh(job->account, 0, true, &job->step);
    } else {
        job_end(job, &job->refusal);
    }
}

/* A repeat of a request whose outcome is unknown goes out under the same key. */
static const char *idempotency_key(const struct job *job) {
    GHashTable *unsettled = job->account->unsettled_creates;
    char *key = g_hash_table_lookup(unsettled, job->request);
    if (!key) {
        if (g_hash_table_size(unsettled) >= UNSETTLED_MAX)
            g_hash_table_remove_all(unsettled);
        key = text_random_token();
        g_hash_table_insert(unsettled, g_strdup(job->request), key);
    }
    return key;
}

static void send_create(void *context) {
    struct job *job = context;
    struct api_terms terms = job_terms(job, on_created, true);
    job->blueprint.idempotency_key = idempotency_key(job);
    job->call = api_create_sandbox(job->account->api, &job->blueprint, &terms);
}

static void list_first(void *context);

static void on_listed(struct waiter *step, const struct fault *fault) {
    struct job *job = CONTAINER_OF(step, struct job, step);
    struct sandbox *namesake = find_namesake(job->account, job->blueprint.name);
    if (fault && fault->code == EBUSY) {
        job->refusal = *fault;
        timer_start(&job->pause, LIST_AGAIN_MS, list_first, job);
    } else if (fault) {
        job_end(job, fault);
    } else if (!namesake && (!job->source || sandbox_is_running(job->source, &job->refusal))) {
        send_create(job);
    } else if (!job->has_listed) {
        job->has_listed = true;
        list_first(job);
    } else if (namesake && job->is_repeat) {
        adopt(job, namesake);
    } else if (namesake) {
        end_as_taken(job);
    } else {
        job_end(job, &job->refusal);
    }
}

static void list_first(void *context) {
    struct job *job = context;
    job->step.wake = on_listed;
    account_refresh(job->account, job->has_listed ? 0 : FACTS_FRESH_MS, true, &job->step);
}

static void on_followed(struct waiter *step, const struct fault *unused G_GNUC_UNUSED) {
    struct job *job = CONTAINER_OF(step, struct job, step);
    timer_stop(&job->pause);
    list_first(job);
}

/* The destroy that frees its name, or a verb for its source, if one is under way. */
static struct job *find_precondition(const struct job *job) {
    const struct sandbox *namesake = find_namesake(job->account, job->blueprint.name);
    for (const GList *link = job->link.prev; link; link = link->prev) {
        struct job *other = link->data;
        if (other->sandbox && other->change != API_EXTEND &&
            other->sandbox == (other->change == API_DESTROY ? namesake : job->source))
            return other;
    }
    return NULL;
}

static const char *keep(struct job *job, const char *text) {
    return text ? g_string_chunk_insert(job->strings, text) : NULL;
}

void lifecycle_create(struct account *account, const struct api_blueprint *blueprint,
                      struct sandbox *source, struct waiter *waiter) {
    const char *source_id = source ? source->facts->id : NULL;
    g_autofree char *request =
        g_strdup_printf("%s\n%s\n%s\n%s\n%" G_GINT64_FORMAT "\n%d", blueprint->name,
                        source_id ? source_id : "", blueprint->size ? blueprint->size : "",
                        blueprint->template_id ? blueprint->template_id : "",
                        blueprint->timeout_sec, blueprint->persistent);

    for (GList *link = account->jobs.head; link; link = link->next) {
        struct job *other = link->data;
        if (g_strcmp0(other->blueprint.name, blueprint->name) != 0)
            continue;
        /* A writer that a signal interrupted comes back with the same line. */
        if (waitlist_is_empty(&other->done) && g_str_equal(other->request, request)) {
            waitlist_add(&other->done, waiter);
        } else {
            struct fault fault = name_taken(blueprint->name);
            waiter->wake(waiter, &fault);
        }
        return;
    }

    struct job *job = job_create(account, waiter);
    job->strings = g_string_chunk_new(256);
    job->request = keep(job, request);
    job->source = source ? sandbox_ref(source) : NULL;
    job->blueprint = (struct api_blueprint){
        .name = g_string_chunk_insert(job->strings, blueprint->name),
        .fork_of = keep(job, source_id),
        .size = keep(job, blueprint->size),
        .template_id = keep(job, blueprint->template_id),
        .timeout_sec = blueprint->timeout_sec,
        .persistent = blueprint->persistent,
    };
    job->is_repeat = job->has_listed = g_hash_table_contains(account->unsettled_creates, request);
    job->step.wake = on_followed;
    struct job *earlier = find_precondition(job);
    if (earlier)
        job_follow(job, earlier);
    else
        list_first(job);
}
