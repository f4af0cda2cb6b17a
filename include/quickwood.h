/* Quickwood: gradient-boosted trees on GPUs and CPUs. This header is the whole public API.
 *
 * Errors      A call that can fail returns a qw_status and explains a failure in `err`, which may
 *             be NULL. Its objects stay usable. The library never prints, aborts or exits.
 * Ownership   Pointers are borrowed for the length of a call unless noted. Handles keep alive
 *             what they depend on, so they may be freed in any order; every _free accepts NULL.
 * Parameters  "key=value" pairs separated by white space, under LightGBM's names and aliases
 *             (docs/parameters.md). A value holding white space goes in double quotes, inside
 *             which \" and \\ stand for " and \. NULL means the defaults.
 * Threads     Different handles may be used from different threads at once, and so may one handle
 *             through const pointers. Callbacks run only on the thread that made the call.
 * Text        UTF-8, whatever the locale. */
#ifndef QUICKWOOD_H
#define QUICKWOOD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define QW_VERSION "0.2.0"

#if defined(QW_BUILDING_DLL)
#define QW_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define QW_API __attribute__((visibility("default")))
#else
#define QW_API
#endif
#if defined(__GNUC__)
#define QW_MUST_CHECK __attribute__((warn_unused_result))
#else
#define QW_MUST_CHECK
#endif
#define QW_CALL QW_API QW_MUST_CHECK qw_status

typedef struct qw_dataset qw_dataset;     /* binned rows with their labels */
typedef struct qw_model qw_model;         /* trees, and what is needed to apply them */
typedef struct qw_trainer qw_trainer;     /* a run of training, which adds trees to a model */
typedef struct qw_predictor qw_predictor; /* a model prepared for one kind of prediction */
typedef struct qw_cluster qw_cluster; /* this process's link to the others that it trains with */

/* ---- Errors, messages and progress ---------------------------------------------------------- */

typedef enum qw_status {
    QW_OK = 0,
    QW_ERROR_ARGUMENT = 1,  /* a bad parameter, shape or value */
    QW_ERROR_MEMORY = 2,    /* too little host or device memory */
    QW_ERROR_FILE = 3,      /* a file cannot be opened, read or written */
    QW_ERROR_FORMAT = 4,    /* malformed text or file content */
    QW_ERROR_DEVICE = 5,    /* no usable GPU, or the driver failed */
    QW_ERROR_CLUSTER = 6,   /* another rank failed, disagrees or cannot be reached */
    QW_ERROR_CANCELLED = 7, /* a callback asked to stop */
} qw_status;

typedef struct qw_error {
    char message[1024];
} qw_error;

typedef enum qw_log_level { QW_LOG_WARNING = 0, QW_LOG_INFO = 1, QW_LOG_DEBUG = 2 } qw_log_level;

/* Receives one message, without a line end, if the `verbosity` parameter admits it. */
typedef void qw_log_fn(void *context, qw_log_level level, const char *message);

/* Hears from long calls several times a second. `total` is 0 when unknown. Returning false ends
 * the call with QW_ERROR_CANCELLED. */
typedef bool qw_progress_fn(void *context, const char *stage, int64_t done, int64_t total);

QW_API const char *qw_version(void);

/* Sets the process's log callback. With none, which is the default, messages are dropped. */
QW_API void qw_set_log_callback(qw_log_fn *callback, void *context);

/* Sends the messages of this thread's calls here instead, until it is set to NULL. A binding that
 * does so around its calls leaves the process's callback to others. */
QW_API void qw_set_thread_log_callback(qw_log_fn *callback, void *context);

/* Sets the calling thread's progress callback, or removes it. */
QW_API void qw_set_progress_callback(qw_progress_fn *callback, void *context);

/* Caps `num_threads` for the process; 0 removes the cap. */
QW_API void qw_set_max_threads(int32_t n_threads);
QW_API int32_t qw_max_threads(void);

/* Releases memory that a function says is the caller's. */
QW_API void qw_free(void *memory);

/* ---- Devices -------------------------------------------------------------------------------- */

typedef struct qw_gpu_info {
    char name[128];
    int32_t architecture; /* 90 for compute capability 9.0 */
    int64_t memory_bytes;
} qw_gpu_info;

/* Starts CUDA and counts the GPUs. Where there is none, fails and says why and what to do. */
QW_CALL qw_gpu_count(int32_t *out, qw_error *err);
QW_CALL qw_gpu_describe(int32_t gpu, qw_gpu_info *out, qw_error *err);

/* The version, driver, GPUs and kernel images as lines for people. The text is the caller's. */
QW_CALL qw_system_report(char **out, qw_error *err);

/* ---- Parameters ----------------------------------------------------------------------------- */

typedef struct qw_param_info {
    const char *name;
    const char *aliases; /* separated by commas */
    const char *type;    /* "int", "double", "bool", "string", or one of them and " list" */
    const char *default_value;
    const char *range;
    const char *group; /* "dataset" for those that are fixed once a Dataset is built */
    const char *help;
} qw_param_info;

/* Describes parameter number `index`, from 0. False past the last. */
QW_API bool qw_param_describe(int32_t index, qw_param_info *out);

/* The value that holds for `name` once aliases, defaults and rules are applied, as text that is the
 * caller's: choices by their main names, booleans as 0 or 1. `is_given` may be NULL. */
