/* The sums from which a category column is encoded, and the recipe for a column of encoded rows.
 *
 * Each level has a record for each fold: its count of rows, its sum of weights, and for each
 * target its sum of weighted labels. A sum is two limbs of a fixed-point number, whose terms have
 * 56 bits below the largest. So it does not depend on the order of the rows, and holds 2^35. */
#ifndef QW_MATH_LEVEL_SUMS_H
#define QW_MATH_LEVEL_SUMS_H

#include "math/portable.h"

enum { QW_LEVEL_TERM_BITS = 56, QW_LEVEL_LIMB = 1 << QW_LEVEL_TERM_BITS / 2 };

/* What a target is the mean of. */
typedef enum qw_target_kind {
    QW_TARGET_QUANTITY,  /* a column of labels */
    QW_TARGET_POSITIVE,  /* whether such a label is above 0 */
    QW_TARGET_CLASS,     /* whether it is the target's number */
    QW_TARGET_FINITE,    /* whether it is finite */
    QW_TARGET_LOG_SIZE,  /* the logarithm of its size */
    QW_TARGET_LOG_RANGE, /* the mean of those logarithms that are finite, of it and the next column
                          */
} qw_target_kind;

/* The records of one pass over the labels. Only classes are several targets in one. */
typedef struct qw_level_layout {
    int32_t n_folds;
    int32_t n_targets; /* 0 if only rows are counted */
    int32_t kind;      /* a qw_target_kind */
    int32_t column;    /* of the labels */
    int64_t n_unknown; /* of its labels, on all ranks */
    double weight_scale;
    double value_scale;
} qw_level_layout;

/* Places within a record, which begins with the count. */
enum { QW_LEVEL_WEIGHT_AT = 1 };

QW_INLINE int32_t qw_level_value_at(int32_t target) {
    return QW_LEVEL_WEIGHT_AT + 2 * (1 + target);
}

/* Where a record begins among those of its column. */
QW_INLINE int64_t qw_level_record(const qw_level_layout *layout, int32_t level, int32_t fold) {
    const int32_t length = layout->n_targets ? qw_level_value_at(layout->n_targets) : 1;
    return ((int64_t)level * layout->n_folds + fold) * length;
}

/* Where a column of encoded rows gets its codes. With neither a column nor a feature it is padding.
 */
typedef struct qw_column_source {
    int32_t column;  /* that it copies, or -1 */
    int32_t feature; /* whose bins it holds or looks up, or -1 */
    int64_t table;   /* where its code for each of those bins begins, or -1 */
    bool has_folds;  /* a table for each fold follows that one */
} qw_column_source;

#endif
