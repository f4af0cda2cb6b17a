/* Hands a wave to the card, and queues its routing and histograms. */
#include "backend/cuda/grow.h"
#include "base/memory.h"
#include "base/packed.h"

enum { FIRST_PLAN_BYTES = 128 << 10, CACHE_LINE_BYTES = 128 };

enum { RESERVED_BYTES = 1024 }; /* of shared memory, that the driver adds to a block's */

/* Under this share of the rows, routing gathers a wave's own before it works on them. */
enum { FEW_ROWS_PERCENT = 40 };

typedef struct planner {
    qw_cuda_workspace *workspace;
    const qw_wave *wave;
    qw_wave_room *room;
    int64_t n_table_entries; /* 0 if routing is plain */
    qw_grow_task *tasks;     /* pinned, as the next are */
    qw_wave_plan host;       /* only what is copied */
    size_t copied_bytes;
    qw_grid histogram_grid;
    qw_route_args route;
} planner;

/* ---- The tables ----------------------------------------------------------------------------- */

static int64_t count_table_entries(const qw_cuda_workspace *workspace, const qw_wave *wave) {
    const qw_tree_batch *batch = &workspace->base.batch;
    bool is_plain = workspace->columns && !batch->trees[0].groups.is_wide;
    int64_t count = 0;
    for (int32_t i = 0; i < batch->n_trees; i++) {
        is_plain &= wave->n_groups[i] < QW_MAX_PLAIN_GROUPS;
        count += wave->n_groups[i] + 1;
    }
    return is_plain ? 0 : count;
}

static void pack_copied(const planner *self, int64_t n_searches, qw_packed *packed,
                        qw_wave_plan *plan) {
    QW_PACK(packed, plan->sets, self->wave->n_set_words);
    QW_PACK(packed, plan->task_of_group, self->n_table_entries);
    QW_PACK(packed, plan->searches, n_searches);
}

/* Lays the tables out in the room's memory, and returns the size that either part needs. */
static size_t lay_out(planner *self) {
    const qw_wave *wave = self->wave;
    qw_packed pinned = {.block = self->room->pinned, .alignment = QW_MOVE_BYTES};
    pack_copied(self, wave->n_searches, &pinned, &self->host);
    self->copied_bytes = pinned.size_bytes;
    QW_PACK(&pinned, self->tasks, wave->n_tasks);

    /* Counts have cache lines to themselves, so that no eager kernel finds them there from before.
     */
    const int64_t most_searches = wave->n_searches + wave->n_sequel_searches;
    qw_wave_plan *plan = &self->room->plan;
    qw_packed packed = {.block = self->room->device, .alignment = CACHE_LINE_BYTES};
    QW_PACK(&packed, plan->counts, wave->n_tasks);
    QW_PACK(&packed, plan->routes, wave->n_tasks);
    if (self->workspace->has_unsure_rows)
        QW_PACK(&packed, plan->unsure, (int64_t)wave->n_tasks * QW_ROUTE_WORDS);
    QW_PACK(&packed, plan->tasks, wave->n_tasks);
    QW_PACK(&packed, plan->floors, most_searches);
    packed.alignment = pinned.alignment;
    pack_copied(self, most_searches, &packed, plan);
    return QW_MAX(pinned.size_bytes, packed.size_bytes);
}

static qw_status place_tables(planner *self, qw_error *err) {
    qw_backend *backend = self->workspace->base.backend;
    qw_wave_room *room = self->room;
    qw_wave_room measured = {0};
    self->room = &measured;
    size_t size_bytes = lay_out(self);
    self->room = room;
    if (!room->device || size_bytes > room->size_bytes) {
        size_bytes = QW_MAX(2 * size_bytes, FIRST_PLAN_BYTES);
        qw_cuda_free_plan(backend, room);
        QW_CHECK(QW_PINNED_ALLOC(backend, &room->pinned, size_bytes, err));
        QW_CHECK(QW_DEVICE_ALLOC(backend, &room->device, size_bytes, err));
        room->size_bytes = size_bytes;
    }
    lay_out(self);
    return QW_OK;
}

void qw_cuda_free_plan(qw_backend *backend, qw_wave_room *room) {
    qw_cuda_pinned_free(backend, room->pinned);
    QW_DEVICE_FREE(backend, room->device);
    room->pinned = room->device = NULL;
}

