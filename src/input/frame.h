/* Frames: tables whose columns each have a type of their own, and perhaps levels. */
#ifndef QW_INPUT_FRAME_H
#define QW_INPUT_FRAME_H

#include "input/column_items.h"

typedef struct qw_frame_column {
    qw_column_items items;

    /* If the items are codes, they index `levels` or, if that is NULL, `dictionary`. */
    bool has_codes;
    bool is_ordered;
    qw_level_type level_type;
    int64_t n_codes;
    const qw_levels *levels;
    qw_column_items dictionary;

    /* Set by qw_frame_open(); at most one is not NULL. */
    double *recoded;           /* what each code is read as */
    const qw_level_set *match; /* where each item is looked up */
} qw_frame_column;

static inline bool qw_table_is_frame(const qw_table *table) {
    return table->kind == QW_TABLE_COLUMNS || table->kind == QW_TABLE_ARROW;
}

/* Describes a column of a frame that qw_table_check() has passed. */
qw_status qw_frame_describe(const qw_table *table, int32_t column, qw_frame_column *out,
                            qw_error *err);

/* The level that a code stands for, or no text if it stands for a missing value. */
qw_span qw_frame_level(const qw_frame_column *column, int64_t code, qw_spelling *buffer);

/* Puts the column's number and name in front of the message. `schema` may be NULL. */
void qw_frame_blame(const qw_table *table, const qw_schema *schema, int32_t column, qw_error *err);

/* The part of qw_source_open() and qw_source_close() that is about frames. */
qw_status qw_frame_open(qw_source *source, const qw_table *table, const qw_schema *schema,
                        qw_pool *pool, qw_error *err);
void qw_frame_close(qw_source *source);

void qw_frame_read(const qw_frame_column *column, qw_row_block rows, double *out, int64_t stride);

#endif
