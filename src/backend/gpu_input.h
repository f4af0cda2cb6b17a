/* Tables that lie on a GPU: checking them there, and reading a CSC matrix through a window, which
 * is some consecutive rows as CSR. */
#ifndef QW_BACKEND_GPU_INPUT_H
#define QW_BACKEND_GPU_INPUT_H

#include "backend/backend.h"
#include "input/table.h"

/* Makes the back end of the table's GPU wait for the table's stream. If the table is sparse, also
 * checks its offsets and indices there, and for CSR sets max_entries. */
qw_status qw_source_check_on_gpu(qw_source *source, const qw_table *table, qw_backend *backend,
                                 qw_error *err);

/* qw_source_close() for a source that may be a window, or hold a copy on a GPU. */
void qw_source_free_window(qw_source *source);

/* Both take a source that `is_by_column` and was checked, and make one with memory of its own,
 * which is released before the back end is freed, also after a failure. */

/* At least one row from `first_row` on, and as many as take a fair share of the card's memory. */
qw_status qw_window_open(qw_source *window, const qw_source *columns, int64_t first_row,
                         qw_backend *backend, qw_error *err);

/* All the rows, in place of the source. */
qw_status qw_window_open_all(qw_source *source, qw_backend *backend, qw_error *err);

#endif
