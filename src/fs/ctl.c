#include "miosafs/fs/ctl.h"

#include "miosafs/base/text.h"
#include "miosafs/base/trace.h"
#include "miosafs/core/guest/changes.h"
#include "miosafs/fs/ctl_syntax.h"
#include "miosafs/fs/handle.h"

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <string.h>

#define QUOTED_VERB_MAX 16
/* How long a rename waits for a fresh listing, before it believes the one that it has. */
#define LISTING_TIMEOUT_MS 1000

/* A request goes through these in this sequence, and skips those that its verb does not need. */
enum request_state {
    REQUEST_QUEUED,
    REQUEST_ATTACHING,
    REQUEST_AWAITING_START,
    REQUEST_FLUSHING,
    REQUEST_SYNCING,
    REQUEST_CONFIRMING,
    REQUEST_RUNNING,
    REQUEST_DONE,
    REQUEST_FAILED,
    REQUEST_ABANDONED, /* the writer has left; what was sent to the service goes on */
};

/*
 * The lines of one write. They run in turn, until one fails or the writer leaves. `state` is that
 * of requests[current], and `current` reaches the number of lines only as the batch ends.
 */
struct batch {
    struct place place;
    char **lines;
    struct ctl_request *requests; /* one for each line */
    char ***words;                /* likewise */
    guint count, current;
    enum request_state state;
    bool has_confirmed_name;
    struct waiter step;
    struct timer listing_timeout;
    struct waitlist done;
};

void ctl_append_verb(GString *out, const char *name, const char *usage, const char *summary) {
    g_autofree char *words = g_strjoin(" ", name, usage, NULL);
    g_string_append_printf(out, "# %s: %s\n", words, summary);
}

GBytes *ctl_text(const struct place *place) {
    GString *out = g_string_new(NULL);
    for (const struct verb *verb = place->entry->verbs; verb->name; verb++)
        ctl_append_verb(out, verb->name, verb->usage, verb->summary);
    return g_string_free_to_bytes(out);
}

static bool refuse_unknown(const struct verb *verbs, const char *word, struct fault *fault) {
    g_autoptr(GString) cure = g_string_new("the verbs are");
    for (const struct verb *verb = verbs; verb->name; verb++)
        g_string_append_printf(cure, "%s %s", verb == verbs ? "" : ",", verb->name);
    if (verbs == mount_verbs)
        g_string_append(cure, "; a sandbox's own ctl has the others");
    assert(cure->len < sizeof fault->cure);
    /* Anything but a plain word may be a secret that was meant for `env`. */
    size_t letters = strspn(word, G_CSET_a_2_z G_CSET_A_2_Z);
    if (word[letters] || letters > QUOTED_VERB_MAX)
        return fault_set(fault, EINVAL, cure->str, "the line does not begin with a verb");
    return fault_set(fault, EINVAL, cure->str, "`%s` is no verb here", word);
}

static void drop_comment(char **words) {
    while (*words && **words != '#')
        words++;
    for (; *words; words++)
        g_clear_pointer(words, g_free);
}

static bool check(struct ctl_request *request, char **words, struct fault *fault) {
    const struct verb *verbs = request->place->entry->verbs, *verb = verbs;
    while (verb->name && !g_str_equal(verb->name, words[0]))
        verb++;
    if (!verb->name)
        return refuse_unknown(verbs, words[0], fault);
    if (!verb->takes_hash)
        drop_comment(words);
    request->verb = verb;
    request->arguments = words + 1;
    guint count = g_strv_length(request->arguments);
    g_autofree char *usage = g_strjoin(" ", "write:", verb->name, verb->usage, NULL);
    if (count < verb->arguments_min)
        return fault_set(fault, EINVAL, usage, "`%s` lacks its argument", verb->name);
    if (count > verb->arguments_min && !verb->takes_more)
        return fault_set(fault, EINVAL, usage, "`%s` has too many words", verb->name);
    if (verb->max && !text_to_number(words[1], verb->min, verb->max, &request->number))
        return fault_set(fault, EINVAL, usage,
                         "`%s` takes a whole number from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT,
                         verb->name, verb->min, verb->max);
    return !verb->check || verb->check(request, fault);
}

