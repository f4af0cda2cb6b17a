/* Dividing a Dataset's rows at random, into folds or into training and held-out rows.
 *
 * What is dealt out are rows, or queries if there are any. They are put in order by class and then
 * at random, and dealt in that order, so each part gets its share of every class to within one. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/number.h"
#include "dataset/classes.h"
#include "math/objectives.h"
#include "math/random.h"
#include "params/table.h"

#define SPLIT_KEY 0x73706C6974ULL /* keeps these draws apart from those of training */

typedef struct unit {
    double stratum;
    uint64_t key;
    int64_t index;
} unit;

typedef struct deal {
    const qw_dataset *dataset;
    const int32_t *starts; /* of the queries, and their end; or NULL */
    unit *units;
    int64_t count;
    int32_t *parts; /* for each row */
} deal;

static int compare_units(const void *left, const void *right) {
    const unit *a = left;
    const unit *b = right;
    if (a->stratum != b->stratum) return a->stratum < b->stratum ? -1 : 1;
    return a->key != b->key ? (a->key < b->key ? -1 : 1)
                            : (a->index > b->index) - (a->index < b->index);
}

static bool are_all_bits(const double *labels, int64_t n_rows) {
    for (int64_t row = 0; row < n_rows; row++)
        if (labels[row] != 0 && labels[row] != 1 && !isnan(labels[row])) return false;
    return true;
}

/* A signed time is an event's if it is positive, and two bounds are if they are equal. */
static qw_status find_events(deal *job, qw_error *err) {
    qw_array labels;
    QW_CHECK(qw_dataset_field(job->dataset, QW_FIELD_LABEL, &labels, err));
    const float *times = labels.data;
    for (int64_t row = 0; labels.length && row < job->count; row++)
        job->units[row].stratum =
            labels.length > job->count ? times[row] == times[job->count + row] : times[row] > 0;
    return QW_OK;
}

static qw_status find_strata(deal *job, const qw_params *params, qw_error *err) {
    double *labels = NULL;
    if (qw_objective_has(params->objective, QW_SURVIVAL)) return find_events(job, err);
    QW_CHECK(qw_dataset_first_labels(job->dataset, &labels, err));
    const bool are_classes = labels && (qw_dataset_classes(job->dataset) ||
                                        qw_objective_has(params->objective, QW_CLASSIFIES) ||
                                        are_all_bits(labels, job->count));
    for (int64_t row = 0; are_classes && row < job->count; row++)
        job->units[row].stratum = isnan(labels[row]) ? QW_INFINITY : labels[row];
    qw_free(labels);
    return QW_OK;
}

static qw_status put_in_order(deal *job, const qw_params *params, qw_error *err) {
    qw_array queries;
    if (job->dataset->cluster)
        return QW_FAIL(
            err, QW_ERROR_ARGUMENT,
            "Rows cannot be held out at random on several machines: give a validation set");
    QW_CHECK(qw_dataset_field(job->dataset, QW_FIELD_GROUP, &queries, err));
    job->starts = queries.length ? queries.data : NULL;
    QW_CHECK(QW_CALLOC(&job->units, job->starts ? queries.length : job->dataset->n_rows, err));
    QW_CHECK(QW_MALLOC(&job->parts, job->dataset->n_rows, err));
    const uint64_t key = qw_random_bits(SPLIT_KEY, (uint32_t)params->seed);
    for (int64_t i = 0; i < (job->starts ? queries.length - 1 : job->dataset->n_rows); i++)
        if (!job->starts || job->starts[i] < job->starts[i + 1])
            job->units[job->count++] = (unit){0, qw_random_bits(key, (uint64_t)i), i};
    if (!job->starts) QW_CHECK(find_strata(job, params, err));
    qsort(job->units, (size_t)job->count, sizeof *job->units, compare_units);
    return QW_OK;
}

static qw_status begin(deal *job, const char *text, qw_error *err) {
    qw_params *params = NULL;
    QW_CHECK(qw_dataset_check_ready(job->dataset, err));
    QW_CHECK(qw_params_parse_quietly(text, &params, err));
    const qw_status status = put_in_order(job, params, err);
    qw_params_free(params);
    return status;
}

