/* Starts waves, and takes their results into the trees. */
#include "base/memory.h"
#include "train/grow/state.h"

/* ---- Starting ------------------------------------------------------------------------------- */

static qw_status attach_flags(qw_grower *grower, qw_error *err) {
    qw_grow_memory *memory = &grower->memory;
    const size_t n_each = (size_t)grower->n_features;
    const size_t size_bytes = n_each * (size_t)memory->next.wave.n_searches;
    QW_CHECK(qw_staging_reserve(grower->backend, &memory->flags, size_bytes, err));
    for (int32_t i = 0; i < memory->next.wave.n_searches; i++) {
        qw_node_flags(grower, memory->next.search_nodes[i],
                      (uint8_t *)memory->flags.host + i * n_each);
        memory->next.wave.searches[i].flags = (uint8_t *)memory->flags.device + i * n_each;
    }
    return qw_staging_upload(grower->backend, &memory->flags, size_bytes, err);
}

static qw_status attach_ranges(qw_grower *grower, qw_error *err) {
    qw_grow_memory *memory = &grower->memory;
    const size_t n_each = (size_t)grower->share->bins.n_cells;
    const size_t size_bytes =
        n_each * (size_t)memory->next.wave.n_searches * sizeof(qw_child_ranges);
    QW_CHECK(qw_staging_reserve(grower->backend, &memory->ranges, size_bytes, err));
    for (int32_t i = 0; i < memory->next.wave.n_searches; i++) {
        qw_monotone_ranges(grower, memory->next.search_nodes[i],
                           (qw_child_ranges *)memory->ranges.host + i * n_each);
        memory->next.wave.searches[i].ranges =
            (qw_child_ranges *)memory->ranges.device + i * n_each;
    }
    return qw_staging_upload(grower->backend, &memory->ranges, size_bytes, err);
}

static qw_status start_wave(qw_grower *grower, qw_error *err) {
    qw_wave_record *next = &grower->memory.next;
    qw_wave *wave = &next->wave;
    wave->rules = &grower->rules.split;
    wave->follows = grower->is_running;
    if (qw_uses_flags(&grower->rules)) QW_CHECK(attach_flags(grower, err));
    if (qw_monotone_is(&grower->rules, QW_MONOTONE_ADVANCED)) QW_CHECK(attach_ranges(grower, err));
    for (int32_t i = 0; wave->rules->is_monotone && i < wave->n_searches; i++)
        wave->searches[i].range = qw_node_at(next->search_nodes[i])->range;

    const qw_grow_ops *ops = grower->backend->grow;
    const int64_t *counts = NULL;
    QW_CHECK(ops->build(grower->memory.workspace, wave, &counts, err));
    QW_CHECK(qw_exchange_sums(grower, &counts, err));
    return ops->search(grower->memory.workspace, wave, counts, err);
}

/* ---- Results -------------------------------------------------------------------------------- */

static void take_counts(qw_grow_memory *memory, const qw_wave_results *results) {
    for (int32_t i = 0; i < memory->running.wave.n_tasks; i++) {
        if (memory->running.wave.tasks[i].rule.feature < 0) continue;
        const qw_wave_node at = memory->running.task_nodes[i];
        qw_growing_node *moved = qw_node_at(at);
        qw_growing_node *other = qw_node_at(qw_sibling_of(at));
        qw_growing_node *parent = &at.tree->nodes[moved->parent];
        moved->count = results->counts[i];
        moved->n_own_rows = (int32_t)results->own_counts[i];
        other->count = parent->count - moved->count;
        other->n_own_rows = parent->n_own_rows - moved->n_own_rows;
        other->first_place += moved->n_own_rows;
        if (at.tree->may_undo || parent->needs_counts) continue;
        qw_block_pool_give(&memory->live_flags, parent->live);
        parent->live = NULL;
    }
}

