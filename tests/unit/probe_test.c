#include "miosafs/core/probe.h"

#include <criterion/criterion.h>

Test(probe, figures_start_unknown) {
    cr_assert_lt(figures_unknown().disk_total_bytes, 0);
}
