/* Create, fork and restore: one sandbox, never two. */
#include "miosafs/base/text.h"
#include "miosafs/core/env/env.h"
#include "miosafs/core/lifecycle/timeouts.h"
#include "notes.h"
#include "verb.h"

#include <errno.h>
#include <string.h>

#define UNSETTLED_MAX 1024
#define LIST_AGAIN_MS 1000
/* With verb_back_off, about 11 s. */
#define NAME_RETRIES_MAX 10

struct sandbox *lifecycle_find_namesake(struct account *account, const char *name) {
    g_autoptr(GPtrArray) sandboxes = account_sandboxes(account);
    for (guint i = 0; i < sandboxes->len; i++) {
        struct sandbox *sandbox = sandboxes->pdata[i];
        if (g_strcmp0(sandbox->facts->name, name) == 0 || g_str_equal(sandbox->directory, name) ||
            g_str_equal(sandbox->facts->id, name))
            return sandbox;
    }
    return NULL;
}

struct fault lifecycle_name_taken(const char *name) {
    struct fault fault;
    fault_set(&fault, EEXIST, "choose another name", "a sandbox named %s exists", name);
    return fault;
}

static void end_as_taken(struct lifecycle_verb *verb) {
    struct fault fault = lifecycle_name_taken(verb->blueprint.name);
    verb_end(verb, &fault);
}

static void settle(struct lifecycle_verb *verb) {
    g_hash_table_remove(verb->lifecycle->unsettled_creates, verb->request);
    if (verb->source)
        note_what_is_copied(verb->source, "copy", verb->blueprint.name);
    verb->refusal.code = 0;
    verb_pursue(verb);
}

static bool has_its_name(const struct lifecycle_verb *verb) {
    return g_strcmp0(verb->sandbox->facts->name, verb->blueprint.name) == 0;
}

static void on_name_checked(struct waiter *step, const struct fault *fault) {
    struct lifecycle_verb *verb = CONTAINER_OF(step, struct lifecycle_verb, step);
    if (has_its_name(verb)) {
        settle(verb);
        return;
    }
    const struct fault *why = verb->refusal.code ? &verb->refusal : fault;
    struct fault unnamed;
    fault_set(&unnamed, why ? why->code : EIO, "", "it is called %s, as renaming it failed: %s",
              sandbox_directory(verb->sandbox), why ? why->cause : "the service kept its own name");
    verb_end(verb, &unnamed);
}

static void on_renamed(void *context, struct api_result *result) {
    struct lifecycle_verb *verb = context;
    sandbox_distrust_facts(verb->sandbox);
    if (!verb_call_returned(verb))
        return;
    if (result->fault)
        verb->refusal = *result->fault;
    verb->step.wake = on_name_checked;
    sandbox_refresh(verb->sandbox, 0, true, &verb->step);
}

/* The service may ignore the name, above all a fork's. Until it is set, a repeat adopts it too. */
static void on_env_copied(struct waiter *step, const struct fault *fault) {
    struct lifecycle_verb *verb = CONTAINER_OF(step, struct lifecycle_verb, step);
    struct api_terms terms = verb_terms(verb, on_renamed, false);
    if (fault)
        verb_end(verb, fault);
    else if (has_its_name(verb))
        settle(verb);
    else
        verb->call =
            api_update_sandbox(verb->account->api, verb->sandbox->facts->id,
                               &(struct api_setting){verb->blueprint.name, -1, -1, -1}, &terms);
}

/* A snapshot may be from a time when they were raised, of which no record is left. */
static void note_longer_timeout(const struct lifecycle_verb *verb) {
    int64_t own_sec = sandbox_idle_limit_sec(verb->sandbox);
    int64_t source_sec = sandbox_idle_limit_sec(verb->source);
    struct fault note;
    fault_set(&note, 0, "write `extend SECONDS` or `idle SECONDS` to its ctl to change that",
              "the copy times out after %" G_GINT64_FORMAT
              " s, and its source after %" G_GINT64_FORMAT " s",
              own_sec, source_sec);
    if (source_sec > 0 && own_sec > source_sec)
        sandbox_report(verb->sandbox, "ctl", &note);
}

