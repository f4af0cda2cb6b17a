/* Keeps a GPU from waiting for the host between two waves.
 *
 * Most of a wave's tasks split a node that the wave before has just searched. So while one wave
 * runs, the next is planned and queued, with a sequel for each such node: a task that has its
 * histogram and group, but no split. The card fills that in, or makes the task void if it gains too
 * little. The host hears of both a wave later, and only then gives the node its children.
 *
 *     the card    | wave 1                 | wave 2                    | wave 3
 *     the host      plans 2, and waits       takes 1's results, settles 2, plans 3, and waits
 *
 * Sequels are guesses like any other work ahead, and cannot change a tree. */
#include "train/grow/state.h"

/* A child's search must follow from its parent's and the split alone. A launch for the sparse store
 * costs as much for a void task as for a small one. */
bool qw_has_sequels(const qw_grower *grower) {
    const qw_growth_rules *rules = &grower->rules;
    return grower->memory.policy.takes_sequels && !grower->exchange && !rules->split.is_monotone &&
           !rules->split.is_random && !qw_uses_flags(rules) && rules->n_forced == 0 &&
           !grower->memory.grows_singly && !grower->share->bins.sparse_offsets;
}

/* ---- Planning ------------------------------------------------------------------------------- */

/* Sequels take no histogram from a node, and enlarge only a small pool: half of them are void. */
static qw_status find_spare_histogram(qw_grow_memory *memory, qw_sum **out, qw_error *err) {
    qw_block_pool *pool = &memory->histograms;
    if (pool->n_taken == pool->n_blocks &&
        (pool->n_blocks + 1) * pool->block_bytes > QW_SMALL_POOL_BYTES)
        return QW_OK;
    const qw_status status = qw_block_pool_take(pool, out, err);
    if (status != QW_ERROR_MEMORY) return status;
    pool->max_blocks = pool->n_blocks;
    return QW_OK;
}

/* `rows` is the running task that has the node's. */
static qw_status add_sequel(qw_grower *grower, qw_wave_node at, const qw_grow_task *rows,
                            double least_gain, qw_error *err) {
    qw_grow_memory *memory = &grower->memory;
    const qw_growth_rules *rules = &grower->rules;
    qw_growing_node *node = qw_node_at(at);
    if (!node->cells || qw_wave_is_full(grower, at.tree) ||
        at.tree->n_groups - at.tree->spare_groups.count >=
            QW_SPECULATIVE_GROUPS_PER_LEAF * rules->max_leaves)
        return QW_OK;
    const bool searches_children =
        node->depth + 1 < QW_MIN(rules->max_depth, rules->max_leaves - 1);
    qw_sum *cells = NULL;
    if (searches_children) QW_CHECK(find_spare_histogram(memory, &cells, err));
    if (searches_children && !cells) return QW_OK;

    node->busy_in = grower->wave_number;
    qw_grow_task *task = qw_wave_add_task(memory, at);
    task->is_sequel = true;
    task->new_group = qw_take_group(at.tree);
    task->n_rows = rows->n_rows;
    task->cells = cells;
    task->sequel = (qw_sequel){.least_gain = least_gain, .search = node->search};
    for (int32_t i = 0; searches_children && i < 2; i++, memory->next.wave.n_sequel_searches++)
        QW_CHECK(qw_block_pool_take(&memory->live_flags, &task->sequel.live[i], err));
    return QW_OK;
}

qw_status qw_plan_sequels(qw_grower *grower, qw_tree_state *tree, int32_t *first_task,
                          qw_error *err) {
    const qw_wave_record *running = &grower->memory.running;
    const uint64_t least = QW_MAX(tree->sequel_priority, tree->lookahead.least);
    const double least_gain = qw_least_gain_of(least);
    for (; *first_task < running->wave.n_tasks; ++*first_task) {
        const qw_grow_task *task = &running->wave.tasks[*first_task];
        const qw_wave_node at = running->task_nodes[*first_task];
        if (at.tree != tree) break;
        if (!task->cells || tree->leaves.count == grower->rules.max_leaves) continue;
        const qw_growing_node *node = qw_node_at(at);
        if (task->rule.feature >= 0) {
            if (tree->nodes[node->parent].priority < least) continue;
            QW_CHECK(add_sequel(grower, at, task, least_gain, err));
            QW_CHECK(add_sequel(grower, qw_sibling_of(at), task, least_gain, err));
        } else if (running->wave.searches[node->search].scope == QW_SEARCH_ALL &&
                   (at.node == 0 || node->priority >= least)) {
            QW_CHECK(add_sequel(grower, at, task, least_gain, err));
        }
    }
    return QW_OK;
}

/* ---- Settling ------------------------------------------------------------------------------- */

static void make_void(qw_grower *grower, int32_t index) {
    qw_grow_memory *memory = &grower->memory;
    qw_grow_task *task = &memory->next.wave.tasks[index];
    qw_node_at(memory->next.task_nodes[index])->busy_in--;
    qw_list_add(&memory->trees[task->tree].spare_groups, task->new_group);
    qw_block_pool_give(&memory->histograms, task->cells);
    for (int32_t i = 0; i < 2; i++) qw_block_pool_give(&memory->live_flags, task->sequel.live[i]);
    task->cells = NULL;
}

/* Of its children's searches, the host needs only what taking their results reads. */
static qw_status make_firm(qw_grower *grower, int32_t index, int32_t first_search, qw_error *err) {
    qw_wave_record *next = &grower->memory.next;
    qw_grow_task *task = &next->wave.tasks[index];
    task->n_rows = qw_node_at(next->task_nodes[index])->n_own_rows;
    qw_wave_node children[2];
    QW_CHECK(qw_wave_split_node(grower, index, children, err));
    for (int32_t i = 0; task->cells && i < 2; i++, next->wave.n_searches++) {
        qw_growing_node *child = qw_node_at(children[i]);
        child->live = task->sequel.live[i];
        child->search = first_search + i;
        next->search_nodes[child->search] = children[i];
        qw_search *search = &next->wave.searches[child->search];
        search->true_counts = NULL;
        search->task = index;
        search->scope = QW_SEARCH_ALL;
    }
    return QW_OK;
}

qw_status qw_settle_sequels(qw_grower *grower, const int32_t *searches, bool *has_work,
                            qw_error *err) {
    qw_wave *wave = &grower->memory.next.wave;
    *has_work = wave->n_searches > 0;
    for (int32_t i = 0; i < wave->n_tasks; i++) {
        if (wave->tasks[i].is_sequel && searches[i] < 0) {
            make_void(grower, i);
            continue;
        }
        *has_work = true;
        if (wave->tasks[i].is_sequel) QW_CHECK(make_firm(grower, i, searches[i], err));
    }
    return QW_OK;
}
