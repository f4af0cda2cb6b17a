/* Choosing k items of n: LightGBM's draws, but for those that would favour some items. */
#ifndef QW_BASE_PICK_H
#define QW_BASE_PICK_H

#include "base/error.h"
#include "math/random.h"

/* Writes k of 0 to n - 1 in ascending order; 0 <= k <= n, and k is below 2^31. */
qw_status qw_pick(qw_lcg *lcg, int64_t n, int64_t k, int64_t *out, qw_error *err);

/* The same, for a generator that picks from the same items again and again. */
qw_status qw_pick_often(qw_lcg *lcg, int64_t n, int64_t k, int64_t *out, qw_error *err);

#endif