QW_CALL qw_params_value(const char *params, const char *name, char **out, bool *is_given,
                        qw_error *err);

typedef struct qw_objective_traits {
    bool is_multiclass;  /* a tree for each of `num_class` classes */
    bool is_binary;      /* tells two classes apart, with one tree a round */
    bool is_probability; /* predicts one probability for each row */
    bool is_ranking;     /* learns from whole queries */
} qw_objective_traits;

/* What kind of objective `params` choose, so that a client needs no list of them. */
QW_CALL qw_params_objective(const char *params, qw_objective_traits *out, qw_error *err);

/* Turns a config file of `key = value` lines into parameters, which are the caller's. */
QW_CALL qw_params_read(const char *path, char **out, qw_error *err);

/* Fails if going from `before` to `after` changes something that a built Dataset has fixed. */
QW_CALL qw_params_check_change(const char *before, const char *after, qw_error *err);

/* ---- Input ---------------------------------------------------------------------------------- */

typedef enum qw_dtype {
    QW_FLOAT32 = 0,
    QW_FLOAT64 = 1,
    QW_INT32 = 2,
    QW_INT64 = 3,
    QW_INT8 = 4,
    QW_INT16 = 5,
    QW_UINT8 = 6, /* also booleans of one byte */
    QW_UINT16 = 7,
    QW_UINT32 = 8,
    QW_UINT64 = 9,
    QW_FLOAT16 = 10,
} qw_dtype;

/* Where memory lives. All zeros means the host. Work on GPU memory starts after what is queued on
 * `stream` (a CUstream; NULL is the legacy default stream) and is complete when the call returns.
 */
typedef struct qw_place {
    bool on_gpu;
    int32_t gpu;
    void *stream;
} qw_place;

/* GPU memory for clients that have no CUDA library at hand. Freeing waits for all work on the card.
 * A copy's places may be NULL for the host. */
QW_CALL qw_gpu_allocate(int32_t gpu, size_t size_bytes, void **out, qw_error *err);
QW_API void qw_gpu_free(int32_t gpu, void *memory);
QW_CALL qw_gpu_copy(void *to, const qw_place *to_place, const void *from,
                    const qw_place *from_place, size_t size_bytes, qw_error *err);

/* Waits for all the work on a GPU, whichever library queued it. */
QW_CALL qw_gpu_wait(int32_t gpu, qw_error *err);

/* The GPU that holds an address. */
QW_CALL qw_gpu_locate(const void *memory, int32_t *gpu, qw_error *err);

/* Consecutive numbers. */
typedef struct qw_array {
    const void *data;
    qw_dtype dtype;
    int64_t length;
    qw_place place;
} qw_array;

typedef enum qw_level_type {
    QW_LEVEL_TEXT = 0,
    QW_LEVEL_INTEGER = 1,
    QW_LEVEL_REAL = 2,
    QW_LEVEL_BOOLEAN = 3, /* "false" and "true" */
} qw_level_type;

/* In a list of text levels, what precedes one that is a number: it keeps 7 and "7" apart. */
#define QW_NUMBER_MARK "\xFF"

/* The values that a column's category codes stand for, each spelt as text. They are stored with
 * the model, and later input is matched to them by value; an unseen level counts as missing. */
typedef struct qw_levels {
    const char *const *values;
    int32_t count;
    qw_level_type type;
    bool ordered; /* used as a number, unless `categorical_feature` names the column */
} qw_levels;

typedef enum qw_column_kind {
    QW_COLUMN_PLAIN = 0,    /* numbers, or with `levels` categories */
    QW_COLUMN_TEXT = 1,     /* strings, as codes and `levels`; they may be numbers or dates */
    QW_COLUMN_BOOLEAN = 2,  /* 0 and 1 */
    QW_COLUMN_TIME = 3,     /* since 1970-01-01 UTC; the least int64 is missing */
    QW_COLUMN_CODES = 4,    /* read as a column of a bare matrix is */
    QW_COLUMN_DURATION = 5, /* or a time of day; otherwise as a time */
} qw_column_kind;

typedef struct qw_column {
    const void *data;
    qw_dtype dtype;
    int64_t stride_bytes;
    const uint8_t *missing;  /* NULL, or a byte for each row: not 0 where it has no value */
    const qw_levels *levels; /* NULL, or what `data` indexes; a negative code is missing */
    qw_column_kind kind;
    int64_t ticks_per_second; /* of times; 0 is 1 */
} qw_column;

struct ArrowSchema; /* the Arrow C data interface */
struct ArrowArray;

typedef enum qw_table_kind {
    QW_TABLE_DENSE = 0,
    QW_TABLE_CSR = 1,
    QW_TABLE_CSC = 2,
    QW_TABLE_COLUMNS = 3, /* host memory only */
    QW_TABLE_ARROW = 4,   /* host memory only */
} qw_table_kind;

/* Rows of features. NaN is a missing value. Only the members for its kind are read. It is matched
 * to a model or a reference as docs/inputs.md says: columns by name, and values by value. */
