/* Bounds the gains of a sweep's candidates with vector arithmetic, so that few are worked out.
 *
 * No constraint lets a leaf gain more than at its free optimum. So a bound decides what is looked
 * at, never what wins. */
#ifndef QW_BACKEND_CPU_SCREEN_H
#define QW_BACKEND_CPU_SCREEN_H

#include "base/error.h"
#include "math/scan.h"

/* The sweep screened last. Its stops are its positions, but in a small node only those whose bins
 * are not empty. */
typedef struct qw_stops {
    qw_sum *sums;       /* of the near side, in a form of the screen's own */
    int32_t *counts;    /* of the near side, unless hessians are even */
    double *bounds;     /* from `first` on; see qw_stop_bound() */
    int32_t *positions; /* with the sweep's length after the last */
    int32_t first;      /* the stops from here up to `end` leave both sides large enough */
    int32_t end;
} qw_stops;

qw_status qw_stops_create(int32_t n_bins, qw_stops *out, qw_error *err);
void qw_stops_free(qw_stops *stops);

/* What all of a node's sweeps share. Penalties are in the units of the integer sums. */
typedef struct qw_cpu_screen {
    const qw_scan *scan;
    qw_stops *stops;
    double l1;
    double l2;
    double to_gain;
    double sure_bound; /* a candidate that is tried, and has a greater bound, beats the shift */
    int64_t least_h;
    bool has_counts; /* without them, stops are limited only by their hessians */
    bool has_even_h; /* all rows have the same, so `least_h` is the limit on rows too */
    bool has_avx2;
} qw_cpu_screen;

/* No row's hessian is above `max_row_h`, if the rules have a `min_true_count`. */
qw_cpu_screen qw_cpu_screen_begin(const qw_scan *scan, int64_t max_row_h, qw_stops *stops,
                                  bool has_avx2);

/* The greatest bound of a stop, or 0 without one. Infinity if a bin has a negative hessian, and
 * then the stops mean nothing. `first_count` is that of the near side before the first position. */
double qw_cpu_screen_sweep(const qw_cpu_screen *screen, const qw_sweep *sweep, int64_t first_count);

/* Only for a screen that has counts. */
qw_side qw_stop_near(const qw_cpu_screen *screen, int32_t stop);

static inline double qw_stop_bound(const qw_cpu_screen *screen, int32_t stop) {
    return screen->stops->bounds[stop] * screen->to_gain;
}

/* The bound of one candidate, over `to_gain`. Neither side's hessian may be negative. */
static inline double qw_screen_candidate(const qw_cpu_screen *screen, qw_sum near, qw_sum far) {
    const double near_g = QW_MAX(fabs((double)near.g) - screen->l1, 0);
    const double far_g = QW_MAX(fabs((double)far.g) - screen->l1, 0);
    const double near_h = (double)near.h + screen->l2;
    const double far_h = (double)far.h + screen->l2;
    return (near_g * near_g * far_h + far_g * far_g * near_h) / (near_h * far_h);
}

#endif
