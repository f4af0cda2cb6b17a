#include "train/encode.h"

#include "base/memory.h"
#include "binning/encoding.h"
#include "cluster/reduce.h"
#include "dataset/recode.h"
#include "math/bits.h"
#include "math/objectives.h"
#include "train/create_model.h"

typedef struct summing {
    qw_trainer *trainer;
    qw_encoding_job job; /* the first member fills in its layouts and records */
} summing;

static int32_t count_passes(const qw_params *params, const qw_category_encoders *encoders) {
    if (!qw_encoders_read_labels(encoders)) return 1;
    if (qw_objective_has(params->objective, QW_SURVIVAL)) return 2;
    return QW_MAX(params->n_label_columns, 1);
}

/* Censored times have no mean. A level is told by how long its rows were followed, and by the share
 * of them that ended in an event: the first says most where few are censored, the second where many
 * are. */
static qw_target_kind survival_target(qw_objective_kind objective, bool is_of_events) {
    if (objective == QW_OBJECTIVE_SURVIVAL_COX)
        return is_of_events ? QW_TARGET_POSITIVE : QW_TARGET_LOG_SIZE;
    return is_of_events ? QW_TARGET_FINITE : QW_TARGET_LOG_RANGE;
}

/* Each column of labels has a pass, and so scales of its own. */
static qw_level_layout layout_of(const qw_encoding_job *job, int32_t pass) {
    const qw_params *params = job->params;
    qw_level_layout layout = {.n_folds = 1, .weight_scale = 1, .value_scale = 1};
    if (!qw_encoders_read_labels(&job->encoders)) return layout;
    layout.n_folds = params->num_target_encoding_folds;
    layout.n_targets = 1;
    layout.column = params->n_label_columns > 1 ? pass : 0;
    if (qw_objective_has(params->objective, QW_SURVIVAL))
        layout.kind = survival_target(params->objective, pass == 1);
    const bool may_have_classes = params->objective == QW_OBJECTIVE_CUSTOM ||
                                  qw_objective_has(params->objective, QW_MULTICLASS);
    if (qw_objective_has(params->objective, QW_LOGISTIC)) layout.kind = QW_TARGET_POSITIVE;
    if (may_have_classes && params->num_class > 1 && job->n_passes == 1) {
        layout.kind = QW_TARGET_CLASS;
        layout.n_targets = params->num_class;
    }
    return layout;
}

/* The power of two that gives the largest term its bits. */
static double scale_for(uint64_t largest_bits) {
    return qw_scale_under(fmax(qw_bits_double(largest_bits), 0x1p-900), QW_LEVEL_TERM_BITS);
}

static qw_status find_scales(const qw_share *share, qw_level_args *args, qw_error *err) {
    uint64_t largest[2];
    if (!share->labels)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "category_encoders needs labels for its target means, but the Dataset has "
                       "none");
    QW_CHECK(qw_reduce_max(share->backend, share->ranks,
                           QW_STEP(qw_measure_targets, args, share->n_rows), largest, err));
    args->layout.n_unknown = qw_share_column(share, args->layout.column)->n_unknown;
    args->layout.weight_scale = scale_for(largest[0]);
    args->layout.value_scale = scale_for(largest[1]);
    return QW_OK;
}

static qw_status sum_columns(const summing *self, const qw_share *share, qw_level_args *args,
                             int64_t *records, qw_error *err) {
    for (int32_t i = 0; i < share->bins.n_features; i++) {
        args->feature = share->features[i];
        if (!qw_encodes_feature(&self->job.encoders, &args->feature)) continue;
        const int64_t count = qw_level_record(&args->layout, args->feature.n_bins, 0);
        QW_CHECK(qw_reduce_tally(share->backend, share->ranks,
                                 QW_STEP(qw_sum_levels, args, share->n_rows), records, count, err));
        records += count;
    }
    return QW_OK;
}

static qw_status sum_levels(void *context, const qw_member *member, qw_error *err) {
    const summing *self = context;
    const qw_encoding_job *job = &self->job;
    qw_trainer *trainer = self->trainer;
    QW_CHECK(qw_trainer_agree(trainer, member, err));
    QW_CHECK(qw_scored_set_open(trainer->sets[0], member, trainer->devices.count, err));
    const qw_share *share = trainer->sets[0]->parts[member->index].share;
    QW_CHECK(qw_params_check_label_columns(job->params, share->n_label_columns, err));
    qw_level_args args = {.bins = share->bins,
                          .labels = share->labels,
                          .precise_labels = share->precise_labels,
                          .weights = share->weights};
    qw_status status = QW_OK;
    int64_t *records = NULL;
    QW_CHECK(QW_DEVICE_ALLOC(share->backend, &records, job->n_counters, err));
    for (int32_t pass = 0; pass < job->n_passes; pass++) {
        args.layout = layout_of(job, pass);
        args.folds = qw_share_folds(share, job->fold_key, args.layout.n_folds);
        if (args.layout.n_targets) QW_TRY(find_scales(share, &args, err));
        QW_TRY(sum_columns(self, share, &args, records, err));
        if (member->index > 0) continue;
        job->layouts[pass] = args.layout;
        QW_TRY(QW_DOWNLOAD(share->backend, job->records + pass * job->n_counters, records,
                           job->n_counters, err));
    }
done:
    QW_DEVICE_FREE(share->backend, records);
    return status;
}

static qw_status make_room(qw_encoding_job *job, qw_error *err) {
    QW_CHECK(QW_MALLOC(&job->layouts, job->n_passes, err));
    return qw_alloc(&job->records, (size_t)job->n_passes,
                    (size_t)job->n_counters * sizeof *job->records, false, err);
}

static qw_status adopt(qw_trainer *trainer, const qw_encoding_job *job, qw_error *err) {
    qw_binning *binning = NULL;
    QW_CHECK(qw_binning_encode(job, &binning, err));
    qw_binning_free(trainer->binning);
    trainer->binning = binning;
    qw_model_note_encoding(trainer->model, binning);
    for (int32_t i = 0; i < trainer->n_sets; i++)
        QW_CHECK(qw_scored_set_encode(trainer->sets[i], binning, i == 0, err));
    return QW_OK;
}

qw_status qw_trainer_encode(qw_trainer *trainer, qw_error *err) {
    const qw_params *params = trainer->params;
    const qw_binning *plain = trainer->binning;
    const uint64_t seed = ((uint64_t)3 << 32) + (uint32_t)params->seed;
    summing self = {.trainer = trainer,
                    .job = {trainer->binning, params, .fold_key = qw_random_bits(seed, 0)}};
    qw_encoding_job *job = &self.job;
    QW_CHECK(qw_params_encoders(params, &job->encoders, err));
    job->n_passes = count_passes(params, &job->encoders);
    const qw_level_layout layout = layout_of(job, 0);
    for (int32_t i = 0; i < plain->n_features; i++)
        if (qw_encodes_feature(&job->encoders, &plain->features[i]))
            job->n_counters += qw_level_record(&layout, plain->features[i].n_bins, 0);
    if (job->n_counters == 0 || plain->encoding) return QW_OK;
    qw_status status = QW_OK;
    QW_TRY(qw_trainer_gate(trainer, make_room(job, err), err));
    QW_TRY(qw_trainer_perform(trainer, sum_levels, &self, err));
    QW_TRY(qw_trainer_gate(trainer, adopt(trainer, job, err), err));
done:
    qw_free(job->records);
    qw_free(job->layouts);
    return status;
}
