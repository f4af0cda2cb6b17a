/* Where a process's rows stand among those of all the ranks. */
#ifndef QW_DATASET_RUNS_H
#define QW_DATASET_RUNS_H

#include "dataset/dataset.h"

/* Sets the Dataset's cluster, runs and number of global rows, once it has its own number of rows.
 * All ranks call this together, and it fails unless their runs cover each row once. */
qw_status qw_dataset_place_rows(qw_dataset *dataset, const qw_dataset_options *options,
                                qw_error *err);

/* The global number of one of the Dataset's rows, or of the row after its last. */
int64_t qw_dataset_global_row(const qw_dataset *dataset, int64_t row);

/* Turns ascending global rows into the Dataset's own, in place, and returns how many are its own.
 */
int64_t qw_dataset_own_rows(const qw_dataset *dataset, int64_t *rows, int64_t count);

/* Numbers items of which each run of rows holds some, such as queries. An entry gives a run's first
 * row and its count of items; `all` has those of every rank, and is reordered. Each of `own` gets
 * the number of its first item in place of the row. Returns the count of all items. */
int64_t qw_runs_number(qw_row_run *all, int64_t n_all, qw_row_run *own, int32_t n_own);

#endif
