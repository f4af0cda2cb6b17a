/* Collecting the levels of all batches, on all ranks, into one list for each column.
 *
 * Strings are sorted, as pandas sorts them when it makes categories. Dictionaries keep their order,
 * and levels that later ones add are appended, as Arrow unifies them; but if every dictionary is
 * sorted, so is the result. Neither depends on how the rows were cut into batches or ranks. */
#ifndef QW_DATASET_BUILD_LEVEL_COLLECTOR_H
#define QW_DATASET_BUILD_LEVEL_COLLECTOR_H

#include "base/pool.h"
#include "input/levels.h"

typedef struct qw_level_collector qw_level_collector;

/* The schema is borrowed. It has no levels at first, and gains them in the order met. */
qw_status qw_level_collector_create(qw_schema *schema, qw_level_collector **out, qw_error *err);
void qw_level_collector_free(qw_level_collector *collector);

/* The table was checked, and starts at this row of all the ranks' rows. */
qw_status qw_level_collector_add(qw_level_collector *collector, const qw_table *table,
                                 int64_t global_row, qw_pool *pool, qw_error *err);

/* A string that the reader of a text file has found. */
qw_status qw_level_collector_add_word(qw_level_collector *collector, int32_t column, qw_span word,
                                      qw_error *err);

/* Gives the schema its final levels. All ranks call this together. */
qw_status qw_level_collector_finish(qw_level_collector *collector, qw_cluster *cluster,
                                    qw_error *err);

/* After that: the final position of each level that the column had before, or NULL if it has none.
 */
const int32_t *qw_level_collector_recoding(const qw_level_collector *collector, int32_t column);

#endif
