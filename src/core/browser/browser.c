#include "miosafs/core/browser/browser.h"

#include "call.h"
#include "miosafs/base/part.h"
#include "miosafs/base/text.h"
#include "miosafs/base/trace.h"
#include "miosafs/core/browser/views.h"

#include <assert.h>
#include <errno.h>
#include <uv.h>

#define QUEUE_MAX 64
#define READ_ATTEMPTS 3
/* The kernel reports a close only after it has returned. So a script keeps its turn this long. */
#define DRAFT_TURN_MS 1000

struct browser {
    struct sandbox *sandbox;
    GQueue requests, status_requests; /* only the first of each can be under way */
    struct timer next_turn;
    unsigned drafts;

    uint64_t mark; /* of the last `page` */
    char *last_error;
    GBytes *value;         /* of the last script; or NULL */
    struct fault *failure; /* of that, until it has been read; or NULL */
};

enum browser_request_state {
    BROWSER_DRAFT, /* a script that is being written */
    BROWSER_QUEUED,
    BROWSER_RUNNING,
    BROWSER_DECODING, /* on the pool, which has all from `batch` on */
};

/* A read, with a `view`; or a write, with `steps` once it is no draft. It holds its sandbox. */
struct browser_request {
    struct browser *browser;
    const char *file;
    enum browser_request_state state;
    GQueue *queue; /* NULL for a draft that has lost its turn */
    struct waitlist done;
    struct waiter must_end;
    struct timer turn;
    GByteArray *draft;
    int attempts;

    struct browser_batch batch;
    const struct browser_view *view;
    GArray *steps;
    struct browser_call call;
    uv_work_t decoding;
    struct browser_reading reading;
    enum browser_state browser_state;
    struct fault fault; /* its code is 0 if there is none */
};

static void *create_browser(void *sandbox) {
    return g_memdup2(&(struct browser){.sandbox = sandbox}, sizeof(struct browser));
}

static void forget_value(struct browser *browser) {
    g_clear_pointer(&browser->value, g_bytes_unref);
    g_clear_pointer(&browser->failure, g_free);
}

static void destroy_browser(void *memory) {
    struct browser *browser = memory;
    timer_stop(&browser->next_turn);
    forget_value(browser);
    g_free(browser->last_error);
    g_free(browser);
}

static struct browser *browser_of(struct sandbox *sandbox) {
    static const struct part_kind kind = {"browser", create_browser, destroy_browser};
    return part_get(&sandbox->parts, &kind, sandbox);
}

static void set_last_error(struct browser *browser, const struct fault *fault) {
    g_free(browser->last_error);
    browser->last_error = fault ? g_strdup_printf("%s; %s", fault->cause, fault->cure) : NULL;
}

void browser_note_refusal(struct sandbox *sandbox, const struct fault *fault) {
    set_last_error(browser_of(sandbox), fault);
}

static void note(const struct browser_request *request, const char *state, int code) {
    trace("browser sandbox=%s file=%s op=%s state=%s error=%s",
          request->browser->sandbox->facts->id, request->file, request->view ? "read" : "write",
          state, trace_errno(code));
}

static void take_turns(void *context);

static void leave_queue(void *context) {
    struct browser_request *request = context;
    if (request->queue)
        g_queue_remove(g_steal_pointer(&request->queue), request);
    timer_stop(&request->turn);
    timer_start(&request->browser->next_turn, 0, take_turns, request->browser);
}

static void end_attempt(struct browser_request *request) {
    browser_call_finish(&request->call);
    browser_batch_finish(&request->batch);
    g_clear_pointer(&request->reading.last_error, g_free);
    if (request->reading.text)
        g_string_free(g_steal_pointer(&request->reading.text), TRUE);
}

static void destroy(struct browser_request *request) {
    struct sandbox *sandbox = request->browser->sandbox;
    leave_queue(request);
    waiter_leave(&request->must_end);
    end_attempt(request);
    g_clear_pointer(&request->steps, g_array_unref);
    g_free(request);
    sandbox_unref(sandbox);
}

static bool is_for(const struct browser_request *request, const char *file) {
    return g_str_equal(request->file, file);
}

static GBytes *take_text(struct browser_request *request) {
    return g_string_free_to_bytes(g_steal_pointer(&request->reading.text));
}

static void keep_outcome_of_write(struct browser_request *request, const struct fault *fault) {
    struct browser *browser = request->browser;
    if (is_for(request, "eval")) {
        forget_value(browser);
        browser->value = fault ? NULL : take_text(request);
        browser->failure = g_memdup2(fault, sizeof *fault);
    }
    if (!fault)
        return;
    set_last_error(browser, fault);
    g_autofree char *path = g_build_filename("browser", request->file, NULL);
    if (waitlist_is_empty(&request->done))
        sandbox_report(browser->sandbox, path, fault);
}

