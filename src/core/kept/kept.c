#include "miosafs/core/kept/kept.h"

#include "miosafs/base/text.h"
#include "miosafs/core/exec/command.h"
#include "miosafs/core/guest/channel/channel.h"
#include "miosafs/core/lifecycle/timeouts.h"
#include "miosafs/core/session/records.h"
#include "miosafs/core/terminal/terminal.h"

#include <errno.h>
#include <unistd.h>

/* A name comes from a guest, or may have been taken since. The id then tells it apart. */
static void restore(struct sandbox *sandbox, const struct kept_work *work) {
    struct id_text id = text_of_id(work->id);
    g_autofree char *with_id = g_strdup_printf("%s~%.8s", work->name, id.text);
    g_autofree char *only_id = g_strconcat("kept-", id.text, NULL);
    const char *names[] = {work->name, with_id, only_id};
    struct kept_work named = *work;
    struct fault fault;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        named.name = names[i];
        if ((work->is_terminal ? terminals_restore : commands_restore)(sandbox, &named, &fault))
            return;
    }
    sandbox_report(sandbox, work->is_terminal ? "pty" : "exec", &fault);
}

void kept_restore(struct account *account) {
    kept_records_load(account, restore);
}

/* A sandbox that is not listed may be another account's. */
void kept_recover_timeouts(struct account *account) {
    g_autofree char *root = g_build_filename(account->settings.state_dir, TIMEOUTS_DIRECTORY, NULL);
    g_autoptr(GDir) records = g_dir_open(root, 0, NULL);
    for (const char *id; records && (id = g_dir_read_name(records));) {
        g_autofree char *path = g_build_filename(root, id, NULL);
        struct sandbox *sandbox = account_find_id(account, id);
        if (sandbox)
            timeouts_reconcile(sandbox, NULL);
        else if (*id != '.' && records_is_expired(path))
            unlink(path);
    }
}

static struct session *find(const struct sandbox *sandbox, const struct guest_description *wanted) {
    g_autoptr(GPtrArray) all =
        wanted->is_terminal ? terminals_list(sandbox) : commands_list(sandbox);
    for (guint i = 0; i < all->len; i++) {
        struct run *run = wanted->is_terminal ? NULL : ((struct command *)all->pdata[i])->latest;
        struct session *session = run ? &run->session : NULL;
        if (wanted->is_terminal)
            session = &((struct terminal *)all->pdata[i])->session;
        if (session && session->id == wanted->id && session->job)
            return session;
    }
    return NULL;
}

static void on_found(struct sandbox *sandbox, const struct guest_description *found) {
    struct kept_work work = {found->id, found->is_terminal, .name = found->name};
    struct session *session = find(sandbox, found);
    if (!session)
        restore(sandbox, &work);
    else if (session->keeping.attachment == GIVEN_UP)
        session_restore(session, &work);
}

enum search_purpose {
    SEARCH_TO_ADOPT,
    SEARCH_TO_CONNECT, /* only the connection matters, and what is found is ignored */
};

struct kept_search {
    struct gate_pass pass;
    enum search_purpose purpose;
    struct waiter searched;
    struct waitlist done;
};

static void ignore(struct sandbox *sandbox G_GNUC_UNUSED,
                   const struct guest_description *found G_GNUC_UNUSED) {
}

static void on_searched(struct waiter *searched, const struct fault *fault) {
    g_autofree struct kept_search *search = CONTAINER_OF(searched, struct kept_search, searched);
    if (fault && search->purpose == SEARCH_TO_CONNECT && fault->code != ENOENT) {
        struct fault note;
        fault_set(&note, 0, "they end when the channel next opens, as `adopt` makes it",
                  "its source's commands may be running here too: %s", fault->cause);
        sandbox_report(search->pass.sandbox, "exec", &note);
    }
    waitlist_wake(&search->done, fault);
    sandbox_unref(search->pass.sandbox);
}

static void on_gate_passed(struct gate_pass *pass, const struct fault *fault) {
    struct kept_search *search = CONTAINER_OF(pass, struct kept_search, pass);
    if (fault)
        on_searched(&search->searched, fault);
    else
        channel_search(pass->sandbox, search->purpose == SEARCH_TO_ADOPT ? on_found : ignore,
                       &search->searched);
}

static void start_search(struct sandbox *sandbox, enum search_purpose purpose,
                         struct waiter *waiter) {
    struct kept_search *search = g_new(struct kept_search, 1);
    *search = (struct kept_search){
        .pass = {sandbox_ref(sandbox), MUST_NOT_WAKE, .reserved = true, .done = on_gate_passed},
        .purpose = purpose,
        .searched.wake = on_searched,
    };
    if (waiter)
        waitlist_add(&search->done, waiter);
    gate_enter(&search->pass);
}

void kept_adopt(struct sandbox *sandbox, struct waiter *waiter) {
    struct fault fault;
    if (channel_is_usable(sandbox, &fault))
        start_search(sandbox, SEARCH_TO_ADOPT, waiter);
    else
        waiter->wake(waiter, &fault);
}

/* A local copy has only the files. */
void kept_end_copied_jobs(struct sandbox *copy) {
    if (!sandbox_is_local(copy) && copy->account->state == ACCOUNT_OPEN &&
        channel_is_usable(copy, &(struct fault){0}))
        start_search(copy, SEARCH_TO_CONNECT, NULL);
}
