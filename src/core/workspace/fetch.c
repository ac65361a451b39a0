/* Fetching a file. */
#include "file.h"

#include "miosafs/base/disk.h"
#include "miosafs/base/spool.h"
#include "staging.h"

#include <errno.h>

struct ws_fetch {
    struct ws_call *call;
    call_step *next;
    struct spool *spool;
    const char *staged; /* or NULL */
    uint64_t version;
    int64_t size;
    struct waiter listed;
};

static void end(struct ws_fetch *load, const struct fault *fault) {
    struct ws_call *call = load->call;
    call_step *next = load->next;
    call->request = NULL;
    if (load->staged)
        staging_abandon(call->node->workspace, load->staged);
    if (fault) {
        node_doubt(call->node);
    } else {
        file_set_copy(call->node, spool_take_file(load->spool), load->size);
        call->node->file->version = load->version;
    }
    spool_destroy(load->spool);
    g_free(load);
    next(call, fault);
}

/* A size other than the listing's is right only if the file has changed since. */
static void on_listed_again(struct waiter *listed, const struct fault *fault) {
    struct ws_fetch *load = CONTAINER_OF(listed, struct ws_fetch, listed);
    struct ws_node *node = load->call->node;
    struct fault wrong_size;
    if (fault) {
        load->call->reported = true;
        end(load, fault);
    } else if (node->version == load->version && node_is_reachable(node, NULL)) {
        fault_set(&wrong_size, EIO, "try again",
                  "the service sent %" G_GINT64_FORMAT " bytes of a file of %" G_GINT64_FORMAT,
                  load->size, node->stat.size);
        end(load, &wrong_size);
    } else {
        /* It serves until the next listing, or the reader of a growing log would never finish. */
        node->in_flux = true;
        load->version = node->version;
        end(load, NULL);
    }
}

static void on_downloaded(void *context, const struct request_result *result) {
    struct ws_fetch *load = context;
    struct ws_node *node = load->call->node;
    load->call->request = NULL;
    if (result->fault) {
        end(load, result->fault);
    } else if (spool_size(load->spool) == load->size) {
        end(load, NULL);
    } else {
        load->size = spool_size(load->spool);
        node_expire_listing(node->parent);
        ws_refresh_children(node->parent, NULL, &load->listed);
    }
}

static bool may_fetch(const struct ws_node *node, struct fault *fault) {
    return node_is_reachable(node, fault) &&
           (node->stat.size <= API_FILE_MAX ||
            fault_set(fault, EFBIG, "split it with a command in exec/",
                      "the service moves no file of over 500 MB"));
}

static void send_download(void *context, struct ws_request *request) {
    struct ws_fetch *load = context;
    struct ws_node *node = load->call->node;
    struct fault fault;
    if (!may_fetch(node, &fault)) {
        request_skip(request, &fault);
        return;
    }
    load->version = node->version;
    load->size = node->stat.size;
    request_send(request, node,
                 (struct file_op){OP_DOWNLOAD, .staged = load->staged, .spool = load->spool});
}

static void start(struct ws_fetch *load, void (*send)(void *, struct ws_request *),
                  void (*done)(void *, const struct request_result *)) {
    struct ws_node *node = load->call->node;
    struct request_spec spec = {
        .claims = {{node, CLAIM_READ}},
        .send = send,
        .done = done,
        .context = load,
    };
    load->call->request = request_start(node->workspace, &spec);
    if (waitlist_is_empty(&load->call->waiters))
        request_cancel(load->call->request);
}

static void send_stage(void *context, struct ws_request *request) {
    const struct ws_fetch *load = context;
    struct ws_node *node = load->call->node;
    struct fault fault;
    if (may_fetch(node, &fault))
        request_send(request, node,
                     (struct file_op){OP_STAGE, .staged = load->staged, .size = node->stat.size});
    else
        request_skip(request, &fault);
}

static void on_staged(void *context, const struct request_result *result) {
    if (result->fault)
        end(context, result->fault);
    else
        start(context, send_download, on_downloaded);
}

static void download(struct ws_call *call, const struct fault *fault) {
    struct ws_node *node = call->node;
    if (fault) {
        call->after_load(call, fault);
        return;
    }
    struct ws_fetch *load = g_new(struct ws_fetch, 1);
    *load = (struct ws_fetch){call, call->after_load, spool_create(state_dir_of(node)),
                              .listed.wake = on_listed_again};
    if (!request_needs_staging(node, (struct file_op){.kind = OP_DOWNLOAD})) {
        start(load, send_download, on_downloaded);
    } else {
        load->staged = staging_begin(node->workspace);
        start(load, send_stage, on_staged);
    }
}

/* A download that cannot fit would be billed all the same. */
static bool check_room(struct ws_call *call, struct fault *fault) {
    return disk_check_room(state_dir_of(call->node), call->room_needed, fault);
}

static void fetch(struct ws_call *call, const struct fault *fault) {
    struct ws_node *node = call->node;
    struct fault refusal;
    if (fault || file_is_current(node)) {
        call->after_load(call, fault);
    } else if (!may_fetch(node, &refusal)) {
        node_doubt(node);
        call->after_load(call, &refusal);
    } else if (node->stat.size == 0) {
        file_set_copy(node, -1, 0);
        call->after_load(call, NULL);
    } else {
        call->room_needed = node->stat.size;
        call_use_disk(call, check_room, download);
    }
}

void file_load(struct ws_call *call, call_step *next) {
    const struct file *file = call->node->file;
    call->after_load = next;
    if (file->change == FILE_REWRITTEN && file->loaded)
        next(call, NULL);
    else if (file->change == FILE_APPENDED)
        file_store(call, fetch);
    else
        fetch(call, NULL);
}
