#include "miosafs/api/url.h"

#include "miosafs/base/text.h"

#include <arpa/inet.h>
#include <errno.h>

#define DEFAULT_PROXY_PORT 1080

struct proxy_rules {
    GUri *proxy;       /* or NULL */
    char **exceptions; /* the entries of no_proxy, in lower case */
};

struct address {
    int bits; /* 32 or 128; 0 for text that is no address */
    unsigned char bytes[16];
};

static struct address address_parse(const char *text) {
    struct address address = {0};
    if (inet_pton(AF_INET, text, address.bytes) == 1)
        address.bits = 32;
    else if (inet_pton(AF_INET6, text, address.bytes) == 1)
        address.bits = 128;
    return address;
}

/* `network` is an address, with or without brackets and /BITS. */
static bool address_is_in(const struct address *address, const char *network) {
    g_auto(GStrv) parts = g_strsplit(network, "/", 2);
    if (!parts[0])
        return false;
    struct address base = address_parse(g_strstrip(g_strdelimit(parts[0], "[]", ' ')));
    int64_t bits = base.bits;
    if (base.bits != address->bits || (parts[1] && !text_to_number(parts[1], 0, base.bits, &bits)))
        return false;
    for (int bit = 0; bit < bits; bit++) {
        if ((base.bytes[bit / 8] ^ address->bytes[bit / 8]) & (0x80 >> bit % 8))
            return false;
    }
    return true;
}

bool url_is_loopback(const char *host) {
    if (!host)
        return false;
    struct address address = address_parse(host);
    return g_ascii_strcasecmp(host, "localhost") == 0 || address_is_in(&address, "127.0.0.0/8") ||
           address_is_in(&address, "::1");
}

bool url_is_secure(GUri *url) {
    const char *scheme = g_uri_get_scheme(url);
    return g_str_equal(scheme, "https") || g_str_equal(scheme, "wss");
}

int url_port(GUri *url) {
    int port = g_uri_get_port(url);
    return port >= 0 ? port : url_is_secure(url) ? 443 : 80;
}

bool url_same_origin(GUri *first, GUri *second) {
    const char *first_host = g_uri_get_host(first);
    const char *second_host = g_uri_get_host(second);
    return first_host && second_host && g_ascii_strcasecmp(first_host, second_host) == 0 &&
           url_port(first) == url_port(second) && url_is_secure(first) == url_is_secure(second);
}

/* The first of `names` that has a value: a copy of that without surrounding blanks, or NULL. */
static char *first_variable(char **environment, const char *const *names, const char **name) {
    for (; *names; names++) {
        g_autofree char *value = g_strdup(g_environ_getenv(environment, *names));
        if (value && *g_strstrip(value)) {
            *name = *names;
            return g_steal_pointer(&value);
        }
    }
    return NULL;
}

static GUri *proxy_parse(const char *name, const char *value, struct fault *fault) {
    g_autofree char *text = g_strconcat(strstr(value, "://") ? "" : "http://", value, NULL);
    g_autoptr(GUri) url = g_uri_parse(text, G_URI_FLAGS_HAS_PASSWORD, NULL);
    if (url && !g_str_equal(g_uri_get_scheme(url), "http")) {
        fault_set(fault, EINVAL, "name an http:// proxy in https_proxy, or set no_proxy=*",
                  "%s names a kind of proxy that is not supported", name);
        return NULL;
    }
    const char *host = url ? g_uri_get_host(url) : NULL;
    if (!host || !*host || strpbrk(host, " \t\r\n@/") || g_uri_get_port(url) == 0 ||
        strlen(g_uri_get_path(url)) > 1 || g_uri_get_query(url) || g_uri_get_fragment(url)) {
        fault_set(fault, EINVAL,
                  "write it as http://[USER:PASSWORD@]HOST:PORT, with the password percent-encoded",
                  "%s is not a proxy's URL", name);
        return NULL;
    }
    int port = g_uri_get_port(url) > 0 ? g_uri_get_port(url) : DEFAULT_PROXY_PORT;
    return g_uri_build_with_user(G_URI_FLAGS_HAS_PASSWORD, "http", g_uri_get_user(url),
                                 g_uri_get_password(url), NULL, host, port, "", NULL, NULL);
}

struct proxy_rules *proxy_rules_create(char **environment, struct fault *fault) {
    static const char *const exception_names[] = {"no_proxy", "NO_PROXY", NULL};
    static const char *const proxy_names[] = {"https_proxy", "HTTPS_PROXY", "all_proxy",
                                              "ALL_PROXY", NULL};
    const char *name = NULL;
    g_autofree char *exceptions = first_variable(environment, exception_names, &name);
    g_autofree char *proxy_text = first_variable(environment, proxy_names, &name);
    GUri *proxy = NULL;
    if (proxy_text && g_strcmp0(exceptions, "*") != 0) {
        proxy = proxy_parse(name, proxy_text, fault);
        if (!proxy)
            return NULL;
    }
    g_autofree char *lowered = g_ascii_strdown(exceptions ? exceptions : "", -1);
    struct proxy_rules *rules = g_new(struct proxy_rules, 1);
    *rules = (struct proxy_rules){proxy, g_strsplit_set(lowered, ", \t", -1)};
    return rules;
}

void proxy_rules_destroy(struct proxy_rules *rules) {
    if (!rules)
        return;
    if (rules->proxy)
        g_uri_unref(rules->proxy);
    g_strfreev(rules->exceptions);
    g_free(rules);
}

/* The name between two dots, so that one suffix test matches whole labels only. */
static char *dotted(const char *name) {
    return g_strconcat(name[0] == '.' ? "" : ".", name, g_str_has_suffix(name, ".") ? "" : ".",
                       NULL);
}

static bool name_is_in(const char *host, const char *domain) {
    g_autofree char *name = dotted(host);
    g_autofree char *suffix = dotted(domain);
    return strlen(suffix) > 2 && g_str_has_suffix(name, suffix);
}

GUri *proxy_for(const struct proxy_rules *rules, GUri *target) {
    if (!rules->proxy || !url_is_secure(target) || !g_uri_get_host(target))
        return NULL;
    g_autofree char *host = g_ascii_strdown(g_uri_get_host(target), -1);
    struct address address = address_parse(host);
    for (char **entry = rules->exceptions; *entry; entry++) {
        if (address.bits ? address_is_in(&address, *entry) : name_is_in(host, *entry))
            return NULL;
    }
    return rules->proxy;
}
