/* Trees that a device has grown by itself. It reports which splits best-first growth made, and the
 * same queue that orders those of waves gives them their numbers. */
#include "train/grow/state.h"

/* A split that is still to be numbered. */
typedef struct waiting_split {
    int32_t *link; /* to it, from its parent; NULL for the root */
    int64_t h;
} waiting_split;

typedef struct adoption {
    qw_tree_state *tree;
    const qw_resident_split *splits;
    double h_unit;
    int16_t split_of_node[QW_RESIDENT_MAX_NODES]; /* or -1 */
    waiting_split waiting[QW_RESIDENT_MAX_NODES / 2];
} adoption;

static void add_leaf(adoption *self, int32_t node, int32_t leaf, qw_grown_value value,
                     waiting_split waiting) {
    const int32_t index = self->split_of_node[node];
    value.weight = (double)waiting.h * self->h_unit;
    self->tree->grown_leaves[leaf] = value;
    if (waiting.link) *waiting.link = ~leaf;
    if (index < 0) return;
    const qw_resident_split *split = &self->splits[index];
    self->waiting[index] = waiting;
    qw_leaf_queue_push(&self->tree->queue,
                       (qw_queued){split->gain, split->rule.feature, leaf, index});
}

static void commit_next(const qw_grower *grower, adoption *self, const int32_t *counts,
                        int32_t number) {
    const qw_queued next = qw_leaf_queue_pop(&self->tree->queue);
    const qw_resident_split *split = &self->splits[next.node];
    const waiting_split waiting = self->waiting[next.node];
    qw_grown_node *node = &self->tree->grown_nodes[number];
    *node = (qw_grown_node){.rule = split->rule,
                            .gain = qw_stored_gain(&grower->rules, split->gain),
                            .value = self->tree->grown_leaves[next.leaf]};
    if (grower->share->features[split->rule.feature].is_categorical)
        node->rule.threshold = next.node * grower->rules.split.n_set_words;
    if (waiting.link) *waiting.link = number;
    const int64_t n_counted = counts[qw_pair_of(split->left)];
    const int64_t n_left = split->counts_left ? n_counted : node->value.count - n_counted;
    add_leaf(self, split->left, next.leaf, (qw_grown_value){split->outputs[0], 0, n_left},
             (waiting_split){&node->children[0], split->left_sum.h});
    add_leaf(self, split->left + 1, number + 1,
             (qw_grown_value){split->outputs[1], 0, node->value.count - n_left},
             (waiting_split){&node->children[1], waiting.h - split->left_sum.h});
}

qw_grown_tree qw_grower_adopt(qw_grower *grower, const qw_resident_trees *from, int64_t index) {
    const qw_resident_tree *given = &from->trees[index];
    const int32_t *counts = from->counts + index * from->max_pairs;
    const qw_tree_rules rules = qw_tree_rules_of(&given->scales, 0);
    adoption self;
    self.tree = grower->memory.trees;
    self.splits = from->splits + index * from->max_splits;
    self.h_unit = rules.h_unit;
    memset(self.split_of_node, -1,
           (size_t)QW_MIN(2 * from->max_pairs, QW_RESIDENT_MAX_NODES) * sizeof *self.split_of_node);
    for (int32_t i = 0; i < given->n_splits; i++)
        self.split_of_node[self.splits[i].node] = (int16_t)i;

    const double output = qw_root_output(given->sum, &rules, &grower->rules.split.penalty);
    self.tree->queue.count = 0;
    add_leaf(&self, 0, 0, (qw_grown_value){output, 0, counts[0]},
             (waiting_split){NULL, given->sum.h});
    for (int32_t i = 0; i < given->n_splits; i++) commit_next(grower, &self, counts, i);
    qw_note_tree_size(grower, given->n_splits + 1);
    return (qw_grown_tree){.n_leaves = given->n_splits + 1,
                           .nodes = self.tree->grown_nodes,
                           .leaves = self.tree->grown_leaves,
                           .sets = from->sets + index * from->max_splits * from->n_set_words,
                           .n_set_words = given->n_splits * from->n_set_words};
}

bool qw_grower_is_plain(const qw_grower *grower) {
    const qw_split_rules *split = &grower->rules.split;
    return !split->weighs_features && !split->is_random && !split->is_quantized &&
           !qw_uses_flags(&grower->rules);
}

const qw_split_rules *qw_grower_split_rules(const qw_grower *grower) {
    return &grower->rules.split;
}

void qw_grower_limits(const qw_grower *grower, int32_t *max_leaves, int32_t *max_depth) {
    *max_leaves = grower->rules.max_leaves;
    *max_depth = grower->rules.max_depth;
    if (!qw_depth_bounds_leaves(*max_depth, *max_leaves))
        *max_leaves = qw_reachable_leaves(grower, &grower->rules);
}

void qw_grower_free_histograms(qw_grower *grower) {
    qw_block_pool_free(&grower->memory.histograms);
}

double qw_grower_spare_pool_bytes(const qw_grower *grower) {
    const qw_grow_memory *memory = &grower->memory;
    const size_t held_bytes = memory->histograms.n_blocks * memory->histograms.block_bytes;
    return memory->max_pool_bytes - (double)held_bytes;
}