/* The copy can be used whatever became of that, and a failure is tried again. */
static void on_timeouts_restored(struct waiter *step, const struct fault *fault) {
    struct lifecycle_verb *verb = CONTAINER_OF(step, struct lifecycle_verb, step);
    if (fault)
        sandbox_report_late(verb->sandbox, "ctl", fault);
    else
        note_longer_timeout(verb);
    step->wake = on_env_copied;
    env_copy(sandbox_env(verb->source), sandbox_env(verb->sandbox), step);
}

static void adopt(struct lifecycle_verb *verb, struct sandbox *sandbox) {
    verb->sandbox = sandbox_ref(sandbox);
    sandbox->was_made_here = true;
    verb->state = VERB_SENT;
    verb->may_exist = false;
    verb->polls = 0;
    verb->refusal.code = 0;
    verb->step.wake = on_timeouts_restored;
    if (verb->source)
        timeouts_restore_copy(verb->source, sandbox, &verb->step);
    else
        on_env_copied(&verb->step, NULL);
}

static void send_create(void *context);

/* The service may keep a name for a moment after it has confirmed the destroy. */
static bool is_name_being_freed(const struct lifecycle_verb *verb) {
    const struct sandbox *former = account_find_name(verb->account, verb->blueprint.name);
    return verb->refusal.code == EEXIST && former && former->phase == SANDBOX_GONE &&
           verb->polls < NAME_RETRIES_MAX;
}

/*
 * A restore may ignore both the name and the key. After one whose outcome is unknown, any sandbox
 * that is new may be its result, or another client's: that is taken only if it names the snapshot.
 * False if there is none.
 */
static bool meets_newcomer(struct lifecycle_verb *verb) {
    const struct unsettled_create *unsettled =
        g_hash_table_lookup(verb->lifecycle->unsettled_creates, verb->request);
    if (!verb->blueprint.snapshot_id || !verb->may_exist || !unsettled)
        return false;
    g_autoptr(GPtrArray) sandboxes = account_sandboxes(verb->account);
    struct sandbox *suspect = NULL;
    for (guint i = 0; i < sandboxes->len; i++) {
        struct sandbox *sandbox = sandboxes->pdata[i];
        if (sandbox->found_tick < unsettled->first_tick || sandbox->was_made_here)
            continue;
        if (strstr(sandbox->facts->json, verb->blueprint.snapshot_id)) {
            adopt(verb, sandbox);
            return true;
        }
        suspect = sandbox;
    }
    if (!suspect)
        return false;
    struct fault fault;
    fault_set(&fault, verb->refusal.code ? verb->refusal.code : EEXIST, "",
              "the reply was lost, and the new sandbox %s may be the result: rename or destroy it",
              sandbox_directory(suspect));
    verb_end(verb, &fault);
    return true;
}

static void on_listed_after_failure(struct waiter *step, const struct fault *fault) {
    struct lifecycle_verb *verb = CONTAINER_OF(step, struct lifecycle_verb, step);
    struct sandbox *namesake =
        fault ? NULL : lifecycle_find_namesake(verb->account, verb->blueprint.name);
    if (namesake && verb->may_exist)
        adopt(verb, namesake);
    else if (namesake)
        end_as_taken(verb);
    else if (!fault && meets_newcomer(verb))
        return;
    else if (!fault && !verb->may_exist && is_name_being_freed(verb))
        verb_back_off(verb, send_create);
    else
        verb_end(verb, &verb->refusal);
}

static void on_replay_checked(void *context, struct api_result *result) {
    struct lifecycle_verb *verb = context;
    if (!verb_call_returned(verb))
        return;
    const struct fault *fault = result->fault;
    /* The listing has just missed it too, so any 404 will do. */
    if (fault ? fault->code == ENOENT || result->http_status == 404
              : g_strcmp0(result->sandbox->state, "destroyed") == 0) {
        g_hash_table_remove(verb->lifecycle->unsettled_creates, verb->request);
        verb->may_exist = false;
        send_create(verb);
    } else if (fault) {
        verb_end(verb, fault);
    } else {
        adopt(verb, account_learn(verb->account, g_steal_pointer(&result->sandbox),
                                  ++verb->account->ticks));
    }
}

