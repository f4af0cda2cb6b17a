/* Checking the caller's tables and arrays, and reading any kind of table as numbers.
 *
 * A missing value is read as NaN, and a level as its position in the schema's list, or NaN if it is
 * not there. A time is read as seconds.
 *
 * The files of this folder:
 *
 *   table         the checks, and dense tables
 *   sparse        CSR and CSC matrices
 *   frame         tables whose columns each have a type of their own
 *   arrow         Arrow record batches, as frames
 *   column_items  the items of one column of a frame
 *   schema        the names and levels of a Dataset's columns
 *   match         the matcher between a schema and a table, of which these are parts:
 *   match_names     which column holds each feature
 *   match_values    how a column is read as its feature
 *   match_levels    finding a level by its value
 *   match_sparse.c  the same for sparse matrices
 *   text_column   whether a column of strings holds categories or numbers
 *   levels        one column's levels, and finding a value among them
 *   normal_form   the spelling in which levels are compared when no exact one is found
 *   loose_form    the spelling in which a later value is compared when that fails too
 */
#ifndef QW_INPUT_TABLE_H
#define QW_INPUT_TABLE_H

#include "base/pool.h"
#include "input/schema.h"
#include "math/values.h"

/* Keeps sums of row counts, and sizes in bytes, far from overflowing. */
#define QW_MAX_ROWS ((int64_t)1 << 44)

/* A table that was checked. Reading does not change it, so many threads may read at once. */
typedef struct qw_source {
    int64_t n_rows;
    int32_t n_columns;
    int32_t max_entries; /* the room that qw_source_entries() needs */
    bool is_sparse;
    bool is_narrow; /* float32 holds every value that is read */
    qw_place place;
    qw_matrix matrix;                  /* dense tables; otherwise its `values` is NULL */
    qw_csr csr;                        /* sparse tables; CSC is turned into this when opened */
    struct qw_matched_column *columns; /* tables that are read column by column, or NULL */
    void *own_rows;                    /* what `csr` points into, if the rows were written again */
    void *gpu_copy;                    /* the same for a matched table on a GPU */

    /* For sparse tables on a GPU. */
    bool is_by_column;         /* `csr` is still CSC, and is read through backend/gpu_input.h */
    int64_t n_values;          /* in its lines, once they have been checked */
    int64_t first_row;         /* of a window: `csr` has the rows from this one up to `n_rows` */
    struct qw_backend *holder; /* of a window's memory */
} qw_source;

/* Checks what can be checked without reading the values: kind, shape, types, pointers. */
qw_status qw_table_check(const qw_table *table, qw_error *err);

/* Checks the type, length and pointer. `what` names the array in the message. */
qw_status qw_array_check(const qw_array *array, const char *what, qw_error *err);

/* Checks the whole table, and opens it as the numbers that it holds; input/match.h has the way for
 * the caller's tables. Its memory is borrowed until it is closed. `pool` may be NULL. A dense table
 * costs no allocation.
 *
 * Of a table on a GPU only `matrix` or `csr` may be used, by kernels, and a sparse one must also
 * pass qw_source_check_on_gpu(). */
qw_status qw_source_open(qw_source *source, const qw_table *table, qw_pool *pool, qw_error *err);

/* Sets max_entries from the most values that a sparse row stores, unless those are too many. */
qw_status qw_source_set_longest(qw_source *source, int64_t longest, qw_error *err);

/* Accepts a source that is all zeros, or whose opening failed. */
void qw_source_close(qw_source *source);

/* One column's values, `stride` items apart. Not for sparse tables. */
void qw_source_column(const qw_source *source, int32_t column, qw_row_block rows, double *out,
                      int64_t stride);

/* A row's values by ascending column, each column once; those left out are 0. Returns how many.
 * Any kind of table, but quick only for sparse ones. */
int32_t qw_source_entries(const qw_source *source, int64_t row, qw_entry *out);

/* Whether it is a matrix whose rows lie closer together in memory than its columns do. */
bool qw_source_is_row_major(const qw_source *source);

typedef struct qw_packing {
    int32_t first_column;
    int32_t n_columns;
    int32_t dtype; /* float64; float32 if the source is narrow; or qw_source_packed_type() */
} qw_packing;

/* The type in which rows are packed quickest without loss. */
int32_t qw_source_packed_type(const qw_source *source);

/* Copies some columns of the rows, row after row, on their way to a GPU. Not for sparse tables. */
void qw_source_pack(const qw_source *source, qw_row_block rows, qw_packing packing, void *to);

#endif
