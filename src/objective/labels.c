#include "objective/labels.h"

#include <float.h>

#include "base/memory.h"
#include "cluster/reduce.h"
#include "dataset/fields.h"
#include "objective/own.h"
#include "steps/loss.h"
#include "steps/survival.h"

typedef struct requirement {
    bool is_of_weights;
    qw_value_rule rule;
    const char *text;
} requirement;

static const requirement finite_number = {
    false, {-QW_GREATEST_FIELD, QW_GREATEST_FIELD, 0}, "Label must be " QW_FINITE_TEXT};
static const requirement not_negative = {false, {0, DBL_MAX, 0}, "Label must not be negative"};
static const requirement positive = {false, {DBL_MIN, DBL_MAX, 0}, "Label must be above 0"};
static const requirement probability = {false, {0, 1, 0}, "Label must be in [0, 1]"};
static const requirement exponent = {false, {-900, 900, 0}, "Label must be in [-900, 900]"};
static const requirement weight_not_negative = {
    true, {0, DBL_MAX, 0}, "Weight must not be negative"};
static const requirement weight_positive = {true, {DBL_MIN, DBL_MAX, 0}, "Weight must be above 0"};

static qw_offender_args offender_args(const qw_share *share, requirement needed) {
    return (qw_offender_args){.values = needed.is_of_weights ? share->weights : share->labels,
                              .precise_values = needed.is_of_weights ? NULL : share->precise_labels,
                              .rule = needed.rule,
                              .global_rows = share->global_rows};
}

/* The first global row that falls short, or -1. */
static qw_status find_offender(const qw_share *share, requirement needed, int64_t *row,
                               qw_error *err) {
    const qw_offender_args args = offender_args(share, needed);
    uint64_t found[2] = {0};
    if (!needed.is_of_weights || share->weights)
        QW_CHECK(qw_reduce_max(share->backend, share->ranks,
                               QW_STEP(qw_find_offender, &args, share->n_rows), found, err));
    *row = (int64_t)~found[0];
    return QW_OK;
}

static qw_status refuse(const qw_share *share, qw_asker asker, requirement needed, int64_t row,
                        qw_error *err) {
    qw_offender_args args = offender_args(share, needed);
    args.shown_row = row;
    uint64_t found[2];
    QW_CHECK(qw_reduce_max(share->backend, share->ranks,
                           QW_STEP(qw_find_offender, &args, share->n_rows), found, err));
    return QW_FAIL(err, QW_ERROR_ARGUMENT, "%s for %s %s, but row %lld has %s", needed.text,
                   asker.role, asker.name, (long long)qw_dataset_source_row(share->dataset, row),
                   qw_spell_field(qw_bits_double(found[1])).text);
}

static qw_status require(const qw_share *share, qw_asker asker, requirement needed, qw_error *err) {
    int64_t row = -1;
    QW_CHECK(find_offender(share, needed, &row, err));
    return row < 0 ? QW_OK : refuse(share, asker, needed, row, err);
}

static qw_status lack(qw_asker asker, const char *what, qw_error *err) {
    return QW_FAIL(err, QW_ERROR_ARGUMENT, "The %s %s needs %s", asker.role, asker.name, what);
}

static qw_status require_queries(const qw_share *share, qw_asker asker, qw_error *err) {
    if (share->n_global_queries) return QW_OK;
    return lack(asker, "query information: set the Dataset's group", err);
}

static qw_status require_amounts(const qw_share *share, qw_asker asker, qw_error *err) {
    QW_CHECK(require(share, asker, finite_number, err));
    QW_CHECK(require(share, asker, not_negative, err));
    int64_t n_rows[2];
    QW_CHECK(qw_labels_count_classes(share, 1, n_rows, err));
    if (n_rows[0]) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "The sum of labels is zero, but %s %s needs a label above 0", asker.role,
                   asker.name);
}

