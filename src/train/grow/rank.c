/* Foretells which nodes best-first growth will split.
 *
 * It reaches a node once it has split all those above it. So a node's turn is set by the least gain
 * on its way down, and that is its rank. Only so many can be split, and later waves only add
 * rivals: a node that falls out of the leaders never returns, and gives up its histogram. A rank is
 * worked out once, so a wave costs the planner only its own nodes. */
#include "train/grow/state.h"

void qw_queue_childless(qw_sapling *tree, int32_t index) {
    qw_queue_push(&tree->ranking.childless,
                  (qw_queued){.gain = tree->nodes[index].rank, .leaf = index, .node = index});
}

static void admit_leader(qw_room *room, qw_sapling *tree, int32_t index) {
    qw_ranking *ranking = &tree->ranking;
    qw_queue *leaders = &ranking->leaders;
    qw_queue_push(leaders, (qw_queued){.gain = -tree->nodes[index].rank, .node = index});
    if (leaders->count <= ranking->n_places) return;
    qw_node *ousted = &tree->nodes[qw_queue_pop(leaders).node];
    ranking->least = -leaders->items[0].gain;
    if (ousted->rank < ranking->least) qw_drop_histogram(room, ousted);
}

static void rank_node(qw_room *room, qw_sapling *tree, int32_t index) {
    qw_node *node = &tree->nodes[index];
    node->rank = node->best.gain;
    if (node->parent >= 0) node->rank = QW_MIN(node->rank, tree->nodes[node->parent].rank);
    if (!(node->rank > 0) || node->rank < tree->ranking.least) {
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
    ranking->least = 0;
    for (int32_t i = 0; i < tree->n_nodes; i++) { /* parents come before their children */
        if (tree->nodes[i].number >= 0)
            tree->nodes[i].rank = QW_INFINITY;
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
