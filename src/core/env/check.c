#include "rules.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#define ON_WORDS "1, true, yes, on"
#define OFF_WORDS "0, false, no"

static bool is_one_of(const char *value, const char *choices) {
    g_auto(GStrv) words = g_strsplit(choices, ", ", -1);
    return g_strv_contains((const char *const *)words, value);
}

static bool is_switch(const char *value, const char *words) {
    g_autofree char *lower = g_ascii_strdown(value, -1);
    return is_one_of(lower, words);
}

static bool is_list_of(const char *value, const char *choices) {
    g_auto(GStrv) items = g_strsplit(value, ",", -1);
    for (char **item = items; *item; item++) {
        if (*g_strstrip(*item) && !is_one_of(*item, choices))
            return false;
    }
    return true;
}

static bool is_number(const char *value, uint64_t min, uint64_t max) {
    return g_ascii_string_to_unsigned(value, 10, min, max ? max : UINT64_MAX, NULL, NULL);
}

static bool is_duration(const char *value) {
    size_t length = strspn(value, G_CSET_DIGITS);
    g_autofree char *count = g_strndup(value, length);
    if (!value[length])
        return is_number(count, 0, 0);
    return is_one_of(value + length, "s, m, h") && is_number(count, 0, UINT64_MAX / 3600000);
}

static bool is_port_or_url(const char *value) {
    const char *scheme = g_uri_peek_scheme(value);
    return is_number(value, 1, 65535) ||
           (scheme && is_one_of(scheme, "ws, wss, http, https") &&
            g_str_has_prefix(value, scheme) && g_str_has_prefix(value + strlen(scheme), "://"));
}

static bool is_made_of(const char *value, const char *characters) {
    return *value && !value[strspn(value, characters)];
}

/* Letters and digits of any script. */
static bool is_label(const char *value) {
    return g_utf8_validate(value, -1, NULL) &&
           g_regex_match_simple("\\A[\\p{L}\\p{M}\\p{N}_-]+\\z", value, 0, 0);
}

/* An entry with a scheme, a port, a path or a space matches no host. IPv6 has several colons. */
static bool is_host_list(const char *value) {
    g_auto(GStrv) hosts = g_strsplit(value, ",", -1);
    for (char **host = hosts; *host; host++) {
        const char *colon = strchr(g_strstrip(*host), ':');
        if (strpbrk(*host, "/; \t\r\n") || (colon && !strchr(colon + 1, ':')))
            return false;
    }
    return true;
}

static bool is_json_objects(const char *value) {
    json_auto_t *json = json_loads(value, 0, NULL);
    for (size_t i = 0; i < json_array_size(json); i++) {
        if (!json_is_object(json_array_get(json, i)))
            return false;
    }
    return json_is_array(json);
}

static bool is_json_headers(const char *value) {
    json_auto_t *json = json_loads(value, 0, NULL);
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at)) {
        if (!json_is_string(json_object_iter_value(at)))
            return false;
    }
    return json_is_object(json);
}

static bool must_be(const struct env_rule *rule, const char *wanted, struct fault *fault) {
    return fault_set(fault, EINVAL, "correct the value, or unset the variable", "%s must be %s",
                     rule->name, wanted);
}

static bool check_number(const struct env_rule *rule, const char *value, struct fault *fault) {
    char range[80] = "a whole number, in digits alone";
    if (rule->max)
        g_snprintf(range, sizeof range, "a whole number from %" PRIu64 " to %" PRIu64, rule->min,
                   rule->max);
    return is_number(value, rule->min, rule->max) || must_be(rule, range, fault);
}

static bool check_length(const struct env_rule *rule, const char *value, struct fault *fault) {
    if (strlen(value) < rule->min)
        return must_be(rule, "filled in or unset: agent-browser fails on an empty one", fault);
    g_autofree char *wanted = g_strdup_printf("at most %" PRIu64 " bytes long", rule->max);
    return !rule->max || strlen(value) <= rule->max || must_be(rule, wanted, fault);
}

static bool check_label(const struct env_rule *rule, const char *value, struct fault *fault) {
    if (*value ? !is_label(value) : rule->kind == VALUE_LABEL)
        return must_be(rule, "made of letters, digits, - and _", fault);
    return check_length(rule, value, fault);
}

static bool check_choice(const struct env_rule *rule, const char *value, struct fault *fault) {
    bool is_list = rule->kind == VALUE_CHOICE_LIST;
    g_autofree char *wanted =
        g_strconcat(is_list ? "a list of: " : "one of: ", rule->choices, NULL);
    return (is_list ? is_list_of : is_one_of)(value, rule->choices) || must_be(rule, wanted, fault);
}

bool env_check_value(const char *name, const char *value, struct fault *fault) {
    const struct env_rule *rule = env_rule_find(name);
    if (!rule)
        return true;
    switch (rule->kind) {
    case VALUE_TEXT:
    case VALUE_PATH:
        return check_length(rule, value, fault);
    case VALUE_SWITCH:
    case VALUE_SWITCH_NOT_EMPTY:
        return (*value ? is_switch(value, ON_WORDS ", " OFF_WORDS) : rule->kind == VALUE_SWITCH) ||
               must_be(rule, "1 or 0: agent-browser takes other words, even \"off\", as on", fault);
    case VALUE_SWITCH_ON_ONLY:
        return is_switch(value, ON_WORDS) ||
               must_be(rule, "1 or unset: agent-browser can take any value, even 0, as on", fault);
    case VALUE_NUMBER:
        return check_number(rule, value, fault);
    case VALUE_DURATION:
        return is_duration(value) ||
               must_be(rule, "milliseconds, or a whole number and s, m or h, as in 15m", fault);
    case VALUE_CHOICE:
    case VALUE_CHOICE_LIST:
        return check_choice(rule, value, fault);
    case VALUE_LABEL:
    case VALUE_LABEL_OR_EMPTY:
        return check_label(rule, value, fault);
    case VALUE_HOST_LIST:
        return is_host_list(value) ||
               must_be(rule, "host names with commas between, and no scheme, port or path", fault);
    case VALUE_PORT_OR_URL:
        return is_port_or_url(value) ||
               must_be(rule, "a port from 1 to 65535, or a ws, wss, http or https URL", fault);
    case VALUE_HEX_KEY:
        return (strlen(value) == 64 && is_made_of(value, G_CSET_DIGITS "abcdefABCDEF")) ||
               must_be(rule, "64 hex digits", fault);
    case VALUE_JSON_OBJECTS:
        return is_json_objects(value) || must_be(rule, "a JSON array of objects", fault);
    case VALUE_JSON_HEADERS:
        return is_json_headers(value) || must_be(rule, "a JSON object of strings", fault);
    case VALUE_SHELL_NUMBER:
        return (is_number(value, 1, INT32_MAX) && *value != '0') || strcmp(value, "0") == 0 ||
               must_be(rule, "a whole number: shells evaluate it as arithmetic", fault);
    case VALUE_REFUSED:
        return fault_set(fault, EINVAL, "remove that line",
                         "%s is internal: it turns every agent-browser command into a server",
                         name);
    }
    return true;
}

bool env_rule_is_in_use(const struct env_rule *rule, const char *value) {
    return value && *value && !(rule->kind == VALUE_SWITCH && is_switch(value, OFF_WORDS));
}
