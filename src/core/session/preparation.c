#include "miosafs/core/session/preparation.h"

#include "miosafs/base/limits.h"
#include "miosafs/base/links.h"
#include "miosafs/core/env/syntax.h"

#include <errno.h>
#include <string.h>

struct preparation preparation_copy(const struct preparation *preparation) {
    return (struct preparation){g_strdup(preparation->directory), g_strdupv(preparation->variables),
                                g_strdup(preparation->script)};
}

void preparation_finish(struct preparation *preparation) {
    g_free(preparation->directory);
    g_strfreev(preparation->variables);
    g_free(preparation->script);
}

void preparation_set_directory(struct preparation *preparation, const char *directory) {
    g_free(preparation->directory);
    preparation->directory = g_strconcat(*directory == '/' ? "" : GUEST_ROOT "/", directory, NULL);
}

bool preparation_set_variable(struct preparation *preparation, const char *name, const char *value,
                              struct fault *fault) {
    g_auto(GStrv) wanted = g_environ_setenv(g_strdupv(preparation->variables), name, value, TRUE);
    size_t size = 0;
    for (char **variable = wanted; *variable; variable++)
        size += strlen(*variable) + 1;
    if (size > ENV_SIZE_LIMIT)
        return fault_set(fault, EFBIG, "put the rest in a file",
                         "its own variables have at most %d KiB", ENV_SIZE_LIMIT >> 10);
    g_strfreev(preparation->variables);
    preparation->variables = g_steal_pointer(&wanted);
    return true;
}

bool preparation_add_to_script(struct preparation *preparation, const char *text,
                               struct fault *fault) {
    g_autofree char *wanted =
        g_strconcat(preparation->script ? preparation->script : "", text, NULL);
    if (strlen(wanted) > SCRIPT_MAX)
        return fault_set(fault, EFBIG, "put it in workspace/, and run that",
                         "a script has at most %d KiB", SCRIPT_MAX >> 10);
    g_free(preparation->script);
    preparation->script = g_steal_pointer(&wanted);
    return true;
}

char **preparation_override(const struct preparation *preparation, char **assignments) {
    for (char **variable = preparation->variables; variable && *variable; variable++) {
        g_auto(GStrv) parts = g_strsplit(*variable, "=", 2);
        assignments = g_environ_setenv(assignments, parts[0], parts[1], TRUE);
    }
    return assignments;
}
