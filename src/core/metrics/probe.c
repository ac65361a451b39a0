#include "miosafs/core/probe.h"

struct figures figures_unknown(void) {
    return (struct figures){-1, -1, -1, -1, -1, -1, -1, -1, -1};
}
