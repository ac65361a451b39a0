/* Create, fork and restore: one sandbox, never two. */
#include "miosafs/base/text.h"
#include "miosafs/core/env/env.h"
#include "miosafs/core/lifecycle/timeouts.h"
#include "verb.h"

#include <errno.h>
#include <string.h>

#define UNSETTLED_MAX 1024
#define LIST_AGAIN_MS 1000
/* With verb_back_off, about 11 s. */
#define NAME_RETRIES_MAX 10

/* One whose outcome is unknown. */
struct unsettled_create {
    uint64_t first_tick;
    char key[33]; /* for idempotency */
};

static void *create_unsettled(void *account G_GNUC_UNUSED) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

/* An account's part: those, by their verb's identity. */
static GHashTable *unsettled_of(struct account *account) {
    static const struct part_kind kind = {"creates", create_unsettled,
                                          (GDestroyNotify)g_hash_table_unref};
    return part_get(&account->parts, &kind, account);
}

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
    struct fault fault = lifecycle_name_taken(verb->create.blueprint.name);
    verb_end(verb, &fault);
}

static void settle(struct lifecycle_verb *verb) {
    g_hash_table_remove(unsettled_of(verb->account), verb->identity);
    if (verb->create.source)
        note_what_is_copied(verb->create.source, "copy", verb->create.blueprint.name);
    verb->refusal.code = 0;
    change_advance(verb);
}

static bool has_its_name(const struct lifecycle_verb *verb) {
    return g_strcmp0(verb->sandbox->facts->name, verb->create.blueprint.name) == 0;
}

