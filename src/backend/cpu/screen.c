/* The vectors are the compiler's own, which become AVX2, SSE2 or NEON. */
#include "backend/cpu/screen.h"

#include "backend/cpu/backend.h"
#include "backend/cpu/grow.h"
#include "base/memory.h"

enum {
    LANES = 4,
    MAX_COUNT = 1 << 29, /* of a node whose estimated counts surely fit a lane */
    MIN_SPARSE_LENGTH = 16,
    ROWS_PER_BIN = 2, /* with more, too few bins are empty to repay leaving them out */
};

typedef double doubles __attribute__((vector_size(32), aligned(8), may_alias));
typedef int64_t integers __attribute__((vector_size(32), aligned(16), may_alias));
typedef uint64_t naturals __attribute__((vector_size(32)));
typedef int32_t counts __attribute__((vector_size(16), may_alias));

#if defined(__clang__)
#define SHUFFLE(mask_type, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(mask_type, a, b, ...) __builtin_shuffle(a, b, (mask_type){__VA_ARGS__})
#endif

#define MAX_SUM (1LL << 50)
#define MAX_L2 1e100
#define MARGIN 1e-12 /* far more than the rounding of a gain */

qw_status qw_stops_create(int32_t n_bins, qw_stops *out, qw_error *err) {
    const size_t count = (size_t)n_bins + LANES;
    QW_CHECK(QW_MALLOC_ALIGNED(&out->sums, count + LANES, err));
    QW_CHECK(QW_MALLOC_ALIGNED(&out->counts, count, err));
    QW_CHECK(QW_MALLOC_ALIGNED(&out->bounds, count, err));
    return QW_MALLOC_ALIGNED(&out->positions, count, err);
}

void qw_stops_free(qw_stops *stops) {
    qw_free(stops->sums);
    qw_free(stops->counts);
    qw_free(stops->bounds);
    qw_free(stops->positions);
}

/* Then every estimate is the true count. */
static bool has_even_h(const qw_scan *scan, int64_t max_row_h) {
    const qw_side total = scan->total;
    return scan->rules->min_true_count && total.count >= scan->least.count &&
           total.sum.h % max_row_h == 0 && total.sum.h / max_row_h == total.count &&
           fabs((double)total.sum.h * scan->count_factor - (double)total.count) < 0.25;
}

qw_cpu_screen qw_cpu_screen_begin(const qw_scan *scan, int64_t max_row_h, qw_stops *stops,
                                  bool has_avx2) {
    const qw_tree_rules *tree = &scan->node->tree;
    const qw_split_rules *rules = scan->rules;
    const double l2 = (QW_EPSILON + rules->penalty.l2) / tree->h_unit;
    qw_cpu_screen screen = {.scan = scan,
                            .stops = stops,
                            .l1 = rules->penalty.l1 / tree->g_unit * (1 - MARGIN),
                            .l2 = QW_MIN(l2, MAX_L2),
                            .to_gain = tree->g_unit * tree->g_unit / tree->h_unit * (1 + MARGIN),
                            .sure_bound = QW_INFINITY,
                            .least_h = tree->min_h,
                            .has_counts = !rules->is_quantized && !rules->count_plane &&
                                          scan->total.count < MAX_COUNT,
                            .has_even_h = false,
                            .has_avx2 = has_avx2};
    if (!screen.has_counts) return screen;
    screen.has_even_h = has_even_h(scan, max_row_h);
    if (screen.has_even_h) screen.least_h = QW_MAX(tree->min_h, scan->least.count * max_row_h);
    if (!rules->has_free_outputs || l2 > MAX_L2) return screen;
    /* The margin in |G| - l1 moves the root of a gain by less than this. */
    const double slack = 3 * MARGIN * screen.l1 * sqrt(screen.to_gain / ((double)tree->min_h + l2));
    const double root = sqrt(scan->shift) + slack;
    screen.sure_bound = root * root * (1 + 3 * MARGIN);
    return screen;
}

/* ---- The stops ------------------------------------------------------------------------------ */

/* Each has the magic bits added, and before the first stands the empty side. */
static qw_sum *sums_of(const qw_stops *stops) {
    return stops->sums + LANES;
}

