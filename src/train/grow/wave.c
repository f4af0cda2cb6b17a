/* Fills the next wave with tasks and searches. */
#include "base/memory.h"
#include "math/random.h"
#include "train/grow/state.h"

/* ---- Histograms ----------------------------------------------------------------------------- */

void qw_drop_histogram(qw_grow_memory *memory, qw_growing_node *node) {
    qw_block_pool_give(&memory->histograms, node->cells);
    node->cells = NULL;
}

static void hold_histogram(const qw_grower *grower, qw_wave_node at, qw_sum *cells) {
    qw_growing_node *node = qw_node_at(at);
    node->cells = cells;
    node->busy_in = grower->wave_number;
    if (!node->is_holder) qw_list_add(&at.tree->holders, at.node);
    node->is_holder = true;
}

/* The node with the least gain among those whose histogram no wave is using. */
static qw_growing_node *idlest_holder(const qw_grower *grower) {
    qw_growing_node *idlest = NULL;
    for (int32_t t = 0; t < grower->n_trees; t++) {
        qw_tree_state *tree = &grower->memory.trees[t];
        int32_t n_kept = 0;
        for (int32_t i = 0; i < tree->holders.count; i++) {
            qw_growing_node *node = &tree->nodes[tree->holders.items[i]];
            node->is_holder = node->cells != NULL;
            if (!node->is_holder) continue;
            tree->holders.items[n_kept++] = tree->holders.items[i];
            if (!qw_node_is_busy(grower, node) && (!idlest || node->best.gain < idlest->best.gain))
                idlest = node;
        }
        tree->holders.count = n_kept;
    }
    return idlest;
}

/* Finds a histogram for work on a node, or NULL. When the pool is large or full it takes that of a
 * node that gains less, or, if full, any at all when the wave would otherwise be empty. */
static qw_status find_histogram(qw_grower *grower, qw_wave_node at, qw_sum **out, qw_error *err) {
    qw_grow_memory *memory = &grower->memory;
    qw_growing_node *node = qw_node_at(at);
    node->busy_in = grower->wave_number;
    qw_growing_node *idlest =
        memory->histograms.n_taken >= at.tree->n_before_evicting ? idlest_holder(grower) : NULL;
    if (idlest && idlest->best.gain < node->best.gain) qw_drop_histogram(memory, idlest);
    const qw_status status = qw_block_pool_take(&memory->histograms, out, err);
    if (status == QW_ERROR_MEMORY && !grower->exchange) /* ranks must all have the same bound */
        memory->histograms.max_blocks = memory->histograms.n_blocks;
    else if (status != QW_OK || *out)
        return status;
    idlest = idlest_holder(grower);
    const bool is_urgent = qw_wave_is_empty(&memory->next.wave) && !grower->is_running;
    if (idlest && (is_urgent || idlest->best.gain < node->best.gain))
        qw_drop_histogram(memory, idlest);
    return qw_block_pool_take(&memory->histograms, out, err);
}

/* ---- Filling -------------------------------------------------------------------------------- */

bool qw_wave_is_full(const qw_grower *grower, const qw_tree_state *tree) {
    const qw_wave *wave = &grower->memory.next.wave;
    if (wave->n_tasks >= QW_MAX_TREE_TASKS &&
        grower->memory.next.task_nodes[wave->n_tasks - QW_MAX_TREE_TASKS].tree == tree)
        return true;
    const int32_t max_searches = grower->memory.workspace->setup.max_searches;
    return wave->n_tasks == QW_MIN(grower->max_wave_tasks, max_searches) ||
           wave->n_searches + wave->n_sequel_searches + 2 > max_searches;
}

qw_grow_task *qw_wave_add_task(qw_grow_memory *memory, qw_wave_node at) {
    const qw_growing_node *node = qw_node_at(at);
    memory->next.task_nodes[memory->next.wave.n_tasks] = at;
    qw_grow_task *task = &memory->next.wave.tasks[memory->next.wave.n_tasks++];
    *task = (qw_grow_task){.rule = {.feature = -1},
                           .tree = (int32_t)(at.tree - memory->trees),
                           .group = node->group,
                           .new_group = node->group,
                           .n_rows = node->n_own_rows,
                           .first_place = node->first_place,
                           .n_expected_rows = node->n_own_rows,
                           .cells = node->cells};
    return task;
}

static qw_search *add_search(qw_grower *grower, qw_wave_node at, int32_t scope) {
    qw_grow_memory *memory = &grower->memory;
    qw_growing_node *node = qw_node_at(at);
    node->busy_in = grower->wave_number;
    node->search = memory->next.wave.n_searches;
    memory->next.search_nodes[node->search] = at;
    qw_search *search = &memory->next.wave.searches[memory->next.wave.n_searches++];
    *search = (qw_search){
        /* every member is named, which spares clearing them first */
        .total = node->sum,
        .tree = at.tree->rules,
        .cells = node->cells,
        .sibling = NULL,
        .true_counts = NULL,
        .was_live = node->live,
        .is_live = node->live,
        .flags = NULL,
        .ranges = NULL,
        .range = node->range,
        .output = node->output,
        .monotone_factor = qw_monotone_factor(&grower->rules, node->depth),
        .random_key = qw_random_bits(node->path_key, (uint32_t)grower->rules.params->extra_seed),
        .count = node->count,
        .task = -1,
        .group = node->group,
        .first_counted = 0,
        .scope = scope,
    };
    return search;
}

