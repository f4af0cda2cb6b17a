/* The columns of a table in memory that `weight_column` and `group_column` name. As in a file, they
 * stay among the Dataset's columns, and training ignores them. */
#ifndef QW_DATASET_BUILD_ROLE_COLUMNS_H
#define QW_DATASET_BUILD_ROLE_COLUMNS_H

#include "dataset/dataset.h"

/* Gives those that the schema has the trait of an ignored column. */
void qw_role_columns_mark(const qw_params *params, qw_schema *schema);

/* Sets the Dataset's weights and queries from the tables that it was made of. If a reference or a
 * base model lent it its columns, the tables need not have these. */
qw_status qw_role_columns_read(qw_dataset *dataset, const qw_table *tables, int64_t n_tables,
                               bool has_lender, qw_error *err);

#endif
