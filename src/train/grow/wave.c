/* Fills a wave with tasks and searches, runs it, and takes its results into the trees. */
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

/* The node with the least gain among those whose histogram this wave does not use. */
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
            if (node->busy_in != grower->wave_number &&
                (!idlest || node->best.gain < idlest->best.gain))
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
    const bool is_urgent = memory->wave.n_tasks == 0 && memory->wave.n_searches == 0;
    if (idlest && (is_urgent || idlest->best.gain < node->best.gain))
        qw_drop_histogram(memory, idlest);
    return qw_block_pool_take(&memory->histograms, out, err);
}

/* ---- Filling -------------------------------------------------------------------------------- */

static bool wave_is_full(const qw_grower *grower, const qw_tree_state *tree) {
    const qw_wave *wave = &grower->memory.wave;
    if (wave->n_tasks >= QW_MAX_TREE_TASKS &&
        grower->memory.task_nodes[wave->n_tasks - QW_MAX_TREE_TASKS].tree == tree)
        return true;
    return wave->n_tasks == grower->max_wave_tasks || wave->n_searches + 2 > QW_MAX_WAVE_SEARCHES;
}

/* A task that takes all the rows of a node. */
static qw_grow_task *add_task(qw_grow_memory *memory, qw_wave_node at) {
    const qw_growing_node *node = qw_node_at(at);
    memory->task_nodes[memory->wave.n_tasks] = at;
    qw_grow_task *task = &memory->wave.tasks[memory->wave.n_tasks++];
    *task = (qw_grow_task){.rule = {.feature = -1},
                           .tree = (int32_t)(at.tree - memory->trees),
                           .group = node->group,
                           .new_group = node->group,
                           .n_rows = node->n_own_rows,
                           .n_expected_rows = node->n_own_rows,
                           .cells = node->cells};
    return task;
}

static qw_search *add_search(qw_grower *grower, qw_wave_node at, int32_t scope) {
    qw_grow_memory *memory = &grower->memory;
    qw_growing_node *node = qw_node_at(at);
    node->busy_in = grower->wave_number;
    memory->search_nodes[memory->wave.n_searches] = at;
    qw_search *search = &memory->wave.searches[memory->wave.n_searches++];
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
    if (wave_is_full(grower, at.tree)) return QW_OK;
    if (!node->cells) {
        qw_sum *cells = NULL;
        QW_CHECK(find_histogram(grower, at, &cells, err));
        if (!cells) return QW_OK;
        hold_histogram(grower, at, cells);
        add_task(&grower->memory, at);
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
    if (!wave_is_full(grower, at.tree)) QW_CHECK(find_histogram(grower, at, &true_counts, err));
    *is_added = true_counts != NULL;
    if (!true_counts) return QW_OK;
    qw_grow_task *task = add_task(&grower->memory, at);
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
        child->parent = at.node;
        child->depth = parent->depth + 1;
        child->group = parent->group;
    }
    return QW_OK;
}

/* The side that seems to have fewer rows moves, and is built from its rows. */
static qw_status add_split_task(qw_grower *grower, qw_wave_node at, qw_sum *cells, qw_error *err) {
    qw_grow_memory *memory = &grower->memory;
    const qw_growing_node *parent = qw_node_at(at);
    const qw_side left = parent->best.left;
    const double left_share = grower->rules.split.count_plane
                                  ? (double)left.count / (double)parent->count
                                  : (double)left.sum.h / (double)parent->sum.h;
    qw_grow_task *task = add_task(memory, at);
    task->rule = parent->best.rule;
    task->moves_left = left_share < 0.5;
    task->new_group = at.tree->n_groups++;
    task->n_expected_rows = (int32_t)(task->n_rows * QW_MIN(left_share, 1 - left_share));
    task->cells = cells;
    qw_wave_node *moved = &memory->task_nodes[memory->wave.n_tasks - 1];
    moved->node = parent->left + !task->moves_left;
    qw_node_at(*moved)->group = task->new_group;

    qw_wave *wave = &memory->wave;
    const int32_t n_words = qw_set_words(&grower->share->features[task->rule.feature]);
    if (n_words == 0) return QW_OK;
    QW_CHECK(QW_RESERVE(&wave->sets, &memory->sets_capacity, wave->n_set_words + n_words, err));
    memcpy(wave->sets + wave->n_set_words, at.tree->sets + task->rule.threshold,
           (size_t)n_words * sizeof *wave->sets);
    task->rule.threshold = wave->n_set_words;
    wave->n_set_words += n_words;
    return QW_OK;
}

