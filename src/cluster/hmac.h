/* HMAC-SHA-256 (RFC 2104, FIPS 180-4), with which ranks prove that they know the token. */
#ifndef QW_CLUSTER_HMAC_H
#define QW_CLUSTER_HMAC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct qw_digest {
    uint8_t bytes[32];
} qw_digest;

qw_digest qw_hmac(const char *key, const void *message, size_t size_bytes);

/* Takes the same time wherever they differ. */
bool qw_digest_equal(const qw_digest *a, const qw_digest *b);

#endif
