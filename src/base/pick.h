/* LightGBM's way of choosing k items of n. */
#ifndef QW_BASE_PICK_H
#define QW_BASE_PICK_H

#include "base/error.h"
#include "math/random.h"

/* Writes k of 0 to n - 1 in ascending order; 0 <= k <= n, and k is below 2^31. */
qw_status qw_pick(qw_lcg *lcg, int64_t n, int64_t k, int64_t *out, qw_error *err);

/* The same, but for the draws that would favour some items, whose bits are mixed first. */
qw_status qw_pick_evenly(qw_lcg *lcg, int64_t n, int64_t k, int64_t *out, qw_error *err);

#endif
