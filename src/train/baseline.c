/* The baseline hazard of a Cox model, from the training rows' scores. */
#include "base/log.h"
#include "base/memory.h"
#include "train/trainer.h"

typedef struct baseline_job {
    qw_trainer *trainer;
    int32_t n_rounds;
    double *values; /* from the first member */
    int64_t n_times;
} baseline_job;

static qw_status find_baseline(void *context, const qw_member *member, qw_error *err) {
    baseline_job *job = context;
    qw_trainer *trainer = job->trainer;
    const qw_tree_list trees = {.items = trainer->trees.items, .count = job->n_rounds};
    const qw_scored_set_part *part = &trainer->sets[0]->parts[member->index];
    qw_status status = QW_OK;
    double *means = NULL;
    double *values = NULL;
    QW_TRY(qw_worker_prepare(trainer, member, err));
    QW_TRY(qw_scored_set_follow(trainer->sets[0], member->index, &trees, false, err));
    QW_TRY(qw_trainer_average(trainer, part, job->n_rounds, &means, err));
    qw_risk_sets *sets = qw_objective_risk_sets(trainer->workers[member->index].objective);
    QW_TRY(QW_MALLOC(&values, 2 * qw_risk_sets_count(sets), err));
    QW_TRY(qw_risk_sets_baseline(sets, means ? means : part->scores, values, err));
    if (member->index > 0) goto done;
    qw_free(job->values); /* of a try on another device */
    job->values = values;
    job->n_times = qw_risk_sets_count(sets);
    values = NULL;
done:
    QW_DEVICE_FREE(member->backend, means);
    qw_free(values);
    return status;
}

qw_status qw_trainer_fit_baseline(qw_trainer *trainer, int32_t n_rounds, qw_error *err) {
    QW_CHECK(qw_trainer_check(trainer, err));
    if (trainer->params->objective != QW_OBJECTIVE_SURVIVAL_COX) return QW_OK;
    QW_CHECK(qw_trainer_gate(trainer, qw_trainer_refresh(trainer, err), err));
    const int32_t n_held = qw_trainer_n_rounds(trainer);
    baseline_job job = {.trainer = trainer,
                        .n_rounds = n_rounds > 0 ? QW_MIN(n_rounds, n_held) : n_held};
    qw_status status = qw_trainer_perform(trainer, find_baseline, &job, err);
    if (status == QW_OK)
        status = qw_model_set_baseline(trainer->model, job.n_rounds, job.values, job.n_times, err);
    qw_free(job.values);
    return status;
}

qw_status qw_trainer_renew_baseline(qw_trainer *trainer, qw_error *err) {
    qw_error cause;
    const qw_status status = qw_trainer_fit_baseline(trainer, 0, &cause);
    if (status == QW_OK) return QW_OK;
    if (status != QW_ERROR_MEMORY && status != QW_ERROR_DEVICE)
        return QW_FAIL(err, status, "%s", cause.message);
    qw_log(trainer->params->verbosity, QW_LOG_WARNING,
           "The model is left without the baseline hazard of its rounds: %s", cause.message);
    return QW_OK;
}
