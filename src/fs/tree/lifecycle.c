/* The verbs of .miosa/ctl and SANDBOX/ctl. */
#include "miosafs/core/lifecycle/lifecycle.h"

#include "miosafs/base/text.h"
#include "miosafs/core/kept/kept.h"
#include "miosafs/core/lifecycle/timeouts.h"
#include "miosafs/core/workspace/workspace.h"
#include "miosafs/fs/ctl.h"

#include <errno.h>
#include <string.h>

#define SANDBOX_TIMEOUT_MAX_S 86400
#define NAME_MARKS "-_.+@:"
#define PORT_ARGUMENT 1, .min = 1, .max = UINT16_MAX
#define CREATE_USAGE "NAME [size=…] [template=…] [timeout=SECONDS] [persistent=0]"

/* Such characters come from a slip in quoting, a template or a paste. */
static bool is_unfit_for_name(gunichar character) {
    if (character < 128)
        return !g_ascii_isalnum(character) && !strchr(NAME_MARKS, (int)character);
    return !g_unichar_isalnum(character) && !g_unichar_ismark(character);
}

static bool check_plain_name(const char *name, struct fault *fault) {
    for (const char *at = name; *at; at = g_utf8_next_char(at)) {
        if (is_unfit_for_name(g_utf8_get_char(at)))
            return fault_set(fault, EINVAL, "write the name first, as one plain word",
                             "a new name has only letters, digits and %s, not U+%04X", NAME_MARKS,
                             g_utf8_get_char(at));
    }
    return session_name_is_valid(name, fault);
}

