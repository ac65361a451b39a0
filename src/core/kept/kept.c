#include "miosafs/core/kept/kept.h"

#include "miosafs/base/text.h"
#include "miosafs/core/exec/command.h"
#include "miosafs/core/terminal/terminal.h"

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

struct adoption {
    struct gate_pass pass;
    struct waiter searched;
    struct waitlist done;
};

static void on_searched(struct waiter *searched, const struct fault *fault) {
    g_autofree struct adoption *adoption = CONTAINER_OF(searched, struct adoption, searched);
    waitlist_wake(&adoption->done, fault);
    sandbox_unref(adoption->pass.sandbox);
}

static void on_gate_passed(struct gate_pass *pass, const struct fault *fault) {
    struct adoption *adoption = CONTAINER_OF(pass, struct adoption, pass);
    if (fault)
        on_searched(&adoption->searched, fault);
    else
        guest_of(pass->sandbox)
            ->search(pass->sandbox, &(struct guest_search){&adoption->searched, on_found});
}

void kept_adopt(struct sandbox *sandbox, struct waiter *waiter) {
    struct fault fault;
    if (!guest_of(sandbox)->has_channel(sandbox, &fault)) {
        waiter->wake(waiter, &fault);
        return;
    }
    struct adoption *adoption = g_new(struct adoption, 1);
    *adoption = (struct adoption){
        .pass = {sandbox_ref(sandbox), MUST_NOT_WAKE, .reserved = true, .done = on_gate_passed},
        .searched.wake = on_searched,
    };
    waitlist_add(&adoption->done, waiter);
    gate_enter(&adoption->pass);
}