typedef struct qw_table {
    qw_table_kind kind;
    int64_t n_rows;
    int32_t n_columns;
    qw_place place;

    const void *values; /* dense and sparse */
    qw_dtype dtype;

    int64_t row_stride_bytes; /* dense */
    int64_t column_stride_bytes;

    const void *offsets; /* sparse; indices may be in any order, and repeats add up */
    const void *indices;
    qw_dtype offset_dtype; /* QW_INT32 or QW_INT64, as is index_dtype */
    qw_dtype index_dtype;
    int64_t n_values;

    const qw_column *columns;

    const struct ArrowSchema *schema; /* one record batch, which is not released */
    const struct ArrowArray *batch;

    const char *const *names; /* any kind: NULL, or one for each column; Arrow brings its own */
    int32_t first_code;       /* 0 or 1: what a matrix holds for a feature's first level */
} qw_table;

/* ---- Work on arrays ------------------------------------------------------------------------- */

/* These let a client prepare labels and weights where they lie, without an array library. Values
 * are read as doubles. `out` lives where the input does, and `dtype` is float32, float64 or int32.
 */

/* Writes a dense table's values one after another: row after row, or column after column. */
QW_CALL qw_table_pack(const qw_table *table, bool by_column, qw_dtype dtype, void *out,
                      qw_error *err);

typedef struct qw_distinct {
    double *values;  /* ascending, with NaN last; both arrays are on the host, and the caller's */
    int64_t *counts; /* how often each occurs */
    int64_t count;
} qw_distinct;

/* If there are more than `most` distinct values, gives no arrays and a count of `most` + 1. */
QW_CALL qw_array_distinct(const qw_array *array, int64_t most, qw_distinct *out, qw_error *err);

typedef struct qw_recoding {
    const double *values; /* ascending; in host memory, as are their replacements */
    const double *replacements;
    int32_t count;
    const qw_array *factors; /* NULL, or what to multiply each result by, where the array lives */
} qw_recoding;

/* Writes each value's replacement, or NaN (in int32, 0) if it has none. */
QW_CALL qw_array_recode(const qw_array *array, const qw_recoding *recoding, qw_dtype dtype,
                        void *out, qw_error *err);

/* ---- Datasets ------------------------------------------------------------------------------- */

/* Rows that are consecutive in the order of all the ranks' rows. */
typedef struct qw_row_run {
    int64_t first_row;
    int64_t n_rows;
} qw_row_run;

/* All zeros is valid. */
typedef struct qw_dataset_options {
    const char *params;
    const char *const *feature_names; /* one for each column, in place of the table's */
    const qw_dataset *reference;      /* lends its columns and bins, as a validation set needs */
    const qw_model *base;             /* lends its columns, so that its training can continue */
    qw_cluster *cluster;              /* if set, every rank builds its part at the same time */
    const qw_row_run *runs;           /* where this rank's rows belong; NULL for rank order */
    int32_t n_runs;
} qw_dataset_options;

typedef enum qw_field {
    QW_FIELD_LABEL = 0,      /* kept as float32; qw_dataset_set_labels() takes several columns */
    QW_FIELD_WEIGHT = 1,     /* kept as float32 */
    QW_FIELD_INIT_SCORE = 2, /* kept as float64, class after class */
    QW_FIELD_GROUP = 3,      /* set as the queries' sizes, read as their int32 boundaries */
    QW_FIELD_POSITION = 4,   /* kept as int32 */
    /* Only read: the labels as float64 if float32 would blur them, and otherwise none. */
    QW_FIELD_PRECISE_LABEL = 5,
} qw_field;

/* For each of a table's columns, the feature that a Dataset would read from it, or -1. A column
 * with -1 is not looked at, except for whether it has levels. `names` may be NULL. */
QW_CALL qw_dataset_find_columns(const qw_dataset_options *options, const char *const *names,
                                int32_t count, int32_t *features, qw_error *err);

/* Bins the rows of `n_tables` tables, one after another. */
QW_CALL qw_dataset_create(const qw_table *tables, int64_t n_tables,
                          const qw_dataset_options *options, qw_dataset **out, qw_error *err);

/* Builds a Dataset from batches that need not be in memory together: begin, sample every batch,
 * push every batch, finish. Sampling is left out when there is a reference. It may be given only
 * the rows that qw_dataset_sample_rows() names, unless columns have levels. Batches are sampled in
 * order; they may be pushed in any order and from several threads. */
QW_CALL qw_dataset_begin(int64_t n_rows, int32_t n_columns, const qw_dataset_options *options,
                         qw_dataset **out, qw_error *err);
QW_CALL qw_dataset_sample(qw_dataset *dataset, const qw_table *batch, int64_t first_row,
                          qw_error *err);
QW_CALL qw_dataset_push(qw_dataset *dataset, const qw_table *batch, int64_t first_row,
                        qw_error *err);
QW_CALL qw_dataset_finish(qw_dataset *dataset, qw_error *err);

/* Takes the bins from the caller's own sample, all of it, in place of qw_dataset_sample(). */
QW_CALL qw_dataset_set_sample(qw_dataset *dataset, const qw_table *sample, qw_error *err);

/* The ascending rows from which bins are found. The array is the caller's. */
QW_CALL qw_dataset_sample_rows(int64_t n_rows, const char *params, int64_t **out, int64_t *count,
                               qw_error *err);

/* Reads a CSV, TSV or LibSVM file with its side files, or a saved Dataset. */
QW_CALL qw_dataset_read(const char *path, const qw_dataset_options *options, qw_dataset **out,
                        qw_error *err);