/* The trace has the verb from our table, and never the user's text. */
static void set_state(struct batch *batch, enum request_state state, int code) {
    static const char *const names[] = {"queued",  "attaching",  "awaiting_start", "flushing",
                                        "syncing", "confirming", "running",        "done",
                                        "failed",  "abandoned"};
    assert(batch->current < batch->count);
    const struct verb *verb = batch->requests[batch->current].verb;
    const struct sandbox *sandbox = batch->place.sandbox;
    const struct session *session = place_session(&batch->place);
    batch->state = state;
    if (state == REQUEST_FAILED || !verb->is_typing)
        trace("ctl sandbox=%s job=%s verb=%s state=%s error=%s", sandbox ? sandbox->facts->id : "-",
              session ? text_of_id(session->id).text : "-", verb ? verb->name : "-", names[state],
              trace_errno(code));
}

static void destroy(struct batch *batch) {
    waiter_leave(&batch->step);
    timer_stop(&batch->listing_timeout);
    for (guint i = 0; i < batch->count; i++)
        g_strfreev(batch->words[i]);
    g_free(batch->words);
    g_strfreev(batch->lines);
    g_free(batch->requests);
    place_finish(&batch->place);
    g_free(batch);
}

static void on_deserted(struct waitlist *done) {
    struct batch *batch = CONTAINER_OF(done, struct batch, done);
    set_state(batch, REQUEST_ABANDONED, 0);
    destroy(batch);
}

static void finish(struct batch *batch, const struct fault *fault) {
    if (fault)
        set_state(batch, REQUEST_FAILED, fault->code);
    if (fault && waitlist_is_empty(&batch->done))
        place_report_late(&batch->place, fault);
    waitlist_wake(&batch->done, fault);
    destroy(batch);
}

bool ctl_always(const struct ctl_request *request G_GNUC_UNUSED) {
    return true;
}

bool ctl_check_signal(struct ctl_request *request, struct fault *fault) {
    const char *word = request->arguments[0];
    request->number = word ? ctl_signal_number(word) : SIGKILL;
    if (word && request->arguments[1])
        return fault_set(fault, EINVAL, "write: kill [SIGNAL]", "`kill` has too many words");
    return request->number >= 0 ||
           fault_set(fault, EINVAL, "write a name or a number, as in: kill TERM",
                     "that is no signal");
}

/* Begins the current request's next step, which ends in on_step. */
static void advance(struct batch *batch) {
    assert(batch->state < REQUEST_RUNNING);
    struct ctl_request *request = &batch->requests[batch->current];
    const struct verb *verb = request->verb;
    struct fault fault;
    /* The step may end the batch before it returns. */
    struct place place = place_copy(&batch->place);
    struct session *session = place_session(&place);
    if (verb->attaches && session_needs_attaching(session)) {
        set_state(batch, REQUEST_ATTACHING, 0);
        session_attach(session, &batch->step);
    } else if (verb->awaits_start && verb->awaits_start(request) &&
               session->state == SESSION_STARTING) {
        set_state(batch, REQUEST_AWAITING_START, 0);
        session_await_start(session, &batch->step);
    } else if (verb->syncs && batch->state < REQUEST_FLUSHING) {
        set_state(batch, REQUEST_FLUSHING, 0);
        changes_await(place.sandbox, &batch->step);
    } else if (batch->state == REQUEST_FLUSHING) {
        set_state(batch, REQUEST_SYNCING, 0);
        changes_sync(place.sandbox, &batch->step);
    } else if (verb->confirms_name && place.sandbox->has_open_channel &&
               !batch->has_confirmed_name) {
        batch->has_confirmed_name = true;
        set_state(batch, REQUEST_CONFIRMING, 0);
        sandbox_refresh(place.sandbox, FACTS_FRESH_MS, true, &batch->step);
    } else if (verb->confirms_name && batch->has_confirmed_name && !verb->check(request, &fault)) {
        finish(batch, &fault);
    } else {
        set_state(batch, REQUEST_RUNNING, 0);
        if (verb->run)
            verb->run(request, &batch->step);
        else
            batch->step.wake(&batch->step, verb->apply(request, &fault) ? NULL : &fault);
    }
    place_finish(&place);
}

static void on_step(struct waiter *step, const struct fault *fault) {
    struct batch *batch = CONTAINER_OF(step, struct batch, step);
    struct fault closing;
    if (!fault && batch->state == REQUEST_RUNNING) {
        set_state(batch, REQUEST_DONE, 0);
        batch->current++;
        batch->state = REQUEST_QUEUED;
    }
    if (fault || batch->current == batch->count)
        finish(batch, fault);
    else if (!account_is_open(batch->place.fs->account, &closing))
        finish(batch, &closing);
    else
        advance(batch);
}

