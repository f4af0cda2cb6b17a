#include "train/solve.h"

#include <float.h>

#include "math/portable.h"

typedef struct matrix {
    double *items;
    int32_t n;
} matrix;

static double *at(matrix a, int32_t row, int32_t column) {
    return &a.items[(size_t)row * (size_t)(a.n + 1) + (size_t)column];
}

static void swap(double *a, double *b) {
    const double held = *a;
    *a = *b;
    *b = held;
}

/* Moves the largest of what is left to (step, step), and returns its size. */
static double pivot(matrix a, int32_t step, int32_t *order) {
    int32_t best_row = step;
    int32_t best_column = step;
    double largest = fabs(*at(a, step, step));
    for (int32_t column = step; column < a.n; column++) {
        for (int32_t row = step; row < a.n; row++) {
            if (!(fabs(*at(a, row, column)) > largest)) continue;
            largest = fabs(*at(a, row, column));
            best_row = row;
            best_column = column;
        }
    }
    for (int32_t i = 0; i <= a.n; i++) swap(at(a, step, i), at(a, best_row, i));
    for (int32_t i = 0; i < a.n; i++) swap(at(a, i, step), at(a, i, best_column));
    const int32_t held = order[step];
    order[step] = order[best_column];
    order[best_column] = held;
    return largest;
}

/* Returns the rank: a pivot within rounding of the largest one's size is noise. */
static int32_t eliminate(matrix a, int32_t *order) {
    double largest = 0;
    for (int32_t step = 0; step < a.n; step++) {
        const double size = pivot(a, step, order);
        largest = QW_MAX(largest, size);
        if (!(size > largest * DBL_EPSILON * a.n)) return step;
        for (int32_t row = step + 1; row < a.n; row++) {
            const double factor = *at(a, row, step) / *at(a, step, step);
            for (int32_t i = step + 1; i <= a.n; i++) *at(a, row, i) -= factor * *at(a, step, i);
        }
    }
    return a.n;
}

void qw_solve(double *system, int32_t n, int32_t *order, double *x) {
    const matrix a = {system, n};
    for (int32_t i = 0; i < n; i++) {
        order[i] = i;
        x[i] = 0;
    }
    const int32_t rank = eliminate(a, order);
    for (int32_t row = rank - 1; row >= 0; row--) {
        double rest = *at(a, row, n);
        for (int32_t i = row + 1; i < rank; i++) rest -= *at(a, row, i) * x[order[i]];
        x[order[row]] = rest / *at(a, row, row);
    }
}
