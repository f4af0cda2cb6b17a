/* The grower's memory. Whatever shapes a wave is agreed among the ranks, whose devices can differ.
 */
#include "base/memory.h"
#include "backend/steps.h"
#include "steps/grow.h"
#include "train/grow/state.h"

enum {
    /* From this size on a split costs any device about as much as a wave, so guessing does not pay,
     * and histograms are most of the memory. */
    COSTLY_HISTOGRAM_BYTES = 2 << 20,
};

static qw_grow_setup setup_of(const qw_grower *grower, const qw_growth_rules *rules) {
    const qw_share *share = grower->share;
    const qw_split_rules *split = &rules->split;
    qw_grow_setup setup = {
        .layers = {{share->bins, share->columns, 0, true, false}},
        .n_layers = 1,
        .features = share->features,
        .n_cells = share->bins.n_cells + split->count_plane,
        .n_set_words = split->n_set_words,
        .n_likely_leaves = qw_reachable_leaves(grower, rules),
        .gradient_bits = grower->gradient_bits,
        .has_all_rows = !grower->exchange,
        .verbosity = rules->params->verbosity,
    };
    if (split->count_plane)
        setup.layers[setup.n_layers++] =
            (qw_layer){share->bins, share->columns, split->count_plane, true, true};
    if (split->unpaid_plane) {
        setup.layers[setup.n_layers++] =
            (qw_layer){grower->unpaid, grower->unpaid_columns, split->unpaid_plane, false, true};
        setup.n_cells = split->unpaid_plane + grower->n_features;
    }
    return setup;
}

/* A tree must know what the one before it has paid for. */
static bool grows_singly(const qw_growth_rules *rules) {
    return rules->has_lazy_costs || rules->has_coupled_costs;
}

static double max_pool_bytes(const qw_growth_rules *rules) {
    const double size_mb = rules->params->histogram_pool_size;
    return size_mb > 0 ? size_mb * (1 << 20) : QW_INFINITY;
}

bool qw_grow_memory_suits(const qw_grow_memory *memory, const qw_growth_rules *rules) {
    if (!memory->workspace) return false;
    const qw_grow_setup *setup = &memory->workspace->setup;
    const qw_split_rules *split = &rules->split;
    return memory->max_leaves == rules->max_leaves && memory->grows_singly == grows_singly(rules) &&
           memory->max_pool_bytes == max_pool_bytes(rules) &&
           setup->n_layers == 1 + (split->count_plane > 0) + (split->unpaid_plane > 0) &&
           memory->counts_exactly == (split->count_plane > 0);
}

static qw_status agree(const qw_grower *grower, int32_t *value, qw_error *err) {
    int64_t least = *value;
    QW_CHECK(qw_ranks_least_host(grower->share->ranks, &least, err));
    *value = (int32_t)least;
    return QW_OK;
}

static bool pays_to_guess(const qw_backend *backend, size_t histogram_bytes) {
    const qw_grow_policy *policy = &backend->grow->policy;
    const int32_t n_threads = qw_pool_size(backend->pool);
    return n_threads >= policy->min_guessing_threads &&
           (!policy->max_guessing_bytes ||
            histogram_bytes / (size_t)n_threads <= (size_t)policy->max_guessing_bytes);
}

/* Histograms may take half of the memory that rows leave free. Several trees grow together only if
 * that costs little memory and none of them will lack histograms. */
