#include "train/grower.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/switches.h"
#include "train/grow/state.h"

/* QUICKWOOD_WAVE_WIDTH narrows the waves, so that tests can show that it changes no tree. */
static qw_status agree_on_wave_width(qw_grower *grower, qw_error *err) {
    int64_t width = qw_switch("QUICKWOOD_WAVE_WIDTH", 0);
    if (width < 1 || width > QW_MAX_WAVE_TASKS) width = QW_MAX_WAVE_TASKS;
    QW_CHECK(qw_ranks_least_host(grower->share->ranks, &width, err));
    grower->max_wave_tasks = (int32_t)width;
    return QW_OK;
}

qw_status qw_grower_create(const qw_share *share, const qw_params *params, int32_t gradient_bits,
                           int32_t n_trees, qw_grower **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_grower *grower = NULL;
    *out = NULL;
    QW_CHECK(QW_CALLOC(&grower, 1, err));
    grower->share = share;
    grower->backend = share->backend;
    grower->n_features = share->bins.n_features;
    grower->gradient_bits = gradient_bits;
    grower->n_wanted_trees = n_trees;
    QW_TRY(QW_CALLOC(&grower->is_used, grower->n_features, err));
    QW_TRY(agree_on_wave_width(grower, err));
    QW_TRY(qw_exchange_create(grower, err));
    QW_TRY(qw_grower_set_params(grower, params, err));
    *out = grower;
    return QW_OK;
done:
    qw_grower_free(grower);
    return status;
}

void qw_grower_free(qw_grower *grower) {
    if (!grower) return;
    qw_exchange_free(grower);
    qw_grow_memory_free(grower->backend, &grower->memory);
    qw_growth_rules_free(grower->backend, &grower->rules);
    qw_costs_free(grower);
    qw_free(grower);
}

qw_status qw_grower_set_params(qw_grower *grower, const qw_params *params, qw_error *err) {
    qw_status status = QW_OK;
    qw_growth_rules rules = {0};
    qw_grow_memory memory = {0};
    QW_TRY(qw_growth_rules_build(grower, params, &rules, err));
    QW_TRY(qw_costs_prepare(grower, &rules, err));
    if (!qw_grow_memory_suits(&grower->memory, &rules)) {
        QW_TRY(qw_grow_memory_build(grower, &rules, &memory, err));
        qw_grow_memory_free(grower->backend, &grower->memory);
        grower->memory = memory;
    }
    qw_growth_rules_free(grower->backend, &grower->rules);
    grower->rules = rules;
    return QW_OK;
done:
    qw_grow_memory_free(grower->backend, &memory);
    qw_growth_rules_free(grower->backend, &rules);
    return status;
}

int32_t qw_grower_capacity(const qw_grower *grower) {
    return grower->memory.policy.max_trees;
}

static qw_status plan_wave(qw_grower *grower, qw_error *err) {
    qw_wave *wave = &grower->memory.next.wave;
    grower->wave_number++;
    wave->n_tasks = wave->n_searches = wave->n_sequel_searches = wave->n_set_words = 0;
    for (int32_t i = 0, running_task = 0; i < grower->n_trees; i++) {
        qw_tree_state *tree = &grower->memory.trees[i];
        tree->n_known = grower->is_running ? tree->n_earlier : tree->n_nodes;
        tree->n_earlier = tree->n_nodes;
        QW_CHECK(qw_plan_tree(grower, tree, err));
        if (grower->is_running) QW_CHECK(qw_plan_sequels(grower, tree, &running_task, err));
        wave->n_groups[i] = tree->n_groups;
    }
    return QW_OK;
}

qw_status qw_grower_grow(qw_grower *grower, const qw_tree_request *requests, int32_t n_trees,
                         const uint8_t *in_bag, qw_grown_tree *out, qw_error *err) {
    qw_tree_state *trees = grower->memory.trees;
    const qw_wave *wave = &grower->memory.next.wave;
    grower->n_trees = n_trees;
    grower->is_running = false;
    QW_CHECK(qw_tree_batch_begin(grower, requests, in_bag, err));
    for (;;) {
        QW_CHECK(plan_wave(grower, err));
        if (qw_wave_is_empty(wave) && !grower->is_running) break;
        QW_CHECK(qw_waves_advance(grower, err));
        QW_CHECK(qw_progress("growing a tree", trees->leaves.count, grower->rules.max_leaves, err));
    }
    if (grower->backend->grow->end) grower->backend->grow->end(grower->memory.workspace, wave);
    for (int32_t i = 0; i < n_trees; i++) {
        QW_CHECK(qw_tree_state_finish(grower, &trees[i], &out[i], err));
        if (qw_grower_has_memory(grower)) QW_CHECK(qw_grower_replay(grower, &out[i], in_bag, err));
    }
    return QW_OK;
}
