/* Routing. Rows never move in memory: a split changes their group numbers. */
#include "backend/cuda/kernels/tile.cuh"

/* A whole task is expected to fill at most half a block's share, and cannot exceed this many. */
enum { MAX_WHOLE_SHARES = 8 };

/* ---- A block's tiles ------------------------------------------------------------------------ */

QW_INLINE void copy_routes(const routing *own) {
    const qw_route_tree *tree = own->tree;
    const qw_route *routes = own->args->plan.routes + tree->first_task;
    const int32_t n_vectors = tree->n_tasks * (int32_t)(sizeof(qw_route) / sizeof(uint4));
    const int32_t task = (int32_t)threadIdx.x;
    const int32_t group =
        task < tree->n_tasks ? own->args->plan.tasks[tree->first_task + task].group : -1;
    uint32_t *entries = qw_shared_word(own->entries);
    QW_FOR_EACH_IN_BLOCK(i, n_vectors)((uint4 *)(own->routes + 1))[i] = ((const uint4 *)routes)[i];
    QW_FOR_EACH_IN_BLOCK(i, own->gait == SINGLY ? 0 : tree->n_groups + 1) entries[i] = own->staying;
    QW_FOR_EACH_IN_BLOCK(i, (int32_t)(sizeof(qw_route) / sizeof(uint32_t)))
    qw_shared_word(own->staying)[i] = 0;
    qw_sync_block();
    if (own->gait == SINGLY) return;
    if (group >= 0) entries[group] = entry_of_task(own, (uint32_t)task + 1);
    qw_sync_block();
}

/* `words` has the first tile's numbers. The next one's are fetched while it waits for its places.
 */
QW_INLINE void route_tiles(const routing *own, uint32_t first, uint32_t *words) {
    const uint32_t n_rows = (uint32_t)own->args->bins.n_rows;
    const uint32_t step = gridDim.x * QW_ROUTE_TILE_ROWS;
    uint32_t n_listed = 0;
    for (; first - threadIdx.x * QUAD < n_rows; first += step) {
        uint32_t counters[ROWS];
        uint32_t places[ROWS];
        divide_rows(own, first, words, counters, places);
        load_numbers(own, first + step, n_rows, words);
        list_through_queue(own, first, counters, places, &n_listed);
    }
}

/* Of the rows, or of the queue. */
QW_INLINE void route_halves(const routing *own, uint32_t start, uint32_t step, uint32_t end) {
    for (; start < end; start += step) {
        uint32_t words[ROWS];
        uint32_t counters[ROWS];
        uint32_t places[ROWS];
        load_numbers(own, start + threadIdx.x, end, words);
        divide_rows(own, start + threadIdx.x, words, counters, places);
        list_rows(own, start + threadIdx.x, counters, places);
    }
}

QW_INLINE void route_queue(routing own, uint32_t n_queued) {
    own.gait = QUEUED;
    route_halves(&own, 0, HALF_TILE_ROWS, n_queued);
    qw_sync_block();
}

/* Queues the rows that have a task, at a fifth of the work of routing each. Tiles take turns with
 * two counters, which are never reset, so that each needs one barrier. */
QW_INLINE void route_few_rows(const routing *own, uint32_t first, uint32_t *words) {
    const uint32_t n_rows = (uint32_t)own->args->bins.n_rows;
    const uint32_t step = gridDim.x * QW_ROUTE_TILE_ROWS;
    uint32_t *counters = own->queue + QW_ROUTE_TILE_ROWS;
    uint32_t n_queued = 0;
    uint2 counted = make_uint2(0, 0); /* by this tile's counter before it, and by the other */
    for (uint32_t turn = 0;; first += step, turn ^= 1) {
        const bool is_over = first - threadIdx.x * QUAD >= n_rows;
        uint32_t wanted = 0;
        EACH_ROW wanted |= (uint32_t)(entry_of(own, words[k / 2], k % 2) != own->staying) << k;
        if (!is_over) load_numbers(own, first + step, n_rows, words);
        const int32_t through = qw_warp_scan(qw_popcount(wanted));
        uint32_t place = 0;
        if (qw_lane() == QW_WARP - 1 && through)
            place = qw_atomic_add(&counters[turn], (uint32_t)through);
        place =
            qw_shuffle(place, QW_WARP - 1) + (uint32_t)(through - qw_popcount(wanted)) - counted.x;
        qw_sync_block();
        const uint32_t n_added = counters[turn] - counted.x;
        counted = make_uint2(counted.y, counted.x + n_added);
        if (is_over || n_queued + n_added > QW_ROUTE_TILE_ROWS) {
            route_queue(*own, n_queued);
            if (is_over) return;
            if (own->args->plan.rare_paths && threadIdx.x == 0)
                qw_atomic_add(&own->args->plan.rare_paths[QW_RARE_FULL_QUEUES], (int64_t)1);
            n_queued = 0;
            load_numbers(own, first + step, n_rows,
                         words); /* again, which spares their registers */
        }
        for (place += n_queued; wanted; wanted &= wanted - 1)
            own->queue[place++] = first + offset_of(own, qw_lowest_bit(wanted));
        n_queued += n_added;
    }
}

