/* The verbs of .miosa/ctl and SANDBOX/ctl. */
#include "miosafs/core/lifecycle.h"

#include "miosafs/base/text.h"
#include "miosafs/fs/ctl.h"

#include <errno.h>
#include <string.h>

#define SANDBOX_TIMEOUT_MAX_S 86400
#define NAME_MARKS "-_.+@:"
#define CREATE_USAGE "NAME [size=…] [template=…] [timeout=SECONDS] [persistent=0]"

/* Such characters come from a slip in quoting, a template or a paste. */
static bool is_stray(gunichar character) {
    if (character < 128)
        return !g_ascii_isalnum(character) && !strchr(NAME_MARKS, (int)character);
    return !g_unichar_isalnum(character) && !g_unichar_ismark(character);
}

static bool check_new_name(const struct place *place G_GNUC_UNUSED, struct order *order,
                           struct fault *fault) {
    const char *name = order->arguments[0];
    order->blueprint = (struct api_blueprint){.name = name, .timeout_sec = -1, .persistent = -1};
    for (const char *at = name; *at; at = g_utf8_next_char(at)) {
        if (is_stray(g_utf8_get_char(at)))
            return fault_set(fault, EINVAL, "write the name first, as one plain word",
                             "a new sandbox's name has only letters, digits and %s, not U+%04X",
                             NAME_MARKS, g_utf8_get_char(at));
    }
    return session_name_is_valid(name, fault);
}

static bool set_option(struct api_blueprint *blueprint, const char *word, struct fault *fault) {
    const char *equals = strchr(word, '=');
    const char *value = equals ? equals + 1 : "";
    int64_t persistent;
    if (*value && g_str_has_prefix(word, "size=") && !blueprint->size) {
        blueprint->size = value;
    } else if (*value && g_str_has_prefix(word, "template=") && !blueprint->template_id) {
        blueprint->template_id = value;
    } else if (g_str_has_prefix(word, "timeout=") && blueprint->timeout_sec < 0) {
        if (!text_to_number(value, 1, SANDBOX_TIMEOUT_MAX_S, &blueprint->timeout_sec))
            return fault_set(fault, EINVAL, "leave out any unit",
                             "timeout= takes whole seconds from 1 to %d", SANDBOX_TIMEOUT_MAX_S);
    } else if (g_str_has_prefix(word, "persistent=") && blueprint->persistent < 0) {
        if (!text_to_number(value, 0, 1, &persistent))
            return fault_set(fault, EINVAL, "write persistent=0", "persistent= takes 0 or 1");
        blueprint->persistent = (int)persistent;
    } else {
        return fault_set(fault, EINVAL, "write: create " CREATE_USAGE,
                         "`%.*s` is no option of create, lacks its value, or comes twice",
                         (int)MIN(strcspn(word, "="), 32), word);
    }
    return true;
}

static bool check_create(const struct place *place, struct order *order, struct fault *fault) {
    bool is_sound = check_new_name(place, order, fault);
    for (char **word = order->arguments + 1; is_sound && *word; word++)
        is_sound = set_option(&order->blueprint, *word, fault);
    return is_sound;
}

/* In a sandbox's ctl, this forks it. */
static void create(const struct place *place, const struct order *order, struct waiter *waiter) {
    lifecycle_create(place->fs->account, &order->blueprint, place->sandbox, waiter);
}

const struct verb mount_verbs[] = {
    {"create", CREATE_USAGE, "make a sandbox, which is billed while it runs", 1, .takes_more = true,
     .check = check_create, .run = create},
    {0},
};

static void pause_sandbox(const struct place *place, const struct order *order,
                          struct waiter *waiter) {
    lifecycle_change(place->sandbox, API_PAUSE, order->number, waiter);
}

static void stop(const struct place *place, const struct order *order, struct waiter *waiter) {
    lifecycle_change(place->sandbox, API_STOP, order->number, waiter);
}

static void resume(const struct place *place, const struct order *order, struct waiter *waiter) {
    lifecycle_change(place->sandbox, API_RESUME, order->number, waiter);
}

static void extend(const struct place *place, const struct order *order, struct waiter *waiter) {
    lifecycle_change(place->sandbox, API_EXTEND, order->number, waiter);
}

static bool check_own_name(const struct place *place, struct order *order, struct fault *fault) {
    g_autofree char *name = g_strjoinv(" ", order->arguments);
    const char *id = place->sandbox->facts->id;
    g_autofree char *cure = g_strdup_printf("to destroy it, write: destroy %s", id);
    return g_str_equal(name, sandbox_directory(place->sandbox)) || g_str_equal(name, id) ||
           fault_set(fault, EINVAL, cure, "that is not this sandbox's directory name or id%s",
                     strstr(name, " #") ? " (destroy takes no comment)" : "");
}

static void destroy(const struct place *place, const struct order *order, struct waiter *waiter) {
    lifecycle_change(place->sandbox, API_DESTROY, order->number, waiter);
}

static bool check_terminal_name(const struct place *place G_GNUC_UNUSED, struct order *order,
                                struct fault *fault) {
    return terminal_name_is_valid(order->arguments[0], fault);
}

static void add_terminal(const struct place *place, const struct order *order,
                         struct waiter *waiter) {
    struct fault fault;
    waiter->wake(waiter,
                 terminals_add(place->sandbox, order->arguments[0], &fault) ? NULL : &fault);
}

static bool check_command_name(const struct place *place G_GNUC_UNUSED, struct order *order,
                               struct fault *fault) {
    return session_name_is_valid(order->arguments[0], fault);
}

static void add_command(const struct place *place, const struct order *order,
                        struct waiter *waiter) {
    struct fault fault;
    waiter->wake(waiter, commands_add(place->sandbox, order->arguments[0], &fault) ? NULL : &fault);
}

const struct verb sandbox_verbs[] = {
    {"pause", NULL, "stop the bill, and keep the processes for a while", .run = pause_sandbox},
    {"stop", NULL, "stop the bill, and keep only the disk", .run = stop},
    {"resume", NULL, "run again", .run = resume},
    {"extend", "SECONDS", "set the sandbox's timeout anew", 1, .min = 1,
     .max = SANDBOX_TIMEOUT_MAX_S, .run = extend},
    {"fork", "NAME", "make a copy, with the same env", 1, .check = check_new_name, .run = create},
    {"destroy", "NAME", "delete it for good; NAME is its own directory name or id", 1,
     .takes_more = true, .takes_hash = true, .check = check_own_name, .run = destroy},
    {"pty", "NAME", "as mkdir pty/NAME", 1, .check = check_terminal_name, .run = add_terminal},
    {"exec", "NAME", "as mkdir exec/NAME", 1, .check = check_command_name, .run = add_command},
    {0},
};
