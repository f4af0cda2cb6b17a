/* Prediction on a back end: a model is loaded once, and then applied to batches of rows. */
#ifndef QW_BACKEND_PREDICT_H
#define QW_BACKEND_PREDICT_H

#include "backend/backend.h"
#include "input/table.h"
#include "math/interactions.h"
#include "math/interventional.h"

/* Some rounds of a model, packed for one kind of prediction, in host memory. predict/plan.h makes
 * them. */
typedef struct qw_packed_model {
    qw_predict_kind kind;
    qw_scoring scoring;  /* left for the predictor to set */
    qw_forest forest;    /* without nodes, for contributions */
    qw_shap_paths paths; /* for contributions */

    int32_t n_trees;
    int32_t n_columns;
    int32_t n_inputs;     /* the columns that are used */
    int32_t *columns;     /* those, ascending */
    int32_t *first_slots; /* for each column, and then the number of slots */
    int32_t mode;         /* what the trees need of QW_WALK_ANY */
    uint8_t *tree_modes;
    bool has_categories;

    /* The lengths of the forest's and the traversals' arrays. */
    int64_t n_nodes;
    int64_t n_set_words;
    int64_t n_terms;
    int64_t n_vector_values;
    int64_t n_stops;
    int64_t n_points;
    int64_t n_partners;
    int64_t n_binomials;

    int64_t steps_per_row; /* about how many nodes or stops a row visits */
} qw_packed_model;

static inline bool qw_kind_explains(qw_predict_kind kind) {
    return kind >= QW_PREDICT_CONTRIBUTION;
}

/* The doubles that an explained row keeps for each level, and the values that it sums for a class.
 */
static inline int64_t qw_explain_frame(const qw_packed_model *model) {
    if (model->kind == QW_PREDICT_INTERVENTIONAL) return 1;
    return model->kind == QW_PREDICT_INTERACTION ? QW_PAIR_FRAME : QW_SHAP_FRAME;
}

static inline int64_t qw_explain_values(const qw_packed_model *model) {
    return (int64_t)model->n_inputs + model->paths.n_pairs;
}

/* The narrow form of the nodes, which is the caller's; NULL if a field does not fit. */
qw_status qw_narrow_nodes(const qw_packed_model *model, qw_narrow_node **out, qw_error *err);

/* A model in the form that one back end wants. */
typedef struct qw_loaded_model {
    const qw_packed_model *model; /* borrowed */
    void *on_device;
} qw_loaded_model;

/* Rows of a table in host memory or on the back end's GPU. Columns that it lacks are 0. */
typedef struct qw_predict_batch {
    const qw_source *source;
    int64_t first_row;
    int64_t n_rows;
    const qw_array *offsets; /* for the whole table; may be NULL */
    double *out;             /* for these rows, `width` values each */
    int64_t width;
    bool out_on_gpu;
    bool is_compact; /* contributions of only the columns that the model uses */
    bool wants_keys; /* and no prediction: `out` gets the bits of each slot's wide key */

    /* Raised to the qw_fraction_mark() of each fraction that is met for a category, with rows
     * counted from `first_row`. So the check needs no pass of its own. */
    _Atomic(uint64_t) *fraction;

    /* For interventional values: a part of the background, in host memory. */
    const qw_patterns *patterns;
    bool adds; /* `out` holds the values of earlier parts */
} qw_predict_batch;

/* About what a row costs, in visits to a node; at least 1. */
static inline int64_t qw_predict_batch_row_steps(const qw_packed_model *model,
                                                 const qw_predict_batch *batch) {
    const int64_t n_entries = batch->source->is_sparse ? batch->source->max_entries : 0;
    const qw_patterns *patterns = batch->patterns;
    const int64_t n_steps =
        patterns ? patterns->n_runs + patterns->n_items / 8 : model->steps_per_row;
    return (batch->wants_keys ? 0 : n_steps) + batch->width + n_entries;
}

typedef struct qw_predict_ops {
    /* After a failure the model must still be unloaded. */
    qw_status (*load)(qw_backend *backend, qw_loaded_model *loaded, qw_error *err);
    void (*unload)(qw_backend *backend, qw_loaded_model *loaded);

    /* How many rows like these, at least 1, fit in memory and take a fraction of a second. */
    int64_t (*batch_rows)(qw_backend *backend, const qw_packed_model *model,
                          const qw_predict_batch *batch);

    /* The results are complete when it returns. */
    qw_status (*run)(qw_backend *backend, const qw_loaded_model *loaded,
                     const qw_predict_batch *batch, qw_error *err);
} qw_predict_ops;

#endif