static int32_t sibling_of(const qw_tree_state *tree, int32_t node) {
    const int32_t left = tree->nodes[tree->nodes[node].parent].left;
    return node == left ? left + 1 : left;
}

qw_status qw_wave_add_split(qw_grower *grower, qw_wave_node parent, bool searches_children,
                            bool *is_added, qw_error *err) {
    qw_grow_memory *memory = &grower->memory;
    qw_sum *cells = NULL;
    *is_added = false;
    if (wave_is_full(grower, parent.tree)) return QW_OK;
    if (searches_children) QW_CHECK(find_histogram(grower, parent, &cells, err));
    if (searches_children && !cells) return QW_OK;
    *is_added = true;
    QW_CHECK(add_children(parent, err));
    QW_CHECK(add_split_task(grower, parent, cells, err));
    qw_growing_node *node = qw_node_at(parent);
    if (!searches_children) {
        qw_drop_histogram(memory, node);
        return QW_OK;
    }

    /* The other child's histogram is the parent's, less this one. */
    const qw_wave_node moved = memory->task_nodes[memory->wave.n_tasks - 1];
    const qw_wave_node children[] = {moved, {moved.tree, sibling_of(moved.tree, moved.node)}};
    for (int32_t i = 0; i < 2; i++) {
        hold_histogram(grower, children[i], i ? node->cells : cells);
        QW_CHECK(qw_block_pool_take(&memory->live_flags, &qw_node_at(children[i])->live, err));
        qw_search *search = add_search(grower, children[i], QW_SEARCH_ALL);
        search->sibling = i ? cells : NULL;
        search->was_live = node->live;
        search->task = memory->wave.n_tasks - 1;
    }
    node->cells = NULL;
    return QW_OK;
}

/* ---- Running -------------------------------------------------------------------------------- */

static qw_status attach_flags(qw_grower *grower, qw_error *err) {
    qw_grow_memory *memory = &grower->memory;
    const size_t n_each = (size_t)grower->n_features;
    const size_t size_bytes = n_each * (size_t)memory->wave.n_searches;
    QW_CHECK(qw_staging_reserve(grower->backend, &memory->flags, size_bytes, err));
    for (int32_t i = 0; i < memory->wave.n_searches; i++) {
        qw_node_flags(grower, memory->search_nodes[i], (uint8_t *)memory->flags.host + i * n_each);
        memory->wave.searches[i].flags = (uint8_t *)memory->flags.device + i * n_each;
    }
    return qw_staging_upload(grower->backend, &memory->flags, size_bytes, err);
}

static qw_status attach_ranges(qw_grower *grower, qw_error *err) {
    qw_grow_memory *memory = &grower->memory;
    const size_t n_each = (size_t)grower->share->bins.n_cells;
    const size_t size_bytes = n_each * (size_t)memory->wave.n_searches * sizeof(qw_child_ranges);
    QW_CHECK(qw_staging_reserve(grower->backend, &memory->ranges, size_bytes, err));
    for (int32_t i = 0; i < memory->wave.n_searches; i++) {
        qw_monotone_ranges(grower, memory->search_nodes[i],
                           (qw_child_ranges *)memory->ranges.host + i * n_each);
        memory->wave.searches[i].ranges = (qw_child_ranges *)memory->ranges.device + i * n_each;
    }
    return qw_staging_upload(grower->backend, &memory->ranges, size_bytes, err);
}

static void take_counts(qw_grow_memory *memory, const qw_wave_results *results) {
    for (int32_t i = 0; i < memory->wave.n_tasks; i++) {
        if (memory->wave.tasks[i].rule.feature < 0) continue;
        const qw_wave_node at = memory->task_nodes[i];
        qw_growing_node *moved = qw_node_at(at);
        qw_growing_node *other = &at.tree->nodes[sibling_of(at.tree, at.node)];
        qw_growing_node *parent = &at.tree->nodes[moved->parent];
        moved->count = results->counts[i];
        moved->n_own_rows = (int32_t)results->own_counts[i];
        other->count = parent->count - moved->count;
        other->n_own_rows = parent->n_own_rows - moved->n_own_rows;
        if (at.tree->may_undo || parent->needs_counts) continue;
        qw_block_pool_give(&memory->live_flags, parent->live);
        parent->live = NULL;
    }
}

