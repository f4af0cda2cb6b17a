/* Tree growth on the CPU: one tree at a time, over lists of row numbers.
 *
 *   grow.c       the workspace, and the back end's calls
 *   list.c       the row order that a tree starts from, and the group numbers that it ends with
 *   columns.c    the data again by column; pack.c, the columns that one tree uses
 *   route.c      dividing a group's rows
 *   histogram.c  histograms from slabs, with block.c; sparse.c, from the sparse store
 *   strips.c     histograms of small data, from the table of strip_table.c
 *   search.c     split search, with screen.c, sweep.c, categories.c and order.c
 *   count.c      a feature's true counts */
#ifndef QW_BACKEND_CPU_GROW_H
#define QW_BACKEND_CPU_GROW_H

#include "backend/cpu/screen.h"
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

enum {
    QW_BLOCK_ROWS = 2048,
    QW_LOOK_AHEAD_ROWS = 64,
    QW_WORD_COLUMNS = 4,
    QW_SLAB_WORDS = QW_SLAB_COLUMNS / QW_WORD_COLUMNS
};

/* A sum as one vector, so that adding to a cell is a single load, addition and store. */
typedef uint64_t qw_sum_vector __attribute__((vector_size(16), may_alias));

/* An integer of size under 2^51, added to the bits of this number, reads as a double that much
 * larger. That stands in for the conversions that AVX2 lacks. */
#define QW_MAGIC 0x1.8p52
#define QW_MAGIC_BITS INT64_C(0x4338000000000000)

/* Rows that will be gathered next and have not been prefetched. */
typedef struct qw_next_rows {
    const int32_t *rows;
    const int32_t *end;
    const uint8_t *codes; /* of the slab */
    int64_t width;
    const qw_gradient *gradients;
} qw_next_rows;

/* One slab of some rows, gathered. The padding keeps the words' arrays in different cache sets. */
typedef struct qw_gathered_rows {
    qw_sum_vector sums[QW_BLOCK_ROWS];
    uint32_t words[QW_SLAB_WORDS][QW_BLOCK_ROWS + 16];
    qw_sum_vector total;
    int32_t n_rows;
    qw_next_rows next;
} qw_gathered_rows;

/* Where the four columns of a word are summed. */
typedef struct qw_word_cells {
    qw_sum_vector *columns[QW_WORD_COLUMNS];
    uint32_t n_codes[QW_WORD_COLUMNS];
} qw_word_cells;

/* What one thread works in. */
typedef struct qw_cpu_scratch {
    qw_gathered_rows *block;
    qw_sum *cells;           /* one slab's histogram, QW_MAX_CODES for each column */
    qw_category *categories; /* twice the bins of the largest categorical feature */
    qw_sum *counts;          /* for each bin of the largest feature */
    uint8_t *routes;         /* as many, and at least QW_MAX_CODES */
    uint32_t *set;
    qw_stops stops;
    bool has_avx2;
} qw_cpu_scratch;

/* The columns that the tree in hand uses, as slabs of their own. */
typedef struct qw_packed_columns {
    int32_t n_columns; /* 0 if the tree reads the Dataset's slabs */
    int32_t capacity;  /* in columns */
    uint8_t *codes;
    qw_code_range *ranges;
    int32_t *sources;
} qw_packed_columns;

/* The data again, by column. */
typedef struct qw_by_column {
    uint8_t *codes;      /* column after column; NULL if the copy does not pay */
    uint16_t **wide;     /* for each feature: its rows' bins, if they need two bytes; or NULL */
    uint16_t *wide_bins; /* which those point into */
    int64_t *starts; /* in `rows`, for each cell and one more; NULL if there is no sparse store */
    int32_t *rows;   /* of the sparse store, cell after cell */
    uint8_t *marks;  /* for each row; zero except during routing */
} qw_by_column;

typedef struct qw_strip_table qw_strip_table;

typedef struct qw_cpu_workspace {
    qw_workspace base;
    bool is_plain; /* as the reference for tests: no strips, and every candidate is tried */
    qw_packed_columns packed;
    qw_by_column by_column;
    qw_strip_table *strips;      /* or NULL */
    bool sums_strips;            /* for the tree in hand; or else the slabs */
    qw_cpu_scratch *scratch;     /* for each thread */
    uint8_t lane_orders[256][8]; /* for routing 8 rows at once */

    int32_t *rows;       /* group after group, and then QW_LOOK_AHEAD_ROWS zeros */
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
    double *tops; /* for each search and feature searched: no split on it gains more */
    size_t tops_capacity;
} qw_cpu_workspace;

/* list.c */
void qw_cpu_list_rows(qw_cpu_workspace *workspace);
void qw_cpu_number_rows(qw_workspace *base, const qw_wave *wave);

