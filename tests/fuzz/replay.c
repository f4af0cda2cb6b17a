/* Stands in for libFuzzer with any compiler: gives a target each file named, a run of zeros, and
 * mutations of them that are the same in every run. */
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "math/random.h"
#include "support.h"

enum { N_MUTANTS = 150, MOST_EDITS = 3, N_ZEROS = 256 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

static size_t draw(size_t count) {
    static uint64_t n_drawn;
    return (size_t)((double)qw_random_uniform(1, n_drawn++) * (double)count) % count;
}

/* Returns the new size, which is no greater. */
static size_t edit(uint8_t *bytes, size_t size_bytes) {
    if (size_bytes == 0) return 0;
    const size_t at = draw(size_bytes);
    const size_t kind = draw(10);
    if (kind == 0) return at;
    if (kind == 1) {
        memmove(bytes + at, bytes + at + 1, size_bytes - at - 1);
        return size_bytes - 1;
    }
    if (kind < 6)
        bytes[at] = bytes[draw(size_bytes)];
    else
        bytes[at] ^= (uint8_t)(1U << draw(8));
    return size_bytes;
}

/* Each input has a block of its exact size, so that a sanitizer sees a read past its end. */
static void replay(const char *seed, size_t seed_bytes) {
    for (int number = 0; number <= N_MUTANTS; number++) {
        size_t size_bytes = seed_bytes;
        uint8_t *bytes = malloc(seed_bytes + 1);
        require(bytes);
        memcpy(bytes, seed, seed_bytes);
        for (size_t n_edits = number ? 1 + draw(MOST_EDITS) : 0; n_edits > 0; n_edits--)
            size_bytes = edit(bytes, size_bytes);
        uint8_t *exact = realloc(bytes, size_bytes ? size_bytes : 1);
        require(exact);
        LLVMFuzzerTestOneInput(exact, size_bytes);
        free(exact);
    }
}

int main(int argc, char **argv) {
    static const char zeros[N_ZEROS];
    LLVMFuzzerTestOneInput((const uint8_t *)zeros, 0);
    replay(zeros, sizeof zeros);
    for (int i = 1; i < argc; i++) {
        char *seed = NULL;
        size_t size_bytes = 0;
        (void)fprintf(stderr, "%s\n", argv[i]);
        require(qw_file_read(argv[i], &seed, &size_bytes, NULL) == QW_OK);
        replay(seed, size_bytes);
        qw_free(seed);
    }
    return 0;
}