QW_CALL qw_dataset_save(const qw_dataset *dataset, const char *path, qw_error *err);

/* Whether qw_dataset_read() would take `path` for a saved Dataset, and not for text. */
QW_CALL qw_dataset_is_saved(const char *path, bool *out, qw_error *err);

/* The saved form in memory, which is the caller's. Without rows it can serve as a reference. */
QW_CALL qw_dataset_to_bytes(const qw_dataset *dataset, bool with_rows, void **out,
                            size_t *size_bytes, qw_error *err);
QW_CALL qw_dataset_from_bytes(const void *bytes, size_t size_bytes, qw_dataset **out,
                              qw_error *err);

/* Writes every row's bin numbers as text, for inspection. */
QW_CALL qw_dataset_dump(const qw_dataset *dataset, const char *path, qw_error *err);

/* Copies the given rows with their fields and base scores. The bins are shared. */
QW_CALL qw_dataset_subset(const qw_dataset *dataset, const qw_array *rows, qw_dataset **out,
                          qw_error *err);
QW_CALL qw_dataset_add_features(qw_dataset *dataset, const qw_dataset *source, qw_error *err);
QW_API void qw_dataset_free(qw_dataset *dataset);

/* What a Dataset's rows were before binning. Set one of `table`, `path` and `parent`. */
typedef struct qw_raw_rows {
    const char *params;    /* where to predict, and how the file is read */
    const qw_table *table; /* all the rows, or the next batch of them */
    int64_t first_row;
    const char *path;         /* the file that was read; a saved Dataset gives no scores */
    const qw_dataset *parent; /* lends a subset the scores that it keeps of `base`, if any */
    qw_array parent_rows;
} qw_raw_rows;

/* Predicts the rows with `base`, on top of any initial scores, and keeps the result for trainers
 * that continue that model. A `base` of NULL drops what is kept, and needs no `rows`. */
QW_CALL qw_dataset_score(qw_dataset *dataset, const qw_model *base, const qw_raw_rows *rows,
                         qw_error *err);

/* Copies a field in; length 0 removes it. Running trainers see the change at their next call.
 * Weights and initial scores must be finite. What labels may be is up to the objective. */
QW_CALL qw_dataset_set_field(qw_dataset *dataset, qw_field field, const qw_array *values,
                             qw_error *err);

/* Sets labels of `n_columns`, column after column. With two or more, a regression objective, binary
 * or cross_entropy gives an output for each, and a NaN is an unknown target. */
QW_CALL qw_dataset_set_labels(qw_dataset *dataset, const qw_array *labels, int32_t n_columns,
                              qw_error *err);

/* 0 if it has no labels. */
QW_API int32_t qw_dataset_n_label_columns(const qw_dataset *dataset);

/* Turns a query id for each row, in host memory, into the queries' sizes, which are the caller's.
 * Fails, naming the row, if an id is NaN or comes back after other ids. */
QW_CALL qw_query_sizes(const qw_array *ids, double **out, int64_t *count, qw_error *err);

/* Lets the distinct labels, ascending, stand for the classes 0, 1, ..., unless they are classes
 * already. Models keep them, and a file read with such a reference or base has its labels numbered
 * alike. `*n_classes` is their count if it was 0; with another count the labels stay as they are.
 */
QW_CALL qw_dataset_number_classes(qw_dataset *dataset, int32_t *n_classes, qw_error *err);

/* Lends what the labels 0, 1, ... stand for until others are set, or gives NULL. A file's labels
 * that are words are numbered as it is read, and the objective is then binary or multiclass unless
 * given.
 */
QW_API const qw_levels *qw_dataset_classes(const qw_dataset *dataset);

/* Lends a field in host memory until it is next set; the length is 0 if there is none. */
QW_CALL qw_dataset_field(const qw_dataset *dataset, qw_field field, qw_array *out, qw_error *err);
QW_API int64_t qw_dataset_field_length(const qw_dataset *dataset, qw_field field);

/* Copies the `length` labels, weights or initial scores, in the type that they are kept as. Those
 * that were given on a GPU reach a GPU without passing through the host. `place` may be NULL. */
QW_CALL qw_dataset_copy_field(const qw_dataset *dataset, qw_field field, void *out, int64_t length,
                              const qw_place *place, qw_error *err);

typedef struct qw_feature_info {
    const char *name;        /* as it was given */
    const char *plain_name;  /* as LightGBM's formats hold it */
    const qw_levels *levels; /* or NULL */
    bool is_categorical;
    int32_t n_bins;       /* Datasets only; 0 for a column that training does not use */
    const double *bounds; /* Datasets only: the bins' upper bounds, or their categories */
    bool is_time;         /* it held dates or times, as seconds */
    bool is_duration;     /* those were durations or times of day, and not dates */
    double least;         /* of a numerical feature's values in training */
    double greatest;
} qw_feature_info;

/* The values of `min_data_in_leaf` for which `feature_pre_filter` would keep just the columns that
 * a Dataset has. Training with a lower one is an error, since it would lack columns. */
typedef struct qw_leaf_sizes {
    int32_t least;
    int32_t most;
} qw_leaf_sizes;

