/* A radix sort from the lowest digit, over just the bits that differ among the keys. */
#include "base/sort.h"

#include "math/portable.h"

enum { MAX_DIGIT_BITS = 12, FEW_KEYS = 48 };

static void insert_keys(uint64_t *keys, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const uint64_t key = keys[i];
        size_t at = i;
        for (; at > 0 && keys[at - 1] > key; at--) keys[at] = keys[at - 1];
        keys[at] = key;
    }
}

uint64_t *qw_sort_keys(uint64_t *keys, uint64_t *spare, size_t count) {
    if (count <= FEW_KEYS) {
        insert_keys(keys, count);
        return keys;
    }
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++) differing |= keys[i] ^ keys[0];
    if (!differing) return keys;
    int32_t shift = __builtin_ctzll(differing);
    const int32_t n_bits = 64 - __builtin_clzll(differing) - shift;
    const int32_t most_bits = count < 2048 ? 7 : count < 16384 ? 9 : MAX_DIGIT_BITS;
    const int32_t n_passes = (int32_t)qw_divide_up(n_bits, most_bits);
    const int32_t digit_bits = (int32_t)qw_divide_up(n_bits, n_passes);
    const uint32_t mask = (1U << digit_bits) - 1;
    uint32_t places[1 << MAX_DIGIT_BITS];
    for (; shift < 64 && differing >> shift; shift += digit_bits) {
        memset(places, 0, (mask + 1) * sizeof *places);
        for (size_t i = 0; i < count; i++) places[keys[i] >> shift & mask]++;
        for (uint32_t digit = 0, start = 0; digit <= mask; digit++) {
            const uint32_t size = places[digit];
            places[digit] = start;
            start += size;
        }
        for (size_t i = 0; i < count; i++) spare[places[keys[i] >> shift & mask]++] = keys[i];
        uint64_t *sorted = spare;
        spare = keys;
        keys = sorted;
    }
    return keys;
}

int64_t qw_first_at_least(const int32_t *items, int64_t count, int64_t value) {
    int64_t low = 0;
    for (int64_t high = count; low < high;) {
        const int64_t middle = (low + high) / 2;
        if (items[middle] < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t qw_first_double_at_least(const double *items, int64_t count, double value) {
    int64_t low = 0;
    for (int64_t high = count; low < high;) {
        const int64_t middle = (low + high) / 2;
        if (items[middle] < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
