/* The reader of CSV, TSV and LibSVM files.
 *
 *   reader.c                    opening and closing, and the messages
 *   stream                      the file as UTF-8 that threads can read anywhere
 *   record, field_text          cutting text into records and fields, and what a field means
 *   sniff.c, header.c           the dialect, the header and the first row, from the file's head
 *   chunks.c                    cutting the file into chunks of whole rows, and counting them
 *   columns.c                   each field's column, for a new Dataset or for known columns
 *   role_fields.c               the fields of the labels, the weight and the query
 *   roles.c                     the roles that a model to continue gave them
 *   column_types.c              telling text from numbers, and each field's notation
 *   levels.c, text_map          gathering the words of text fields
 *   classes.c                   labels that are words
 *   parse.c                     chunks to batches of numbers
 *   dataset.c, side.c, saved.c  a Dataset from a text file and those beside it, or a saved one
 *   predict.c                   predictions for a file's rows
 *   result_table, csv_cell      those as CSV with a header, beside some of the file's columns
 *   evaluate.c, loader.h        a model's metrics on a file, read as dataset.c reads it
 *
 * A *field* is a column of the file, and a *column* one of the Dataset's or the model's. Each pass
 * reads its chunks again, on all threads, so the text is never in memory as a whole. */
#ifndef QW_READER_READER_H
#define QW_READER_READER_H

#include "base/number.h"
#include "base/pool.h"
#include "input/match_levels.h"
#include "params/params.h"
#include "reader/field_text.h"
#include "reader/stream.h"

/* What ranks are said to differ in, when they were to share a file. */
#define QW_UNSHARED_FILES "files, though pre_partition is false"

typedef enum qw_role {
    QW_ROLE_SKIP,  /* not read; its column, if it has one, is zero */
    QW_ROLE_EMPTY, /* what a delimiter at the end of each row leaves; rows may lack it */
    QW_ROLE_NUMBER,
    QW_ROLE_TEXT,
    QW_ROLE_LABEL,
    QW_ROLE_WEIGHT,
    QW_ROLE_GROUP,
} qw_role;

typedef struct qw_file_field {
    char *name; /* NULL without a header */
    qw_role role;
    int32_t column;      /* -1 if it has none */
    int32_t label;       /* which column of the labels it is, or -1 */
    bool may_be_text;    /* its texts decide between the roles of number and text */
    bool is_categorical; /* so a single word makes it text */
    qw_notation notation;
    char plain_mark; /* its decimal mark, if a plain number needs no further look; otherwise 0 */
    const qw_level_set *levels; /* a schema's, or NULL */
    bool matches_loosely;
} qw_file_field;

typedef struct qw_chunk {
    int64_t start; /* bytes */
    int64_t end;
    int64_t first_line;
    int64_t first_row;
    int64_t n_rows;
    int64_t n_colons; /* LibSVM: no fewer than its entries */
} qw_chunk;

/* Something that the user should hear of: how often, and where first. */
typedef struct qw_sighting {
    int64_t count;
    int64_t line;
    int32_t field;
    char text[128];
} qw_sighting;

typedef enum qw_note { QW_NOTE_FAULT, QW_NOTE_UNSEEN, QW_N_NOTES } qw_note;

/* One thread's own. */
typedef struct qw_reader_thread {
    int32_t thread;
    qw_text_window window;
    qw_text scratch;
    qw_sighting notes[QW_N_NOTES];
    qw_status status; /* of the earliest chunk that failed */
    int64_t failed_chunk;
    qw_error error;
} qw_reader_thread;

typedef struct qw_reader {
    const char *path;
    const qw_params *params;
    qw_stream stream;
    qw_pool *pool;
    qw_reader_thread *workers;

    qw_dialect dialect;
    int64_t first_byte; /* of the rows */
    int64_t first_line;
    bool has_header;
    const qw_schema *known;         /* the columns of a model or a reference, or NULL */
    const char *const *given_names; /* as in the options */
    char mark;                      /* the decimal mark that the file showed, or 0 */
    bool has_commas;                /* other than as delimiters, possibly */
    qw_file_field *fields;          /* none in LibSVM */
    int32_t n_fields;
    int32_t n_filled_fields; /* without those at the end that have neither a name nor a value */

    qw_chunk *chunks;
    int64_t n_chunks;
    int64_t n_rows;

    int32_t n_columns;   /* LibSVM: set on opening, from the greatest index */
    int32_t label_field; /* the first label's, or -1 if labels are not read */
    int32_t n_labels;
    qw_level_set *classes; /* NULL, or the labels that are read as 0, 1, ... */
    bool has_events;       /* the two labels are a time and whether it is that of an event */
    bool has_weights;
    bool has_groups;
    bool has_query_ids;   /* LibSVM: its rows have a qid */
    int32_t weight_index; /* LibSVM: the entries that hold these, or -1 */
    int32_t group_index;
    bool notes_unseen; /* the levels are another file's, so text that is not among them is news */
} qw_reader;

