/* Keeps the list of sandboxes fresh, only when someone looks. */
#include "miosafs/core/account/sandbox.h"

#include <errno.h>

#define PAGES_MAX 1000
/* Pages shift while they are read, so a few that seem gone are asked for one by one. */
#define DOUBTS_MAX 8

/* How long a lookup waits. A known name has an answer to fall back on. */
#define KNOWN_NAME_WAIT_MS 300
#define UNKNOWN_NAME_WAIT_MS 2000
/* In an account of many pages, a lookup asks for its one sandbox, at most this often. */
#define SPOT_CHECK_INTERVAL_MS 500

struct doubt {
    struct listing *listing;
    struct sandbox *sandbox;
    uint64_t asked;
};

struct listing {
    struct account *account;
    struct waitlist done;
    struct api_call *call;
    bool reserved;
    int page;
    int64_t started_at;
    uint64_t first_tick, page_tick;
    GHashTable *seen; /* ids */
    struct doubt doubts[DOUBTS_MAX];
    int unresolved;
    struct waitlist later; /* those who need a listing that starts after this one */
};

static void finish(struct listing *listing, const struct fault *fault) {
    struct account *account = listing->account;
    account->listing = NULL;
    if (!fault) {
        account->listed_at = clock_ms();
        account->listed_pages = listing->page;
    }
    for (struct waiter *waiter; (waiter = g_queue_peek_head(&listing->later.waiters));) {
        waiter_leave(waiter);
        account_refresh(account, 0, listing->reserved, NULL);
        waitlist_add(&account->listing->done, waiter);
    }
    waitlist_wake(&listing->done, fault);
    g_hash_table_unref(listing->seen);
    g_free(listing);
}

static void resolve_one(struct listing *listing) {
    if (--listing->unresolved == 0)
        finish(listing, NULL);
}

/* The listing has missed it too, so any 404 will do. After a failure it stays until next time. */
static void on_doubt_resolved(void *context, struct api_result *result) {
    struct doubt *doubt = context;
    if (!result->fault)
        sandbox_learn(doubt->sandbox, g_steal_pointer(&result->sandbox), doubt->asked);
    else if (result->fault->code == ENOENT || result->http_status == 404)
        sandbox_learn_gone(doubt->sandbox, doubt->asked);
    sandbox_unref(doubt->sandbox);
    resolve_one(doubt->listing);
}

static void drop_missing(struct listing *listing) {
    g_autoptr(GPtrArray) missing = g_ptr_array_new();
    GHashTableIter all;
    g_hash_table_iter_init(&all, listing->account->by_id);
    for (void *id, *value; g_hash_table_iter_next(&all, &id, &value);) {
        struct sandbox *sandbox = value;
        if (sandbox->phase != SANDBOX_GONE && sandbox->facts_tick < listing->first_tick &&
            !g_hash_table_contains(listing->seen, id))
            g_ptr_array_add(missing, sandbox);
    }
    listing->unresolved = 1;
    for (guint i = 0; i < missing->len; i++) {
        if (listing->page == 1 || missing->len > DOUBTS_MAX) {
            sandbox_learn_gone(missing->pdata[i], listing->first_tick);
            continue;
        }
        listing->unresolved++;
        struct doubt *doubt = &listing->doubts[i];
        *doubt = (struct doubt){listing, sandbox_ref(missing->pdata[i]), ++listing->account->ticks};
        api_get_sandbox(listing->account->api, doubt->sandbox->facts->id,
                        &(struct api_terms){.done = on_doubt_resolved,
                                            .context = doubt,
                                            .reserved = listing->reserved});
    }
    resolve_one(listing);
}

static void ask_next_page(struct listing *listing);

static void on_page(void *context, struct api_result *result) {
    struct listing *listing = context;
    listing->call = NULL;
    if (result->fault) {
        struct fault fault = *result->fault;
        if (fault.code == ENOENT || fault.code == EINVAL) /* not about any name of the user's */
            fault.code = EIO;
        finish(listing, &fault);
        return;
    }
    bool brought_news = false;
    gsize count, kept = 0;
    g_autofree struct api_sandbox **rows =
        (void *)g_ptr_array_steal(result->page.sandboxes, &count);
    for (gsize i = 0; i < count; i++) {
        brought_news |= g_hash_table_add(listing->seen, g_strdup(rows[i]->id));
        if (g_strcmp0(rows[i]->state, "destroyed") == 0 &&
            !account_find_id(listing->account, rows[i]->id))
            api_sandbox_destroy(rows[i]);
        else
            rows[kept++] = rows[i];
    }
    account_learn_all(listing->account, rows, kept, listing->page_tick);

    bool has_more = result->page.has_next || result->page.total > g_hash_table_size(listing->seen);
    if (!has_more || !brought_news) {
        drop_missing(listing);
    } else if (listing->page < PAGES_MAX) {
        ask_next_page(listing);
    } else {
        struct fault fault;
        fault_set(&fault, EIO, "use a key that sees fewer sandboxes",
                  "the listing has over %d pages", PAGES_MAX);
        finish(listing, &fault);
    }
}

