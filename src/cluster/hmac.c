#include "cluster/hmac.h"

#include <string.h>

enum { BLOCK_BYTES = 64, LENGTH_BYTES = 8, INNER_PAD = 0x36, OUTER_PAD = 0x5c };

typedef struct sha256 {
    uint32_t state[8];
    uint8_t block[BLOCK_BYTES];
    uint64_t size_bytes;
} sha256;

/* The fractions of the square roots of the first 8 primes, and of the cube roots of the first 64.
 */
static const sha256 fresh = {.state = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f,
                                       0x9b05688c, 0x1f83d9ab, 0x5be0cd19}};
static const uint32_t round_constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

static uint32_t rotate(uint32_t word, int bits) {
    return word >> bits | word << (32 - bits);
}

static void compress(sha256 *hash) {
    uint32_t w[64] = {0};
    for (int i = 0; i < BLOCK_BYTES; i++) w[i / 4] = w[i / 4] << 8 | hash->block[i];
    for (int i = 16; i < 64; i++)
        w[i] = w[i - 16] + (rotate(w[i - 15], 7) ^ rotate(w[i - 15], 18) ^ w[i - 15] >> 3) +
               w[i - 7] + (rotate(w[i - 2], 17) ^ rotate(w[i - 2], 19) ^ w[i - 2] >> 10);

    uint32_t v[8];
    memcpy(v, hash->state, sizeof v);
    for (int i = 0; i < 64; i++) {
        const uint32_t choice = (v[4] & v[5]) ^ (~v[4] & v[6]);
        const uint32_t majority = (v[0] & v[1]) ^ (v[0] & v[2]) ^ (v[1] & v[2]);
        const uint32_t first = v[7] + (rotate(v[4], 6) ^ rotate(v[4], 11) ^ rotate(v[4], 25)) +
                               choice + round_constants[i] + w[i];
        const uint32_t second = (rotate(v[0], 2) ^ rotate(v[0], 13) ^ rotate(v[0], 22)) + majority;
        memmove(v + 1, v, 7 * sizeof *v);
        v[4] += first;
        v[0] = first + second;
    }
    for (int i = 0; i < 8; i++) hash->state[i] += v[i];
}

static void add_byte(sha256 *hash, uint8_t byte) {
    hash->block[hash->size_bytes++ % BLOCK_BYTES] = byte;
    if (hash->size_bytes % BLOCK_BYTES == 0) compress(hash);
}

/* Ends the hash with these bytes. */
static qw_digest finish(sha256 hash, const void *bytes, size_t size_bytes) {
    for (size_t i = 0; i < size_bytes; i++) add_byte(&hash, ((const uint8_t *)bytes)[i]);
    const uint64_t n_bits = hash.size_bytes * 8;
    add_byte(&hash, 0x80);
    while (hash.size_bytes % BLOCK_BYTES != BLOCK_BYTES - LENGTH_BYTES) add_byte(&hash, 0);
    for (int shift = 56; shift >= 0; shift -= 8) add_byte(&hash, (uint8_t)(n_bits >> shift));
    qw_digest out;
    for (int i = 0; i < 32; i++) out.bytes[i] = (uint8_t)(hash.state[i / 4] >> (24 - i % 4 * 8));
    return out;
}

static sha256 keyed(const char *key, uint8_t pad) {
    const uint8_t *bytes = (const uint8_t *)key;
    size_t size_bytes = strlen(key);
    qw_digest shortened;
    if (size_bytes > BLOCK_BYTES) {
        shortened = finish(fresh, key, size_bytes);
        bytes = shortened.bytes;
        size_bytes = sizeof shortened.bytes;
    }
    sha256 hash = fresh;
    for (size_t i = 0; i < BLOCK_BYTES; i++) add_byte(&hash, i < size_bytes ? bytes[i] ^ pad : pad);
    return hash;
}

qw_digest qw_hmac(const char *key, const void *message, size_t size_bytes) {
    const qw_digest inner = finish(keyed(key, INNER_PAD), message, size_bytes);
    return finish(keyed(key, OUTER_PAD), inner.bytes, sizeof inner.bytes);
}

bool qw_digest_equal(const qw_digest *a, const qw_digest *b) {
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < sizeof a->bytes; i++) difference |= a->bytes[i] ^ b->bytes[i];
    return difference == 0;
}
