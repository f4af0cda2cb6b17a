/* Between two waves: the report of the last, and the tables that the kernels of the next read. */
#ifndef QW_KERNELS_HANDOVER_CUH
#define QW_KERNELS_HANDOVER_CUH

#include "backend/cuda/kernels/stage.cuh"

/* A node of the last wave. */
typedef struct searched {
    qw_search search;
    qw_side total;
    sharing all;
} searched;

QW_INLINE searched searched_at(const qw_search_args *last, sharing all, int32_t index) {
    searched node;
    node.search = last->searches[index];
    node.total.sum = node.search.total;
    node.total.count = qw_search_count(&node.search, last->counts);
    node.all = all;
    return node;
}

/* Gives every lane its best split. A categorical rule points into `found_sets`. */
QW_INLINE qw_split best_split_of(const qw_search_args *last, const searched *node, int32_t index,
                                 bool needs_outputs) {
    qw_split split;
    const int32_t warp = best_of_splits(last->found, index, node->all.n_searches,
                                        node->all.n_searches * node->all.n_runs, &split);
    if (warp < 0) return split;
    const qw_scan scan = {node->total, {{0, 0}, 0}, &last->rules, &node->search, 0, 0};
    if (needs_outputs) qw_split_set_outputs(&scan, &split);
    if (last->rules.n_set_words && last->rules.features[split.rule.feature].is_categorical)
        split.rule.threshold = warp * last->rules.n_set_words;
    return split;
}

/* ---- The report ----------------------------------------------------------------------------- */

QW_INLINE void report_split(const qw_search_args *last, sharing all, int32_t index) {
    const searched node = searched_at(last, all, index);
    qw_take_turn();
    const qw_split split = best_split_of(last, &node, index, true);
    if (qw_lane() == 0) last->host_splits[index] = split;
    if (split.rule.feature < 0 || last->rules.n_set_words == 0) return;
    uint32_t *set = last->host_sets + index * last->rules.n_set_words;
    for (int32_t i = qw_lane(); i < qw_set_words(&last->rules.features[split.rule.feature]);
         i += QW_WARP)
        set[i] = last->found_sets[split.rule.threshold + i];
}

QW_INLINE void report(const qw_search_args *last, int32_t warp) {
    const sharing all = sharing_of(last, last->n_search_warps);
    if (warp >= QW_COUNT_WARPS && warp < QW_COUNT_WARPS + all.n_searches) {
        report_split(last, all, warp - QW_COUNT_WARPS);
        return;
    }
    qw_take_turn();
    if (warp >= QW_COUNT_WARPS) return;
    for (int32_t task = warp * QW_WARP + qw_lane(); task < last->n_tasks;
         task += QW_COUNT_WARPS * QW_WARP) {
        const int64_t own_count = last->own_counts[task];
        last->host_counts[task] = last->counts[task];
        last->host_own_counts[task] = own_count;
    }
}

/* ---- Sequels -------------------------------------------------------------------------------- */

/* Not if the split that made the node has turned out to lack rows, or its own needs counts first.
 */
QW_INLINE bool is_made(const qw_handover_args *args, const qw_grow_task *task, const searched *node,
                       const qw_split *split) {
    if (node->search.task >= 0 &&
        !qw_both_have_rows(&args->last.rules, node->total.count, node->search.count))
        return false;
    if (!(split->gain > 0 && split->gain >= task->sequel.least_gain)) return false;
    return node->search.true_counts ||
           qw_is_worth_trying(&args->last.rules, split, node->total.count) ||
           !qw_may_lack_rows(&args->last.rules, split, node->total.sum.h,
                             args->max_row_h[task->tree]);
}

QW_INLINE qw_search child_of(const searched *node, const qw_split *split, const qw_grow_task *task,
                             int32_t index, bool has_moved) {
    const bool is_left = has_moved == task->moves_left;
    qw_search child = node->search;
    child.total = is_left ? split->left.sum : qw_sum_subtract(node->total.sum, split->left.sum);
    child.output = is_left ? split->outputs[0] : split->outputs[1];
    child.cells = has_moved ? task->cells : node->search.cells;
    child.sibling = has_moved ? NULL : task->cells;
    child.true_counts = NULL;
    child.was_live = node->search.is_live;
    child.is_live = has_moved ? task->sequel.live[0] : task->sequel.live[1];
    child.count = node->total.count;
    child.task = index;
    child.group = has_moved ? task->new_group : task->group;
    return child;
}

/* Gives a sequel its rows, its split and its children's searches, or makes it void and returns
 * false. A search needs its node's output only if that can hold back the children's. */
