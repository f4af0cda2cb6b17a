#include "predict/predictor.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "math/objectives.h"
#include "model/lock.h"
#include "predict/survival.h"

/* ---- Plans ---------------------------------------------------------------------------------- */

/* Only where the order of the scores is what matters, which it is not among several labels. */
static bool can_stop_early(qw_predict_kind kind, const qw_link *link) {
    const int32_t traits = link->n_classes > 1 ? QW_MULTICLASS : QW_CLASSIFIES | QW_RANKING;
    return (kind == QW_PREDICT_VALUE || kind == QW_PREDICT_RAW) &&
           qw_objective_has(link->objective, traits);
}

static qw_scoring scoring_of(const qw_predictor *predictor, const qw_plan *plan) {
    const qw_params *params = predictor->params;
    const qw_model_settings *settings = plan->model->settings;
    qw_scoring scoring = {
        .lists_trees = predictor->kind == QW_PREDICT_LEAF,
        .stop_margin = params->pred_early_stop_margin,
        .divisor = 1,
        .link = settings->link,
    };
    if (predictor->kind != QW_PREDICT_VALUE || params->survival_times.count)
        scoring.link.transform = QW_TRANSFORM_NONE;
    if (!predictor->keeps_sums) scoring.divisor = qw_model_divisor(plan->model);
    if (!params->pred_early_stop) return scoring;
    if (can_stop_early(predictor->kind, &settings->link))
        scoring.stop_rounds = params->pred_early_stop_freq;
    else
        qw_log(params->verbosity, QW_LOG_WARNING,
               "pred_early_stop has no effect here: it applies to the scores of binary, "
               "multiclass and ranking models with one label");
    return scoring;
}

static qw_status make_plan(const qw_predictor *predictor, qw_plan **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_plan *plan = NULL;
    QW_TRY(qw_plan_create(predictor->model, predictor->kind, predictor->rounds, &plan, err));
    QW_TRY(qw_survival_plan(predictor, plan, err));
    plan->packed.scoring = scoring_of(predictor, plan);
    *out = plan;
    return QW_OK;
done:
    qw_plan_free(plan);
    return status;
}

/* Threads that find the plan stale each make their own, rather than wait for a lock. */
qw_status qw_predictor_plan(const qw_predictor *predictor, qw_plan **out, qw_error *err) {
    qw_predictor *cache = (qw_predictor *)predictor;
    qw_lock(cache);
    const bool is_fresh =
        cache->plan && qw_model_version(cache->plan->model) == qw_model_version(cache->model);
    *out = is_fresh ? qw_plan_retain(cache->plan) : NULL;
    qw_unlock(cache);
    if (is_fresh) return QW_OK;

    QW_CHECK(make_plan(predictor, out, err));
    qw_lock(cache);
    qw_plan *stale = cache->plan;
    cache->plan = qw_plan_retain(*out);
    qw_unlock(cache);
    qw_plan_free(stale);
    return QW_OK;
}

/* ---- Sessions ------------------------------------------------------------------------------- */

static void unload(qw_session *session) {
    if (!session->plan) return;
    session->backend->predict->unload(session->backend, &session->loaded);
    qw_plan_free(session->plan);
    session->plan = NULL;
}

/* A forked child must not touch its parent's GPU context, so it abandons such a session. */
static void free_session(qw_session *session) {
    if (!session || session->process != qw_process_id()) return;
    unload(session);
    qw_backend_free(session->backend);
    qw_free(session);
}

static qw_session *swap_idle(const qw_predictor *predictor, qw_session *session) {
    qw_lock(predictor);
    qw_session *idle = predictor->idle_gpu;
    ((qw_predictor *)predictor)->idle_gpu = session;
    qw_unlock(predictor);
    return idle;
}

qw_status qw_session_open(const qw_predictor *predictor, qw_plan *plan, int32_t gpu,
                          int32_t n_threads, qw_session **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_session *session = gpu == QW_CPU ? NULL : swap_idle(predictor, NULL);
    *out = NULL;
    if (!session || session->process != qw_process_id() || session->backend->gpu != gpu ||
        qw_backend_is_lost(session->backend)) {
        free_session(session);
        QW_CHECK(QW_CALLOC(&session, 1, err));
        session->process = qw_process_id();
        QW_TRY(qw_backend_create(gpu, n_threads, predictor->params->verbosity, &session->backend,
                                 err));
    }
    if (session->plan != plan) {
        unload(session);
        session->plan = qw_plan_retain(plan);
        session->loaded.model = &plan->packed;
        QW_TRY(session->backend->predict->load(session->backend, &session->loaded, err));
    }
    *out = session;
    return QW_OK;
done:
    free_session(session);
    return status;
}

