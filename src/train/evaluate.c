/* What a run tells about its sets: metrics and scores. A validation set catches up with the model
 * only when it is asked. */
#include "backend/steps.h"
#include "base/memory.h"
#include "dataset/dataset.h"
#include "objective/link.h"
#include "steps/score.h"
#include "train/arrays.h"
#include "train/resident.h"

typedef struct set_job {
    qw_trainer *trainer;
    int32_t set;
    double *metrics;

    qw_destination destination;
    bool is_raw;
    int32_t n_skipped; /* of the model's last rounds */
    qw_drop drop;
} set_job;

static qw_scored_set_part *part_of(const set_job *job, const qw_member *member) {
    return &job->trainer->sets[job->set]->parts[member->index];
}

static qw_status follow_model(const set_job *job, const qw_member *member, qw_error *err) {
    const qw_trainer *trainer = job->trainer;
    qw_scored_set *set = trainer->sets[job->set];
    QW_CHECK(qw_scored_set_open(set, member, trainer->devices.count, err));
    if (trainer->params->boosting == QW_BOOSTING_RF && set->init_scores)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, QW_FOREST_WITH_INIT_SCORE);
    const bool may_subtract = trainer->params->boosting == QW_BOOSTING_DART;
    const qw_tree_list trees = {.items = trainer->trees.items,
                                .count =
                                    trainer->trees.count - job->n_skipped * trainer->n_classes};
    return qw_scored_set_follow(set, member->index, &trees, may_subtract, err);
}

static qw_status open_metrics(void *context, const qw_member *member, qw_error *err) {
    const set_job *job = context;
    qw_scored_set_part *part = part_of(job, member);
    QW_CHECK(follow_model(job, member, err));
    if (part->metrics) return QW_OK;
    return qw_metrics_create(part->share, job->trainer->params, &part->metrics, err);
}

qw_status qw_trainer_open_set(qw_trainer *trainer, int32_t set, qw_error *err) {
    set_job job = {.trainer = trainer, .set = set};
    return qw_trainer_perform(trainer, open_metrics, &job, err);
}

qw_status qw_trainer_average(const qw_trainer *trainer, const qw_scored_set_part *part,
                             int32_t n_rounds, double **out, qw_error *err) {
    if (trainer->params->boosting != QW_BOOSTING_RF || n_rounds < 2) return QW_OK;
    const int64_t count = part->rows.n_rows * trainer->n_classes;
    QW_CHECK(QW_DEVICE_ALLOC(part->backend, out, count, err));
    const qw_rescale_args args = {.scores = part->scores, .out = *out, .divisor = n_rounds};
    return qw_steps_run(part->backend, QW_STEP(qw_divide_score, &args, count), err);
}

static qw_status evaluate(void *context, const qw_member *member, qw_error *err) {
    const set_job *job = context;
    const qw_scored_set_part *part = part_of(job, member);
    qw_status status = QW_OK;
    double *means = NULL;
    double *values = NULL;
    QW_TRY(open_metrics(context, member, err));
    QW_TRY(qw_trainer_average(job->trainer, part, qw_trainer_n_rounds(job->trainer), &means, err));
    if (member->index > 0) QW_TRY(QW_MALLOC(&values, job->trainer->n_metrics, err));
    QW_TRY(qw_metrics_evaluate(part->metrics, means ? means : part->scores,
                               values ? values : job->metrics, err));
done:
    qw_free(values);
    QW_DEVICE_FREE(member->backend, means);
    return status;
}

static qw_status check_set(qw_trainer *trainer, int32_t set, qw_error *err) {
    if (set < 0 || set >= trainer->n_sets)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "There is no set %d: the run has its training data, 0, and %d more", set,
                       trainer->n_sets - 1);
    return qw_trainer_refresh(trainer, err);
}

int32_t qw_trainer_n_metrics(const qw_trainer *trainer) {
    return trainer ? trainer->n_metrics : 0;
}

qw_metric_info qw_trainer_metric(const qw_trainer *trainer, int32_t index) {
    if (index < 0 || index >= qw_trainer_n_metrics(trainer)) return (qw_metric_info){NULL, false};
    return (qw_metric_info){trainer->metrics[index].name, trainer->metrics[index].higher_is_better};
}

