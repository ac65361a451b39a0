#include "miosafs/api/decode.h"

#include <criterion/criterion.h>

static struct api_result result;

static void forget_result(void) {
    api_result_finish(&result);
    result = (struct api_result){0};
}

TestSuite(decode, .fini = forget_result);

/* Here ' stands for ". */
static char *json(const char *text) {
    return g_strdelimit(g_strdup(text), "'", '"');
}

static bool decodes(decode_fn *decode, const char *text) {
    g_autofree char *body = json(text);
    forget_result();
    return decode(body, strlen(body), &result);
}

static bool holds(GBytes *bytes, const char *text, size_t size) {
    g_autoptr(GBytes) expected = g_bytes_new(text, size);
    return g_bytes_equal(bytes, expected);
}

#define KILN                                                                                       \
    "{'id':'7c1e-90ab','name':'kiln','state':'running','ready':true,'size':'small',"               \
    "'template_id':'t','runtime':'soma','cpu_count':2,'memory_mb':4096,'disk_size_mb':10240,"      \
    "'persistent':false,'always_on':true,'timeout_sec':3600,'idle_timeout_sec':0,"                 \
    "'timeout_remaining_ms':1500,'created_at':'2026-10-01T00:00:00Z','metadata':{'a':[1]}}"

Test(decode, a_sandbox_comes_bare_or_wrapped) {
    g_autofree char *object = json(KILN);
    for (int wrapped = 0; wrapped < 2; wrapped++) {
        cr_assert(decodes(decode_sandbox, wrapped ? "{'data':" KILN "}" : KILN));
        const struct api_sandbox *box = result.sandbox;
        g_autofree char *texts = g_strjoin(" ", box->id, box->name, box->state, box->size,
                                           box->template_id, box->runtime, box->created_at, NULL);
        cr_assert_str_eq(texts, "7c1e-90ab kiln running small t soma 2026-10-01T00:00:00Z");
        cr_assert(box->cpu_count == 2 && box->memory_mb == 4096 && box->disk_size_mb == 10240);
        cr_assert(box->timeout_sec == 3600 && box->idle_timeout_sec == 0);
        cr_assert_eq(box->timeout_remaining_ms, 1500);
        cr_assert(box->ready == 1 && box->persistent == 0 && box->always_on == 1);
        cr_assert_str_eq(box->json, object);
    }
}

Test(decode, a_null_or_odd_member_is_unknown_and_not_zero) {
    cr_assert(decodes(decode_sandbox, "{'id':'a','state':'new','name':'cut\\u0000off','size':7,"
                                      "'ready':'yes','cpu_count':0.5,'memory_mb':'4096',"
                                      "'disk_size_mb':1e300,'timeout_sec':-5,'persistent':null}"));
    const struct api_sandbox *box = result.sandbox;
    cr_assert(!box->name && !box->size && box->ready < 0 && box->persistent < 0);
    cr_assert(box->cpu_count < 0 && box->memory_mb < 0 && box->disk_size_mb < 0);
    cr_assert(box->timeout_sec < 0 && box->timeout_remaining_ms < 0);
}

Test(decode, nonsense_is_refused_by_every_decoder) {
    static decode_fn *const decoders[] = {decode_page, decode_sandbox, decode_session, decode_exec};
    static const char *const bodies[] = {"",   "<html>",        "null",         "7",
                                         "{}", "{'data':null}", "{'data':[7]}", "{'data':{'id':'a"};
    for (size_t i = 0; i < G_N_ELEMENTS(decoders); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(bodies); j++)
            cr_assert(!decodes(decoders[i], bodies[j]), "decoder %zu took %s", i, bodies[j]);
    }
    cr_assert(decodes(decode_object, "{}") && !decodes(decode_object, "<html>"));
}

Test(decode, an_id_cannot_name_another_route) {
    static const char *const ids[] = {"", "..", "a/b", "a?b", "a b", "-a", "é"};
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
        g_autofree char *body = g_strdup_printf("{'id':'%s','state':'running'}", ids[i]);
        cr_assert(!decodes(decode_sandbox, body), "%s", body);
    }
    g_autofree char *too_long = g_strnfill(API_ID_MAX + 1, 'a');
    cr_assert(!is_plain_id(too_long) && is_plain_id(too_long + 1));
    cr_assert(!decodes(decode_session, "{'session_id':'..','ws_url':'wss://h/'}"));
    cr_assert_null(result.session.id);
}