static int64_t unbiased(int64_t sum) {
    return (int64_t)((uint64_t)sum - QW_MAGIC_BITS);
}

qw_side qw_stop_near(const qw_cpu_screen *screen, int32_t stop) {
    const qw_sum *biased = &sums_of(screen->stops)[stop];
    const qw_sum sum = {unbiased(biased->g), unbiased(biased->h)};
    return (qw_side){sum, screen->has_even_h ? qw_estimate_count(screen->scan, sum.h)
                                             : screen->stops->counts[stop]};
}

/* The g or the h of four sums, in the order 0, 2, 1, 3. */
#define LOAD_PARTS(sums, part)                                                            \
    SHUFFLE(integers, *(const integers *)(sums), *(const integers *)((sums) + 2), (part), \
            (part) + 4, (part) + 2, (part) + 6)

/* A bit for each of up to 64 cells, `step` apart, that is not empty. */
QW_SPECIALISED uint64_t mark_filled(const qw_sum *cells, int64_t step, int64_t count) {
    naturals bits = step > 0 ? (naturals){1, 4, 2, 8} : (naturals){8, 2, 4, 1};
    naturals marks = {0};
    int64_t i = 0;
#pragma GCC unroll 2
    for (; i + LANES <= count; i += LANES, bits <<= LANES) {
        const qw_sum *lowest = step > 0 ? cells + i : cells - i - (LANES - 1);
        marks |= bits & (naturals)((LOAD_PARTS(lowest, 0) | LOAD_PARTS(lowest, 1)) != 0);
    }
    uint64_t all = marks[0] | marks[1] | marks[2] | marks[3];
    for (; i < count; i++) all |= (uint64_t)((cells[i * step].g | cells[i * step].h) != 0) << i;
    return all;
}

typedef struct summing {
    qw_sum_vector sum;
    qw_sum_vector signs;
    qw_sum *sums;
    int32_t *positions;
    int64_t count;
} summing;

QW_SPECIALISED void add_stop(summing *self, const qw_sum *cell, int64_t position) {
    self->signs |= *(const qw_sum_vector *)cell;
    self->sum += *(const qw_sum_vector *)cell;
    *(qw_sum_vector *)&self->sums[self->count] = self->sum;
    self->positions[self->count++] = (int32_t)position;
}

QW_SPECIALISED void add_stops(summing *self, const qw_sum *cells, int64_t step, int64_t first,
                              int64_t end, bool is_sparse) {
#pragma GCC unroll 2
    for (; !is_sparse && first < end; first++) add_stop(self, cells + first * step, first);
    for (; first < end; first += 64)
        for (uint64_t marks = mark_filled(cells + first * step, step, QW_MIN(end - first, 64));
             marks; marks &= marks - 1) {
            const int64_t position = first + __builtin_ctzll(marks);
            add_stop(self, cells + position * step, position);
        }
}

/* About how many rows are in neither the missing bin nor the most frequent. */
QW_SPECIALISED int64_t count_spread_rows(const qw_scan *scan, const qw_sweep *sweep) {
    const qw_feature *feature = &scan->rules->features[sweep->feature];
    const qw_sum *cells = scan->node->cells + sweep->first_cell;
    const int32_t missing_bin = qw_missing_bin(feature);
    const int64_t h =
        cells[feature->frequent_bin].h +
        (missing_bin >= 0 && missing_bin != feature->frequent_bin ? cells[missing_bin].h : 0);
    return scan->total.count - qw_estimate_count(scan, h);
}

/* Lists all the stops. False if a bin has a negative hessian. */
QW_SPECIALISED bool sum_stops(const qw_cpu_screen *screen, const qw_sweep *sweep, int64_t step) {
    qw_stops *stops = screen->stops;
    const qw_sum *cells = screen->scan->node->cells + sweep->first_cell + sweep->first_bin;
    const int64_t length = sweep->length;
    const int64_t skipped = (sweep->skipped_bin - sweep->first_bin) * step;
    const int64_t gap = skipped >= 0 && skipped < length ? skipped : length;
    const bool is_sparse = length >= MIN_SPARSE_LENGTH &&
                           count_spread_rows(screen->scan, sweep) < ROWS_PER_BIN * length;
    summing self = {{QW_MAGIC_BITS, QW_MAGIC_BITS}, {0, 0}, sums_of(stops), stops->positions, 0};
    *(qw_sum_vector *)&self.sums[-1] = self.sum;
    for (int64_t first = 0, end = gap; first < length; first = end + 1, end = length)
        add_stops(&self, cells, step, first, end, is_sparse);
    for (int64_t i = 0; i < LANES - 1; i++) *(qw_sum_vector *)&self.sums[self.count + i] = self.sum;
    self.positions[self.count] = (int32_t)length;
    stops->first = 0;
    stops->end = (int32_t)self.count;
    return self.signs[1] >> 63 == 0;
}