qw_status qw_trainer_evaluate(qw_trainer *trainer, int32_t set, double *out, qw_error *err) {
    QW_CHECK(qw_trainer_check(trainer, err));
    qw_status status = check_set(trainer, set, err);
    if (status == QW_OK && trainer->n_metrics == 0) return QW_OK;
    if (status == QW_OK && !out)
        status = QW_FAIL(err, QW_ERROR_ARGUMENT, "The place for the metrics is NULL");
    QW_CHECK(qw_trainer_gate(trainer, status, err));
    trainer->sets[set]->n_evaluated_trees = trainer->trees.count;
    if (qw_resident_metrics(trainer, set, out)) return QW_OK;
    set_job job = {.trainer = trainer, .set = set};
    job.metrics = out;
    return qw_trainer_perform(trainer, evaluate, &job, err);
}

static qw_status export_scores(void *context, const qw_member *member, qw_error *err) {
    const set_job *job = context;
    qw_trainer *trainer = job->trainer;
    const qw_scored_set_part *part = part_of(job, member);
    const int64_t n_classes = trainer->n_classes;
    const qw_link link = qw_link_of(trainer->params);
    qw_status status = QW_OK;
    double *changed = NULL;
    QW_TRY(follow_model(job, member, err));
    const int32_t n_rounds = qw_trainer_n_rounds(trainer) - job->n_skipped;
    QW_TRY(qw_trainer_average(trainer, part, n_rounds, &changed, err));
    const double *scores = changed ? changed : part->scores;
    if (job->drop.count) {
        QW_TRY(qw_worker_prepare(trainer, member, err));
        QW_TRY(qw_worker_drop(trainer, member->index, &job->drop, err));
        scores = trainer->workers[member->index].undropped;
    } else if (!job->is_raw && link.transform != QW_TRANSFORM_NONE) {
        if (!changed)
            QW_TRY(QW_DEVICE_ALLOC(part->backend, &changed, part->rows.n_rows * n_classes, err));
        QW_TRY(qw_link_transform(part->backend, &link, scores, part->rows.n_rows, changed, err));
        scores = changed;
    }
    QW_TRY(qw_scores_export(part->share, scores, trainer->n_classes, &job->destination, err));
done:
    QW_DEVICE_FREE(member->backend, changed);
    return status;
}

static qw_status plan_export(set_job *job, int64_t length, qw_error *err) {
    qw_trainer *trainer = job->trainer;
    QW_CHECK(check_set(trainer, job->set, err));
    const qw_array array = {job->destination.values, QW_FLOAT64, length, job->destination.place};
    QW_CHECK(qw_array_expect(&array, "the place for the scores",
                             trainer->sets[job->set]->dataset->n_rows, trainer->n_classes, err));
    /* These are for the caller's objective, which must see what DART's coming round will fit. */
    if (job->set > 0 || !job->is_raw || trainer->params->objective != QW_OBJECTIVE_CUSTOM)
        return QW_OK;
    qw_lcg drops = trainer->random_state.drops;
    return qw_dart_draw(&trainer->dart, trainer->params, &drops, &job->drop, err);
}

qw_status qw_trainer_scores(qw_trainer *trainer, int32_t set, bool raw, double *out, int64_t length,
                            const qw_place *place, qw_error *err) {
    QW_CHECK(qw_trainer_check(trainer, err));
    set_job job = {.trainer = trainer, .set = set, .is_raw = raw};
    job.destination.values = out;
    if (place) job.destination.place = *place;
    qw_status status = qw_trainer_gate(trainer, plan_export(&job, length, err), err);
    if (status == QW_OK) status = qw_trainer_perform(trainer, export_scores, &job, err);
    qw_free(job.drop.rounds);
    return status;
}

qw_status qw_trainer_predictions(qw_trainer *trainer, int32_t set, int32_t n_rounds, double *out,
                                 int64_t length, qw_error *err) {
    QW_CHECK(qw_trainer_check(trainer, err));
    set_job job = {.trainer = trainer, .set = set};
    job.destination.values = out;
    QW_CHECK(qw_trainer_gate(trainer, plan_export(&job, length, err), err));
    if (n_rounds > 0) job.n_skipped = QW_MAX(qw_trainer_n_rounds(trainer) - n_rounds, 0);
    return qw_trainer_perform(trainer, export_scores, &job, err);
}
