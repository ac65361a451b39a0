/* A sandbox's pty/ directory: which names and numbers exist. */
#include "miosafs/base/text.h"
#include "terminal_private.h"

#include <errno.h>

/* Following `new` without opening it, as `ls -l` does, uses up a number. The oldest lapse. */
#define OFFERS_MAX 16384

struct terminals {
    GHashTable *by_name; /* the listed ones, and unstarted ones for as long as they are held */
    GHashTable *offers;
    uint32_t last_offer;
};

static struct terminals *terminals_of(struct sandbox *sandbox) {
    if (!sandbox->terminals) {
        sandbox->terminals = g_new0(struct terminals, 1);
        sandbox->terminals->by_name = g_hash_table_new(g_str_hash, g_str_equal);
        sandbox->terminals->offers = g_hash_table_new(NULL, NULL);
    }
    return sandbox->terminals;
}

void terminals_destroy(struct terminals *terminals) {
    if (!terminals)
        return;
    g_hash_table_unref(terminals->by_name);
    g_hash_table_unref(terminals->offers);
    g_free(terminals);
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
    struct terminals *terminals = sandbox->terminals;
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
    if (!sandbox->terminals)
        return listed;
    GHashTableIter all;
    g_hash_table_iter_init(&all, sandbox->terminals->by_name);
    for (void *terminal; g_hash_table_iter_next(&all, NULL, &terminal);) {
        if (((struct terminal *)terminal)->listed)
            g_ptr_array_add(listed, terminal);
    }
    return listed;
}

bool terminals_enlist(struct terminal *terminal, struct fault *fault) {
    struct sandbox *sandbox = terminal->sandbox;
    struct terminals *terminals = terminals_of(sandbox);
    if (!account_is_open(sandbox->account, fault))
        return false;
    if (sandbox->phase == SANDBOX_GONE)
        return sandbox_is_running(sandbox, fault);
    if (sandbox->account->terminal_count >= TERMINALS_MAX)
        return fault_set(fault, EDQUOT, "remove some", "the mount has %d terminals", TERMINALS_MAX);
    sandbox->account->terminal_count++;
    terminal->listed = true;
    g_hash_table_remove(terminals->offers, offer_key(terminal->name));
    g_hash_table_replace(terminals->by_name, terminal->name, terminal_ref(terminal));
    return true;
}

void terminals_forget(struct terminal *terminal) {
    GHashTable *by_name = terminals_of(terminal->sandbox)->by_name;
    if (g_hash_table_lookup(by_name, terminal->name) == terminal)
        g_hash_table_remove(by_name, terminal->name);
}

void terminals_unlist(struct terminal *terminal, bool offer_again) {
    if (!terminal->listed)
        return;
    terminal->listed = false;
    terminal->sandbox->account->terminal_count--;
    timer_stop(&terminal->linger_timer);
    terminals_forget(terminal);
    if (offer_again)
        g_hash_table_add(terminal->sandbox->terminals->offers, offer_key(terminal->name));
    terminal_unref(terminal);
}

bool terminal_name_is_valid(const char *name, struct fault *fault) {
    if (g_ascii_isdigit(*name))
        return fault_set(fault, EINVAL, "begin the name with a letter",
                         "names that begin with a digit are kept for pty/new");
    return session_name_is_valid(name, fault);
}

bool terminals_add(struct sandbox *sandbox, const char *name, struct fault *fault) {
    if (!terminal_name_is_valid(name, fault))
        return false;
    if (g_hash_table_contains(terminals_of(sandbox)->by_name, name) || g_str_equal(name, "new") ||
        g_str_equal(name, "resize"))
        return fault_set(fault, EEXIST, "choose another name, or remove it", "pty/%s exists", name);
    struct terminal *terminal = terminal_create(sandbox, name);
    bool started = terminal_start(terminal, true, fault);
    terminal_unref(terminal);
    return started;
}

void terminals_remove_all(struct sandbox *sandbox) {
    g_autoptr(GPtrArray) listed = terminals_list(sandbox);
    for (guint i = 0; i < listed->len; i++)
        terminal_remove(listed->pdata[i]);
}