static qw_status choose_sizes(const qw_grower *grower, size_t histogram_bytes,
                              qw_grow_memory *memory, int32_t *n_histograms, qw_error *err) {
    const double free_bytes = (double)grower->backend->memory->free_bytes(grower->backend);
    const double tree_bytes = 8 * (double)grower->share->n_rows + 1;
    const double pool_bytes = QW_MIN((free_bytes - tree_bytes) / 2, memory->max_pool_bytes);
    const double n_fitting = pool_bytes / (double)(histogram_bytes + 1);

    qw_grow_policy *policy = &memory->policy;
    *policy = grower->backend->grow->policy;
    if (histogram_bytes >= COSTLY_HISTOGRAM_BYTES) {
        policy->patience_percent = QW_MAX(policy->patience_percent, 100);
        policy->reach_percent = QW_MIN(policy->reach_percent, 40);
        policy->evict_percent = QW_MIN(policy->evict_percent, QW_THRIFTY_EVICT_PERCENT);
    }
    memory->guesses = grower->exchange || pays_to_guess(grower->backend, histogram_bytes);
    double n_trees = memory->grows_singly ? 1 : QW_MIN(policy->max_trees, grower->n_wanted_trees);
    n_trees = QW_MIN(n_trees, QW_MIN(n_fitting / memory->max_leaves, free_bytes / 4 / tree_bytes));
    /* A wave's histograms are one launch, in which a slab of a row is about a row's work. */
    const double launch_rows = (double)qw_steps_launch_rows(grower->backend);
    const int64_t n_slabs = qw_divide_up(grower->share->bins.n_columns, QW_SLAB_COLUMNS);
    if (launch_rows > 0)
        n_trees = QW_MIN(n_trees, launch_rows / (double)(grower->share->n_rows * n_slabs + 1));
    policy->max_trees = (int32_t)QW_MAX(n_trees, 1);
    QW_CHECK(agree(grower, &policy->max_trees, err));
    QW_CHECK(agree(grower, &policy->patience_percent, err));
    QW_CHECK(agree(grower, &policy->reach_percent, err));
    QW_CHECK(agree(grower, &policy->evict_percent, err));
    QW_CHECK(agree(grower, &policy->can_regroup, err));

    const double n_useful = 2.0 * memory->max_leaves * policy->max_trees;
    *n_histograms = (int32_t)QW_MAX(QW_MIN(n_fitting, n_useful), QW_MIN_HISTOGRAMS);
    return agree(grower, n_histograms, err);
}

static qw_status build_tree_state(const qw_grower *grower, int32_t max_leaves, qw_tree_state *tree,
                                  qw_error *err) {
    qw_backend *backend = grower->backend;
    const int32_t max_groups = QW_GROUPS_PER_LEAF * max_leaves;
    QW_CHECK(QW_MALLOC(&tree->spare_groups.items, QW_MAX_TREE_TASKS, err));
    QW_CHECK(QW_MALLOC(&tree->leaves.items, max_leaves, err));
    QW_CHECK(QW_MALLOC(&tree->holders.items, 2 * max_groups, err));
    QW_CHECK(QW_MALLOC(&tree->lookahead.leaders.keys, max_leaves, err));
    QW_CHECK(QW_MALLOC(&tree->lookahead.childless.keys, 2 * max_groups, err));
    QW_CHECK(QW_MALLOC(&tree->pending.items, 2 * max_leaves, err));
    QW_CHECK(QW_MALLOC(&tree->forced.items, 2 * max_leaves, err));
    QW_CHECK(QW_MALLOC(&tree->queue.items, max_leaves, err));
    QW_CHECK(QW_MALLOC(&tree->grown_nodes, max_leaves, err));
    QW_CHECK(QW_MALLOC(&tree->grown_leaves, max_leaves, err));
    QW_CHECK(QW_MALLOC(&tree->offered, grower->n_features, err));
    QW_CHECK(QW_CALLOC(&tree->searched, grower->n_features, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &tree->rules.features, grower->n_features, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &tree->leaf_of_group, max_groups, err));
    tree->least_gain = QW_INFINITY;
    tree->newborn = (qw_growing_node){.best = qw_no_split(), .number = -1, .forced = -1};

    tree->groups.is_wide = max_groups > QW_MAX_NARROW_GROUPS;
    const size_t number_bytes = tree->groups.is_wide ? sizeof(uint32_t) : sizeof(uint16_t);
    const size_t n_rows = (size_t)grower->share->n_rows;
    QW_CHECK(qw_backend_alloc(backend, &tree->groups.numbers, n_rows + QW_GROUP_PADDING_ROWS,
                              number_bytes, err));
    return QW_DEVICE_ZERO(backend, (char *)tree->groups.numbers + n_rows * number_bytes,
                          QW_GROUP_PADDING_ROWS * number_bytes, err);
}

static void free_tree_state(qw_backend *backend, qw_tree_state *tree) {
    qw_free(tree->nodes);
    qw_free(tree->sets);
    qw_free(tree->spare_groups.items);
    qw_free(tree->leaves.items);
    qw_free(tree->holders.items);
    qw_free(tree->lookahead.leaders.keys);
    qw_free(tree->lookahead.childless.keys);
    qw_free(tree->pending.items);
    qw_free(tree->forced.items);
    qw_free(tree->queue.items);
    qw_free(tree->grown_nodes);
    qw_free(tree->grown_leaves);
    qw_free(tree->offered);
    qw_free(tree->searched);
    QW_DEVICE_FREE(backend, tree->rules.features);
    QW_DEVICE_FREE(backend, tree->leaf_of_group);
    QW_DEVICE_FREE(backend, tree->groups.numbers);
}

