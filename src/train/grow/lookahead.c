/* Foretells which nodes best-first growth will split.
 *
 * It reaches a node once it has split all those above it. So a node's turn is set by the least gain
 * on its way down, and that is its rank. Only so many can be split, and later waves only add
 * rivals: a node that falls out of the leaders never returns, and gives up its histogram. A rank is
 * worked out once, so a wave costs the planner only its own nodes. */
#include "train/grow/state.h"

/* A rank is the leading bits of a gain, which leaves room under it for a node's number. */
enum { NODE_MASK = (1 << 24) - 1 };

uint64_t qw_rank_of(double gain) {
    return gain > 0 ? qw_sort_key(gain) | NODE_MASK : 0;
}

void qw_queue_childless(qw_sapling *tree, int32_t index) {
    qw_heap_push(&tree->ranking.childless, tree->nodes[index].rank - (uint64_t)index);
}

static int32_t node_of(uint64_t key) {
    return (int32_t)(~key & NODE_MASK);
}

int32_t qw_take_childless(qw_sapling *tree, uint64_t least_rank) {
    qw_heap *childless = &tree->ranking.childless;
    least_rank = QW_MAX(least_rank, tree->ranking.least);
    while (childless->count > 0 && (childless->keys[0] | NODE_MASK) >= least_rank) {
        const int32_t index = node_of(qw_heap_pop(childless));
        if (!tree->nodes[index].left) return index;
    }
    return -1;
}

static void admit_leader(qw_room *room, qw_sapling *tree, int32_t index) {
    qw_ranking *ranking = &tree->ranking;
    qw_heap *leaders = &ranking->leaders;
    const uint64_t key = ~(tree->nodes[index].rank - (uint64_t)index);
    if (leaders->count < ranking->n_places) {
        qw_heap_push(leaders, key);
        return;
    }
    const uint64_t ousted = ~QW_MAX(leaders->keys[0], key);
    if (key < leaders->keys[0]) qw_heap_replace(leaders, key);
    ranking->least = ~leaders->keys[0] | NODE_MASK;
    if ((ousted | NODE_MASK) < ranking->least)
        qw_drop_histogram(room, &tree->nodes[node_of(ousted)]);
}

static void rank_node(qw_room *room, qw_sapling *tree, int32_t index) {
    qw_node *node = &tree->nodes[index];
    node->rank = qw_rank_of(node->best.gain);
    if (node->parent >= 0) node->rank = QW_MIN(node->rank, tree->nodes[node->parent].rank);
    if (node->rank < tree->ranking.least) {
        qw_drop_histogram(room, node);
        return;
    }
    admit_leader(room, tree, index);
    if (!node->left && node->rank >= tree->ranking.least) qw_queue_childless(tree, index);
}

/* Starts from the committed tree, whose gains hold no node back any more. */
static void rank_afresh(qw_grower *grower, qw_sapling *tree) {
    qw_ranking *ranking = &tree->ranking;
    ranking->leaders.count = ranking->childless.count = 0;
    ranking->n_places = grower->rules.max_leaves - tree->leaves.count;
    ranking->least = 1;
    for (int32_t i = 0; i < tree->n_nodes; i++) { /* parents come before their children */
        if (tree->nodes[i].number >= 0)
            tree->nodes[i].rank = UINT64_MAX;
        else
            rank_node(&grower->room, tree, i);
    }
    ranking->n_ranked = tree->n_nodes;
}

/* Nodes below one small gain all share its rank. That matters only once the last places go to them.
 */
void qw_rank_nodes(qw_grower *grower, qw_wave_node next) {
    qw_ranking *ranking = &next.tree->ranking;
    while (ranking->n_ranked > 0 && ranking->n_ranked < next.tree->n_nodes)
        rank_node(&grower->room, next.tree, ranking->n_ranked++);
    if (ranking->n_ranked == 0 || qw_node_at(next)->rank <= ranking->least)
        rank_afresh(grower, next.tree);
}