static void finish(struct browser_request *request, const struct fault *fault) {
    note(request, fault ? "failed" : "done", fault ? fault->code : 0);
    if (!request->view)
        keep_outcome_of_write(request, fault);
    if (fault || !request->view) {
        waitlist_wake(&request->done, fault);
    } else {
        g_autoptr(GBytes) text = take_text(request);
        /* Refs that nobody has seen are not taken, and the page's new mark voids the old ones. */
        if (request->reading.shows_refs && !waitlist_is_empty(&request->done))
            request->browser->mark = request->reading.mark;
        waitlist_give(&request->done, text);
    }
    destroy(request);
}

static void decode(uv_work_t *work) {
    struct browser_request *request = CONTAINER_OF(work, struct browser_request, decoding);
    GString *const *outputs = request->call.outputs;
    g_autoptr(GBytes) output = g_bytes_new_static(outputs[0]->str, outputs[0]->len);
    struct browser_reply reply = {0};
    browser_reply_parse(&reply, output, outputs[1]->str);
    request->browser_state = reply.state;
    if (request->view
            ? browser_view_render(request->view, &request->reading, &request->batch, &reply,
                                  &request->fault)
            : browser_steps_judge(request->steps, &request->batch, &reply, &request->fault))
        request->fault.code = 0;
    if (request->steps && is_for(request, "eval")) {
        size_t row = g_array_index(request->steps, struct browser_step, 0).first_row;
        browser_render_value(request->reading.text, browser_reply_member(&reply, row, "result"));
    }
    browser_reply_finish(&reply);
}

static bool has_closed(const struct browser_request *request) {
    const GArray *steps = request->steps;
    return steps ? g_array_index(steps, struct browser_step, steps->len - 1).verb->object ==
                       ON_BROWSER
                 : request->browser_state == BROWSER_CLOSED && !is_for(request, "status");
}

static void start(struct browser_request *request);

static void on_decoded(uv_work_t *work, int status G_GNUC_UNUSED) {
    struct browser_request *request = CONTAINER_OF(work, struct browser_request, decoding);
    struct account *account = request->browser->sandbox->account;
    if (has_closed(request))
        forget_value(request->browser);
    if (request->reading.was_disturbed && request->attempts < READ_ATTEMPTS &&
        request->must_end.list && !waitlist_is_empty(&request->done))
        start(request);
    else
        finish(request, request->fault.code ? &request->fault : NULL);
    account_release(account);
}

static void on_called(struct browser_call *call, const struct fault *fault) {
    struct browser_request *request = CONTAINER_OF(call, struct browser_request, call);
    struct browser *browser = request->browser;
    request->reading.last_error = g_strdup(browser->last_error);
    if (fault && fault->code == EHOSTDOWN && is_for(request, "status")) {
        browser_render_asleep(&request->reading);
        finish(request, NULL);
    } else if (fault) {
        request->fault = *fault;
        if (request->steps && call->may_have_run)
            fault_doubt_outcome(&request->fault);
        finish(request, &request->fault);
    } else {
        request->state = BROWSER_DECODING;
        account_hold(browser->sandbox->account);
        uv_queue_work(uv_default_loop(), &request->decoding, decode, on_decoded);
    }
}

static void start(struct browser_request *request) {
    assert(request->attempts == 0 || request->view); /* a verb is never run again */
    const struct browser_view *view = request->view;
    end_attempt(request);
    request->attempts++;
    request->state = BROWSER_RUNNING;
    request->reading =
        (struct browser_reading){.mark = text_random_id(), .text = g_string_new(NULL)};
    browser_batch_init(&request->batch);
    if (!view) {
        browser_steps_plan(request->steps, request->browser->mark, &request->batch);
    } else if (view->add_rows) {
        request->batch.dialog_plan = view->dialog_plan;
        view->add_rows(&request->batch, request->reading.mark);
    }
    note(request, "running", 0);
    request->call.done = on_called;
    browser_call_start(&request->call, request->browser->sandbox, &request->batch);
}

/* False if the guest has to say whether there is a browser. */
static bool answers_read_of_eval(struct browser_request *request) {
    struct browser *browser = request->browser;
    g_autofree struct fault *failure = g_steal_pointer(&browser->failure);
    if (failure) {
        finish(request, failure);
    } else if (browser->drafts > 0) {
        fault_set(&request->fault, EBUSY, "close it, which runs the script",
                  "eval is still open for writing");
        finish(request, &request->fault);
    } else if (browser->value) {
        waitlist_give(&request->done, browser->value);
        destroy(request);
    } else {
        return false;
    }
    return true;
}

static void take_turn(struct browser_request *request) {
    if (request && request->state == BROWSER_DRAFT && !timer_is_running(&request->turn))
        timer_start(&request->turn, DRAFT_TURN_MS, leave_queue, request);
    if (!request || request->state != BROWSER_QUEUED)
        return;
    if (request->fault.code)
        finish(request, &request->fault);
    else if (!request->view || !is_for(request, "eval") || !answers_read_of_eval(request))
        start(request);
}

