/* Sorting and searching numbers on one thread. */
#ifndef QW_BASE_SORT_H
#define QW_BASE_SORT_H

#include <stddef.h>
#include <stdint.h>

/* Returns `keys` or `spare`, whichever the ascending keys end up in. There are under 2^32. */
uint64_t *qw_sort_keys(uint64_t *keys, uint64_t *spare, size_t count);

/* The place of the first of some ascending items that is not below `value`, or their count. */
int64_t qw_first_at_least(const int32_t *items, int64_t count, int64_t value);
int64_t qw_first_double_at_least(const double *items, int64_t count, double value);

#endif