static void on_created(void *context, struct api_result *result) {
    struct lifecycle_verb *verb = context;
    if (!verb_call_returned(verb))
        return;
    if (!result->fault && verb->may_exist) {
        /* An old key gets its old answer, even if that sandbox is long gone. */
        struct api_terms terms = verb_terms(verb, on_replay_checked, false);
        verb->call = api_get_sandbox(verb->account->api, result->sandbox->id, &terms);
        return;
    }
    if (!result->fault) {
        /* Newer than any listing under way, which may have passed its page already. */
        adopt(verb, account_learn(verb->account, g_steal_pointer(&result->sandbox),
                                  ++verb->account->ticks));
        return;
    }
    verb->refusal = *result->fault;
    verb->may_exist |= result->may_have_acted;
    if (!verb->may_exist)
        g_hash_table_remove(verb->lifecycle->unsettled_creates, verb->request);
    /* The service's code for a taken name is not known, so the listing decides. */
    if (verb->may_exist || result->http_status == 409 || result->http_status == 422) {
        verb->step.wake = on_listed_after_failure;
        account_refresh(verb->account, 0, true, &verb->step);
    } else {
        verb_end(verb, &verb->refusal);
    }
}

/* A repeat of a request whose outcome is unknown goes out under the same key. */
static const char *idempotency_key(const struct lifecycle_verb *verb) {
    GHashTable *unsettled = verb->lifecycle->unsettled_creates;
    struct unsettled_create *create = g_hash_table_lookup(unsettled, verb->request);
    if (!create) {
        if (g_hash_table_size(unsettled) >= UNSETTLED_MAX)
            g_hash_table_remove_all(unsettled);
        g_autofree char *key = text_random_token();
        create = g_new(struct unsettled_create, 1);
        create->first_tick = verb->account->ticks;
        g_strlcpy(create->key, key, sizeof create->key);
        g_hash_table_insert(unsettled, g_strdup(verb->request), create);
    }
    return create->key;
}

static void send_create(void *context) {
    struct lifecycle_verb *verb = context;
    struct api_terms terms = verb_terms(verb, on_created, true);
    verb->blueprint.idempotency_key = idempotency_key(verb);
    verb->call = api_create_sandbox(verb->account->api, &verb->blueprint, &terms);
}

static void list_first(void *context);

static void on_listed(struct waiter *step, const struct fault *fault) {
    struct lifecycle_verb *verb = CONTAINER_OF(step, struct lifecycle_verb, step);
    struct sandbox *namesake = lifecycle_find_namesake(verb->account, verb->blueprint.name);
    if (fault && fault->code == EBUSY) {
        verb->refusal = *fault;
        timer_start(&verb->pause, LIST_AGAIN_MS, list_first, verb);
    } else if (fault) {
        verb_end(verb, fault);
    } else if (!namesake && (!verb->source || verb->blueprint.snapshot_id ||
                             sandbox_is_running(verb->source, &verb->refusal))) {
        if (!meets_newcomer(verb))
            send_create(verb);
    } else if (!verb->has_listed) {
        verb->has_listed = true;
        list_first(verb);
    } else if (namesake && verb->may_exist) {
        adopt(verb, namesake);
    } else if (namesake) {
        end_as_taken(verb);
    } else {
        verb_end(verb, &verb->refusal);
    }
}

static void list_first(void *context) {
    struct lifecycle_verb *verb = context;
    verb->step.wake = on_listed;
    account_refresh(verb->account, verb->has_listed ? 0 : FACTS_FRESH_MS, true, &verb->step);
}

static void on_followed(struct waiter *step, const struct fault *unused G_GNUC_UNUSED) {
    struct lifecycle_verb *verb = CONTAINER_OF(step, struct lifecycle_verb, step);
    timer_stop(&verb->pause);
    list_first(verb);
}