/* No wave has more tasks than it can have searches. */
static qw_status build_wave(int32_t max_searches, qw_wave_record *record, qw_error *err) {
    QW_CHECK(QW_MALLOC(&record->wave.tasks, max_searches, err));
    QW_CHECK(QW_MALLOC(&record->task_nodes, max_searches, err));
    QW_CHECK(QW_MALLOC(&record->wave.searches, max_searches, err));
    return QW_MALLOC(&record->search_nodes, max_searches, err);
}

static void free_wave(qw_wave_record *record) {
    qw_free(record->wave.tasks);
    qw_free(record->wave.searches);
    qw_free(record->wave.sets);
    qw_free(record->task_nodes);
    qw_free(record->search_nodes);
}

static qw_status build_scratch(const qw_grower *grower, int32_t max_searches,
                               qw_grow_memory *memory, qw_error *err) {
    QW_CHECK(QW_MALLOC(&memory->stack, memory->max_leaves, err));
    QW_CHECK(QW_CALLOC(&memory->leaf_of_group, QW_GROUPS_PER_LEAF * memory->max_leaves, err));
    QW_CHECK(QW_MALLOC(&memory->extents, 2 * (size_t)grower->n_features, err));
    QW_CHECK(QW_MALLOC(&memory->used_columns, grower->share->bins.n_columns, err));
    QW_CHECK(QW_DEVICE_ALLOC(grower->backend, &memory->root_totals,
                             QW_MAX_WAVE_TREES * QW_ROOT_TERMS, err));
    QW_CHECK(QW_MALLOC(&memory->marks, grower->n_features, err));
    QW_CHECK(build_wave(max_searches, &memory->next, err));
    return build_wave(max_searches, &memory->running, err);
}

qw_status qw_grow_memory_build(const qw_grower *grower, const qw_growth_rules *rules,
                               qw_grow_memory *out, qw_error *err) {
    qw_backend *backend = grower->backend;
    qw_grow_setup setup = setup_of(grower, rules);
    const size_t histogram_bytes = (size_t)setup.n_cells * sizeof(qw_sum);
    int32_t n_histograms = 0;
    *out = (qw_grow_memory){.max_leaves = rules->max_leaves,
                            .max_pool_bytes = max_pool_bytes(rules),
                            .grows_singly = grows_singly(rules),
                            .counts_exactly = rules->split.count_plane > 0};
    QW_CHECK(choose_sizes(grower, histogram_bytes, out, &n_histograms, err));
    setup.n_trees = out->policy.max_trees;
    setup.max_searches = QW_MIN(2 * out->max_leaves * setup.n_trees, QW_MAX_WAVE_SEARCHES);

    QW_CHECK(build_scratch(grower, setup.max_searches, out, err));
    QW_CHECK(QW_CALLOC(&out->trees, setup.n_trees, err));
    for (int32_t i = 0; i < setup.n_trees; i++)
        QW_CHECK(build_tree_state(grower, out->max_leaves, &out->trees[i], err));
    const size_t max_nodes = (size_t)2 * QW_GROUPS_PER_LEAF * out->max_leaves * setup.n_trees;
    out->live_flags = qw_block_pool_begin(backend, (size_t)grower->n_features, max_nodes);
    out->histograms = qw_block_pool_begin(backend, histogram_bytes, (size_t)n_histograms);
    QW_CHECK(qw_block_pool_reserve(&out->live_flags, 1, err));
    QW_CHECK(qw_block_pool_reserve(&out->histograms, QW_MIN_HISTOGRAMS, err));
    return backend->grow->create(backend, &setup, &out->workspace, err);
}

void qw_grow_memory_free(qw_backend *backend, qw_grow_memory *memory) {
    if (memory->workspace) backend->grow->destroy(memory->workspace);
    for (int32_t i = 0; memory->trees && i < memory->policy.max_trees; i++)
        free_tree_state(backend, &memory->trees[i]);
    qw_block_pool_free(&memory->histograms);
    qw_block_pool_free(&memory->live_flags);
    qw_staging_free(backend, &memory->flags);
    qw_staging_free(backend, &memory->ranges);
    qw_free(memory->trees);
    qw_free(memory->stack);
    qw_free(memory->leaf_of_group);
    qw_free(memory->extents);
    qw_free(memory->used_columns);
    qw_free(memory->marks);
    QW_DEVICE_FREE(backend, memory->root_totals);
    free_wave(&memory->next);
    free_wave(&memory->running);
    *memory = (qw_grow_memory){0};
}
