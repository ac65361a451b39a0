#include "miosafs/core/account/sandbox.h"

#include <criterion/criterion.h>
#include <uv.h>

static struct account *account;

static void start(void) {
    account = account_create(NULL, &(struct account_settings){.state_dir = "/nonexistent"});
}

static void stop(void) {
    account_stop(account);
    account_destroy(account);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

TestSuite(names, .init = start, .fini = stop);

static struct sandbox *learn(const char *id, const char *name) {
    struct api_sandbox *facts = g_new0(struct api_sandbox, 1);
    facts->id = g_strdup(id);
    facts->name = g_strdup(name);
    return account_learn(account, facts, ++account->ticks);
}

static char *listing(void) {
    GString *text = g_string_new(NULL);
    g_autoptr(GPtrArray) sandboxes = account_sandboxes(account);
    for (guint i = 0; i < sandboxes->len; i++)
        g_string_append_printf(text, "%s%s", i ? " " : "", sandbox_directory(sandboxes->pdata[i]));
    return g_string_free(text, FALSE);
}

static void assert_listing(const char *expected) {
    g_autofree char *actual = listing();
    cr_assert_str_eq(actual, expected, "%s", actual);
}

Test(names, an_unfit_name_gives_way_to_the_short_id) {
    g_autofree char *too_long = g_strnfill(201, 'n');
    const char *unfit[] = {NULL,   "",      ".",      "..",       ".miosa", "-rf",   "a/b",
                           "a\nb", "a\x7f", "\033[m", "a\u2028b", "a\xff",  too_long};
    for (size_t i = 0; i < G_N_ELEMENTS(unfit); i++)
        cr_assert_str_eq(sandbox_directory(learn("7c1e90ab-52d4", unfit[i])), "7c1e90ab", "%zu", i);
    const char *fit[] = {"my box", "窑", "a.b-c", "$(x)*", too_long + 1};
    for (size_t i = 0; i < G_N_ELEMENTS(fit); i++)
        cr_assert_str_eq(sandbox_directory(learn("7c1e90ab-52d4", fit[i])), fit[i]);
}

Test(names, no_one_keeps_a_name_that_is_shared_or_is_another_s_id) {
    learn("11111111-a", "kiln");
    learn("22222222-a", "kiln");
    assert_listing("kiln~11111111 kiln~22222222");
    cr_assert_null(account_find_name(account, "kiln"));
    learn("22222222-b", "kiln");
    assert_listing("22222222-a 22222222-b kiln~11111111");
    learn("22222222-b", "11111111-a");
    assert_listing("11111111-a~22222222 kiln~11111111 kiln~22222222");
}

Test(names, a_destroyed_sandbox_resolves_until_its_name_is_reused) {
    struct sandbox *old = learn("11111111-a", "kiln");
    assert_listing("kiln");
    sandbox_learn_gone(old, ++account->ticks);
    assert_listing("");
    cr_assert_eq(account_find_name(account, "kiln"), old);
    struct sandbox *new = learn("22222222-a", "kiln");
    assert_listing("kiln");
    cr_assert_eq(account_find_name(account, "kiln"), new);
}

Test(names, any_account_gets_distinct_names_whatever_its_history) {
    static const char *const ids[] = {"11111111", "11111111-a", "11111111-b", "22222222-a", "k"};
    static const char *const names[] = {
        NULL, "k", "k~11111111", "k~22222222", "k~k", "11111111", "11111111-a", "11111111~11111111",
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 300; round++) {
        const char *chosen[G_N_ELEMENTS(ids)];
        for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
            chosen[i] = names[g_rand_int_range(random, 0, G_N_ELEMENTS(names))];
            sandbox_directory(learn(ids[i], chosen[i]));
        }
        for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
            struct sandbox *sandbox = account_find_id(account, ids[i]);
            const char *directory = sandbox_directory(sandbox);
            struct sandbox *by_id = account_find_id(account, directory);
            cr_assert(account_find_name(account, directory) == sandbox &&
                      (!by_id || by_id == sandbox));
        }
        g_autofree char *before = listing();
        stop();
        start();
        for (size_t i = G_N_ELEMENTS(ids); i-- > 0;)
            learn(ids[i], chosen[i]);
        assert_listing(before);
    }
}