static bool check_new_name(struct ctl_request *request, struct fault *fault) {
    const char *name = request->arguments[0];
    request->blueprint = (struct api_blueprint){.name = name, .timeout_sec = -1, .persistent = -1};
    return check_plain_name(name, fault);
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

static bool check_create(struct ctl_request *request, struct fault *fault) {
    bool is_valid = check_new_name(request, fault);
    for (char **word = request->arguments + 1; is_valid && *word; word++)
        is_valid = set_option(&request->blueprint, *word, fault);
    return is_valid;
}

/* What makes any change at the service fail: an outage, or a sandbox that is gone. */
static bool precheck_change(const struct ctl_request *request, struct fault *fault) {
    const struct place *place = request->place;
    const struct fault *outage = api_status(place->fs->account->api).outage;
    if (outage)
        *fault = *outage;
    bool is_gone = place->sandbox && place->sandbox->phase == SANDBOX_GONE;
    return !outage && (!is_gone || sandbox_is_running(place->sandbox, fault));
}

static bool precheck_create(const struct ctl_request *request, struct fault *fault) {
    if (!precheck_change(request, fault))
        return false;
    /* An earlier line may resume the source. */
    return lifecycle_precheck_create(request->place->fs->account, &request->blueprint,
                                     request->place->sandbox, fault) ||
           (!request->is_first && fault->code == EHOSTDOWN);
}

/* In a sandbox's ctl, this forks it. */
static void create(const struct ctl_request *request, struct waiter *waiter) {
    lifecycle_create(request->place->fs->account, &request->blueprint, request->place->sandbox,
                     waiter);
}

const struct verb mount_verbs[] = {
    {"create", CREATE_USAGE, "make a sandbox, which is billed while it runs", 1, .takes_more = true,
     .makes_name = true, .check = check_create, .precheck = precheck_create, .run = create},
    {0},
};

static bool check_change(struct ctl_request *request, struct fault *fault) {
    return lifecycle_check_change(request->place->sandbox, (enum api_change)request->verb->variant,
                                  fault);
}

static void change(const struct ctl_request *request, struct waiter *waiter) {
    lifecycle_change(request->place->sandbox, (enum api_change)request->verb->variant,
                     request->number, waiter);
}

static void extend(const struct ctl_request *request, struct waiter *waiter) {
    timeouts_note_choice(request->place->sandbox, TIMEOUT_MAIN, request->number);
    lifecycle_change(request->place->sandbox, API_EXTEND, request->number, waiter);
}

static bool precheck_rename(const struct ctl_request *request, struct fault *fault) {
    return precheck_change(request, fault) &&
           lifecycle_precheck_rename(request->place->sandbox, request->arguments[0], fault);
}

static void rename_sandbox(const struct ctl_request *request, struct waiter *waiter) {
    lifecycle_rename(request->place->sandbox, request->arguments[0], waiter);
}

static void set_always_on(const struct ctl_request *request, struct waiter *waiter) {
    lifecycle_set_always_on(request->place->sandbox, request->number, waiter);
}

static void set_idle(const struct ctl_request *request, struct waiter *waiter) {
    timeouts_note_choice(request->place->sandbox, TIMEOUT_IDLE, request->number);
    lifecycle_set_idle(request->place->sandbox, request->number, waiter);
}

static bool check_own_name(struct ctl_request *request, struct fault *fault) {
    g_autofree char *name = g_strjoinv(" ", request->arguments);
    const char *id = request->place->sandbox->facts->id;
    const char *directory = sandbox_directory(request->place->sandbox);
    g_autofree char *cure = g_strdup_printf(
        "use the ctl of the one that you mean; to destroy %.60s, write: destroy %s", directory, id);
    return g_str_equal(name, directory) || g_str_equal(name, id) ||
           fault_set(fault, EINVAL, cure, "that is not this sandbox's directory name or id%s",
                     strstr(name, " #") ? " (destroy takes no comment)" : "");
}

static bool precheck_destroy(const struct ctl_request *request, struct fault *fault) {
    return request->place->sandbox->phase == SANDBOX_GONE || precheck_change(request, fault);
}

/* The verbs `pty` and `exec` are named after their directories. */
static bool is_pty(const struct ctl_request *request) {
    return g_str_equal(request->verb->name, "pty");
}

static bool check_mkdir(struct ctl_request *request, struct fault *fault) {
    return (is_pty(request) ? terminal_name_is_valid : session_name_is_valid)(request->arguments[0],
                                                                              fault);
}

static bool precheck_mkdir(const struct ctl_request *request, struct fault *fault) {
    struct place parent = *request->place, child;
    struct entry entry = {.directory = is_pty(request) ? &pty_directory : &exec_directory};
    parent.entry = &entry;
    if (!place_find(&parent, request->arguments[0], &child))
        return true;
    place_finish(&child);
    return fault_set(fault, EEXIST, "choose another name, or remove it", "%s/%s exists",
                     request->verb->name, request->arguments[0]);
}

static bool make_directory(const struct ctl_request *request, struct fault *fault) {
    const struct directory *directory = is_pty(request) ? &pty_directory : &exec_directory;
    return directory->make(request->place, request->arguments[0], fault);
}

static void adopt(const struct ctl_request *request, struct waiter *waiter) {
    kept_adopt(request->place->sandbox, waiter);
}

static void set_write_behind(const struct ctl_request *request, struct waiter *waiter) {
    ws_set_write_behind(request->place->sandbox, request->number, waiter);
}

static bool check_snapshot(struct ctl_request *request, struct fault *fault) {
    char *const *words = request->arguments;
    if (words[0] && words[1])
        return fault_set(fault, EINVAL, "write: snapshot [NAME]", "a snapshot's name is one word");
    if (sandbox_runs_soma(request->place->sandbox))
        return fault_set(fault, ENOTSUP, "copy out what you need",
                         "the SOMA runtime has no snapshots");
    return !words[0] || check_plain_name(words[0], fault);
}

/* An earlier line may resume it. */
static bool precheck_snapshot(const struct ctl_request *request, struct fault *fault) {
    return precheck_change(request, fault) &&
           (!request->is_first || sandbox_is_running(request->place->sandbox, fault));
}

static void run_snapshot(const struct ctl_request *request, struct waiter *waiter) {
    lifecycle_snapshot(request->place->sandbox, request->arguments[0], waiter);
}

/* Another client's name may have spaces. */
static void run_unsnapshot(const struct ctl_request *request, struct waiter *waiter) {
    g_autofree char *snapshot = g_strjoinv(" ", request->arguments);
    lifecycle_unsnapshot(request->place->sandbox, snapshot, waiter);
}

static bool check_restore(struct ctl_request *request, struct fault *fault) {
    return check_plain_name(request->arguments[1], fault);
}

static bool precheck_restore(const struct ctl_request *request, struct fault *fault) {
    struct api_blueprint blueprint = {.name = request->arguments[1]};
    return precheck_change(request, fault) &&
           lifecycle_precheck_create(request->place->fs->account, &blueprint, NULL, fault);
}

static void run_restore(const struct ctl_request *request, struct waiter *waiter) {
    lifecycle_restore(request->place->sandbox, request->arguments[0], request->arguments[1],
                      waiter);
}

static bool check_publish(struct ctl_request *request, struct fault *fault) {
    static const char *const visibilities[] = {"public", "private", NULL};
    char *const *words = request->arguments;
    if (words[1] && (words[2] || !g_strv_contains(visibilities, words[1])))
        return fault_set(fault, EINVAL, "write: publish PORT [public]",
                         "only `public` may follow the port");
    return !sandbox_is_local(request->place->sandbox) ||
           fault_set(fault, ENOTSUP, "use `forward`", "a local sandbox has no previews");
}

static void run_publish(const struct ctl_request *request, struct waiter *waiter) {
    lifecycle_publish(request->place->sandbox, (int)request->number,
                      g_strcmp0(request->arguments[1], "public") == 0, waiter);
}

static void run_unpublish(const struct ctl_request *request, struct waiter *waiter) {
    if (sandbox_is_local(request->place->sandbox))
        waiter->wake(waiter, NULL);
    else
        lifecycle_unpublish(request->place->sandbox, (int)request->number, waiter);
}

const struct verb sandbox_verbs[] = {
    {"pause", NULL, "stop the bill, and keep the processes for a while", .check = check_change,
     .precheck = precheck_change, .syncs = true, .variant = API_PAUSE, .run = change},
    {"stop", NULL, "stop the bill, and keep only the disk", .check = check_change,
     .precheck = precheck_change, .syncs = true, .variant = API_STOP, .run = change},
    {"resume", NULL, "run again", .precheck = precheck_change, .variant = API_RESUME,
     .run = change},
    {"extend", "SECONDS", "set the sandbox's timeout anew", 1, .min = 1,
     .max = SANDBOX_TIMEOUT_MAX_S, .precheck = precheck_change, .run = extend},
    {"fork", "NAME", "copy its disk, its env and perhaps its processes", 1, .makes_name = true,
     .syncs = true, .check = check_new_name, .precheck = precheck_create, .run = create},
    {"destroy", "NAME",
     "delete it and its snapshots for good; NAME is its own directory name or id", 1,
     .takes_more = true, .takes_hash = true, .confirms_name = true, .check = check_own_name,
     .precheck = precheck_destroy, .variant = API_DESTROY, .run = change},
    {"pty", "NAME", "as mkdir pty/NAME", 1, .makes_name = true, .check = check_mkdir,
     .precheck = precheck_mkdir, .apply = make_directory},
    {"exec", "NAME", "as mkdir exec/NAME", 1, .makes_name = true, .check = check_mkdir,
     .precheck = precheck_mkdir, .apply = make_directory},
    {"adopt", NULL, "list the kept terminals and commands that another machine left",
     .precheck = precheck_change, .run = adopt},
    {"rename", "NAME", "give it another name; all that is open stays so", 1,
     .check = check_new_name, .precheck = precheck_rename, .run = rename_sandbox},
    {"always_on", "0|1", "with 1 it never times out, and is billed until you stop it", 1, .max = 1,
     .precheck = precheck_change, .run = set_always_on},
    {"idle", "SECONDS", "set its idle timeout; 0 for none", 1, .max = SANDBOX_TIMEOUT_MAX_S,
     .precheck = precheck_change, .run = set_idle},
    {"write_behind", "0|1", "with 1, changes to files return at once; 0 waits for all of them", 1,
     .max = 1, .run = set_write_behind},
    {"snapshot", "[NAME]", "save its state", .takes_more = true, .syncs = true,
     .check = check_snapshot, .precheck = precheck_snapshot, .run = run_snapshot},
    {"unsnapshot", "NAME", "delete a snapshot, by its name or id", 1, .takes_more = true,
     .precheck = precheck_change, .run = run_unsnapshot},
    {"restore", "SNAPSHOT NAME", "make a new sandbox from a snapshot, with the same env", 2,
     .check = check_restore, .precheck = precheck_restore, .run = run_restore},
    {"forward", "PORT [LOCAL [any]]", "reach it at localhost; 0: a free port; any: for all users",
     PORT_ARGUMENT, .takes_more = true, .check = ctl_check_forward, .apply = ctl_forward},
    {"unforward", "PORT", "stop listening for it", PORT_ARGUMENT, .run = ctl_unforward},
    {"reverse", "PORT [LOCAL [tie]]", "let the guest reach that port or socket of this machine", 1,
     .takes_more = true, .check = ctl_check_reverse, .run = ctl_reverse},
    {"unreverse", "PORT", "undo that", 1, .check = ctl_check_unreverse, .apply = ctl_unreverse},
    {"publish", "PORT [public]",
     "give that port a URL, shown in ports; private unless you say, as visits are billed",
     PORT_ARGUMENT, .takes_more = true, .check = check_publish, .precheck = precheck_change,
     .run = run_publish},
    {"unpublish", "PORT", "remove its URL", PORT_ARGUMENT, .precheck = precheck_change,
     .run = run_unpublish},
    {0},
};
