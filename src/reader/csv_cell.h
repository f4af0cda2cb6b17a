/* Writing people's text as a cell of CSV. */
#ifndef QW_READER_CSV_CELL_H
#define QW_READER_CSV_CELL_H

#include "base/span.h"
#include "base/text.h"

/* Adds the text, in quotes where it needs them. One that a spreadsheet would run as a formula gets
 * an apostrophe in front. One that is not UTF-8 is taken for Windows-1252, as it is in reading. */
void qw_add_csv_cell(qw_text *line, qw_span text);

#endif