QW_API qw_leaf_sizes qw_dataset_leaf_sizes(const qw_dataset *dataset);
QW_API int64_t qw_dataset_n_rows(const qw_dataset *dataset);
QW_API int32_t qw_dataset_n_features(const qw_dataset *dataset);
QW_CALL qw_dataset_feature(const qw_dataset *dataset, int32_t feature, qw_feature_info *out,
                           qw_error *err);
QW_CALL qw_dataset_set_feature_names(qw_dataset *dataset, const char *const *names, int32_t count,
                                     qw_error *err);

/* ---- Training ------------------------------------------------------------------------------- */

typedef struct qw_metric_info {
    const char *name;
    bool higher_is_better;
} qw_metric_info;

/* Starts a run, from nothing or after the trees of `base`, which is copied. `base_scores` are its
 * raw predictions for the rows, row after row, offset by any initial scores. NULL takes those
 * of qw_dataset_score(). Without either, the Dataset's bins must tell the sides of all the model's
 * splits apart, as those it was trained on do. The objective is the base's, unless `params` give
 * another with the same link. */
QW_CALL qw_trainer_create(qw_dataset *dataset, const char *params, const qw_model *base,
                          const qw_array *base_scores, qw_trainer **out, qw_error *err);
QW_API void qw_trainer_free(qw_trainer *trainer);

/* A new handle to the model that is being trained, to be freed by the caller. */
QW_API qw_model *qw_trainer_model(qw_trainer *trainer);

/* Where the run takes place: "cpu, 8 threads", or the GPUs' names. */
QW_API const char *qw_trainer_device(const qw_trainer *trainer);

/* Sets are numbered in the order added, from 1; set 0 is the training data. */
QW_CALL qw_trainer_add_validation(qw_trainer *trainer, qw_dataset *dataset,
                                  const qw_array *base_scores, qw_error *err);

/* Replaces the training data with rows that have the same bins. */
QW_CALL qw_trainer_set_dataset(qw_trainer *trainer, qw_dataset *dataset,
                               const qw_array *base_scores, qw_error *err);

/* Changes parameters for the rounds to come. */
QW_CALL qw_trainer_set_params(qw_trainer *trainer, const char *params, qw_error *err);

/* Trains one round. `*no_split` says that no tree could split, so that none was added (the first
 * round is always kept). A round that fails leaves the model as it was. */
QW_CALL qw_trainer_update(qw_trainer *trainer, bool *no_split, qw_error *err);

/* The same from the caller's derivatives, class after class. Needs objective=custom. */
QW_CALL qw_trainer_update_custom(qw_trainer *trainer, const qw_array *gradients,
                                 const qw_array *hessians, bool *no_split, qw_error *err);
QW_CALL qw_trainer_rollback(qw_trainer *trainer, qw_error *err);

/* qw_trainer_update(), and then qw_trainer_evaluate() for each set from `first_set` on, into
 * `metrics`, set after set. `*n_rounds` is what the model then has. For bindings that pay for every
 * call, so the progress callback hears only of a step that lasts. */
QW_CALL qw_trainer_step(qw_trainer *trainer, int32_t first_set, double *metrics, int32_t *n_rounds,
                        qw_error *err);

/* Gives a survival_cox model the baseline hazard of its first `n_rounds`, or of all for 0, which
 * survival curves need. With other objectives it does nothing. Updating, rolling back, running and
 * refitting do this themselves; call it after the last step, or on choosing a best round. */
QW_CALL qw_trainer_fit_baseline(qw_trainer *trainer, int32_t n_rounds, qw_error *err);

/* Whether a GPU has that step ready, so that it will take only microseconds. */
QW_API bool qw_trainer_is_ahead(const qw_trainer *trainer, int32_t first_set);

/* Called after each round, counted from 1. Returning false ends training, without an error. */
typedef bool qw_round_fn(void *context, qw_trainer *trainer, int32_t round);

/* Trains `num_iterations` rounds, or until `early_stopping_round` ends the run. With that parameter
 * the model is cut back to its best round, which may be the one it started from, unless `on_round`
 * ended the run. `*best_round` is the round it was cut to, or 0. `on_round` may be NULL. */
QW_CALL qw_trainer_run(qw_trainer *trainer, qw_round_fn *on_round, void *context,
                       int32_t *best_round, qw_error *err);

/* Metrics, each cut-off of `eval_at` counting as one. qw_trainer_evaluate() gives a value each. */
QW_API int32_t qw_trainer_n_metrics(const qw_trainer *trainer);
QW_API qw_metric_info qw_trainer_metric(const qw_trainer *trainer, int32_t index);
QW_CALL qw_trainer_evaluate(qw_trainer *trainer, int32_t set, double *out, qw_error *err);

/* Copies a set's scores, class after class, for custom objectives and metrics. `place` may be NULL
 * for the host. Unless `raw`, they pass through the objective's transform. */
QW_CALL qw_trainer_scores(qw_trainer *trainer, int32_t set, bool raw, double *out, int64_t length,
                          const qw_place *place, qw_error *err);

/* Copies to the host, class after class, what the model's first `n_rounds` predict for a set. Below
 * 1 means all of them. */
QW_CALL qw_trainer_predictions(qw_trainer *trainer, int32_t set, int32_t n_rounds, double *out,
                               int64_t length, qw_error *err);

/* Fits the leaf values of the trainer's base model to its training data, keeping
 * `refit_decay_rate` of the old ones. `leaves` is the model's QW_PREDICT_LEAF output for the rows.
 */
