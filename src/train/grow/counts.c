/* Which splits need true counts of rows to be sure of min_data_in_leaf.
 *
 * Histograms have no counts, and most splits need none: if no row's hessian is over 0.25, a side
 * whose hessians sum to more than 4.75 has at least 20 rows. Any other split sends its node back to
 * have its rows counted by bin, and to be searched again with those counts as a filter. That gives
 * the split that a search with counts would have found at once, so the limit on hessians decides
 * only how much work is done. Where all hessians are equal no node goes back.
 *
 * That costs a wave, and routing counts a split's rows anyway. So where splits can be undone, one
 * that is estimated to have rows to spare is tried first, and goes back only if it has too few. */
#include "cluster/reduce.h"
#include "math/scan.h"
#include "steps/grow.h"
#include "train/grow/state.h"

/* Finding the limit is a pass and a wait, so one that still holds serves for this many trees. */
enum { TREES_PER_LIMIT = 16 };

qw_status qw_renew_hessian_limit(qw_grower *grower, int32_t index, bool is_exceeded,
                                 qw_error *err) {
    if (!grower->rules.split.min_true_count) return QW_OK;
    qw_tree_state *tree = &grower->memory.trees[index];
    qw_tree_batch *batch = &grower->memory.workspace->batch;
    if (is_exceeded || ++tree->n_trees_with_limit == TREES_PER_LIMIT) {
        const qw_share *share = grower->share;
        const qw_root_args args = {.gradients = batch->trees[index].gradients,
                                   .in_bag = batch->in_bag};
        uint64_t top = 0;
        QW_CHECK(qw_reduce_max(grower->backend, share->ranks,
                               QW_STEP(qw_find_top_hessian, &args, share->n_rows), &top, err));
        const uint32_t bits = (uint32_t)top;
        memcpy(&tree->hessian_limit, &bits, sizeof bits);
        tree->n_trees_with_limit = 0;
    }
    const float scaled = qw_scaled(&batch->trees[index].scales.h, tree->hessian_limit);
    batch->max_row_h[index] = llrintf(QW_MAX(QW_MIN(scaled, 0x1p62F), 1));
    return QW_OK;
}

bool qw_needs_counts(const qw_grower *grower, qw_wave_node at, const qw_split *split) {
    const int64_t max_row_h =
        grower->memory.workspace->batch.max_row_h[at.tree - grower->memory.trees];
    return qw_may_lack_rows(&grower->rules.split, split, qw_node_at(at)->sum.h, max_row_h);
}

bool qw_counts_first(const qw_grower *grower, qw_wave_node at) {
    const qw_growing_node *node = qw_node_at(at);
    if (!node->needs_counts) return false;
    return node->lacks_rows || !grower->memory.policy.can_regroup ||
           at.tree->n_groups >= QW_SPECULATIVE_GROUPS_PER_LEAF * grower->rules.max_leaves ||
           !qw_is_worth_trying(&grower->rules.split, &node->best, node->count);
}

qw_status qw_judge_tried_splits(qw_grower *grower, qw_error *err) {
    const qw_grow_memory *memory = &grower->memory;
    bool has_orphans[QW_MAX_WAVE_TREES] = {0};
    for (int32_t i = 0; i < memory->running.wave.n_tasks; i++) {
        if (memory->running.wave.tasks[i].rule.feature < 0) continue;
        qw_tree_state *tree = memory->running.task_nodes[i].tree;
        const qw_growing_node *moved = qw_node_at(memory->running.task_nodes[i]);
        qw_growing_node *parent = &tree->nodes[moved->parent];
        if (!parent->needs_counts) continue;
        parent->needs_counts = parent->lacks_rows =
            !qw_both_have_rows(&grower->rules.split, moved->count, parent->count);
        if (!parent->lacks_rows) continue;
        parent->left = 0;
        tree->lookahead.n_seen = 0;
        has_orphans[tree - memory->trees] = true;
    }
    for (int32_t i = 0; i < grower->n_trees; i++)
        if (has_orphans[i]) QW_CHECK(qw_undo_orphans(grower, &memory->trees[i], err));
    return QW_OK;
}
