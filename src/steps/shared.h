/* The steps of a tree that several outputs share. Each is one pass over all the outputs, whose
 * gradients and scores lie output after output. */
#ifndef QW_STEPS_SHARED_H
#define QW_STEPS_SHARED_H

#include "steps/sample.h"
#include "steps/score.h"

QW_INLINE bool qw_is_known(const float *labels, int64_t cell) {
    return !labels || labels[cell] == labels[cell];
}

/* ---- A table of counters for each output ---------------------------------------------------- */

/* An item is a run of rows of one output. On a GPU it is one row. */
typedef struct qw_output_tally_args {
    const qw_gradient *gradients;
    int64_t n_rows;
    int32_t item_rows;
    int32_t n_counters; /* of one output */

    const uint8_t *in_bag; /* for the survey; or NULL */

    const qw_scales *scales; /* for the leaves: one for each output */
    const float *labels;     /* NULL if all are known, and then the leaves' rows are not counted */
    qw_row_leaves row_leaves;
} qw_output_tally_args;

QW_INLINE void qw_survey_cell(const qw_output_tally_args *args, int64_t output, int64_t row,
                              qw_tally tally) {
    const qw_survey_args survey = {args->gradients + output * args->n_rows, args->in_bag, {0, 0}};
    qw_count_exponents(&survey, row, tally);
}

QW_INLINE void qw_sum_cell(const qw_output_tally_args *args, int64_t output, int64_t row,
                           qw_tally tally) {
    const int64_t cell = output * args->n_rows + row;
    const qw_gradient gradient = args->gradients[cell];
    if (!qw_row_in_bag(args->row_leaves.groups, row) || !qw_is_known(args->labels, cell)) return;
    const int64_t counter = (int64_t)qw_row_leaf(args->row_leaves, row) * QW_LEAF_COUNTERS;
    const qw_sum sum = qw_gradient_scale(&args->scales[output], gradient);
    qw_tally_add(tally, counter, sum.g);
    qw_tally_add(tally, counter + 1, sum.h);
    if (args->labels) qw_tally_count(tally, counter + 2);
}

#if !defined(QW_KERNELS_DEVICE_CUH)
#define QW_OUTPUT_TALLY(name, add_cell)                                                   \
    QW_INLINE void name(const qw_output_tally_args *args, int64_t item, qw_tally tally) { \
        const int64_t n_runs = qw_divide_up(args->n_rows, args->item_rows);               \
        const int64_t output = item / n_runs;                                             \
        const int64_t first = item % n_runs * args->item_rows;                            \
        const int64_t end = QW_MIN(first + args->item_rows, args->n_rows);                \
        tally.counters += output * args->n_counters;                                      \
        for (int64_t row = first; row < end; row++) add_cell(args, output, row, tally);   \
    }
QW_OUTPUT_TALLY(qw_survey_outputs, qw_survey_cell)
QW_OUTPUT_TALLY(qw_sum_outputs, qw_sum_cell)
#endif

/* ---- The sketch ----------------------------------------------------------------------------- */

typedef struct qw_sketch_args {
    const qw_gradient *gradients;
    const qw_gradient *factors; /* on each output's g, and on its h */
    int64_t n_rows;
    int32_t n_outputs;
    qw_gradient *out;
} qw_sketch_args;

/* The outputs are added in order, so that every device rounds alike. */
QW_INLINE void qw_sketch_rows(const qw_sketch_args *args, int64_t first, int32_t count) {
    float g[QW_BATCH];
    float h[QW_BATCH];
    for (int32_t i = 0; i < count; i++) g[i] = h[i] = 0;
    for (int64_t k = 0; k < args->n_outputs; k++) {
        const qw_gradient factor = args->factors[k];
        for (int32_t i = 0; i < count; i++) {
            const qw_gradient gradient = args->gradients[k * args->n_rows + first + i];
            g[i] += factor.g * gradient.g;
            h[i] += factor.h * gradient.h;
        }
    }
    for (int32_t i = 0; i < count; i++) {
        args->out[first + i].g = g[i];
        args->out[first + i].h = h[i];
    }
}

/* ---- Scores --------------------------------------------------------------------------------- */

typedef struct qw_shared_leaf_args {
    qw_forest_args walk;  /* one tree, unless its `row_leaves` are known */
    const double *values; /* of the leaves, output after output */
    int32_t n_leaves;
    int32_t n_outputs;
} qw_shared_leaf_args;

enum { QW_OUTPUTS_IN_FLIGHT = QW_BATCH == 1 ? 4 : 1 }; /* a GPU thread's loads should overlap */

QW_INLINE void qw_add_shared_leaves(const qw_shared_leaf_args *args, int64_t first, int32_t count) {
    const qw_forest_args *walk = &args->walk;
    int32_t leaves[QW_BATCH];
    for (int32_t i = 0; i < count; i++)
        leaves[i] = walk->row_leaves.groups.numbers
                        ? qw_row_leaf(walk->row_leaves, first + i)
                        : qw_forest_leaf(walk, walk->forest.trees[0].root, first + i);
    for (int64_t k = 0; k < args->n_outputs; k += QW_OUTPUTS_IN_FLIGHT) {
        for (int32_t i = 0; i < count; i++) {
            double *score = walk->scores + k * walk->bins.n_rows + first + i;
            const double *value = args->values + k * args->n_leaves + leaves[i];
            double sums[QW_OUTPUTS_IN_FLIGHT] = {0};
            for (int64_t j = 0; j < QW_OUTPUTS_IN_FLIGHT; j++)
                if (k + j < args->n_outputs)
                    sums[j] = score[j * walk->bins.n_rows] + value[j * args->n_leaves];
            for (int64_t j = 0; j < QW_OUTPUTS_IN_FLIGHT; j++)
                if (k + j < args->n_outputs) score[j * walk->bins.n_rows] = sums[j];
        }
    }
}

/* ---- Unknown labels ------------------------------------------------------------------------- */

typedef struct qw_known_args {
    const float *labels;
    int64_t n_rows;
    int32_t n_outputs;
    uint8_t *has_any;
    qw_gradient *gradients;
} qw_known_args;

QW_INLINE void qw_find_labelled(const qw_known_args *args, int64_t row) {
    bool has_any = false;
    for (int64_t k = 0; k < args->n_outputs; k++)
        has_any |= qw_is_known(args->labels, k * args->n_rows + row);
    args->has_any[row] = has_any;
}

QW_INLINE void qw_forget_unknown(const qw_known_args *args, int64_t cell) {
    if (!qw_is_known(args->labels, cell)) args->gradients[cell].g = args->gradients[cell].h = 0;
}

#define QW_SHARED_STEPS(STEP)                                 \
    STEP(BLOCK, qw_survey_outputs, qw_output_tally_args, 0)   \
    STEP(BLOCK, qw_sum_outputs, qw_output_tally_args, 0)      \
    STEP(BATCH, qw_sketch_rows, qw_sketch_args, 0)            \
    STEP(BATCH, qw_add_shared_leaves, qw_shared_leaf_args, 0) \
    STEP(MAP, qw_find_labelled, qw_known_args, 0)             \
    STEP(MAP, qw_forget_unknown, qw_known_args, 0)
QW_SHARED_STEPS(QW_DECLARE_STEP)

#endif
