#include "staging.h"

#include "miosafs/base/text.h"
#include "request.h"

const char *staging_begin(struct workspace *workspace) {
    g_autofree char *token = text_random_token();
    char *name = g_strconcat(".miosafs-", token, NULL);
    g_hash_table_insert(workspace->staged, name, GINT_TO_POINTER(false));
    return name;
}

void staging_end(struct workspace *workspace, const char *name) {
    g_hash_table_remove(workspace->staged, name);
}

GPtrArray *staging_list_abandoned(const struct workspace *workspace) {
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter staged;
    void *name, *abandoned;
    g_hash_table_iter_init(&staged, workspace->staged);
    while (names->len < DISCARDS_MAX && g_hash_table_iter_next(&staged, &name, &abandoned)) {
        if (abandoned)
            g_ptr_array_add(names, g_strdup(name));
    }
    return names;
}

static void send_discard(void *context, struct ws_request *request) {
    request_send(request, ((struct workspace *)context)->root,
                 (struct file_op){.kind = OP_DISCARD});
}

static void on_discarded(void *context, const struct request_result *result G_GNUC_UNUSED) {
    const struct workspace *workspace = context;
    account_release(workspace->sandbox->account);
}

void staging_abandon(struct workspace *workspace, const char *name) {
    g_hash_table_insert(workspace->staged, g_strdup(name), GINT_TO_POINTER(true));
    account_hold(workspace->sandbox->account);
    struct request_spec spec = {
        .claims = {{workspace->root, CLAIM_CHANGE}},
        .send = send_discard,
        .done = on_discarded,
        .context = workspace,
    };
    request_start(workspace, &spec);
}