/* Describes the tasks of one tree, starting at `first`, and returns how many it has. */
static int32_t describe_tree(planner *self, int32_t index, int32_t first, int64_t table_offset) {
    const qw_cuda_workspace *workspace = self->workspace;
    const qw_wave *wave = self->wave;
    const int64_t n_rows = self->route.bins.n_rows;
    qw_route_tree *tree = &self->route.trees[index];
    *tree = (qw_route_tree){.groups = workspace->base.batch.trees[index].groups,
                            .rows = workspace->rows + index * n_rows,
                            .first_task = first};
    uint16_t *table = self->n_table_entries ? self->host.task_of_group + table_offset : NULL;
    if (table) {
        tree->task_of_group = self->room->plan.task_of_group + table_offset;
        memset(table, 0, ((size_t)wave->n_groups[index] + 1) * sizeof *table);
    }
    for (int32_t i = first; i < wave->n_tasks && wave->tasks[i].tree == index; i++) {
        tree->n_tasks++;
        if (!wave->tasks[i].is_sequel && qw_takes_all_rows(&wave->tasks[i], n_rows)) continue;
        if (table) table[wave->tasks[i].group] = (uint16_t)tree->n_tasks;
        tree->n_groups = wave->n_groups[index];
    }
    return tree->n_tasks;
}

/* Every block ends by adding its cells to a histogram. So where it will have few others to start
 * and end, one large block does better than two. */
static qw_grid histogram_grid_of(const qw_strips *strips, const qw_wave *wave) {
    int64_t most = 0;
    for (int32_t i = 0; i < wave->n_tasks; i++)
        if (wave->tasks[i].cells) most += (int64_t)wave->tasks[i].n_rows + QW_FLUSH_ROWS;
    qw_grid grid = strips->block;
    grid.n_blocks =
        QW_MIN(qw_divide_up(most * strips->count, QW_MIN_SHARE_ROWS), strips->n_resident_blocks);
    if (grid.n_threads < QW_HISTOGRAM_SM_THREADS &&
        2LL * wave->n_tasks * strips->count < strips->n_resident_blocks) {
        grid.n_threads *= 2;
        grid.n_blocks = qw_divide_up(grid.n_blocks, 2);
    }
    return grid;
}

/* Most sequels come in pairs, each with the rows of both. */
static bool has_few_rows(const planner *self) {
    const qw_wave *wave = self->wave;
    int64_t n_rows = 0;
    int64_t n_looked_at = 0;
    for (int32_t i = 0; i < wave->n_tasks; i++)
        n_rows += wave->tasks[i].n_rows >> wave->tasks[i].is_sequel;
    for (int32_t i = 0; i < self->workspace->base.batch.n_trees; i++) {
        const qw_route_tree *tree = &self->route.trees[i];
        if (tree->n_groups > 0) n_looked_at += self->route.bins.n_rows;
    }
    return 100 * n_rows < FEW_ROWS_PERCENT * n_looked_at;
}

static void describe_wave(planner *self) {
    const qw_cuda_workspace *workspace = self->workspace;
    const qw_wave *wave = self->wave;
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    self->histogram_grid = histogram_grid_of(&workspace->strips, wave);
    self->route = (qw_route_args){
        .bins = *bins,
        .columns = workspace->columns,
        .column_bytes = (uint32_t)workspace->column_bytes,
        .has_spread_features = workspace->has_spread_features,
        .plan = self->room->plan,
        .n_tasks = wave->n_tasks,
        .n_cells = workspace->base.setup.n_cells,
        .n_strips = bins->sparse_offsets ? 0 : workspace->strips.count,
        .n_histogram_blocks = (int32_t)QW_MAX(self->histogram_grid.n_blocks, 1),
    };
    memcpy(self->tasks, wave->tasks, (size_t)wave->n_tasks * sizeof *wave->tasks);
    memcpy(self->host.searches, wave->searches, (size_t)wave->n_searches * sizeof(qw_search));
    if (wave->n_set_words)
        memcpy(self->host.sets, wave->sets, (size_t)wave->n_set_words * sizeof(uint32_t));
    int64_t table_offset = 0;
    for (int32_t i = 0, first = 0; i < workspace->base.batch.n_trees; i++) {
        first += describe_tree(self, i, first, table_offset);
        table_offset += wave->n_groups[i] + 1;
    }
    self->route.has_few_rows = has_few_rows(self);
}

/* ---- The launches --------------------------------------------------------------------------- */

static qw_status launch_handover(qw_cuda_workspace *workspace, bool reports_last,
                                 qw_handover_args *args, qw_error *err) {
    if (reports_last) {
        args->last = workspace->search;
        args->n_report_warps = QW_COUNT_WARPS + args->last.most_searches;
    }
    const int64_t n_threads = (args->n_report_warps + args->n_tasks) * 32LL + args->n_vectors;
    const qw_grid grid = {.n_blocks = qw_divide_up(n_threads, QW_HANDOVER_THREADS),
                          .n_threads = QW_HANDOVER_THREADS};
    return QW_LAUNCH(workspace->base.backend, QW_KERNEL_OF(search, qw_hand_over), grid, args, err);
}

