/* For toml_compare.py: reads documents that each end in a NUL, and prints a JSON line for each. */
#include "../../src/cli/setup/toml.h"

#include <stdio.h>

int main(void) {
    char *text = NULL;
    for (size_t room = 0; getdelim(&text, &room, '\0', stdin) > 0;) {
        struct fault fault;
        json_auto_t *result = toml_parse(text, "config.toml", &fault);
        if (!result)
            result = json_string(fault.cause);
        json_dumpf(result, stdout, JSON_ENCODE_ANY);
        putchar('\n');
    }
    free(text);
    return 0;
}
