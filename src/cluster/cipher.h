/* ChaCha20 (RFC 8439's block, with a 64-bit counter and a nonce of 0), which hides what ranks send
 * from those who watch the network. It does not detect changes. */
#ifndef QW_CLUSTER_CIPHER_H
#define QW_CLUSTER_CIPHER_H

#include "cluster/hmac.h"

/* Encrypts or decrypts bytes that stand at `offset` in a stream. A key serves only one stream. */
void qw_cipher_apply(const qw_digest *key, uint64_t offset, void *bytes, size_t size_bytes);

#endif
