/* Rows for the tests of Datasets, as tables of several kinds. */
#ifndef QW_TESTS_DATASETS_H
#define QW_TESTS_DATASETS_H

#include "backend/backend.h"

enum { SET_ROWS = 2400, SET_COLUMNS = 84 };

/* Under these the rows need every kind of storage. */
#define SET_PARAMS                                                                   \
    "max_bin=4000 min_data_in_bin=1 feature_pre_filter=false categorical_feature=2 " \
    "bin_construct_sample_cnt=2200 linear_tree=true verbosity=-1 num_threads=2 "

double set_value(int64_t row, int32_t column);
float set_label(int64_t row);

/* These borrow memory that lasts. The sparse rows are out of order, and have repeats. */
qw_table set_dense(int64_t first_row, int64_t n_rows);
qw_table set_sparse(int64_t first_row, int64_t n_rows);

/* A copy on the back end's GPU, for set_free_on_gpu(). */
qw_table set_on_gpu(qw_backend *backend, qw_table table);
void set_free_on_gpu(qw_backend *backend, qw_table table);

/* With SET_PARAMS, whose keys `params` must not repeat. */
qw_status set_create(const qw_table *tables, int64_t n_tables, const char *params, qw_dataset **out,
                     qw_error *err);

/* Fails unless both have the same saved form. */
qw_status set_compare(const qw_dataset *a, const qw_dataset *b, bool with_rows, qw_error *err);

/* All the rows, built on the CPU from one dense table. It is borrowed. */
const qw_dataset *set_expected(void);

#endif