QW_CALL qw_trainer_refit(qw_trainer *trainer, const qw_array *leaves, qw_error *err);

/* ---- Folds and searches --------------------------------------------------------------------- */

/* These divide the rows at random, by the `seed` of `params`. Queries stay whole, and otherwise
 * each part gets its share of every class. The first gives the training rows and then those held
 * out. The second gives such a pair for each fold, as a qw_trial takes them, in an array that is
 * the caller's.
 */
QW_CALL qw_dataset_hold_out(const qw_dataset *dataset, const char *params, double share,
                            qw_dataset *out[2], qw_error *err);
QW_CALL qw_dataset_folds(const qw_dataset *dataset, const char *params, int32_t n_folds,
                         qw_dataset ***out, qw_error *err);

/* qw_trainer_step() for each of several trainers, whose `metrics` and `n_rounds` follow one
 * another. On the CPU, those with small tables train side by side, and keep their share of the
 * threads. After a failure some may have the round and others not. */
QW_CALL qw_trainer_step_folds(qw_trainer *const *trainers, int32_t count, int32_t first_set,
                              double *metrics, int32_t *n_rounds, qw_error *err);

typedef struct qw_fold_summary {
    double mean;
    double deviation; /* the standard one */
} qw_fold_summary;

/* Of one metric's value in each fold. */
QW_API qw_fold_summary qw_summarise_folds(const double *values, int32_t count);

/* What early stopping knows of one metric on one set. */
typedef struct qw_watched_metric {
    double value;     /* after the latest round */
    double min_delta; /* how much counts as an improvement */
    double best_value;
    int32_t best_round; /* from 1; 0 at the start, and while the metric has only been NaN */
    bool higher_is_better;
    bool can_stop; /* false if it is only followed */
} qw_watched_metric;

/* The rule of early stopping, for callers that run their own loop. Takes in the values of `round`,
 * and returns the index of the metric whose best round is to be kept, or -1 if the run goes on.
 * That is the first one that has not improved for `patience` rounds, or after the last round,
 * simply the first. */
QW_API int32_t qw_watch_metrics(qw_watched_metric *metrics, int32_t count, int32_t round,
                                int32_t patience, bool is_last);

typedef struct qw_trial {
    const char *params;
    qw_dataset *const *sets; /* fold after fold: its training set, then its validation sets */
    int32_t n_sets;          /* of each fold */
    int32_t n_folds;         /* 1 for qw_train_many() */
    int32_t number;          /* what messages call it; 0 for its index, -1 for no name in errors */
    bool measures_training;  /* the training set has metrics too, which never stop the trial */
    bool discards_models;    /* only the metrics are wanted */
    bool keeps_history;      /* reports every iteration that it trains, and cuts no model back */
} qw_trial;

typedef struct qw_trial_model {
    qw_model *model;    /* to keep it, take it and leave NULL */
    int32_t best_round; /* the rounds that it had at the best iteration, or 0 */
    const char *device; /* as from qw_trainer_device() */
} qw_trial_model;

typedef struct qw_trial_result {
    qw_trial_model *models; /* one for each fold, unless they were discarded */
    int32_t n_models;
    int32_t best_iteration; /* from 1; 0 without early stopping */
    qw_metric_info *metrics;
    int32_t n_metrics;
    int32_t n_reports;
    qw_fold_summary *values; /* for each report, for each measured set, for each metric */
    int32_t *n_rounds;       /* with `keeps_history`: for each report, each fold's rounds by then */
} qw_trial_result;

/* Trains many models at once, and fills in a result for each. Trials share their Datasets' binned
 * rows, a GPU or the CPU's threads, and take turns if memory is short; none of that changes a
 * model. Each does `num_iterations` iterations, even after one that adds no round, unless
 * `early_stopping_round` ends it. Its model is cut back to the best iteration, and the one report
 * is of that, or else of the last. The first trial to fail ends the call, and is named in the
 * error; there are then no results. */
QW_CALL qw_train_many(const qw_trial *trials, int32_t count, qw_trial_result *results,
                      qw_error *err);

/* The same for cross-validations. A trial's folds advance in step, and stop by their mean. There is
 * a report of every iteration up to the best, and the models keep their later rounds. */
QW_CALL qw_cv_many(const qw_trial *trials, int32_t count, qw_trial_result *results, qw_error *err);

/* Frees what the results hold, but not their array. */
QW_API void qw_trial_results_free(qw_trial_result *results, int32_t count);

/* ---- Models --------------------------------------------------------------------------------- */

/* A count of 0 or less means all that follow. */
typedef struct qw_rounds {
    int32_t first;
    int32_t count;
} qw_rounds;

typedef enum qw_importance { QW_IMPORTANCE_SPLIT = 0, QW_IMPORTANCE_GAIN = 1 } qw_importance;

typedef enum qw_model_format {
    QW_FORMAT_TEXT = 0, /* LightGBM's model file */
    QW_FORMAT_JSON = 1, /* LightGBM's dump */
    QW_FORMAT_C = 2,    /* source code that predicts without the library */
} qw_model_format;

typedef struct qw_model_info {
    int32_t n_features;
    int32_t n_classes; /* or outputs of any kind */
    int32_t n_trees_per_round;
    int32_t n_rounds;
    bool is_linear;
} qw_model_info;