static void on_name_checked(struct lifecycle_verb *verb, const struct fault *fault) {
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

static void on_renamed(struct lifecycle_verb *verb, struct api_result *result) {
    if (result->fault)
        verb->refusal = *result->fault;
    sandbox_refresh(verb->sandbox, 0, true, verb_await(verb, on_name_checked));
}

/* The service may ignore the name, above all a fork's. Until it is set, a repeat adopts it too. */
static void on_env_copied(struct lifecycle_verb *verb, const struct fault *fault) {
    if (fault) {
        verb_end(verb, fault);
    } else if (has_its_name(verb)) {
        settle(verb);
    } else {
        struct api_setting name = {verb->create.blueprint.name, -1, -1, -1};
        verb->outdates_facts = true;
        verb->call = api_update_sandbox(verb->api, verb->id, &name, verb_call(verb, on_renamed));
    }
}

/* A snapshot may be from a time when they were raised, of which no record is left. */
static void note_longer_timeout(const struct lifecycle_verb *verb) {
    int64_t own_sec = sandbox_idle_limit_sec(verb->sandbox);
    int64_t source_sec = sandbox_idle_limit_sec(verb->create.source);
    struct fault note;
    fault_set(&note, 0, "write `extend SECONDS` or `idle SECONDS` to its ctl to change that",
              "the copy times out after %" G_GINT64_FORMAT
              " s, and its source after %" G_GINT64_FORMAT " s",
              own_sec, source_sec);
    if (source_sec > 0 && own_sec > source_sec)
        sandbox_report(verb->sandbox, "ctl", &note);
}

/* The copy can be used whatever became of that, and a failure is tried again. */
static void on_timeouts_restored(struct lifecycle_verb *verb, const struct fault *fault) {
    if (fault)
        sandbox_report_late(verb->sandbox, "ctl", fault);
    else
        note_longer_timeout(verb);
    env_copy(sandbox_env(verb->create.source), sandbox_env(verb->sandbox),
             verb_await(verb, on_env_copied));
}

static void adopt(struct lifecycle_verb *verb, struct sandbox *sandbox) {
    verb_set_sandbox(verb, sandbox);
    sandbox->was_made_here = true;
    verb_enter(verb, VERB_SENT);
    verb->may_have_acted = false;
    verb->polls = 0;
    verb->refusal.code = 0;
    if (verb->create.source)
        timeouts_restore_copy(verb->create.source, sandbox, verb_await(verb, on_timeouts_restored));
    else
        on_env_copied(verb, NULL);
}

static void send_create(struct lifecycle_verb *verb);

/* The service may keep a name for a moment after it has confirmed the destroy. */
static bool is_name_being_freed(const struct lifecycle_verb *verb) {
    const struct sandbox *former = account_find_name(verb->account, verb->create.blueprint.name);
    return verb->refusal.code == EEXIST && former && former->phase == SANDBOX_GONE &&
           verb->polls < NAME_RETRIES_MAX;
}

/*
 * A restore may ignore both the name and the key. After one whose outcome is unknown, any sandbox
 * that is new may be its result, or another client's. The verb adopts one that names the snapshot,
 * and fails at any other. False if there is no new sandbox.
 */
static bool find_restored(struct lifecycle_verb *verb) {
    const struct unsettled_create *unsettled =
        g_hash_table_lookup(unsettled_of(verb->account), verb->identity);
    if (!verb->create.blueprint.snapshot_id || !verb->may_have_acted || !unsettled)
        return false;
    g_autoptr(GPtrArray) sandboxes = account_sandboxes(verb->account);
    struct sandbox *suspect = NULL;
    for (guint i = 0; i < sandboxes->len; i++) {
        struct sandbox *sandbox = sandboxes->pdata[i];
        if (sandbox->found_tick < unsettled->first_tick || sandbox->was_made_here)
            continue;
        if (strstr(sandbox->facts->json, verb->create.blueprint.snapshot_id)) {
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

static void on_listed_after_failure(struct lifecycle_verb *verb, const struct fault *fault) {
    struct sandbox *namesake =
        fault ? NULL : lifecycle_find_namesake(verb->account, verb->create.blueprint.name);
    if (namesake && verb->may_have_acted)
        adopt(verb, namesake);
    else if (namesake)
        end_as_taken(verb);
    else if (!fault && find_restored(verb))
        return;
    else if (!fault && !verb->may_have_acted && is_name_being_freed(verb))
        verb_back_off(verb, send_create);
    else
        verb_end(verb, &verb->refusal);
}

static void on_replay_checked(struct lifecycle_verb *verb, struct api_result *result) {
    const struct fault *fault = result->fault;
    /* The listing has just missed it too, so any 404 will do. */
    if (fault ? fault->code == ENOENT || result->http_status == 404
              : g_strcmp0(result->sandbox->state, "destroyed") == 0) {
        g_hash_table_remove(unsettled_of(verb->account), verb->identity);
        verb->may_have_acted = false;
        send_create(verb);
    } else if (fault) {
        verb_end(verb, fault);
    } else {
        adopt(verb, account_learn(verb->account, g_steal_pointer(&result->sandbox),
                                  ++verb->account->ticks));
    }
}

static void on_created(struct lifecycle_verb *verb, struct api_result *result) {
    if (!result->fault && verb->may_have_acted) {
        /* An old key gets its old answer, even if that sandbox is long gone. */
        verb->call =
            api_get_sandbox(verb->api, result->sandbox->id, verb_call(verb, on_replay_checked));
        return;
    }
    if (!result->fault) {
        /* Newer than any listing under way, which may have passed its page already. */
        adopt(verb, account_learn(verb->account, g_steal_pointer(&result->sandbox),
                                  ++verb->account->ticks));
        return;
    }
    verb->refusal = *result->fault;
    verb->may_have_acted |= result->may_have_acted;
    if (!verb->may_have_acted)
        g_hash_table_remove(unsettled_of(verb->account), verb->identity);
    /* The service's code for a taken name is not known, so the listing decides. */
    if (verb->may_have_acted || result->http_status == 409 || result->http_status == 422) {
        account_refresh(verb->account, 0, true, verb_await(verb, on_listed_after_failure));
    } else {
        verb_end(verb, &verb->refusal);
    }
}

/* A repeat of a request whose outcome is unknown goes out under the same key. */
static const char *idempotency_key(const struct lifecycle_verb *verb) {
    GHashTable *unsettled = unsettled_of(verb->account);
    struct unsettled_create *create = g_hash_table_lookup(unsettled, verb->identity);
    if (!create) {
        if (g_hash_table_size(unsettled) >= UNSETTLED_MAX)
            g_hash_table_remove_all(unsettled);
        g_autofree char *key = text_random_token();
        create = g_new(struct unsettled_create, 1);
        create->first_tick = verb->account->ticks;
        g_strlcpy(create->key, key, sizeof create->key);
        g_hash_table_insert(unsettled, g_strdup(verb->identity), create);
    }
    return create->key;
}

static void send_create(struct lifecycle_verb *verb) {
    const struct api_terms *terms = verb_request(verb, on_created);
    verb->create.blueprint.idempotency_key = idempotency_key(verb);
    verb->call = api_create_sandbox(verb->api, &verb->create.blueprint, terms);
}

static void list_first(struct lifecycle_verb *verb);

static void on_listed(struct lifecycle_verb *verb, const struct fault *fault) {
    struct sandbox *namesake = lifecycle_find_namesake(verb->account, verb->create.blueprint.name);
    if (fault && fault->code == EBUSY) {
        verb->refusal = *fault;
        verb_delay(verb, LIST_AGAIN_MS, list_first);
    } else if (fault) {
        verb_end(verb, fault);
    } else if (!namesake && (!verb->create.source || verb->create.blueprint.snapshot_id ||
                             sandbox_is_running(verb->create.source, &verb->refusal))) {
        if (!find_restored(verb))
            send_create(verb);
    } else if (!verb->create.has_listed) {
        verb->create.has_listed = true;
        list_first(verb);
    } else if (namesake && verb->may_have_acted) {
        adopt(verb, namesake);
    } else if (namesake) {
        end_as_taken(verb);
    } else {
        verb_end(verb, &verb->refusal);
    }
}

static void list_first(struct lifecycle_verb *verb) {
    account_refresh(verb->account, verb->create.has_listed ? 0 : FACTS_FRESH_MS, true,
                    verb_await(verb, on_listed));
}

/* The destroy that frees its name, or a verb for its source, if one is under way. */
static struct lifecycle_verb *find_precondition(struct account *account, const GList *link,
                                                const char *name, const struct sandbox *source) {
    const struct sandbox *namesake = lifecycle_find_namesake(account, name);
    for (; link; link = link->prev) {
        struct lifecycle_verb *other = link->data;
        if (other->sandbox && !verb_is_edit(other) && other->change.kind != API_EXTEND &&
            other->sandbox == (other->change.kind == API_DESTROY ? namesake : source))
            return other;
    }
    return NULL;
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

static struct lifecycle_verb *find_create(struct account *account, const char *name) {
    for (GList *link = verbs_of(account)->head; link; link = link->next) {
        if (g_strcmp0(((struct lifecycle_verb *)link->data)->create.blueprint.name, name) == 0)
            return link->data;
    }
    return NULL;
}

bool lifecycle_precheck_create(struct account *account, const struct api_blueprint *blueprint,
                               struct sandbox *source, struct fault *fault) {
    g_autofree char *identity = identify(blueprint, source);
    const char *name = blueprint->name;
    const struct lifecycle_verb *other = find_create(account, name);
    bool is_taken = other ? !verb_may_join(other, identity)
                          : lifecycle_find_namesake(account, name) &&
                                !g_hash_table_contains(unsettled_of(account), identity) &&
                                !find_precondition(account, verbs_of(account)->tail, name, NULL);
    if (is_taken)
        *fault = lifecycle_name_taken(name);
    return !is_taken &&
           (!source || find_precondition(account, verbs_of(account)->tail, name, source) ||
            sandbox_is_running(source, fault));
}

/* Many creates share one `errors`, and a failed one may have left something that is billed. */
static void explain(const struct lifecycle_verb *verb, struct fault *fault) {
    struct fault plain = *fault;
    const char *cure = plain.cure;
    if (verb->sandbox && verb->sandbox->phase != SANDBOX_GONE)
        cure = g_hash_table_contains(unsettled_of(verb->account), verb->identity)
                   ? "the sandbox was made and is billed: the same line takes it up again"
                   : "the sandbox was made and is billed: use it or destroy it";
    else if (verb->may_have_acted)
        cure = "it may have been made: list the mount, or repeat the same line";
    fault_set(fault, plain.code, cure, "%s %s: %s", verb->op, verb->create.blueprint.name,
              plain.cause);
    g_strlcpy(fault->request_id, plain.request_id, sizeof fault->request_id);
}

static void finish(struct lifecycle_verb *verb, struct fault *fault) {
    if (fault)
        explain(verb, fault);
    if (verb->state < VERB_SENT && !verb->may_have_acted)
        g_hash_table_remove(unsettled_of(verb->account), verb->identity);
    /* A copy may have the jobs of any mount, whatever else has become of its verb. */
    if (verb->create.source && verb->sandbox && verb->account->settings.end_copied_jobs)
        verb->account->settings.end_copied_jobs(verb->sandbox);
}

void lifecycle_create(struct account *account, const struct api_blueprint *blueprint,
                      struct sandbox *source, struct waiter *waiter) {
    static const struct verb_type type = {change_explain_timeout, finish};
    const char *source_id = source ? source->facts->id : NULL;
    g_autofree char *identity = identify(blueprint, source);
    struct lifecycle_verb *other = find_create(account, blueprint->name);
    if (other && verb_may_join(other, identity)) {
        waitlist_add(&other->done, waiter);
        return;
    }
    if (other) {
        struct fault fault = lifecycle_name_taken(blueprint->name);
        waiter->wake(waiter, &fault);
        return;
    }

    const char *op = blueprint->snapshot_id ? "restore" : source ? "fork" : "create";
    struct lifecycle_verb *verb = verb_create(&type, op, account, NULL, waiter);
    verb->change = (struct verb_change){API_RESUME, .sends_max = CHANGE_SENDS_MAX};
    verb->identity = verb_copy_text(verb, identity);
    verb->create.source = source ? sandbox_ref(source) : NULL;
    verb->create.blueprint = (struct api_blueprint){
        .name = verb_copy_text(verb, blueprint->name),
        .fork_of = verb_copy_text(verb, source_id),
        .snapshot_id = verb_copy_text(verb, blueprint->snapshot_id),
        .size = verb_copy_text(verb, blueprint->size),
        .template_id = verb_copy_text(verb, blueprint->template_id),
        .timeout_sec = blueprint->timeout_sec,
        .persistent = blueprint->persistent,
    };
    verb->may_have_acted = verb->create.has_listed =
        g_hash_table_contains(unsettled_of(account), identity);
    verb_start(verb, find_precondition(account, verb->link.prev, blueprint->name, source),
               list_first);
}
