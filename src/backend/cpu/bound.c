/* Bounds a feature's gains with vector arithmetic, so that few features need a full search.
 *
 * No constraint lets a leaf gain more than at its free optimum, and leaving out the limits on
 * counts only adds candidates. So the bound decides what is searched, never what wins. The vectors
 * are the compiler's own, which become AVX2, SSE2 or NEON. */
#include "backend/cpu/backend.h"
#include "backend/cpu/grow.h"

enum { LANES = 4, CHUNK_BINS = 256 };

typedef double doubles __attribute__((vector_size(32)));
typedef int64_t integers __attribute__((vector_size(32), aligned(16), may_alias));
typedef uint64_t naturals __attribute__((vector_size(32)));

#if defined(__clang__)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (integers){__VA_ARGS__})
#endif

#define IN_PLACE static inline __attribute__((always_inline))

/* An integer of size under 2^51, added to the bits of 1.5 x 2^52, reads as a double that much
 * larger. This stands in for the conversion that AVX2 lacks. */
#define MAGIC 0x1.8p52
#define MAGIC_BITS INT64_C(0x4338000000000000)
#define MAX_SUM (1LL << 50)

#define MARGIN 1e-12 /* far more than the rounding of a gain */

/* The same trick on each half, for sums of any size. Only the last addition rounds. */
IN_PLACE void convert_large(const integers *values, doubles *out) {
    const integers low = (*values & 0xFFFFFFFF) | 0x4330000000000000;
    const integers high = (integers)((naturals)*values >> 32) ^ 0x4530000080000000;
    *out = ((doubles)high - (0x1p84 + 0x1p63 + 0x1p52)) + (doubles)low;
}

/* In the units of the integer sums. */
typedef struct bounding {
    doubles top;
    integers stray_bits; /* have some of the top 12 set if a sum was out of range */
    qw_sum total;
    double min_h;
    double l1;
    double l2;
} bounding;

IN_PLACE void convert_sides(const integers *prefixes, int64_t extra, int64_t total, bool is_large,
                            doubles *left, doubles *right) {
    if (!is_large) {
        *left = (doubles)*prefixes - (MAGIC - (double)extra);
        *right = (double)total - *left;
        return;
    }
    const integers left_sums = (integers)((naturals)*prefixes + ((uint64_t)extra - MAGIC_BITS));
    const integers right_sums = total - left_sums;
    convert_large(&left_sums, left);
    convert_large(&right_sums, right);
}

/* `prefixes` hold the magic bits plus each threshold's left sums, to which `extra` is added. */
IN_PLACE void bound_thresholds(bounding *self, const qw_sum *prefixes, int32_t count, qw_sum extra,
                               bool has_l1, bool is_large) {
    doubles top = self->top;
    integers stray_bits = self->stray_bits;
    for (int32_t i = 0; i < count; i += LANES) {
        const integers low = *(const integers *)&prefixes[i];
        const integers high = *(const integers *)&prefixes[i + 2];
        stray_bits |= (low ^ MAGIC_BITS) | (high ^ MAGIC_BITS);
        const integers g = SHUFFLE(low, high, 0, 4, 2, 6);
        const integers h = SHUFFLE(low, high, 1, 5, 3, 7);
        doubles left_g;
        doubles left_h;
        doubles right_g;
        doubles right_h;
        convert_sides(&g, extra.g, self->total.g, is_large, &left_g, &right_g);
        convert_sides(&h, extra.h, self->total.h, is_large, &left_h, &right_h);
        const integers suffices = (left_h >= self->min_h) & (right_h >= self->min_h);
        if (has_l1) {
            left_g = (doubles)((integers)left_g & INT64_MAX) - self->l1;
            right_g = (doubles)((integers)right_g & INT64_MAX) - self->l1;
            left_g = (doubles)((integers)left_g & (left_g > 0));
            right_g = (doubles)((integers)right_g & (right_g > 0));
        }
        left_h += self->l2;
        right_h += self->l2;
        const doubles gain =
            (left_g * left_g * right_h + right_g * right_g * left_h) / (left_h * right_h);
        const doubles allowed = (doubles)((integers)gain & suffices);
        const integers is_higher = allowed > top;
        top = (doubles)(((integers)allowed & is_higher) | ((integers)top & ~is_higher));
    }
    self->top = top;
    self->stray_bits = stray_bits;
}

