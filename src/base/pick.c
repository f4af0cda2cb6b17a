#include "base/pick.h"

#include "base/memory.h"
#include "base/sort.h"
#include "math/bits.h"

/* The generator's bit b repeats after 2^(b + 1) draws. So walks over a multiple of this many items
 * give some of them much the same draw every time. */
enum { RESONANT_ITEMS = 1024 };

/* The remainders of 31 bits by more than this would favour the early items by over 0.1%. */
enum { MAX_NARROW_ITEMS = 1 << 21 };

/* With more, a hash table of the picks is smaller than a bit for each item. */
enum { MAX_BITS_PER_PICK = 256 };

static uint32_t next_state(qw_lcg *lcg, bool is_mixed) {
    const uint32_t state = qw_lcg_next(lcg);
    return is_mixed ? (uint32_t)qw_random_bits(state, 0) : state;
}

/* Takes item i if u < (k - taken) / (n - i). As u has 15 bits, integers decide that exactly as
 * doubles do, and the last items are taken for certain if they are needed. */
static void pick_by_walking(qw_lcg *lcg, int64_t n, int64_t k, bool is_often, int64_t *out) {
    qw_lcg own = *lcg;
    int64_t i = 0;
    for (int64_t taken = 0; taken < k; i++) {
        out[taken] = i;
        const int64_t draw = next_state(&own, is_often && n % RESONANT_ITEMS == 0) >> 16 & 0x7FFF;
        taken += draw * (n - i) < (k - taken) * 32768;
    }
    qw_lcg_skip(&own, (uint32_t)(n - i));
    *lcg = own;
}

/* Floyd's method takes this item, or `last` if it is taken already. The remainder by an even number
 * shows the generator's lowest bits, which only count round and round. */
static uint64_t draw_up_to(qw_lcg *lcg, int64_t n, uint64_t last) {
    const uint32_t draw = next_state(lcg, last % 2) & 0x7FFFFFFF;
    return n <= MAX_NARROW_ITEMS ? draw % (uint32_t)(last + 1)
                                 : qw_random_bits(draw, last) % (last + 1);
}

/* A bit for each item, which leaves them in order. */
static qw_status draw_into_bits(qw_lcg *lcg, int64_t n, int64_t k, int64_t *out, qw_error *err) {
    uint64_t *words = NULL;
    QW_CHECK(QW_CALLOC(&words, qw_divide_up(n, 64), err));
    for (int64_t i = 0; i < k; i++) out[i] = (int64_t)draw_up_to(lcg, n, (uint64_t)(n - k + i));
    for (int64_t i = 0; i < k; i++) {
        int64_t item = out[i];
        if (!QW_USUALLY(!(words[item / 64] >> item % 64 & 1))) item = n - k + i;
        words[item / 64] |= (uint64_t)1 << item % 64;
    }
    for (int64_t first = 0; first < n; first += 64)
        for (uint64_t bits = words[first / 64]; bits; bits &= bits - 1)
            *out++ = first + qw_lowest_set64(bits);
    qw_free(words);
    return QW_OK;
}

/* Adds to a hash table of items + 1. False if the item is there already. */
static bool take(uint64_t *slots, uint64_t mask, uint64_t item) {
    uint64_t at = qw_random_bits(0, item) & mask;
    while (slots[at] && slots[at] != item + 1) at = (at + 1) & mask;
    const bool is_new = !slots[at];
    slots[at] = item + 1;
    return is_new;
}

static qw_status draw_into_table(qw_lcg *lcg, int64_t n, int64_t k, uint64_t *out, qw_error *err) {
    uint64_t n_slots = 2;
    while (n_slots < 2 * (uint64_t)k) n_slots *= 2;
    uint64_t *slots = NULL;
    QW_CHECK(QW_CALLOC(&slots, n_slots, err));
    for (int64_t i = 0; i < k; i++) {
        const uint64_t last = (uint64_t)(n - k + i);
        out[i] = draw_up_to(lcg, n, last);
        if (!take(slots, n_slots - 1, out[i])) take(slots, n_slots - 1, out[i] = last);
    }
    memmove(out, qw_sort_keys(out, slots, (size_t)k), (size_t)k * sizeof *out);
    qw_free(slots);
    return QW_OK;
}

static qw_status pick(qw_lcg *lcg, int64_t n, int64_t k, bool is_often, int64_t *out,
                      qw_error *err) {
    if (k == n) {
        for (int64_t i = 0; i < n; i++) out[i] = i;
    } else if (k > 1 && (double)k > (double)n / log2((double)k)) {
        pick_by_walking(lcg, n, k, is_often, out);
    } else if (k > 0) {
        return n / k <= MAX_BITS_PER_PICK ? draw_into_bits(lcg, n, k, out, err)
                                          : draw_into_table(lcg, n, k, (uint64_t *)out, err);
    }
    return QW_OK;
}

qw_status qw_pick(qw_lcg *lcg, int64_t n, int64_t k, int64_t *out, qw_error *err) {
    return pick(lcg, n, k, false, out, err);
}

qw_status qw_pick_often(qw_lcg *lcg, int64_t n, int64_t k, int64_t *out, qw_error *err) {
    return pick(lcg, n, k, true, out, err);
}
