/* snapshot, unsnapshot and restore. A snapshot's name tells whether a lost request has made it. */
#include "errand.h"
#include "miosafs/base/text.h"
#include "notes.h"

#include <errno.h>

#define LANE "snapshots"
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

static void *create_unsettled(void *sandbox G_GNUC_UNUSED) {
    return g_new0(struct unsettled_snapshot, 1);
}

static struct unsettled_snapshot *unsettled_of(struct sandbox *sandbox) {
    static const struct part_kind kind = {"snapshot", create_unsettled, g_free};
    return part_get(&sandbox->parts, &kind, sandbox);
}

static bool is_spoilt(const struct api_snapshot *snapshot) {
    return g_str_equal(snapshot->state, "failed") || g_str_equal(snapshot->state, "quarantined");
}

static bool is_in_the_making(const struct api_snapshot *snapshot) {
    return g_str_equal(snapshot->state, "creating") || g_str_equal(snapshot->state, "uploading");
}

/* By id, or else by name, where a spoilt one counts only if it is alone. */
static const struct api_snapshot *find(const GArray *rows, const char *word, unsigned *count) {
    const struct api_snapshot *found = NULL;
    *count = 0;
    for (guint i = 0; *word && i < rows->len; i++) {
        const struct api_snapshot *row = &g_array_index(rows, struct api_snapshot, i);
        if (g_str_equal(row->id, word)) {
            *count = 1;
            return row;
        }
        if (g_str_equal(row->name, word) && (!found || !is_spoilt(row)))
            found = row;
        *count += g_str_equal(row->name, word) && !is_spoilt(row);
    }
    return found;
}

static const struct api_snapshot *find_meant(struct errand *errand, const GArray *rows) {
    const char *word = errand->order.words[0];
    struct fault fault;
    unsigned count;
    const struct api_snapshot *found = find(rows, word, &count);
    if (found && count <= 1)
        return found;
    if (found)
        fault_set(&fault, EINVAL, "give its id", "%u snapshots are called %s", count, word);
    else
        fault_set(&fault, ENOENT, "read `snapshots`", "there is no snapshot %s", word);
    errand_end(errand, &fault);
    return NULL;
}

static void list(struct errand *errand, errand_answer *listed) {
    errand->call = api_list_snapshots(errand->api, errand->id, errand_look(errand, listed));
}

static void end_as_spoilt(struct errand *errand, const struct api_snapshot *snapshot) {
    struct fault fault;
    fault_set(&fault, EIO, "take another", "the snapshot's state is %s", snapshot->state);
    errand_end(errand, &fault);
}

static void await_ready(struct errand *errand);

static void on_listed_after_taking(struct errand *errand, struct api_result *result) {
    unsigned count;
    const struct api_snapshot *made =
        find(result->rows, *errand->subject_id ? errand->subject_id : errand->subject, &count);
    if (!made || (count == 0 && errand->refusal.code)) {
        errand_doubt(errand, await_ready, "the service does not list the snapshot");
    } else if (is_in_the_making(made)) {
        errand_later(errand, await_ready);
    } else {
        /* An interrupted writer may yet come back. */
        bool is_unheard = !is_spoilt(made) && waitlist_is_empty(&errand->done);
        unsettled_of(errand->sandbox)->expires_at = is_unheard ? clock_ms() + READY_REPEAT_MS : 0;
        if (is_spoilt(made)) {
            end_as_spoilt(errand, made);
            return;
        }
        note_what_is_copied(errand->sandbox, "snapshot", errand->subject);
        errand_end(errand, NULL);
    }
}

static void await_ready(struct errand *errand) {
    list(errand, on_listed_after_taking);
}

static void on_taken(struct errand *errand, struct api_result *result) {
    if (!result->fault && result->rows->len == 1)
        g_strlcpy(errand->subject_id, g_array_index(result->rows, struct api_snapshot, 0).id,
                  sizeof errand->subject_id);
    await_ready(errand);
}

static void take(struct errand *errand) {
    struct unsettled_snapshot *unsettled = unsettled_of(errand->sandbox);
    g_strlcpy(unsettled->name, errand->subject, sizeof unsettled->name);
    unsettled->is_unnamed = !errand->order.words[0];
    remember_snapshots(errand->sandbox, true);
    unsettled->sent_at = clock_ms();
    unsettled->expires_at = unsettled->sent_at + REPEAT_MS;
    errand->call = api_create_snapshot(errand->api, errand->id, errand->subject, errand->key,
                                       errand_change(errand, on_taken));
}

static void name_after_time(struct errand *errand, const GArray *rows) {
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y%m%d-%H%M%S");
    g_strlcpy(errand->subject, time, sizeof errand->subject);
    for (unsigned number = 2; find(rows, errand->subject, &(unsigned){0}); number++)
        g_snprintf(errand->subject, sizeof errand->subject, "%s-%u", time, number);
}

static void note_repeat(struct errand *errand) {
    struct fault note;
    fault_set(&note, 0, "write the line again for a new one",
              "the snapshot %.200s, which this line began %d s ago, is taken up", errand->subject,
              (int)((clock_ms() - unsettled_of(errand->sandbox)->sent_at) / 1000));
    sandbox_report(errand->sandbox, "ctl", &note);
}