static bool is_in_range(qw_sum sum) {
    return sum.g < MAX_SUM && sum.g > -MAX_SUM && sum.h < MAX_SUM && sum.h > -MAX_SUM;
}

/* Writes the running sums of bins `first` up to `end`. An empty bin, as most of a small node's are,
 * only repeats the sum before it, so the next overwrites it. */
IN_PLACE qw_sum *add_bins(qw_sum_vector *sum, const qw_sum *cells, int32_t first, int32_t end,
                          qw_sum *out) {
#pragma GCC unroll 4
    for (int32_t bin = first; bin < end; bin++) {
        const bool is_filled = (cells[bin].g | cells[bin].h) != 0;
        *sum += *(const qw_sum_vector *)&cells[bin];
        *(qw_sum_vector *)out = *sum;
        out += is_filled;
    }
    return out;
}

/* Unless `is_large`, infinity if a sum is too large for the quick conversion. */
IN_PLACE double bound_feature(const qw_scan *scan, const qw_feature *feature, bool has_l1,
                              bool is_large) {
    const qw_tree_rules *tree = &scan->node->tree;
    const qw_sum *cells = scan->node->cells + feature->first_cell;
    const int32_t missing_bin = qw_missing_bin(feature);
    const qw_sum none = {0, 0};
    const qw_sum missing = missing_bin >= 0 ? cells[missing_bin] : none;
    if (!is_large && (!is_in_range(scan->total.sum) || !is_in_range(missing))) return QW_INFINITY;
    bounding self; /* an initializer would clear it with a slow string instruction */
    self.top = (doubles){0};
    self.stray_bits = (integers){0};
    self.total = scan->total.sum;
    self.min_h = (double)tree->min_h;
    self.l1 = has_l1 ? scan->rules->penalty.l1 / tree->g_unit * (1 - MARGIN) : 0;
    self.l2 = QW_MIN((QW_EPSILON + scan->rules->penalty.l2) / tree->h_unit, 1e100);
    qw_sum prefixes[CHUNK_BINS + LANES];
    qw_sum_vector sum = {MAGIC_BITS, MAGIC_BITS};
    for (int32_t first = 0; first < feature->n_bins; first += CHUNK_BINS) {
        const int32_t end = QW_MIN(first + CHUNK_BINS, feature->n_bins);
        const bool has_gap = missing_bin >= first && missing_bin < end;
        const int32_t gap = has_gap ? missing_bin : end;
        qw_sum *out = add_bins(&sum, cells, first, gap, prefixes);
        const int32_t count = (int32_t)(add_bins(&sum, cells, gap + 1, end, out) - prefixes);
        for (int32_t i = 0; i < LANES; i++) prefixes[count + i] = (qw_sum){MAGIC_BITS, MAGIC_BITS};
        bound_thresholds(&self, prefixes, count, none, has_l1, is_large);
        if (missing.g | missing.h)
            bound_thresholds(&self, prefixes, count, missing, has_l1, is_large);
    }
    double top = 0;
    for (int32_t i = 0; i < LANES; i++) {
        if (!is_large && self.stray_bits[i] >> 52) return QW_INFINITY;
        top = QW_MAX(top, self.top[i]);
    }
    return top * (tree->g_unit * tree->g_unit / tree->h_unit) * (1 + MARGIN);
}

IN_PLACE double bound_any(const qw_scan *scan, const qw_feature *feature) {
    const bool has_l1 = scan->rules->penalty.l1 > 0;
    const double top = has_l1 ? bound_feature(scan, feature, true, false)
                              : bound_feature(scan, feature, false, false);
    if (top < QW_INFINITY) return top;
    return has_l1 ? bound_feature(scan, feature, true, true)
                  : bound_feature(scan, feature, false, true);
}

static double bound_baseline(const qw_scan *scan, const qw_feature *feature) {
    return bound_any(scan, feature);
}

QW_AVX2 static double bound_avx2(const qw_scan *scan, const qw_feature *feature) {
    return bound_any(scan, feature);
}

qw_bound_fn *qw_cpu_bound_function(void) {
    if (!qw_cpu_uses_vectors()) return NULL;
    return qw_cpu_has_avx2() ? bound_avx2 : bound_baseline;
}
