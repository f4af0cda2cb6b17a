/* Reading a CSC matrix that lies on a GPU: some consecutive rows at a time become CSR there. */
#ifndef QW_BACKEND_GPU_INPUT_H
#define QW_BACKEND_GPU_INPUT_H

#include "input/table.h"

/* Both take a source that `is_by_column` and was checked, and make one with memory of its own,
 * which is closed before the back end is freed, also after a failure. */

/* At least one row from `first_row` on, and as many as take a fair share of the card's memory. */
qw_status qw_window_open(qw_source *window, const qw_source *columns, int64_t first_row,
                         qw_backend *backend, qw_error *err);

/* All the rows, in place of the source. */
qw_status qw_window_open_all(qw_source *source, qw_backend *backend, qw_error *err);

#endif
