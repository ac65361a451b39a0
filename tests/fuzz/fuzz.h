/* What the targets share. A target takes any bytes, and aborts if a property does not hold. */
#pragma once

#include "miosafs/base/fault.h"

#include <string.h>

/* `bytes` has no terminator, so that reading past `size` is caught. */
typedef void fuzz_target(const char *bytes, size_t size);
fuzz_target fuzz_browser_reply, fuzz_browser_verbs, fuzz_ctl, fuzz_env, fuzz_files, fuzz_frames,
    fuzz_holder, fuzz_journal, fuzz_kept, fuzz_leave_key, fuzz_link, fuzz_listing, fuzz_mode_log,
    fuzz_modes, fuzz_probe, fuzz_reply, fuzz_request, fuzz_resize_keys, fuzz_screen, fuzz_sftp,
    fuzz_sse, fuzz_page, fuzz_symbols, fuzz_toml, fuzz_top, fuzz_transcript, fuzz_variables,
    fuzz_websocket, fuzz_wrapper;

/* From 0 to `most`. The series depends only on the input, so that a finding can be replayed. */
size_t pick(size_t most);

/* How much of the `left` bytes to deliver next: at least 1. */
size_t pick_piece(size_t left);

/* UTF-8 with no control character but the newline. */
void assert_plain(const char *text, size_t size);

/* The fault has this errno, a cause and a cure, and makes one plain line of `errors`. */
void assert_explained(const struct fault *fault, int code);

/* Swaps, drops or replaces a value, as changing bytes rarely leaves valid JSON. 0 if it cannot. */
size_t mutate_json(char *bytes, size_t size, size_t room, unsigned seed);
