#include "train/random_state.h"

#include "base/memory.h"
#include "base/pick.h"
#include "train/sample.h"

#define RECORD_NAME "streams"

enum { N_BAGS, N_DISCARDED, FEATURE_SEED, FEATURE_STATE, DROP_SEED, DROP_STATE, RECORD_SIZE };

int64_t qw_random_state_next_bag(qw_random_state *random_state, const qw_params *params,
                                 int32_t round) {
    if (random_state->n_bags == 0 || round % params->bagging_freq == 0) random_state->n_bags++;
    return random_state->n_bags - 1;
}

/* Not in every round, since a sparse table can have millions. */
static int32_t count_candidates(qw_random_state *random_state, const qw_params *params) {
    if (random_state->n_candidates && random_state->min_data_in_leaf == params->min_data_in_leaf)
        return random_state->n_candidates;
    const qw_binning *binning = random_state->binning;
    int32_t count = 0;
    for (int32_t i = 0; i < binning->n_features; i++)
        count += !qw_feature_is_too_rare(binning, i, params->min_data_in_leaf);
    random_state->min_data_in_leaf = params->min_data_in_leaf;
    return random_state->n_candidates = count;
}

/* Turns ascending places among the features that are not too rare into features. */
static void skip_rare(const qw_binning *binning, const qw_params *params, int64_t *picked,
                      int64_t count) {
    int64_t place = 0;
    for (int32_t feature = 0, i = 0; i < count; feature++)
        if (!qw_feature_is_too_rare(binning, feature, params->min_data_in_leaf) &&
            picked[i] == place++)
            picked[i++] = feature;
}

int32_t qw_features_offered(qw_random_state *random_state, const qw_params *params) {
    const int32_t n_candidates = count_candidates(random_state, params);
    return (int32_t)fmax(n_candidates > 0, floor(n_candidates * params->feature_fraction + 0.5));
}

qw_status qw_random_state_next_features(qw_random_state *random_state, const qw_params *params,
                                        uint8_t *offered, qw_error *err) {
    if (params->feature_fraction >= 1 && !offered) return QW_OK;
    const qw_binning *binning = random_state->binning;
    const int64_t count = qw_features_offered(random_state, params);
    qw_status status = QW_OK;
    int64_t *picked = NULL;
    QW_CHECK(QW_MALLOC(&picked, count, err));
    QW_TRY(qw_pick_often(&random_state->features, count_candidates(random_state, params), count,
                         picked, err));
    if (offered) {
        skip_rare(binning, params, picked, count);
        memset(offered, 0, (size_t)binning->n_features);
        for (int64_t i = 0; i < count; i++) offered[picked[i]] = 1;
    }
done:
    qw_free(picked);
    return status;
}

static bool is_valid(const double *record, int64_t count) {
    if (count != RECORD_SIZE) return false;
    for (int64_t i = 0; i < count; i++)
        if (!(record[i] >= 0 && record[i] <= UINT32_MAX)) return false;
    return true;
}

/* A stream whose seed has changed starts afresh. */
static void read_record(const double *record, const qw_params *params,
                        qw_random_state *random_state) {
    random_state->n_bags = (int64_t)record[N_BAGS];
    random_state->n_discarded = (int64_t)record[N_DISCARDED];
    if (record[FEATURE_SEED] == (uint32_t)params->feature_fraction_seed)
        random_state->features.state = (uint32_t)record[FEATURE_STATE];
    if (record[DROP_SEED] == (uint32_t)params->drop_seed)
        random_state->drops.state = (uint32_t)record[DROP_STATE];
}

qw_status qw_random_state_resume(const qw_model *model, const qw_params *params,
                                 const qw_binning *binning, int32_t n_trained, qw_random_state *out,
                                 qw_error *err) {
    *out = (qw_random_state){.features = {(uint32_t)params->feature_fraction_seed},
                             .drops = {(uint32_t)params->drop_seed},
                             .binning = binning};
    QW_CHECK(qw_random_state_next_features(out, params, NULL, err));

    double *record = NULL;
    int64_t count = 0;
    QW_CHECK(qw_model_record(model, RECORD_NAME, &record, &count, err));
    const bool has_record = is_valid(record, count);
    if (has_record) read_record(record, params, out);
    qw_free(record);
    if (has_record) return QW_OK;

    const int32_t n_rounds = qw_model_describe(model).n_rounds;
    if (qw_is_bagging(params)) out->n_bags = qw_divide_up(n_rounds, params->bagging_freq);
    for (int32_t i = n_rounds * n_trained; i > 0; i--)
        QW_CHECK(qw_random_state_next_features(out, params, NULL, err));
    return QW_OK;
}

qw_status qw_random_state_record(const qw_random_state *random_state, const qw_params *params,
                                 qw_model *model, qw_error *err) {
    const double record[RECORD_SIZE] = {[N_BAGS] = (double)random_state->n_bags,
                                        [N_DISCARDED] = (double)random_state->n_discarded,
                                        [FEATURE_SEED] = (uint32_t)params->feature_fraction_seed,
                                        [FEATURE_STATE] = random_state->features.state,
                                        [DROP_SEED] = (uint32_t)params->drop_seed,
                                        [DROP_STATE] = random_state->drops.state};
    const bool has_drawn = random_state->n_bags || random_state->n_discarded ||
                           record[FEATURE_STATE] != record[FEATURE_SEED] ||
                           record[DROP_STATE] != record[DROP_SEED];
    return qw_model_set_record(model, RECORD_NAME, QW_RECORD_END, record,
                               has_drawn ? RECORD_SIZE : 0, err);
}

qw_status qw_random_state_change(qw_random_state *random_state, const qw_params *before,
                                 const qw_params *after, qw_error *err) {
    if (qw_bagging_differs(before, after)) random_state->n_bags = 0;
    if (before->drop_seed != after->drop_seed)
        random_state->drops.state = (uint32_t)after->drop_seed;
    if (before->feature_fraction_seed != after->feature_fraction_seed)
        random_state->features.state = (uint32_t)after->feature_fraction_seed;
    return qw_random_state_next_features(random_state, after, NULL, err);
}
