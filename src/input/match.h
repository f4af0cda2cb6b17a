/* The one matcher between a model or a Dataset and a later table: its columns by name, and then its
 * values by value. docs/inputs.md has the rules. */
#ifndef QW_INPUT_MATCH_H
#define QW_INPUT_MATCH_H

#include "input/match_values.h"

/* What is said of a row whose value for a categorical feature is a qw_is_fraction(). */
#define QW_FRACTIONAL_CODE                                                                         \
    "It is categorical, but holds a fraction, which is no category code. Give it the whole codes " \
    "of training, and NaN or -1 where one is missing"

/* The names of a table that was checked, or NULL. The list is the caller's, but not its texts. */
qw_status qw_table_names(const qw_table *table, const char ***out, qw_error *err);

/* Each feature's column, or -1, in an array that is the caller's. It is NULL if the columns go by
 * position, and then their number has been checked. */
qw_status qw_match_columns(const qw_match_target *target, const char *const *names, int32_t count,
                           int32_t **places, qw_error *err);

/* The reverse: for each column, the feature that is read from it, or -1. */
qw_status qw_match_features(const qw_match_target *target, const char *const *names, int32_t count,
                            int32_t *features, qw_error *err);

/* A table that was checked, with what qw_match_columns() found. All is borrowed. */
typedef struct qw_match {
    const qw_match_target *target;
    const qw_table *table;
    const int32_t *places;
} qw_match;

static inline int32_t qw_match_place(const qw_match *match, int32_t feature) {
    if (match->places) return match->places[feature];
    return feature < match->table->n_columns ? feature : -1;
}

/* Puts the number and the name of a feature's column in front of the message. */
void qw_match_blame(const qw_match *match, int32_t feature, qw_error *err);

/* Whether the table is a matrix that can be read as it is. */
qw_status qw_match_is_plain(const qw_match *match, bool *out, qw_error *err);

/* Opens a table in host memory as a source whose columns are the features. Values that are refused
 * are read as NaN, so either qw_source_check() precedes reading or qw_source_verdict() follows. */
qw_status qw_source_match(qw_source *source, const qw_match *match, qw_pool *pool, qw_error *err);
qw_status qw_source_check(const qw_source *source, const qw_match *match, qw_pool *pool,
                          qw_error *err);
qw_status qw_source_verdict(const qw_source *source, const qw_match *match, qw_error *err);

/* ---- For src/input/ ------------------------------------------------------------------------- */

/* Replaces the rows of an open sparse source by a copy that is matched. */
qw_status qw_sparse_match(qw_source *source, const qw_match *match, qw_error *err);

#endif