/* Names the first row at which neither pair of labels is possible any more. */
static qw_status require_binary(const qw_share *share, qw_asker asker, qw_error *err) {
    static const char text[] = "Labels must be 0 and 1, or -1 and 1,";
    static const requirement pairs[] = {{false, {0, 1, 1}, text}, {false, {-1, 1, 2}, text}};
    int64_t rows[2];
    for (int32_t i = 0; i < 2; i++) {
        QW_CHECK(find_offender(share, pairs[i], &rows[i], err));
        if (rows[i] < 0) return QW_OK;
    }
    const bool later = rows[1] > rows[0];
    return refuse(share, asker, pairs[later], rows[later], err);
}

static qw_status require_classes(const qw_share *share, qw_asker asker, int32_t n_classes,
                                 qw_error *err) {
    qw_error text;
    qw_error_set(&text, "Label must be in [0, %d) and a whole number", n_classes);
    return require(share, asker, (requirement){false, {0, n_classes - 1, 1}, text.message}, err);
}

static qw_status require_grades(const qw_share *share, qw_asker asker, int32_t n_grades,
                                qw_error *err) {
    qw_error text;
    qw_error_set(&text, "Label must be a whole number in [0, %d), the length of label_gain,",
                 n_grades);
    return require(share, asker, (requirement){false, {0, n_grades - 1, 1}, text.message}, err);
}

static qw_status require_bounds(const qw_share *share, qw_asker asker, qw_error *err) {
    qw_bounds_check_args args = {qw_loss_rows(share), share->global_rows, -1};
    const qw_step_call call = QW_STEP(qw_find_bad_bounds, &args, share->n_rows);
    uint64_t found[3];
    QW_CHECK(qw_reduce_max(share->backend, share->ranks, call, found, err));
    if (!found[0]) return QW_OK;
    args.shown_row = (int64_t)~found[0];
    QW_CHECK(qw_reduce_max(share->backend, share->ranks, call, found, err));
    return QW_FAIL(
        err, QW_ERROR_ARGUMENT,
        "Labels must be bounds on a time for %s %s, but row %lld has %s and %s. The lower "
        "is finite and not negative; the upper is above 0, not below the lower, and "
        "infinite if there is none",
        asker.role, asker.name, (long long)qw_dataset_source_row(share->dataset, args.shown_row),
        qw_spell_field(qw_bits_double(found[1])).text,
        qw_spell_field(qw_bits_double(found[2])).text);
}

qw_status qw_weights_check(const qw_share *share, qw_asker asker, const qw_params *params,
                           qw_error *err) {
    static const requirement unsigned_weight = {
        true, {0, DBL_MAX, 0}, "Unless allow_negative_weights=true, a weight must not be negative"};
    if (!share->weights || !share->n_global_rows) return QW_OK;
    if (!params->allow_negative_weights) QW_CHECK(require(share, asker, unsigned_weight, err));
    int64_t row = -1;
    QW_CHECK(find_offender(share, (requirement){.is_of_weights = true}, &row, err));
    if (row >= 0) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "The %s %s needs a weight above 0, but all are 0, from row 0 to row %lld",
                   asker.role, asker.name, (long long)share->n_global_rows - 1);
}

qw_status qw_labels_check(const qw_share *share, qw_asker asker, qw_label_rule rule,
                          const qw_params *params, qw_error *err) {
    if (!share->labels)
        return rule == QW_LABELS_OPTIONAL ? QW_OK
                                          : lack(asker, "labels, but the Dataset has none", err);
    switch (rule) {
    case QW_LABELS_FINITE:
    case QW_LABELS_OPTIONAL: return require(share, asker, finite_number, err);
    case QW_LABELS_BINARY: return require_binary(share, asker, err);
    case QW_LABELS_AMOUNTS: return require_amounts(share, asker, err);
    case QW_LABELS_POSITIVE:
        QW_CHECK(require(share, asker, finite_number, err));
        return require(share, asker, positive, err);
    case QW_LABELS_CLASSES: return require_classes(share, asker, params->num_class, err);
    case QW_LABELS_PROBABILITIES:
        QW_CHECK(require(share, asker, probability, err));
        return require(share, asker, weight_not_negative, err);
    case QW_LABELS_WITH_EXPOSURES:
        QW_CHECK(require(share, asker, probability, err));
        return require(share, asker, weight_positive, err);
    case QW_LABELS_WEIGHED:
        QW_CHECK(require(share, asker, finite_number, err));
        return require(share, asker, weight_not_negative, err);
    case QW_LABELS_TIME_BOUNDS:
        QW_CHECK(require_bounds(share, asker, err));
        return require(share, asker, weight_not_negative, err);
    case QW_LABELS_IN_QUERIES:
        QW_CHECK(require_queries(share, asker, err));
        return require(share, asker, finite_number, err);
    case QW_LABELS_GRADES:
        QW_CHECK(require_queries(share, asker, err));
        return require_grades(share, asker, params->label_gain.count, err);
    case QW_LABELS_EXPONENTS:
        QW_CHECK(require_queries(share, asker, err));
        return require(share, asker, exponent, err);
    }
    return QW_OK;
}

