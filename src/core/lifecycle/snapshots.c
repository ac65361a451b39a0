/* snapshot, unsnapshot and restore. A snapshot's name tells whether a lost request has made it. */
#include "edit.h"
#include "miosafs/base/text.h"

#include <errno.h>

#define QUEUE "snapshots"
/* Later than this, the same line asks for the state of a new moment. */
#define REPEAT_MS (5 * 60 * 1000)
/* The same, once it is known to be ready. */
#define READY_REPEAT_MS 10000

/* A sandbox's part: the latest snapshot whose outcome its writer has not learnt. */
struct unsettled_snapshot {
    char name[256];
    bool is_unnamed;
    int64_t sent_at, expires_at;
};

static struct unsettled_snapshot *unsettled_of(struct sandbox *sandbox) {
    return part_get_zeroed(&sandbox->parts, "snapshot", sizeof(struct unsettled_snapshot));
}

static bool is_unusable(const struct api_snapshot *snapshot) {
    return g_str_equal(snapshot->state, "failed") || g_str_equal(snapshot->state, "quarantined");
}

static bool is_pending(const struct api_snapshot *snapshot) {
    return g_str_equal(snapshot->state, "creating") || g_str_equal(snapshot->state, "uploading");
}

/* By id, or else by name, where an unusable one counts only if it is alone. */
static const struct api_snapshot *find(const GArray *rows, const char *word, unsigned *count) {
    const struct api_snapshot *found = NULL;
    *count = 0;
    for (guint i = 0; *word && i < rows->len; i++) {
        const struct api_snapshot *row = &g_array_index(rows, struct api_snapshot, i);
        if (g_str_equal(row->id, word)) {
            *count = 1;
            return row;
        }
        if (g_str_equal(row->name, word) && (!found || !is_unusable(row)))
            found = row;
        *count += g_str_equal(row->name, word) && !is_unusable(row);
    }
    return found;
}

static const struct api_snapshot *find_or_end(struct lifecycle_verb *verb, const GArray *rows) {
    const char *word = verb->edit.arguments.words[0];
    struct fault fault;
    unsigned count;
    const struct api_snapshot *found = find(rows, word, &count);
    if (found && count <= 1)
        return found;
    if (found)
        fault_set(&fault, EINVAL, "give its id", "%u snapshots are called %s", count, word);
    else
        fault_set(&fault, ENOENT, "read `snapshots`", "there is no snapshot %s", word);
    verb_end(verb, &fault);
    return NULL;
}

static void list(struct lifecycle_verb *verb, verb_answer_fn *listed) {
    verb->call = api_list_snapshots(verb->api, verb->id, edit_read(verb, listed));
}

static void end_as_unusable(struct lifecycle_verb *verb, const struct api_snapshot *snapshot) {
    struct fault fault;
    fault_set(&fault, EIO, "take another", "the snapshot's state is %s", snapshot->state);
    verb_end(verb, &fault);
}

static void await_ready(struct lifecycle_verb *verb);

static void on_listed_after_taking(struct lifecycle_verb *verb, struct api_result *result) {
    unsigned count;
    const struct api_snapshot *made = find(
        result->rows, *verb->edit.subject_id ? verb->edit.subject_id : verb->edit.subject, &count);
    if (!made || (count == 0 && verb->refusal.code)) {
        edit_verify_again(verb, await_ready, "the service does not list the snapshot");
    } else if (is_pending(made)) {
        verb_back_off(verb, await_ready);
    } else {
        /* An interrupted writer may yet come back. */
        bool is_unheard = !is_unusable(made) && waitlist_is_empty(&verb->done);
        unsettled_of(verb->sandbox)->expires_at = is_unheard ? clock_ms() + READY_REPEAT_MS : 0;
        if (is_unusable(made)) {
            end_as_unusable(verb, made);
            return;
        }
        note_what_is_copied(verb->sandbox, "snapshot", verb->edit.subject);
        verb_end(verb, NULL);
    }
}

static void await_ready(struct lifecycle_verb *verb) {
    list(verb, on_listed_after_taking);
}

