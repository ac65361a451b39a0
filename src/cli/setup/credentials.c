#include "miosafs/cli/setup/credentials.h"

#include "config_files.h"
#include "miosafs/api/url.h"

#include <errno.h>

#define API_PATH "/api/v1"
#define SERVICE_URL "https://api.miosa.ai" API_PATH

/* A copy without surrounding blanks; NULL if the variable is unset or empty. */
static char *variable(const struct credential_request *request, const char *name) {
    g_autofree char *value = g_strdup(g_environ_getenv(request->environment, name));
    return value && *g_strstrip(value) ? g_steal_pointer(&value) : NULL;
}

static bool is_server_url(GUri *url) {
    const char *scheme = g_uri_get_scheme(url);
    const char *host = g_uri_get_host(url);
    return (g_str_equal(scheme, "https") || g_str_equal(scheme, "http")) && host && *host &&
           !strpbrk(host, " \t\r\n%@/\\") && g_uri_get_port(url) != 0;
}

/* The URL is not quoted in a fault: it may hold a password, or be a misplaced key. */
static bool check_url(GUri *url, const char *origin, struct fault *fault) {
    if (!url || !is_server_url(url))
        return fault_set(fault, EINVAL, "write it like " SERVICE_URL,
                         "the URL in %s is not a valid https:// or http:// URL", origin);
    if (g_uri_get_userinfo(url))
        return fault_set(fault, EINVAL, "remove it, and give the key by key_file= or MIOSA_API_KEY",
                         "the URL in %s has a user name or password", origin);
    if (g_uri_get_query(url) || g_uri_get_fragment(url))
        return fault_set(fault, EINVAL, "end it before the ? or #",
                         "the URL in %s has a query or a fragment", origin);
    if (!url_is_secure(url) && !url_is_loopback(g_uri_get_host(url)))
        return fault_set(fault, EINVAL, "use https://; plain http is for loopback only",
                         "the URL in %s would send the key unencrypted to %s", origin,
                         g_uri_get_host(url));
    return true;
}

/* The one spelling of an API base, so that two can be compared as strings. */
static char *base_url_of(const char *text, const char *origin, struct fault *fault) {
    g_autoptr(GUri) url =
        strpbrk(text, " \t\r\n") ? NULL : g_uri_parse(text, G_URI_FLAGS_ENCODED_PATH, NULL);
    if (!check_url(url, origin, fault))
        return NULL;
    g_autoptr(GString) path = g_string_new(g_uri_get_path(url));
    while (g_str_has_suffix(path->str, "/"))
        g_string_truncate(path, path->len - 1);
    if (!g_str_has_suffix(path->str, API_PATH))
        g_string_append(path, API_PATH);
    g_autofree char *host = g_ascii_strdown(g_uri_get_host(url), -1);
    int port = url_port(url) == (url_is_secure(url) ? 443 : 80) ? -1 : url_port(url);
    return g_uri_join(G_URI_FLAGS_ENCODED_PATH, g_uri_get_scheme(url), NULL, host, port, path->str,
                      NULL, NULL);
}

/* Leaves the URL NULL if the user named none. */
static bool read_explicit_url(const struct credential_request *request,
                              struct credentials *credentials, struct fault *fault) {
    const char *origin = "SOURCE";
    g_autofree char *text = g_strdup(request->url);
    if (!text)
        text = variable(request, origin = "MIOSA_BASE_URL");
    if (!text)
        text = variable(request, origin = "MIOSA_ENDPOINT");
    return !text || (credentials->base_url = base_url_of(text, origin, fault));
}

/* Leaves the key NULL if the user gave none. */
static bool read_explicit_key(const struct credential_request *request,
                              struct credentials *credentials, GPtrArray *warnings,
                              struct fault *fault) {
    if (request->key_file) {
        credentials->origin = g_strdup(request->key_file);
        credentials->key = request->file_key ? g_strdup(request->file_key)
                                             : key_file_read(request->key_file, warnings, fault);
        return credentials->key != NULL;
    }
    credentials->key = variable(request, "MIOSA_API_KEY");
    if (credentials->key)
        credentials->origin = g_strdup("MIOSA_API_KEY");
    return true;
}

static bool take_config_key(const struct vendor_config *config, struct credentials *credentials,
                            struct fault *fault) {
    static const char cure[] = "set MIOSA_API_KEY, use key_file=, or log in with the miosa CLI; "
                               "the source \"local\" needs no account";
    if (!config->path)
        return fault_set(fault, EACCES, cure, "no API key was found");
    if (!config->key)
        return fault_set(fault, EACCES, cure, "%s has no API key for this profile", config->path);
    g_autofree char *own_url =
        base_url_of(config->url ? config->url : SERVICE_URL, config->path, fault);
    if (!own_url)
        return false;
    if (credentials->base_url && !g_str_equal(credentials->base_url, own_url))
        return fault_set(fault, EACCES,
                         "give that server's key by key_file= or MIOSA_API_KEY, or use the source "
                         "\"miosa\" with MIOSA_BASE_URL and MIOSA_ENDPOINT unset",
                         "the key in %s is for %s, and is not sent to %s", config->path, own_url,
                         credentials->base_url);
    credentials->key = g_strdup(config->key);
    credentials->origin = g_strdup(config->path);
    credentials->profile = g_strdup(config->profile);
    return true;
}

/* Fills in what the options and variables left open. */
static bool complete_from_config(const struct credential_request *request,
                                 struct credentials *credentials, struct vendor_config *config,
                                 GPtrArray *warnings, struct fault *fault) {
    g_autofree char *profile =
        request->profile ? g_strdup(request->profile) : variable(request, "MIOSA_PROFILE");
    if ((profile || !credentials->key) &&
        !vendor_config_read(request->home, profile, config, warnings, fault))
        return false;
    if (credentials->key && config->key && !g_str_equal(credentials->key, config->key))
        g_ptr_array_add(warnings, g_strdup_printf("the key in %s is used, not that of profile %s",
                                                  credentials->origin, profile));
    if (!credentials->key && !take_config_key(config, credentials, fault))
        return false;
    if (!credentials->base_url)
        credentials->base_url =
            config->url ? base_url_of(config->url, config->path, fault) : g_strdup(SERVICE_URL);
    return credentials->base_url != NULL;
}

static bool read_tenant(const struct credential_request *request, struct credentials *credentials,
                        struct fault *fault) {
    credentials->tenant = variable(request, "MIOSA_TENANT");
    return !credentials->tenant ||
           g_regex_match_simple("^[ -~]{1,256}$", credentials->tenant, G_REGEX_RAW, 0) ||
           fault_set(fault, EINVAL, "set it to the tenant's id, or unset it",
                     "MIOSA_TENANT is over 256 bytes, or has a control or non-ASCII character");
}

bool credentials_resolve(const struct credential_request *request, struct credentials *credentials,
                         GPtrArray *warnings, struct fault *fault) {
    *credentials = (struct credentials){0};
    struct vendor_config config = {0};
    bool resolved = read_explicit_url(request, credentials, fault) &&
                    read_explicit_key(request, credentials, warnings, fault) &&
                    complete_from_config(request, credentials, &config, warnings, fault) &&
                    key_check(credentials->key, credentials->origin, fault) &&
                    read_tenant(request, credentials, fault);
    vendor_config_finish(&config);
    if (!resolved)
        credentials_finish(credentials);
    return resolved;
}

void credentials_finish(struct credentials *credentials) {
    g_free(credentials->base_url);
    g_free(credentials->key);
    g_free(credentials->tenant);
    g_free(credentials->origin);
    g_free(credentials->profile);
    *credentials = (struct credentials){0};
}
