/* The cells of one column of a frame, in any form that a qw_column or Arrow can hold them. */
#ifndef QW_INPUT_CELLS_H
#define QW_INPUT_CELLS_H

#include "input/levels.h"
#include "input/table.h"

typedef enum qw_cell_kind {
    QW_CELLS_NUMBERS,
    QW_CELLS_BITS,
    QW_CELLS_DECIMALS, /* integers of stride_bytes, divided by 10^scale */
    QW_CELLS_NULLS,
    QW_CELLS_TEXT, /* `data` holds offsets, of stride_bytes each, into text[0] */
    QW_CELLS_TEXT_VIEWS,
} qw_cell_kind;

typedef struct qw_cells {
    qw_cell_kind kind;
    int32_t dtype; /* of numbers */
    int32_t scale;
    int64_t length;
    int64_t offset; /* the item at which row 0 is */
    int64_t stride_bytes;
    const uint8_t *data;
    const uint8_t *missing; /* NULL, or a byte for each item */
    const uint8_t *valid;   /* NULL, or a bit for each item */
    const void *const *text;
    int64_t n_texts;
} qw_cells;

bool qw_cells_are_text(const qw_cells *cells);

/* What the cells are, when taken as levels. */
qw_level_type qw_cells_level_type(const qw_cells *cells);

/* The cell spelt as a level, or no text if it is missing. It may be written to `buffer`. */
qw_span qw_cells_spell(const qw_cells *cells, int64_t row, qw_spelling *buffer);

/* Not for text. */
void qw_cells_read(const qw_cells *cells, qw_row_block rows, double *out, int64_t stride);

#endif
