/* Orders a feature's categories, of which only a few at each end are ever chosen. */
#include "backend/cpu/backend.h"
#include "backend/cpu/grow.h"

enum { LANES = 4, MAX_UNSIFTED = 80, MAX_RANKED = 160, N_BUCKETS = 256 };

typedef double doubles __attribute__((vector_size(32)));
typedef int64_t integers __attribute__((vector_size(32)));

/* Takes no branch on the keys, which could not be predicted. */
static void merge(const qw_category *a, const qw_category *middle, const qw_category *end,
                  qw_category *out) {
    const qw_category *b = middle;
    while (a < middle && b < end) {
        const ptrdiff_t takes_b = b->key < a->key;
        *out++ = a[(b - a) & -takes_b];
        a += 1 - takes_b;
        b += takes_b;
    }
    while (a < middle) *out++ = *a++;
    while (b < end) *out++ = *b++;
}

/* A stable sort by key, so bins that come in ascending order leave as qw_category_precedes() has
 * them. `items` has room for as many again, and the result is in one half or the other. */
static const qw_category *sort_categories(qw_category *items, int64_t count) {
    qw_category *spare = items + count;
    for (int64_t run = 1; run < count; run *= 2) {
        for (int64_t first = 0; first < count; first += 2 * run)
            merge(items + first, items + QW_MIN(first + run, count),
                  items + QW_MIN(first + 2 * run, count), spare + first);
        qw_category *merged = spare;
        spare = items;
        items = merged;
    }
    return items;
}

/* Undoes qw_sort_key(). */
QW_SPECIALISED double value_of(uint64_t key) {
    return qw_bits_double(key ^ (((key >> 63) - 1) | (uint64_t)1 << 63));
}

/* Sorts a few by counting, for each, those that are less, which takes no branch. */
QW_SPECIALISED void rank_categories(const qw_category *items, int32_t count, qw_category *out) {
    union {
        double each[MAX_RANKED + LANES];
        doubles vectors[MAX_RANKED / LANES + 1];
    } values;
    uint8_t n_tied[MAX_RANKED];
    for (int32_t i = 0; i < count; i++) values.each[i] = value_of(items[i].key), n_tied[i] = 0;
    for (int32_t i = 0; i < LANES; i++) values.each[count + i] = QW_INFINITY;
    for (int32_t first = 0; first < count; first += LANES) {
        const doubles own = values.vectors[first / LANES];
        integers ranks = {0};
#pragma GCC unroll 4
        for (int32_t i = 0; i < count; i++) ranks -= (integers)(own > values.each[i]);
        for (int32_t i = 0; i < LANES && first + i < count; i++)
            out[ranks[i] + n_tied[ranks[i]]++] = items[first + i];
    }
}

/* Equal steps between the least value and the greatest. A greater value is in no lower bucket. */
typedef struct buckets {
    double least;
    double scale;
} buckets;

QW_SPECIALISED int32_t bucket_of(buckets cut, qw_category item) {
    return (int32_t)((value_of(item.key) - cut.least) * cut.scale);
}

/* Ranks those in the buckets that hold each end. False if they are too many. */
QW_SPECIALISED bool rank_ends(const qw_category *items, int32_t count, int32_t n_ends, buckets cut,
                              qw_category *out) {
    int32_t sizes[N_BUCKETS] = {0};
    for (int32_t i = 0; i < count; i++) sizes[bucket_of(cut, items[i])]++;
    int32_t low_end = 0;
    int32_t high_start = N_BUCKETS;
    int32_t n_low = 0;
    int32_t n_high = 0;
    while (n_low < n_ends) n_low += sizes[low_end++];
    while (n_high < n_ends) n_high += sizes[--high_start];
    if (n_low > MAX_RANKED || n_high > MAX_RANKED) return false;
    qw_category low[MAX_RANKED + 1];
    qw_category high[MAX_RANKED + 1];
    n_low = n_high = 0;
    for (int32_t i = 0; i < count; i++) {
        const int32_t bucket = bucket_of(cut, items[i]);
        low[n_low] = high[n_high] = items[i];
        n_low += bucket < low_end;
        n_high += bucket >= high_start;
    }
    rank_categories(low, n_low, out);
    rank_categories(high, n_high, out + (count - n_high));
    return true;
}

QW_SPECIALISED const qw_category *order_ends(qw_category *items, int32_t count, int32_t n_ends) {
    uint64_t least = UINT64_MAX;
    uint64_t greatest = 0;
    for (int32_t i = 0; i < count; i++) {
        least = QW_MIN(least, items[i].key);
        greatest = QW_MAX(greatest, items[i].key);
    }
    if (least >= greatest) return items;
    const double range = value_of(greatest) - value_of(least);
    if (!(range > 1e-300 && range < 1e300)) return sort_categories(items, count);
    qw_category *out = items + count;
    if (count <= MAX_UNSIFTED) {
        rank_categories(items, count, out);
        return out;
    }
    const buckets cut = {value_of(least), (N_BUCKETS - 1) / range};
    return rank_ends(items, count, n_ends, cut, out) ? out : sort_categories(items, count);
}

QW_AVX2 static const qw_category *order_ends_avx2(qw_category *items, int32_t count,
                                                  int32_t n_ends) {
    return order_ends(items, count, n_ends);
}

const qw_category *qw_cpu_order_categories(qw_category *items, int32_t count, int32_t n_ends,
                                           bool has_avx2) {
    return has_avx2 ? order_ends_avx2(items, count, n_ends) : order_ends(items, count, n_ends);
}
