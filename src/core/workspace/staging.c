#include "staging.h"

#include "errand.h"
#include "miosafs/base/text.h"
#include "script.h"

const char *staging_begin(struct workspace *workspace) {
    g_autofree char *token = text_random_token();
    char *name = g_strconcat(".miosafs-", token, NULL);
    g_hash_table_insert(workspace->staged, name, GINT_TO_POINTER(false));
    return name;
}

void staging_end(struct workspace *workspace, const char *name) {
    g_hash_table_remove(workspace->staged, name);
}

static void send_sweep(void *context, struct errand *errand) {
    errand_run(errand, script_nothing(context), 0);
}

static void on_swept(void *context, const struct errand_result *result G_GNUC_UNUSED) {
    const struct workspace *workspace = context;
    account_release(workspace->sandbox->account);
}

void staging_abandon(struct workspace *workspace, const char *name) {
    g_hash_table_insert(workspace->staged, g_strdup(name), GINT_TO_POINTER(true));
    account_hold(workspace->sandbox->account);
    struct errand_plan plan = {
        .claims = {{workspace->root, CLAIM_CHANGE}},
        .send = send_sweep,
        .done = on_swept,
        .context = workspace,
    };
    errand_start(workspace, &plan);
}
