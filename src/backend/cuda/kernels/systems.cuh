/* The normal equations of linear leaves. A row adds to dozens of exact sums, and an atomic for each
 * would be slow. So a block sorts a tile of rows by leaf, and then a lane keeps one sum of one leaf
 * in registers while its warp goes through that leaf's rows.
 *
 * A leaf with the features x and y has ten sums, and so keeps ten lanes busy:
 *
 *     lane   0    1    2      3      4    5    6      7    8   9
 *     term   1   x g  x h x  x h y  x h  y g  y h y  y h   g   h */
#ifndef QW_KERNELS_SYSTEMS_CUH
#define QW_KERNELS_SYSTEMS_CUH

#include "backend/cuda/kernels/step.cuh"

#include "steps/score.h"

/* A thread has a bit for each of its own, and a warp's share is 2^10. */
enum { TILE_ROWS = 32 * QW_BLOCK_THREADS };

enum { ROWS_AT_ONCE = 2 };
#define EACH_LOADED QW_UNROLL for (int32_t k = 0; k < ROWS_AT_ONCE; k++)

/* In shared memory. */
typedef struct sorted_tile {
    uint16_t rows[TILE_ROWS];       /* counted from the tile's first */
    int32_t ends[QW_SYSTEM_LEAVES]; /* of each leaf's rows, once they are sorted */
} sorted_tile;

QW_INLINE int32_t *end_of(const qw_system_args *args, sorted_tile *tile, int64_t row) {
    return &tile->ends[(uint32_t)qw_row_leaf(args->row_leaves, row) % QW_SYSTEM_LEAVES];
}

/* For one warp. Replaces each count with the sum of those before it. */
QW_INLINE void scan_counts(int32_t *counts) {
    int32_t n_before = 0;
    QW_NO_UNROLL
    for (int32_t i = qw_lane(); i < QW_SYSTEM_LEAVES; i += QW_WARP) {
        const int32_t end = n_before + qw_warp_scan(counts[i]);
        counts[i] = end - counts[i];
        n_before = qw_shuffle(end, QW_WARP - 1);
    }
}

/* Leaves out the rows that count for nothing. */
QW_INLINE void sort_tile(const qw_system_args *args, int64_t first, int32_t n_rows,
                         sorted_tile *tile) {
    QW_FOR_EACH_IN_BLOCK(i, QW_SYSTEM_LEAVES) tile->ends[i] = 0;
    qw_sync_block();
    uint32_t taken = 0;
    QW_FOR_EACH_IN_BLOCK(i, n_rows) {
        const int64_t row = first + i;
        if (!qw_system_takes(args, args->systems[qw_row_leaf(args->row_leaves, row)], row))
            continue;
        taken |= 1U << i / QW_BLOCK_THREADS;
        qw_atomic_add(end_of(args, tile, row), 1);
    }
    qw_sync_block();
    if (qw_warp() == 0) scan_counts(tile->ends);
    qw_sync_block();
    for (; taken; taken &= taken - 1) {
        const int32_t i = qw_lowest_bit(taken) * QW_BLOCK_THREADS + (int32_t)threadIdx.x;
        tile->rows[qw_atomic_add(end_of(args, tile, first + i), 1)] = (uint16_t)i;
    }
    qw_sync_block();
}

/* Where the factors of a sum's terms lie for the tile's first row; NULL for a factor of 1. */
typedef struct factors {
    const float *value;
    const float *derivative; /* every other float */
    const float *other_value;
} factors;

QW_INLINE const float *values_of(const qw_system_args *args, qw_leaf_system system, int32_t unknown,
                                 int64_t first) {
    if (unknown == system.n_features) return NULL;
    return args->raw_values + args->features[system.first_feature + unknown] * args->n_rows + first;
}

QW_INLINE factors factors_of(const qw_system_args *args, qw_leaf_system system, int64_t slot,
                             int64_t first) {
    factors out = {NULL, NULL, NULL};
    if (slot == 0) return out;
    int32_t unknown = 0;
    for (slot--; slot >= system.n_features + 2 - unknown; unknown++)
        slot -= system.n_features + 2 - unknown;
    out.value = values_of(args, system, unknown, first);
    out.derivative = slot ? &args->gradients[first].h : &args->gradients[first].g;
    if (slot) out.other_value = values_of(args, system, unknown + (int32_t)slot - 1, first);
    return out;
}

QW_INLINE float4 load_factors(factors at, uint32_t row) {
    return make_float4(at.value ? qw_load_constant(at.value + row) : 1,
                       at.derivative ? qw_load_constant(at.derivative + 2 * row) : 1,
                       at.other_value ? qw_load_constant(at.other_value + row) : 1, 0);
}

/* A sum of up to 2^10 terms as an integer of 128 bits, whose unit is the last bit of a double with
 * the exponent `base`. It takes terms of the 64 exponents from there on. */
typedef struct wide_sum {
    uint64_t low;
    uint64_t high;
    uint32_t base;
} wide_sum;

