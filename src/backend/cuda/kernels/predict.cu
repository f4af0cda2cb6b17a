/* Rows to keys, and keys to predictions. */
#include "backend/cuda/kernels/device.cuh"
#include "backend/cuda/kernels/predict.h"

QW_SPECIALISED uint64_t key_of(const qw_predict_args *args, int64_t row, qw_slot slot, double value,
                               int32_t mode) {
    if (slot.kind == QW_SLOT_CATEGORY && qw_is_fraction(value))
        qw_atomic_max(args->fraction,
                      qw_fraction_mark(args->rows.first_in_batch + row, slot.column));
    return qw_slot_key(slot, value, mode);
}

QW_SPECIALISED uint64_t dense_key(const qw_predict_args *args, int64_t row, int32_t index,
                                  int32_t mode) {
    const qw_slot slot = args->forest.slots[index];
    const int32_t column = args->rows.is_compact ? slot.input : slot.column;
    const bool is_there = slot.column < args->rows.n_columns;
    return key_of(args, row, slot, is_there ? qw_matrix_value(&args->rows.matrix, row, column) : 0,
                  mode);
}

QW_SPECIALISED void predict(const qw_predict_args *args, int64_t row, qw_row_keys keys,
                            int32_t mode) {
    double *out = args->out + row * args->width;
    for (int32_t k = 0; k < args->forest.n_classes && !args->scoring.lists_trees; k++)
        out[k] = qw_first_score(&args->scoring, qw_row_offset(args, row, k));
    qw_predict_row(&args->forest, &args->scoring, keys, out, mode);
}

/* Predicts dense rows whose keys fit in shared memory.
 * Mapping: thread = row, with QW_LANES trees in flight.
 * Traffic: the row, once. A block's warps pass the trees at about the same time, so a tree comes
 *          from L2 once for the block and then from L1.
 * Shared:  a key for each slot and thread; a lane's keys are all in one bank, and it reads no
 *          other's, so there are no conflicts and no barriers.
 * Order:   a thread adds its trees in order, as the CPU does. */
QW_SPECIALISED void predict_dense(const qw_predict_args *args, int32_t mode) {
    QW_SHARED_DYNAMIC(uint64_t, tile);
    const int64_t row = qw_grid_thread();
    if (row >= args->rows.n_rows) return;
    const int32_t first = (int32_t)qw_first_key(threadIdx.x, args->forest.n_slots);
    uint64_t *wide = tile + (mode & QW_WALK_NARROW ? 0 : first);
    uint32_t *narrow = (uint32_t *)tile + first;
    QW_NO_UNROLL
    for (int32_t slot = 0; slot < args->forest.n_slots; slot++) {
        const uint64_t key = dense_key(args, row, slot, mode);
        if (mode & QW_WALK_NARROW)
            narrow[(int64_t)slot * QW_KEY_TILE] = (uint32_t)key;
        else
            wide[(int64_t)slot * QW_KEY_TILE] = key;
    }
    const qw_row_keys keys = {mode & QW_WALK_NARROW ? (void *)narrow : (void *)wide, QW_KEY_TILE};
    predict(args, row, keys, mode);
}

QW_KERNEL(qw_predict_wide, qw_predict_args, QW_MAX_WALK_THREADS, 1) {
    predict_dense(&args, 0);
}

QW_KERNEL(qw_predict_narrow, qw_predict_args, QW_MAX_WALK_THREADS, 1) {
    predict_dense(&args, QW_WALK_NARROW);
}

QW_KERNEL(qw_predict_wide_general, qw_predict_args, QW_MAX_WALK_THREADS, 1) {
    predict_dense(&args, QW_WALK_GENERAL);
}

QW_KERNEL(qw_predict_narrow_general, qw_predict_args, QW_MAX_WALK_THREADS, 1) {
    predict_dense(&args, QW_WALK_NARROW | QW_WALK_GENERAL);
}

QW_KERNEL(qw_predict_any, qw_predict_args, QW_MAX_WALK_THREADS, 1) {
    predict_dense(&args, QW_WALK_ANY);
}

/* Predicts rows whose keys are in global memory. Mapping: thread = row. */
QW_KERNEL(qw_predict_stored, qw_predict_args, QW_MAX_WALK_THREADS, 1) {
    const int64_t row = qw_grid_thread();
    if (row >= args.rows.n_rows) return;
    const qw_row_keys keys = {args.keys + qw_first_key(row, args.forest.n_slots), QW_KEY_TILE};
    predict(&args, row, keys, QW_WALK_ANY);
}

/* Sums a sparse row's values into the places of their keys, as doubles.
 * Mapping: thread = row, so that repeats add up in the order stored.
 * Needs:   the keys zeroed. */
QW_KERNEL(qw_predict_scatter, qw_predict_args, QW_MAX_WALK_THREADS, 1) {
    const qw_csr *csr = &args.rows.csr;
    QW_FOR_EACH(row, args.rows.n_rows) {
        uint64_t *keys = args.keys + qw_first_key(row, args.forest.n_slots);
        const int64_t end = qw_csr_start(csr, row + 1) - args.rows.first_entry;
        for (int64_t at = qw_csr_start(csr, row) - args.rows.first_entry; at < end; at++) {
            const int32_t column = qw_csr_column(csr, at);
            if (column >= args.n_model_columns) continue;
            const double value = qw_load_item(csr->values, csr->dtype, at);
            for (int64_t i = args.first_slots[column]; i < args.first_slots[column + 1]; i++) {
                uint64_t *sum = &keys[i * QW_KEY_TILE];
                *sum = qw_double_bits(qw_add_repeat(qw_bits_double(*sum), value, csr->dtype));
            }
        }
    }
}

/* Stores the keys of dense rows, or of the sums that qw_predict_scatter left.
 * Mapping: thread = key; the warps of a block read neighbouring columns of the same 32 rows. */
QW_KERNEL(qw_predict_keys, qw_predict_args, QW_MAX_WALK_THREADS, 1) {
    const int32_t n_slots = args.forest.n_slots;
    QW_FOR_EACH(at, qw_divide_up(args.rows.n_rows, QW_KEY_TILE) * QW_KEY_TILE * n_slots) {
        const uint32_t line = (uint32_t)(at / QW_KEY_TILE);
        const int32_t slot = (int32_t)(line % (uint32_t)n_slots);
        const int64_t row = (int64_t)(line / (uint32_t)n_slots) * QW_KEY_TILE + at % QW_KEY_TILE;
        if (row >= args.rows.n_rows) continue;
        if (args.rows.csr.offsets)
            args.keys[at] =
                key_of(&args, row, args.forest.slots[slot], qw_bits_double(args.keys[at]), 0);
        else
            args.keys[at] = dense_key(&args, row, slot, 0);
    }
}
