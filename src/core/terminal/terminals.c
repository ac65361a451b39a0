/* A sandbox's pty/ directory: which names and numbers exist. */
#include "miosafs/base/text.h"
#include "terminal_private.h"

#include <errno.h>

/* Following `new` without opening it, as `ls -l` does, uses up a number. The oldest expire. */
#define OFFERS_MAX 16384

struct terminals {
    GHashTable *by_name; /* the listed ones, and unstarted ones for as long as they are held */
    GHashTable *offers;
    uint32_t last_offer;
};

static void *create_terminals(void *sandbox G_GNUC_UNUSED) {
    struct terminals terminals = {g_hash_table_new(g_str_hash, g_str_equal),
                                  g_hash_table_new(NULL, NULL), 0};
    return g_memdup2(&terminals, sizeof terminals);
}

static void destroy_terminals(void *part) {
    g_autofree struct terminals *terminals = part;
    g_hash_table_unref(terminals->by_name);
    g_hash_table_unref(terminals->offers);
}

static const struct part_kind kind = {"terminals", create_terminals, destroy_terminals};

static struct terminals *terminals_of(struct sandbox *sandbox) {
    return part_get(&sandbox->parts, &kind, sandbox);
}

uint32_t terminals_offer(struct sandbox *sandbox) {
    struct terminals *terminals = terminals_of(sandbox);
    uint32_t number = ++terminals->last_offer;
    g_hash_table_add(terminals->offers, GUINT_TO_POINTER(number));
    g_hash_table_remove(terminals->offers, GUINT_TO_POINTER(number - OFFERS_MAX));
    return number;
}

/* NULL if the name is no number. */
static void *offer_key(const char *name) {
    int64_t number;
    bool is_number = *name >= '1' && *name <= '9' && text_to_number(name, 1, UINT32_MAX, &number);
    return is_number ? GUINT_TO_POINTER(number) : NULL;
}

struct terminal *terminals_find(struct sandbox *sandbox, const char *name) {
    struct terminals *terminals = part_find(&sandbox->parts, &kind);
    if (!terminals)
        return NULL;
    struct terminal *terminal = g_hash_table_lookup(terminals->by_name, name);
    if (terminal)
        return terminal_ref(terminal);
    if (!offer_key(name) || !g_hash_table_contains(terminals->offers, offer_key(name)))
        return NULL;
    terminal = terminal_create(sandbox, name);
    g_hash_table_insert(terminals->by_name, terminal->name, terminal);
    return terminal;
}

GPtrArray *terminals_list(const struct sandbox *sandbox) {
    GPtrArray *listed = g_ptr_array_new();
    const struct terminals *terminals = part_find(&sandbox->parts, &kind);
    if (!terminals)
        return listed;
    GHashTableIter all;
    g_hash_table_iter_init(&all, terminals->by_name);
    for (void *terminal; g_hash_table_iter_next(&all, NULL, &terminal);) {
        if (((struct terminal *)terminal)->listed)
            g_ptr_array_add(listed, terminal);
    }
    return listed;
}

static void on_let_go(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    terminal_remove(CONTAINER_OF(waiter, struct terminal, must_end));
}

static void on_must_end(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    waiter->wake = on_let_go;
    session_let_go(&CONTAINER_OF(waiter, struct terminal, must_end)->session, waiter);
}

bool terminals_insert(struct terminal *terminal, struct fault *fault) {
    struct sandbox *sandbox = terminal->sandbox;
    struct terminals *terminals = terminals_of(sandbox);
    if (!sandbox_takes_work(sandbox, fault))
        return false;
    if (sandbox->account->terminal_count >= TERMINALS_MAX)
        return fault_set(fault, EDQUOT, "remove some", "the mount has %d terminals", TERMINALS_MAX);
    sandbox->account->terminal_count++;
    terminal->listed = true;
    terminal->must_end.wake = on_must_end;
    waitlist_add(&sandbox->sessions, &terminal->must_end);
    g_hash_table_remove(terminals->offers, offer_key(terminal->name));
    g_hash_table_replace(terminals->by_name, terminal->name, terminal_ref(terminal));
    return true;
}

void terminals_forget(struct terminal *terminal) {
    GHashTable *by_name = terminals_of(terminal->sandbox)->by_name;
    if (g_hash_table_lookup(by_name, terminal->name) == terminal)
        g_hash_table_remove(by_name, terminal->name);
}

void terminals_remove(struct terminal *terminal, bool offer_again) {
    if (!terminal->listed)
        return;
    terminal->listed = false;
    waiter_leave(&terminal->must_end);
    terminal->sandbox->account->terminal_count--;
    timer_stop(&terminal->linger_timer);
    terminals_forget(terminal);
    if (offer_again)
        g_hash_table_add(terminals_of(terminal->sandbox)->offers, offer_key(terminal->name));
    terminal_unref(terminal);
}

bool terminal_name_is_valid(const char *name, struct fault *fault) {
    if (g_ascii_isdigit(*name))
        return fault_set(fault, EINVAL, "begin the name with a letter",
                         "names that begin with a digit are kept for pty/new");
    return session_name_is_valid(name, fault);
}

static struct terminal *create_named(struct sandbox *sandbox, const char *name,
                                     struct fault *fault) {
    if (!terminal_name_is_valid(name, fault))
        return NULL;
    if (g_hash_table_contains(terminals_of(sandbox)->by_name, name) || g_str_equal(name, "new") ||
        g_str_equal(name, "resize")) {
        fault_set(fault, EEXIST, "choose another name, or remove it", "pty/%s exists", name);
        return NULL;
    }
    return terminal_create(sandbox, name);
}

bool terminals_add(struct sandbox *sandbox, const char *name, struct fault *fault) {
    struct terminal *terminal = create_named(sandbox, name, fault);
    bool started = terminal && terminal_start(terminal, MAY_WAKE, fault);
    terminal_unref(terminal);
    return started;
}

bool terminals_restore(struct sandbox *sandbox, const struct kept_work *work, struct fault *fault) {
    struct terminal *terminal = create_named(sandbox, work->name, fault);
    bool is_listed = terminal && terminals_insert(terminal, fault);
    if (is_listed)
        session_restore(&terminal->session, work);
    terminal_unref(terminal);
    return is_listed;
}