void qw_session_close(const qw_predictor *predictor, qw_session *session, bool has_failed) {
    if (session && !has_failed && session->backend->gpu != QW_CPU)
        session = swap_idle(predictor, session);
    free_session(session);
}

/* ---- Predictors ----------------------------------------------------------------------------- */

static qw_status check_options(qw_predict_kind kind, const qw_params *params, qw_error *err) {
    if ((int)kind < QW_PREDICT_VALUE || kind > QW_PREDICT_INTERVENTIONAL)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Unknown kind of prediction %d: it must be 0 (value), 1 (raw), 2 (leaf), "
                       "3 (contribution), 4 (interaction) or 5 (interventional)",
                       kind);
    if (params->pred_early_stop &&
        (params->pred_early_stop_freq <= 0 || !(params->pred_early_stop_margin >= 0)))
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Check failed: pred_early_stop needs pred_early_stop_freq > 0 and "
                       "pred_early_stop_margin >= 0");
    return QW_OK;
}

qw_status qw_predictor_create(const qw_model *model, qw_predict_kind kind, qw_rounds rounds,
                              const char *params, qw_predictor **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_predictor *predictor = NULL;
    *out = NULL;
    QW_CHECK(QW_CALLOC(&predictor, 1, err));
    *predictor = (qw_predictor){.kind = kind, .rounds = rounds};
    if (kind == QW_PREDICT_INTERVENTIONAL) /* its background is read for these trees */
        QW_TRY(qw_model_copy(model, QW_ALL_ROUNDS, &predictor->model, err));
    else
        predictor->model = qw_model_retain(model);
    if (kind == QW_PREDICT_INTERACTION)
        QW_TRY(qw_check_pair_columns(qw_model_schema(model)->n_columns, err));
    QW_TRY(qw_params_parse(params, &predictor->params, err));
    QW_TRY(check_options(kind, predictor->params, err));
    QW_TRY(qw_survival_check(predictor, err));
    QW_TRY(qw_backend_create(QW_CPU, 1, predictor->params->verbosity, &predictor->inline_cpu, err));
    *out = predictor;
    return QW_OK;
done:
    qw_predictor_free(predictor);
    return status;
}

void qw_predictor_free(qw_predictor *predictor) {
    if (!predictor) return;
    free_session(predictor->idle_gpu);
    qw_plan_free(predictor->plan);
    qw_free(predictor->background.keys);
    qw_backend_free(predictor->inline_cpu);
    qw_params_free(predictor->params);
    qw_model_free(predictor->model);
    qw_free(predictor);
}

qw_status qw_predictor_add_background(qw_predictor *predictor, const qw_table *table,
                                      qw_error *err) {
    if (!predictor || predictor->kind != QW_PREDICT_INTERVENTIONAL)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Only an interventional predictor has a background");
    qw_status status = QW_OK;
    qw_background *background = &predictor->background;
    qw_plan *plan = NULL;
    QW_CHECK(qw_table_check(table, err));
    QW_CHECK(qw_predictor_plan(predictor, &plan, err));
    const qw_prediction call = {
        .table = table, .sink = qw_background_take, .context = background, .wants_keys = true};
    QW_TRY(qw_background_reserve(background, plan, table->n_rows, err));
    QW_TRY(qw_predict(predictor, &call, err));
    background->n_rows += table->n_rows;
done:
    qw_plan_free(plan);
    return status;
}

const qw_model *qw_predictor_model(const qw_predictor *predictor) {
    return predictor->model;
}

int64_t qw_predictor_width_of(const qw_predictor *predictor, int32_t n_rounds) {
    const int64_t n_classes = predictor->model->n_classes;
    if (predictor->params->survival_times.count) return predictor->params->survival_times.count;
    if (predictor->kind == QW_PREDICT_LEAF) return n_classes * n_rounds;
    if (!qw_kind_explains(predictor->kind)) return n_classes;
    const int64_t side = (int64_t)qw_model_schema(predictor->model)->n_columns + 1;
    return n_classes * side * (predictor->kind == QW_PREDICT_INTERACTION ? side : 1);
}

int64_t qw_predictor_width(const qw_predictor *predictor) {
    const int32_t n_rounds = qw_model_describe(predictor->model).n_rounds;
    return qw_predictor_width_of(predictor, qw_rounds_clamp(predictor->rounds, n_rounds).count);
}
