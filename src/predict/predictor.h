/* A predictor: a model, a kind of prediction and its options, with what it keeps between calls.
 *
 * The files of this folder:
 *
 *   predictor.c   making a predictor, and keeping its plans and back ends
 *   plan.c        packing rounds of a model for a back end
 *   shap_paths.c  the part of a plan that SHAP values need
 *   shap_pairs.c  and the part that their interactions need
 *   background    the rows that interventional values are taken against
 *   run.c         one call: its checks, its device and its batches
 *   survival.c    survival curves
 *   sparse.c      contributions as a sparse matrix
 */
#ifndef QW_PREDICT_PREDICTOR_H
#define QW_PREDICT_PREDICTOR_H

#include "backend/predict.h"
#include "params/params.h"
#include "predict/background.h"

typedef struct qw_session qw_session;

struct qw_predictor {
    qw_model *model;
    qw_predict_kind kind;
    qw_rounds rounds;
    qw_params *params;
    bool keeps_sums;          /* of a random forest's trees, for training to continue from */
    qw_background background; /* for interventional values */
    qw_backend *inline_cpu;   /* without threads, and so without state: all callers share it */

    /* Under qw_lock(). */
    qw_plan *plan;        /* NULL until the first call; made again when the model has changed */
    qw_session *idle_gpu; /* or NULL */
};

/* A back end with a plan loaded, for one call at a time. */
struct qw_session {
    qw_backend *backend;
    qw_plan *plan; /* a reference to the one that is loaded, or NULL */
    qw_loaded_model loaded;
    int64_t process; /* the one whose GPU context this is */
};

const qw_model *qw_predictor_model(const qw_predictor *predictor);

/* A reference to a plan for the model as it is now. */
qw_status qw_predictor_plan(const qw_predictor *predictor, qw_plan **out, qw_error *err);

/* Starting a GPU's back end and loading a plan take milliseconds, so one such session is kept for
 * the next call. CPU threads are not: they start quickly, and an idle model should hold none. */
qw_status qw_session_open(const qw_predictor *predictor, qw_plan *plan, int32_t gpu,
                          int32_t n_threads, qw_session **out, qw_error *err);
void qw_session_close(const qw_predictor *predictor, qw_session *session, bool has_failed);

/* How many values a row gets from a model of this many rounds. */
int64_t qw_predictor_width_of(const qw_predictor *predictor, int32_t n_rounds);

/* Takes the compact contributions of some rows, in host memory. */
typedef qw_status qw_sink_fn(void *context, const qw_plan *plan, const qw_predict_batch *batch,
                             qw_error *err);

/* One call. Its results go to `sink` if there is one, and otherwise to `out`. */
typedef struct qw_prediction {
    const qw_table *table;
    int64_t first_row; /* the number by which messages call the table's first */
    const qw_array *offsets;
    double *out;
    int64_t length;
    qw_sink_fn *sink;
    void *context;
    bool wants_keys; /* for the sink; see qw_predict_batch */
} qw_prediction;

qw_status qw_predict(const qw_predictor *predictor, const qw_prediction *call, qw_error *err);

#endif
