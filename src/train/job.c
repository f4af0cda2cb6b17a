/* Getting work done by the team, and recovering when it fails. */
#include <stdio.h>

#include "binning/encoding.h"
#include "cluster/cluster.h"
#include "dataset/dataset.h"
#include "train/resident.h"

void qw_trainer_release_workers(qw_trainer *trainer) {
    for (int32_t i = 0; i < QW_MAX_GPUS; i++) qw_worker_release(&trainer->workers[i]);
}

void qw_trainer_release(qw_trainer *trainer) {
    qw_trainer_release_workers(trainer);
    for (int32_t i = 0; i < trainer->n_sets; i++) qw_scored_set_release(trainer->sets[i]);
}

void qw_trainer_close_team(qw_trainer *trainer) {
    qw_trainer_release(trainer);
    qw_team_free(trainer->team);
    trainer->team = NULL;
}

static qw_status follow_model(qw_trainer *trainer, qw_error *err) {
    const uint64_t version = qw_model_version(trainer->model);
    if (version == trainer->model_version) return QW_OK;
    const int32_t n_trees = trainer->trees.count;
    if (n_trees) QW_CHECK(qw_trainer_expect_change(trainer, err));
    QW_CHECK(qw_tree_list_read(&trainer->trees, trainer->model, err));
    trainer->model_version = version;
    trainer->fitted = (qw_fitted_count){0};
    for (int32_t i = 0; i < QW_MAX_GPUS; i++) trainer->workers[i].has_undropped = false;
    /* Another model was merged in front, so the run's own rounds have moved. */
    const int32_t n_added = (trainer->trees.count - n_trees) / trainer->n_classes;
    trainer->dart.first_round += n_added;
    for (int32_t i = 0; n_added && i < trainer->n_own_rounds; i++)
        for (int32_t j = 0; j < trainer->history[i].count; j++)
            trainer->history[i].rounds[j] += n_added;
    return QW_OK;
}

/* Ranks may meet one failure in different places: in this run, in another, or in the client. Those
 * that met it here have let go of their state, and all must build it again together. */
static void follow_cluster(qw_trainer *trainer) {
    const int64_t n_failures = qw_cluster_n_failures(trainer->cluster);
    if (n_failures != trainer->n_cluster_failures) qw_trainer_release(trainer);
    trainer->n_cluster_failures = n_failures;
}

qw_status qw_trainer_refresh(qw_trainer *trainer, qw_error *err) {
    if (trainer->team && qw_team_is_lost(trainer->team)) qw_trainer_close_team(trainer);
    follow_cluster(trainer);
    QW_CHECK(follow_model(trainer, err));
    for (int32_t i = 0; i < trainer->n_sets; i++) {
        qw_scored_set *set = trainer->sets[i];
        if (!qw_scored_set_has_changed(set)) continue;
        if (!qw_binning_equal(set->dataset->binning, qw_binning_plain(trainer->binning)))
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "Features were added to a Dataset that this run is using; start a new "
                           "run to train on them");
        qw_resident_stop(trainer->workers);
        if (i == 0) qw_trainer_release_workers(trainer);
        QW_CHECK(qw_scored_set_refresh(set, err));
    }
    return QW_OK;
}

static qw_status attempt(qw_trainer *trainer, qw_job_fn *job, void *context, qw_error *err) {
    if (!trainer->team) {
        trainer->n_usual_threads = qw_thread_count(trainer->params->num_threads);
        const qw_team_options options = {.gpus = trainer->devices.gpus,
                                         .n_members = trainer->devices.count,
                                         .num_threads = qw_trainer_n_threads(trainer),
                                         .verbosity = trainer->params->verbosity,
                                         .time_out = trainer->params->time_out,
                                         .cluster = trainer->cluster};
        QW_CHECK(qw_team_create(&options, &trainer->team, err));
        (void)snprintf(trainer->device.text, sizeof trainer->device.text, "%s",
                       qw_team_name(trainer->team));
    }
    return qw_team_run(trainer->team, job, context, err);
}

qw_status qw_trainer_perform(qw_trainer *trainer, qw_job_fn *job, void *context, qw_error *err) {
    qw_error own;
    if (!err) err = &own;
    for (;;) {
        const qw_status status = attempt(trainer, job, context, err);
        if (status == QW_OK) return QW_OK;
        /* The ranks got different distances, and must next build the same things together. */
        qw_trainer_release(trainer);
        if (status == QW_ERROR_MEMORY && trainer->waits_for_memory) return status;
        if (trainer->cluster || !qw_devices_fall_back(&trainer->devices, status, err))
            return status;
        qw_trainer_close_team(trainer);
        for (int32_t i = 0; i < trainer->n_sets; i++)
            QW_CHECK(qw_dataset_leave_gpus(trainer->sets[i]->dataset, err));
    }
}

void qw_trainer_tell_ranks(qw_trainer *trainer, qw_status status, qw_error *err) {
    if (!trainer->cluster) return;
    qw_trainer_release(trainer);
    qw_cluster_settle(trainer->cluster, status, err);
}