static void take_turns(void *context) {
    struct browser *browser = context;
    struct sandbox *sandbox = sandbox_ref(browser->sandbox);
    take_turn(g_queue_peek_head(&browser->requests));
    take_turn(g_queue_peek_head(&browser->status_requests));
    sandbox_unref(sandbox);
}

/* What has begun goes on, since ending its client would cancel nothing in the browser. */
static void on_deserted(struct waitlist *done) {
    struct browser_request *request = CONTAINER_OF(done, struct browser_request, done);
    if (request->state != BROWSER_QUEUED)
        return;
    note(request, "abandoned", 0);
    destroy(request);
}

static void on_must_end(struct waiter *must_end, const struct fault *unused G_GNUC_UNUSED) {
    struct browser_request *request = CONTAINER_OF(must_end, struct browser_request, must_end);
    struct fault fault;
    if (request->state == BROWSER_DECODING || sandbox_takes_work(request->browser->sandbox, &fault))
        return;
    if (request->state == BROWSER_RUNNING && request->steps)
        fault_doubt_outcome(&fault);
    finish(request, &fault);
}

static void enter_queue(struct browser_request *request, GQueue *queue) {
    request->queue = queue;
    g_queue_push_tail(queue, request);
}

static void make_ready(struct browser_request *request) {
    struct browser *browser = request->browser;
    request->state = BROWSER_QUEUED;
    note(request, "queued", 0);
    waitlist_add(&browser->sandbox->sessions, &request->must_end);
    timer_start(&browser->next_turn, 0, take_turns, browser);
}

static struct browser_request *create(struct browser *browser, GQueue *queue, const char *file,
                                      struct fault *fault) {
    if (!sandbox_takes_work(browser->sandbox, fault))
        return NULL;
    if (queue->length + browser->drafts >= QUEUE_MAX) {
        fault_set(fault, EBUSY, "read page, which waits for them",
                  "%d calls are waiting for the browser", QUEUE_MAX);
        return NULL;
    }
    struct browser_request *request = g_new(struct browser_request, 1);
    *request = (struct browser_request){browser, file, .done.deserted = on_deserted,
                                        .must_end.wake = on_must_end};
    sandbox_ref(browser->sandbox);
    enter_queue(request, queue);
    return request;
}

void browser_read(struct sandbox *sandbox, const char *file, struct bytes_waiter *waiter) {
    struct browser *browser = browser_of(sandbox);
    const struct browser_view *view = browser_views;
    while (!g_str_equal(view->name, file))
        view++;
    GQueue *queue = g_str_equal(file, "status") ? &browser->status_requests : &browser->requests;
    struct browser_request *request = g_queue_peek_tail(queue);
    struct fault fault;
    if (request && request->view == view && request->state == BROWSER_QUEUED) {
        waitlist_add(&request->done, &waiter->waiter);
    } else if ((request = create(browser, queue, view->name, &fault))) {
        request->view = view;
        waitlist_add(&request->done, &waiter->waiter);
        make_ready(request);
    } else {
        waiter->waiter.wake(&waiter->waiter, &fault);
    }
}

bool browser_write(struct sandbox *sandbox, const char *file, GArray *steps, struct waiter *waiter,
                   struct fault *fault) {
    struct browser *browser = browser_of(sandbox);
    struct browser_request *request = create(browser, &browser->requests, file, fault);
    if (!request) {
        g_array_unref(steps);
        return false;
    }
    request->steps = steps;
    set_last_error(browser, NULL);
    if (waiter)
        waitlist_add(&request->done, waiter);
    make_ready(request);
    return true;
}

struct browser_request *browser_begin_script(struct sandbox *sandbox, struct fault *fault) {
    struct browser *browser = browser_of(sandbox);
    struct browser_request *request = create(browser, &browser->requests, "eval", fault);
    if (request) {
        request->draft = g_byte_array_new();
        browser->drafts++;
    }
    return request;
}

bool browser_write_script(struct browser_request *request, const void *bytes, size_t size,
                          struct fault *fault) {
    if (request->draft->len + size > BROWSER_SCRIPT_MAX)
        fault_set(&request->fault, EFBIG, "have the page fetch it", "a script has at most %d MiB",
                  BROWSER_SCRIPT_MAX >> 20);
    if (!request->fault.code)
        g_byte_array_append(request->draft, bytes, (guint)size);
    *fault = request->fault;
    return !fault->code;
}

void browser_end_script(struct browser_request *request) {
    struct browser *browser = request->browser;
    g_autoptr(GByteArray) draft = g_steal_pointer(&request->draft);
    browser->drafts--;
    set_last_error(browser, NULL);
    if (!sandbox_takes_work(browser->sandbox, &request->fault)) {
        finish(request, &request->fault);
        return;
    }
    if (!request->fault.code)
        request->steps = browser_steps_of_script(draft->data, draft->len, &request->fault);
    timer_stop(&request->turn);
    if (!request->queue)
        enter_queue(request, &browser->requests);
    make_ready(request);
}