QW_CALL qw_model_load(const char *path, qw_model **out, qw_error *err);
QW_CALL qw_model_from_text(const char *text, size_t size_bytes, qw_model **out, qw_error *err);

/* The file is replaced whole or not at all. */
QW_CALL qw_model_save(const qw_model *model, qw_model_format format, qw_rounds rounds,
                      qw_importance importance, const char *path, qw_error *err);

/* Tells runs apart by their rows, their base, which may be NULL, and their parameters other than
 * num_iterations. All the ranks of a cluster call it together. */
QW_CALL qw_run_checksum(const qw_dataset *dataset, const char *params, const qw_model *base,
                        uint32_t *out, qw_error *err);

/* A snapshot is a model's text that also has its run's checksum. Loading refuses any other. */
QW_CALL qw_snapshot_save(const qw_model *model, qw_importance importance, uint32_t checksum,
                         const char *path, qw_error *err);
QW_CALL qw_snapshot_load(const char *path, uint32_t checksum, qw_model **out, qw_error *err);

/* The text ends in a NUL, which `*size_bytes` does not count, and is the caller's. */
QW_CALL qw_model_to_text(const qw_model *model, qw_model_format format, qw_rounds rounds,
                         qw_importance importance, char **out, size_t *size_bytes, qw_error *err);

/* A model of some of the rounds, which then changes on its own. */
QW_CALL qw_model_copy(const qw_model *model, qw_rounds rounds, qw_model **out, qw_error *err);
QW_API void qw_model_free(qw_model *model);

QW_API qw_model_info qw_model_describe(const qw_model *model);
QW_CALL qw_model_feature(const qw_model *model, int32_t feature, qw_feature_info *out,
                         qw_error *err);

/* Fails, naming the first difference, unless these are the model's feature names in order. */
QW_CALL qw_model_check_names(const qw_model *model, const char *const *names, int32_t count,
                             qw_error *err);

/* The parameters it was trained with, as a JSON object that is the caller's. */
QW_CALL qw_model_params(const qw_model *model, char **out, qw_error *err);

/* One of those, as parameter text that is the caller's, or NULL if the model does not record it. */
QW_CALL qw_model_param(const qw_model *model, const char *name, char **out, qw_error *err);

/* LightGBM's `pandas_categorical`, as JSON that is the caller's: null, or a list of levels for each
 * column that has any. */
QW_CALL qw_model_levels(const qw_model *model, char **out, qw_error *err);

/* A copy with other levels. As in a file of LightGBM's, a frame's columns then take them in order.
 */
QW_CALL qw_model_with_levels(const qw_model *model, const char *json, qw_model **out,
                             qw_error *err);

/* What a client calls the classes 0, 1 and so on, as a JSON list of strings, numbers or booleans.
 * The names are saved with the model, and pass to one that continues it. The result is the
 * caller's, and null if there are none. */
QW_CALL qw_model_name_classes(qw_model *model, const char *json, qw_error *err);
QW_CALL qw_model_class_names(const qw_model *model, char **out, qw_error *err);

/* Lends the same until the classes are named again, or gives NULL. */
QW_API const qw_levels *qw_model_classes(const qw_model *model);

/* One value for each feature. */
QW_CALL qw_model_importance(const qw_model *model, qw_rounds rounds, qw_importance importance,
                            double *out, qw_error *err);

/* The baseline of a survival_cox model: the times of its training events, ascending, and after them
 * the cumulative hazard at each for a score of 0. `*out` is the caller's. Fails unless it was found
 * for just these rounds. For each row's curve, predict with `survival_times`. */
QW_CALL qw_model_baseline(const qw_model *model, qw_rounds rounds, double **out, int64_t *n_times,
                          qw_error *err);

/* No raw score of any class lies outside these. They are infinite if a linear leaf has a slope. */
QW_API void qw_model_bounds(const qw_model *model, double *lower, double *upper);

QW_CALL qw_model_leaf_value(const qw_model *model, int32_t tree, int32_t leaf, double *out,
                            qw_error *err);
QW_CALL qw_model_set_leaf_value(qw_model *model, int32_t tree, int32_t leaf, double value,
                                qw_error *err);
QW_CALL qw_model_shuffle(qw_model *model, qw_rounds rounds, qw_error *err);

/* Copies the trees of `other` in front of the model's own. */
QW_CALL qw_model_merge(qw_model *model, const qw_model *other, qw_error *err);

/* ---- Prediction ----------------------------------------------------------------------------- */

typedef enum qw_predict_kind {
    QW_PREDICT_VALUE = 0,        /* for each class, after the objective's transform */
    QW_PREDICT_RAW = 1,          /* for each class */
    QW_PREDICT_LEAF = 2,         /* for each tree */
    QW_PREDICT_CONTRIBUTION = 3, /* for each class: SHAP values, then the expected value */

    /* For each class a symmetric matrix, with a row and a column for each feature and one for the
     * expected value. Its rows add up to the contributions. */
    QW_PREDICT_INTERACTION = 4,

    /* As contributions, but against the rows of qw_predictor_add_background(). */
    QW_PREDICT_INTERVENTIONAL = 5,
} qw_predict_kind;

/* A predictor follows its model: it sees later changes to the trees. An interventional one keeps
 * the trees as they are now. */
