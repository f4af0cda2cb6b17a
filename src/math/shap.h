/* Path-dependent SHAP values by quadrature, on both devices.
 *
 * Take a leaf of value v. For each column j on its path let z_j be the share of the training rows
 * that j's splits let through, and o_j be 1 if they all let this row through, else 0. With
 * f_j(t) = z_j (1 - t) + o_j t, the leaf adds to column i's SHAP value
 *
 *     v * integral from 0 to 1 of  c(t) g_i(t) dt,   c = product of all f_j,  g_i = (o_i - z_i) /
 * f_i.
 *
 * The integrand is a polynomial, so Gauss-Legendre quadrature gives it exactly from half as many
 * points as the path has columns. Along an edge of the tree only one column's f and g change. So a
 * depth-first traversal carries c down, keeps the running sum of v c over the leaves passed, and
 * credits each edge's column with its change of g times what that sum gained below the edge. A tree
 * costs leaves x depth / 2, where the recursive algorithm costs leaves x depth^2 with divisions.
 *
 * The traversal is the same for every row. A row only picks, at each stop, one of three sets of
 * factors that are worked out once for many rows. */
#ifndef QW_MATH_SHAP_H
#define QW_MATH_SHAP_H

#include "math/forest.h"

enum {
    QW_SHAP_POINTS = 4,                 /* of the quadrature, in one traversal */
    QW_SHAP_FRAME = QW_SHAP_POINTS + 1, /* doubles for each level: c, then the credit so far */
};

typedef enum qw_stop_kind { QW_STOP_ENTER, QW_STOP_LEAF, QW_STOP_LEAVE } qw_stop_kind;

/* How a row stands to a column's splits, down to and including an edge. */
enum { QW_LEFT_EARLIER, QW_LEAVES_HERE, QW_STILL_ON_PATH, QW_N_STANDINGS };

/* A stop of the traversal, at the edge into a node or a leaf. */
typedef struct qw_stop {
    qw_packed_node parent;
    double share;         /* of the parent's training rows that take this edge */
    double earlier_share; /* z of the column, above this edge */
    double value;         /* of a leaf */
    int32_t input;        /* the column, among those that the forest uses */
    int32_t level;        /* 1 for the root's children */
    int32_t earlier;      /* the level of the last edge above on the same column, or 0 */
    int32_t position;  /* of the column among the path's, in the order in which they first came */
    int32_t n_columns; /* on the path, down to and including this edge */
    uint8_t kind;      /* a qw_stop_kind */
    bool is_right;
} qw_stop;

typedef struct qw_point {
    double place;
    double weight;
} qw_point;

/* A tree's stops are passed once for every QW_SHAP_POINTS of its points. */
typedef struct qw_shap_path {
    int64_t first_stop;
    int32_t n_stops;
    int32_t first_point;
    int32_t n_points;
    int32_t first_partner;
} qw_shap_path;

/* For math/interactions.h: a column above a node, and two columns of the model that share a path.
 */
typedef struct QW_ALIGNED(8) qw_partner {
    int32_t level; /* of its last edge */
    int32_t value; /* where the pair is among a row's values, which begin with the inputs' own */
} qw_partner;

typedef struct qw_pair {
    int32_t first;
    int32_t second;
} qw_pair;

/* The pointers are into the memory of one back end. */
typedef struct qw_shap_paths {
    const qw_shap_path *paths; /* for each tree */
    const qw_stop *stops;
    const qw_point *points;
    const double *expected; /* for each class */
    int32_t n_levels;       /* the deepest, plus 1 */
    int32_t most_columns;   /* on any path */

    /* For interactions. */
    const qw_partner *partners; /* in the order of the stops */
    const qw_pair *pairs;
    int32_t n_pairs;

    /* For interventional values. */
    int32_t n_mask_words;
    const double *over_binomials;
} qw_shap_paths;

typedef struct qw_factors {
    double growth[QW_N_STANDINGS][QW_SHAP_POINTS]; /* of c */
    double credit[QW_N_STANDINGS][QW_SHAP_POINTS]; /* the change of g, times the weight */
    double g[2][QW_SHAP_POINTS];                   /* off the path, and still on it */
} qw_factors;

