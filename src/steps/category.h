/* Steps that sum the labels of each level of a category column, and rewrite binned rows with the
 * columns that are made from those sums (binning/encoding.h). */
#ifndef QW_STEPS_CATEGORY_H
#define QW_STEPS_CATEGORY_H

#include "math/exp.h"
#include "math/labels.h"
#include "math/layout.h"
#include "math/level_sums.h"
#include "math/random.h"
#include "steps/step.h"

/* ---- Folds ---------------------------------------------------------------------------------- */

/* A row's fold is drawn from its number among the rows of all ranks, or from its query's. */
typedef struct qw_row_folds {
    uint64_t key;
    int32_t n_folds;
    int32_t n_queries;
    const int32_t *query_starts; /* or NULL */
    qw_run_map global;           /* of the queries, if there are any */
} qw_row_folds;

QW_INLINE int32_t qw_row_fold(const qw_row_folds *folds, int64_t row) {
    int64_t unit = folds->query_starts ? 0 : row;
    for (int64_t high = folds->n_queries - 1; folds->query_starts && unit < high;) {
        const int64_t middle = (unit + high + 1) / 2;
        if (folds->query_starts[middle] <= row)
            unit = middle;
        else
            high = middle - 1;
    }
    return qw_random_below(folds->key, (uint64_t)qw_global_index(folds->global, unit),
                           folds->n_folds);
}

/* ---- Sums ----------------------------------------------------------------------------------- */

typedef struct qw_level_args {
    qw_bins bins;
    qw_feature feature;
    qw_row_folds folds;
    qw_level_layout layout;
    const float *labels;
    const double *precise_labels;
    const float *weights;
} qw_level_args;

typedef struct qw_level_term {
    double weight;
    double value; /* weighted */
} qw_level_term;

/* What is averaged, for a class the row's own. Not finite if the row has none. */
QW_INLINE double qw_level_target(const qw_level_args *args, int64_t row) {
    const int64_t cell = args->layout.column * args->bins.n_rows + row;
    const int32_t kind = args->layout.kind;
    const double label = QW_TARGET(args, cell);
    if (kind == QW_TARGET_QUANTITY || label != label) return label;
    if (kind == QW_TARGET_POSITIVE) return label > 0;
    if (kind == QW_TARGET_CLASS) return 1;
    if (kind == QW_TARGET_FINITE) return label <= QW_GREATEST_FIELD;
    const double low = qw_log_e(fabs(label));
    if (kind == QW_TARGET_LOG_SIZE) return low;
    const double upper = QW_TARGET(args, cell + args->bins.n_rows);
    if (upper > QW_GREATEST_FIELD) return low;
    return label > 0 ? (low + qw_log_e(upper)) / 2 : qw_log_e(upper);
}

/* A value that is not finite adds nothing; whether it is allowed is the objective's to say. */
QW_INLINE qw_level_term qw_level_term_of(const qw_level_args *args, int64_t row) {
    const double target = qw_level_target(args, row);
    const double weight = qw_weight(args->weights, row);
    qw_level_term term = {0, 0};
    if (!(fabs(target) <= QW_GREATEST_FIELD && fabs(weight) <= QW_GREATEST_FIELD)) return term;
    term.weight = weight;
    term.value = weight * target;
    return term;
}

/* The bits of the largest weight and of the largest weighted value. */
QW_INLINE void qw_measure_targets(const qw_level_args *args, int64_t row, uint64_t *terms) {
    const qw_level_term term = qw_level_term_of(args, row);
    terms[0] = qw_double_bits(fabs(term.weight));
    terms[1] = qw_double_bits(fabs(term.value));
}

QW_INLINE void qw_add_units(qw_tally tally, int64_t counter, double n_units) {
    const int64_t whole = (int64_t)n_units;
    const int64_t high = whole / QW_LEVEL_LIMB;
    if (high) qw_tally_add(tally, counter, high);
    if (whole != high * QW_LEVEL_LIMB)
        qw_tally_add(tally, counter + 1, whole - high * QW_LEVEL_LIMB);
}

