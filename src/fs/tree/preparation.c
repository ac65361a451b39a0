/* The verbs that say where, and with what, a terminal or a command is to start. */
#include "miosafs/base/text.h"
#include "miosafs/core/env/syntax.h"
#include "miosafs/fs/ctl.h"
#include "miosafs/fs/ctl_syntax.h"

#include <errno.h>
#include <string.h>

static struct preparation *preparation_of(const struct ctl_request *request, struct fault *fault) {
    const struct place *place = request->place;
    if (place->command)
        return &place->command->next->session.preparation;
    return terminal_prepare(place->terminal, fault) ? &place->terminal->session.preparation : NULL;
}

bool ctl_check_text(struct ctl_request *request, struct fault *fault) {
    g_autofree char *text = ctl_unquote(request->text, fault);
    return text != NULL;
}

bool ctl_set_directory(const struct ctl_request *request, struct fault *fault) {
    g_autofree char *directory = ctl_unquote(request->text, fault);
    struct preparation *preparation = preparation_of(request, fault);
    if (preparation)
        preparation_set_directory(preparation, directory);
    return preparation != NULL;
}

bool ctl_check_variable(struct ctl_request *request, struct fault *fault) {
    if (!env_check_assignment(request->text, "write: env NAME=VALUE", fault))
        return false;
    g_autofree char *value = ctl_unquote(strchr(request->text, '=') + 1, fault);
    return value != NULL;
}

bool ctl_set_variable(const struct ctl_request *request, struct fault *fault) {
    g_auto(GStrv) parts = g_strsplit(request->text, "=", 2);
    g_autofree char *value = ctl_unquote(parts[1], fault);
    struct preparation *preparation = preparation_of(request, fault);
    return preparation && preparation_set_variable(preparation, parts[0], value, fault);
}

/* Other quotes are the shell's. */
bool ctl_add_to_script(const struct ctl_request *request, struct fault *fault) {
    g_autofree char *text = ctl_is_escaped(request->text) ? ctl_unquote(request->text, fault)
                                                          : g_strconcat(request->text, "\n", NULL);
    struct preparation *preparation = preparation_of(request, fault);
    return preparation && preparation_add_to_script(preparation, text, fault);
}
