#include "edit.h"

#include "miosafs/base/text.h"

#include <errno.h>

#define VERIFYING_POLLS 5
#define SEEN_RUNNING_MS 1500

/* A sandbox's part: its latest edit whose outcome is unknown. A repeat of it takes its key. */
struct unsettled_edit {
    char *identity, *key;
};

static void *create_unsettled(void *sandbox G_GNUC_UNUSED) {
    return g_new0(struct unsettled_edit, 1);
}

static void destroy_unsettled(void *part) {
    g_autofree struct unsettled_edit *unsettled = part;
    g_free(unsettled->identity);
    g_free(unsettled->key);
}

static struct unsettled_edit *unsettled_of(struct sandbox *sandbox) {
    static const struct part_kind kind = {"edit", create_unsettled, destroy_unsettled};
    return part_get(&sandbox->parts, &kind, sandbox);
}

static bool is_in_queue(const struct lifecycle_verb *verb, const struct sandbox *sandbox,
                        const char *queue) {
    return verb->sandbox == sandbox && g_strcmp0(verb->edit.arguments.queue, queue) == 0;
}

static void begin_first(const struct sandbox *sandbox, const char *queue) {
    const GList *link = verbs_of(sandbox->account)->head;
    while (link && !is_in_queue(link->data, sandbox, queue))
        link = link->next;
    struct lifecycle_verb *first = link ? link->data : NULL;
    if (first && first->state == VERB_QUEUED) {
        verb_enter(first, VERB_PREPARING);
        verb_delay(first, 0, first->edit.arguments.begin);
    }
}

static void finish(struct lifecycle_verb *verb, struct fault *fault) {
    struct unsettled_edit *unsettled = unsettled_of(verb->sandbox);
    begin_first(verb->sandbox, verb->edit.arguments.queue);
    if (fault && verb->may_have_acted && !verb->edit.was_accepted) {
        g_free(unsettled->identity);
        g_free(unsettled->key);
        *unsettled = (struct unsettled_edit){g_strdup(verb->identity), g_strdup(verb->edit.key)};
    } else if (!fault && verb->state >= VERB_SENT) { /* that may have undone the earlier one */
        g_clear_pointer(&unsettled->key, g_free);
    }
}

static struct fault explain(const struct lifecycle_verb *verb, const struct fault *fault) {
    struct fault explained = *fault;
    if (verb->may_have_acted)
        g_strlcpy(explained.cure, "it may have been done: look, or repeat the same line",
                  sizeof explained.cure);
    return explained;
}

static bool explain_timeout(struct lifecycle_verb *verb, struct fault *fault) {
    verb->may_have_acted |=
        verb->call && verb->state == VERB_SENT && api_call_may_have_acted(verb->call);
    if (verb->call && verb->polls == 0)
        api_call_explain_delay(verb->call, fault);
    else
        fault_set(fault, ETIMEDOUT, "try again", "the service has not finished in time");
    *fault = explain(verb, fault);
    return true;
}

static void on_read(struct lifecycle_verb *verb, struct api_result *result) {
    if (!result->fault) {
        verb->edit.answered(verb, result);
        return;
    }
    struct fault fault = explain(verb, result->fault);
    if (result->http_status == 405 || result->http_status == 501)
        fault.code = ENOTSUP;
    verb_end(verb, &fault);
}

const struct api_terms *edit_read(struct lifecycle_verb *verb, verb_answer_fn *answered) {
    verb->edit.answered = answered;
    return verb_call(verb, on_read);
}

static void on_request_answered(struct lifecycle_verb *verb, struct api_result *result) {
    verb->refusal = result->fault ? *result->fault : (struct fault){0};
    verb->may_have_acted |= result->may_have_acted;
    verb->edit.was_accepted = !result->fault;
    verb->polls = 0;
    verb_enter(verb, VERB_VERIFYING);
    /* A conflict, or something missing, may only mean that it has been done. */
    if (result->may_have_acted || result->http_status == 404 ||
        (result->http_status == 409 && verb->refusal.code == EIO))
        verb->edit.answered(verb, result);
    else
        on_read(verb, result);
}

/* It counts as sent while it still waits for the rate budget. */
const struct api_terms *edit_request(struct lifecycle_verb *verb, verb_answer_fn *answered) {
    verb->edit.answered = answered;
    verb_enter(verb, VERB_SENT);
    return verb_request(verb, on_request_answered);
}

void edit_verify_again(struct lifecycle_verb *verb, verb_step_fn *read, const char *cause) {
    struct fault fault;
    fault_set(&fault, EIO, "try again", "%s", cause);
    fault = explain(verb, verb->refusal.code ? &verb->refusal : &fault);
    if (verb->may_have_acted && verb->polls < VERIFYING_POLLS)
        verb_back_off(verb, read);
    else
        verb_end(verb, &fault);
}

static void on_state_known(struct lifecycle_verb *verb, const struct fault *fault) {
    struct fault asleep;
    if (fault || !sandbox_is_running(verb->sandbox, &asleep))
        verb_end(verb, fault ? fault : &asleep);
    else
        verb->edit.if_running(verb);
}

void edit_if_running(struct lifecycle_verb *verb, verb_step_fn *next) {
    bool runs = sandbox_is_running(verb->sandbox, &(struct fault){0});
    verb->edit.if_running = next;
    sandbox_refresh(verb->sandbox, runs ? SEEN_RUNNING_MS : 0, true,
                    verb_await(verb, on_state_known));
}

void edit_start(struct sandbox *sandbox, const struct edit_arguments *arguments,
                struct waiter *waiter) {
    static const struct verb_type type = {explain_timeout, finish};
    const char *const *words = arguments->words;
    g_autofree char *identity =
        g_strdup_printf("%s %" G_GINT64_FORMAT " %d %s\n%s", arguments->op, arguments->number,
                        arguments->is_on, words[0] ? words[0] : "", words[1] ? words[1] : "");
    const GList *latest = verbs_of(sandbox->account)->tail;
    while (latest && !is_in_queue(latest->data, sandbox, arguments->queue))
        latest = latest->prev;
    if (latest && verb_may_join(latest->data, identity)) {
        waitlist_add(&((struct lifecycle_verb *)latest->data)->done, waiter);
        return;
    }
    struct unsettled_edit *unsettled = unsettled_of(sandbox);
    bool is_repeat = unsettled->key && g_str_equal(identity, unsettled->identity);
    g_autofree char *key = is_repeat ? g_steal_pointer(&unsettled->key) : text_random_token();
    struct lifecycle_verb *verb =
        verb_create(&type, arguments->op, sandbox->account, sandbox, waiter);
    verb->identity = verb_copy_text(verb, identity);
    verb->edit.key = verb_copy_text(verb, key);
    verb->edit.arguments = *arguments;
    verb->edit.arguments.words[0] = verb_copy_text(verb, words[0]);
    verb->edit.arguments.words[1] = verb_copy_text(verb, words[1]);
    if (arguments->undoes) {
        verb->done.deserted = NULL;
        verb_hold_account(verb);
    }
    begin_first(sandbox, arguments->queue);
}
