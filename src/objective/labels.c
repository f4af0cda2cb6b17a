#include "objective/labels.h"

#include <float.h>

#include "base/memory.h"
#include "base/number.h"
#include "cluster/reduce.h"
#include "steps/loss.h"

typedef struct requirement {
    bool is_of_weights;
    qw_value_rule rule;
    const char *text;
} requirement;

static const requirement not_negative = {false, {0, DBL_MAX, false}, "Label must not be negative"},
                         positive = {false, {DBL_MIN, DBL_MAX, false}, "Label must be above 0"},
                         probability = {false, {0, 1, false}, "Label must be in [0, 1]"},
                         exponent = {false, {-900, 900, false}, "Label must be in [-900, 900]"},
                         weight_not_negative = {true,
                                                {0, DBL_MAX, false},
                                                "Weight must not be negative"},
                         weight_positive = {
                             true, {DBL_MIN, DBL_MAX, false}, "Weight must be above 0"};

/* The shortest text that reads back as the same float32: 0.1, not 0.10000000149011612. */
static qw_spelling spell_float(double value) {
    qw_spelling spelling;
    for (int32_t n_digits = 6; n_digits <= 9; n_digits++) {
        const size_t size_bytes = qw_format_double(spelling.text, value, n_digits);
        double read = 0;
        qw_scan_double(spelling.text, spelling.text + size_bytes, &read);
        if ((float)read == value) break;
    }
    return spelling;
}

static qw_status require(const qw_share *share, qw_asker asker, requirement needed, qw_error *err) {
    if (needed.is_of_weights && !share->weights) return QW_OK;
    qw_offender_args args = {.values = needed.is_of_weights ? share->weights : share->labels,
                             .rule = needed.rule,
                             .global_rows = share->global_rows};
    const qw_step_call call = QW_STEP(qw_find_offender, &args, share->n_rows);
    uint64_t found[2];
    QW_CHECK(qw_reduce_max(share->backend, share->ranks, call, found, err));
    if (!found[0]) return QW_OK;
    args.shown_row = (int64_t)~found[0];
    QW_CHECK(qw_reduce_max(share->backend, share->ranks, call, found, err));
    return QW_FAIL(err, QW_ERROR_ARGUMENT, "%s for %s %s, but row %lld has %s", needed.text,
                   asker.role, asker.name, (long long)args.shown_row,
                   spell_float(qw_bits_double(found[1])).text);
}

static qw_status lack(qw_asker asker, const char *what, qw_error *err) {
    return QW_FAIL(err, QW_ERROR_ARGUMENT, "The %s %s needs %s", asker.role, asker.name, what);
}

static qw_status require_queries(const qw_share *share, qw_asker asker, qw_error *err) {
    if (share->n_global_queries) return QW_OK;
    return lack(asker, "query information: set the Dataset's group", err);
}

static qw_status require_amounts(const qw_share *share, qw_asker asker, qw_error *err) {
    QW_CHECK(require(share, asker, not_negative, err));
    int64_t n_rows[2];
    QW_CHECK(qw_labels_count_classes(share, 1, n_rows, err));
    if (n_rows[0]) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "The sum of labels is zero, but %s %s needs a label above 0", asker.role,
                   asker.name);
}

static qw_status require_classes(const qw_share *share, qw_asker asker, int32_t n_classes,
                                 qw_error *err) {
    qw_error text;
    qw_error_set(&text, "Label must be in [0, %d)", n_classes);
    const qw_value_rule truncated = {-1 + DBL_EPSILON, n_classes * (1 - DBL_EPSILON), false};
    return require(share, asker, (requirement){false, truncated, text.message}, err);
}

static qw_status require_grades(const qw_share *share, qw_asker asker, int32_t n_grades,
                                qw_error *err) {
    qw_error text;
    qw_error_set(&text, "Label must be a whole number in [0, %d), the length of label_gain,",
                 n_grades);
    return require(share, asker, (requirement){false, {0, n_grades - 1, true}, text.message}, err);
}

static qw_status require_probabilities(const qw_share *share, qw_asker asker, qw_error *err) {
    QW_CHECK(require(share, asker, probability, err));
    QW_CHECK(require(share, asker, weight_not_negative, err));
    qw_label_sums sums;
    QW_CHECK(qw_labels_sum(share, share->labels, &sums, err));
    return sums.weight > 0 ? QW_OK : lack(asker, "a weight above 0, but all are 0", err);
}

qw_status qw_labels_check(const qw_share *share, qw_asker asker, qw_label_rule rule,
                          const qw_params *params, qw_error *err) {
    if (!share->labels && rule != QW_LABELS_OPTIONAL)
        return lack(asker, "labels, but the Dataset has none", err);
    switch (rule) {
    case QW_LABELS_ANY:
    case QW_LABELS_OPTIONAL: break;
    case QW_LABELS_AMOUNTS: return require_amounts(share, asker, err);
    case QW_LABELS_POSITIVE: return require(share, asker, positive, err);
    case QW_LABELS_CLASSES: return require_classes(share, asker, params->num_class, err);
    case QW_LABELS_PROBABILITIES: return require_probabilities(share, asker, err);
    case QW_LABELS_WITH_EXPOSURES:
        QW_CHECK(require(share, asker, probability, err));
        return require(share, asker, weight_positive, err);
    case QW_LABELS_IN_QUERIES: return require_queries(share, asker, err);
    case QW_LABELS_GRADES:
        QW_CHECK(require_queries(share, asker, err));
        return require_grades(share, asker, params->label_gain.count, err);
    case QW_LABELS_EXPONENTS:
        QW_CHECK(require_queries(share, asker, err));
        return require(share, asker, exponent, err);
    }
    return QW_OK;
}

qw_status qw_labels_sum(const qw_share *share, const float *labels, qw_label_sums *out,
                        qw_error *err) {
    const qw_label_args args = {.labels = labels, .weights = share->weights};
    double sums[2];
    QW_CHECK(qw_reduce_sum(share->backend, share->ranks,
                           QW_STEP(qw_sum_labels, &args, share->n_rows), sums, err));
    *out = (qw_label_sums){sums[0], sums[1]};
    return QW_OK;
}

qw_status qw_labels_count_classes(const qw_share *share, int32_t n_classes, int64_t *out,
                                  qw_error *err) {
    const qw_label_args args = {.labels = share->labels, .n_classes = n_classes};
    return qw_reduce_total(share->backend, share->ranks,
                           QW_STEP(qw_count_classes, &args, share->n_rows), out,
                           (int64_t)n_classes + 1, err);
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
