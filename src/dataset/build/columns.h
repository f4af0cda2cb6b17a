/* Which columns a Dataset has: its table's, or those of its reference or of the model to continue.
 * Every table that it is given is then matched to them. */
#ifndef QW_DATASET_BUILD_COLUMNS_H
#define QW_DATASET_BUILD_COLUMNS_H

#include "input/match.h"
#include "params/params.h"

typedef struct qw_columns {
    qw_match_target target;
    bool takes_source_names; /* the first table's names are those that feature_names replaced */
    qw_schema *given;        /* NULL, or feature_names, for tables whose own names say nothing */
    int32_t *places;         /* of the table that was matched last */
} qw_columns;

/* Whether a Dataset without feature_names is named after its table. */
bool qw_columns_take_names(const qw_dataset_options *options);

/* Makes the Dataset's schema, which `columns` borrows, for tables of `n_columns`. Both are to be
 * freed even after a failure. */
qw_status qw_columns_choose(qw_columns *columns, const qw_dataset_options *options,
                            const qw_params *params, int32_t n_columns, qw_schema **schema,
                            qw_error *err);
void qw_columns_clear(qw_columns *columns);

/* Completes the schema from the first table, which was checked. `base` may be NULL. */
qw_status qw_columns_meet(qw_columns *columns, qw_schema *schema, const qw_model *base,
                          const qw_table *table, qw_error *err);

/* The match holds until the next call. */
qw_status qw_columns_match(qw_columns *columns, const qw_table *table, qw_match *out,
                           qw_error *err);

#endif