/* Only routing and counting by the index of the sparse store read group numbers as a tree grows. */
static inline bool qw_cpu_keeps_numbers(const qw_cpu_workspace *workspace) {
    return workspace->by_column.marks != NULL;
}

/* route.c */
void qw_cpu_list_lane_orders(qw_cpu_workspace *workspace);
qw_status qw_cpu_route(qw_cpu_workspace *workspace, const qw_wave *wave, qw_error *err);

/* columns.c */
qw_status qw_cpu_copy_columns(qw_cpu_workspace *workspace, qw_error *err);
qw_status qw_cpu_index_sparse(qw_cpu_workspace *workspace, qw_error *err);
void qw_cpu_free_columns(qw_by_column *columns);

/* pack.c */
qw_status qw_cpu_pack_columns(qw_cpu_workspace *workspace, qw_error *err);
void qw_cpu_free_packed(qw_packed_columns *packed);

/* histogram.c and sparse.c, which needs the histograms zeroed. */
void qw_cpu_add_sparse(qw_cpu_workspace *workspace, const qw_wave *wave, const qw_layer *layer);
qw_status qw_cpu_build_histograms(qw_cpu_workspace *workspace, const qw_wave *wave, qw_error *err);

/* count.c: the group's rows in the bag, for each bin of a feature. */
void qw_cpu_count_bins(const qw_cpu_workspace *workspace, int32_t group, int32_t index,
                       qw_sum *counts);

/* order.c: the first and last `n_ends` of the result are as qw_category_precedes() has them. Bins
 * must come in ascending order. `items` has room for as many again, and holds the result. */
const qw_category *qw_cpu_order_categories(qw_category *items, int32_t count, int32_t n_ends,
                                           bool has_avx2);

/* block.c */
void qw_cpu_add_word(qw_gathered_rows *block, int32_t word, const qw_word_cells *to);

/* search.c */
qw_status qw_cpu_search(qw_cpu_workspace *workspace, const qw_wave *wave, qw_error *err);

/* sweep.c and categories.c: a feature's best split, its gain less the shift but not yet weighed. */
qw_split qw_cpu_search_numbers(const qw_scan *scan, int32_t feature, const qw_cpu_screen *screen);
qw_split qw_cpu_search_categories(const qw_scan *scan, int32_t index, qw_cpu_scratch *scratch);

typedef struct qw_feature_bound {
    double gain;    /* that no split exceeds, less the shift; -infinity if there is none */
    bool has_split; /* for certain */
} qw_feature_bound;

qw_feature_bound qw_cpu_bound_numbers(const qw_cpu_screen *screen, int32_t feature);

/* Whether qw_cpu_search_numbers() would find a split, which is seldom far to seek. */
bool qw_cpu_has_split(const qw_scan *scan, int32_t feature);

/* True only if a numerical feature has too few rows outside its most frequent bin to split. */
bool qw_cpu_is_too_rare(const qw_scan *scan, const qw_feature *feature);

static inline qw_sum qw_row_sum(const qw_growing_tree *tree, bool counts_rows, int32_t row) {
    if (counts_rows) return (qw_sum){0, 1};
    return qw_gradient_scale(&tree->scales, tree->gradients[row]);
}

/* Row r's code is codes[r * stride]. */
typedef struct qw_byte_column {
    const uint8_t *codes;
    int64_t stride;
} qw_byte_column;

static inline qw_byte_column qw_slab_column(const qw_bins *bins, int32_t column,
                                            int64_t first_row) {
    return (qw_byte_column){bins->codes +
                                qw_code_offset(bins->n_rows, bins->n_columns, column, first_row),
                            qw_slab_width(bins->n_columns, column / QW_SLAB_COLUMNS)};
}

/* From the copy by column, if there is one. */
static inline qw_byte_column qw_routed_column(const qw_cpu_workspace *workspace, int32_t column) {
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    const uint8_t *codes = workspace->by_column.codes;
    return codes ? (qw_byte_column){codes + column * bins->n_rows, 1}
                 : qw_slab_column(bins, column, 0);
}

/* Where a row's entries in the sparse store reach `cell`. */
static inline const int32_t *qw_first_sparse_cell(const qw_bins *bins, int32_t row, int32_t cell) {
    const int32_t *cells = bins->sparse_cells + bins->sparse_offsets[row];
    if (cell == 0) return cells;
    for (int64_t count = bins->sparse_offsets[row + 1] - bins->sparse_offsets[row]; count > 0;) {
        const int64_t half = count / 2;
        cells += (count - half) & -(int64_t)(cells[half] < cell);
        count = half;
    }
    return cells;
}

#endif
