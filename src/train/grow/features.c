/* Which features a node may split on: interaction constraints and feature_fraction_bynode. */
#include "base/memory.h"
#include "math/random.h"
#include "train/grow/state.h"

qw_status qw_interactions_build(const qw_grower *grower, qw_growth_rules *rules, qw_error *err) {
    const qw_param_int_sets *sets = &rules->params->interaction_constraints;
    if (sets->count == 0) return QW_OK;
    const size_t n_features = (size_t)grower->n_features;
    QW_CHECK(qw_alloc(&rules->interactions, (size_t)sets->count, n_features, true, err));
    for (int32_t set = 0; set < sets->count; set++)
        for (int32_t i = sets->starts[set]; i < sets->starts[set + 1]; i++) {
            const int32_t column = sets->items[i];
            if (column < 0 || column >= grower->share->n_input_columns)
                return QW_FAIL(err, QW_ERROR_ARGUMENT,
                               "interaction_constraints names column %d, but the data has %d",
                               column, grower->share->n_input_columns);
            /* An encoded column has several. */
            for (int32_t feature = qw_feature_of_column(grower, column);
                 feature >= 0 && feature < grower->n_features &&
                 grower->share->features[feature].input_column == column;
                 feature++)
                rules->interactions[set * n_features + feature] = 1;
        }
    return QW_OK;
}

int32_t qw_feature_of_column(const qw_grower *grower, int32_t column) {
    const qw_feature *features = grower->share->features;
    int32_t low = 0;
    for (int32_t high = grower->n_features; low < high;) {
        const int32_t middle = low + (high - low) / 2;
        if (features[middle].input_column < column)
            low = middle + 1;
        else
            high = middle;
    }
    return low < grower->n_features && features[low].input_column == column ? low : -1;
}

bool qw_uses_flags(const qw_growth_rules *rules) {
    return rules->interactions || rules->params->feature_fraction_bynode < 1 ||
           rules->has_lazy_costs || rules->n_forced > 0;
}

static bool holds_path(const uint8_t *set, qw_wave_node at) {
    const qw_growing_node *nodes = at.tree->nodes;
    for (int32_t above = nodes[at.node].parent; above >= 0; above = nodes[above].parent)
        if (!set[nodes[above].best.rule.feature]) return false;
    return true;
}

/* Allows the features of every set that holds all those on the node's path. */
static void allow_interactions(const qw_grower *grower, qw_wave_node at, uint8_t *allowed) {
    const size_t n_features = (size_t)grower->n_features;
    memset(allowed, 0, n_features);
    for (int32_t i = 0; i < grower->rules.params->interaction_constraints.count; i++) {
        const uint8_t *set = grower->rules.interactions + i * n_features;
        if (!holds_path(set, at)) continue;
        for (size_t feature = 0; feature < n_features; feature++)
            allowed[feature] |= set[feature] & at.tree->offered[feature];
    }
}

/* The draw is keyed by the node's path, so it does not depend on when the node is searched. */
static void sample_features(const qw_grower *grower, qw_wave_node at, uint8_t *allowed) {
    const qw_params *params = grower->rules.params;
    const uint64_t seed = ((uint64_t)2 << 32) + (uint32_t)params->feature_fraction_seed;
    const uint64_t key = qw_random_bits(qw_node_at(at)->path_key, seed);
    const int32_t n_drawn = (int32_t)(at.tree->n_offered * params->feature_fraction_bynode + 0.5);
    int32_t n_wanted = QW_MAX(n_drawn, 1);
    int32_t n_left = 0;
    for (int32_t i = 0; i < grower->n_features; i++) n_left += allowed[i];
    for (int32_t i = 0; i < grower->n_features; i++) {
        if (!allowed[i]) continue;
        const uint64_t draw = (uint64_t)grower->rules.features[i].draw;
        allowed[i] = qw_random_below(key, draw, n_left--) < n_wanted;
        n_wanted -= allowed[i];
    }
}

void qw_node_flags(qw_grower *grower, qw_wave_node at, uint8_t *flags) {
    if (grower->rules.interactions)
        allow_interactions(grower, at, flags);
    else
        memcpy(flags, at.tree->offered, (size_t)grower->n_features);
    if (grower->rules.params->feature_fraction_bynode < 1) sample_features(grower, at, flags);
    for (int32_t i = 0; i < grower->n_features; i++) flags[i] = flags[i] ? 0 : QW_FEATURE_BARRED;

    const qw_growing_node *nodes = at.tree->nodes;
    for (int32_t above = nodes[at.node].parent; above >= 0; above = nodes[above].parent)
        flags[nodes[above].best.rule.feature] |= QW_FEATURE_PAID;
}
