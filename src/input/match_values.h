/* Reading a table's column as the feature that it was matched to: each value becomes the number,
 * or the position of the level, that training would have made of it. */
#ifndef QW_INPUT_MATCH_VALUES_H
#define QW_INPUT_MATCH_VALUES_H

#include "input/frame.h"
#include "input/match_names.h"

typedef enum qw_reading {
    QW_READ_AS_IT_IS,
    QW_READ_CONSTANT,   /* the column is absent or not used */
    QW_READ_NUMBERS,    /* each value is checked or parsed */
    QW_READ_OWN_LEVELS, /* by their spelling */
    QW_READ_LEVELS,     /* by value */
    QW_READ_MATRIX,     /* codes, or levels that cannot be codes */
} qw_reading;

typedef struct qw_matched_column {
    qw_frame_column given;
    qw_reading reading;
    double constant;
    const qw_level_set *levels;
    qw_notation notation;
    bool takes_seconds;
    bool matches_loosely;
    int32_t first_code;
    double *recoded;  /* NULL, or what each of the given codes is read as */
    double *of_small; /* in a long column of integers, what those from 0 are read as; or NULL */
    int64_t n_small;
    struct qw_text_memo *memo; /* for a long column of texts that repeat; or NULL */

    /* The first row whose value was refused, plus 1; or 0. Reading sets it, and goes on with NaN,
     * so that the values need no pass of their own. */
    _Atomic(int64_t) refused;
} qw_matched_column;

/* The feature's levels, or NULL. */
const qw_level_set *qw_target_levels(const qw_match_target *target, int32_t feature);

/* Whether any value of a bare matrix could be read as something else than it is. */
qw_status qw_matrix_column_needs_matching(const qw_match_target *target, int32_t feature,
                                          int32_t first_code, bool *out, qw_error *err);

/* Chooses how to read a column whose `given` and `first_code` are set. */
qw_status qw_matched_open(qw_matched_column *column, const qw_match_target *target, int32_t feature,
                          qw_error *err);
void qw_matched_close(qw_matched_column *column);

/* Whether float32 holds every value that is read. */
bool qw_matched_is_narrow(const qw_matched_column *column);

/* Many threads may read at once. */
void qw_matched_read(const qw_matched_column *column, qw_row_block rows, double *out,
                     int64_t stride);

/* Fails, naming the row, the value and the cause, if reading has refused a value. */
qw_status qw_matched_verdict(const qw_matched_column *column, qw_error *err);

/* The verdict on all the rows. */
qw_status qw_matched_check(const qw_matched_column *column, qw_error *err);

/* What a value of a bare matrix is read as. */
qw_status qw_matched_code(const qw_matched_column *column, double value, double *out,
                          qw_error *err);

#endif
