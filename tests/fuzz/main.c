/* One libFuzzer program for all targets. FUZZ_TARGET names the one to run. */
#include "fuzz.h"
#include "miosafs/core/account/errors.h"

#include <stdint.h>
#include <stdlib.h>

static const struct target {
    const char *name;
    fuzz_target *run;
    bool takes_json;
} targets[] = {
    {"browser_reply", fuzz_browser_reply, true},
    {"browser_verbs", fuzz_browser_verbs, false},
    {"ctl", fuzz_ctl, false},
    {"env", fuzz_env, false},
    {"files", fuzz_files, false},
    {"journal", fuzz_journal, false},
    {"frames", fuzz_frames, false},
    {"holder", fuzz_holder, false},
    {"link", fuzz_link, false},
    {"kept", fuzz_kept, false},
    {"leave_key", fuzz_leave_key, false},
    {"listing", fuzz_listing, false},
    {"mode_log", fuzz_mode_log, false},
    {"modes", fuzz_modes, false},
    {"page", fuzz_page, false},
    {"probe", fuzz_probe, false},
    {"reply", fuzz_reply, true},
    {"request", fuzz_request, true},
    {"resize_keys", fuzz_resize_keys, false},
    {"screen", fuzz_screen, false},
    {"sftp", fuzz_sftp, false},
    {"sse", fuzz_sse, false},
    {"symbols", fuzz_symbols, false},
    {"toml", fuzz_toml, false},
    {"top", fuzz_top, false},
    {"transcript", fuzz_transcript, false},
    {"variables", fuzz_variables, false},
    {"websocket", fuzz_websocket, false},
    {"wrapper", fuzz_wrapper, false},
};

static const struct target *target;
static uint64_t series;

size_t pick(size_t most) {
    series = series * 6364136223846793005U + 1442695040888963407U;
    return (series >> 33) % (most + 1);
}

size_t pick_piece(size_t left) {
    size_t most = (size_t)1 << pick(8);
    return 1 + pick(MIN(most, left) - 1);
}

void assert_plain(const char *text, size_t size) {
    g_assert_true(g_utf8_validate_len(text, size, NULL));
    for (const char *at = text; size > 0 && at < text + size; at = g_utf8_next_char(at))
        g_assert_true(*at == '\n' || !g_unichar_iscntrl(g_utf8_get_char(at)));
}

void assert_explained(const struct fault *fault, int code) {
    g_assert_cmpint(fault->code, ==, code);
    g_assert_true(*fault->cause && *fault->cure);
    g_autoptr(GBytes) line = error_line("file", fault);
    size_t size;
    const char *text = g_bytes_get_data(line, &size);
    assert_plain(text, size);
    g_assert_true(memchr(text, '\n', size) == text + size - 1);
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *count, G_GNUC_UNUSED char ***arguments) {
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    for (target = targets; target < targets + G_N_ELEMENTS(targets); target++) {
        if (g_strcmp0(target->name, getenv("FUZZ_TARGET")) == 0)
            return 0;
    }
    g_printerr("FUZZ_TARGET must name a target\n");
    exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    g_autoptr(GBytes) input = g_bytes_new_static(bytes, size);
    series = g_bytes_hash(input);
    target->run((const char *)bytes, size);
    return 0;
}

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    size_t made = target->takes_json && seed % 3 ? mutate_json((char *)bytes, size, room, seed) : 0;
    return made ? made : LLVMFuzzerMutate(bytes, size, room);
}
