/* Which splits need true counts of rows to be sure of min_data_in_leaf.
 *
 * Histograms have no counts, and most splits need none: if no row's hessian is over 0.25, a side
 * whose hessians sum to more than 4.75 has at least 20 rows. Any other split sends its node back to
 * have its rows counted by bin, and to be searched again with those counts as a filter. That gives
 * the split that a search with counts would have found at once, so the limit on hessians decides
 * only how much work is done. Where all hessians are equal no node goes back. */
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
