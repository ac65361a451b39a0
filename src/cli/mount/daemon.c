#include "miosafs/cli/mount/daemon.h"

#include "miosafs/base/trace.h"
#include "miosafs/cli/common/log.h"
#include "miosafs/core/account/account.h"
#include "miosafs/core/guest/channel/channel.h"
#include "miosafs/core/guest/plain/plain.h"
#include "miosafs/core/kept/kept.h"
#include "miosafs/core/metrics/feed.h"
#include "miosafs/core/metrics/usage.h"
#include "miosafs/core/session/cleanup.h"
#include "miosafs/core/workspace/workspace.h"
#include "miosafs/fs/fs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static const int ending_signals[ENDING_SIGNALS] = {SIGHUP, SIGINT, SIGTERM};

enum phase {
    STARTING,
    SERVING,
    CLOSING, /* terminals and commands are being ended on the service */
    STOPPED
};

struct daemon {
    const struct setup *setup;
    int parent;
    dev_t beneath; /* what the mount point led to at the start */
    enum phase phase;
    int status;
    struct local_server *local;
    struct account *account;
    struct fs *fs;
    struct waiter listed, closed;
    struct timer next_step; /* no step runs inside a callback of what it tears down */
    uv_signal_t signals[ENDING_SIGNALS];
};

static void stop(void *context) {
    struct daemon *daemon = context;
    daemon->phase = STOPPED;
    waiter_leave(&daemon->closed);
    if (daemon->fs)
        fs_stop(daemon->fs);
    daemon_stop_account(daemon->account, daemon->local);
}

static void on_closed(struct waiter *closed, const struct fault *fault G_GNUC_UNUSED) {
    struct daemon *daemon = CONTAINER_OF(closed, struct daemon, closed);
    timer_start(&daemon->next_step, 0, stop, daemon);
}

static void close_account(void *context) {
    struct daemon *daemon = context;
    if (daemon->account)
        account_close(daemon->account, &daemon->closed);
    else
        stop(daemon);
}

static void end(void *context) {
    struct daemon *daemon = context;
    if (daemon->phase >= CLOSING)
        return;
    daemon->phase = CLOSING;
    waiter_leave(&daemon->listed);
    timer_start(&daemon->next_step, 0, close_account, daemon);
}

static void fail_to_start(struct daemon *daemon, const struct fault *fault) {
    if (daemon->phase != STARTING)
        return;
    log_failure(fault);
    daemon->status = EXIT_FAILURE;
    end(daemon);
}

static void on_signal(uv_signal_t *handle, int number) {
    struct daemon *daemon = handle->data;
    struct fault fault;
    fault_set(&fault, EINTR, "nothing is mounted", "interrupted");
    if (daemon->phase == STARTING)
        fail_to_start(daemon, &fault);
    else if (number == SIGINT && daemon->closed.list)
        on_closed(&daemon->closed, NULL); /* a second Ctrl-C leaves the rest to the next mount */
    else
        end(daemon);
}

static void log_warnings(const struct setup *setup) {
    for (guint i = 0; i < setup->warnings->len; i++)
        log_warning(setup->warnings->pdata[i]);
}

/* Leaves the caller's session and streams, and lets the parent return. False if that is gone. */
static bool detach(int parent) {
    /* Not before the mount: autofs lets only its own process group touch the mount point. */
    setsid();
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        dup2(nowhere, stream);
    close(nowhere);
    bool heard = write(parent, "", 1) == 1;
    close(parent);
    return heard;
}

static void mount_and_serve(void *context) {
    struct daemon *daemon = context;
    const struct setup *setup = daemon->setup;
    struct fault fault;
    if (!mounting_mount(setup, daemon->beneath, &daemon->fs, &fault)) {
        fail_to_start(daemon, &fault);
        return;
    }
    daemon->phase = SERVING;
    fs_serve(daemon->fs, daemon->account, end, daemon);
    cleanup_recover(daemon->account);
    kept_restore(daemon->account);
    if (!setup->options->read_only)
        kept_recover_timeouts(daemon->account);
    recovery_start(daemon->account);
    if (setup->options->watch_all) {
        feeds_watch_all(daemon->account);
        usage_watch_all(daemon->account);
    }
    log_warnings(setup);
    log_begin(daemon->parent >= 0);
    if (daemon->parent < 0)
        return;
    g_message("mounted %s on %s", setup->options->source, setup->mount_point);
    log_warnings(setup); /* nobody sees stderr at boot */
    if (!detach(daemon->parent))
        end(daemon);
}

static void on_listed(struct waiter *listed, const struct fault *fault) {
    struct daemon *daemon = CONTAINER_OF(listed, struct daemon, listed);
    if (fault)
        fail_to_start(daemon, fault);
    else
        timer_start(&daemon->next_step, 0, mount_and_serve, daemon);
}