qw_status qw_wave_add_search(qw_grower *grower, qw_wave_node at, int32_t scope, bool *is_added,
                             qw_error *err) {
    qw_growing_node *node = qw_node_at(at);
    *is_added = false;
    if (qw_wave_is_full(grower, at.tree)) return QW_OK;
    if (!node->cells) {
        qw_sum *cells = NULL;
        QW_CHECK(find_histogram(grower, at, &cells, err));
        if (!cells) return QW_OK;
        hold_histogram(grower, at, cells);
        qw_wave_add_task(&grower->memory, at);
    }
    *is_added = true;
    qw_search *search = add_search(grower, at, scope);
    if (!node->live) QW_CHECK(qw_block_pool_take(&grower->memory.live_flags, &node->live, err));
    search->is_live = node->live;
    return QW_OK;
}

/* The counts borrow a histogram from the pool until the wave has run. */
qw_status qw_wave_add_counting(qw_grower *grower, qw_wave_node at, int32_t scope, bool *is_added,
                               qw_error *err) {
    qw_sum *true_counts = NULL;
    if (!qw_wave_is_full(grower, at.tree)) QW_CHECK(find_histogram(grower, at, &true_counts, err));
    *is_added = true_counts != NULL;
    if (!true_counts) return QW_OK;
    qw_grow_task *task = qw_wave_add_task(&grower->memory, at);
    task->cells = true_counts;
    task->counts_rows = true;
    add_search(grower, at, scope)->true_counts = true_counts;
    return QW_OK;
}

/* Both children start as their parent's group, and their counts are not known yet. */
static qw_status add_children(qw_wave_node at, qw_error *err) {
    qw_tree_state *tree = at.tree;
    QW_CHECK(QW_RESERVE(&tree->nodes, &tree->nodes_capacity, tree->n_nodes + 2, err));
    qw_growing_node *parent = qw_node_at(at);
    const qw_sum left = parent->best.left.sum;
    parent->left = tree->n_nodes;
    for (int32_t side = 0; side < 2; side++) {
        qw_growing_node *child = &tree->nodes[tree->n_nodes++];
        *child = tree->newborn;
        child->sum = side ? qw_sum_subtract(parent->sum, left) : left;
        child->range = parent->range;
        child->output = parent->best.outputs[side];
        child->path_key = qw_random_bits(parent->path_key, ((uint64_t)1 << 32) + (uint64_t)side);
        child->count = parent->count;
        child->first_place = parent->first_place;
        child->parent = at.node;
        child->depth = parent->depth + 1;
        child->group = parent->group;
    }
    return QW_OK;
}

int32_t qw_take_group(qw_tree_state *tree) {
    qw_node_list *spare = &tree->spare_groups;
    return spare->count ? spare->items[--spare->count] : tree->n_groups++;
}

/* The other child's histogram is the parent's, less that of the one that moves. */
qw_status qw_wave_split_node(qw_grower *grower, int32_t index, qw_wave_node *children,
                             qw_error *err) {
    qw_wave_record *next = &grower->memory.next;
    qw_grow_task *task = &next->wave.tasks[index];
    const qw_wave_node at = next->task_nodes[index];
    QW_CHECK(add_children(at, err));
    qw_growing_node *parent = qw_node_at(at);
    qw_task_take_split(task, &grower->rules.split, &parent->best,
                       (qw_side){parent->sum, parent->count});
    children[0] = (qw_wave_node){at.tree, parent->left + !task->moves_left};
    children[1] = (qw_wave_node){at.tree, parent->left + task->moves_left};
    next->task_nodes[index] = children[0];
    qw_node_at(children[0])->group = task->new_group;
    if (!task->cells) {
        qw_drop_histogram(&grower->memory, parent);
        return QW_OK;
    }
    hold_histogram(grower, children[0], task->cells);
    hold_histogram(grower, children[1], parent->cells);
    parent->cells = NULL;
    return QW_OK;
}

/* Moves a categorical rule from the tree's sets to the wave's. */
static qw_status add_set(qw_grower *grower, const qw_tree_state *tree, qw_rule *rule,
                         qw_error *err) {
    qw_wave_record *next = &grower->memory.next;
    qw_wave *wave = &next->wave;
    const int32_t n_words = qw_set_words(&grower->share->features[rule->feature]);
    if (n_words == 0) return QW_OK;
    QW_CHECK(QW_RESERVE(&wave->sets, &next->sets_capacity, wave->n_set_words + n_words, err));
    memcpy(wave->sets + wave->n_set_words, tree->sets + rule->threshold,
           (size_t)n_words * sizeof *wave->sets);
    rule->threshold = wave->n_set_words;
    wave->n_set_words += n_words;
    return QW_OK;
}

qw_status qw_wave_add_split(qw_grower *grower, qw_wave_node parent, bool searches_children,
                            bool *is_added, qw_error *err) {
    qw_grow_memory *memory = &grower->memory;
    qw_sum *cells = NULL;
    *is_added = false;
    if (qw_wave_is_full(grower, parent.tree)) return QW_OK;
    if (searches_children) QW_CHECK(find_histogram(grower, parent, &cells, err));
    if (searches_children && !cells) return QW_OK;
    *is_added = true;
    const int32_t index = memory->next.wave.n_tasks;
    qw_grow_task *task = qw_wave_add_task(memory, parent);
    task->new_group = qw_take_group(parent.tree);
    task->cells = cells;
    qw_wave_node children[2];
    QW_CHECK(qw_wave_split_node(grower, index, children, err));
    QW_CHECK(add_set(grower, parent.tree, &task->rule, err));
    for (int32_t i = 0; searches_children && i < 2; i++) {
        QW_CHECK(qw_block_pool_take(&memory->live_flags, &qw_node_at(children[i])->live, err));
        qw_search *search = add_search(grower, children[i], QW_SEARCH_ALL);
        search->sibling = i ? cells : NULL;
        search->was_live = qw_node_at(parent)->live;
        search->task = index;
    }
    return QW_OK;
}
