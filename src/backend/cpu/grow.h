/* Tree growth on the CPU: one tree at a time, over lists of row numbers. */
#ifndef QW_BACKEND_CPU_GROW_H
#define QW_BACKEND_CPU_GROW_H

#include "backend/grow.h"
#include "math/scan.h"

/* A stretch of the row order. */
typedef struct qw_stretch {
    int32_t first;
    int32_t count;
} qw_stretch;

enum { QW_IN_BAG, QW_OUT_OF_BAG };

/* A group's rows stay in ascending order, which is the order that memory likes. */
typedef struct qw_group_rows {
    qw_stretch parts[2]; /* QW_IN_BAG and QW_OUT_OF_BAG */
} qw_group_rows;

typedef struct qw_category {
    uint64_t key;
    int32_t bin;
} qw_category;

/* What one thread works in. */
typedef struct qw_cpu_scratch {
    qw_sum *cells;           /* one slab's histogram, QW_MAX_CODES for each column */
    qw_category *categories; /* the bins of the largest categorical feature */
    uint32_t *set;
} qw_cpu_scratch;

typedef struct qw_cpu_workspace {
    qw_workspace base;
    bool has_avx2;
    qw_cpu_scratch *scratch; /* for each thread */

    int32_t *rows;       /* group after group */
    int32_t *spare_rows; /* as many again, for routing */
    qw_group_rows *groups;
    size_t groups_capacity;

    char *pieces; /* the items of the parallel loop in hand, whatever their type */
    size_t pieces_capacity;

    int64_t counts[QW_MAX_WAVE_TASKS];
    int64_t all_counts[QW_MAX_WAVE_TASKS];
    qw_split splits[QW_MAX_WAVE_SEARCHES];
    uint32_t *sets;
    size_t sets_capacity;
} qw_cpu_workspace;

/* route.c */
void qw_cpu_list_rows(qw_cpu_workspace *workspace);
qw_status qw_cpu_route(qw_cpu_workspace *workspace, const qw_wave *wave, qw_error *err);

/* histogram.c */
qw_status qw_cpu_build_histograms(qw_cpu_workspace *workspace, const qw_wave *wave, qw_error *err);

/* search.c */
qw_status qw_cpu_search(qw_cpu_workspace *workspace, const qw_wave *wave, qw_error *err);

/* sweep.c and categories.c: a feature's best split, its gain less the shift but not yet weighed. */
qw_split qw_cpu_search_numbers(const qw_scan *scan, int32_t feature);
qw_split qw_cpu_search_categories(const qw_scan *scan, int32_t feature, qw_cpu_scratch *scratch);

#endif
