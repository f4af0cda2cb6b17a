#include "objective/link.h"

#include "backend/steps.h"
#include "base/number.h"
#include "steps/loss.h"

static bool has_classes(qw_objective_kind objective) {
    return objective == QW_OBJECTIVE_MULTICLASS || objective == QW_OBJECTIVE_MULTICLASSOVA;
}

static bool has_slope(qw_objective_kind objective) {
    return objective == QW_OBJECTIVE_BINARY || objective == QW_OBJECTIVE_MULTICLASSOVA;
}

static qw_transform transform_of(qw_objective_kind objective, bool is_sqrt) {
    switch (objective) {
    case QW_OBJECTIVE_REGRESSION:
    case QW_OBJECTIVE_REGRESSION_L1:
    case QW_OBJECTIVE_FAIR:
    case QW_OBJECTIVE_QUANTILE:
    case QW_OBJECTIVE_MAPE: return is_sqrt ? QW_TRANSFORM_SQUARE : QW_TRANSFORM_NONE;
    case QW_OBJECTIVE_POISSON:
    case QW_OBJECTIVE_GAMMA:
    case QW_OBJECTIVE_TWEEDIE: return QW_TRANSFORM_EXP;
    case QW_OBJECTIVE_BINARY:
    case QW_OBJECTIVE_MULTICLASSOVA:
    case QW_OBJECTIVE_CROSS_ENTROPY: return QW_TRANSFORM_SIGMOID;
    case QW_OBJECTIVE_CROSS_ENTROPY_LAMBDA: return QW_TRANSFORM_SOFTPLUS;
    case QW_OBJECTIVE_MULTICLASS: return QW_TRANSFORM_SOFTMAX;
    default: return QW_TRANSFORM_NONE;
    }
}

qw_link qw_link_of(const qw_params *params) {
    return (qw_link){.objective = params->objective,
                     .transform = transform_of(params->objective, params->reg_sqrt),
                     .n_classes = params->num_class,
                     .sigmoid = has_slope(params->objective) ? params->sigmoid : 1};
}

typedef struct word {
    const char *start;
    const char *end;
} word;

static word next_word(const char *at, const char *end) {
    while (at < end && (unsigned char)*at <= ' ') at++;
    word next = {at, at};
    while (next.end < end && (unsigned char)*next.end > ' ') next.end++;
    return next;
}

static int shown_bytes(word shown) {
    return (int)QW_MIN(shown.end - shown.start, 80);
}

/* Where the word goes on after `prefix`, or NULL if it starts otherwise. */
static const char *after(word whole, const char *prefix) {
    const size_t size_bytes = strlen(prefix);
    if ((size_t)(whole.end - whole.start) < size_bytes) return NULL;
    return memcmp(whole.start, prefix, size_bytes) == 0 ? whole.start + size_bytes : NULL;
}

/* Words that mean nothing to the objective are passed over, as LightGBM passes over them. */
static qw_status read_setting(word setting, qw_link *out, qw_error *err) {
    if (after(setting, "sqrt") == setting.end) out->transform = transform_of(out->objective, true);

    const char *slope = after(setting, "sigmoid:");
    if (slope && has_slope(out->objective)) {
        const bool is_number = qw_scan_double(slope, setting.end, &out->sigmoid) == setting.end;
        if (!is_number || !(out->sigmoid > 0 && out->sigmoid < QW_INFINITY))
            return QW_FAIL(err, QW_ERROR_FORMAT,
                           "The objective's sigmoid must be a number above 0, got \"%.*s\"",
                           shown_bytes(setting), setting.start);
    }

    const char *classes = after(setting, "num_class:");
    int64_t n_classes = 0;
    if (classes && has_classes(out->objective) &&
        (qw_scan_int64(classes, setting.end, &n_classes) != setting.end ||
         n_classes != out->n_classes))
        return QW_FAIL(err, QW_ERROR_FORMAT,
                       "The objective says \"%.*s\", but the model has %d trees a round",
                       shown_bytes(setting), setting.start, out->n_classes);
    return QW_OK;
}

qw_status qw_link_parse(const char *text, size_t size_bytes, int32_t n_classes, qw_link *out,
                        qw_error *err) {
    *out = (qw_link){.objective = QW_OBJECTIVE_CUSTOM, .n_classes = n_classes, .sigmoid = 1};
    if (!size_bytes) return QW_OK;
    const char *end = text + size_bytes;
    const word name = next_word(text, end);
    if (name.start == end) return QW_OK;
    if (!qw_objective_find(name.start, (size_t)(name.end - name.start), &out->objective))
        return QW_FAIL(err, QW_ERROR_FORMAT, "Unknown objective type name: %.*s", shown_bytes(name),
                       name.start);
    if (n_classes != 1 && !has_classes(out->objective) && out->objective != QW_OBJECTIVE_CUSTOM)
        return QW_FAIL(err, QW_ERROR_FORMAT,
                       "Number of classes must be 1 for objective %s, but the model has %d",
                       qw_objective_name(out->objective), n_classes);
    out->transform = transform_of(out->objective, false);
    for (word at = next_word(name.end, end); at.start < end; at = next_word(at.end, end))
        QW_CHECK(read_setting(at, out, err));
    return QW_OK;
}

void qw_link_write(const qw_link *link, qw_text *text) {
    qw_text_add(text, qw_objective_name(link->objective));
    if (has_classes(link->objective)) qw_text_format(text, " num_class:%d", link->n_classes);
    if (has_slope(link->objective)) {
        /* Every digit, where LightGBM keeps six, so that a saved model predicts the same. */
        qw_text_add(text, " sigmoid:");
        qw_text_short(text, link->sigmoid);
    }
    if (link->transform == QW_TRANSFORM_SQUARE) qw_text_add(text, " sqrt");
}

qw_status qw_link_transform(qw_backend *backend, const qw_link *link, const double *scores,
                            int64_t n_rows, double *out, qw_error *err) {
    const qw_link_args args = {*link, scores, out, n_rows};
    const int64_t count = n_rows * link->n_classes;
    qw_step_call call = QW_STEP(qw_link_rows, &args, n_rows);
    switch (link->transform) {
    case QW_TRANSFORM_NONE:
        return out == scores ? QW_OK : QW_DEVICE_COPY(backend, out, scores, count, err);
    case QW_TRANSFORM_SQUARE: call = QW_STEP(qw_link_squares, &args, count); break;
    case QW_TRANSFORM_EXP: call = QW_STEP(qw_link_exps, &args, count); break;
    case QW_TRANSFORM_SIGMOID: call = QW_STEP(qw_link_sigmoids, &args, count); break;
    case QW_TRANSFORM_SOFTPLUS: call = QW_STEP(qw_link_softpluses, &args, count); break;
    case QW_TRANSFORM_SOFTMAX: break;
    }
    return qw_steps_run(backend, call, err);
}
