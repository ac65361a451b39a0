#include "miosafs/fs/ctl.h"

#include "miosafs/base/text.h"
#include "miosafs/core/guest/changes.h"
#include "miosafs/fs/ctl_syntax.h"
#include "miosafs/fs/handle.h"

#include <errno.h>
#include <string.h>

#define QUOTED_VERB_MAX 16
/* How long a rename waits for the listing, before it believes an older one. */
#define SECOND_LOOK_MS 1000

/* The lines of one write. They run in turn, until one fails or the writer leaves. */
struct batch {
    struct place place;
    GPtrArray *lines;
    GArray *orders;
    guint next;
    bool has_confirmed_name;
    enum {
        SYNC_IS_DUE,
        SYNC_AWAITS_CHANGES,
        SYNC_HAS_BEGUN,
    } sync; /* for the next order */
    struct waiter step;
    struct timer second_look;
    struct waitlist done;
};

GBytes *ctl_text(const struct place *place) {
    GString *out = g_string_new(NULL);
    for (const struct verb *verb = place->entry->verbs; verb->name; verb++) {
        g_autofree char *usage = g_strjoin(" ", verb->name, verb->usage, NULL);
        g_string_append_printf(out, "# %s: %s\n", usage, verb->summary);
    }
    return g_string_free_to_bytes(out);
}

