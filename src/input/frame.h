/* Frames: tables whose columns each have a type of their own, and perhaps levels. */
#ifndef QW_INPUT_FRAME_H
#define QW_INPUT_FRAME_H

#include "input/column_items.h"

typedef struct qw_frame_column {
    qw_column_items items;
    qw_level_type level_type; /* of its values, when taken as levels */
    bool is_text;             /* strings, which nobody has declared to be categories */
    bool is_of_matrix;

    /* If the items are codes, they index `levels` or, if that is NULL, `dictionary`. */
    bool has_codes;
    bool is_ordered;
    int64_t n_codes;
    const qw_levels *levels;
    qw_column_items dictionary;
} qw_frame_column;

static inline bool qw_table_is_frame(const qw_table *table) {
    return table->kind == QW_TABLE_COLUMNS || table->kind == QW_TABLE_ARROW;
}

/* Describes a column of a frame, or of a dense table on the host, that qw_table_check() has passed.
 */
qw_status qw_frame_describe(const qw_table *table, int32_t column, qw_frame_column *out,
                            qw_error *err);

/* Whether it holds categories or strings. It need not be of a type that can be read. */
bool qw_frame_has_levels(const qw_table *table, int32_t column);

/* In these, `item` is a code if the column has codes, and otherwise a row. The text may be written
 * to `buffer`, and there is none for a missing value. */
qw_span qw_frame_level(const qw_frame_column *column, int64_t item, qw_spelling *buffer);
qw_value qw_frame_value(const qw_frame_column *column, int64_t item, qw_spelling *buffer);

#endif
