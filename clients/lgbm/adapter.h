/* What the adapter's files share. Every function that returns an int gives 0, or -1 after storing
 * the thread's last error. */
#ifndef QW_LGBM_ADAPTER_H
#define QW_LGBM_ADAPTER_H

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/platform.h"
#include "base/thread.h"
#include "exports.h"

/* ---- Errors and messages -------------------------------------------------------------------- */

/* A call of the library is written result(qw_call(..., ERR)). ERR is for it to report into, and
 * takes the thread's messages until result() gives them back: the process's log callback may be
 * someone else's. */
qw_error *begin_call(void);
const char *end_call(void); /* gives the last error's message */
#define ERR begin_call()

void record_failure(const char *pattern, ...) QW_PRINTF(1);
#define REFUSE(...) (record_failure(__VA_ARGS__), -1)

static inline int result(qw_status status) {
    const char *message = end_call();
    return status == QW_OK ? 0 : REFUSE("%s", message);
}

#define CHECK(call)                 \
    do {                            \
        if ((call) != 0) return -1; \
    } while (0)

/* Returns unless all the pointers are there. */
#define NEED(...)                                                                      \
    do {                                                                               \
        const void *const needed[] = {__VA_ARGS__};                                    \
        for (size_t nth = 0; nth < sizeof needed / sizeof *needed; nth++) {            \
            if (!needed[nth]) return REFUSE("One of these is NULL: %s", #__VA_ARGS__); \
        }                                                                              \
    } while (0)

/* Zeroed memory for free(). `out` is the address of a pointer. */
int allocate_bytes(void *out, int64_t count, size_t size_bytes);
#define ALLOCATE(out, count) allocate_bytes(out, count, sizeof **(out))

/* ---- Parameters and strings ----------------------------------------------------------------- */

/* LightGBM keeps a thread's verbosity until parameters name it again. */
int note_verbosity(const char *params);

/* A copy for free(), with the verbosity that this thread last named unless it names its own. */
int with_verbosity(const char *params, char **out);

/* Leaves `*out` alone unless `always`, or the parameter is given. */
int integer_parameter(const char *params, const char *name, bool always, int *out);

/* Hands over and releases text of the library's, as LightGBM's string results are given. */
int give_text(char *text, int64_t buffer_len, int64_t *out_len, char *out_str);

/* The caller's buffers for a list of names. */
typedef struct name_buffers {
    int n_buffers;
    size_t buffer_len;
    char **buffers;
    int *count;
    size_t *longest;
} name_buffers;

int start_names(const name_buffers *names, int count);
void give_name(const name_buffers *names, int index, const char *name);

/* ---- Input ---------------------------------------------------------------------------------- */

int dense_table(const void *data, int data_type, int32_t n_rows, int32_t n_columns,
                bool is_row_major, qw_table *out);

typedef struct sparse_input {
    const void *offsets;
    int offset_type;
    const int32_t *indices;
    const void *values;
    int value_type;
    int64_t n_offsets;
    int64_t n_values;
    int64_t n_across; /* columns of CSR, rows of CSC */
} sparse_input;

int sparse_table(qw_table_kind kind, sparse_input input, qw_table *out);

/* Arrow data that we own, and must release whether or not the call succeeds. */
typedef struct arrow_input {
    struct ArrowSchema *schema;
    struct ArrowArray *chunks;
    int64_t n_chunks;
    bool is_from_stream; /* so the structs themselves are ours too */
    qw_table *tables;
} arrow_input;

int arrow_read_stream(struct ArrowArrayStream *stream, arrow_input *out);

/* Fills in `tables`, one for each chunk. */
int arrow_make_tables(arrow_input *input);

/* The values of an array, or of a table's columns one after another, for free(). */
int arrow_values(const arrow_input *input, double **out, int64_t *length);
void arrow_release(arrow_input *input);

/* ---- Handles -------------------------------------------------------------------------------- */

/* The thread's cluster, or NULL. */
qw_cluster *thread_cluster(void);

struct lgbm_dataset {
    atomic_int n_references; /* boosters hold some, so handles may be freed in any order */
    qw_dataset *core;
    int32_t *positions; /* renumbered, as they were last lent */

    /* While rows are pushed. */
    qw_mutex lock;
    bool is_open;
    bool waits; /* for LGBM_DatasetMarkFinished */
    int64_t n_pushed;
    int32_t n_classes;
    float *labels;
    float *weights;
    double *init_scores;
    int32_t *query_ids;
};

/* Takes `core` over, even if it fails. */
int dataset_wrap(qw_dataset *core, DatasetHandle *out);

/* LightGBM's callers expect a Dataset that was given no labels to have labels of 0. */
int default_labels(qw_dataset *core);
void drop_metadata(DatasetHandle dataset);

/* Their `params` are for free(). */
int dataset_options(const char *params, DatasetHandle reference, qw_dataset_options *out);
int dataset_from_tables(const qw_table *tables, int64_t n_tables, const char *params,
                        DatasetHandle reference, DatasetHandle *out);

/* A predictor, with what it was made for. */
typedef struct prediction {
    int type;
    qw_rounds rounds;
    const char *params;
} prediction;

/* A forked child has none of the threads that held an object's locks. The first of its threads to
 * use the object gets true here, opens the locks, and calls end_adoption(); the others wait. */
bool begin_adoption(_Atomic int *process);
void end_adoption(_Atomic int *process);

typedef struct kept_predictor {
    _Atomic int process; /* whose lock this is; 0 until its first use makes it */
    qw_mutex lock;
    bool is_busy;
    qw_predictor *core;
    prediction made_for; /* with a copy of the parameters */
    int generation;
} kept_predictor;

void kept_predictor_free(kept_predictor *kept);

struct lgbm_booster {
    _Atomic int process; /* whose lock this is; 0 until its first use makes it */
    bool is_being_written;
    bool is_torn;         /* by a fork that came meanwhile, so that it cannot train on */
    qw_shared_mutex lock; /* shared by readers of `model`; training takes it alone */
    qw_model *model;
    int generation;      /* changes when `model` is replaced */
    qw_trainer *trainer; /* NULL for a model that was loaded */
    DatasetHandle *sets; /* the training rows, then the validation sets */
    int n_sets;
    char **params; /* those of creation, then of each reset */
    int n_params;
    bool is_loaded;
    bool is_custom;
    bool base_is_in_scores; /* the Datasets' initial scores stand for the trees merged in */
    kept_predictor kept;
};

int booster_wrap(qw_model *model, BoosterHandle *out);

/* Evaluate a call while they hold the booster's lock. */
#define READING(booster, call) (lock_booster(booster, false), unlock_booster(booster, call))
#define WRITING(booster, call) (lock_booster(booster, true), unlock_booster(booster, call))
void lock_booster(BoosterHandle booster, bool alone);
int unlock_booster(BoosterHandle booster, int outcome);

int create_predictor(BoosterHandle booster, prediction wanted, qw_predictor **out);

#endif