static void give(const deal *job, int64_t place, int32_t part) {
    const int64_t index = job->units[place].index;
    const int64_t end = job->starts ? job->starts[index + 1] : index + 1;
    for (int64_t row = job->starts ? job->starts[index] : index; row < end; row++)
        job->parts[row] = part;
}

/* The rows outside a part, and then those in it. */
static qw_status take_pair(const deal *job, int32_t part, qw_dataset **out, qw_error *err) {
    qw_status status = QW_OK;
    int64_t *rows = NULL;
    QW_CHECK(QW_MALLOC(&rows, job->dataset->n_rows, err));
    for (int32_t is_inside = 0; is_inside < 2; is_inside++) {
        qw_array list = {.data = rows, .dtype = QW_INT64};
        for (int64_t row = 0; row < job->dataset->n_rows; row++)
            if ((job->parts[row] == part) == is_inside) rows[list.length++] = row;
        QW_TRY(qw_dataset_subset(job->dataset, &list, &out[is_inside], err));
    }
done:
    qw_free(rows);
    return status;
}

static qw_status finish(deal *job, qw_status status, qw_dataset **sets, int64_t n_sets) {
    for (int64_t i = 0; status != QW_OK && i < n_sets; i++) {
        qw_dataset_free(sets[i]);
        sets[i] = NULL;
    }
    qw_free(job->units);
    qw_free(job->parts);
    return status;
}

static const char *name_of_units(const deal *job) {
    return job->starts ? "queries" : "rows";
}

qw_status qw_dataset_folds(const qw_dataset *dataset, const char *params, int32_t n_folds,
                           qw_dataset ***out, qw_error *err) {
    if (!out) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The result is NULL");
    qw_status status = QW_OK;
    deal job = {.dataset = dataset};
    qw_dataset **sets = NULL;
    QW_TRY(begin(&job, params, err));
    if (n_folds < 2 || n_folds > job.count)
        QW_TRY(QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "There can be from 2 folds to as many as the %" PRId64 " %s, but not %d",
                       job.count, name_of_units(&job), n_folds));
    QW_TRY(QW_CALLOC(&sets, 2 * (int64_t)n_folds, err));
    for (int64_t place = 0; place < job.count; place++)
        give(&job, place, (int32_t)(place % n_folds));
    for (int32_t fold = 0; fold < n_folds; fold++)
        QW_TRY(take_pair(&job, fold, sets + 2 * (int64_t)fold, err));
done:
    status = finish(&job, status, sets, sets ? 2 * (int64_t)n_folds : 0);
    if (status != QW_OK) qw_free((void *)sets);
    *out = status == QW_OK ? sets : NULL;
    return status;
}

/* The first of each class is kept, so that training sees every class. Returns how many are not. */
static int64_t hold_out(const deal *job, double share) {
    int64_t n_held = 0;
    for (int64_t place = 0; place < job->count; place++) {
        const bool is_first =
            place == 0 || job->units[place].stratum != job->units[place - 1].stratum;
        const bool is_held = !is_first && (double)n_held + 0.5 <= (double)(place + 1) * share;
        give(job, place, is_held);
        n_held += is_held;
    }
    return n_held;
}

qw_status qw_dataset_hold_out(const qw_dataset *dataset, const char *params, double share,
                              qw_dataset *out[2], qw_error *err) {
    if (!out) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The result is NULL");
    qw_status status = QW_OK;
    deal job = {.dataset = dataset};
    out[0] = out[1] = NULL;
    if (!(share > 0 && share < 1))
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The share to hold out must be between 0 and 1, but is %s",
                       qw_spell(share).text);
    QW_TRY(begin(&job, params, err));
    if (hold_out(&job, share) == 0)
        QW_TRY(QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "There are too few %s, %" PRId64 ", to hold out %s of them",
                       name_of_units(&job), job.count, qw_spell(share).text));
    status = take_pair(&job, 1, out, err);
done:
    return finish(&job, status, out, 2);
}
