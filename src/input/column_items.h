/* The items of one column of a frame, in any form that a qw_column or Arrow can hold them. */
#ifndef QW_INPUT_COLUMN_ITEMS_H
#define QW_INPUT_COLUMN_ITEMS_H

#include "input/match_levels.h"
#include "input/table.h"

typedef enum qw_item_kind {
    QW_ITEMS_NUMBERS,
    QW_ITEMS_BITS,
    QW_ITEMS_DECIMALS, /* integers of stride_bytes, divided by 10^scale */
    QW_ITEMS_NULLS,
    QW_ITEMS_TEXT, /* `data` holds offsets, of stride_bytes each, into text[0] */
    QW_ITEMS_TEXT_VIEWS,
} qw_item_kind;

typedef struct qw_column_items {
    qw_item_kind kind;
    int32_t dtype; /* of numbers */
    int32_t scale;
    bool is_boolean; /* numbers that stand for false and true */
    bool is_time;
    bool is_duration; /* or a time of day; is_time is set too */
    int64_t ticks;    /* of times: in a second, or if negative, minus the seconds in one */
    int64_t length;
    int64_t offset; /* the item at which row 0 is */
    int64_t stride_bytes;
    const uint8_t *data;
    const uint8_t *missing; /* NULL, or a byte for each item */
    const uint8_t *valid;   /* NULL, or a bit for each item */
    const void *const *text;
    int64_t n_texts;
} qw_column_items;

bool qw_items_are_text(const qw_column_items *items);

/* What the items are, when taken as levels. */
qw_level_type qw_items_level_type(const qw_column_items *items);

/* The item spelt as a level, or no text if it is missing. It may be written to `buffer`. */
qw_span qw_items_spell(const qw_column_items *items, int64_t row, qw_spelling *buffer);

/* The item, whose text may be written to `buffer`. */
qw_value qw_items_value(const qw_column_items *items, int64_t row, qw_spelling *buffer);

/* Not for text. Times are read as seconds. */
void qw_items_read(const qw_column_items *items, qw_row_block rows, double *out, int64_t stride);

#endif
