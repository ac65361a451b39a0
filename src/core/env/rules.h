/* The variables that mean something to agent-browser or to a shell, and the values they take. */
#pragma once

#include "miosafs/base/fault.h"

#include <stdint.h>

#define AGENT_BROWSER_PREFIX "AGENT_BROWSER_"
#define STATE_NAME AGENT_BROWSER_PREFIX "STATE"
#define IDLE_TIMEOUT_NAME AGENT_BROWSER_PREFIX "IDLE_TIMEOUT_MS"
#define IDLE_TIMEOUT_AT_START "900000"

enum value_kind {
    VALUE_TEXT,
    VALUE_PATH,
    VALUE_SWITCH,
    VALUE_SWITCH_NOT_EMPTY, /* empty counts as on */
    VALUE_SWITCH_ON_ONLY,   /* being set at all may count as on */
    VALUE_NUMBER,
    VALUE_DURATION,
    VALUE_CHOICE,
    VALUE_CHOICE_LIST,
    VALUE_LABEL,
    VALUE_LABEL_OR_EMPTY,
    VALUE_HOST_LIST,
    VALUE_PORT_OR_URL,
    VALUE_HEX_KEY,
    VALUE_JSON_OBJECTS, /* an array of them */
    VALUE_JSON_HEADERS,
    VALUE_SHELL_NUMBER,
    VALUE_REFUSED,
};

/* When a change takes effect. */
enum env_effect {
    EFFECT_AT_ONCE,
    EFFECT_BY_ANOTHER,  /* commands go to another browser, and the running one stays */
    EFFECT_BY_RELAUNCH, /* but a running browser may miss that the variable is gone */
    EFFECT_AFTER_CLOSE, /* a running browser misses every change */
    EFFECT_NOT_IN_BASH, /* bash keeps its own value */
};

struct env_rule {
    const char *name;
    enum value_kind kind;
    enum env_effect effect;
    const char *choices;  /* separated by ", " */
    uint64_t min, max;    /* of a number, or of the bytes of other values; a max of 0 is none */
    const char *excludes; /* what agent-browser refuses beside it: no prefix, separated by ", " */
};

/* Ends with a row whose name is NULL. */
extern const struct env_rule env_rules[];

const struct env_rule *env_rule_find(const char *name);

/* The fault names the variable and what it takes, but never the value, which may be secret. */
bool env_check_value(const char *name, const char *value, struct fault *fault);

/* Whether `value`, which may be NULL, turns the setting on. */
bool env_rule_is_in_use(const struct env_rule *rule, const char *value);
