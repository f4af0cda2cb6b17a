/* The columns of a table in memory that `weight_column` and `group_column` name. As in a file, they
 * stay among the Dataset's columns, and training ignores them. */
#ifndef QW_DATASET_BUILD_ROLE_COLUMNS_H
#define QW_DATASET_BUILD_ROLE_COLUMNS_H

#include "dataset/dataset.h"

/* Adds name="value" to a text of parameters. */
void qw_add_param_pair(qw_text *text, const char *name, const char *value);

/* Adds, as parameters, the roles that a model's columns had, except for those that `given` has.
 * Only a file takes more than those of the weights and the queries. */
qw_status qw_add_model_roles(const qw_model *model, const qw_params *given, bool is_file,
                             qw_text *text, qw_error *err);

/* Replaces parameters that name no such columns by ones with those of `base`, which may be NULL. */
qw_status qw_role_columns_inherit(const qw_model *base, qw_params **params, qw_error *err);

/* Gives those that the schema has the trait of an ignored column. */
void qw_role_columns_mark(const qw_params *params, qw_schema *schema);

/* Adds them to the columns that qw_dataset_find_columns() says are read. */
void qw_role_columns_find(const qw_params *params, const qw_schema *schema, bool has_lender,
                          const char *const *names, int32_t count, int32_t *features);

enum { QW_N_ROLE_COLUMNS = 2 };

/* What the tables have given so far. All zeros is nothing yet. */
typedef struct qw_role_columns {
    bool has_lender; /* a reference or a base lent the columns, so the tables need not have these */
    bool are_given;  /* by the reader of a text file, in which the parameters name fields */
    void *values[QW_N_ROLE_COLUMNS]; /* a weight, and a query's key, for each row; or NULL */
    bool was_absent[QW_N_ROLE_COLUMNS];
} qw_role_columns;

void qw_role_columns_clear(qw_role_columns *roles);

/* Reads them from a table that has the Dataset's rows from `first_row` on. */
qw_status qw_role_columns_add(qw_role_columns *roles, const qw_dataset *dataset,
                              const qw_table *table, int64_t first_row, qw_error *err);

/* Sets the Dataset's weights and queries, once all its rows were added. */
qw_status qw_role_columns_finish(const qw_role_columns *roles, qw_dataset *dataset, qw_error *err);

#endif