qw_status qw_labels_check_percentages(const qw_share *share, const char *role, qw_error *err) {
    enum { MAX_SMALL_FOR_EACH_LARGE = 4, FEW_LABELS = 20 };
    const qw_label_args args = {.labels = share->labels};
    int64_t counts[2];
    QW_CHECK(qw_reduce_total(share->backend, share->ranks,
                             QW_STEP(qw_count_small_labels, &args, share->n_rows), counts, 2, err));
    counts[1] -= share->n_unknown;
    if (counts[0] <= MAX_SMALL_FOR_EACH_LARGE * counts[1] + FEW_LABELS) return QW_OK;
    return QW_FAIL(
        err, QW_ERROR_ARGUMENT,
        "The %s mape divides each error by max(1, |label|), so it is no percentage here: "
        "%lld of %lld labels are smaller than 1 in size. Give the labels in a smaller "
        "unit, or ask for l1",
        role, (long long)counts[0], (long long)(share->n_global_rows - share->n_unknown));
}

qw_status qw_blame_column(qw_status status, const qw_share *share, qw_error *err) {
    if (status == QW_ERROR_ARGUMENT && share->whole)
        qw_error_prefix(err, "In column %d of the labels", (int)(share - share->whole->of_columns));
    return status;
}

qw_status qw_labels_sum(const qw_share *share, qw_label_sums *out, qw_error *err) {
    const qw_label_args args = {.labels = share->labels,
                                .precise_labels = share->precise_labels,
                                .weights = share->weights};
    double sums[2];
    QW_CHECK(qw_reduce_sum(share->backend, share->ranks,
                           QW_STEP(qw_sum_labels, &args, share->n_rows), sums, err));
    *out = (qw_label_sums){sums[0], sums[1]};
    return QW_OK;
}

qw_status qw_labels_count_classes(const qw_share *share, int32_t n_classes, int64_t *out,
                                  qw_error *err) {
    const qw_label_args args = {.labels = share->labels, .n_classes = n_classes};
    QW_CHECK(qw_reduce_total(share->backend, share->ranks,
                             QW_STEP(qw_count_classes, &args, share->n_rows), out,
                             (int64_t)n_classes + 1, err));
    out[qw_label_class(1, n_classes)] -= share->n_unknown;
    return QW_OK;
}

qw_status qw_labels_weigh_classes(const qw_share *share, int32_t n_classes, bool ignores_signs,
                                  double *out, qw_error *err) {
    qw_status status = QW_OK;
    const int64_t count = (int64_t)n_classes + 1;
    int64_t *counts = NULL;
    if (!share->weights) {
        QW_TRY(QW_MALLOC(&counts, count, err));
        QW_TRY(qw_labels_count_classes(share, n_classes, counts, err));
        for (int64_t i = 0; i < count; i++) out[i] = (double)counts[i];
    } else {
        const qw_label_args args = {.labels = share->labels,
                                    .weights = share->weights,
                                    .n_classes = n_classes,
                                    .ignores_signs = ignores_signs};
        QW_TRY(qw_reduce_sum_slots(share->backend, share->ranks,
                                   QW_STEP(qw_weigh_classes, &args, share->n_rows), out, count,
                                   err));
    }
done:
    qw_free(counts);
    return status;
}