static void on_key_checked(void *context, struct api_result *result) {
    struct daemon *daemon = context;
    if (result->fault)
        fail_to_start(daemon, result->fault);
    else if (daemon->phase == STARTING)
        account_refresh(daemon->account, 0, true, &daemon->listed);
}

struct account *daemon_create_account(const struct setup *setup, const char *url, const char *key) {
    static const struct guest_backends backends = {&channel_backend, &plain_backend,
                                                   &plain_transport, channel_free_terminal};
    const struct options *options = setup->options;
    struct api *api = api_create(&(struct api_config){
        .base_url = url,
        .key = key,
        .key_origin = setup->is_local ? "miosafs-local" : setup->credentials.origin,
        .tenant = setup->credentials.tenant,
        .ca_file = setup->ca_file,
        .proxies = setup->proxies,
        .timeout_ms = options->timeout_ms,
        .keepalive_ms = options->keepalive_ms,
        .reread_key = setup_reread_key,
        .context = (void *)setup,
    });
    struct account_settings settings = {
        .state_dir = setup->state_dir,
        .server = setup->is_local ? "local" : url,
        .timeout_ms = options->timeout_ms,
        .lifecycle_timeout_ms = options->lifecycle_timeout_ms,
        .metrics_ttl_ms = options->metrics_ttl_ms,
        .keepalive_ms = options->keepalive_ms,
        .reconnect_ms = options->reconnect_ms,
        .linger_ms = options->linger_ms,
        .channel = (enum channel_mode)options->channel,
        .scrollback = (size_t)options->scrollback,
        .probe_all = options->probe_all,
        .watch_all = options->watch_all,
        .write_behind = options->write_behind,
        .backends = &backends,
        .track_remote = cleanup_track,
        .end_copied_jobs = kept_end_copied_jobs,
    };
    return account_create(api, &settings);
}

void daemon_stop_account(struct account *account, struct local_server *local) {
    if (account) {
        api_stop(account->api);
        account_stop(account);
    }
    local_server_stop(local);
}

void daemon_destroy_account(struct account *account, struct local_server *local) {
    struct api *api = account ? account->api : NULL;
    account_destroy(account);
    api_destroy(api);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    local_server_destroy(local);
    trace_close();
    uv_loop_close(uv_default_loop());
}

static void reach_server(void *context, const char *url, const char *key) {
    struct daemon *daemon = context;
    if (daemon->phase != STARTING)
        return;
    daemon->account = daemon_create_account(daemon->setup, url, key);
    api_check_key(daemon->account->api,
                  &(struct api_terms){.done = on_key_checked, .context = daemon, .reserved = true});
}

static void on_local_server_ended(void *context, const struct fault *fault) {
    struct daemon *daemon = context;
    if (daemon->account)
        api_abandon(daemon->account->api, fault);
    if (daemon->phase == SERVING) {
        log_failure(fault);
        account_report(daemon->account, ".", fault);
    }
    fail_to_start(daemon, fault);
}

void daemon_watch_signals(uv_signal_t handles[ENDING_SIGNALS], uv_signal_cb callback, void *data) {
    for (size_t i = 0; i < ENDING_SIGNALS; i++) {
        uv_signal_init(uv_default_loop(), &handles[i]);
        uv_unref((uv_handle_t *)&handles[i]);
        handles[i].data = data;
        struct sigaction inherited;
        sigaction(ending_signals[i], NULL, &inherited);
        if (ending_signals[i] != SIGHUP || inherited.sa_handler != SIG_IGN) /* as under nohup */
            uv_signal_start(&handles[i], callback, ending_signals[i]);
    }
}

static void ignore_signals(struct daemon *daemon) {
    for (size_t i = 0; i < ENDING_SIGNALS; i++) {
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);
        signal(ending_signals[i], SIG_IGN);
    }
}

int daemon_run(const struct setup *setup, int parent) {
    struct daemon daemon = {
        .setup = setup,
        .parent = parent,
        .beneath = fs_device_number_at(setup->mount_point),
        .listed.wake = on_listed,
        .closed.wake = on_closed,
    };
    struct fault fault;
    daemon_watch_signals(daemon.signals, on_signal, &daemon);
    if (setup->trace && !trace_open(setup->trace, &fault))
        fail_to_start(&daemon, &fault);
    else if (setup->is_local)
        daemon.local = local_server_start(
            setup->state_dir,
            &(struct local_server_events){reach_server, on_local_server_ended, &daemon});
    else
        reach_server(&daemon, setup->credentials.base_url, setup->credentials.key);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);

    ignore_signals(&daemon);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    if (daemon.fs)
        fs_destroy(daemon.fs);
    daemon_destroy_account(daemon.account, daemon.local);
    return daemon.status;
}