/* Rows are queued from quads. */
QW_INLINE void route_tree(const qw_route_args *args, qw_route *routes, gait way) {
    const qw_route_tree *tree = &args->trees[blockIdx.y];
    /* Through a shuffle, or the compiler would work it out again and again. */
    const uint32_t staying = qw_shuffle(qw_shared_address(routes), 0);
    const uint32_t spare = staying + (tree->n_tasks + 1) * (uint32_t)sizeof(qw_route);
    const uint32_t entries = spare + QW_WARP * (uint32_t)sizeof(uint32_t);
    uint32_t *queue = way != SINGLY ? qw_shared_word(entries) + tree->n_groups + 1 : NULL;
    const routing own = {args,  tree,    routes, staying,
                         spare, entries, queue,  way == QUEUED ? IN_QUADS : way};
    const uint32_t n_rows = (uint32_t)args->bins.n_rows;
    const uint32_t routed_trees = args->plan.tally->routed_trees;
    const uint32_t first = blockIdx.x * QW_ROUTE_TILE_ROWS + threadIdx.x * QUAD;
    uint32_t words[ROWS];
    if (way != SINGLY) load_numbers(&own, first, n_rows, words);
    if (way != SINGLY && threadIdx.x < 2) queue[QW_ROUTE_TILE_ROWS + threadIdx.x] = 0;
    copy_routes(&own);
    if (!(routed_trees >> blockIdx.y & 1)) return;
    if (way == IN_QUADS) route_tiles(&own, first, words);
    if (way == QUEUED) route_few_rows(&own, first, words);
    if (way == SINGLY)
        route_halves(&own, blockIdx.x * HALF_TILE_ROWS, gridDim.x * HALF_TILE_ROWS, n_rows);
}

/* ---- Clearing histograms -------------------------------------------------------------------- */

/* The true counts are not known yet, so this goes by the expected ones. */
QW_INLINE bool is_whole(const qw_route_args *args, const qw_device_task *task) {
    const int64_t n_blocks = args->n_histogram_blocks;
    const int64_t length = /* of all the blocks' shares */
        QW_MAX(args->plan.tally->span * args->n_strips, 2 * QW_MIN_SHARE_ROWS * n_blocks);
    return (args->n_strips > 0) & (2 * n_blocks * task->n_expected_rows < length) &
           (n_blocks * task->n_rows < MAX_WHOLE_SHARES * length);
}

/* The blocks with the fewest tiles take the first pieces. Each warp looks at 32 of them at once. */
QW_INLINE void clear_histograms(const qw_route_args *args) {
    const qw_sum zero = {0, 0};
    const uint32_t n_each = (uint32_t)qw_divide_up(args->n_cells, QW_ROUTE_TILE_ROWS);
    const uint32_t n_pieces = n_each * args->n_tasks;
    const uint32_t n_blocks = gridDim.x * gridDim.y;
    for (uint32_t start = (gridDim.x - 1 - blockIdx.x) * gridDim.y + blockIdx.y; start < n_pieces;
         start += n_blocks * QW_WARP) {
        const uint32_t piece = start + qw_lane() * n_blocks;
        qw_device_task *task = &args->plan.tasks[QW_MIN(piece, n_pieces - 1) / n_each];
        const bool is_left = is_whole(args, task);
        if (piece < n_pieces && piece % n_each == 0 && qw_warp() == 0) task->is_whole = is_left;
        uint32_t lanes = qw_ballot((piece < n_pieces) & (task->cells != NULL) & !is_left);
        for (; lanes; lanes &= lanes - 1) {
            const uint32_t cleared = start + qw_lowest_bit(lanes) * n_blocks;
            const int32_t first = (int32_t)(cleared % n_each) * QW_ROUTE_TILE_ROWS;
            qw_sum *cells = qw_global(args->plan.tasks[cleared / n_each].cells) + first;
            QW_FOR_EACH_IN_BLOCK(i, QW_MIN(args->n_cells - first, QW_ROUTE_TILE_ROWS))
            cells[i] = zero;
        }
    }
}

/* Moves rows to their new groups and lists them for the histograms, some of which it also clears.
 * Mapping: blockIdx.y = tree; block = tiles of rows in turn; thread = 16 rows of a tile.
 * Traffic: 2 B for every row; a code for each row of a split group; 4 B for each that is listed;
 *          8 B for each four of which one moves.
 * Shared:  qw_route_shared_bytes().
 * Order:   lists come out in any order, which integer sums do not mind.
 * Needs:   no more tasks in a tree than a block has threads. */
QW_KERNEL(qw_route_rows, qw_route_args, QW_ROUTE_THREADS, 4) {
    QW_SHARED_DYNAMIC(qw_route, shared);
    const qw_route_tree *tree = &args.trees[blockIdx.y];
    clear_histograms(&args);
    if (tree->n_groups == 0) return;
    if (tree->task_of_group)
        route_tree(&args, shared, SINGLY);
    else if ((int64_t)blockIdx.x * QW_ROUTE_TILE_ROWS >= args.bins.n_rows)
        return;
    else if (args.has_few_rows)
        route_tree(&args, shared, QUEUED);
    else
        route_tree(&args, shared, IN_QUADS);
}

/* Takes the tables of a batch of resident rounds from pinned memory, or its results there. A copy
 * engine starts later, and takes the copies of all streams in turn, so that each would wait for the
 * kernels of other runs. */
QW_KERNEL(qw_move_pinned, qw_move_args, QW_MOVE_THREADS, 0) {
    QW_FOR_EACH(i, qw_divide_up((int64_t)args.moved_bytes, QW_MOVE_BYTES)) {
        ((uint4 *)args.to)[i] = ((const uint4 *)args.from)[i];
    }
    QW_FOR_EACH(i, qw_divide_up((int64_t)args.zeroed_bytes, QW_MOVE_BYTES)) {
        ((uint4 *)args.zeroed)[i] = make_uint4(0, 0, 0, 0);
    }
}