typedef struct qw_reader_options {
    const qw_params *params; /* borrowed until the reader is closed, as is the path */
    const qw_schema *known;  /* names by which a header can be told from a row; may be NULL */
    const char *const *given_names; /* NULL, or where the known columns are if no header says so */
    bool keeps_empty_rows;
    bool has_one_field; /* so a comma is no delimiter */
} qw_reader_options;

/* `reader` is all zeros, and must be closed even if this fails. */
qw_status qw_reader_open(qw_reader *reader, const char *path, const qw_reader_options *options,
                         qw_error *err);
void qw_reader_close(qw_reader *reader);

/* Parts of opening. */
qw_status qw_reader_sniff(qw_reader *reader, const qw_schema *known, qw_error *err);
qw_status qw_reader_find_chunks(qw_reader *reader, qw_error *err);

/* "PATH, line 7, column 3 (NAME): ...", counting from 1 as editors do. `field` may be -1. */
void qw_reader_locate(const qw_reader *reader, int64_t line, int32_t field, qw_error *err);
#define QW_FAIL_AT(reader, line, field, err, ...) \
    (qw_error_set(err, __VA_ARGS__), qw_reader_locate(reader, line, field, err), QW_ERROR_FORMAT)

void qw_reader_warn(const qw_reader *reader, int64_t line, int32_t field, const char *format, ...)
    QW_PRINTF(4);
void qw_sighting_note(qw_sighting *sighting, int64_t line, int32_t field, qw_span text);
void qw_sighting_merge(qw_sighting *into, const qw_sighting *from);

/* Copies a name or a level as UTF-8. `*was_recoded` is set if it was not that already. */
qw_status qw_reader_copy_text(qw_span text, char **out, bool *was_recoded, qw_error *err);

/* ---- Going through the rows ----------------------------------------------------------------- */

/* Rows `first` up to `last` of the file, or, if `list` is not NULL, those that it has there. */
typedef struct qw_selection {
    int64_t first;
    int64_t last;
    const int64_t *list; /* ascending */
} qw_selection;

static inline qw_selection qw_all_rows(const qw_reader *reader) {
    return (qw_selection){0, reader->n_rows, NULL};
}

/* The selected rows of one chunk. */
typedef struct qw_chunk_rows {
    const qw_chunk *chunk;
    qw_records records;
    qw_selection left;
    int64_t row; /* the one that `records` has next */
} qw_chunk_rows;

/* False after the last. */
bool qw_chunk_next(qw_chunk_rows *cursor, qw_file_record *out);

/* Runs on any thread, and reports into worker->error. */
typedef qw_status qw_visit_fn(void *context, qw_reader_thread *worker, qw_chunk_rows *cursor);

/* Visits each chunk that has selected rows. Of several failures, gives the earliest. */
qw_status qw_reader_visit(qw_reader *reader, qw_selection rows, qw_visit_fn *visit, void *context,
                          qw_error *err);

/* Cuts off the front of `rows` as much as makes one batch: some chunks for each thread, and about
 * `max_rows` at most. False when none are left. */
bool qw_reader_next_batch(const qw_reader *reader, qw_selection *rows, int64_t max_rows,
                          qw_selection *batch);

/* The chunk that holds selected row number `index`. */
const qw_chunk *qw_reader_chunk_of(const qw_reader *reader, qw_selection rows, int64_t index);

/* ---- Roles and types ------------------------------------------------------------------------ */

/* Columns that a model or a reference already has. */
typedef struct qw_known_columns {
    const qw_schema *schema;
    const bool *is_used;
    int32_t label_index;
    bool reads_labels;     /* and weights and groups */
    bool needs_same_label; /* no other column stands in for one that training knew by name */
} qw_known_columns;

/* Parts of mapping. `known` may be NULL in the first. The second marks, in a file to predict, the
 * labels that are not to be read. */
qw_status qw_reader_give_roles(qw_reader *reader, const qw_known_columns *known, qw_error *err);
qw_status qw_reader_pass_over_labels(qw_reader *reader, const qw_known_columns *known,
                                     qw_error *err);

/* What pandas and R write before the columns of a frame. */
bool qw_reader_has_row_names(const qw_reader *reader);

/* Each field but the labels becomes a column. `names` is NULL, or stands in for the header's. */
qw_status qw_reader_map_new(qw_reader *reader, const char *const *names, qw_error *err);
qw_status qw_reader_map_known(qw_reader *reader, const qw_known_columns *known, qw_error *err);

qw_status qw_reader_map_model(qw_reader *reader, const qw_model *model, bool reads_labels,
                              qw_error *err);

/* The field of a name in the header, or else of a number that counts all fields from 0. */
qw_status qw_reader_find_kept(const qw_reader *reader, qw_span column, int32_t *out, qw_error *err);

