/* A spreadsheet's row of totals, which would be trained on as one huge row. */
#ifndef QW_READER_TOTALS_H
#define QW_READER_TOTALS_H

#include "reader/reader.h"

/* Fails if the file ends in one. `labels` are those of all its rows. */
qw_status qw_reader_check_totals(qw_reader *reader, const double *labels, qw_error *err);

#endif
