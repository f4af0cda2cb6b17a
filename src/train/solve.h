/* Small systems of linear equations. */
#ifndef QW_TRAIN_SOLVE_H
#define QW_TRAIN_SOLVE_H

#include <stdint.h>

/* Solves A x = b by elimination with full pivoting. `system` is n rows of n + 1 numbers, A and then
 * b, and is destroyed; `order` is room for n. Unknowns that A does not determine get 0. */
void qw_solve(double *system, int32_t n, int32_t *order, double *x);

#endif
