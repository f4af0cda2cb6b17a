/* Writes a wave's tables, uploads them, and queues its routing and histograms. */
#include "backend/cuda/grow.h"
#include "base/memory.h"
#include "base/packed.h"

/* A whole task is expected to fill at most half a block's share, and cannot exceed this many. */
enum { MAX_WHOLE_SHARES = 8 };

enum { FIRST_PLAN_BYTES = 256 << 10, CACHE_LINE_BYTES = 128 };

typedef struct planner {
    qw_cuda_workspace *workspace;
    const qw_wave *wave;
    qw_wave_plan host;
    int64_t n_histogram_blocks;
    int64_t whole_share; /* 0 if no task may be whole */
    bool has_second_routes;
    qw_route_args route;
} planner;

static bool splits_spread_feature(const qw_workspace *workspace, const qw_wave *wave) {
    for (int32_t i = 0; i < wave->n_tasks; i++) {
        const int32_t feature = wave->tasks[i].rule.feature;
        if (feature >= 0 && workspace->setup.features[feature].storage == QW_STORAGE_SPREAD)
            return true;
    }
    return false;
}

/* Lays the tables out from `memory`, the most aligned first, and returns their size. */
static size_t lay_out(const planner *self, char *memory, qw_wave_plan *plan) {
    const qw_wave *wave = self->wave;
    int64_t n_groups = 0;
    for (int32_t i = 0; i < self->workspace->base.batch.n_trees; i++) n_groups += wave->n_groups[i];
    qw_packed packed = {.block = memory, .alignment = 1};
    /* Counts have cache lines to themselves, so that no eager kernel finds them there from before.
     */
    const int64_t n_lines =
        qw_divide_up(wave->n_tasks * (int64_t)sizeof(int64_t), CACHE_LINE_BYTES);
    plan->counts = qw_packed_add(&packed, (size_t)n_lines, CACHE_LINE_BYTES);
    QW_PACK(&packed, plan->searches, wave->n_searches);
    QW_PACK(&packed, plan->routes, wave->n_tasks);
    plan->second_routes = NULL;
    if (self->has_second_routes) QW_PACK(&packed, plan->second_routes, wave->n_tasks);
    QW_PACK(&packed, plan->tasks, wave->n_tasks);
    QW_PACK(&packed, plan->cleared, wave->n_tasks);
    QW_PACK(&packed, plan->floors, wave->n_searches);
    QW_PACK(&packed, plan->sets, wave->n_set_words);
    QW_PACK(&packed, plan->task_of_group, n_groups);
    return packed.size_bytes;
}

static qw_status reserve_plan(qw_cuda_workspace *workspace, size_t size_bytes, qw_error *err) {
    qw_backend *backend = workspace->base.backend;
    if (size_bytes <= workspace->plan_bytes) return QW_OK;
    size_bytes = QW_MAX(2 * size_bytes, FIRST_PLAN_BYTES);
    qw_cuda_free_plan(workspace);
    QW_CHECK(QW_PINNED_ALLOC(backend, &workspace->pinned_plan, size_bytes, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &workspace->device_plan, size_bytes, err));
    workspace->plan_bytes = size_bytes;
    return QW_OK;
}

void qw_cuda_free_plan(qw_cuda_workspace *workspace) {
    qw_cuda_pinned_free(workspace->base.backend, workspace->pinned_plan);
    QW_DEVICE_FREE(workspace->base.backend, workspace->device_plan);
    workspace->pinned_plan = workspace->device_plan = NULL;
    workspace->plan_bytes = 0;
}

/* The true counts are known only on the device, so this goes by the expected ones. */
static void size_histogram_grid(planner *self) {
    const qw_strips *strips = &self->workspace->strips;
    int64_t expected = 0;
    int64_t most = 0;
    for (int32_t i = 0; i < self->wave->n_tasks; i++) {
        const qw_grow_task *task = &self->wave->tasks[i];
        if (!task->cells) continue;
        expected += ((int64_t)task->n_expected_rows + QW_FLUSH_ROWS) * strips->count;
        most += ((int64_t)task->n_rows + QW_FLUSH_ROWS) * strips->count;
    }
    self->n_histogram_blocks =
        QW_MIN(qw_divide_up(most, QW_MIN_SHARE_ROWS), strips->n_resident_blocks);
    if (most > 0 && !self->route.bins.sparse_offsets)
        self->whole_share = QW_MAX(expected / self->n_histogram_blocks, 2 * QW_MIN_SHARE_ROWS);
}

