/* Collecting the levels of all batches, on all ranks, into one list for each column.
 *
 * Strings are sorted, as pandas sorts them when it makes categories. Dictionaries keep their order,
 * and levels that later ones add are appended, as Arrow unifies them; but if every dictionary is
 * sorted, so is the result. Neither depends on how the rows were cut into batches or ranks.
 *
 * Strings that turn out to be numbers or dates leave no levels, and an ignored column an empty
 * list, which LightGBM counts. */
#ifndef QW_DATASET_BUILD_LEVEL_COLLECTOR_H
#define QW_DATASET_BUILD_LEVEL_COLLECTOR_H

#include "base/pool.h"
#include "input/match.h"

typedef struct qw_level_collector qw_level_collector;

/* The schema is borrowed. It has no levels at first, and gains them in the order met. */
qw_status qw_level_collector_create(qw_schema *schema, qw_level_collector **out, qw_error *err);
void qw_level_collector_free(qw_level_collector *collector);

/* The columns that categorical_feature names: their strings and dates are always levels. The marks
 * are borrowed. */
void qw_level_collector_declare(qw_level_collector *collector, const bool *is_named);

/* The table starts at this row of all the ranks' rows. */
qw_status qw_level_collector_add(qw_level_collector *collector, const qw_match *match,
                                 int64_t global_row, qw_pool *pool, qw_error *err);

/* A string that the reader of a text file has found. */
qw_status qw_level_collector_add_word(qw_level_collector *collector, int32_t column, qw_span word,
                                      qw_error *err);

/* Gives the schema its final levels. All ranks call this together. */
qw_status qw_level_collector_finish(qw_level_collector *collector, qw_cluster *cluster,
                                    qw_error *err);

/* After that: what each level that the column had before is read as, or NULL if it had none. */
const double *qw_level_collector_recoding(const qw_level_collector *collector, int32_t column);

#endif
