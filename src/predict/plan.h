/* A plan: some rounds of a model, packed for one kind of prediction. It lives in host memory, never
 * changes, and is shared by counting references. */
#ifndef QW_PREDICT_PLAN_H
#define QW_PREDICT_PLAN_H

#include "backend/predict.h"
#include "model/parts.h"

typedef struct qw_plan {
    atomic_int n_references;
    qw_model *model; /* a private copy of the rounds */
    qw_packed_model packed;
    uint8_t *uses;   /* of each feature by these rounds; see input/match_names.h */
    bool has_levels; /* for any feature */

    /* For the survival curves of a survival_aft model. */
    int32_t aft_distribution;
    double aft_scale;
} qw_plan;

qw_status qw_plan_create(const qw_model *model, qw_predict_kind kind, qw_rounds rounds,
                         qw_plan **out, qw_error *err);
qw_plan *qw_plan_retain(qw_plan *plan);
void qw_plan_free(qw_plan *plan);

/* ---- For src/predict/ ----------------------------------------------------------------------- */

/* A node's slot and key. Its set, if it has one, is added to the plan's. */
qw_packed_node qw_plan_pack_node(qw_plan *plan, const qw_tree *tree, const qw_tree_node *node);

qw_status qw_plan_add_shap_paths(qw_plan *plan, qw_error *err);

/* For interactions, of a model whose columns have passed the check. */
qw_status qw_check_pair_columns(int32_t n_columns, qw_error *err);
qw_status qw_plan_add_shap_pairs(qw_plan *plan, qw_error *err);

#endif
