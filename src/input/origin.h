/* What a Dataset and its models keep of how their table was written, so that later tables are read
 * alike. All zeros is a table of plain numbers. */
#ifndef QW_INPUT_ORIGIN_H
#define QW_INPUT_ORIGIN_H

#include "base/json.h"
#include "input/text_value.h"

typedef struct qw_label_origin {
    char *name;    /* in the header, or NULL */
    int32_t field; /* among all of the file's */
} qw_label_origin;

typedef struct qw_origin {
    qw_notation *notations;       /* NULL, or one for each column and then each label */
    char mark;                    /* a text file's decimal mark, for the notations that have none */
    bool has_semicolons;          /* between its fields */
    bool lacks_header;            /* it was a text file without one */
    char *label_name;             /* in its header, or NULL */
    qw_label_origin *more_labels; /* those after the first, in a file with several */
    int32_t n_more_labels;
    struct qw_level_set *classes; /* in a Dataset: what its labels 0, 1, ... stand for, or NULL */
} qw_origin;

struct qw_schema;

/* Leaves it all zeros. */
void qw_origin_clear(qw_origin *origin);

/* `to` has as many columns, and no origin yet. */
qw_status qw_schema_copy_origin(struct qw_schema *to, const struct qw_schema *from, qw_error *err);

/* The labels are the columns from n_columns on. */
qw_notation qw_schema_notation(const struct qw_schema *schema, int32_t column);
qw_status qw_schema_set_notation(struct qw_schema *schema, int32_t column,
                                 const qw_notation *notation, qw_error *err);

/* Adds `, "key": value` for each member of a JSON object that there is need of. */
void qw_schema_write_origin(const struct qw_schema *schema, qw_text *json);

/* Reads such members into a schema that has no origin yet, and passes over any others. */
qw_status qw_schema_read_origin(struct qw_schema *schema, const qw_json *object, qw_error *err);

#endif