QW_INLINE bool settle_sequel(const qw_handover_args *args, qw_grow_task *task, int32_t index) {
    const qw_search_args *last = &args->last;
    const searched parent =
        searched_at(last, sharing_of(last, last->n_search_warps), task->sequel.search);
    const searched *node = &parent;
    task->n_rows = (int32_t)node->total.count;
    if (node->search.sibling)
        task->first_place += (int32_t)(node->search.count - node->total.count);
    qw_take_turn();
    const qw_split split =
        best_split_of(last, node, task->sequel.search, !last->rules.has_free_outputs);
    if (!is_made(args, task, node, &split)) {
        if (qw_lane() == 0) args->last.host_sequels[index] = -1;
        task->cells = NULL;
        return false;
    }
    int32_t first = args->n_searches;
    if (task->cells && qw_lane() == 0) first += qw_atomic_add(&args->plan.tally->n_searches, 2);
    qw_task_take_split(task, &args->last.rules, &split, node->total);
    first = qw_shuffle(first, 0);
    if (qw_lane() == 0) args->last.host_sequels[index] = first;
    if (task->cells && qw_lane() < 2)
        args->plan.searches[first + qw_lane()] =
            child_of(node, &split, task, index, qw_lane() == 0);
    return true;
}

/* ---- Tasks ---------------------------------------------------------------------------------- */

/* A lane writes each word. Features whose columns no entry can name are unsure, as sparse ones are.
 * `set` is shared, and takes as much of a categorical set as two columns can need. */
QW_INLINE void write_route(const qw_handover_args *args, qw_grow_task task, bool is_void,
                           uint32_t *set, int32_t index) {
    const int32_t code = qw_lane() % QW_ROUTE_WORDS * 32;
    qw_route *route = &args->plan.routes[index];
    qw_ways ways = {is_void ? 0 : ~(uint64_t)0, 0};
    uint32_t entry = 0;
    if (task.rule.feature >= 0) {
        const qw_feature feature = args->last.rules.features[task.rule.feature];
        const qw_ways unsure = {0, ~(uint64_t)0};
        if (qw_lane() < qw_set_words(&feature))
            set[qw_lane()] = qw_load_pinned((task.is_sequel ? args->last.found_sets : args->sets) +
                                            task.rule.threshold + qw_lane());
        if (feature.is_categorical) task.rule.threshold = 0;
        qw_sync_warp();
        ways = qw_has_entry(&feature) ? qw_task_ways(&task, &feature, set, args->has_sparse_store,
                                                     code / QW_MAX_CODES, code % QW_MAX_CODES)
                                      : unsure;
        if (qw_has_entry(&feature))
            entry = (uint32_t)(feature.column + 1) * QW_ENTRY_COLUMN +
                    (feature.storage == QW_STORAGE_SPREAD ? QW_ENTRY_SPREAD : 0);
    }
    if (qw_lane() >= QW_ROUTE_WORDS) return;
    route->moves[qw_lane()] = (uint32_t)ways.moves;
    if (args->plan.unsure)
        args->plan.unsure[index * QW_ROUTE_WORDS + qw_lane()] = (uint32_t)ways.unsure;
    if (qw_lane() > 0) return;
    route->entry = entry;
    route->change = (uint32_t)(task.group ^ task.new_group);
    route->n_listed = route->first_place = 0;
}

/* In one trip over the bus. */
QW_INLINE qw_grow_task load_task(const qw_grow_task *pinned) {
    enum { N_WORDS = sizeof(qw_grow_task) / sizeof(uint32_t) };
    const uint32_t own = qw_load_pinned((const uint32_t *)pinned + QW_MIN(qw_lane(), N_WORDS - 1));
    uint32_t words[N_WORDS];
    QW_UNROLL
    for (int32_t i = 0; i < N_WORDS; i++) words[i] = qw_shuffle(own, i);
    qw_grow_task task;
    memcpy(&task, words, sizeof task);
    return task;
}

QW_INLINE void prepare_task(const qw_handover_args *args, int32_t index, uint32_t *set) {
    qw_grow_task task = load_task(&args->tasks[index]);
    const bool is_void = task.is_sequel && !settle_sequel(args, &task, index);
    qw_take_turn();
    write_route(args, task, is_void, set, index);
    if (qw_lane() > 0) return;

    const bool takes_all = !is_void && qw_takes_all_rows(&task, args->n_rows);
    const qw_device_task own = {
        task.cells,
        takes_all ? NULL : args->rows + (task.tree * args->n_rows + task.first_place),
        task.is_sequel ? args->last.found_sets : args->plan.sets,
        task.rule,
        task.tree,
        is_void || takes_all ? -1 : task.group,
        task.n_rows,
        task.n_expected_rows,
        task.moves_left,
        task.counts_rows,
        false,
    };
    args->plan.tasks[index] = own;
    args->plan.counts[index] = takes_all ? args->n_rows : 0;
    if (args->plan.rare_paths && task.is_sequel && !is_void)
        qw_atomic_add(&args->plan.rare_paths[QW_RARE_SEQUELS], (int64_t)1);
    if (own.group >= 0) qw_atomic_or(&args->plan.tally->routed_trees, 1U << task.tree);
    if (own.cells)
        qw_atomic_add(&args->plan.tally->span, (int64_t)task.n_expected_rows + QW_FLUSH_ROWS);
}

#endif