/* Works out the factors at point number `q`. Nothing is divided by a share, which may be 0. */
QW_INLINE void qw_shap_factors(const qw_stop *stop, qw_point point, int32_t q, qw_factors *out) {
    const double t = point.place;
    const double z = stop->earlier_share * stop->share;
    const double over_f_before = 1 / (stop->earlier_share * (1 - t) + t);
    const double g_before = (1 - stop->earlier_share) * over_f_before;
    const double f = z * (1 - t) + t;
    const double g_off = 1 / (t - 1);
    const double g_on = (1 - z) / f;
    out->g[0][q] = g_off;
    out->g[1][q] = g_on;
    out->growth[QW_LEFT_EARLIER][q] = stop->share;
    out->credit[QW_LEFT_EARLIER][q] = 0;
    out->growth[QW_LEAVES_HERE][q] = z * (1 - t) * over_f_before;
    out->credit[QW_LEAVES_HERE][q] = point.weight * (g_off - g_before);
    out->growth[QW_STILL_ON_PATH][q] = f * over_f_before;
    out->credit[QW_STILL_ON_PATH][q] = point.weight * (g_on - g_before);
}

/* One row's working memory. The items of each array lie `stride` apart. */
typedef struct qw_shap_row {
    qw_row_keys keys;
    double *frames;     /* n_levels x QW_SHAP_FRAME */
    uint8_t *standings; /* n_levels */
    double *values;     /* the SHAP values, for each column that the forest uses */
    int64_t stride;
} qw_shap_row;

/* Sets up level 0, which no traversal changes. */
QW_INLINE void qw_shap_prepare(const qw_shap_row *row) {
    for (int32_t q = 0; q < QW_SHAP_POINTS; q++) row->frames[q * row->stride] = 1;
    row->standings[0] = QW_STILL_ON_PATH;
}

QW_SPECIALISED double qw_shap_dot(const double *a, const double *b) {
    return (a[0] * b[0] + a[2] * b[2]) + (a[1] * b[1] + a[3] * b[3]);
}

QW_SPECIALISED int32_t qw_shap_standing(const qw_stop *stop, const uint32_t *sets,
                                        const qw_shap_row *row) {
    const bool was_on_path = row->standings[stop->earlier * row->stride] == QW_STILL_ON_PATH;
    const bool follows =
        qw_goes_right(stop->parent, sets, row->keys, QW_WALK_ANY) == stop->is_right;
    return was_on_path + (was_on_path & follows);
}

/* `sums` is the running sum at each point, 0 when a traversal starts. `kind` is the stop's. */
QW_SPECIALISED void qw_shap_visit(const qw_stop *stop, const qw_factors *factors,
                                  const uint32_t *sets, const qw_shap_row *row, double *sums,
                                  int32_t kind) {
    const int64_t stride = row->stride;
    double *const frame = row->frames + (int64_t)stop->level * QW_SHAP_FRAME * stride;
    double *const value = &row->values[stop->input * stride];
    if (kind == QW_STOP_LEAVE) {
        const double *credit = factors->credit[row->standings[stop->level * stride]];
        *value += qw_shap_dot(credit, sums) - frame[QW_SHAP_POINTS * stride];
        return;
    }
    const int32_t standing = qw_shap_standing(stop, sets, row);
    double c[QW_SHAP_POINTS];
    QW_EACH_LANE
    for (int32_t q = 0; q < QW_SHAP_POINTS; q++)
        c[q] = frame[(q - QW_SHAP_FRAME) * stride] * factors->growth[standing][q];
    if (kind == QW_STOP_ENTER) {
        const double so_far = qw_shap_dot(factors->credit[standing], sums);
        QW_EACH_LANE
        for (int32_t q = 0; q < QW_SHAP_POINTS; q++) frame[q * stride] = c[q];
        frame[QW_SHAP_POINTS * stride] = so_far;
        row->standings[stop->level * stride] = (uint8_t)standing;
        return;
    }
    QW_EACH_LANE
    for (int32_t q = 0; q < QW_SHAP_POINTS; q++) c[q] *= stop->value;
    const double gained = qw_shap_dot(factors->credit[standing], c);
    QW_EACH_LANE
    for (int32_t q = 0; q < QW_SHAP_POINTS; q++) sums[q] += c[q];
    *value += gained;
}

#endif
