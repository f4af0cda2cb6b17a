/* Predictions as a table for people: some of the file's own columns, and then named results. */
#ifndef QW_READER_RESULT_TABLE_H
#define QW_READER_RESULT_TABLE_H

#include "reader/reader.h"

typedef struct qw_result_table {
    const qw_predictor *predictor;
    qw_reader *reader;
    int64_t width;         /* of a row's predictions */
    int32_t n_classes;     /* 0 unless a row gets a class and each class's probability */
    bool is_multi_label;   /* each output chooses between the two classes */
    qw_level_set *classes; /* their names */
    int32_t *kept;         /* fields */
    int32_t n_kept;
    size_t capacity;
} qw_result_table;

/* `table` has only its predictor and its open reader, and must be cleared even if this fails. */
qw_status qw_result_table_open(qw_result_table *table, const char *const *kept, int32_t n_kept,
                               qw_error *err);
void qw_result_table_clear(qw_result_table *table);

qw_status qw_result_table_header(const qw_result_table *table, qw_text *line, qw_error *err);

/* Adds the line of one record. Many threads may do so at once, each with a scratch of its own. */
void qw_result_table_row(const qw_result_table *table, qw_span record, const double *results,
                         qw_text *scratch, qw_text *line);

#endif
