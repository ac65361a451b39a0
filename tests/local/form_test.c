#include "miosafs/local/http/form.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <string.h>

#define TYPE "multipart/form-data; charset=utf-8; boundary=\"an edge\""

static bool transcribe(void *seen, const char *name, uint64_t offset, const char *bytes,
                       size_t length) {
    if (offset == 0)
        g_string_append_printf(seen, "[%s]", name);
    g_string_append_len(seen, bytes, (gssize)length);
    return true;
}

Test(form, split_anywhere_it_gives_the_same_fields) {
    static const char body[] =
        "preamble\r\n--an edge\r\ncontent-disposition: form-data; name=empty\r\n\r\n"
        "\r\n--an edge\r\nContent-Type: text/plain\r\n"
        "Content-Disposition: form-data; filename=\"a; name=b\"; name=\"file\"\r\n\r\n"
        "\r\n--an edg\r\n\r\n--an edge--";
    size_t length = sizeof body - 1;
    for (size_t cut = 0; cut < length; cut++) {
        g_autoptr(GString) seen = g_string_new(NULL);
        struct http_form *form = form_create(TYPE, transcribe, seen);
        cr_assert(form_feed(form, body, cut));
        cr_assert_not(form_is_whole(form));
        cr_assert(form_feed(form, body + cut, length - cut));
        cr_assert(form_is_whole(form));
        cr_assert_str_eq(seen->str, "[empty][file]\r\n--an edg\r\n");
        form_destroy(form);
    }
}

Test(form, malformed_ones_are_refused) {
    cr_assert_null(form_create("multipart/form-data", transcribe, NULL));
    cr_assert_null(form_create("text/plain; boundary=a", transcribe, NULL));
    g_autofree char *endless = g_strdup_printf("--an edge\r\n%9000s", "");
    const char *const bodies[] = {"--an edge\r\n\r\nno name", endless};
    for (size_t i = 0; i < G_N_ELEMENTS(bodies); i++) {
        struct http_form *form = form_create(TYPE, transcribe, NULL);
        cr_assert_not(form_feed(form, bodies[i], strlen(bodies[i])));
        form_destroy(form);
    }
}
