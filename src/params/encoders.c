/* The value of `category_encoders`. */
#include <math.h>

#include "params/table.h"

#define CHOICES "auto, or a list of raw, target, target:<prior> and count"

enum { AUTO_LEVELS = 32 };

static bool read_encoder(qw_span item, qw_category_encoder *out) {
    *out = (qw_category_encoder){.is_count = qw_span_is(item, "count")};
    if (out->is_count || qw_span_is(item, "target")) return true;
    out->has_prior = qw_span_is(qw_span_trim(qw_span_cut(&item, ':')), "target");
    return out->has_prior && qw_span_double(qw_span_trim(item), &out->prior) &&
           fabs(out->prior) <= 1e38;
}

static qw_status add_encoder(qw_span item, qw_category_encoders *out, qw_error *err) {
    if (qw_span_is(item, "raw")) {
        out->keeps_raw = true;
        return QW_OK;
    }
    if (out->count == QW_MAX_ENCODERS)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "category_encoders lists over %d encoders",
                       QW_MAX_ENCODERS);
    if (read_encoder(item, &out->items[out->count++])) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "category_encoders must be " CHOICES ", but has \"%.*s\"", QW_SPAN(item));
}

qw_status qw_params_encoders(const qw_params *params, qw_category_encoders *out, qw_error *err) {
    const qw_param_string_list *list = &params->category_encoders;
    *out = (qw_category_encoders){0};
    if (list->count == 1 && qw_span_is(qw_span_of(list->items[0]), "auto")) {
        *out = (qw_category_encoders){
            .items = {{0}, {.is_count = true}}, .count = 2, .fewest_levels = AUTO_LEVELS + 1};
        return QW_OK;
    }
    for (int32_t i = 0; i < list->count; i++)
        QW_CHECK(add_encoder(qw_span_of(list->items[i]), out, err));
    return QW_OK;
}

bool qw_encoders_read_labels(const qw_category_encoders *encoders) {
    for (int32_t i = 0; i < encoders->count; i++)
        if (!encoders->items[i].is_count) return true;
    return false;
}

static bool is_same_encoder(qw_category_encoder a, qw_category_encoder b) {
    return a.is_count == b.is_count && a.has_prior == b.has_prior && a.prior == b.prior;
}

bool qw_params_encode_alike(const qw_params *a, const qw_params *b) {
    qw_category_encoders x;
    qw_category_encoders y;
    if (qw_params_encoders(a, &x, NULL) != QW_OK || qw_params_encoders(b, &y, NULL) != QW_OK ||
        x.count != y.count)
        return false;
    for (int32_t i = 0; i < x.count; i++)
        if (!is_same_encoder(x.items[i], y.items[i])) return false;
    return x.count == 0 || (x.keeps_raw == y.keeps_raw && x.fewest_levels == y.fewest_levels &&
                            a->prior_weight == b->prior_weight &&
                            a->num_target_encoding_folds == b->num_target_encoding_folds);
}
