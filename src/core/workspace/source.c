/*
 * Over the channel, an open file has a source: the content of a small file, or a handle in the
 * guest on a large one. Either keeps it readable when the guest replaces or removes it.
 */
#include "cache.h"
#include "file.h"
#include "walk.h"

#include <errno.h>

#define GENERATED_MAX (16 * 1024 * 1024)

static bool has_source(const struct ws_node *node) {
    const struct file *file = node->file;
    if (!file->content && !file->handle)
        return false;
    if (node->stat.is_generated || file_is_dirty(node) || !node_is_reachable(node, NULL))
        return true;
    return file->content ? file->source_version == node->version
                         : !file->inode || file->inode == node->stat.inode;
}

void file_drop_source(struct ws_node *node) {
    struct file *file = node->file;
    file_drop_blocks(node);
    g_clear_pointer(&file->content, g_bytes_unref);
    if (file->handle && node->workspace->link)
        node->workspace->link->release(ws_sandbox(node), node->workspace->tree, file->handle);
    file->handle = file->inode = 0;
}

uint64_t file_new_handle(void) {
    static uint64_t last;
    return ++last;
}

static void take_content(struct ws_node *node, GBytes *content) {
    struct file *file = node->file;
    g_bytes_ref(content);
    file_drop_source(node);
    file->content = content;
    file->source_version = node->version;
    file->inode = node->stat.inode;
}

static void conclude(struct ws_call *call, const struct fault *fault) {
    call->request = NULL;
    if (!fault && !file_is_dirty(call->node))
        file_drop_copy(call->node->file);
    call->after_load(call, fault);
}

static void ask(struct ws_call *call, bool wants_handle);

static void send_open(void *context, struct ws_request *request) {
    struct ws_call *call = context;
    struct ws_node *node = call->node;
    int64_t most = node->stat.is_generated ? GENERATED_MAX : SMALL_FILE_MAX;
    request_send(request, node,
                 (struct file_op){OP_READ, .size = call->handle ? 0 : most + 1,
                                  .handle = call->handle,
                                  .inode = call->keeps_inode ? node->file->inode : 0});
}

static void on_opened(void *context, const struct request_result *result) {
    struct ws_call *call = context;
    struct ws_node *node = call->node;
    struct file *file = node->file;
    struct fault fault;
    size_t size = result->fault ? 0 : g_bytes_get_size(result->content);
    if (result->fault) {
        if (call->handle && node->workspace->link)
            node->workspace->link->release(ws_sandbox(node), node->workspace->tree, call->handle);
        node_doubt(node);
        file->source_version = node->version;
        conclude(call, call->keeps_inode &&
                               (result->fault->code == ESTALE || result->fault->code == ENOENT)
                           ? NULL
                           : result->fault);
    } else if (node->stat.is_generated && size > GENERATED_MAX) {
        fault_set(&fault, EFBIG, "read it with a command in exec/",
                  "it is made as it is read, and is over 16 MiB");
        conclude(call, &fault);
    } else if (node->stat.is_generated) {
        take_content(node, result->content);
        conclude(call, NULL);
    } else if (size > SMALL_FILE_MAX) {
        ask(call, true);
    } else {
        node_learn(node, &result->inventory->self);
        take_content(node, result->content);
        if ((file->handle = call->handle))
            g_clear_pointer(&file->content, g_bytes_unref);
        else
            cache_put_content(node, result->content);
        conclude(call, NULL);
    }
}

static void ask(struct ws_call *call, bool wants_handle) {
    struct request_spec spec = {.claims = {{call->node, CLAIM_READ}},
                                .send = send_open,
                                .done = on_opened,
                                .context = call};
    call->handle = wants_handle ? file_new_handle() : 0;
    call->request = request_start(call->node->workspace, &spec);
}

static void look(struct waiter *fetched, const struct fault *unused G_GNUC_UNUSED) {
    struct ws_call *call = CONTAINER_OF(fetched, struct ws_call, fetched);
    struct ws_node *node = call->node;
    g_autoptr(GBytes) nothing = g_bytes_new(NULL, 0);
    GBytes *content = node->stat.is_generated ? NULL
                      : node->stat.size == 0  ? nothing
                                              : cache_find_content(node);
    if (content) {
        take_content(node, content);
        conclude(call, NULL);
    } else {
        ask(call, node->stat.size > SMALL_FILE_MAX && !node->stat.is_generated);
    }
}

void file_find_source(struct ws_call *call, bool is_opening, call_step *next) {
    struct ws_node *node = call->node;
    call->after_load = next;
    call->keeps_inode =
        !is_opening && node->file->content && node->file->writers == 0 && !node->stat.is_generated;
    call->fetched.wake = look;
    if (has_source(node) && !(is_opening && node->stat.is_generated))
        conclude(call, NULL);
    else
        walk_await_content(node, &call->fetched);
}
