/* The probe: the short script that takes a sample of the metrics. */
#include "miosafs/core/guest/guest.h"

#define PROBE_TIMEOUT_S 5

/*
 * Only sleep and df fork. The loops stop at the last line needed, as `read` takes one byte a call.
 * df comes last, to stay out of the CPU figure. A line counts only if it is terminated, hence
 * `end`.
 */
#define PROBE_START                                                                                \
    "{ n=0; while read -r k v; do case $k in cpu) echo \"cpu $v\";; cpu*) n=$((n+1));; "           \
    "*) break;; esac; done </proc/stat; echo \"cpus $n\"; "
#define PROBE_SECOND_READING                                                                       \
    "{ sleep 0.2 || usleep 200000; } && read -r v </proc/stat && echo \"$v\"; "
#define PROBE_REST                                                                                 \
    "read -r v </proc/sys/kernel/random/boot_id && echo \"boot $v\"; "                             \
    "read -r v </proc/loadavg && echo \"load $v\"; "                                               \
    "while read -r k v; do echo \"$k $v\"; case $k in MemAvailable:) break;; esac; "               \
    "done </proc/meminfo; LC_ALL=C df -Pk / /workspace; } 2>/dev/null; echo end"

const char *probe_script(bool two_readings) {
    return two_readings ? PROBE_START PROBE_SECOND_READING PROBE_REST : PROBE_START PROBE_REST;
}

void guest_probe(struct sandbox *sandbox, bool two_readings, const struct api_terms *terms) {
    guest_exec(sandbox, &(struct api_exec){probe_script(two_readings), PROBE_TIMEOUT_S}, terms);
}