static bool refuse_unknown(const struct verb *verbs, const char *word, struct fault *fault) {
    g_autoptr(GString) cure = g_string_new("the verbs are");
    for (const struct verb *verb = verbs; verb->name; verb++)
        g_string_append_printf(cure, "%s %s", verb == verbs ? "" : ",", verb->name);
    if (verbs == mount_verbs)
        g_string_append(cure, "; a sandbox's own ctl has the others");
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

static bool check(const struct place *place, char **words, struct order *order,
                  struct fault *fault) {
    const struct verb *verb = place->entry->verbs;
    while (verb->name && !g_str_equal(verb->name, words[0]))
        verb++;
    if (!verb->name)
        return refuse_unknown(place->entry->verbs, words[0], fault);
    if (!verb->takes_hash)
        drop_comment(words);
    *order = (struct order){.verb = verb, .arguments = words + 1};
    guint count = g_strv_length(order->arguments);
    g_autofree char *usage = g_strjoin(" ", "write:", verb->name, verb->usage, NULL);
    if (count < verb->arguments_min)
        return fault_set(fault, EINVAL, usage, "`%s` lacks its argument", verb->name);
    if (count > verb->arguments_min && !verb->takes_more)
        return fault_set(fault, EINVAL, usage, "`%s` has too many words", verb->name);
    if (verb->max && !text_to_number(words[1], verb->min, verb->max, &order->number))
        return fault_set(fault, EINVAL, usage,
                         "`%s` takes a whole number from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT,
                         verb->name, verb->min, verb->max);
    return !verb->check || verb->check(place, order, fault);
}

static void destroy(struct batch *batch) {
    waiter_leave(&batch->step);
    timer_stop(&batch->second_look);
    g_ptr_array_unref(batch->lines);
    g_array_unref(batch->orders);
    place_finish(&batch->place);
    g_free(batch);
}

static void on_deserted(struct waitlist *done) {
    destroy(CONTAINER_OF(done, struct batch, done));
}

bool ctl_always(const struct order *order G_GNUC_UNUSED) {
    return true;
}

static void run_order(struct batch *batch) {
    struct order *order = &g_array_index(batch->orders, struct order, batch->next);
    const struct verb *verb = order->verb;
    struct fault fault;
    /* The verb may end the batch before it returns. */
    struct place place = place_copy(&batch->place);
    struct session *session = place_session(&place);
    if (verb->attaches && session_needs_attaching(session)) {
        session_attach(session, &batch->step);
    } else if (verb->awaits_start && verb->awaits_start(order) &&
               session->state == SESSION_STARTING) {
        session_await_start(session, &batch->step);
    } else if (verb->syncs && batch->sync == SYNC_IS_DUE) {
        batch->sync = SYNC_AWAITS_CHANGES;
        changes_await(place.sandbox, &batch->step);
    } else if (verb->syncs && batch->sync == SYNC_AWAITS_CHANGES) {
        batch->sync = SYNC_HAS_BEGUN;
        changes_sync(place.sandbox, &batch->step);
    } else if (verb->confirms_name && place.sandbox->has_open_channel &&
               !batch->has_confirmed_name) {
        batch->has_confirmed_name = true;
        sandbox_refresh(place.sandbox, FACTS_FRESH_MS, true, &batch->step);
    } else if (verb->confirms_name && batch->has_confirmed_name &&
               !verb->check(&place, order, &fault)) {
        batch->step.wake(&batch->step, &fault);
    } else {
        batch->next++;
        batch->sync = SYNC_IS_DUE;
        verb->run(&place, order, &batch->step);
    }
    place_finish(&place);
}

static void run_next(struct waiter *step, const struct fault *fault) {
    struct batch *batch = CONTAINER_OF(step, struct batch, step);
    bool has_more = !fault && batch->next < batch->orders->len;
    struct fault closing;
    if (has_more && !account_is_open(batch->place.fs->account, &closing)) {
        fault = &closing;
    } else if (has_more) {
        run_order(batch);
        return;
    }
    if (fault && waitlist_is_empty(&batch->done))
        place_report_late(&batch->place, fault);
    waitlist_wake(&batch->done, fault);
    destroy(batch);
}

/* NULL if the waiter has been told what is wrong. */
static struct batch *prepare(const struct place *place, const char *bytes, size_t size,
                             struct waiter *waiter) {
    struct fault fault;
    GPtrArray *lines = ctl_split(bytes, size, &fault);
    if (!lines) {
        waiter->wake(waiter, &fault);
        return NULL;
    }
    struct batch *batch = g_new(struct batch, 1);
    *batch = (struct batch){
        .place = place_copy(place),
        .lines = lines,
        .orders = g_array_new(FALSE, FALSE, sizeof(struct order)),
        .done.deserted = on_deserted,
    };
    waitlist_add(&batch->done, waiter);
    g_array_set_size(batch->orders, lines->len);
    for (guint i = 0; i < lines->len; i++) {
        struct order *order = &g_array_index(batch->orders, struct order, i);
        if (!check(place, lines->pdata[i], order, &fault)) {
            run_next(&batch->step, &fault);
            return NULL;
        }
        order->is_first = i == 0;
    }
    return batch;
}

static void run(struct batch *batch) {
    const struct place *place = &batch->place;
    if (batch->orders->len > 0 && !place->sandbox)
        error_log_clear_late(&place->fs->account->errors);
    else if (batch->orders->len > 0)
        sandbox_clear_last_error(place->sandbox);
    batch->step.wake = run_next;
    run_next(&batch->step, NULL);
}

static void write_lines(struct handle *handle, const char *bytes, size_t size,
                        struct waiter *waiter) {
    struct batch *batch = prepare(&handle->place, bytes, size, waiter);
    if (batch)
        run(batch);
}

static bool is_repeated(const struct batch *batch, const struct order *order) {
    for (const struct order *earlier = (void *)batch->orders->data; earlier < order; earlier++) {
        if (earlier->verb == order->verb && order->verb->makes_name &&
            g_str_equal(earlier->arguments[0], order->arguments[0]))
            return true;
    }
    return false;
}

static bool foresee(const struct batch *batch, struct fault *fault) {
    for (guint i = 0; i < batch->orders->len; i++) {
        const struct order *order = &g_array_index(batch->orders, struct order, i);
        if (order->verb->foresee && !order->verb->foresee(&batch->place, order, fault))
            return false;
        if (is_repeated(batch, order))
            return fault_set(fault, EEXIST, "write each name once", "`%s %s` comes twice",
                             order->verb->name, order->arguments[0]);
    }
    return true;
}

/* Stands between a rename and its batch, to learn whether the batch has ended at once. */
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
    timer_stop(&batch->second_look);
    if (!foresee(batch, &fault)) {
        run_next(&batch->step, &fault);
        return;
    }
    struct relay relay = {.waiter.wake = pass_on,
                          .rename = g_queue_peek_head(&batch->done.waiters)};
    waitlist_add(&batch->done, &relay.waiter);
    waiter_leave(relay.rename);
    run(batch);
    /* What needs the service goes on alone, and reports to `errors` and `status`. */
    if (relay.waiter.list)
        waitlist_wake(relay.waiter.list, NULL);
}

static void on_listed(struct waiter *step, const struct fault *fault G_GNUC_UNUSED) {
    run_for_rename(CONTAINER_OF(step, struct batch, step));
}

static void replace(const struct place *place, GBytes *content, struct waiter *waiter) {
    struct batch *batch =
        prepare(place, g_bytes_get_data(content, NULL), g_bytes_get_size(content), waiter);
    struct fault fault;
    if (batch && foresee(batch, &fault)) {
        run_for_rename(batch);
    } else if (batch) {
        /* Another client may have just freed the name, or resumed the sandbox. */
        batch->step.wake = on_listed;
        timer_start(&batch->second_look, SECOND_LOOK_MS, run_for_rename, batch);
        account_refresh(place->fs->account, 0, true, &batch->step);
    }
}

const struct sink ctl_sink = {.write = write_lines, .replace = replace};
