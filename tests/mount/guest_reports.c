/* A guest's processes get no options from the harness, and the holder has no standard error. */
const char *__asan_default_options(void);  /* NOLINT(*-reserved-identifier,cert-dcl*) */
const char *__ubsan_default_options(void); /* NOLINT(*-reserved-identifier,cert-dcl*) */

const char *__asan_default_options(void) { /* NOLINT(*-reserved-identifier,cert-dcl*) */
    return "log_path=/tmp/sanitizer";
}

const char *__ubsan_default_options(void) { /* NOLINT(*-reserved-identifier,cert-dcl*) */
    return "halt_on_error=1";
}