static void write_route(const planner *self, const qw_grow_task *task, int32_t part,
                        qw_route *route) {
    const qw_cuda_workspace *workspace = self->workspace;
    const qw_bins *bins = &self->route.bins;
    route->codes = (const uint8_t *)workspace->plan.searches; /* where any byte will do */
    route->stride = 0;
    route->change = (uint32_t)(task->group ^ task->new_group);
    if (task->rule.feature < 0) {
        for (size_t i = 0; i < QW_COUNT_OF(route->ways.words); i++)
            route->ways.words[i] = QW_ROUTE_UNSURE - 1; /* every code moves */
        return;
    }
    const qw_feature *feature = &workspace->base.setup.features[task->rule.feature];
    const int32_t column = feature->column + part;
    qw_route_codes(&workspace->base.setup, task, self->wave->sets, part, &route->ways);
    if (part >= qw_feature_n_columns(feature)) return;
    if (workspace->columns) {
        route->codes = workspace->columns + column * workspace->column_bytes;
        route->stride = 1;
    } else {
        route->codes = bins->codes + qw_code_offset(bins->n_rows, bins->n_columns, column, 0);
        route->stride = qw_slab_width(bins->n_columns, column / QW_SLAB_COLUMNS);
    }
}

/* Writes the tasks of one tree, starting at `first`, and returns how many it has. */
static int32_t write_tree(planner *self, int32_t index, int32_t first, int64_t table_offset) {
    const qw_cuda_workspace *workspace = self->workspace;
    const qw_wave *wave = self->wave;
    const int64_t n_rows = self->route.bins.n_rows;
    uint16_t *task_of_group = self->host.task_of_group + table_offset;
    qw_route_tree *tree = &self->route.trees[index];
    *tree = (qw_route_tree){.groups = workspace->base.batch.trees[index].groups,
                            .rows = workspace->rows + index * n_rows,
                            .task_of_group = workspace->plan.task_of_group + table_offset,
                            .first_task = first};
    memset(task_of_group, 0, (size_t)wave->n_groups[index] * sizeof *task_of_group);
    int32_t *list = tree->rows;
    for (int32_t i = first; i < wave->n_tasks && wave->tasks[i].tree == index; i++) {
        const qw_grow_task *task = &wave->tasks[i];
        const bool takes_all = task->rule.feature < 0 && task->n_rows == n_rows;
        const bool is_whole = 2 * (int64_t)task->n_expected_rows < self->whole_share &&
                              task->n_rows < MAX_WHOLE_SHARES * self->whole_share;
        self->host.tasks[i] = (qw_device_task){.cells = task->cells,
                                               .rows = takes_all ? NULL : list,
                                               .rule = task->rule,
                                               .tree = index,
                                               .moves_left = task->moves_left,
                                               .counts_rows = task->counts_rows,
                                               .is_whole = is_whole};
        self->host.counts[i] = takes_all ? n_rows : 0;
        if (task->cells && !is_whole) self->host.cleared[self->route.n_cleared++] = task->cells;
        write_route(self, task, 0, &self->host.routes[i]);
        if (self->has_second_routes) write_route(self, task, 1, &self->host.second_routes[i]);
        list += task->n_rows;
        tree->n_tasks++;
        if (takes_all) continue;
        task_of_group[task->group] = (uint16_t)tree->n_tasks;
        tree->n_groups = wave->n_groups[index];
    }
    return tree->n_tasks;
}

static qw_status launch_route(const planner *self, qw_error *err) {
    const qw_route_args *args = &self->route;
    const int32_t n_trees = self->workspace->base.batch.n_trees;
    qw_grid grid = {.n_blocks_y = n_trees, .n_threads = QW_ROUTE_THREADS};
    int32_t n_routed = 0;
    for (int32_t i = 0; i < n_trees; i++) {
        grid.shared_bytes = QW_MAX(grid.shared_bytes, qw_route_shared_bytes(&args->trees[i]));
        n_routed += args->trees[i].n_groups > 0;
    }
    const int64_t n_tiles = n_routed ? qw_divide_up(args->bins.n_rows, QW_ROUTE_TILE_ROWS) : 0;
    const int64_t n_pieces = args->n_cleared * qw_divide_up(args->n_cells, QW_ROUTE_TILE_ROWS);
    grid.n_blocks = QW_MIN(n_tiles + qw_divide_up(n_pieces, n_trees),
                           QW_MAX(self->workspace->n_route_blocks / QW_MAX(n_routed, 1), 1));
    return QW_LAUNCH(self->workspace->base.backend, QW_KERNEL_OF(route, qw_route_rows), grid, args,
                     err);
}

static void list_gradients(const qw_tree_batch *batch, qw_tree_gradients *out) {
    for (int32_t i = 0; i < batch->n_trees; i++)
        out[i] = (qw_tree_gradients){batch->trees[i].gradients, batch->trees[i].scales};
}

