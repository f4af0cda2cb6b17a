#include "train/folds.h"

#include "base/log.h"
#include "base/mailbox.h"
#include "base/memory.h"
#include "base/tasks.h"
#include "dataset/dataset.h"

/* Roughly what each thread loses in a round by sharing one fold with others, as the values that it
 * could have summed instead. */
#define LOST_VALUES 2e5
#define MAX_VALUES 1e6 /* for each thread; bounds how long a step cannot be cancelled */

/* ---- Threads -------------------------------------------------------------------------------- */

/* Side by side, threads are idle only where the folds do not divide among them. */
static int32_t count_abreast(qw_folds folds, int32_t n_threads) {
    const int32_t n_abreast = QW_MIN(folds.count, n_threads);
    const int32_t n_turns = (folds.count - 1) / n_abreast + 1;
    const int32_t n_each = n_threads / n_abreast;
    const double busy = (double)folds.count * n_each / n_turns / n_threads;
    for (int32_t i = 0; i < folds.count && n_abreast > 1; i++) {
        const qw_trainer *trainer = folds.trainers[i];
        if (!qw_trainer_is_on_cpu(trainer) || trainer->cluster) return 1;
        const double n_values =
            (double)qw_dataset_n_values(trainer->sets[0]->dataset) * trainer->n_classes / n_threads;
        if (n_values > MAX_VALUES || n_values / (n_values + LOST_VALUES) > busy) return 1;
    }
    return n_abreast;
}

qw_status qw_folds_share_threads(qw_folds folds, int32_t n_threads, qw_error *err) {
    const int32_t n_abreast = count_abreast(folds, n_threads);
    qw_pool **pool = &folds.trainers[0]->pool_of_folds;
    if (qw_tasks_threads(*pool) != n_abreast) {
        qw_pool_free(*pool);
        *pool = NULL;
        if (n_abreast > 1) QW_CHECK(qw_pool_create(n_abreast, pool, err));
    }
    for (int32_t i = 0; i < folds.count; i++)
        QW_CHECK(qw_trainer_limit_threads(folds.trainers[i], n_threads / n_abreast, err));
    return QW_OK;
}

/* ---- Rounds --------------------------------------------------------------------------------- */

typedef struct fold_step {
    qw_trainer *trainer;
    int32_t first_set;
    double *metrics;
    int32_t *n_rounds;
    qw_mailbox mailbox;
} fold_step;

static qw_status step_fold(void *context, int64_t fold, int32_t thread, qw_error *err) {
    (void)thread;
    const fold_step *step = (fold_step *)context + fold;
    return qw_trainer_step(step->trainer, step->first_set, step->metrics, step->n_rounds, err);
}

static qw_status step_fold_aside(void *context, int64_t fold, int32_t thread, qw_error *err) {
    qw_log_divert(qw_mailbox_post, &((fold_step *)context)[fold].mailbox);
    const qw_status status = step_fold(context, fold, thread, err);
    qw_log_divert(NULL, NULL);
    return status;
}

qw_status qw_folds_step(qw_folds folds, int32_t first_set, double *metrics, int32_t *n_rounds,
                        qw_error *err) {
    fold_step *steps = NULL;
    QW_CHECK(qw_trainer_gate(folds.trainers[0], QW_MALLOC(&steps, folds.count, err), err));
    for (int32_t i = 0; i < folds.count; i++) {
        qw_trainer *trainer = folds.trainers[i];
        steps[i] = (fold_step){trainer, first_set, NULL, NULL, QW_MAILBOX_INIT};
        steps[i].metrics = metrics;
        if (n_rounds) steps[i].n_rounds = &n_rounds[i];
        if (metrics)
            metrics += QW_MAX((int64_t)trainer->n_sets - first_set, 0) * trainer->n_metrics;
    }
    qw_pool *pool = folds.trainers[0]->pool_of_folds;
    const qw_tasks tasks = {folds.count, pool ? step_fold_aside : step_fold, steps, NULL};
    const qw_status status = qw_tasks_run(pool, tasks, err);
    for (int32_t i = 0; i < folds.count; i++) qw_mailbox_deliver(&steps[i].mailbox);
    qw_free(steps);
    return status;
}

qw_status qw_trainer_step_folds(qw_trainer *const *trainers, int32_t count, int32_t first_set,
                                double *metrics, int32_t *n_rounds, qw_error *err) {
    if (!trainers || count < 1) return QW_FAIL(err, QW_ERROR_ARGUMENT, "There are no trainers");
    int32_t n_threads = 1;
    for (int32_t i = 0; i < count; i++) {
        QW_CHECK(qw_trainer_check(trainers[i], err));
        n_threads = QW_MAX(n_threads, trainers[i]->n_usual_threads);
        for (int32_t j = 0; j < i; j++)
            if (trainers[j] == trainers[i])
                return QW_FAIL(err, QW_ERROR_ARGUMENT, "Folds %d and %d are one trainer", j, i);
    }
    qw_progress_postpone();
    const qw_folds folds = {trainers, count};
    QW_CHECK(qw_folds_share_threads(folds, n_threads, err));
    return qw_folds_step(folds, first_set, metrics, n_rounds, err);
}

/* ---- Results -------------------------------------------------------------------------------- */

enum { N_LANES = 8, MAX_UNHALVED = 128 };

static double term(double value, const double *mean) {
    return mean ? (value - *mean) * (value - *mean) : value;
}

/* Of the values, or of their squared distances from a mean. The order is NumPy's, so that results
 * are those of LightGBM's cv to the bit. */
static double sum(const double *values, int32_t count, /* NOLINT(misc-no-recursion) */
                  const double *mean) {
    if (count > MAX_UNHALVED) {
        const int32_t half = count / 2 / N_LANES * N_LANES;
        return sum(values, half, mean) + sum(values + half, count - half, mean);
    }
    double lanes[N_LANES] = {0};
    const int32_t n_in_lanes = count / N_LANES * N_LANES;
    for (int32_t i = 0; i < n_in_lanes; i++) lanes[i % N_LANES] += term(values[i], mean);
    double total = ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3])) +
                   ((lanes[4] + lanes[5]) + (lanes[6] + lanes[7]));
    for (int32_t i = n_in_lanes; i < count; i++) total += term(values[i], mean);
    return total;
}

qw_fold_summary qw_summarise_folds(const double *values, int32_t count) {
    if (!values || count < 1) return (qw_fold_summary){NAN, NAN};
    const double mean = sum(values, count, NULL) / count;
    return (qw_fold_summary){mean, sqrt(sum(values, count, &mean) / count)};
}
