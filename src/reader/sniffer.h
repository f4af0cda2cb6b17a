/* The head of a file, which sniff.c and header.c study. */
#ifndef QW_READER_SNIFFER_H
#define QW_READER_SNIFFER_H

#include "reader/reader.h"

enum { QW_MAX_HEAD_RECORDS = 200 };

/* The first records that are not blank, under one dialect. */
typedef struct qw_file_head {
    qw_dialect dialect;
    qw_file_record records[QW_MAX_HEAD_RECORDS];
    int64_t widths[QW_MAX_HEAD_RECORDS];
    int32_t count;
    int64_t width;     /* the most common */
    int32_t n_fitting; /* records of that width */
} qw_file_head;

typedef struct qw_sniffer {
    qw_reader *reader;
    const qw_schema *known;
    qw_text_window window;
    qw_span text;
    int64_t first_line;
    bool is_all;
    qw_file_head head;
    bool has_fractions; /* below the first record */
    bool *is_numeric;   /* for each field, in the later rows */
} qw_sniffer;

/* Finds the header and the first row, once the head is split by the file's delimiter. */
qw_status qw_find_table(qw_sniffer *file, qw_error *err);

void qw_start_rows_at(const qw_sniffer *file, qw_file_record record, bool after_it);

#endif