static qw_status launch_histograms(const planner *self, qw_error *err) {
    const qw_cuda_workspace *workspace = self->workspace;
    qw_histogram_args args = {
        .tasks = workspace->plan.tasks,
        .counts = workspace->plan.counts,
        .strips = workspace->strips.table.device,
        .carries = workspace->strips.carries,
        .rare_paths = workspace->rare_paths,
        .n_tasks = self->wave->n_tasks,
        .n_strips = workspace->strips.count,
        .sums_halves = workspace->base.setup.gradient_bits > QW_MAX_WHOLE_BITS,
    };
    list_gradients(&workspace->base.batch, args.trees);
    qw_grid grid = workspace->strips.block;
    grid.n_blocks = self->n_histogram_blocks;
    return QW_LAUNCH(workspace->base.backend, QW_KERNEL_OF(histogram, qw_build_histograms), grid,
                     &args, err);
}

static qw_status launch_sparse(const planner *self, const qw_layer *layer, qw_error *err) {
    const qw_cuda_workspace *workspace = self->workspace;
    qw_backend *backend = workspace->base.backend;
    qw_sparse_histogram_args args = {.tasks = workspace->plan.tasks,
                                     .counts = workspace->plan.counts,
                                     .offsets = layer->bins.sparse_offsets,
                                     .cells = layer->bins.sparse_cells,
                                     .first_cell = layer->first_cell,
                                     .counts_rows = layer->counts_rows};
    list_gradients(&workspace->base.batch, args.trees);
    int64_t most_rows = 0;
    for (const qw_grow_task *task = self->wave->tasks;
         task < self->wave->tasks + self->wave->n_tasks; task++)
        if (task->cells)
            most_rows = QW_MAX(most_rows, task->n_expected_rows + task->n_rows / 8 + 1LL);
    qw_grid grid = qw_cuda_grid(backend, most_rows, QW_SPARSE_THREADS);
    grid.n_blocks_y = self->wave->n_tasks;
    return QW_LAUNCH(backend, QW_KERNEL_OF(histogram, qw_build_sparse_histograms), grid, &args,
                     err);
}

static qw_status queue_wave(const planner *self, size_t plan_bytes, qw_error *err) {
    const qw_cuda_workspace *workspace = self->workspace;
    const qw_grow_setup *setup = &workspace->base.setup;
    QW_CHECK(qw_cuda_upload_pinned(workspace->base.backend, workspace->device_plan,
                                   workspace->pinned_plan, plan_bytes, err));
    QW_CHECK(launch_route(self, err));
    QW_CHECK(launch_histograms(self, err));
    for (int32_t i = 0; i < setup->n_layers; i++)
        if (setup->layers[i].bins.sparse_offsets)
            QW_CHECK(launch_sparse(self, &setup->layers[i], err));
    return QW_OK;
}

qw_status qw_cuda_build_wave(qw_workspace *base, const qw_wave *wave, const int64_t **counts,
                             qw_error *err) {
    qw_cuda_workspace *workspace = (qw_cuda_workspace *)base;
    const qw_grow_setup *setup = &base->setup;
    const int32_t n_trees = base->batch.n_trees;
    const qw_wave_plan *plan = &workspace->plan;
    planner self = {.workspace = workspace,
                    .wave = wave,
                    .has_second_routes = splits_spread_feature(base, wave)};
    const size_t size_bytes = lay_out(&self, NULL, &self.host);
    QW_CHECK(reserve_plan(workspace, size_bytes, err));
    lay_out(&self, workspace->pinned_plan, &self.host);
    lay_out(&self, workspace->device_plan, &workspace->plan);
    *counts = plan->counts;
    self.route = (qw_route_args){.bins = setup->layers[0].bins,
                                 .tasks = plan->tasks,
                                 .routes = plan->routes,
                                 .second_routes = plan->second_routes,
                                 .sets = plan->sets,
                                 .counts = plan->counts,
                                 .cleared = plan->cleared,
                                 .n_cells = setup->n_cells};

    size_histogram_grid(&self);
    memcpy(self.host.searches, wave->searches, (size_t)wave->n_searches * sizeof(qw_search));
    memset(self.host.floors, 0, (size_t)wave->n_searches * sizeof(float));
    if (wave->n_set_words)
        memcpy(self.host.sets, wave->sets, (size_t)wave->n_set_words * sizeof(uint32_t));
    int64_t table_offset = 0;
    for (int32_t i = 0, first = 0; i < n_trees; table_offset += wave->n_groups[i++])
        first += write_tree(&self, i, first, table_offset);
    workspace->ends_with_histograms = self.n_histogram_blocks > 0;
    QW_CHECK(qw_cuda_enter(base->backend, err));
    const qw_status status = queue_wave(&self, size_bytes, err);
    qw_cuda_leave(base->backend);
    return status;
}
