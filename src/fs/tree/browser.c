/* browser/. */
#include "miosafs/core/browser/browser.h"

#include "miosafs/core/browser/views.h"
#include "miosafs/fs/ctl.h"
#include "miosafs/fs/ctl_syntax.h"
#include "miosafs/fs/handle.h"

static void fetch(const struct place *place, bool may_block G_GNUC_UNUSED,
                  struct bytes_waiter *waiter) {
    browser_read(place->sandbox, place->entry->name, waiter);
}

static int64_t page_size(const struct place *place G_GNUC_UNUSED) {
    return BROWSER_PAGE_MAX;
}

static GBytes *verbs_text(const struct place *place G_GNUC_UNUSED) {
    GString *out = g_string_new(NULL);
    for (const struct browser_verb *verb = browser_verbs; verb->name; verb++)
        ctl_append_verb(out, verb->name, verb->usage, verb->summary);
    return g_string_free_to_bytes(out);
}

static void take_lines(const struct place *place, const char *bytes, size_t size,
                       struct waiter *waiter, bool waits) {
    const char *file = place->entry->name;
    struct fault fault;
    g_auto(GStrv) lines = ctl_lines(bytes, size, &fault);
    if (lines && !*lines) {
        waiter->wake(waiter, NULL);
        return;
    }
    GArray *steps = !lines                     ? NULL
                    : g_str_equal(file, "url") ? browser_steps_of_url(lines, &fault)
                                               : browser_steps_of_lines(lines, &fault);
    if (!steps || !browser_write(place->sandbox, file, steps, waits ? waiter : NULL, &fault)) {
        browser_note_refusal(place->sandbox, &fault);
        waiter->wake(waiter, &fault);
    } else if (!waits) {
        waiter->wake(waiter, NULL);
    }
}

static void write_lines(struct handle *handle, const char *bytes, size_t size,
                        struct waiter *waiter) {
    take_lines(&handle->place, bytes, size, waiter, true);
}

static void replace_lines(const struct place *place, GBytes *content, struct waiter *waiter) {
    take_lines(place, g_bytes_get_data(content, NULL), g_bytes_get_size(content), waiter, false);
}

static const struct sink lines_sink = {.write = write_lines,
                                       .replace = replace_lines,
                                       .waits_for_sandbox = true,
                                       .stops_at_failure = true};

static void add_to_script(struct browser_request **script, struct sandbox *sandbox,
                          const char *bytes, size_t size, struct fault *fault) {
    if (!*script && size > 0)
        *script = browser_begin_script(sandbox, fault);
    if (*script)
        browser_write_script(*script, bytes, size, fault);
}

static void write_script(struct handle *handle, const char *bytes, size_t size,
                         struct waiter *waiter) {
    struct fault fault = {0};
    add_to_script(&handle->script, handle->place.sandbox, bytes, size, &fault);
    waiter->wake(waiter, fault.code ? &fault : NULL);
}

static void end_script(struct handle *handle) {
    g_clear_pointer(&handle->script, browser_end_script);
}

static void replace_script(const struct place *place, GBytes *content, struct waiter *waiter) {
    struct browser_request *script = NULL;
    struct fault fault = {0};
    add_to_script(&script, place->sandbox, g_bytes_get_data(content, NULL),
                  g_bytes_get_size(content), &fault);
    g_clear_pointer(&script, browser_end_script);
    waiter->wake(waiter, fault.code ? &fault : NULL);
}

static const struct sink script_sink = {
    .write = write_script, .end = end_script, .replace = replace_script, .stops_at_failure = true};

#define VIEW(file) .name = (file), .parent = "browser", .fetch = fetch, .refuses_walks = true

const struct directory browser_directory = {
    .entries =
        (const struct entry[]){
            {VIEW("status")},
            {.name = "ctl", .parent = "browser", .text = verbs_text, .sink = &lines_sink},
            {VIEW("page"), .size = page_size},
            {VIEW("url"), .sink = &lines_sink},
            {VIEW("text")},
            {VIEW("screenshot.png")},
            {VIEW("console")},
            {VIEW("eval"), .sink = &script_sink},
            {0},
        },
};
