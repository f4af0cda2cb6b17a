/* Histograms of small data, from a table of the cells that each row adds to.
 *
 * A row is then one addition for each of the table's columns, however its feature is stored, and
 * nothing is gathered first. Features whose bins come in few combinations share a column, which has
 * a cell for each combination. Threads divide the features and not the rows, so they have nothing
 * to merge, and each goes on to search the cells that it has summed, before it helps the others. */
#ifndef QW_BACKEND_CPU_STRIPS_H
#define QW_BACKEND_CPU_STRIPS_H

#include "backend/cpu/grow.h"

enum {
    QW_MAX_STRIP_FEATURES = 128, /* in all strips together */
    QW_MAX_STRIP_WIDTH = 12,     /* columns of 256 cells that fit the first-level cache */
    QW_MAX_COMBINATIONS = 256,
};

typedef struct qw_strip_column {
    int32_t *members;       /* features */
    uint16_t *combinations; /* with several members: for each, a cell of each member */
    int32_t n_members;
    int32_t first_cell; /* its feature's; combinations come after the histogram's last cell */
    int32_t n_cells;
} qw_strip_column;

/* Some columns, row after row. */
typedef struct qw_cpu_strip {
    uint16_t *entries;
    qw_strip_column *columns;
    int32_t width;
    bool has_combinations;
} qw_cpu_strip;

/* One thread's features. */
typedef struct qw_strip_range {
    qw_cpu_strip *strips;
    int32_t n_strips;
} qw_strip_range;

struct qw_strip_table {
    uint16_t *entries;
    qw_sum **rooms; /* for each thread: a histogram, and then the combinations of a strip */
    int32_t n_rooms;
    int32_t n_ranges;
    bool serves_every_tree;               /* or else only those that use most of the features */
    int32_t costs[QW_MAX_STRIP_FEATURES]; /* of each feature, to a usual node */
    /* In each of these, a range has the places of its features. */
    int32_t members[QW_MAX_STRIP_FEATURES];
    uint16_t combinations[QW_MAX_STRIP_FEATURES * QW_MAX_COMBINATIONS];
    qw_strip_column columns[QW_MAX_STRIP_FEATURES];
    qw_cpu_strip strips[QW_MAX_STRIP_FEATURES];
    qw_strip_range ranges[QW_MAX_STRIP_FEATURES];
};

/* strip_table.c: leaves the workspace's `strips` NULL if they do not pay. */
qw_status qw_cpu_make_strips(qw_cpu_workspace *workspace, qw_error *err);
void qw_cpu_free_strips(qw_strip_table *table);

/* Cuts a list of features into at most a run for each thread, of about equal cost, and returns how
 * many. `starts` gets their first places in the list, and then its end. */
int32_t qw_cpu_cut_features(const qw_strip_table *table, const int32_t *features, int32_t count,
                            int32_t *starts);

/* strips.c */
void qw_cpu_sum_strips(qw_cpu_workspace *workspace, const qw_wave *wave);

/* Threads that outnumber the runs of features take turns at each one's nodes. */
static inline int32_t qw_strip_sharers(const qw_strip_table *table, int32_t n_runs) {
    return table->n_rooms / n_runs;
}

#endif
