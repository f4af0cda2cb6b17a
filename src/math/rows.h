/* Where a rank's rows stand: among the rows of all ranks, and in a tree that was just grown. */
#ifndef QW_MATH_ROWS_H
#define QW_MATH_ROWS_H

#include "math/portable.h"

/* From `local` up to the next entry's, item i of this rank is item i - local + global of all. */
typedef struct qw_run_start {
    int64_t local;
    int64_t global;
} qw_run_start;

/* Numbers a rank's rows, or its queries, as one device holding them all would. */
typedef struct qw_run_map {
    const qw_run_start *starts; /* in back-end memory, ascending in both members */
    int32_t n_runs;             /* at least 1 */
} qw_run_map;

QW_INLINE int64_t qw_global_index(qw_run_map map, int64_t local) {
    int32_t low = 0;
    for (int32_t high = map.n_runs - 1; low < high;) {
        const int32_t middle = (low + high + 1) / 2;
        if (map.starts[middle].local <= local)
            low = middle;
        else
            high = middle - 1;
    }
    return local - map.starts[low].local + map.starts[low].global;
}

/* While a tree grows, each row holds the number of its group. A split gives one child's rows a new
 * group and leaves the other's in their parent's. The top bit marks a row that is out of the bag.
 */
#define QW_OUT_OF_BAG_16 0x8000U
#define QW_OUT_OF_BAG_32 0x80000000U

typedef struct qw_row_groups {
    void *numbers; /* uint32_t if wide, else uint16_t */
    bool is_wide;
} qw_row_groups;

QW_INLINE int32_t qw_row_group(qw_row_groups groups, int64_t row) {
    if (groups.is_wide) return (int32_t)(((uint32_t *)groups.numbers)[row] & ~QW_OUT_OF_BAG_32);
    return (int32_t)(((uint16_t *)groups.numbers)[row] & ~QW_OUT_OF_BAG_16);
}

QW_INLINE bool qw_row_in_bag(qw_row_groups groups, int64_t row) {
    if (groups.is_wide) return !(((uint32_t *)groups.numbers)[row] & QW_OUT_OF_BAG_32);
    return !(((uint16_t *)groups.numbers)[row] & QW_OUT_OF_BAG_16);
}

QW_INLINE void qw_row_set_group(qw_row_groups groups, int64_t row, int32_t group, bool in_bag) {
    if (groups.is_wide)
        ((uint32_t *)groups.numbers)[row] = (uint32_t)group | (in_bag ? 0 : QW_OUT_OF_BAG_32);
    else
        ((uint16_t *)groups.numbers)[row] = (uint16_t)(group | (in_bag ? 0 : QW_OUT_OF_BAG_16));
}

/* Trees that grow together each have their own group numbers. */
enum { QW_MAX_WAVE_TREES = 16 };

/* The leaf of every training row, in or out of the bag. */
typedef struct qw_row_leaves {
    qw_row_groups groups;
    const int32_t *leaf_of_group;
} qw_row_leaves;

QW_INLINE int32_t qw_row_leaf(qw_row_leaves leaves, int64_t row) {
    return leaves.leaf_of_group[qw_row_group(leaves.groups, row)];
}

#endif
