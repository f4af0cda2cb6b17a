/* A plan: some rounds of a model, packed for one kind of prediction. It lives in host memory, never
 * changes, and is shared by counting references. */
#ifndef QW_PREDICT_PLAN_H
#define QW_PREDICT_PLAN_H

#include "math/shap.h"
#include "model/parts.h"

typedef struct qw_plan {
    atomic_int n_references;
    qw_model *model; /* a private copy of the rounds */
    qw_predict_kind kind;
    qw_scoring scoring;  /* left for the plan's maker to set */
    qw_forest forest;    /* without nodes, for contributions */
    qw_shap_paths paths; /* for contributions */

    int32_t n_columns;
    int32_t n_inputs;     /* the columns that are used */
    int32_t *columns;     /* those, ascending */
    int32_t *first_slots; /* for each column, and then the number of slots */
    int32_t mode;         /* what the trees need of QW_WALK_ANY */
    uint8_t *tree_modes;

    /* The lengths of the forest's and the traversals' arrays. */
    int64_t n_nodes;
    int64_t n_set_words;
    int64_t n_terms;
    int64_t n_stops;
    int64_t n_points;

    int64_t steps_per_row; /* about how many nodes or stops a row visits */
} qw_plan;

qw_status qw_plan_create(const qw_model *model, qw_predict_kind kind, qw_rounds rounds,
                         qw_plan **out, qw_error *err);
qw_plan *qw_plan_retain(qw_plan *plan);
void qw_plan_free(qw_plan *plan);

/* The narrow form of the nodes, which is the caller's; NULL if a field does not fit. */
qw_status qw_plan_narrow_nodes(const qw_plan *plan, qw_narrow_node **out, qw_error *err);

/* ---- For src/predict/ ----------------------------------------------------------------------- */

/* A node's slot and key. Its set, if it has one, is added to the plan's. */
qw_packed_node qw_plan_pack_node(qw_plan *plan, const qw_tree *tree, const qw_tree_node *node);

qw_status qw_plan_add_shap_paths(qw_plan *plan, qw_error *err);

#endif
