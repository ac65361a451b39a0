/* Which directory name each sandbox gets. */
#include "miosafs/base/text.h"
#include "miosafs/core/account/sandbox.h"

#include <string.h>

#define NAME_BYTES_MAX 200
#define SHORT_ID 8

bool name_fits_directory(const char *name) {
    if (!name || !*name || *name == '.' || *name == '-' || strchr(name, '/') ||
        strlen(name) > NAME_BYTES_MAX)
        return false;
    g_autoptr(GString) plain = g_string_new(NULL);
    text_append_plain(plain, name);
    return g_str_equal(plain->str, name);
}

/* Each round renames all who share a name, or have another's id: no one wins by luck of order. */
enum round {
    OWN_NAME,
    WITH_SHORT_ID,
    FULL_ID
};

static char *name_in_round(const struct sandbox *sandbox, enum round round) {
    const struct api_sandbox *facts = sandbox->facts;
    if (round == FULL_ID)
        return g_strdup(facts->id);
    if (round == WITH_SHORT_ID)
        return g_strdup_printf("%s~%.*s", sandbox->directory, SHORT_ID, facts->id);
    return name_fits_directory(facts->name) ? g_strdup(facts->name)
                                            : g_strndup(facts->id, SHORT_ID);
}

static void rename_all(const GPtrArray *sandboxes, enum round round) {
    for (guint i = 0; i < sandboxes->len; i++) {
        struct sandbox *sandbox = sandboxes->pdata[i];
        char *name = name_in_round(sandbox, round);
        g_free(sandbox->directory);
        sandbox->directory = name;
    }
}

static GPtrArray *find_clashes(const struct account *account, const GPtrArray *sandboxes) {
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < sandboxes->len; i++) {
        char *name = ((struct sandbox *)sandboxes->pdata[i])->directory;
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, name));
        g_hash_table_insert(counts, name, GUINT_TO_POINTER(count + 1));
    }
    GPtrArray *clashes = g_ptr_array_new();
    for (guint i = 0; i < sandboxes->len; i++) {
        struct sandbox *sandbox = sandboxes->pdata[i];
        const struct sandbox *owner_of_id = account_find_id(account, sandbox->directory);
        if (GPOINTER_TO_UINT(g_hash_table_lookup(counts, sandbox->directory)) > 1 ||
            (owner_of_id && owner_of_id != sandbox))
            g_ptr_array_add(clashes, sandbox);
    }
    return clashes;
}

static GPtrArray *existing_sandboxes(const struct account *account) {
    GPtrArray *existing = g_ptr_array_sized_new(g_hash_table_size(account->by_id));
    GHashTableIter all;
    g_hash_table_iter_init(&all, account->by_id);
    for (void *sandbox; g_hash_table_iter_next(&all, NULL, &sandbox);) {
        if (((struct sandbox *)sandbox)->phase != SANDBOX_GONE)
            g_ptr_array_add(existing, sandbox);
    }
    return existing;
}

static void assign_names(struct account *account) {
    if (account->by_name)
        return;
    g_autoptr(GPtrArray) existing = existing_sandboxes(account);
    rename_all(existing, OWN_NAME);
    for (enum round round = WITH_SHORT_ID; round <= FULL_ID; round++) {
        g_autoptr(GPtrArray) clashes = find_clashes(account, existing);
        rename_all(clashes, round);
    }

    /* One that is gone keeps its last name, unless a later sandbox has taken it. */
    account->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter all;
    g_hash_table_iter_init(&all, account->by_id);
    for (void *value; g_hash_table_iter_next(&all, NULL, &value);) {
        struct sandbox *sandbox = value;
        if (!sandbox->directory)
            sandbox->directory = name_in_round(sandbox, FULL_ID);
        const struct sandbox *holder = g_hash_table_lookup(account->by_name, sandbox->directory);
        if (sandbox->phase != SANDBOX_GONE || !holder ||
            (holder->phase == SANDBOX_GONE && holder->facts_tick < sandbox->facts_tick))
            g_hash_table_replace(account->by_name, sandbox->directory, sandbox);
    }
}

const char *sandbox_directory(struct sandbox *sandbox) {
    assign_names(sandbox->account);
    return sandbox->directory ? sandbox->directory : sandbox->facts->id;
}

struct sandbox *account_find_name(struct account *account, const char *name) {
    assign_names(account);
    return g_hash_table_lookup(account->by_name, name);
}

static int compare_directories(const void *left, const void *right) {
    return strcmp((*(struct sandbox *const *)left)->directory,
                  (*(struct sandbox *const *)right)->directory);
}

GPtrArray *account_sandboxes(struct account *account) {
    assign_names(account);
    GPtrArray *existing = existing_sandboxes(account);
    g_ptr_array_sort(existing, compare_directories);
    return existing;
}
