/* SHAP interaction values, on both devices, by the traversals of math/shap.h and in its notation.
 *
 * For two columns i and j on its path, a leaf adds to cell (i, j) and to cell (j, i)
 *
 *     v / 2 * integral from 0 to 1 of  c(t) g_i(t) g_j(t) dt.
 *
 * Along an edge on column i, the product of the two g changes by g_j times the change of g_i. Both
 * edges below a node are on one column and have the same path above. So once its subtrees are
 * summed, a node pairs what its column is credited with the g of each other column above it, its
 * partners. A tree costs leaves x depth^2 / 2. The diagonal is what remains of the SHAP values. */
#ifndef QW_MATH_INTERACTIONS_H
#define QW_MATH_INTERACTIONS_H

#include "math/shap.h"

/* The doubles of a level: c and g at its edge, then what its left child has left for the right. */
enum {
    QW_PAIR_G = QW_SHAP_POINTS,
    QW_PAIR_SUM = 2 * QW_SHAP_POINTS,
    QW_PAIR_CREDIT = 3 * QW_SHAP_POINTS,
    QW_PAIR_FRAME = 4 * QW_SHAP_POINTS,
};

/* How many of a traversal's partners this stop takes. */
QW_INLINE int32_t qw_stop_partners(const qw_stop *stop) {
    return stop->is_right && stop->kind != QW_STOP_ENTER ? stop->n_columns - 1 : 0;
}

/* `sum` is v c over the leaves below the stop's edge. */
QW_SPECIALISED void qw_pair_close(const qw_stop *stop, const double *change, const double *sum,
                                  const qw_partner *partners, const qw_shap_row *row) {
    const int64_t stride = row->stride;
    double *const above = row->frames + (int64_t)(stop->level - 1) * QW_PAIR_FRAME * stride;
    double credit[QW_SHAP_POINTS];
    double total[QW_SHAP_POINTS];
    QW_EACH_LANE
    for (int32_t q = 0; q < QW_SHAP_POINTS; q++) credit[q] = change[q] * sum[q];
    if (!stop->is_right) {
        QW_EACH_LANE
        for (int32_t q = 0; q < QW_SHAP_POINTS; q++) above[(QW_PAIR_SUM + q) * stride] = sum[q];
        QW_EACH_LANE
        for (int32_t q = 0; q < QW_SHAP_POINTS; q++)
            above[(QW_PAIR_CREDIT + q) * stride] = credit[q];
        return;
    }
    QW_EACH_LANE
    for (int32_t q = 0; q < QW_SHAP_POINTS; q++) {
        credit[q] += above[(QW_PAIR_CREDIT + q) * stride];
        total[q] = above[(QW_PAIR_SUM + q) * stride] + sum[q];
    }
    QW_EACH_LANE
    for (int32_t q = 0; q < QW_SHAP_POINTS; q++) above[(QW_PAIR_SUM + q) * stride] = total[q];
    row->values[stop->input * stride] += (credit[0] + credit[2]) + (credit[1] + credit[3]);
    for (int32_t i = 0; i < stop->n_columns - 1; i++) {
        const qw_partner partner = partners[i];
        const double *from =
            row->frames + ((int64_t)partner.level * QW_PAIR_FRAME + QW_PAIR_G) * stride;
        double g[QW_SHAP_POINTS];
        QW_EACH_LANE
        for (int32_t q = 0; q < QW_SHAP_POINTS; q++) g[q] = from[q * stride];
        row->values[partner.value * stride] += qw_shap_dot(credit, g);
    }
}

/* The row's frames are QW_PAIR_FRAME long. `kind` is the stop's. */
QW_SPECIALISED void qw_pair_visit(const qw_stop *stop, const qw_factors *factors,
                                  const uint32_t *sets, const qw_shap_row *row,
                                  const qw_partner *partners, int32_t kind) {
    const int64_t stride = row->stride;
    double *const frame = row->frames + (int64_t)stop->level * QW_PAIR_FRAME * stride;
    const int32_t standing = kind == QW_STOP_LEAVE ? row->standings[stop->level * stride]
                                                   : qw_shap_standing(stop, sets, row);
    double c[QW_SHAP_POINTS];
    QW_EACH_LANE
    for (int32_t q = 0; q < QW_SHAP_POINTS; q++) {
        if (kind == QW_STOP_LEAVE)
            c[q] = frame[(QW_PAIR_SUM + q) * stride];
        else
            c[q] = frame[(q - QW_PAIR_FRAME) * stride] * factors->growth[standing][q];
        if (kind == QW_STOP_LEAF) c[q] *= stop->value;
    }
    if (kind != QW_STOP_ENTER) {
        qw_pair_close(stop, factors->credit[standing], c, partners, row);
        return;
    }
    double g[QW_SHAP_POINTS];
    QW_EACH_LANE
    for (int32_t q = 0; q < QW_SHAP_POINTS; q++) g[q] = factors->g[standing / QW_STILL_ON_PATH][q];
    QW_EACH_LANE
    for (int32_t q = 0; q < QW_SHAP_POINTS; q++) frame[q * stride] = c[q];
    QW_EACH_LANE
    for (int32_t q = 0; q < QW_SHAP_POINTS; q++) frame[(QW_PAIR_G + q) * stride] = g[q];
    row->standings[stop->level * stride] = (uint8_t)standing;
}

/* A class's matrix for one row, with `side` rows and columns. */
typedef struct qw_pair_matrix {
    double *cells;
    int64_t side;
    const int32_t *columns; /* of the inputs */
    int32_t n_inputs;
} qw_pair_matrix;

/* Puts one of a row's values into a matrix of zeros. */
QW_INLINE void qw_pair_write(const qw_pair_matrix *matrix, const qw_pair *pairs, int64_t index,
                             double value) {
    if (index < matrix->n_inputs) {
        matrix->cells[matrix->columns[index] * (matrix->side + 1)] = value;
        return;
    }
    const qw_pair pair = pairs[index - matrix->n_inputs];
    matrix->cells[pair.first * matrix->side + pair.second] = value / 2;
    matrix->cells[pair.second * matrix->side + pair.first] = value / 2;
}

/* Once all are written, takes an input's interactions off its SHAP value. */
QW_INLINE void qw_pair_finish(const qw_pair_matrix *matrix, int32_t input) {
    double *line = matrix->cells + matrix->columns[input] * matrix->side;
    double sum = 0;
    for (int32_t i = 0; i < matrix->n_inputs; i++) sum += i == input ? 0 : line[matrix->columns[i]];
    line[matrix->columns[input]] -= sum;
}

#endif