enum { TOP_SHIFT = 55 }; /* of the term that sets the base */

QW_INLINE void flush_wide(wide_sum own, int64_t *sum) {
    const int64_t sign = (int64_t)own.high < 0 ? -1 : 1;
    if (sign < 0) own.high = ~own.high + (own.low == 0), own.low = -own.low;
    uint32_t shift = (own.base - 1) % QW_EXACT_DIGIT_BITS;
    QW_NO_UNROLL
    for (sum += (own.base - 1) / QW_EXACT_DIGIT_BITS; own.low | own.high; sum++, shift = 0) {
        const int64_t digit = (int64_t)(own.low << shift & QW_EXACT_DIGIT_MASK);
        if (digit) qw_atomic_add(sum, sign * digit);
        const uint32_t n_sent = QW_EXACT_DIGIT_BITS - shift;
        own.low = own.low >> n_sent | own.high << (64 - n_sent);
        own.high >>= n_sent;
    }
}

/* A larger term starts the sum anew. Returns false for any other, having sent it straight on. */
QW_INLINE bool make_room(wide_sum *own, double term, uint32_t exponent, int64_t *sum) {
    if (exponent > own->base && exponent < 0x7FF) {
        const wide_sum fresh = {0, 0, exponent - TOP_SHIFT};
        flush_wide(*own, sum);
        *own = fresh;
        return true;
    }
    const qw_exact_term apart = qw_exact_split(term);
    QW_UNROLL
    for (int32_t i = 0; i < 3; i++)
        if (apart.digits[i]) qw_atomic_add(sum + apart.first + i, (int64_t)apart.digits[i]);
    return false;
}

/* No product of three floats is subnormal, or near the largest double. */
QW_INLINE void add_term(wide_sum *own, double term, int64_t *sum) {
    const uint64_t bits = qw_double_bits(term);
    const uint32_t exponent = (uint32_t)(bits >> 52) & 0x7FF;
    if (exponent == 0) return;
    if (!QW_USUALLY(exponent - own->base < 64) && !make_room(own, term, exponent, sum)) return;
    const uint32_t shift = exponent - own->base;
    const int64_t size = (int64_t)((bits & 0xFFFFFFFFFFFFFULL) | 1ULL << 52);
    const int64_t value = (int64_t)bits < 0 ? -size : size;
    const uint64_t low = (uint64_t)value << shift;
    own->low += low;
    own->high += (uint64_t)(value >> 1 >> (63 - shift)) + (own->low < low);
}

/* The rows lie far apart, so the factors of the next few are loaded while these terms are added. */
QW_INLINE void add_terms(factors at, const uint16_t *rows, int32_t count, int64_t *sum) {
    wide_sum own = {0, 0, 1};
    float4 next[ROWS_AT_ONCE];
    EACH_LOADED next[k] = load_factors(at, rows[QW_MIN(k, count - 1)]);
    QW_NO_UNROLL
    for (int32_t first = 0; first < count; first += ROWS_AT_ONCE) {
        double terms[ROWS_AT_ONCE];
        EACH_LOADED terms[k] = qw_system_term(next[k].x, next[k].y, next[k].z);
        if (first + ROWS_AT_ONCE < count)
            EACH_LOADED next[k] =
                load_factors(at, rows[QW_MIN(first + ROWS_AT_ONCE + k, count - 1)]);
        EACH_LOADED if (first + k < count) add_term(&own, terms[k], sum);
    }
    flush_wide(own, sum);
}

/* Mapping: block = tiles in turn; warp = an equal share of a sorted tile; lane = every 32nd sum.
 * Traffic: a row's raw values twice; a few atomics for each sum of each leaf of a tile.
 * Shared:  a sorted_tile. */
QW_INLINE void qw_sum_systems_block(const qw_system_args *args, int64_t first, int64_t end,
                                    int64_t *counters) {
    QW_SHARED(sorted_tile, tile);
    const int32_t n_warps = QW_BLOCK_THREADS / QW_WARP;
    for (; first < end; first += TILE_ROWS) {
        sort_tile(args, first, (int32_t)QW_MIN(end - first, TILE_ROWS), &tile);
        const int32_t n_taken = tile.ends[QW_SYSTEM_LEAVES - 1];
        const int32_t own_end = n_taken * (qw_warp() + 1) / n_warps;
        for (int32_t at = n_taken * qw_warp() / n_warps, count = 0; at < own_end; at += count) {
            const int64_t row = first + tile.rows[at];
            const qw_leaf_system system = args->systems[qw_row_leaf(args->row_leaves, row)];
            count = QW_MIN(*end_of(args, &tile, row), own_end) - at;
            for (int64_t slot = qw_lane(); slot < qw_system_n_sums(system.n_features);
                 slot += QW_WARP)
                add_terms(factors_of(args, system, slot, first), tile.rows + at, count,
                          counters + (system.first_sum + slot) * QW_EXACT_LIMBS);
            qw_sync_warp();
        }
        qw_sync_block();
    }
}

#endif
