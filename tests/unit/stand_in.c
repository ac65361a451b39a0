#include "stand_in.h"

#include "miosafs/core/guest/guest.h"
#include "scratch.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <uv.h>

struct api_call {
    const char *name;
    struct api_terms terms;
    bool is_sent;
};

struct account *account;
struct sandbox *box;
static GQueue calls;
static int starts;

static struct api_call *add_call(const char *name, const struct api_terms *terms) {
    g_queue_push_tail(&calls,
                      g_memdup2(&(struct api_call){name, *terms, false}, sizeof(struct api_call)));
    return g_queue_peek_tail(&calls);
}

struct api_call *api_get_sandbox(struct api *api G_GNUC_UNUSED, const char *id G_GNUC_UNUSED,
                                 const struct api_terms *terms) {
    return add_call("get", terms);
}

struct api_call *api_list_sandboxes(struct api *api G_GNUC_UNUSED, int page G_GNUC_UNUSED,
                                    const struct api_terms *terms) {
    return add_call("list", terms);
}

struct api_call *api_create_sandbox(struct api *api G_GNUC_UNUSED,
                                    const struct api_blueprint *blueprint G_GNUC_UNUSED,
                                    const struct api_terms *terms) {
    return add_call("create", terms);
}

struct api_call *api_update_sandbox(struct api *api G_GNUC_UNUSED, const char *id G_GNUC_UNUSED,
                                    const struct api_setting *setting G_GNUC_UNUSED,
                                    const struct api_terms *terms) {
    return add_call("rename", terms);
}

struct api_call *api_change_sandbox(struct api *api G_GNUC_UNUSED, const char *id G_GNUC_UNUSED,
                                    enum api_change change, int64_t seconds G_GNUC_UNUSED,
                                    const struct api_terms *terms) {
    static const char *const names[] = {"pause", "stop", "resume", "extend", "destroy"};
    return add_call(names[change], terms);
}

struct api_call *api_get_usage(struct api *api G_GNUC_UNUSED, const char *id G_GNUC_UNUSED,
                               const struct api_terms *terms) {
    return add_call("usage", terms);
}

struct api_call *api_follow_events(struct api *api G_GNUC_UNUSED,
                                   api_change_fn *changed G_GNUC_UNUSED,
                                   const struct api_terms *terms G_GNUC_UNUSED) {
    cr_assert_fail("nothing here watches");
    return NULL;
}

void api_call_withdraw(struct api_call *call) {
    if (call && !call->is_sent)
        call->name = "withdrawn";
}

void api_call_cancel(struct api_call *call) {
    if (call)
        call->name = "withdrawn";
}

bool api_call_may_have_acted(const struct api_call *call) {
    return call->is_sent;
}

void api_call_promote(struct api_call *call G_GNUC_UNUSED) {
}

void api_call_explain_delay(const struct api_call *call G_GNUC_UNUSED, struct fault *fault) {
    fault_set(fault, ETIMEDOUT, "", "no answer");
}

void api_doubt_connections(struct api *api G_GNUC_UNUSED, int64_t silent_since G_GNUC_UNUSED) {
}

struct api_status api_status(const struct api *api G_GNUC_UNUSED) {
    return (struct api_status){.link = LINK_UP};
}

static struct api_sandbox *facts_in(const char *state) {
    struct api_sandbox facts = {g_strdup("id"), g_strdup("box"), g_strdup(state), .ready = 1,
                                .persistent = 1};
    return g_memdup2(&facts, sizeof facts);
}

void learn_state(const char *state) {
    box = account_learn(account, facts_in(state), ++account->ticks);
}

void age_facts(int64_t age_ms) {
    box->facts_at = clock_ms() - age_ms;
}

const char *pending_calls(void) {
    static char text[200];
    text[0] = '\0';
    for (const GList *link = calls.head; link; link = link->next) {
        g_strlcat(text, link->prev ? " " : "", sizeof text);
        g_strlcat(text, ((struct api_call *)link->data)->name, sizeof text);
    }
    return text;
}

void send_only(const char *name) {
    while (calls.length == 0)
        cr_assert(uv_run(uv_default_loop(), UV_RUN_ONCE) || calls.length > 0, "no %s", name);
    struct api_call *call = g_queue_peek_head(&calls);
    cr_assert_str_eq(call->name, name, "%s came, not %s", call->name, name);
    if (!call->is_sent && call->terms.may_send && !g_str_equal(name, "withdrawn"))
        cr_assert(call->terms.may_send(call->terms.context, &(struct fault){0}));
    call->is_sent = true;
}

static void finish_call(const char *name, struct api_result *result) {
    send_only(name);
    g_autofree struct api_call *call = g_queue_pop_head(&calls);
    result->request_id = "";
    call->terms.done(call->terms.context, result);
    api_result_finish(result);
}

void answer(const char *name, const char *state) {
    struct api_result result = {.may_have_acted = true, .http_status = 200};
    result.page.sandboxes = g_ptr_array_new_with_free_func((GDestroyNotify)api_sandbox_destroy);
    if (state) {
        result.sandbox = facts_in(state);
        g_ptr_array_add(result.page.sandboxes, facts_in(state));
    }
    finish_call(name, &result);
}

void refuse(const char *name, int code, long http_status, bool may_have_acted) {
    finish_call(name, &(struct api_result){&(struct fault){.code = code}, may_have_acted,
                                           .http_status = http_status});
}

static void note_wake(struct waiter *waiter, const struct fault *fault) {
    struct outcome_seen *seen = CONTAINER_OF(waiter, struct outcome_seen, waiter);
    seen->wakes++;
    seen->code = fault ? fault->code : 0;
}

struct waiter *watch(struct outcome_seen *seen) {
    *seen = (struct outcome_seen){.waiter.wake = note_wake};
    return &seen->waiter;
}

static enum backend_fit fit(struct sandbox *sandbox G_GNUC_UNUSED,
                            enum guest_work work G_GNUC_UNUSED) {
    return FIT_GOOD;
}

static struct guest_job *open_terminal(const struct guest_start *start G_GNUC_UNUSED,
                                       const struct guest_terminal *terminal G_GNUC_UNUSED) {
    starts++;
    return NULL;
}

static struct guest_job *start_command(const struct guest_start *start G_GNUC_UNUSED,
                                       const struct guest_script *script G_GNUC_UNUSED) {
    starts++;
    return NULL;
}

int starts_so_far(void) {
    return starts;
}

void await_starts(int count) {
    while (starts < count)
        cr_assert(uv_run(uv_default_loop(), UV_RUN_ONCE) || starts == count, "%d started", starts);
}

void stand_in_start(void) {
    static const struct guest_backend backend = {fit, open_terminal,
                                                 .start_command = start_command};
    static const struct guest_backends backends = {&backend, .plain = &backend};
    scratch_start();
    account = account_create(NULL, &(struct account_settings){
                                       scratch, .timeout_ms = 15000, .lifecycle_timeout_ms = 15000,
                                       .scrollback = 1024, .backends = &backends});
    learn_state("running");
}

void stand_in_stop(void) {
    struct outcome_seen closed;
    account_close(account, watch(&closed));
    while (calls.length > 0)
        refuse(((struct api_call *)g_queue_peek_head(&calls))->name, ECANCELED, 0, false);
    waiter_leave(&closed.waiter);
    account_stop(account);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    account_destroy(account);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    scratch_stop();
}
