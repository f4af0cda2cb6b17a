/* The passes of tree growth that are the same on every device. */
#ifndef QW_STEPS_GROW_H
#define QW_STEPS_GROW_H

#include "math/gradient.h"
#include "math/layout.h"
#include "math/rows.h"
#include "steps/step.h"

typedef struct qw_root_args {
    const qw_gradient *gradients;
    const uint8_t *in_bag;
    qw_scales scales;
    qw_row_groups groups;
    float hessian_limit; /* rows above it are counted */
} qw_root_args;

enum { QW_ROOT_G, QW_ROOT_H, QW_ROOT_COUNT, QW_ROOT_ABOVE_LIMIT, QW_ROOT_TERMS };

/* Puts a row in the root, and adds it to the root's totals. */
QW_INLINE void qw_plant_row(const qw_root_args *args, int64_t row, int64_t *terms) {
    const bool in_bag = !args->in_bag || args->in_bag[row];
    qw_row_set_group(args->groups, row, 0, in_bag);
    if (!in_bag) return;
    const qw_sum sum = qw_gradient_scale(&args->scales, args->gradients[row]);
    terms[QW_ROOT_G] = sum.g;
    terms[QW_ROOT_H] = sum.h;
    terms[QW_ROOT_COUNT] = 1;
    terms[QW_ROOT_ABOVE_LIMIT] = args->gradients[row].h > args->hessian_limit;
}

/* The bits of the bag's largest hessian, or 0 if none is positive. */
QW_INLINE void qw_find_top_hessian(const qw_root_args *args, int64_t row, uint64_t *terms) {
    const int32_t bits = (int32_t)qw_float_bits(args->gradients[row].h);
    terms[0] = (uint32_t)QW_MAX(bits, 0) & -(uint32_t)(!args->in_bag || args->in_bag[row]);
}

typedef struct qw_group_map_args {
    qw_row_groups groups;
    const int32_t *new_groups; /* for each group */
    int64_t n_rows;
} qw_group_map_args;

enum { QW_REGROUPED_ROWS = 8 };

/* An item is a run of rows, which are first only read, so that their loads overlap. Few of them
 * change. */
QW_INLINE void qw_regroup_rows(const qw_group_map_args *args, int64_t item) {
    const int64_t first = item * QW_REGROUPED_ROWS;
    int32_t groups[QW_REGROUPED_ROWS];
    for (int32_t k = 0; k < QW_REGROUPED_ROWS; k++)
        groups[k] = qw_row_group(args->groups, QW_MIN(first + k, args->n_rows - 1));
    uint32_t changing = 0;
    for (int32_t k = 0; k < QW_REGROUPED_ROWS; k++)
        changing |= (uint32_t)(args->new_groups[groups[k]] != groups[k]) << k;
    for (int64_t row = first; changing && row < args->n_rows; row++, changing >>= 1)
        if (changing & 1)
            qw_row_set_group(args->groups, row, args->new_groups[qw_row_group(args->groups, row)],
                             qw_row_in_bag(args->groups, row));
}

/* A step up a finished tree. */
typedef struct qw_ascent {
    int32_t node;    /* -1 above the root */
    int32_t feature; /* that node's */
} qw_ascent;

typedef struct qw_payment_args {
    qw_row_leaves leaves;
    const uint8_t *in_bag;
    const qw_ascent *from_leaf;
    const qw_ascent *from_node;
    uint8_t *unpaid;
    int64_t n_rows;
    int32_t n_columns;
} qw_payment_args;

/* A row pays, for good, for every feature on its path. */
QW_INLINE void qw_pay_row(const qw_payment_args *args, int64_t row) {
    if (args->in_bag && !args->in_bag[row]) return;
    qw_ascent up = args->from_leaf[qw_row_leaf(args->leaves, row)];
    for (; up.node >= 0; up = args->from_node[up.node])
        args->unpaid[qw_code_offset(args->n_rows, args->n_columns, up.feature, row)] = 0;
}

/* What ranks sum is a block for each owner of features: the tasks' counts, and then the owner's
 * cells of each histogram. */
typedef struct qw_parcel_args {
    qw_sum *parcel;
    qw_sum *const *histograms;
    const int32_t *cells; /* n_block_cells for each block; -1 pads */
    const int64_t *own_counts;
    int64_t *counts;
    int64_t block_length;
    int32_t n_counts;
    int32_t n_block_cells;
    int32_t own_block;
} qw_parcel_args;

/* Where an item of a block, past the counts, stands in the histograms; NULL for padding. */
QW_INLINE qw_sum *qw_parcel_cell(const qw_parcel_args *args, int64_t block, int64_t item) {
    const int64_t index = item - args->n_counts;
    const int32_t cell = args->cells[block * args->n_block_cells + index % args->n_block_cells];
    return cell < 0 ? NULL : args->histograms[index / args->n_block_cells] + cell;
}

QW_INLINE void qw_pack_cell(const qw_parcel_args *args, int64_t index) {
    const int64_t item = index % args->block_length;
    qw_sum value = {0, 0};
    if (item < args->n_counts) {
        value.h = args->own_counts[item];
    } else {
        const qw_sum *cell = qw_parcel_cell(args, index / args->block_length, item);
        if (cell) value = *cell;
    }
    args->parcel[index] = value;
}

QW_INLINE void qw_unpack_cell(const qw_parcel_args *args, int64_t item) {
    const qw_sum value = args->parcel[args->own_block * args->block_length + item];
    if (item < args->n_counts) {
        args->counts[item] = value.h;
    } else {
        qw_sum *cell = qw_parcel_cell(args, args->own_block, item);
        if (cell) *cell = value;
    }
}

#define QW_GROW_STEPS(STEP)                                \
    STEP(TOTAL, qw_plant_row, qw_root_args, QW_ROOT_TERMS) \
    STEP(MAX, qw_find_top_hessian, qw_root_args, 1)        \
    STEP(MAP, qw_regroup_rows, qw_group_map_args, 0)       \
    STEP(MAP, qw_pay_row, qw_payment_args, 0)              \
    STEP(MAP, qw_pack_cell, qw_parcel_args, 0)             \
    STEP(MAP, qw_unpack_cell, qw_parcel_args, 0)

QW_GROW_STEPS(QW_DECLARE_STEP)

#endif
