#include "miosafs/core/kept/kept.h"

#include "miosafs/base/text.h"
#include "miosafs/core/exec/command.h"
#include "miosafs/core/guest/channel/channel.h"
#include "miosafs/core/terminal/terminal.h"

#include <errno.h>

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

static struct session *find(const struct sandbox *sandbox, const struct guest_description *wanted) {
    g_autoptr(GPtrArray) all =
        wanted->is_terminal ? terminals_list(sandbox) : commands_list(sandbox);
    for (guint i = 0; i < all->len; i++) {
        struct session *session =
            wanted->is_terminal ? &((struct terminal *)all->pdata[i])->session : NULL;
        struct run *run = wanted->is_terminal ? NULL : ((struct command *)all->pdata[i])->latest;
        if (run)
            session = &run->session;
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

struct kept_search {
    struct gate_pass pass;
    void (*found)(struct sandbox *sandbox, const struct guest_description *description);
    struct waiter searched;
    struct waitlist done;
};

static void ignore(struct sandbox *sandbox G_GNUC_UNUSED,
                   const struct guest_description *found G_GNUC_UNUSED) {
}

static void on_searched(struct waiter *searched, const struct fault *fault) {
    g_autofree struct kept_search *search = CONTAINER_OF(searched, struct kept_search, searched);
    if (fault && search->found == ignore && fault->code != ENOENT) {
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
        channel_search(pass->sandbox, &(struct guest_search){&search->searched, search->found});
}

static struct kept_search *create_search(struct sandbox *sandbox) {
    struct kept_search *search = g_new(struct kept_search, 1);
    *search = (struct kept_search){
        .pass = {sandbox_ref(sandbox), MUST_NOT_WAKE, .reserved = true, .done = on_gate_passed},
        .found = ignore,
        .searched.wake = on_searched,
    };
    return search;
}

void kept_adopt(struct sandbox *sandbox, struct waiter *waiter) {
    struct fault fault;
    if (!channel_is_usable(sandbox, &fault)) {
        waiter->wake(waiter, &fault);
        return;
    }
    struct kept_search *search = create_search(sandbox);
    search->found = on_found;
    waitlist_add(&search->done, waiter);
    gate_enter(&search->pass);
}

/* A local copy has only the files. */
void kept_end_copied_jobs(struct sandbox *copy) {
    if (!sandbox_is_local(copy) && copy->account->state == ACCOUNT_OPEN &&
        channel_is_usable(copy, &(struct fault){0}))
        gate_enter(&create_search(copy)->pass);
}
