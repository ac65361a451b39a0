/* The ways to reach a terminal that the benchmark compares. Each holds one; a failure is fatal. */
#pragma once

#include <openssl/bio.h>
#include <stddef.h>

#define WRITE_MAX 65536

struct way {
    const char *name;
    /* `target` is a sandbox's directory, or the server's URL. */
    void (*open)(const char *target);
    void (*send)(const char *bytes, size_t size);
    /* Waits for output, and returns how many bytes came. */
    size_t (*receive)(void);
    void (*close)(void);
};

extern const struct way through_mount, through_library, through_bare_socket;

/* The last one's connection, after the upgrade. */
BIO *bare_connect(const char *url);