/* The destroy that frees its name, or a verb for its source, if one is under way. */
static struct lifecycle_verb *find_precondition(struct account *account, const GList *link,
                                                const char *name, const struct sandbox *source) {
    const struct sandbox *namesake = lifecycle_find_namesake(account, name);
    for (; link; link = link->prev) {
        struct lifecycle_verb *other = link->data;
        if (other->sandbox && other->change != API_EXTEND &&
            other->sandbox == (other->change == API_DESTROY ? namesake : source))
            return other;
    }
    return NULL;
}

static const char *copy_text(struct lifecycle_verb *verb, const char *text) {
    return text ? g_string_chunk_insert(verb->strings, text) : NULL;
}

static char *identify(const struct api_blueprint *blueprint, const struct sandbox *source) {
    return g_strdup_printf("%s\n%s\n%s\n%s\n%" G_GINT64_FORMAT "\n%d", blueprint->name,
                           blueprint->snapshot_id ? blueprint->snapshot_id
                           : source               ? source->facts->id
                                                  : "",
                           blueprint->size ? blueprint->size : "",
                           blueprint->template_id ? blueprint->template_id : "",
                           blueprint->timeout_sec, blueprint->persistent);
}

static struct lifecycle_verb *find_rival(struct account *account, const char *name) {
    for (GList *link = lifecycle_of(account)->verbs.head; link; link = link->next) {
        if (g_strcmp0(((struct lifecycle_verb *)link->data)->blueprint.name, name) == 0)
            return link->data;
    }
    return NULL;
}

/* A writer that a signal interrupted comes back with the same line. */
static bool may_join(const struct lifecycle_verb *rival, const char *request) {
    return waitlist_is_empty(&rival->done) && g_str_equal(rival->request, request);
}

bool lifecycle_foresee_create(struct account *account, const struct api_blueprint *blueprint,
                              struct sandbox *source, struct fault *fault) {
    g_autofree char *request = identify(blueprint, source);
    const char *name = blueprint->name;
    const struct lifecycle_verb *rival = find_rival(account, name);
    bool is_taken =
        rival ? !may_join(rival, request)
              : lifecycle_find_namesake(account, name) &&
                    !g_hash_table_contains(lifecycle_of(account)->unsettled_creates, request) &&
                    !find_precondition(account, lifecycle_of(account)->verbs.tail, name, NULL);
    if (is_taken)
        *fault = lifecycle_name_taken(name);
    return !is_taken &&
           (!source ||
            find_precondition(account, lifecycle_of(account)->verbs.tail, name, source) ||
            sandbox_is_running(source, fault));
}

void lifecycle_create(struct account *account, const struct api_blueprint *blueprint,
                      struct sandbox *source, struct waiter *waiter) {
    const char *source_id = source ? source->facts->id : NULL;
    g_autofree char *request = identify(blueprint, source);
    struct lifecycle_verb *rival = find_rival(account, blueprint->name);
    if (rival && may_join(rival, request)) {
        waitlist_add(&rival->done, waiter);
        return;
    }
    if (rival) {
        struct fault fault = lifecycle_name_taken(blueprint->name);
        waiter->wake(waiter, &fault);
        return;
    }

    struct lifecycle_verb *verb = verb_create(account, API_RESUME, waiter);
    verb->strings = g_string_chunk_new(256);
    verb->request = copy_text(verb, request);
    verb->source = source ? sandbox_ref(source) : NULL;
    verb->blueprint = (struct api_blueprint){
        .name = g_string_chunk_insert(verb->strings, blueprint->name),
        .fork_of = copy_text(verb, source_id),
        .snapshot_id = copy_text(verb, blueprint->snapshot_id),
        .size = copy_text(verb, blueprint->size),
        .template_id = copy_text(verb, blueprint->template_id),
        .timeout_sec = blueprint->timeout_sec,
        .persistent = blueprint->persistent,
    };
    verb->may_exist = verb->has_listed =
        g_hash_table_contains(lifecycle_of(account)->unsettled_creates, request);
    verb->step.wake = on_followed;
    struct lifecycle_verb *earlier =
        find_precondition(account, verb->link.prev, blueprint->name, source);
    if (earlier)
        verb_follow(verb, earlier);
    else
        list_first(verb);
}
