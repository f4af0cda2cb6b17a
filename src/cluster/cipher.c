#include "cluster/cipher.h"

#include <string.h>

/* Blocks are worked out side by side, so that the compiler can use vectors. */
enum { N_WORDS = 16, N_LANES = 8, RUN_BYTES = 4 * N_WORDS * N_LANES, N_DOUBLE_ROUNDS = 10 };

static inline uint32_t rotate(uint32_t word, int bits) {
    return word << bits | word >> (32 - bits);
}

static inline void quarter_round(uint32_t *restrict a, uint32_t *restrict b, uint32_t *restrict c,
                                 uint32_t *restrict d) {
    for (int i = 0; i < N_LANES; i++) {
        d[i] = rotate(d[i] ^ (a[i] += b[i]), 16);
        b[i] = rotate(b[i] ^ (c[i] += d[i]), 12);
        d[i] = rotate(d[i] ^ (a[i] += b[i]), 8);
        b[i] = rotate(b[i] ^ (c[i] += d[i]), 7);
    }
}

/* Like the ranks' messages, this takes the machine to be little-endian. */
static void make_run(const qw_digest *key, uint64_t run, uint32_t out[N_LANES][N_WORDS]) {
    uint32_t words[N_WORDS] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574};
    uint32_t x[N_WORDS][N_LANES];
    memcpy(words + 4, key, sizeof *key);
    for (int lane = 0; lane < N_LANES; lane++) {
        const uint64_t block = run * N_LANES + (uint64_t)lane;
        words[12] = (uint32_t)block;
        words[13] = (uint32_t)(block >> 32);
        for (int i = 0; i < N_WORDS; i++) out[lane][i] = x[i][lane] = words[i];
    }
    for (int round = 0; round < N_DOUBLE_ROUNDS; round++) {
        for (int i = 0; i < 4; i++) quarter_round(x[i], x[4 + i], x[8 + i], x[12 + i]);
        for (int i = 0; i < 4; i++)
            quarter_round(x[i], x[4 + (i + 1) % 4], x[8 + (i + 2) % 4], x[12 + (i + 3) % 4]);
    }
    for (int lane = 0; lane < N_LANES; lane++)
        for (int i = 0; i < N_WORDS; i++) out[lane][i] += x[i][lane];
}

static void mix(uint8_t *bytes, const uint8_t *stream, size_t size_bytes) {
    size_t i = 0;
    for (uint64_t pair[2]; i + sizeof *pair <= size_bytes; i += sizeof *pair) {
        memcpy(&pair[0], bytes + i, sizeof *pair);
        memcpy(&pair[1], stream + i, sizeof *pair);
        pair[0] ^= pair[1];
        memcpy(bytes + i, pair, sizeof *pair);
    }
    for (; i < size_bytes; i++) bytes[i] ^= stream[i];
}

void qw_cipher_apply(const qw_digest *key, uint64_t offset, void *bytes, size_t size_bytes) {
    uint32_t stream[N_LANES][N_WORDS];
    for (size_t done = 0; done < size_bytes;) {
        const size_t skipped = (size_t)((offset + done) % RUN_BYTES);
        const size_t n_left = size_bytes - done;
        const size_t count = n_left < RUN_BYTES - skipped ? n_left : RUN_BYTES - skipped;
        make_run(key, (offset + done) / RUN_BYTES, stream);
        mix((uint8_t *)bytes + done, (const uint8_t *)stream + skipped, count);
        done += count;
    }
}
