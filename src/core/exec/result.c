/* A command's `result` and `since/`. Its answer is its end. */
#include "miosafs/core/exec/command.h"
#include "miosafs/core/vt/page.h"

static void render(struct reading *reading) {
    g_autoptr(GBytes) page = scrollback_copy_to(reading->output, reading->from, reading->to);
    reading->rendered.bytes = page_text(g_bytes_get_data(page, NULL), g_bytes_get_size(page));
    reading->rendered.waiter.wake(&reading->rendered.waiter, NULL);
}

static void release(struct session *session) {
    run_unref(CONTAINER_OF(session, struct run, session));
}

bool command_result_is_pending(const struct command *command) {
    const struct session *session = &command_run(command)->session;
    return !session_has_ended(session) &&
           (session->state != SESSION_UNSTARTED || command_draft_will_run(command));
}

void command_read(struct command *command, struct reading_request request,
                  struct bytes_waiter *waiter) {
    static const struct reading_kind kind = {sizeof(struct reading), READING_PAGE_MAX, SIZE_MAX,
                                             .render = render, .release = release};
    struct run *run = run_ref(command_run(command));
    request.waits &= command_result_is_pending(command);
    reading_run(reading_create(&kind, &run->session, &run->output.log, request, &command->terms),
                waiter);
}
