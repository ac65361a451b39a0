#include "miosafs/core/account/account.h"

#include "miosafs/base/text.h"
#include "miosafs/base/trace.h"
#include "miosafs/core/account/sandbox.h"

#include <assert.h>

/* Long enough for clean-up that has to wait for the next rate window. */
#define CLOSE_TIMEOUTS 5

struct account *account_create(struct api *api, const struct account_settings *settings) {
    struct account *account = g_new0(struct account, 1);
    account->api = api;
    account->settings = *settings;
    account->by_id =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)sandbox_unref);
    return account;
}

static void finish_closing(void *context) {
    struct account *account = context;
    waitlist_wake(&account->settled, NULL);
}

static void finish_closing_if_idle(void *context) {
    struct account *account = context;
    if (account->holds == 0)
        finish_closing(account);
    else
        timer_start(&account->close_timer, account->settings.timeout_ms * CLOSE_TIMEOUTS,
                    finish_closing, account);
}

bool account_is_open(const struct account *account, struct fault *fault) {
    return account->state == ACCOUNT_OPEN ||
           fault_set(fault, ESHUTDOWN, "mount again", "the mount is ending");
}

void account_hold(struct account *account) {
    account->holds++;
}

void account_release(struct account *account) {
    assert(account->holds > 0);
    /* Through a timer, as one piece of work often starts the next. */
    if (--account->holds == 0 && !waitlist_is_empty(&account->settled))
        timer_start(&account->close_timer, 0, finish_closing_if_idle, account);
}

void account_close(struct account *account, struct waiter *waiter) {
    trace("mount state=closing");
    account->state = ACCOUNT_CLOSING;
    waitlist_add(&account->settled, waiter);
    g_autoptr(GList) sandboxes = g_hash_table_get_values(account->by_id);
    for (GList *link = sandboxes; link; link = link->next)
        waitlist_wake(&((struct sandbox *)link->data)->sessions, NULL);
    waitlist_wake(&account->state_changed, NULL);
    timer_start(&account->close_timer, 0, finish_closing_if_idle, account);
}

void account_stop(struct account *account) {
    timer_stop(&account->close_timer);
    trace("mount state=stopped");
    account->state = ACCOUNT_STOPPED;
    waitlist_wake(&account->state_changed, NULL);
    g_autoptr(GList) sandboxes = g_hash_table_get_values(account->by_id);
    for (GList *link = sandboxes; link; link = link->next)
        timer_stop(&((struct sandbox *)link->data)->forget_timer);
}

void account_destroy(struct account *account) {
    if (!account)
        return;
    while (!waitlist_is_empty(&account->state_changed))
        waiter_leave(g_queue_peek_head(&account->state_changed.waiters));
    g_datalist_clear(&account->parts);
    g_clear_pointer(&account->by_name, g_hash_table_unref);
    g_hash_table_unref(account->by_id);
    error_log_finish(&account->errors);
    g_free(account);
}

struct account_part {
    struct account *account;
    struct waiter state_changed;
    void (*on_closing)(void *content);
    max_align_t content[];
};

static void tell_part(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct account_part *part = CONTAINER_OF(waiter, struct account_part, state_changed);
    waitlist_add(&part->account->state_changed, waiter);
    part->on_closing(part->content);
}

void *account_get_part(struct account *account, const char *name, size_t size,
                       void (*on_closing)(void *part)) {
    struct account_part *part = part_get_zeroed(&account->parts, name, sizeof *part + size);
    if (!part->account) {
        *part = (struct account_part){account, {.wake = tell_part}, on_closing};
        waitlist_add(&account->state_changed, &part->state_changed);
    }
    return part->content;
}

void account_report(struct account *account, const char *path, const struct fault *fault) {
    g_autoptr(GBytes) line = error_line(path, fault);
    error_log_add(&account->errors, line);
}

struct sandbox *account_find_id(const struct account *account, const char *id) {
    return g_hash_table_lookup(account->by_id, id);
}

/* Names are worked out once for all that are new. */
void account_learn_all(struct account *account, struct api_sandbox **rows, size_t count,
                       uint64_t asked) {
    g_autoptr(GPtrArray) new = g_ptr_array_new();
    for (size_t i = 0; i < count; i++) {
        struct sandbox *sandbox = account_find_id(account, rows[i]->id);
        if (sandbox) {
            sandbox_learn(sandbox, rows[i], asked);
            continue;
        }
        g_ptr_array_add(new, sandbox = sandbox_create(account, rows[i], asked));
        g_hash_table_insert(account->by_id, g_strdup(rows[i]->id), sandbox);
    }
    for (guint i = 0; i < new->len; i++)
        sandbox_announce_created(new->pdata[i]);
}

struct sandbox *account_learn(struct account *account, struct api_sandbox *facts, uint64_t asked) {
    g_autofree char *id = g_strdup(facts->id);
    account_learn_all(account, &facts, 1, asked);
    return account_find_id(account, id);
}

GBytes *account_status_text(struct account *account) {
    static const char *const link_names[] = {
        [LINK_UP] = "up",
        [LINK_DOWN] = "down",
        [LINK_KEY_REFUSED] = "key_refused",
    };
    struct api_status status = api_status(account->api);
    g_autoptr(GPtrArray) sandboxes = account_sandboxes(account);
    GString *out = g_string_new(NULL);
    text_append_field(out, "version", "%s", MIOSAFS_VERSION);
    text_append_field(out, "server", "%s", account->settings.server);
    text_append_field(out, "link", "%s", link_names[status.link]);
    if (status.outage)
        text_append_field(out, "reason", "%s", status.outage->cause);
    if (status.rate_limit > 0) {
        text_append_field(out, "rate_limit", "%" G_GINT64_FORMAT, status.rate_limit);
        text_append_field(out, "rate_remaining", "%" G_GINT64_FORMAT, status.rate_remaining);
    }
    text_append_field(out, "requests", "%" G_GUINT64_FORMAT, status.requests);
    text_append_field(out, "sandboxes", "%u", sandboxes->len);
    text_append_field(out, "terminals", "%zu", account->terminal_count);
    text_append_field(out, "commands", "%zu", account->command_count);
    text_append_field(out, "watch_all", "%d", account->settings.watch_all);
    text_append_field(out, "feeds", "%zu", account->feed_count);
    text_append_field(out, "pending_cleanups", "%zu", account->pending_cleanups);
    error_log_append_late(&account->errors, out);
    return g_string_free_to_bytes(out);
}
