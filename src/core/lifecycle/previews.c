/* publish and unpublish. A port ends up with one preview of the visibility asked for, or none. */
#include "errand.h"
#include "notes.h"

#include <errno.h>

#define LANE "previews"

static void look(struct errand *errand);
static void on_running(struct errand *errand);

static void on_changed(struct errand *errand, struct api_result *result G_GNUC_UNUSED) {
    look(errand);
}

static void create(struct errand *errand) {
    errand->has_created = true;
    errand_outlast_unmount(errand); /* it may turn out public */
    errand->call =
        api_create_preview(errand->api, errand->id, (int)errand->order.number, errand->order.is_on,
                           errand->key, errand_change(errand, on_changed));
}

static void remove_preview(struct errand *errand, const struct api_preview *preview) {
    if (g_str_equal(preview->id, errand->subject_id)) {
        errand_doubt(errand, look, "the service has not removed the preview");
        return;
    }
    g_strlcpy(errand->subject_id, preview->id, sizeof errand->subject_id);
    if (errand->has_created)
        g_strlcpy(errand->subject,
                  *preview->visibility ? preview->visibility : "of unknown visibility",
                  sizeof errand->subject);
    errand->call =
        api_delete_preview(errand->api, errand->id, preview->id, errand_change(errand, on_changed));
}

static void on_looked(struct errand *errand, struct api_result *result) {
    const struct errand_order *order = &errand->order;
    bool is_published = false;
    for (guint i = 0; i < result->rows->len; i++) {
        const struct api_preview *preview = &g_array_index(result->rows, struct api_preview, i);
        bool is_public = g_str_equal(preview->visibility, "public");
        bool fits = order->is_on ? is_public || !*preview->visibility
                                 : g_str_equal(preview->visibility, "private");
        if (preview->port != order->number)
            continue;
        if (!order->undoes && !fits && !errand->was_seen_running && !errand->has_created) {
            errand_if_running(errand, on_running); /* or none could take its place */
            return;
        }
        if (order->undoes || !fits) {
            remove_preview(errand, preview);
            return;
        }
        is_published = true;
    }
    struct fault fault;
    fault_set(&fault, EIO, "use forward",
              "the service made the preview %s, so it was removed again", errand->subject);
    if (is_published && order->is_on)
        note_public_preview(errand->sandbox, (int)order->number);
    if (order->undoes || is_published)
        errand_end(errand, NULL);
    else if (*errand->subject)
        errand_end(errand, &fault);
    else if (errand->has_created)
        errand_doubt(errand, look, "the service does not list the preview");
    else
        errand_if_running(errand, create);
}

static void look(struct errand *errand) {
    errand->call = api_list_previews(errand->api, errand->id, errand_look(errand, on_looked));
}

static void on_running(struct errand *errand) {
    errand->was_seen_running = true;
    look(errand);
}

void lifecycle_publish(struct sandbox *sandbox, int port, bool is_public, struct waiter *waiter) {
    errand_start(sandbox, &(struct errand_order){look, LANE, .number = port, .is_on = is_public},
                 waiter);
}

void lifecycle_unpublish(struct sandbox *sandbox, int port, struct waiter *waiter) {
    errand_start(sandbox, &(struct errand_order){look, LANE, .number = port, .undoes = true},
                 waiter);
}