/* Adds a model's metrics and their parameters, except for those that `given` has. */
qw_status qw_add_model_metrics(const qw_model *model, const qw_params *given, qw_text *text,
                               qw_error *err);

/* Marks the columns that neither the model nor the parameters ignore. None is marked before. */
qw_status qw_mark_model_features(const qw_model *model, const qw_params *params, bool *is_feature,
                                 qw_error *err);

/* The header's names by column, or NULL. The array is the caller's, and the names the reader's. */
qw_status qw_reader_names(const qw_reader *reader, const char ***out, qw_error *err);

/* Settles n_filled_fields, which the head of a file without a header may leave too low. */
qw_status qw_reader_find_filled(qw_reader *reader, qw_error *err);
qw_status qw_reader_find_column_types(qw_reader *reader, qw_error *err);

/* Collective, for ranks with files of their own: each learns the units and the orders of dates that
 * the others' files show, and fails if those contradict its own. */
qw_status qw_reader_agree_on_notations(qw_reader *reader, qw_cluster *cluster, qw_error *err);

/* Finds whether the labels are words, and if so the classes. `cluster` is NULL, or has the ranks
 * with files of their own, which then all call it. */
qw_status qw_reader_find_classes(qw_reader *reader, qw_cluster *cluster, qw_error *err);

/* Copies the classes of a model or a reference, which may be NULL. */
qw_status qw_reader_take_classes(qw_reader *reader, const qw_levels *classes, qw_error *err);

/* Keeps with the schema how the file is written. */
qw_status qw_reader_note_origin(const qw_reader *reader, qw_schema *schema, qw_error *err);

/* Makes the fields of columns that have levels read as those, which are borrowed. */
qw_status qw_reader_use_levels(qw_reader *reader, const qw_schema *schema, qw_error *err);

/* Adds to the schema's levels, in sorted order, the text in these rows of all the cluster's ranks,
 * and then uses them. The schema must outlast the parsing. */
qw_status qw_reader_learn_levels(qw_reader *reader, qw_selection rows, qw_cluster *cluster,
                                 qw_schema *schema, qw_error *err);

/* The position of a text among its field's levels, QW_NEW_LEVEL or QW_AMBIGUOUS_LEVEL. */
int32_t qw_field_level(const qw_file_field *field, qw_field_text raw, qw_text *scratch);

/* ---- Parsing -------------------------------------------------------------------------------- */

/* Parsed rows. All zeros is an empty one, and emptying one keeps its memory. */
typedef struct qw_parsed {
    int64_t n_rows;
    int64_t n_values;
    double *values;   /* row after row, or LibSVM's entries */
    int32_t *indices; /* LibSVM */
    int64_t *offsets;
    size_t value_capacity;
    size_t index_capacity;
    size_t offset_capacity;

    /* The caller's arrays, which start at the selection's row `origin`. Each may be NULL. */
    int64_t origin;
    double *labels; /* column after column */
    int64_t n_label_rows;
    float *weights;
    uint64_t *groups; /* equal for equal query ids */
} qw_parsed;

/* Adds the rows to the batch. */
qw_status qw_reader_parse(qw_reader *reader, qw_selection rows, qw_parsed *batch, qw_error *err);
qw_table qw_parsed_table(const qw_reader *reader, const qw_parsed *batch);
void qw_parsed_free(qw_parsed *batch);

typedef struct qw_taker {
    /* Is given each batch in order, with its place in the selection. May be NULL. */
    qw_status (*take)(void *context, const qw_table *table, int64_t first, qw_error *err);
    void *context;
    int64_t width; /* the values that it makes of each row, which limits a batch's size */
} qw_taker;

/* Parses the rows batch by batch. */
qw_status qw_reader_stream(qw_reader *reader, qw_selection rows, qw_parsed *batch,
                           const qw_taker *taker, qw_error *err);

/* Warns of what parsing has noted since the last call, unless `is_quiet`. */
void qw_reader_report(qw_reader *reader, bool is_quiet);

/* ---- Other files ---------------------------------------------------------------------------- */

/* Loads a saved Dataset, or this rank's share of it, and leaves `*out` NULL if the file is not one.
 * FILE.bin stands in only for a FILE that is gone, since it could be older than the text. */
qw_status qw_read_saved(const char *path, const qw_dataset_options *options, bool shares_file,
                        qw_dataset **out, qw_error *err);

/* The numbers of FILE.weight or its like, row after row. */
typedef struct qw_side_file {
    double *values; /* the caller's */
    int64_t n_rows;
    int32_t n_columns;
} qw_side_file;

/* Reads the side file for any field but the label, and checks it against the data's rows. Leaves
 * `out` alone if there is none. */
qw_status qw_side_file_read(const qw_reader *data, qw_field field, qw_side_file *out,
                            qw_error *err);

#endif
