/* The baseline hazard of a Cox model, which its record holds: the times of the training events, and
 * then ln of the cumulative hazard at each. */
#include "base/memory.h"
#include "base/sort.h"
#include "math/bounds.h"
#include "math/labels.h"
#include "model/lock.h"
#include "model/parts.h"
#include "params/params.h"

#define BASELINE "baseline_hazard"

qw_status qw_model_set_baseline(qw_model *model, int32_t n_rounds, const double *values,
                                int64_t n_times, qw_error *err) {
    const qw_record_entry entry = {BASELINE, QW_RECORD_FIT, n_rounds, 2 * n_times,
                                   (double *)values};
    qw_lock(model);
    const qw_status status = qw_record_set(&model->record, &entry, err);
    qw_unlock(model);
    return status;
}

/* The caller holds the lock. */
static qw_status find(const qw_model *model, qw_rounds rounds, const qw_record_entry **out,
                      qw_error *err) {
    const qw_objective_kind objective = model->settings->link.objective;
    const qw_record_entry *entry = *out = qw_record_find(&model->record, BASELINE);
    rounds = qw_rounds_clamp(rounds, model->n_trees / model->n_classes);
    if (objective != QW_OBJECTIVE_SURVIVAL_COX)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Only a model of objective=survival_cox has a baseline hazard, but this is "
                       "of objective=%s",
                       qw_objective_name(objective));
    if (!entry || entry->count % 2)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The model has no baseline hazard, which survival curves need: its rounds "
                       "were cut or edited, or its training had not ended. Refitting it to the "
                       "training data, with a decay rate of 1, finds one and changes no tree");
    if (rounds.first == 0 && rounds.count == entry->n_rounds) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "The baseline hazard holds for the first %d rounds, so survival curves cannot "
                   "use %d from round %d on",
                   entry->n_rounds, rounds.count, rounds.first);
}

/* A time that was rounded up, to float32, still counts as reached by what it was rounded from. */
static double log_hazard_at(const qw_record_entry *entry, double time) {
    const int64_t n_times = entry->count / 2;
    const double rounded = time < QW_GREATEST_FIELD ? (float)time : time;
    int64_t low = qw_first_double_at_least(entry->values, n_times, qw_next_above(time));
    const bool is_rounded_up = low < n_times && entry->values[low] == rounded &&
                               (low == 0 || (float)entry->values[low - 1] < rounded);
    low += is_rounded_up;
    return low ? entry->values[n_times + low - 1] : -QW_INFINITY;
}

qw_status qw_model_log_hazards(const qw_model *model, qw_rounds rounds, const double *times,
                               int32_t count, double *out, qw_error *err) {
    const qw_record_entry *entry = NULL;
    qw_lock(model);
    const qw_status status = find(model, rounds, &entry, err);
    for (int32_t i = 0; status == QW_OK && i < count; i++) out[i] = log_hazard_at(entry, times[i]);
    qw_unlock(model);
    return status;
}

qw_status qw_model_baseline(const qw_model *model, qw_rounds rounds, double **out, int64_t *n_times,
                            qw_error *err) {
    if (!model || !out || !n_times)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The model or a place for the result is NULL");
    qw_status status = QW_OK;
    const qw_record_entry *entry = NULL;
    *out = NULL;
    *n_times = 0;
    qw_lock(model);
    QW_TRY(find(model, rounds, &entry, err));
    QW_TRY(QW_DUPLICATE(out, entry->values, entry->count, err));
    *n_times = entry->count / 2;
    for (int64_t i = *n_times; i < entry->count; i++) (*out)[i] = qw_exp((*out)[i]);
done:
    qw_unlock(model);
    return status;
}
