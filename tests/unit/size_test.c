#include "miosafs/core/vt/size.h"

#include <criterion/criterion.h>
#include <errno.h>

static struct terminal_size size;
static bool swapped;
static struct fault fault;

static bool parse(const char *text) {
    size = (struct terminal_size){0};
    return size_parse(text, strlen(text), &size, &swapped, &fault);
}

Test(size, every_spelling_means_the_same) {
    static const char *const texts[] = {
        "132 43",
        "132x43\n",
        "132 X 43\r\n",
        "132×43",
        "\t132,  43 ",
        "132\n43\n",
        "cols 132 rows 43",
        "rows=43 cols=132",
        "COLUMNS = 132\nLINES = 43\n",
        "rows 43; columns 132",
        "\uFEFF# wide\r\n132 43 # now\r\n\r\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        cr_assert(parse(texts[i]), "%s: %s", texts[i], fault.cause);
        cr_assert(size.cols == 132 && size.rows == 43 && !swapped, "%s", texts[i]);
    }
}

Test(size, only_an_unlabelled_pair_looks_swapped) {
    cr_assert(parse("2 1000") && swapped);
    cr_assert(parse("cols 2 rows 1000") && !swapped);
    cr_assert(parse("50 50") && !swapped);
}

Test(size, refusals_name_the_cause_and_change_nothing) {
    static const char *const cases[][2] = {
        {"", "no size"},
        {"13243", "not a size"},
        {"80 24 1", "not a size"},
        {"80.5 24", "not a size"},
        {"cols 80 cols 24", "not a size"},
        {"# 80 24", "not a size"},
        {"1 24", "cols must"},
        {"80 1001", "rows must"},
        {"80 -24", "rows must"},
        {"99999999999999999999999 24", "cols must"},
        {"80 24\xff", "UTF-8"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        cr_assert_not(parse(cases[i][0]), "%s", cases[i][0]);
        cr_assert(fault.code == EINVAL && strstr(fault.cause, cases[i][1]), "%s", fault.cause);
        cr_assert_eq(size.cols, 0);
    }
    cr_assert_not(size_parse("80 24\0", 6, &size, &swapped, &fault));
}
