/* Takes back splits that were made ahead of their turn. The rows below such a node return to its
 * group, and it is searched again from them.
 *
 * With the intermediate monotone method a split can narrow the range of another leaf, which spoils
 * all that was worked out from the old range. Few splits do, so a tree works ahead all the same.
 * The other cause is a split that turns out to lack rows; see counts.c. */
#include "backend/steps.h"
#include "steps/grow.h"
#include "train/grow/state.h"

static void undo_node(qw_grow_memory *memory, qw_growing_node *node) {
    qw_drop_histogram(memory, node);
    node->best = qw_no_split();
    node->left = 0;
}

qw_status qw_undo_orphans(qw_grower *grower, qw_tree_state *tree, qw_error *err) {
    /* Until the tree is finished, its table of leaves is free to hold the new groups. */
    int32_t *new_groups = grower->memory.leaf_of_group;
    for (int32_t i = 0; i < tree->n_groups; i++) new_groups[i] = i;
    for (int32_t i = 1; i < tree->n_nodes; i++) { /* parents come before their children */
        qw_growing_node *node = &tree->nodes[i];
        const qw_growing_node *parent = &tree->nodes[node->parent];
        if (parent->left) continue;
        new_groups[node->group] = new_groups[parent->group];
        undo_node(&grower->memory, node);
    }
    QW_CHECK(QW_UPLOAD(grower->backend, tree->leaf_of_group, new_groups, tree->n_groups, err));
    const qw_group_map_args args = {tree->groups, tree->leaf_of_group, grower->share->n_rows};
    const int64_t n_items = qw_divide_up(args.n_rows, QW_REGROUPED_ROWS);
    qw_step_call call = QW_STEP(qw_regroup_rows, &args, n_items);
    call.item_rows = QW_REGROUPED_ROWS;
    return qw_steps_run(grower->backend, call, err);
}

qw_status qw_undo_pending(qw_grower *grower, qw_tree_state *tree, qw_error *err) {
    bool has_children = false;
    for (int32_t i = 0; i < tree->pending.count; i++) {
        qw_growing_node *leaf = &tree->nodes[tree->pending.items[i]];
        has_children |= leaf->left != 0;
        leaf->left = 0;
    }
    return has_children ? qw_undo_orphans(grower, tree, err) : QW_OK;
}
