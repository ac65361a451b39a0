/* Fetching a file. */
#include "file.h"

#include "miosafs/base/disk.h"
#include "script.h"
#include "staging.h"

#include <errno.h>
#include <string.h>

/* Escaped, it stays under the 8 KiB that servers allow for a request line. */
#define URL_PATH_MAX 2000

struct load {
    struct task *task;
    task_step *next;
    int spool;
    const char *staged; /* or NULL */
    uint64_t version;
    int64_t size;
    struct waiter listed;
};

static void end(struct load *load, const struct fault *fault) {
    struct task *task = load->task;
    task_step *next = load->next;
    task->errand = NULL;
    if (load->staged)
        staging_abandon(task->node->workspace, load->staged);
    if (fault) {
        node_doubt(task->node);
        disk_close_spool(load->spool);
    } else {
        file_set_copy(task->node, load->spool, load->size);
        task->node->file->version = load->version;
    }
    g_free(load);
    next(task, fault);
}

/* A size other than the listing's is right only if the file has changed since. */
static void on_listed_again(struct waiter *listed, const struct fault *fault) {
    struct load *load = CONTAINER_OF(listed, struct load, listed);
    struct ws_node *node = load->task->node;
    struct fault wrong_size;
    if (fault) {
        load->task->reported = true;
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

static void on_downloaded(void *context, const struct errand_result *result) {
    struct load *load = context;
    struct ws_node *node = load->task->node;
    struct stat spooled;
    struct fault fault;
    load->task->errand = NULL;
    if (result->fault) {
        end(load, result->fault);
    } else if (fstat(load->spool, &spooled) != 0) {
        fault_set_disk(&fault, errno, "spooling the file");
        end(load, &fault);
    } else if (spooled.st_size == load->size) {
        end(load, NULL);
    } else {
        load->size = spooled.st_size;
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

static void send_download(void *context, struct errand *errand) {
    struct load *load = context;
    const struct ws_node *node = load->task->node;
    struct fault fault;
    if (!may_fetch(node, &fault)) {
        errand_skip(errand, &fault);
        return;
    }
    g_autofree char *below = load->staged ? g_strconcat("/", load->staged, NULL) : node_path(node);
    g_autofree char *path = g_strconcat(GUEST_ROOT, below, NULL);
    load->version = node->version;
    load->size = node->stat.size;
    errand_download(errand, path, load->spool);
}

static void start(struct load *load, void (*send)(void *, struct errand *),
                  void (*done)(void *, const struct errand_result *)) {
    struct ws_node *node = load->task->node;
    struct errand_plan plan = {
        .claims = {{node, CLAIM_READ}},
        .send = send,
        .done = done,
        .context = load,
    };
    load->task->errand = errand_start(node->workspace, &plan);
    if (waitlist_is_empty(&load->task->waiters))
        errand_cancel(load->task->errand);
}

static void send_stage(void *context, struct errand *errand) {
    const struct load *load = context;
    const struct ws_node *node = load->task->node;
    struct fault fault;
    if (may_fetch(node, &fault))
        errand_run(errand, script_stage(node, load->staged), node->stat.size);
    else
        errand_skip(errand, &fault);
}

static void on_staged(void *context, const struct errand_result *result) {
    if (result->fault)
        end(context, result->fault);
    else
        start(context, send_download, on_downloaded);
}

/* The service speaks JSON, and may trim or refuse what is not plain text. */
static bool fits_url(const char *path) {
    size_t length = strlen(path);
    for (size_t i = 0; i < length; i++) {
        if (g_ascii_iscntrl(path[i]))
            return false;
    }
    return length <= URL_PATH_MAX && !g_str_has_suffix(path, " ") &&
           g_utf8_validate(path, -1, NULL);
}

static void fetch(struct task *task, const struct fault *fault) {
    struct ws_node *node = task->node;
    task_step *next = task->after_load;
    struct fault failure;
    int spool = -1;
    if (fault || file_is_current(node)) {
        next(task, fault);
    } else if (node->stat.size == 0 && node_is_reachable(node, NULL)) {
        file_set_copy(node, -1, 0);
        next(task, NULL);
    } else if ((spool = disk_open_spool(state_dir_of(node), &failure)) < 0) {
        next(task, &failure);
    } else {
        struct load *load = g_new(struct load, 1);
        *load = (struct load){task, next, spool, .listed.wake = on_listed_again};
        g_autofree char *path = node_path(node);
        if (fits_url(path)) {
            start(load, send_download, on_downloaded);
        } else {
            load->staged = staging_begin(node->workspace);
            start(load, send_stage, on_staged);
        }
    }
}

void file_load(struct task *task, task_step *next) {
    const struct file *file = task->node->file;
    task->after_load = next;
    if (file->change == FILE_REWRITTEN && file->loaded)
        next(task, NULL);
    else if (file->change == FILE_APPENDED)
        file_store(task, fetch);
    else
        fetch(task, NULL);
}
