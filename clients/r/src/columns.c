/* What the features that a table's columns feed held in training. R needs it for dates, whose bare
 * numbers count days where the library's count seconds. */
#include <math.h>

#include "bridge.h"

/* The members of a target: a predictor and its model, or what a Dataset is built with. */
enum { PREDICTOR, MODEL, REFERENCE, PARAMS };

/* As feature_kinds has them. */
enum { UNREAD, NUMBERS, TIMES, DATES, DURATIONS, EARLY_TIMES };

/* Seconds since 1970 have been more than this since 1973, and no count of days is. */
#define EPOCH_SECONDS 1e8

/* As most_days has it. */
#define MOST_DAYS 3e6
#define DAY_SECONDS 86400

static int kind_of_times(const qw_feature_info *info) {
    if (info->is_duration) return DURATIONS;
    const bool are_days = !fmod(info->least, DAY_SECONDS) && !fmod(info->greatest, DAY_SECONDS);
    return are_days || info->least >= MOST_DAYS || info->greatest <= -MOST_DAYS ? DATES
                                                                                : EARLY_TIMES;
}

static int kind_of(const qw_dataset_options *known, int32_t feature) {
    qw_feature_info info = {0};
    if (known->reference)
        QWR_RUN(qw_dataset_feature(known->reference, feature, &info, err));
    else if (known->base)
        QWR_RUN(qw_model_feature(known->base, feature, &info, err));
    else
        return TIMES;
    if (info.levels) return TIMES;
    if (info.is_time) return kind_of_times(&info);
    const bool is_large = fmax(fabs(info.least), fabs(info.greatest)) >= EPOCH_SECONDS;
    return is_large ? TIMES : NUMBERS;
}

static bool has_times(const qw_dataset_options *known) {
    const int32_t count = known->reference ? qw_dataset_n_features(known->reference)
                          : known->base    ? qw_model_describe(known->base).n_features
                                           : 0;
    for (int32_t i = 0; i < count; i++)
        if (kind_of(known, i) >= DATES) return true;
    return false;
}

/* A kind for each column; or NULL for a matrix that needs no change. */
SEXP qwr_find_columns(SEXP target, SEXP names, SEXP n_columns, SEXP is_frame) {
    const qw_predictor *predictor = qwr_optional(VECTOR_ELT(target, PREDICTOR), QWR_PREDICTOR);
    const qw_dataset_options known = {
        .params = predictor ? NULL : qwr_text(VECTOR_ELT(target, PARAMS)),
        .reference = qwr_optional(VECTOR_ELT(target, REFERENCE), QWR_DATASET),
        .base = qwr_optional(VECTOR_ELT(target, MODEL), QWR_MODEL)};
    if (!Rf_asLogical(is_frame) && !has_times(&known)) return R_NilValue;
    const char *const *texts = qwr_texts(names);
    const int32_t count = Rf_asInteger(n_columns);
    SEXP out = PROTECT(Rf_allocVector(INTSXP, count));
    int32_t *features = INTEGER(out);
    if (predictor)
        QWR_RUN(qw_predictor_find_columns(predictor, texts, count, features, err));
    else
        QWR_RUN(qw_dataset_find_columns(&known, texts, count, features, err));
    for (int32_t i = 0; i < count; i++)
        features[i] = features[i] < 0 ? UNREAD : kind_of(&known, features[i]);
    UNPROTECT(1);
    return out;
}