/* NULL if the waiter has been told what is wrong. */
static struct batch *prepare(const struct place *place, struct waitlist *closed, const char *bytes,
                             size_t size, struct waiter *waiter) {
    struct fault fault;
    char **lines = ctl_lines(bytes, size, &fault);
    if (!lines) {
        waiter->wake(waiter, &fault);
        return NULL;
    }
    guint count = g_strv_length(lines);
    struct batch *batch = g_new(struct batch, 1);
    *batch = (struct batch){
        .place = place_copy(place),
        .lines = lines,
        .requests = g_new(struct ctl_request, count),
        .words = g_new0(char **, count),
        .count = count,
        .done.deserted = on_deserted,
    };
    waitlist_add(&batch->done, waiter);
    for (guint i = 0; i < count; i++) {
        batch->words[i] = ctl_words(lines[i]);
        char *text = g_strstrip(lines[i] + strlen(batch->words[i][0]));
        batch->requests[i] =
            (struct ctl_request){&batch->place, .text = text, .closed = closed, .is_first = i == 0};
        if (!check(&batch->requests[i], batch->words[i], &fault)) {
            batch->current = i;
            finish(batch, &fault);
            return NULL;
        }
    }
    return batch;
}

static void run(struct batch *batch) {
    const struct place *place = &batch->place;
    if (batch->count > 0 && !place->sandbox)
        error_log_clear_late(&place->fs->account->errors);
    else if (batch->count > 0)
        sandbox_clear_last_error(place->sandbox);
    batch->current = 0;
    batch->step.wake = on_step;
    on_step(&batch->step, NULL);
}

static void write_lines(struct handle *handle, const char *bytes, size_t size,
                        struct waiter *waiter) {
    struct batch *batch = prepare(&handle->place, &handle->closed, bytes, size, waiter);
    if (batch)
        run(batch);
}

static bool is_repeated(const struct batch *batch, const struct ctl_request *request) {
    for (const struct ctl_request *earlier = batch->requests; earlier < request; earlier++) {
        if (earlier->verb == request->verb && request->verb->makes_name &&
            g_str_equal(earlier->arguments[0], request->arguments[0]))
            return true;
    }
    return false;
}

/* If it fails, the request that is to blame is the current one. */
static bool precheck(struct batch *batch, struct fault *fault) {
    for (guint i = 0; i < batch->count; i++) {
        const struct ctl_request *request = &batch->requests[i];
        batch->current = i;
        if (request->verb->precheck && !request->verb->precheck(request, fault))
            return false;
        if (is_repeated(batch, request))
            return fault_set(fault, EEXIST, "write each name once", "`%s %s` comes twice",
                             request->verb->name, request->arguments[0]);
    }
    return true;
}

/* Waits for a batch in a rename's place, so that we can tell whether the batch has ended at once.
 */
struct relay {
    struct waiter waiter;
    struct waiter *rename;
};

static void pass_on(struct waiter *waiter, const struct fault *fault) {
    struct waiter *rename = CONTAINER_OF(waiter, struct relay, waiter)->rename;
    rename->wake(rename, fault);
}

static void run_for_rename(void *context) {
    struct batch *batch = context;
    struct fault fault;
    waiter_leave(&batch->step);
    timer_stop(&batch->listing_timeout);
    if (!precheck(batch, &fault)) {
        finish(batch, &fault);
        return;
    }
    struct relay relay = {.waiter.wake = pass_on,
                          .rename = g_queue_peek_head(&batch->done.waiters)};
    waitlist_add(&batch->done, &relay.waiter);
    waiter_leave(relay.rename);
    run(batch);
    /* What needs the service goes on after the rename, and reports to `errors` and `status`. */
    if (relay.waiter.list)
        waitlist_wake(relay.waiter.list, NULL);
}

static void on_listed(struct waiter *step, const struct fault *fault G_GNUC_UNUSED) {
    run_for_rename(CONTAINER_OF(step, struct batch, step));
}

static void replace(const struct place *place, GBytes *content, struct waiter *waiter) {
    struct batch *batch =
        prepare(place, NULL, g_bytes_get_data(content, NULL), g_bytes_get_size(content), waiter);
    struct fault fault;
    if (batch && precheck(batch, &fault)) {
        run_for_rename(batch);
    } else if (batch) {
        /* Another client may have just freed the name, or resumed the sandbox. */
        batch->step.wake = on_listed;
        timer_start(&batch->listing_timeout, LISTING_TIMEOUT_MS, run_for_rename, batch);
        account_refresh(place->fs->account, 0, true, &batch->step);
    }
}

const struct sink ctl_sink = {.write = write_lines, .replace = replace, .waits_for_sandbox = true};
