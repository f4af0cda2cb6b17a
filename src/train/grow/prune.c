/* Cost-complexity pruning: a branch stays only if its splits gain more, together, than they cost.
 * Unlike a least gain, this keeps a poor split that opens the way to good ones. */
#include "train/grow/state.h"

/* Leaves what each split's branch is worth in the `gain` of its grown node. */
static void value_branches(const qw_grower *grower, qw_tree_state *tree, const int32_t *splits) {
    for (int32_t number = tree->leaves.count - 2; number >= 0; number--) {
        const qw_growing_node *node = &tree->nodes[splits[number]];
        double worth = qw_stored_gain(&grower->rules, node->best.gain) - tree->split_cost;
        for (int32_t side = 0; side < 2; side++) {
            const int32_t child = tree->nodes[node->left + side].number;
            if (child >= 0) worth += QW_MAX(tree->grown_nodes[child].gain, 0);
        }
        tree->grown_nodes[number].gain = number < tree->n_forced_done ? QW_INFINITY : worth;
    }
}

void qw_tree_state_prune(const qw_grower *grower, qw_tree_state *tree) {
    const int32_t n_splits = tree->leaves.count - 1;
    int32_t *splits = grower->memory.leaf_of_group; /* not in use yet */
    for (int32_t i = 0; i < tree->n_nodes; i++)
        if (tree->nodes[i].number >= 0) splits[tree->nodes[i].number] = i;
    value_branches(grower, tree, splits);

    /* The splits that stay are committed again, and the others count as made in vain. */
    tree->leaves.count = 0;
    qw_list_add(&tree->leaves, 0);
    for (int32_t number = 0; number < n_splits; number++) {
        qw_growing_node *node = &tree->nodes[splits[number]];
        const bool is_reached = node->parent < 0 || tree->nodes[node->parent].number >= 0;
        node->number = -1;
        if (is_reached && tree->grown_nodes[number].gain > 0) qw_number_split(tree, node);
    }
}