/* The magic number's trick on each half, for sums of any size. Only the last addition rounds. */
QW_SPECIALISED void convert_large(const integers *values, doubles *out) {
    const integers low = (*values & 0xFFFFFFFF) | 0x4330000000000000;
    const integers high = (integers)((naturals)*values >> 32) ^ 0x4530000080000000;
    *out = ((doubles)high - (0x1p84 + 0x1p63 + 0x1p52)) + (doubles)low;
}

/* ---- Their limits --------------------------------------------------------------------------- */

/* Sums qw_estimate_count() over the stops, and keeps those that leave both sides enough rows. No
 * hessian is negative, and their sum is at most the node's. */
QW_SPECIALISED void limit_rows(const qw_cpu_screen *screen, int32_t first_count, bool is_large) {
    qw_stops *stops = screen->stops;
    const qw_sum *sums = sums_of(stops);
    int32_t *out = stops->counts;
    const double factor = screen->scan->count_factor;
    const int32_t least = (int32_t)screen->scan->least.count;
    const int32_t most = (int32_t)screen->scan->total.count - least;
    const counts zero = {0};
    counts before = zero + first_count;
    counts n_short = zero;
    counts n_allowed = zero;
    for (int64_t i = 0, end = stops->end; i < end; i += LANES) {
        const integers sum = LOAD_PARTS(sums + i, 1);
        const integers sum_before = LOAD_PARTS(sums + i - 1, 1);
        const integers large_h = (integers)((naturals)sum - (naturals)sum_before);
        doubles h = (doubles)sum - (doubles)sum_before;
        if (is_large) convert_large(&large_h, &h);
        counts rows = __builtin_convertvector(h * factor + 0.5, counts);
        rows = SHUFFLE(counts, rows, rows, 0, 2, 1, 3);
        rows += SHUFFLE(counts, rows, zero, 4, 0, 1, 2);
        rows += SHUFFLE(counts, rows, zero, 4, 5, 0, 1);
        rows += before;
        before = SHUFFLE(counts, rows, rows, 3, 3, 3, 3);
        *(counts *)&out[i] = rows;
        n_short -= rows < least;
        n_allowed -= rows < most + 1;
    }
    stops->first = n_short[0] + n_short[1] + n_short[2] + n_short[3];
    stops->end = QW_MIN(stops->end, n_allowed[0] + n_allowed[1] + n_allowed[2] + n_allowed[3]);
}

/* The first of some stops whose near side has at least `h`. */
QW_SPECIALISED int32_t first_with(const qw_sum *sums, int32_t first, int32_t end, int64_t h) {
    if (first >= end || unbiased(sums[first].h) >= h) return first;
    if (unbiased(sums[end - 1].h) < h) return end;
    for (int32_t count = end - first; count > 0; count /= 2)
        first += (count - count / 2) & -(int32_t)(unbiased(sums[first + count / 2].h) < h);
    return first;
}

/* ---- Their bounds --------------------------------------------------------------------------- */

QW_SPECIALISED void convert_sides(const integers *sums, int64_t total, bool is_large, doubles *near,
                                  doubles *far) {
    if (!is_large) {
        *near = (doubles)*sums - QW_MAGIC;
        *far = (double)total - *near;
        return;
    }
    const integers near_sums = (integers)((naturals)*sums - QW_MAGIC_BITS);
    const integers far_sums = (integers)((uint64_t)total - (naturals)near_sums);
    convert_large(&near_sums, near);
    convert_large(&far_sums, far);
}