static void ask_next_page(struct listing *listing) {
    listing->page_tick = ++listing->account->ticks;
    listing->call = api_list_sandboxes(
        listing->account->api, ++listing->page,
        &(struct api_terms){.done = on_page, .context = listing, .reserved = listing->reserved});
}

static bool is_listed_within(const struct account *account, int64_t max_age_ms) {
    return account->listed_pages > 0 && clock_ms() - account->listed_at < max_age_ms;
}

void account_refresh(struct account *account, int64_t max_age_ms, bool reserved,
                     struct waiter *waiter) {
    if (is_listed_within(account, max_age_ms)) {
        if (waiter)
            waiter->wake(waiter, NULL);
        return;
    }
    struct listing *listing = account->listing;
    /* A listing that is already under way may miss what the caller has just done. */
    bool needs_own = listing && max_age_ms == 0;
    if (!listing) {
        listing = account->listing = g_new0(struct listing, 1);
        listing->account = account;
        listing->reserved = reserved;
        listing->started_at = clock_ms();
        listing->first_tick = ++account->ticks;
        listing->seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        ask_next_page(listing);
    } else if (reserved) {
        listing->reserved = true;
        api_call_promote(listing->call);
    }
    if (waiter)
        waitlist_add(needs_own ? &listing->later : &listing->done, waiter);
}

struct confirmation {
    struct account *account;
    bool known;
    struct waiter refresh;
    struct timer deadline;
    struct waitlist done;
};

static void end_confirmation(struct waitlist *done) {
    struct confirmation *confirmation = CONTAINER_OF(done, struct confirmation, done);
    waiter_leave(&confirmation->refresh);
    timer_stop(&confirmation->deadline);
    g_free(confirmation);
}

static void on_confirmed(struct waiter *refresh, const struct fault *fault) {
    struct confirmation *confirmation = CONTAINER_OF(refresh, struct confirmation, refresh);
    waitlist_wake(&confirmation->done, confirmation->known ? NULL : fault);
    end_confirmation(&confirmation->done);
}

static void on_deadline(void *context) {
    struct confirmation *confirmation = context;
    const struct listing *listing = confirmation->account->listing;
    struct fault fault;
    if (listing && listing->call)
        api_call_explain_delay(listing->call, &fault);
    else
        fault_set(&fault, ETIMEDOUT, "try again", "the listing did not arrive in time");
    on_confirmed(&confirmation->refresh, &fault);
}

void account_confirm_name(struct account *account, const char *name, struct waiter *waiter) {
    struct sandbox *sandbox = account_find_name(account, name);
    if (!sandbox)
        sandbox = account_find_id(account, name);
    int64_t now = clock_ms();
    bool exists = sandbox && sandbox->phase != SANDBOX_GONE;
    bool spot_check = exists && account->listed_pages > 1;
    int64_t wait_ms = sandbox ? KNOWN_NAME_WAIT_MS : UNKNOWN_NAME_WAIT_MS;
    if (sandbox && account->listing)
        wait_ms -= now - account->listing->started_at;
    if (is_listed_within(account, FACTS_FRESH_MS) || wait_ms <= 0 ||
        (exists && (now - sandbox->facts_at < FACTS_FRESH_MS || account->whole_watches > 0)) ||
        (spot_check &&
         (sandbox->refresh || now - account->spot_checked_at < SPOT_CHECK_INTERVAL_MS))) {
        waiter->wake(waiter, NULL);
        return;
    }

    struct confirmation *confirmation = g_new(struct confirmation, 1);
    *confirmation = (struct confirmation){
        .account = account,
        .known = sandbox != NULL,
        .refresh.wake = on_confirmed,
        .done.deserted = end_confirmation,
    };
    waitlist_add(&confirmation->done, waiter);
    timer_start(&confirmation->deadline, wait_ms, on_deadline, confirmation);
    bool is_proven = exists && sandbox_is_proven_by_channel(sandbox);
    if (spot_check) {
        account->spot_checked_at = now;
        sandbox_refresh(sandbox, 0, false, &confirmation->refresh);
    } else {
        account_refresh(account, FACTS_FRESH_MS, false, &confirmation->refresh);
    }
    /* The answer is then only for later lookups, which must learn of a rename. */
    if (is_proven)
        on_confirmed(&confirmation->refresh, NULL);
}
