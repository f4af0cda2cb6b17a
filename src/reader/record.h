/* Cutting text into records, and records into fields. A record is a line, except that a quoted
 * field may hold line ends. Lines end in LF, CRLF or CR. */
#ifndef QW_READER_RECORD_H
#define QW_READER_RECORD_H

#include "input/normal_form.h"

typedef struct qw_dialect {
    char delimiter;         /* a space stands for any run of spaces */
    bool is_libsvm;         /* no quotes, and # starts a comment */
    bool keeps_empty_rows;  /* a record of bare delimiters is a row, not a blank */
    bool keeps_blank_lines; /* so is a blank line, in a table of one column */
} qw_dialect;

typedef struct qw_records {
    qw_dialect dialect;
    qw_span rest;
    int64_t line;      /* the number of the line at which `rest` starts */
    bool is_plain;     /* no quotes and no CR on its own, so a record ends at the next LF */
    bool is_cut;       /* the last record ran into the end of the text */
    bool is_in_quotes; /* ... inside quotes */
} qw_records;

typedef struct qw_file_record {
    qw_span text; /* without its line end */
    int64_t line;
} qw_file_record;

qw_records qw_records_open(qw_dialect dialect, qw_span text, int64_t first_line);

/* Gives every record, blank or not. False at the end. */
bool qw_records_next(qw_records *records, qw_file_record *out);

/* Whether a record is no row: white space, a comment, or only empty fields. */
bool qw_record_is_blank(qw_dialect dialect, qw_span record);

typedef struct qw_field_text {
    qw_span text;    /* without its quotes or the spaces around it */
    qw_span padded;  /* the text with the blanks around it */
    bool is_quoted;  /* so "" inside stands for " */
    bool is_damaged; /* its quotes do not close where it ends; `text` is all of it */
} qw_field_text;

/* What is left of a record. */
typedef struct qw_splitter {
    qw_span rest;
    char delimiter;
    bool is_done;
} qw_splitter;

qw_splitter qw_splitter_open(qw_dialect dialect, qw_span record);

/* False after the last field. */
bool qw_splitter_next(qw_splitter *splitter, qw_field_text *out);
int64_t qw_splitter_count(qw_splitter splitter);

/* One field of a record. False if it has too few. */
bool qw_record_field(qw_dialect dialect, qw_span record, int32_t index, qw_field_text *out);

#endif