QW_INLINE void qw_sum_levels(const qw_level_args *args, int64_t row, qw_tally tally) {
    const qw_level_layout *layout = &args->layout;
    const int64_t first = qw_level_record(layout, qw_row_bin(&args->bins, &args->feature, row),
                                          qw_row_fold(&args->folds, row));
    qw_tally_count(tally, first);
    if (layout->n_targets == 0) return;
    const qw_level_term term = qw_level_term_of(args, row);
    const int32_t target = layout->kind == QW_TARGET_CLASS
                               ? qw_label_class(qw_label(args->labels, row), layout->n_targets)
                               : 0;
    if (target == layout->n_targets) return;
    qw_add_units(tally, first + QW_LEVEL_WEIGHT_AT, term.weight * layout->weight_scale);
    qw_add_units(tally, first + qw_level_value_at(target), term.value * layout->value_scale);
}

/* ---- Rewriting rows ------------------------------------------------------------------------- */

typedef struct qw_rewrite_args {
    qw_bins from;
    qw_bins to;
    const qw_column_source *sources; /* for each column of `to` */
    const uint8_t *tables;
    const int32_t *cells; /* the new cell for each of `from`, or -1; NULL without a sparse store */
    qw_row_folds folds;   /* none for rows that are not trained on */
} qw_rewrite_args;

enum { QW_RECODED_COLUMNS = 4 }; /* by one item */

QW_INLINE uint32_t qw_new_code(const qw_rewrite_args *args, qw_column_source source, int64_t row) {
    if (source.column >= 0) return (uint32_t)qw_code(&args->from, source.column, row);
    if (source.feature < 0) return 0;
    const qw_feature *feature = &args->from.features[source.feature];
    const int32_t bin = qw_row_bin(&args->from, feature, row);
    if (source.table < 0) return (uint32_t)bin;
    const int64_t table =
        source.has_folds && args->folds.n_folds ? 1 + qw_row_fold(&args->folds, row) : 0;
    return args->tables[source.table + table * feature->n_bins + bin];
}

QW_INLINE void qw_recode_columns(const qw_rewrite_args *args, int64_t item) {
    const int32_t n_parts = args->to.n_columns / QW_RECODED_COLUMNS;
    const int64_t row = item / n_parts;
    const int32_t first = (int32_t)(item % n_parts) * QW_RECODED_COLUMNS;
    uint8_t *codes =
        (uint8_t *)args->to.codes + qw_code_offset(args->to.n_rows, args->to.n_columns, first, row);
    for (int32_t i = 0; i < QW_RECODED_COLUMNS; i++)
        codes[i] = (uint8_t)qw_new_code(args, args->sources[first + i], row);
}

/* Writes how many of a row's sparse cells stay, or the cells themselves once there is room. There
 * is one item more than rows. */
QW_INLINE void qw_recode_cells(const qw_rewrite_args *args, int64_t row) {
    const int64_t *offsets = args->from.sparse_offsets;
    int32_t *kept = (int32_t *)args->to.sparse_cells;
    int64_t next = kept ? args->to.sparse_offsets[row] : 0;
    for (int64_t i = offsets[row]; row < args->from.n_rows && i < offsets[row + 1]; i++) {
        const int32_t cell = args->cells[args->from.sparse_cells[i]];
        if (cell >= 0 && kept) kept[next] = cell;
        next += cell >= 0;
    }
    if (!kept) ((int64_t *)args->to.sparse_offsets)[row] = next;
}

#define QW_CATEGORY_STEPS(STEP)                      \
    STEP(MAX, qw_measure_targets, qw_level_args, 2)  \
    STEP(TALLY, qw_sum_levels, qw_level_args, 0)     \
    STEP(MAP, qw_recode_columns, qw_rewrite_args, 0) \
    STEP(MAP, qw_recode_cells, qw_rewrite_args, 0)
QW_CATEGORY_STEPS(QW_DECLARE_STEP)

#endif