qw_status qw_keep_set(const qw_grower *grower, qw_tree_state *tree, qw_split *split,
                      const uint32_t *set, qw_error *err) {
    if (split->rule.feature < 0) return QW_OK;
    const int32_t n_words = qw_set_words(&grower->share->features[split->rule.feature]);
    if (n_words == 0) return QW_OK;
    QW_CHECK(QW_RESERVE(&tree->sets, &tree->sets_capacity, tree->n_set_words + n_words, err));
    memcpy(tree->sets + tree->n_set_words, set, (size_t)n_words * sizeof *set);
    split->rule.threshold = tree->n_set_words;
    tree->n_set_words += n_words;
    return QW_OK;
}

/* A split that needs counts gains no less than the one that they will leave, so a node can keep it
 * until its turn comes. But where splits affect other leaves, what happens meanwhile depends on it.
 */
static qw_status take_split(qw_grower *grower, const qw_wave_results *results, int32_t index,
                            qw_error *err) {
    const qw_wave_node at = grower->memory.search_nodes[index];
    const qw_search *search = &grower->memory.wave.searches[index];
    qw_growing_node *node = qw_node_at(at);
    qw_split split = results->splits[index];
    const bool is_filtered = search->true_counts || grower->memory.workspace->filters_splits;
    node->needs_counts = !is_filtered && qw_needs_counts(grower, at, &split);
    if (node->needs_counts && (at.tree->is_ordered || at.tree->may_undo)) {
        qw_request_search(at.tree, at.node, search->scope);
        return QW_OK;
    }
    if (search->task < 0 && split.gain != node->best.gain) at.tree->lookahead.n_seen = 0;
    at.tree->queue_is_outdated |= search->true_counts != NULL;
    if (search->scope == QW_SEARCH_ALL) {
        node->is_outdated = false;
    } else { /* the feature has just been paid for, and LightGBM credits the leaf with that */
        split.gain += qw_coupled_cost(grower, grower->rules.params, search->scope);
        if (split.rule.feature < 0 || !qw_split_beats(&split, &node->best)) return QW_OK;
    }
    const uint32_t *set = results->sets + (size_t)index * (size_t)grower->rules.split.n_set_words;
    QW_CHECK(qw_keep_set(grower, at.tree, &split, set, err));
    node->best = split;
    return QW_OK;
}

static qw_status take_splits(qw_grower *grower, const qw_wave_results *results, qw_error *err) {
    qw_grow_memory *memory = &grower->memory;
    for (int32_t i = 0; i < memory->wave.n_searches; i++) {
        const qw_search *search = &memory->wave.searches[i];
        if (search->scope != QW_SEARCH_NONE)
            QW_CHECK(take_split(grower, results, i, err));
        else if (search->true_counts)
            QW_CHECK(
                qw_forced_take_counts(grower, memory->search_nodes[i], search->true_counts, err));
        qw_block_pool_give(&memory->histograms, search->true_counts);
    }
    return QW_OK;
}

qw_status qw_wave_run(qw_grower *grower, qw_error *err) {
    qw_grow_memory *memory = &grower->memory;
    qw_wave *wave = &memory->wave;
    wave->rules = &grower->rules.split;
    if (qw_uses_flags(&grower->rules)) QW_CHECK(attach_flags(grower, err));
    if (qw_monotone_is(&grower->rules, QW_MONOTONE_ADVANCED)) QW_CHECK(attach_ranges(grower, err));
    for (int32_t i = 0; wave->rules->is_monotone && i < wave->n_searches; i++)
        wave->searches[i].range = qw_node_at(memory->search_nodes[i])->range;

    const qw_grow_ops *ops = grower->backend->grow;
    const int64_t *counts = NULL;
    qw_wave_results results;
    QW_CHECK(ops->build(memory->workspace, wave, &counts, err));
    QW_CHECK(qw_exchange_sums(grower, &counts, err));
    QW_CHECK(ops->search(memory->workspace, wave, counts, &results, err));
    QW_CHECK(qw_exchange_splits(grower, &results, err));
    take_counts(memory, &results);
    QW_CHECK(take_splits(grower, &results, err));
    return qw_judge_tried_splits(grower, err);
}
