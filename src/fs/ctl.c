#include "miosafs/fs/ctl.h"

#include "miosafs/base/text.h"
#include "miosafs/fs/ctl_syntax.h"
#include "miosafs/fs/handle.h"

#include <errno.h>
#include <string.h>

#define QUOTED_VERB_MAX 16

/* The lines of one write. They run in turn, until one fails or the writer leaves. */
struct batch {
    struct place place;
    GPtrArray *lines;
    GArray *orders;
    guint next;
    struct waiter step;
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
    g_ptr_array_unref(batch->lines);
    g_array_unref(batch->orders);
    place_finish(&batch->place);
    g_free(batch);
}

static void on_deserted(struct waitlist *done) {
    destroy(CONTAINER_OF(done, struct batch, done));
}

static void run_next(struct waiter *step, const struct fault *fault) {
    struct batch *batch = CONTAINER_OF(step, struct batch, step);
    bool has_more = !fault && batch->next < batch->orders->len;
    struct fault closing;
    if (has_more && !account_is_open(batch->place.fs->account, &closing)) {
        fault = &closing;
    } else if (has_more) {
        const struct order *order = &g_array_index(batch->orders, struct order, batch->next++);
        /* The verb may end the batch before it returns. */
        struct place place = place_copy(&batch->place);
        order->verb->run(&place, order, step);
        place_finish(&place);
        return;
    }
    if (fault && waitlist_is_empty(&batch->done))
        place_report(&batch->place, NULL, fault);
    waitlist_wake(&batch->done, fault);
    destroy(batch);
}

static void start(const struct place *place, const char *bytes, size_t size,
                  struct waiter *waiter) {
    struct fault fault;
    GPtrArray *lines = ctl_split(bytes, size, &fault);
    if (!lines) {
        waiter->wake(waiter, &fault);
        return;
    }
    struct batch *batch = g_new(struct batch, 1);
    *batch = (struct batch){
        .place = place_copy(place),
        .lines = lines,
        .orders = g_array_new(FALSE, FALSE, sizeof(struct order)),
        .step.wake = run_next,
        .done.deserted = on_deserted,
    };
    waitlist_add(&batch->done, waiter);
    g_array_set_size(batch->orders, lines->len);
    bool is_sound = true;
    for (guint i = 0; is_sound && i < lines->len; i++)
        is_sound =
            check(place, lines->pdata[i], &g_array_index(batch->orders, struct order, i), &fault);
    run_next(&batch->step, is_sound ? NULL : &fault);
}

static void write_lines(struct handle *handle, const char *bytes, size_t size,
                        struct waiter *waiter) {
    start(&handle->place, bytes, size, waiter);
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

static void replace(const struct place *place, GBytes *content, struct waiter *waiter) {
    struct relay relay = {.waiter.wake = pass_on, .rename = waiter};
    start(place, g_bytes_get_data(content, NULL), g_bytes_get_size(content), &relay.waiter);
    /* What needs the service goes on alone, and reports to `errors`. */
    if (relay.waiter.list)
        waitlist_wake(relay.waiter.list, NULL);
}

const struct sink ctl_sink = {.write = write_lines, .replace = replace};
