/* The mount's files, as `miosafs top` reads them. */
#include "../../src/cli/client/top/fleet.h"
#include "fuzz.h"

#include <math.h>

static void assert_row(const struct top_row *row, GHashTable *seen) {
    g_autofree char *parent = g_path_get_dirname(row->directory);
    g_assert_cmpstr(parent, ==, "/mount");
    g_assert_cmpint(*row->id, !=, '.');
    g_assert_true(g_hash_table_add(seen, row->directory));
    g_assert_true(g_utf8_validate(row->name, -1, NULL) && g_utf8_validate(row->state, -1, NULL));
    for (size_t gauge = 0; gauge < TOP_GAUGES; gauge++)
        g_assert_false(row->percent[gauge] < 0 || row->percent[gauge] > 100);
}

void fuzz_top(const char *bytes, size_t size) {
    struct top_fleet fleet;
    top_fleet_init(&fleet, "/mount");
    g_autofree char *text = g_strndup(size ? bytes : "", size);
    g_autofree char *earlier = g_strndup(text, pick(size));
    g_ptr_array_unref(top_fleet_take_table(&fleet, earlier, 1000));
    g_ptr_array_unref(top_fleet_take_table(&fleet, text, 1000 + (gint64)pick(100000)));
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < fleet.rows->len; i++)
        assert_row(fleet.rows->pdata[i], seen);

    top_fleet_take_status(&fleet, text);
    top_fleet_take_usage(&fleet, &fleet.usage, text);
    g_assert_true(g_utf8_validate(fleet.link, -1, NULL));
    g_assert_false(fleet.usage.cost_cents < 0 || isinf(fleet.usage.credit_cents));
    g_ptr_array_unref(fleet.rows);
    g_free(fleet.mount);
}