static void on_taken(struct lifecycle_verb *verb, struct api_result *result) {
    if (!result->fault && result->rows->len == 1)
        g_strlcpy(verb->edit.subject_id, g_array_index(result->rows, struct api_snapshot, 0).id,
                  sizeof verb->edit.subject_id);
    await_ready(verb);
}

static void take(struct lifecycle_verb *verb) {
    struct unsettled_snapshot *unsettled = unsettled_of(verb->sandbox);
    g_strlcpy(unsettled->name, verb->edit.subject, sizeof unsettled->name);
    unsettled->is_unnamed = !verb->edit.arguments.words[0];
    remember_snapshots(verb->sandbox, true);
    unsettled->sent_at = clock_ms();
    unsettled->expires_at = unsettled->sent_at + REPEAT_MS;
    verb->call = api_create_snapshot(verb->api, verb->id, verb->edit.subject, verb->edit.key,
                                     edit_request(verb, on_taken));
}

static void name_after_time(struct lifecycle_verb *verb, const GArray *rows) {
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y%m%d-%H%M%S");
    g_strlcpy(verb->edit.subject, time, sizeof verb->edit.subject);
    for (unsigned number = 2; find(rows, verb->edit.subject, &(unsigned){0}); number++)
        g_snprintf(verb->edit.subject, sizeof verb->edit.subject, "%s-%u", time, number);
}

static void note_repeat(struct lifecycle_verb *verb) {
    struct fault note;
    fault_set(&note, 0, "write the line again for a new one",
              "the snapshot %.200s, which this line began %d s ago, is taken up",
              verb->edit.subject,
              (int)((clock_ms() - unsettled_of(verb->sandbox)->sent_at) / 1000));
    sandbox_report(verb->sandbox, "ctl", &note);
}

static void on_listed_before_taking(struct lifecycle_verb *verb, struct api_result *result) {
    const struct unsettled_snapshot *unsettled = unsettled_of(verb->sandbox);
    const char *name = verb->edit.arguments.words[0];
    remember_snapshots(verb->sandbox, result->rows->len > 0);
    bool is_repeat = clock_ms() < unsettled->expires_at &&
                     (name ? g_str_equal(name, unsettled->name) : unsettled->is_unnamed);
    if (name || is_repeat)
        g_strlcpy(verb->edit.subject, is_repeat ? unsettled->name : name,
                  sizeof verb->edit.subject);
    else
        name_after_time(verb, result->rows);
    unsigned count;
    const struct api_snapshot *old = find(result->rows, verb->edit.subject, &count);
    struct fault fault;
    fault_set(&fault, EEXIST, "choose another name, or unsnapshot it", "a snapshot named %s exists",
              verb->edit.subject);
    if (count > 0 && is_repeat)
        note_repeat(verb);
    if (count == 0)
        edit_if_running(verb, take);
    else if (is_repeat || is_pending(old))
        on_listed_after_taking(verb, result);
    else
        verb_end(verb, &fault);
}

static void begin_taking(struct lifecycle_verb *verb) {
    list(verb, on_listed_before_taking);
}

void lifecycle_snapshot(struct sandbox *sandbox, const char *name, struct waiter *waiter) {
    edit_start(sandbox, &(struct edit_arguments){"snapshot", begin_taking, QUEUE, .words = {name}},
               waiter);
}

static void begin_removing(struct lifecycle_verb *verb);

static void on_removed(struct lifecycle_verb *verb, struct api_result *result G_GNUC_UNUSED) {
    begin_removing(verb);
}

static void on_listed_for_removing(struct lifecycle_verb *verb, struct api_result *result) {
    const struct api_snapshot *snapshot;
    remember_snapshots(verb->sandbox, result->rows->len > 0);
    if (verb->state >= VERB_SENT && find(result->rows, verb->edit.subject_id, &(unsigned){0})) {
        edit_verify_again(verb, begin_removing, "the service still lists the snapshot");
    } else if (verb->state >= VERB_SENT) {
        verb_end(verb, NULL);
    } else if ((snapshot = find_or_end(verb, result->rows))) {
        g_strlcpy(verb->edit.subject_id, snapshot->id, sizeof verb->edit.subject_id);
        verb->call =
            api_delete_snapshot(verb->api, verb->id, snapshot->id, edit_request(verb, on_removed));
    }
}