QW_CALL qw_predictor_create(const qw_model *model, qw_predict_kind kind, qw_rounds rounds,
                            const char *params, qw_predictor **out, qw_error *err);
QW_API void qw_predictor_free(qw_predictor *predictor);

/* Adds rows to the background of an interventional predictor, which copies what it needs of them.
 * No other call may be using the predictor. A failure adds none. */
QW_CALL qw_predictor_add_background(qw_predictor *predictor, const qw_table *table, qw_error *err);

/* How many values each row gets. */
QW_API int64_t qw_predictor_width(const qw_predictor *predictor);

/* As qw_dataset_find_columns(), for the features that its trees use. */
QW_CALL qw_predictor_find_columns(const qw_predictor *predictor, const char *const *names,
                                  int32_t count, int32_t *features, qw_error *err);

/* Writes `length` = rows x width values, row after row, to `out`, which lives where `table` does.
 * `offsets` is NULL, or raw scores to start from, row after row. */
QW_CALL qw_predictor_run(const qw_predictor *predictor, const qw_table *table,
                         const qw_array *offsets, double *out, int64_t length, qw_error *err);

/* Contributions without their zeros: a CSR matrix of classes x rows rows, class after class. */
typedef struct qw_sparse_result {
    int64_t *offsets; /* the three arrays are the caller's */
    int32_t *indices;
    double *values;
} qw_sparse_result;

QW_CALL qw_predictor_run_sparse(const qw_predictor *predictor, const qw_table *table,
                                qw_sparse_result *out, qw_error *err);

/* Predicts the rows of a text file, which `params` describe, and writes a line for each. */
QW_CALL qw_predictor_run_file(const qw_predictor *predictor, const char *data_path,
                              const char *params, const char *result_path, qw_error *err);

typedef struct qw_table_output {
    const char *path;
    const char *const
        *kept; /* the file's columns to copy: names, numbers from 0, or lists of them */
    int32_t n_kept;
} qw_table_output;

/* The same as CSV with a header: the kept columns, and then the predictions. A classifier's are its
 * class and each class's probability. Text that a spreadsheet would run gets an apostrophe. */
QW_CALL qw_predictor_write_table(const qw_predictor *predictor, const char *data_path,
                                 const char *params, const qw_table_output *output, qw_error *err);

typedef struct qw_measurement {
    char name[64];
    double value;
    bool higher_is_better;
} qw_measurement;

/* The metrics of some rounds on a text file, in an array that is the caller's. The columns' roles
 * and the metrics are the model's, unless `params` give others. */
QW_CALL qw_model_evaluate_file(const qw_model *model, qw_rounds rounds, const char *path,
                               const char *params, qw_measurement **out, int32_t *count,
                               qw_error *err);

/* Predicts the rows that `dataset` took from that text file, as refitting needs.
 * The rows x width values are the caller's. */
QW_CALL qw_predictor_run_source(const qw_predictor *predictor, const qw_dataset *dataset,
                                const char *data_path, const char *params, double **out,
                                qw_error *err);

/* ---- Several machines ----------------------------------------------------------------------- */

/* Connects to the ranks named by `machines` or by torchrun's environment. `token` is a secret that
 * they share; NULL takes QUICKWOOD_CLUSTER_TOKEN, and without one the call fails. Datasets built
 * with the cluster, and trainers on those, then span all ranks, which must make the same calls in
 * the same order. */
QW_CALL qw_cluster_join(const char *params, const char *token, qw_cluster **out, qw_error *err);

/* Exchanges that the caller carries out, over MPI for instance. Each returns false if it fails, and
 * is given at most 2^30 bytes in all. The caller's transport decides how long they may wait. */
typedef struct qw_collectives {
    int32_t rank;
    int32_t size;
    void *context;
    /* Gives every rank the `size_bytes` of each, in rank order. */
    bool (*gather)(void *context, const void *own, size_t size_bytes, void *all);
    /* `values` holds `count` numbers for each rank, and may be overwritten. `own` gets the sums of
     * this rank's. May be NULL, at the price of more traffic. */
    bool (*sum_scatter)(void *context, int64_t *values, size_t count, int64_t *own);
    void (*release)(void *context); /* may be NULL; called once, also if adopting fails */
} qw_collectives;

/* Makes a cluster of the caller's exchanges. All ranks call it together. */
QW_CALL qw_cluster_adopt(const qw_collectives *collectives, qw_cluster **out, qw_error *err);

/* Gives every rank the bytes of each, end to end in rank order, with one size in `sizes` for each.
 * `*all` is the caller's. For what a client must agree on, such as a classifier's classes. */
QW_CALL qw_cluster_share(qw_cluster *cluster, const void *own, size_t size_bytes, void **all,
                         size_t *sizes, qw_error *err);

/* Tells the others that this rank has failed outside the library, so that their present or next
 * call fails with `reason`. Does nothing right after a call that has itself told them. */
QW_API void qw_cluster_abort(qw_cluster *cluster, const char *reason);
QW_API void qw_cluster_free(qw_cluster *cluster);
QW_API int32_t qw_cluster_rank(const qw_cluster *cluster);
QW_API int32_t qw_cluster_size(const qw_cluster *cluster);

#ifdef __cplusplus
}
#endif

#endif