qw_status qw_keep_set(const qw_grower *grower, qw_tree_state *tree, qw_split *split,
                      const uint32_t *set, qw_error *err) {
    if (split->rule.feature < 0) return QW_OK;
    const int32_t n_words = qw_set_words(&grower->share->features[split->rule.feature]);
    if (n_words == 0) return QW_OK;
    QW_CHECK(QW_RESERVE(&tree->sets, &tree->sets_capacity, tree->n_set_words + n_words, err));
    memcpy(tree->sets + tree->n_set_words, set, (size_t)n_words * sizeof *set);
    split->rule.threshold = tree->n_set_words;
    tree->n_set_words += n_words;
    return QW_OK;
}

/* A split that needs counts gains no less than the one that they will leave, so a node can keep it
 * until its turn comes. But where splits affect other leaves, what happens meanwhile depends on it.
 */
static qw_status take_split(qw_grower *grower, const qw_wave_results *results, int32_t index,
                            qw_error *err) {
    const qw_wave_node at = grower->memory.running.search_nodes[index];
    const qw_search *search = &grower->memory.running.wave.searches[index];
    qw_growing_node *node = qw_node_at(at);
    qw_split split = results->splits[index];
    const bool is_filtered = search->true_counts || grower->memory.workspace->filters_splits;
    node->needs_counts = !is_filtered && qw_needs_counts(grower, at, &split);
    if (node->needs_counts && (at.tree->is_ordered || at.tree->may_undo)) {
        qw_request_search(at.tree, at.node, search->scope);
        return QW_OK;
    }
    if (search->task < 0 && split.gain != node->best.gain) at.tree->lookahead.n_seen = 0;
    at.tree->queue_is_outdated |= search->true_counts != NULL;
    if (search->scope == QW_SEARCH_ALL) {
        node->is_outdated = false;
    } else { /* the feature has just been paid for, and LightGBM credits the leaf with that */
        split.gain += qw_coupled_cost(grower, grower->rules.params, search->scope);
        if (split.rule.feature < 0 || !qw_split_beats(&split, &node->best)) return QW_OK;
    }
    const uint32_t *set = results->sets + (size_t)index * (size_t)grower->rules.split.n_set_words;
    QW_CHECK(qw_keep_set(grower, at.tree, &split, set, err));
    node->best = split;
    return QW_OK;
}

static qw_status take_splits(qw_grower *grower, const qw_wave_results *results, qw_error *err) {
    qw_grow_memory *memory = &grower->memory;
    for (int32_t i = 0; i < memory->running.wave.n_searches; i++) {
        const qw_search *search = &memory->running.wave.searches[i];
        if (search->scope != QW_SEARCH_NONE)
            QW_CHECK(take_split(grower, results, i, err));
        else if (search->true_counts)
            QW_CHECK(qw_forced_take_counts(grower, memory->running.search_nodes[i],
                                           search->true_counts, err));
        qw_block_pool_give(&memory->histograms, search->true_counts);
    }
    return QW_OK;
}

static qw_status finish_wave(qw_grower *grower, bool is_followed, qw_wave_results *results,
                             qw_error *err) {
    grower->is_running = false;
    QW_CHECK(grower->backend->grow->collect(grower->memory.workspace, is_followed, results, err));
    QW_CHECK(qw_exchange_splits(grower, results, err));
    take_counts(&grower->memory, results);
    QW_CHECK(take_splits(grower, results, err));
    return qw_judge_tried_splits(grower, err);
}

/* A wave of nothing but void sequels does no work, and nobody waits for it. */
qw_status qw_waves_advance(qw_grower *grower, qw_error *err) {
    qw_grow_memory *memory = &grower->memory;
    qw_wave_results results;
    bool has_work = !qw_wave_is_empty(&memory->next.wave);
    if (has_work) QW_CHECK(start_wave(grower, err));
    if (grower->is_running) {
        QW_CHECK(finish_wave(grower, has_work, &results, err));
        if (has_work) QW_CHECK(qw_settle_sequels(grower, results.sequels, &has_work, err));
    }
    if (!has_work) return QW_OK;
    const qw_wave_record finished = memory->running;
    memory->running = memory->next;
    memory->next = finished;
    grower->is_running = true;
    return qw_has_sequels(grower) ? QW_OK : finish_wave(grower, false, &results, err);
}