static void begin_removing(struct lifecycle_verb *verb) {
    list(verb, on_listed_for_removing);
}

void lifecycle_unsnapshot(struct sandbox *sandbox, const char *snapshot, struct waiter *waiter) {
    edit_start(sandbox,
               &(struct edit_arguments){"unsnapshot", begin_removing, QUEUE, .words = {snapshot}},
               waiter);
}

static void begin_restoring(struct lifecycle_verb *verb);

/* The create takes over its writer, as it has its own deadline and its own rules for a repeat. */
static void on_listed_for_restoring(struct lifecycle_verb *verb, struct api_result *result) {
    remember_snapshots(verb->sandbox, result->rows->len > 0);
    const struct api_snapshot *snapshot = find_or_end(verb, result->rows);
    if (snapshot && is_pending(snapshot)) {
        verb_back_off(verb, begin_restoring);
    } else if (snapshot && is_unusable(snapshot)) {
        end_as_unusable(verb, snapshot);
    } else if (snapshot) {
        struct api_blueprint blueprint = {verb->edit.arguments.words[1],
                                          .snapshot_id = snapshot->id, .timeout_sec = -1,
                                          .persistent = -1};
        struct waiter *writer = g_queue_peek_head(&verb->done.waiters);
        verb->done.deserted = NULL;
        waiter_leave(writer);
        lifecycle_create(verb->account, &blueprint, verb->sandbox, writer);
        verb_end(verb, NULL);
    }
}

static void begin_restoring(struct lifecycle_verb *verb) {
    list(verb, on_listed_for_restoring);
}

void lifecycle_restore(struct sandbox *sandbox, const char *snapshot, const char *name,
                       struct waiter *waiter) {
    edit_start(
        sandbox,
        &(struct edit_arguments){"restore", begin_restoring, QUEUE, .words = {snapshot, name}},
        waiter);
}

struct snapshot_query {
    struct sandbox *sandbox;
    struct waitlist listed;
};

static void append_time(GString *out, const char *text) {
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);
    text_append_cell(out, time ? text_of_time(g_date_time_to_unix(time)).text : NULL);
}

static GBytes *table_text(const GArray *rows) {
    GString *out = g_string_new("name\tid\tstate\tcreated_at\texpires_at\n");
    for (guint i = 0; rows && i < rows->len; i++) {
        const struct api_snapshot *row = &g_array_index(rows, struct api_snapshot, i);
        text_append_cell(out, row->name);
        text_append_cell(out, row->id);
        text_append_cell(out, row->state);
        append_time(out, row->created_at);
        append_time(out, row->expires_at);
        g_string_append_c(out, '\n');
    }
    return g_string_free_to_bytes(out);
}

static void on_listed_for_reading(void *context, struct api_result *result) {
    g_autofree struct snapshot_query *query = context;
    /* A runtime without snapshots may find the request itself wrong. */
    bool has_none =
        result->fault && (api_result_is_unsupported(result) || result->fault->code == EINVAL);
    g_autoptr(GBytes) text = table_text(result->fault ? NULL : result->rows);
    if (!result->fault)
        remember_snapshots(query->sandbox, result->rows->len > 0);
    if (has_none) {
        struct fault note = *result->fault;
        note.code = 0;
        sandbox_report(query->sandbox, "snapshots", &note);
    }
    if (result->fault && !has_none)
        waitlist_wake(&query->listed, result->fault);
    else
        waitlist_give(&query->listed, text);
    sandbox_unref(query->sandbox);
}

void lifecycle_list_snapshots(struct sandbox *sandbox, struct bytes_waiter *waiter) {
    struct snapshot_query *query = g_new0(struct snapshot_query, 1);
    query->sandbox = sandbox_ref(sandbox);
    waitlist_add(&query->listed, &waiter->waiter);
    api_list_snapshots(sandbox->account->api, sandbox->facts->id,
                       &(struct api_terms){.done = on_listed_for_reading, .context = query});
}
