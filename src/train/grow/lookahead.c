/* Foretells which nodes best-first growth will split.
 *
 * It reaches a node once it has split all those above it. So a node's turn is set by the least gain
 * on its way down, and that is its priority. Only so many can be split, and later waves only add
 * rivals: a node that falls out of the leaders never returns, and gives up its histogram. A
 * priority is worked out once, so a wave costs the planner only its own nodes.
 *
 * Take a tree with room for 4 splits, whose known nodes have these gains and (priorities):
 *
 *                 root 10 (10)
 *           A 8 (8)          B 3 (3)
 *      C 9 (8)   D 2 (2)
 *
 * C gains more than A, but cannot be split before it. The leaders are the root, A, C and B, so the
 * next wave expands C and B, and D gives up its histogram. If a child of C then gains 5, it ousts
 * B, whose children were made in vain. */
#include "math/bits.h"
#include "train/grow/state.h"

/* A priority is the leading bits of a gain, which leaves room under it for a node's number. */
enum { NODE_MASK = (1 << 24) - 1 };

uint64_t qw_priority_of(double gain) {
    return gain > 0 ? qw_sort_key(gain) | NODE_MASK : 0;
}

double qw_least_gain_of(uint64_t priority) {
    return priority > NODE_MASK ? qw_key_value(priority & ~(uint64_t)NODE_MASK) : 0;
}

void qw_queue_childless(qw_tree_state *tree, int32_t index) {
    qw_heap_push(&tree->lookahead.childless, tree->nodes[index].priority - (uint64_t)index);
}

static int32_t node_of(uint64_t key) {
    return (int32_t)(~key & NODE_MASK);
}

int32_t qw_take_childless(qw_tree_state *tree, uint64_t least_priority) {
    qw_heap *childless = &tree->lookahead.childless;
    least_priority = QW_MAX(least_priority, tree->lookahead.least);
    while (childless->count > 0 && (childless->keys[0] | NODE_MASK) >= least_priority) {
        const int32_t index = node_of(qw_heap_pop(childless));
        if (!tree->nodes[index].left) return index;
    }
    return -1;
}

static void admit_leader(qw_grow_memory *memory, qw_tree_state *tree, int32_t index) {
    qw_lookahead *lookahead = &tree->lookahead;
    qw_heap *leaders = &lookahead->leaders;
    const uint64_t key = ~(tree->nodes[index].priority - (uint64_t)index);
    if (leaders->count < lookahead->n_places) {
        qw_heap_push(leaders, key);
        return;
    }
    const uint64_t ousted = ~QW_MAX(leaders->keys[0], key);
    if (key < leaders->keys[0]) qw_heap_replace(leaders, key);
    lookahead->least = ~leaders->keys[0] | NODE_MASK;
    if ((ousted | NODE_MASK) < lookahead->least)
        qw_drop_histogram(memory, &tree->nodes[node_of(ousted)]);
}

static void add_node(qw_grow_memory *memory, qw_tree_state *tree, int32_t index) {
    qw_growing_node *node = &tree->nodes[index];
    node->priority = qw_priority_of(node->best.gain);
    if (node->parent >= 0)
        node->priority = QW_MIN(node->priority, tree->nodes[node->parent].priority);
    if (node->priority < tree->lookahead.least) {
        qw_drop_histogram(memory, node);
        return;
    }
    admit_leader(memory, tree, index);
    if (!node->left && node->priority >= tree->lookahead.least) qw_queue_childless(tree, index);
}

/* Starts from the committed tree, whose gains hold no node back any more. */
static void start_afresh(qw_grower *grower, qw_tree_state *tree) {
    qw_lookahead *lookahead = &tree->lookahead;
    lookahead->leaders.count = lookahead->childless.count = 0;
    lookahead->n_places = grower->rules.max_leaves - tree->leaves.count;
    lookahead->least = 1;
    for (int32_t i = 0; i < tree->n_known; i++) { /* parents come before their children */
        if (tree->nodes[i].number >= 0)
            tree->nodes[i].priority = UINT64_MAX;
        else
            add_node(&grower->memory, tree, i);
    }
    lookahead->n_seen = tree->n_known;
}

/* Nodes below one small gain all share its priority. That matters only once the last places go to
 * them. */
void qw_lookahead_add(qw_grower *grower, qw_wave_node next) {
    qw_lookahead *lookahead = &next.tree->lookahead;
    while (lookahead->n_seen > 0 && lookahead->n_seen < next.tree->n_known)
        add_node(&grower->memory, next.tree, lookahead->n_seen++);
    if (lookahead->n_seen == 0 || qw_node_at(next)->priority <= lookahead->least)
        start_afresh(grower, next.tree);
}
