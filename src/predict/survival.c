#include "predict/survival.h"

#include "backend/steps.h"
#include "base/memory.h"
#include "math/objectives.h"
#include "steps/survival.h"

qw_status qw_survival_check(const qw_predictor *predictor, qw_error *err) {
    const qw_objective_kind objective = qw_model_link(predictor->model).objective;
    if (predictor->params->survival_times.count == 0) return QW_OK;
    if (!qw_objective_has(objective, QW_SURVIVAL))
        return QW_FAIL(
            err, QW_ERROR_ARGUMENT,
            "survival_times needs a model of objective=survival_cox or survival_aft, but "
            "this is of objective=%s",
            qw_objective_name(objective));
    if (predictor->kind == QW_PREDICT_VALUE) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "survival_times cannot be used with raw scores, leaves or contributions");
}

static bool is_aft(const qw_plan *plan) {
    return plan->model->settings->link.objective == QW_OBJECTIVE_SURVIVAL_AFT;
}

qw_status qw_survival_plan(const qw_predictor *predictor, qw_plan *plan, qw_error *err) {
    static const char *const names[] = {"aft_loss_distribution", "aft_loss_distribution_scale"};
    if (predictor->params->survival_times.count == 0 || !is_aft(plan)) return QW_OK;
    qw_status status = QW_OK;
    qw_text text = {0};
    qw_params *trained = NULL;
    for (size_t i = 0; i < QW_COUNT_OF(names); i++) {
        char *value = NULL;
        QW_TRY(qw_model_param(plan->model, names[i], &value, err));
        if (value) qw_text_format(&text, " %s=%s", names[i], value);
        qw_free(value);
    }
    QW_TRY(qw_text_check(&text, err));
    QW_TRY(qw_params_parse_quietly(text.data, &trained, err));
    plan->aft_distribution = trained->aft_loss_distribution;
    plan->aft_scale = trained->aft_loss_distribution_scale;
done:
    qw_params_free(trained);
    qw_text_free(&text);
    return status;
}

/* A baseline hazard can change while the trees do not, so it is no part of the plan. */
static qw_status find_marks(const qw_predictor *predictor, const qw_plan *plan, double *marks,
                            qw_survival_args *args, qw_error *err) {
    const double *times = predictor->params->survival_times.items;
    if (!is_aft(plan)) {
        const qw_rounds rounds = {plan->model->first_round, plan->packed.forest.n_rounds};
        args->distribution = QW_AFT_EXTREME;
        args->slope = 1;
        return qw_model_log_hazards(predictor->model, rounds, times, args->n_times, marks, err);
    }
    args->distribution = plan->aft_distribution;
    args->slope = -1 / plan->aft_scale;
    for (int32_t i = 0; i < args->n_times; i++) marks[i] = -args->slope * qw_log_e(times[i]);
    return QW_OK;
}

qw_status qw_survival_run(const qw_predictor *predictor, const qw_plan *plan, qw_backend *backend,
                          const qw_loaded_model *loaded, const qw_predict_batch *batch,
                          qw_error *err) {
    qw_status status = QW_OK;
    /* The curves are drawn where they are wanted, so that only scores travel. */
    qw_backend *home =
        batch->out_on_gpu || backend->gpu == QW_CPU ? backend : predictor->inline_cpu;
    qw_survival_args args = {.out = batch->out, .n_times = (int32_t)batch->width};
    qw_predict_batch scored = *batch;
    double *marks = NULL;
    scored.width = 1;
    scored.out = NULL;
    QW_TRY(QW_MALLOC(&marks, args.n_times, err));
    QW_TRY(find_marks(predictor, plan, marks, &args, err));
    QW_TRY(QW_DEVICE_DUPLICATE(home, &args.marks, marks, args.n_times, err));
    QW_TRY(QW_DEVICE_ALLOC(home, &scored.out, batch->n_rows, err));
    QW_TRY(backend->predict->run(backend, loaded, &scored, err));
    args.scores = scored.out;
    QW_TRY(qw_steps_run(home, QW_STEP(qw_survive, &args, batch->n_rows * batch->width), err));
    QW_TRY(home->memory->wait(home, err));
done:
    QW_DEVICE_FREE(home, scored.out);
    QW_DEVICE_FREE(home, args.marks);
    qw_free(marks);
    return status;
}
