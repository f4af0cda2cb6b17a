/* Which rows, or queries, are in a bag. As in LightGBM, each block of them has a generator that
 * makes one draw for each, bag after bag. */
#ifndef QW_MATH_BAG_H
#define QW_MATH_BAG_H

#include "math/labels.h"
#include "math/random.h"

enum { QW_BAG_BLOCK = 1024 };

/* Takes a generator's state past some number of draws. */
typedef struct QW_ALIGNED(8) qw_lcg_jump {
    uint32_t multiplier;
    uint32_t increment;
} qw_lcg_jump;

/* Past the draws of the bags before this one. */
typedef struct qw_bag_jumps {
    qw_lcg_jump of_full_block;
    qw_lcg_jump of_last_block;
} qw_bag_jumps;

typedef struct qw_bag_args {
    qw_run_map items; /* rows or queries */
    int64_t n_global_items;
    const qw_lcg_jump *places; /* past the items before each one of a block */
    qw_bag_jumps earlier;
    uint32_t seed;
    int32_t limits[2];   /* an item is in if its 15 bits are less: [1] for a positive label */
    const float *labels; /* NULL if they make no difference */
    const int32_t *query_starts;
    uint8_t *in_bag;
} qw_bag_args;

QW_INLINE uint32_t qw_jumped(qw_lcg_jump jump, uint32_t state) {
    return jump.multiplier * state + jump.increment;
}

QW_INLINE int32_t qw_bag_draw(const qw_bag_args *args, int64_t item) {
    const uint64_t global = (uint64_t)qw_global_index(args->items, item);
    const uint32_t place = (uint32_t)(global % QW_BAG_BLOCK);
    const bool is_full = args->n_global_items - (int64_t)(global - place) >= QW_BAG_BLOCK;
    const uint32_t seed = args->seed + (uint32_t)(global / QW_BAG_BLOCK);
    const uint32_t first = is_full ? qw_jumped(args->earlier.of_full_block, seed)
                                   : qw_jumped(args->earlier.of_last_block, seed);
    qw_lcg lcg = {qw_jumped(args->places[place], first)};
    return qw_lcg_15_bits(&lcg);
}

QW_INLINE bool qw_bag_has_row(const qw_bag_args *args, int64_t row) {
    const int32_t limit =
        args->labels && qw_label(args->labels, row) > 0 ? args->limits[1] : args->limits[0];
    return qw_bag_draw(args, row) < limit;
}

#endif