QW_SPECIALISED void shrink(doubles *g, double l1) {
    const doubles size = (doubles)((integers)*g & INT64_MAX) - l1;
    *g = (doubles)((integers)size & (size > 0));
}

/* Unless `is_large`, infinity if a sum is too large for the quick conversion. */
QW_SPECIALISED double bound_stops(const qw_cpu_screen *screen, bool has_l1, bool is_large) {
    const qw_sum *sums = sums_of(screen->stops);
    const qw_sum total = screen->scan->total.sum;
    const double l1 = screen->l1;
    const double l2 = screen->l2;
    double *out = screen->stops->bounds;
    integers top = {0}; /* no bound is negative, so their bits have their order */
    integers stray_bits = {0};
    for (int64_t i = screen->stops->first, end = screen->stops->end; i < end; i += LANES) {
        const integers g = LOAD_PARTS(sums + i, 0);
        const integers h = LOAD_PARTS(sums + i, 1);
        stray_bits |= g ^ QW_MAGIC_BITS;
        doubles near_g;
        doubles near_h;
        doubles far_g;
        doubles far_h;
        convert_sides(&g, total.g, is_large, &near_g, &far_g);
        convert_sides(&h, total.h, is_large, &near_h, &far_h);
        if (has_l1) shrink(&near_g, l1), shrink(&far_g, l1);
        near_h += l2;
        far_h += l2;
        const doubles gain = (near_g * near_g * far_h + far_g * far_g * near_h) / (near_h * far_h);
        *(doubles *)&out[i] = SHUFFLE(integers, gain, gain, 0, 2, 1, 3);
        const integers is_higher = (integers)gain > top;
        top = ((integers)gain & is_higher) | (top & ~is_higher);
    }
    if (!is_large && (stray_bits[0] | stray_bits[1] | stray_bits[2] | stray_bits[3]) >> 52)
        return QW_INFINITY;
    const int64_t bits = QW_MAX(QW_MAX(top[0], top[1]), QW_MAX(top[2], top[3]));
    return qw_bits_double((uint64_t)bits) * screen->to_gain;
}

QW_SPECIALISED double screen_sweep(const qw_cpu_screen *screen, const qw_sweep *sweep,
                                   int64_t first_count) {
    qw_stops *stops = screen->stops;
    qw_sum *sums = sums_of(stops);
    const qw_sum total = screen->scan->total.sum;
    const bool rises = sweep->step > 0 ? sum_stops(screen, sweep, 1) : sum_stops(screen, sweep, -1);
    if (!rises || unbiased(sums[stops->end - 1].h) > total.h || first_count < -MAX_COUNT ||
        first_count > MAX_COUNT)
        return QW_INFINITY;
    if (total.h <= 0) return 0;
    if (screen->has_counts && !screen->has_even_h) {
        if (total.h < MAX_SUM)
            limit_rows(screen, (int32_t)first_count, false);
        else
            limit_rows(screen, (int32_t)first_count, true);
    }
    stops->first = first_with(sums, stops->first, stops->end, screen->least_h);
    stops->end = first_with(sums, stops->first, stops->end, total.h - screen->least_h + 1);
    if (stops->first >= stops->end) return 0;
    for (int32_t i = 0; i < LANES - 1; i++) sums[stops->end + i] = sums[stops->end - 1];

    double top = QW_INFINITY;
    if (total.g < MAX_SUM && total.g > -MAX_SUM && total.h < MAX_SUM)
        top = screen->l1 > 0 ? bound_stops(screen, true, false) : bound_stops(screen, false, false);
    if (top < QW_INFINITY) return top;
    return screen->l1 > 0 ? bound_stops(screen, true, true) : bound_stops(screen, false, true);
}

QW_AVX2 static double screen_sweep_avx2(const qw_cpu_screen *screen, const qw_sweep *sweep,
                                        int64_t first_count) {
    return screen_sweep(screen, sweep, first_count);
}

double qw_cpu_screen_sweep(const qw_cpu_screen *screen, const qw_sweep *sweep,
                           int64_t first_count) {
    return screen->has_avx2 ? screen_sweep_avx2(screen, sweep, first_count)
                            : screen_sweep(screen, sweep, first_count);
}
