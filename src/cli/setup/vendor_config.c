#include "config_files.h"
#include "toml.h"

#include <errno.h>

#define DEFAULT_PROFILE "default"

typedef json_t *parse_function(const char *text, const char *path, struct fault *fault);

/* jansson's own message is left out, as it quotes the text. */
static json_t *json_parse(const char *text, const char *path, struct fault *fault) {
    json_error_t error = {.line = 1};
    json_auto_t *root = json_loads(text, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    if (json_is_object(root))
        return json_incref(root);
    const char *problem = "look for a comment, a comma too many or too few, or a missing quote";
    if (root || json_error_code(&error) == json_error_premature_end_of_input)
        problem = "it is empty, cut short, or a list";
    else if (json_error_code(&error) == json_error_duplicate_key)
        problem = "a name is defined twice";
    fault_set(fault, EINVAL, "correct it, log in again with the miosa CLI, or use key_file=",
              "%s, line %d: not a valid JSON object (%s)", path, MAX(error.line, 1), problem);
    return NULL;
}

/* Succeeds and leaves `root` NULL if there is no such file. */
static bool load(const char *path, parse_function *parse, json_t **root, GPtrArray *warnings,
                 struct fault *fault) {
    struct fault unread;
    g_autofree char *text = secret_file_read(path, warnings, &unread);
    if (text && g_str_has_prefix(text, "```"))
        return fault_set(fault, EINVAL, "remove the lines of backticks",
                         "%s begins with a Markdown code fence", path);
    if (text)
        return (*root = parse(text, path, fault)) != NULL;
    if (unread.code == ENOENT || unread.code == ENOTDIR)
        return true;
    *fault = unread;
    return false;
}

/* Replaces `setting` if the table has a value for `name` that is not empty. */
static bool read_setting(const json_t *table, const char *name, const char *path, char **setting,
                         struct fault *fault) {
    const json_t *value = json_object_get(table, name);
    if (!value || json_is_null(value))
        return true;
    if (!json_is_string(value) || strlen(json_string_value(value)) != json_string_length(value))
        return fault_set(fault, EINVAL, "write it between double quotes, on one line",
                         "%s in %s is not a plain string", name, path);
    g_autofree char *text = g_strstrip(g_strdup(json_string_value(value)));
    if (*text) {
        g_free(*setting);
        *setting = g_steal_pointer(&text);
    }
    return true;
}

static bool fail_unknown_profile(json_t *profiles, const char *name, const char *path,
                                 struct fault *fault) {
    g_autoptr(GString) cure = g_string_new("log in to it with the miosa CLI, or use profile= with "
                                           "one of: " DEFAULT_PROFILE);
    for (void *at = json_object_iter(profiles); at; at = json_object_iter_next(profiles, at)) {
        if (!g_str_equal(json_object_iter_key(at), DEFAULT_PROFILE))
            g_string_append_printf(cure, ", %s", json_object_iter_key(at));
    }
    return fault_set(fault, EINVAL, cure->str, "there is no profile \"%.60s\" in %s", name, path);
}

/* `root` may be NULL. A profile inherits the top level's URL, but only the default has its key. */
static bool read_profile(const json_t *root, const char *name, const char *path,
                         struct vendor_config *config, struct fault *fault) {
    json_t *profiles = json_object_get(root, "profiles");
    const json_t *profile = json_object_get(profiles, name);
    bool is_default = g_str_equal(name, DEFAULT_PROFILE);
    if (!is_default && !json_is_object(profile))
        return fail_unknown_profile(profiles, name, path, fault);
    if (root) {
        config->path = g_strdup(path);
        config->profile = g_strdup(name);
    }
    if (!read_setting(root, "api_url", path, &config->url, fault) ||
        (is_default && !read_setting(root, "api_key", path, &config->key, fault)))
        return false;
    return config->key || (read_setting(profile, "api_url", path, &config->url, fault) &&
                           read_setting(profile, "api_key", path, &config->key, fault));
}

static bool read_older_config(const char *home, struct vendor_config *config, GPtrArray *warnings,
                              struct fault *fault) {
    g_autofree char *path = g_build_filename(home, ".miosa", "config.json", NULL);
    json_auto_t *root = NULL;
    if (!load(path, json_parse, &root, warnings, fault))
        return false;
    if (!root)
        return true;
    vendor_config_finish(config);
    config->path = g_strdup(path);
    return read_setting(root, "api_key", path, &config->key, fault) &&
           read_setting(root, "endpoint", path, &config->url, fault);
}

bool vendor_config_read(const char *home, const char *profile, struct vendor_config *config,
                        GPtrArray *warnings, struct fault *fault) {
    if (!home)
        return read_profile(NULL, profile ? profile : DEFAULT_PROFILE, "~/.miosa/config.toml",
                            config, fault);
    g_autofree char *path = g_build_filename(home, ".miosa", "config.toml", NULL);
    json_auto_t *root = NULL;
    g_autofree char *active = NULL;
    if (!load(path, toml_parse, &root, warnings, fault) ||
        (!profile && !read_setting(root, "active_profile", path, &active, fault)))
        return false;
    const char *name = profile ? profile : active ? active : DEFAULT_PROFILE;
    if (!read_profile(root, name, path, config, fault))
        return false;
    return config->key || !g_str_equal(name, DEFAULT_PROFILE) ||
           read_older_config(home, config, warnings, fault);
}

void vendor_config_finish(struct vendor_config *config) {
    g_clear_pointer(&config->path, g_free);
    g_clear_pointer(&config->profile, g_free);
    g_clear_pointer(&config->key, g_free);
    g_clear_pointer(&config->url, g_free);
}
