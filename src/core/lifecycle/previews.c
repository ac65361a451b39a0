/* publish and unpublish. A port ends up with one preview of the visibility asked for, or none. */
#include "edit.h"

#include <errno.h>

#define QUEUE "previews"

static void look(struct lifecycle_verb *verb);

static void on_running(struct lifecycle_verb *verb) {
    verb->edit.was_seen_running = true;
    look(verb);
}

static void on_changed(struct lifecycle_verb *verb, struct api_result *result G_GNUC_UNUSED) {
    look(verb);
}

static void create(struct lifecycle_verb *verb) {
    verb->edit.has_created = true;
    verb_hold_account(verb); /* it may turn out public */
    verb->call = api_create_preview(verb->api, verb->id, (int)verb->edit.arguments.number,
                                    verb->edit.arguments.is_on, verb->edit.key,
                                    edit_request(verb, on_changed));
}

static void remove_preview(struct lifecycle_verb *verb, const struct api_preview *preview) {
    if (g_str_equal(preview->id, verb->edit.subject_id)) {
        edit_verify_again(verb, look, "the service has not removed the preview");
        return;
    }
    g_strlcpy(verb->edit.subject_id, preview->id, sizeof verb->edit.subject_id);
    if (verb->edit.has_created)
        g_strlcpy(verb->edit.subject,
                  *preview->visibility ? preview->visibility : "of unknown visibility",
                  sizeof verb->edit.subject);
    verb->call =
        api_delete_preview(verb->api, verb->id, preview->id, edit_request(verb, on_changed));
}

static void on_looked(struct lifecycle_verb *verb, struct api_result *result) {
    const struct edit_arguments *arguments = &verb->edit.arguments;
    bool is_published = false;
    for (guint i = 0; i < result->rows->len; i++) {
        const struct api_preview *preview = &g_array_index(result->rows, struct api_preview, i);
        bool is_public = g_str_equal(preview->visibility, "public");
        bool fits = arguments->is_on ? is_public || !*preview->visibility
                                     : g_str_equal(preview->visibility, "private");
        if (preview->port != arguments->number)
            continue;
        if (!arguments->undoes && !fits && !verb->edit.was_seen_running &&
            !verb->edit.has_created) {
            edit_if_running(verb, on_running); /* or none could take its place */
            return;
        }
        if (arguments->undoes || !fits) {
            remove_preview(verb, preview);
            return;
        }
        is_published = true;
    }
    struct fault fault;
    fault_set(&fault, EIO, "use forward",
              "the service made the preview %s, so it was removed again", verb->edit.subject);
    if (is_published && arguments->is_on)
        note_public_preview(verb->sandbox, (int)arguments->number);
    if (arguments->undoes || is_published)
        verb_end(verb, NULL);
    else if (*verb->edit.subject)
        verb_end(verb, &fault);
    else if (verb->edit.has_created)
        edit_verify_again(verb, look, "the service does not list the preview");
    else
        edit_if_running(verb, create);
}

static void look(struct lifecycle_verb *verb) {
    verb->call = api_list_previews(verb->api, verb->id, edit_read(verb, on_looked));
}

void lifecycle_publish(struct sandbox *sandbox, int port, bool is_public, struct waiter *waiter) {
    edit_start(sandbox,
               &(struct edit_arguments){"publish", look, QUEUE, .number = port, .is_on = is_public},
               waiter);
}

void lifecycle_unpublish(struct sandbox *sandbox, int port, struct waiter *waiter) {
    edit_start(sandbox,
               &(struct edit_arguments){"unpublish", look, QUEUE, .number = port, .undoes = true},
               waiter);
}