static void on_listed_before_taking(struct errand *errand, struct api_result *result) {
    const struct unsettled_snapshot *unsettled = unsettled_of(errand->sandbox);
    const char *name = errand->order.words[0];
    remember_snapshots(errand->sandbox, result->rows->len > 0);
    bool is_repeat = clock_ms() < unsettled->expires_at &&
                     (name ? g_str_equal(name, unsettled->name) : unsettled->is_unnamed);
    if (name || is_repeat)
        g_strlcpy(errand->subject, is_repeat ? unsettled->name : name, sizeof errand->subject);
    else
        name_after_time(errand, result->rows);
    unsigned count;
    const struct api_snapshot *old = find(result->rows, errand->subject, &count);
    struct fault fault;
    fault_set(&fault, EEXIST, "choose another name, or unsnapshot it", "a snapshot named %s exists",
              errand->subject);
    if (count > 0 && is_repeat)
        note_repeat(errand);
    if (count == 0)
        errand_if_running(errand, take);
    else if (is_repeat || is_in_the_making(old))
        on_listed_after_taking(errand, result);
    else
        errand_end(errand, &fault);
}

static void begin_taking(struct errand *errand) {
    list(errand, on_listed_before_taking);
}

void lifecycle_snapshot(struct sandbox *sandbox, const char *name, struct waiter *waiter) {
    errand_start(sandbox, &(struct errand_order){begin_taking, LANE, .words = {name}}, waiter);
}

static void begin_removing(struct errand *errand);

static void on_removed(struct errand *errand, struct api_result *result G_GNUC_UNUSED) {
    begin_removing(errand);
}

static void on_listed_for_removing(struct errand *errand, struct api_result *result) {
    const struct api_snapshot *snapshot;
    remember_snapshots(errand->sandbox, result->rows->len > 0);
    if (errand->sends > 0 && find(result->rows, errand->subject_id, &(unsigned){0})) {
        errand_doubt(errand, begin_removing, "the service still lists the snapshot");
    } else if (errand->sends > 0) {
        errand_end(errand, NULL);
    } else if ((snapshot = find_meant(errand, result->rows))) {
        g_strlcpy(errand->subject_id, snapshot->id, sizeof errand->subject_id);
        errand->call = api_delete_snapshot(errand->api, errand->id, snapshot->id,
                                           errand_change(errand, on_removed));
    }
}

static void begin_removing(struct errand *errand) {
    list(errand, on_listed_for_removing);
}

void lifecycle_unsnapshot(struct sandbox *sandbox, const char *snapshot, struct waiter *waiter) {
    errand_start(sandbox, &(struct errand_order){begin_removing, LANE, .words = {snapshot}},
                 waiter);
}

static void begin_restoring(struct errand *errand);

/* The create takes over its writer, as it has its own deadline and its own rules for a repeat. */
static void on_listed_for_restoring(struct errand *errand, struct api_result *result) {
    remember_snapshots(errand->sandbox, result->rows->len > 0);
    const struct api_snapshot *snapshot = find_meant(errand, result->rows);
    if (snapshot && is_in_the_making(snapshot)) {
        errand_later(errand, begin_restoring);
    } else if (snapshot && is_spoilt(snapshot)) {
        end_as_spoilt(errand, snapshot);
    } else if (snapshot) {
        struct api_blueprint blueprint = {errand->order.words[1], .snapshot_id = snapshot->id,
                                          .timeout_sec = -1, .persistent = -1};
        struct waiter *writer = g_queue_peek_head(&errand->done.waiters);
        errand->done.deserted = NULL;
        waiter_leave(writer);
        lifecycle_create(errand->sandbox->account, &blueprint, errand->sandbox, writer);
        errand_end(errand, NULL);
    }
}

static void begin_restoring(struct errand *errand) {
    list(errand, on_listed_for_restoring);
}

void lifecycle_restore(struct sandbox *sandbox, const char *snapshot, const char *name,
                       struct waiter *waiter) {
    errand_start(sandbox, &(struct errand_order){begin_restoring, LANE, .words = {snapshot, name}},
                 waiter);
}

struct snapshot_inquiry {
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
    g_autofree struct snapshot_inquiry *inquiry = context;
    /* A runtime without snapshots may find the request itself wrong. */
    bool has_none =
        result->fault && (api_result_is_unsupported(result) || result->fault->code == EINVAL);
    g_autoptr(GBytes) text = table_text(result->fault ? NULL : result->rows);
    if (!result->fault)
        remember_snapshots(inquiry->sandbox, result->rows->len > 0);
    if (has_none) {
        struct fault note = *result->fault;
        note.code = 0;
        sandbox_report(inquiry->sandbox, "snapshots", &note);
    }
    if (result->fault && !has_none)
        waitlist_wake(&inquiry->listed, result->fault);
    else
        waitlist_give(&inquiry->listed, text);
    sandbox_unref(inquiry->sandbox);
}

void lifecycle_list_snapshots(struct sandbox *sandbox, struct bytes_waiter *waiter) {
    struct snapshot_inquiry *inquiry = g_new0(struct snapshot_inquiry, 1);
    inquiry->sandbox = sandbox_ref(sandbox);
    waitlist_add(&inquiry->listed, &waiter->waiter);
    api_list_snapshots(sandbox->account->api, sandbox->facts->id,
                       &(struct api_terms){.done = on_listed_for_reading, .context = inquiry});
}
