/*
 * Linked into miosafs-unhurried, in which no buffer or deferred open falls due by the clock, and no
 * walk ends by it. A case can then count on a save arriving in one piece, and on prefetches,
 * however slow the machine is.
 */
#include <stdbool.h>
#include <stdint.h>

#define NEVER_MS ((int64_t)60 * 60 * 1000)

struct workspace;
struct ws_file;

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker gives these names */
void __real_file_defer(struct ws_file *file, int64_t delay_ms);
void __wrap_file_defer(struct ws_file *file, int64_t delay_ms);

void __wrap_file_defer(struct ws_file *file, int64_t delay_ms) {
    __real_file_defer(file, delay_ms + NEVER_MS);
}

bool __wrap_requests_have_reader(const struct workspace *workspace);

bool __wrap_requests_have_reader(const struct workspace *workspace __attribute__((unused))) {
    return true;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */
