/* A Dataset, as the rest of the core sees it. Its rows and fields reach a device through
 * dataset/share.h.
 *
 * The files of this folder:
 *
 *   build/                    from tables to a Dataset; builder.h has the map
 *   file/                     save.c, load.c, and verify.c, which checks what was loaded
 *   dataset.c                 its lifetime and parameters, and questions about it
 *   store                     binned rows on one device
 *   fields, field_values      labels, weights and the like, and the arrays that hold them
 *   rounding                  whether float32 would blur the labels
 *   query_ids.c               from a query id for each row to the queries' sizes
 *   base_scores               what a base model predicts for the rows, to continue from
 *   positions                 numbering the positions at which rows were shown
 *   runs                      where this process's rows stand among all
 *   share                     one rank's rows and fields, on its device
 *   recode                    those rows with their category columns encoded
 *   label_columns             a share for each column of its labels
 *   cut_at_queries            moving the cuts between cards to the ends of queries
 *   subset.c, add_features.c  some of the rows; more features
 */
#ifndef QW_DATASET_DATASET_H
#define QW_DATASET_DATASET_H

#include "base/thread.h"
#include "binning/binning.h"
#include "input/schema.h"
#include "params/params.h"

enum { QW_N_FIELDS = QW_FIELD_POSITION + 1, QW_MAX_LABEL_COLUMNS = 1 << 20 };

/* See dataset/base_scores.h. All zeros means that there are none. */
typedef struct qw_base_scores {
    qw_model *model;                     /* a copy, so its trees stay as they were */
    struct qw_field_values *scores;      /* class after class */
    struct qw_field_values *init_scores; /* those that `scores` include, or NULL */
    int64_t n_scored;                    /* less than the Dataset's rows until the last batch */
    qw_predictor *predictor;             /* until then too */
} qw_base_scores;

struct qw_dataset {
    atomic_int n_references;
    int64_t n_rows;
    int64_t n_global_rows; /* of all the cluster's processes */
    int32_t label_index;   /* the label's column in a text file, otherwise 0 */
    qw_schema *file_names; /* NULL, or those by which the caller placed a file's columns */
    qw_params *params;
    qw_schema *schema;
    qw_binning *binning; /* there once the Dataset is ready */
    qw_cluster *cluster; /* or NULL */
    qw_row_run *runs;    /* where the rows stand among all: ascending, none empty */
    int32_t n_runs;

    /* Changes whenever a field is set or features are added. Shares made before then stay valid,
     * with the old contents. */
    atomic_uint_fast64_t version;

    /* Private to src/dataset/. */
    bool has_rows;              /* false if it was saved without them */
    struct qw_builder *builder; /* from qw_dataset_begin() until qw_dataset_finish() */
    int64_t *source_rows;       /* of a subset, outside a cluster; otherwise NULL */
    qw_fork_lock lock;          /* guards what follows, which is filled in on demand */
    struct qw_store *stores;    /* a list */
    struct qw_field_values *fields[QW_N_FIELDS];
    qw_base_scores base;
};

/* Another reference, for qw_dataset_free(). */
qw_dataset *qw_dataset_retain(const qw_dataset *dataset);

/* Fails, saying why, unless the Dataset is finished and has its rows. */
qw_status qw_dataset_check_ready(const qw_dataset *dataset, qw_error *err);

/* The number by which the user knows a row: for a subset, that in the data it was taken from. */
int64_t qw_dataset_source_row(const qw_dataset *dataset, int64_t row);

/* Where the rows are held, for qw_job: on the first of their GPUs, if any has them. */
qw_place qw_dataset_place(const qw_dataset *dataset);

/* The bins that are stored for all rows together, for qw_job. */
int64_t qw_dataset_n_values(const qw_dataset *dataset);

/* Brings the rows to the host, and gives up the copies on GPUs. Shares keep theirs. */
qw_status qw_dataset_leave_gpus(qw_dataset *dataset, qw_error *err);

/* Loads a file written by qw_dataset_save(). `*out` is NULL, with QW_OK, if it is a file of another
 * kind; LightGBM's binary files are an error that says what to do. `options` may be NULL. */
qw_status qw_dataset_load(const char *path, const qw_dataset_options *options, qw_dataset **out,
                          qw_error *err);

/* Whether a file starts as those of qw_dataset_save() do. */
qw_status qw_file_is_dataset(const char *path, bool *out, qw_error *err);

/* ---- For src/dataset/ ----------------------------------------------------------------------- */

/* An object with one reference and nothing in it. */
qw_status qw_dataset_new(qw_dataset **out, qw_error *err);

/* Ends a call that all ranks make together, as qw_cluster_settle() does, and frees what it has made
 * if any of them failed. */
qw_status qw_dataset_settle(qw_cluster *cluster, qw_status status, qw_dataset **made,
                            qw_error *err);

/* New parameters: `text` on top of `built`, except for all that shaped its bins. */
qw_status qw_params_inherit(const qw_params *built, const char *text, qw_params **out,
                            qw_error *err);

/* New parameters: only those that shaped the bins. */
qw_status qw_params_of_bins(const qw_params *built, qw_params **out, qw_error *err);

/* The lock, which also serves callers that hold a const pointer. */
qw_dataset *qw_dataset_lock(const qw_dataset *dataset);
void qw_dataset_unlock(qw_dataset *dataset);

#endif