Test(decode, every_shape_of_list_is_read) {
    static const struct {
        const char *body;
        unsigned rows;
        bool has_next;
        int64_t total;
    } pages[] = {
        {"{'data':[" KILN "],'meta':{'total':101,'has_next_page':true}}", 1, true, -1},
        {"{'data':[" KILN "],'meta':{'has_next_page':false}}", 1, false, -1},
        {"{'data':[" KILN "],'page':{'page':1,'page_size':20,'total':41}}", 1, false, 41},
        {"{'data':[" KILN ",null,{'id':'../x'},{'id':'b'}]}", 2, false, -1},
        {"{'data':[" KILN ",{'id':'b','metadata':{'n':18446744073709551615}}]}", 2, false, -1},
        {"[" KILN "]", 1, false, -1},
        {"{'data':[]}", 0, false, -1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pages); i++) {
        cr_assert(decodes(decode_page, pages[i].body), "page %zu", i);
        const struct api_page *page = &result.page;
        cr_assert(page->sandboxes->len == pages[i].rows && page->has_next == pages[i].has_next &&
                      page->total == pages[i].total,
                  "page %zu", i);
        if (pages[i].rows)
            cr_assert_eq(((struct api_sandbox *)page->sandboxes->pdata[0])->cpu_count, 2);
    }
}

Test(decode, a_session_keeps_its_id_even_if_it_is_of_no_use) {
    cr_assert(decodes(decode_session, "{'session_id':'9b','ws_url':'wss://h/','stream_auth':'t'}"));
    cr_assert_str_eq(result.session.url, "wss://h/");
    cr_assert_str_eq(result.session.token, "t");
    cr_assert(
        decodes(decode_session, "{'data':{'session_id':'9b','ws_url':'w','stream_auth':''}}"));
    cr_assert_null(result.session.token);
    cr_assert(!decodes(decode_session, "{'session_id':'9b','ws_url':null}"));
    cr_assert_str_eq(result.session.id, "9b");
}

Test(decode, an_exec_needs_a_status_or_a_timeout) {
    cr_assert(decodes(decode_exec, "{'data':{'stdout':'a\\u0000b','stderr':'e','exit_code':3}}"));
    cr_assert(holds(result.output, "a\0b", 3) && holds(result.error_output, "e", 1));
    cr_assert(result.exit.known && result.exit.code == 3 && !result.exit.timed_out);
    cr_assert(decodes(decode_exec, "{'stdout':null,'exit_code':-1,'timed_out':true}"));
    cr_assert(holds(result.output, "", 0) && !result.exit.known && result.exit.timed_out);
    cr_assert(!decodes(decode_exec, "{'stdout':'ok'}"));
    cr_assert(!decodes(decode_exec, "{'stdout':['ok'],'exit_code':0}"));
}

static bool is_exit_frame(const char *text, struct api_exit *exit) {
    g_autofree char *frame = json(text);
    return decode_exit_frame(frame, strlen(frame), exit);
}

Test(decode, only_a_whole_number_is_an_exit_status) {
    struct api_exit exit;
    cr_assert(is_exit_frame("{'type':'exit','exit_code':3}", &exit) && exit.known &&
              exit.code == 3);
    static const char *const codes[] = {"null", "'0'", "false", "0.5", "-1", "4294967296"};
    for (size_t i = 0; i < G_N_ELEMENTS(codes); i++) {
        g_autofree char *frame = g_strdup_printf("{'type':'exit','exit_code':%s}", codes[i]);
        cr_assert(is_exit_frame(frame, &exit) && !exit.known, "%s", frame);
    }
    cr_assert(!is_exit_frame("{'type':'ready'}", &exit) && !is_exit_frame("exit", &exit));
}

Test(decode, stream_events_in_both_dialects) {
    static const struct {
        const char *name, *data;
        unsigned kind;
        const char *text;
    } events[] = {
        {"stdout", "{'line':'a'}", EVENT_STDOUT, "a"},
        {"stderr", "{'line':'a','data':'a\\r\\n'}", EVENT_STDERR, "a\r\n"},
        {"stdout", "{'line':'','data':null}", EVENT_STDOUT, ""},
        {"stdout", "{'line':7}", EVENT_BROKEN, NULL},
        {"stdout", "plain text", EVENT_BROKEN, NULL},
        {"exit", "{'exit_code':0}", EVENT_EXIT, NULL},
        {"exit", "{'exit_code':-1,'timed_out':true}", EVENT_EXIT, NULL},
        {"exit", "{'exit_code':-2,'error':{'code':'X','retryable':true}}", EVENT_ERROR, NULL},
        {"error", "{}", EVENT_ERROR, NULL},
        {"stdout", "{'text':'a'}", EVENT_STDOUT, "a"},
        {"exit", "{}", EVENT_BROKEN, NULL},
        {"heartbeat", "{'line':'a'}", EVENT_OTHER, NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
        g_autofree char *data = json(events[i].data);
        struct stream_event event = decode_stream_event(events[i].name, data, strlen(data));
        g_autoptr(GBytes) text = event.text;
        cr_assert_eq(event.kind, events[i].kind, "%s", data);
        cr_assert(events[i].text ? holds(text, events[i].text, strlen(events[i].text)) : !text);
    }
}