qw_status qw_cuda_report_wave(qw_cuda_workspace *workspace, qw_error *err) {
    return launch_handover(workspace, true, &(qw_handover_args){0}, err);
}

static qw_status launch_start(const planner *self, qw_error *err) {
    qw_cuda_workspace *workspace = self->workspace;
    const qw_wave *wave = self->wave;
    qw_handover_args args = {
        .last.rules = *wave->rules,
        .plan = self->room->plan,
        .rows = workspace->rows,
        .n_rows = self->route.bins.n_rows,
        .n_vectors = (int64_t)(self->copied_bytes / QW_MOVE_BYTES),
        .n_tasks = wave->n_tasks,
        .n_searches = wave->n_searches,
        .most_searches = wave->n_searches + wave->n_sequel_searches,
        .has_sparse_store = self->route.bins.sparse_offsets != NULL,
        .tasks = self->tasks,
        .sets = self->host.sets,
    };
    memcpy(args.max_row_h, workspace->base.batch.max_row_h, sizeof args.max_row_h);
    return launch_handover(workspace, wave->follows, &args, err);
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
    const qw_cuda_limits *limits = qw_cuda_limits_of(self->workspace->base.backend);
    const int64_t n_fitting =
        limits->shared_bytes_per_sm / (int64_t)(grid.shared_bytes + RESERVED_BYTES);
    const int64_t n_resident = QW_MIN(self->workspace->n_route_blocks, n_fitting * limits->n_sms);
    const int64_t n_tiles = n_routed ? qw_divide_up(args->bins.n_rows, QW_ROUTE_TILE_ROWS) : 0;
    const int64_t n_pieces = args->n_tasks * qw_divide_up(args->n_cells, QW_ROUTE_TILE_ROWS);
    grid.n_blocks = QW_MIN(n_tiles + qw_divide_up(n_pieces, n_trees),
                           QW_MAX(n_resident / QW_MAX(n_routed, 1), 1));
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
        .tasks = self->room->plan.tasks,
        .counts = self->room->plan.counts,
        .strips = workspace->strips.table.device,
        .carries = workspace->strips.carries,
        .rare_paths = workspace->rare_paths,
        .n_tasks = self->wave->n_tasks,
        .n_strips = workspace->strips.count,
        .sums_halves = workspace->base.setup.gradient_bits > QW_MAX_WHOLE_BITS,
    };
    list_gradients(&workspace->base.batch, args.trees);
    return QW_LAUNCH(workspace->base.backend, QW_KERNEL_OF(histogram, qw_build_histograms),
                     self->histogram_grid, &args, err);
}

static qw_status launch_sparse(const planner *self, const qw_layer *layer, qw_error *err) {
    const qw_cuda_workspace *workspace = self->workspace;
    qw_backend *backend = workspace->base.backend;
    qw_sparse_histogram_args args = {.tasks = self->room->plan.tasks,
                                     .counts = self->room->plan.counts,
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

static qw_status queue_wave(const planner *self, qw_error *err) {
    const qw_cuda_workspace *workspace = self->workspace;
    const qw_grow_setup *setup = &workspace->base.setup;
    QW_CHECK(launch_start(self, err));
    if (self->wave->follows) QW_CHECK(qw_cuda_mark(workspace->base.backend, err));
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
    const uint32_t turn = workspace->n_waves % QW_WAVE_TALLIES;
    if (turn % (QW_WAVE_TALLIES / 2) == 0) /* the last wave still needs its own */
        QW_CHECK(
            QW_DEVICE_ZERO(base->backend, workspace->tallies + turn, QW_WAVE_TALLIES / 2, err));
    workspace->n_waves++;
    planner self = {.workspace = workspace,
                    .wave = wave,
                    .room = qw_wave_room_of(workspace, 0),
                    .n_table_entries = count_table_entries(workspace, wave)};
    QW_CHECK(place_tables(&self, err));
    self.room->plan.rare_paths = workspace->rare_paths;
    self.room->plan.tally = &workspace->tallies[turn];
    *counts = self.room->plan.counts;
    describe_wave(&self);
    workspace->ends_with_histograms = self.histogram_grid.n_blocks > 0;
    QW_CHECK(qw_cuda_enter(base->backend, err));
    const qw_status status = queue_wave(&self, err);
    qw_cuda_leave(base->backend);
    return status;
}
