/* The two costly parts of building a Dataset: finding bins from a sample, and encoding rows.
 *
 * A back end reads the sources that lie in its own memory, and a GPU also reads those on the host
 * that are not sparse. Lists of rows are in host memory. */
#ifndef QW_BACKEND_BIN_H
#define QW_BACKEND_BIN_H

#include "backend/backend.h"
#include "input/table.h"
#include "math/encode.h"
#include "math/forced.h"
#include "steps/input.h"

/* ---- Finding bins --------------------------------------------------------------------------- */

typedef struct qw_sample_part {
    const qw_source *source;
    qw_row_block rows;
} qw_sample_part;

/* Rows in no particular order. A sample that is sparse or on a GPU has one part; if it is sparse
 * and on the host, that is the whole of a source without repeats. */
typedef struct qw_sample {
    const qw_sample_part *parts;
    int64_t n_parts;
    int32_t n_rows;
    int32_t n_columns;
} qw_sample;

typedef enum qw_survey_wish {
    QW_WANT_NOTHING,
    QW_WANT_BOUNDS, /* from qw_find_bins() */
    QW_WANT_KEYS,   /* the sorted sample of a column with few distinct values, such as categories */
} qw_survey_wish;

typedef struct qw_survey_column {
    qw_survey_wish wish;
    qw_bound_rule rule;
    qw_forced_bounds forced; /* in host memory */
} qw_survey_column;

/* The callbacks get host memory that lasts for the call, and may run on several threads at once. */
typedef struct qw_survey {
    const qw_sample *sample;
    const qw_survey_column *columns;
    qw_status (*take_bounds)(void *context, int32_t column, const qw_bin_summary *summary,
                             const double *bounds, qw_error *err);
    qw_status (*take_keys)(void *context, int32_t column, const qw_sorted *sorted, qw_error *err);
    void *context;
} qw_survey;

#define QW_SURVEY_STAGE "Finding bins"

/* ---- Encoding ------------------------------------------------------------------------------- */

/* The sparse cells of some consecutive rows, in the memory of `backend`. */
typedef struct qw_spill {
    qw_backend *backend;
    int64_t first_row;
    int64_t n_rows;
    int64_t n_cells;
    int64_t *counts; /* for each row */
    int32_t *cells;
} qw_spill;

/* All zeros is an empty list. */
typedef struct qw_spills {
    qw_spill *items;
    size_t count;
    size_t capacity;
} qw_spills;

/* Takes over the spill's memory, even if it fails. A spill without cells is only freed. */
qw_status qw_spills_add(qw_spills *spills, qw_spill spill, qw_error *err);

/* Frees all but the first `count`. With none left, the list holds no memory. */
void qw_spills_cut(qw_spills *spills, size_t count);

/* Host rows that pass through a GPU are looked at there, which spares the host a pass over them. */
typedef struct qw_code_watch {
    int32_t *columns; /* the categorical ones, ascending */
    int32_t n_columns;
    int64_t n_sound_rows; /* so far, of those that were seen to hold only codes there */
} qw_code_watch;

typedef struct qw_encoding {
    const qw_code_book *book;
    const qw_source *source;
    qw_row_block rows;
    qw_code_target target;
    qw_spills *spills; /* gains those of these rows, numbered as the target's, in any order */
    qw_code_watch *watch;
} qw_encoding;

typedef struct qw_bin_ops {
    qw_status (*survey)(qw_backend *backend, const qw_survey *survey, qw_error *err);
    qw_status (*encode)(qw_backend *backend, const qw_encoding *encoding, qw_error *err);
} qw_bin_ops;

/* ---- For work on a GPU ---------------------------------------------------------------------- */

/* How many items one chunk of work should have: at least one, in at most `wanted_bytes` of scratch
 * memory, and less on a card that is nearly full. QUICKWOOD_CHUNK_KB lowers it, for tests. */
int64_t qw_chunk_items(qw_backend *backend, int64_t wanted_bytes, int64_t item_bytes);

/* The same rows, with their list in the back end's memory, from where the caller releases it. */
qw_status qw_rows_upload(qw_backend *backend, qw_row_block rows, qw_row_block *out, qw_error *err);

/* Allocates and fills `rows->starts`, leaving each row room for its values and `n_extra` more. The
 * caller releases it, even on failure. */
qw_status qw_rows_measure(qw_backend *backend, qw_csr_rows *rows, int32_t n_extra, int64_t *total,
                          qw_error *err);

#endif
