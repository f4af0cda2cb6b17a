#include "train/base_objective.h"

#include "base/memory.h"
#include "base/number.h"
#include "math/objectives.h"
#include "model/model.h"
#include "params/table.h"

/* LightGBM's files hold six digits of it. */
#define SIGMOID_TOLERANCE 1e-5

static bool is_link_param(qw_param_id id) {
    return id == QW_PARAM_objective || id == QW_PARAM_num_class || id == QW_PARAM_reg_sqrt;
}

/* The weight of positives is set by one of two parameters, which exclude each other. */
static bool is_open(const qw_params *given, qw_param_id id) {
    if (id == QW_PARAM_is_unbalance || id == QW_PARAM_scale_pos_weight)
        return !QW_GIVEN(given, is_unbalance) && !QW_GIVEN(given, scale_pos_weight);
    return !given->given[id] && id != QW_PARAM_objective_seed && !is_link_param(id);
}

/* Such as a quantile's level. */
static qw_status add_settings(const qw_model *base, const qw_params *given, qw_text *text,
                              qw_error *err) {
    for (qw_param_id id = 0; id < QW_N_PARAMS; id++) {
        const qw_param_entry *entry = &qw_param_table[id];
        if (strcmp(entry->group, "objective") != 0 || !is_open(given, id)) continue;
        char *value = NULL;
        if (id != QW_PARAM_sigmoid || !qw_objective_has(qw_model_link(base).objective, QW_LOGISTIC))
            QW_CHECK(qw_model_param(base, entry->name, &value, err));
        if (value) qw_text_format(text, " %s=%s", entry->name, value);
        qw_free(value);
    }
    return QW_OK;
}

static void add_link(const qw_link *link, const qw_params *given, qw_text *text) {
    const qw_objective_kind objective =
        QW_GIVEN(given, objective) ? given->objective : link->objective;
    if (!QW_GIVEN(given, objective))
        qw_text_format(text, " objective=%s", qw_objective_name(objective));
    if (!QW_GIVEN(given, num_class) &&
        (objective == QW_OBJECTIVE_CUSTOM || qw_objective_has(objective, QW_MULTICLASS)))
        qw_text_format(text, " num_class=%d", link->n_classes);
    if (!QW_GIVEN(given, reg_sqrt) && qw_transform_squares(link->transform))
        qw_text_add(text, " reg_sqrt=true");
    if (!QW_GIVEN(given, sigmoid) && qw_objective_has(link->objective, QW_LOGISTIC)) {
        qw_text_add(text, " sigmoid=");
        qw_text_short(text, link->sigmoid);
    }
}

qw_status qw_objective_inherit(const qw_model *base, const qw_params *given, qw_params **out,
                               qw_error *err) {
    const qw_link link = qw_model_link(base);
    if (link.objective == QW_OBJECTIVE_CUSTOM && !QW_GIVEN(given, objective))
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The base model was trained with a custom objective, which a model does not "
                       "keep: give the objective to continue with");
    qw_status status = QW_OK;
    qw_text text = {0};
    add_link(&link, given, &text);
    if (!QW_GIVEN(given, objective)) QW_TRY(add_settings(base, given, &text, err));
    QW_TRY(qw_text_check(&text, err));
    QW_TRY(qw_params_update_quietly(given, text.data, out, err));
done:
    qw_text_free(&text);
    return status;
}

qw_status qw_objective_check_link(const qw_model *model, const qw_params *params, qw_error *err) {
    const qw_link old = qw_model_link(model);
    const qw_link new = qw_link_of(params);
    if (qw_model_n_trees(model) == 0 || old.objective == QW_OBJECTIVE_CUSTOM ||
        new.objective == QW_OBJECTIVE_CUSTOM)
        return QW_OK;
    /* A hazard rises with the score, where a time or an amount is its exponential. */
    const bool same_sense = (old.objective == QW_OBJECTIVE_SURVIVAL_COX) ==
                            (new.objective == QW_OBJECTIVE_SURVIVAL_COX);
    if (same_sense &&
        old.transform == new.transform &&fabs(new.sigmoid / old.sigmoid - 1) < SIGMOID_TOLERANCE)
        return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "The model's trees were trained with objective=%s, and objective=%s%s has "
                   "another link: it would read their scores on another scale. Keep the objective, "
                   "or start a new model with init_score",
                   qw_objective_name(old.objective), qw_objective_name(new.objective),
                   old.objective == new.objective ? " with this sigmoid or reg_sqrt" : "");
}
