/* What a model file keeps of its objective, such as "multiclassova num_class:3 sigmoid:1". */
#include "base/number.h"
#include "base/span.h"
#include "math/objectives.h"
#include "model/format/formats.h"
#include "params/params.h"

static qw_span next_word(const char *at, const char *end) {
    while (at < end && (unsigned char)*at <= ' ') at++;
    qw_span next = {at, at};
    while (next.end < end && (unsigned char)*next.end > ' ') next.end++;
    return next;
}

/* Words that mean nothing to the objective are passed over, as LightGBM passes over them. */
static qw_status read_setting(qw_span setting, qw_link *out, qw_error *err) {
    qw_span value = setting;
    int64_t n_classes = 0;
    if (qw_span_is(setting, "sqrt")) out->transform = qw_objective_transform(out->objective, true);
    if (qw_span_is(setting, "sorted") && qw_objective_has(out->objective, QW_TAKES_LEVELS) &&
        out->n_classes > 1)
        out->transform = qw_transform_sorted(out->transform);
    if (qw_objective_has(out->objective, QW_LOGISTIC) && qw_span_skip(&value, "sigmoid:")) {
        if (qw_span_double(value, &out->sigmoid) && out->sigmoid > 0 && out->sigmoid < QW_INFINITY)
            return QW_OK;
        return QW_FAIL(err, QW_ERROR_FORMAT,
                       "The objective's sigmoid must be a number above 0, got \"%.*s\"",
                       QW_SPAN(setting));
    }
    if (qw_objective_has(out->objective, QW_MULTICLASS) && qw_span_skip(&value, "num_class:") &&
        (!qw_span_int64(value, &n_classes) || n_classes != out->n_classes))
        return QW_FAIL(err, QW_ERROR_FORMAT,
                       "The objective says \"%.*s\", but the model has %d trees a round",
                       QW_SPAN(setting), out->n_classes);
    return QW_OK;
}

qw_status qw_read_own_objective(qw_span line, int32_t n_classes, qw_link *out, qw_error *err) {
    *out = (qw_link){.objective = QW_OBJECTIVE_CUSTOM, .n_classes = n_classes, .sigmoid = 1};
    if (!line.at) return QW_OK;
    const char *end = line.end;
    const qw_span name = next_word(line.at, end);
    if (name.at == end) return QW_OK;
    if (!qw_objective_find(name.at, qw_span_size(name), &out->objective))
        return QW_FAIL(err, QW_ERROR_FORMAT, "Unknown objective type name: %.*s", QW_SPAN(name));
    const int32_t n_outputs = out->objective == QW_OBJECTIVE_NORMAL           ? 2
                              : qw_objective_has(out->objective, QW_SURVIVAL) ? 1
                                                                              : n_classes;
    if (n_classes != n_outputs)
        return QW_FAIL(err, QW_ERROR_FORMAT,
                       "Objective %s has %d trees a round, but the model has %d",
                       qw_objective_name(out->objective), n_outputs, n_classes);
    out->transform = qw_objective_transform(out->objective, false);
    for (qw_span word = next_word(name.end, end); word.at < end; word = next_word(word.end, end))
        QW_CHECK(read_setting(word, out, err));
    return QW_OK;
}

qw_status qw_read_objective_line(qw_span line, int32_t n_classes, qw_link *out, qw_error *err) {
    QW_CHECK(qw_read_own_objective(line, n_classes, out, err));
    if (qw_link_stand_in(out).objective == out->objective) return QW_OK;
    const char *name = qw_objective_name(out->objective);
    if (qw_objective_has(out->objective, QW_OWN_OBJECTIVE))
        return QW_FAIL(err, QW_ERROR_FORMAT, "Unknown objective type name: %s", name);
    return QW_FAIL(err, QW_ERROR_FORMAT,
                   "Number of classes must be 1 for objective %s, but the model has %d", name,
                   n_classes);
}

qw_link qw_link_stand_in(const qw_link *link) {
    const bool is_single = link->n_classes == 1;
    if (!qw_objective_has(link->objective, QW_OWN_OBJECTIVE) &&
        (is_single || qw_objective_has(link->objective, QW_MULTICLASS)))
        return *link;
    qw_link shown = *link;
    if (!is_single && link->transform == QW_TRANSFORM_SIGMOID)
        shown.objective = QW_OBJECTIVE_MULTICLASSOVA;
    else if (is_single && link->transform == QW_TRANSFORM_EXP)
        shown.objective = QW_OBJECTIVE_POISSON;
    else
        shown =
            (qw_link){.objective = QW_OBJECTIVE_CUSTOM, .n_classes = link->n_classes, .sigmoid = 1};
    return shown;
}

void qw_write_objective_line(const qw_link *link, qw_text *text) {
    qw_text_add(text, qw_objective_name(link->objective));
    if (qw_objective_has(link->objective, QW_MULTICLASS))
        qw_text_format(text, " num_class:%d", link->n_classes);
    if (qw_objective_has(link->objective, QW_LOGISTIC)) {
        /* Every digit, where LightGBM keeps six, so that a saved model predicts the same. */
        qw_text_add(text, " sigmoid:");
        qw_text_short(text, link->sigmoid);
    }
    if (qw_transform_squares(link->transform)) qw_text_add(text, " sqrt");
    if (qw_transform_sorts(link->transform)) qw_text_add(text, " sorted");
}
