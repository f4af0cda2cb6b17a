/* What a model file keeps of its objective, such as "multiclassova num_class:3 sigmoid:1". */
#include "base/number.h"
#include "math/objectives.h"
#include "model/format/formats.h"
#include "params/params.h"

static qw_span next_word(const char *at, const char *end) {
    while (at < end && (unsigned char)*at <= ' ') at++;
    qw_span next = {at, at};
    while (next.end < end && (unsigned char)*next.end > ' ') next.end++;
    return next;
}

static int shown_bytes(qw_span shown) {
    return (int)QW_MIN(shown.end - shown.at, 80);
}

/* Where the word goes on after `prefix`, or NULL if it starts otherwise. */
static const char *after(qw_span whole, const char *prefix) {
    const size_t size_bytes = strlen(prefix);
    if (qw_span_size(whole) < size_bytes) return NULL;
    return memcmp(whole.at, prefix, size_bytes) == 0 ? whole.at + size_bytes : NULL;
}

/* Words that mean nothing to the objective are passed over, as LightGBM passes over them. */
static qw_status read_setting(qw_span setting, qw_link *out, qw_error *err) {
    if (after(setting, "sqrt") == setting.end)
        out->transform = qw_objective_transform(out->objective, true);

    const char *slope = after(setting, "sigmoid:");
    if (slope && qw_objective_has(out->objective, QW_LOGISTIC)) {
        const bool is_number = qw_scan_double(slope, setting.end, &out->sigmoid) == setting.end;
        if (!is_number || !(out->sigmoid > 0 && out->sigmoid < QW_INFINITY))
            return QW_FAIL(err, QW_ERROR_FORMAT,
                           "The objective's sigmoid must be a number above 0, got \"%.*s\"",
                           shown_bytes(setting), setting.at);
    }

    const char *classes = after(setting, "num_class:");
    int64_t n_classes = 0;
    if (classes && qw_objective_has(out->objective, QW_MULTICLASS) &&
        (qw_scan_int64(classes, setting.end, &n_classes) != setting.end ||
         n_classes != out->n_classes))
        return QW_FAIL(err, QW_ERROR_FORMAT,
                       "The objective says \"%.*s\", but the model has %d trees a round",
                       shown_bytes(setting), setting.at, out->n_classes);
    return QW_OK;
}

qw_status qw_read_objective_line(qw_span line, int32_t n_classes, qw_link *out, qw_error *err) {
    *out = (qw_link){.objective = QW_OBJECTIVE_CUSTOM, .n_classes = n_classes, .sigmoid = 1};
    if (!line.at) return QW_OK;
    const char *end = line.end;
    const qw_span name = next_word(line.at, end);
    if (name.at == end) return QW_OK;
    if (!qw_objective_find(name.at, qw_span_size(name), &out->objective))
        return QW_FAIL(err, QW_ERROR_FORMAT, "Unknown objective type name: %.*s", shown_bytes(name),
                       name.at);
    if (n_classes != 1 && !qw_objective_has(out->objective, QW_MULTICLASS) &&
        out->objective != QW_OBJECTIVE_CUSTOM)
        return QW_FAIL(err, QW_ERROR_FORMAT,
                       "Number of classes must be 1 for objective %s, but the model has %d",
                       qw_objective_name(out->objective), n_classes);
    out->transform = qw_objective_transform(out->objective, false);
    for (qw_span word = next_word(name.end, end); word.at < end; word = next_word(word.end, end))
        QW_CHECK(read_setting(word, out, err));
    return QW_OK;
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
    if (link->transform == QW_TRANSFORM_SQUARE) qw_text_add(text, " sqrt");
}
