/* Every limit of the local server. docs/local.md says what happens past each. */
#pragma once

enum {
    MAX_CONNECTIONS = 8192,
    MAX_DESCRIPTORS = 128 * 1024, /* libwebsockets takes memory for each that may be opened */
    MAX_HEADER_BYTES = 64 * 1024,
    MAX_FIELD_HEADER_BYTES = 8 * 1024,
    MAX_BODY_BYTES = 2 * 1024 * 1024,
    MAX_SANDBOXES = 5000,
    MAX_PAGE_ROWS = 100,
    MAX_NAME_BYTES = 255,
    MAX_TIMEOUT_SECONDS = 86400,
    MAX_PATH_BYTES = 4095,
    MAX_WORD_BYTES = 128 * 1024 - 1, /* the kernel's, for one argument or variable */
    MAX_WORDS = 32768,
    MAX_EXEC_OUTPUT_BYTES = 10 * 1024 * 1024,
    MAX_FILE_BYTES = 500 * 1024 * 1024,
    MAX_TERMINALS = 6000,
    MAX_TERMINAL_SIDE = 65535,
    MAX_FRAME_BYTES = 2 * 1024 * 1024,
    MAX_JOBS_PER_GUEST = 8192,
    STRANGER_IDLE_SECONDS = 30,
    TERMINAL_CONNECT_SECONDS = 60,
    GUEST_ANSWER_SECONDS = 30,
    LOCK_WAIT_SECONDS = 10,
};
