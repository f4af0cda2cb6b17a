/* Routing. Rows never move in memory: a split changes their group numbers. */
#include "backend/cuda/grow_args.h"
#include "backend/cuda/kernels/device.cuh"

/* A thread's rows come in runs of four, so that their group numbers are one load. */
enum { QUAD = 4, ROWS = QW_ROUTE_TILE_ROWS / QW_ROUTE_THREADS };

/* One tree's part of the wave, in shared memory. Entry 0 is for the rows that no task concerns: it
 * lets them take the same path as the others, so that there are no branches to part the lanes. */
typedef struct routing {
    const qw_route_args *args;
    const qw_route_tree *tree;
    const qw_route *routes;
    const uint16_t *task_of_group;
    int32_t *n_listed; /* in this tile */
    int32_t *first_place;
    bool is_wide;
} routing;

QW_INLINE uint32_t row_of(uint32_t tile, int32_t k) {
    return tile + (k / QUAD * QW_ROUTE_THREADS + threadIdx.x) * QUAD + k % QUAD;
}

/* Narrow numbers stay two to a word, which saves registers. */
QW_INLINE void load_quad(const routing *own, uint32_t row, int32_t k, uint32_t *words) {
    if (own->is_wide) {
        const uint4 quad = *(const uint4 *)((const uint32_t *)own->tree->groups.numbers + row);
        words[k] = quad.x, words[k + 1] = quad.y, words[k + 2] = quad.z, words[k + 3] = quad.w;
    } else {
        const uint2 quad = *(const uint2 *)((const uint16_t *)own->tree->groups.numbers + row);
        words[k / 2] = quad.x, words[k / 2 + 1] = quad.y;
    }
}

QW_INLINE void store_quad(const routing *own, uint32_t row, int32_t k, const uint32_t *words) {
    if (own->is_wide)
        *(uint4 *)((uint32_t *)own->tree->groups.numbers + row) =
            make_uint4(words[k], words[k + 1], words[k + 2], words[k + 3]);
    else
        *(uint2 *)((uint16_t *)own->tree->groups.numbers + row) =
            make_uint2(words[k / 2], words[k / 2 + 1]);
}

QW_INLINE uint32_t number_of(const routing *own, const uint32_t *words, int32_t k) {
    return own->is_wide ? words[k] : words[k / 2] >> k % 2 * 16 & 0xFFFF;
}

/* `change` is the old group XOR the new one. */
QW_INLINE void change_number(const routing *own, uint32_t *words, int32_t k, uint32_t change) {
    words[own->is_wide ? k : k / 2] ^= own->is_wide ? change : change << k % 2 * 16;
}

QW_INLINE uint32_t code_of(const qw_route *route, uint32_t row) {
    return qw_load_constant(route->codes + (uint64_t)row * (uint32_t)route->stride);
}

/* Settles the rows that their first code did not: by a second, or else by finding the bin. */
QW_INLINE uint32_t settle_row(const routing *own, uint32_t row) {
    const qw_route_args *args = own->args;
    const qw_row_groups groups = {own->tree->groups.numbers, own->is_wide};
    const int32_t index = own->tree->first_task + own->task_of_group[qw_row_group(groups, row)] - 1;
    if (args->second_routes) {
        const qw_route *route = &args->second_routes[index];
        const uint32_t way = qw_way_of(&route->ways, code_of(route, row));
        if (way != QW_ROUTE_UNSURE) return way;
    }
    const qw_device_task *task = &args->tasks[index];
    const qw_feature *feature = &args->bins.features[task->rule.feature];
    const int32_t bin = qw_row_bin(&args->bins, feature, row);
    return qw_goes_left(&task->rule, feature, args->sets, bin) == task->moves_left;
}

/* Finds the thread's rows' tasks, and returns a bit for each, set if it moves. Every load of one
 * kind is issued before any is used. */
QW_INLINE uint32_t find_ways(const routing *own, uint32_t tile, uint32_t *words, uint32_t *tasks) {
    const uint32_t n_rows = (uint32_t)own->args->bins.n_rows;
    const uint32_t out_of_bag = own->is_wide ? QW_OUT_OF_BAG_32 : QW_OUT_OF_BAG_16;
    uint32_t codes[ROWS];
    QW_UNROLL
    for (int32_t k = 0; k < ROWS; k += QUAD)
        load_quad(own, row_of(tile, k) < n_rows ? row_of(tile, k) : 0, k, words);
    QW_UNROLL
    for (int32_t k = 0; k < ROWS; k++) {
        const uint32_t task = own->task_of_group[number_of(own, words, k) & ~out_of_bag];
        tasks[k] = row_of(tile, k) < n_rows ? task : 0;
        codes[k] = code_of(&own->routes[tasks[k]], row_of(tile, k));
    }
    uint32_t ways = 0;
    QW_UNROLL
    for (int32_t k = 0; k < ROWS; k++)
        ways |= qw_way_of(&own->routes[tasks[k]].ways, codes[k]) << k;
    for (uint32_t unsure = ways / QW_ROUTE_UNSURE; unsure; unsure &= unsure - 1) {
        const int32_t k = qw_lowest_bit(unsure);
        ways |= settle_row(own, row_of(tile, k)) << k;
    }
    return ways;
}

/* Gives each task's rows of the tile a stretch of its list. */
QW_INLINE void claim_places(const routing *own) {
    QW_FOR_EACH_IN_BLOCK(i, own->tree->n_tasks) {
        const int32_t count = own->n_listed[i + 1];
        if (count == 0) continue;
        const int32_t index = own->tree->first_task + i;
        const qw_device_task *task = &own->args->tasks[index];
        const int64_t n_before = qw_atomic_add(&own->args->counts[index], (int64_t)count);
        own->first_place[i + 1] =
            task->cells ? (int32_t)(task->rows - own->tree->rows + n_before) : -1;
        own->n_listed[i + 1] = 0;
    }
}

QW_INLINE void route_tile(const routing *own, uint32_t tile) {
    const uint32_t out_of_bag = own->is_wide ? QW_OUT_OF_BAG_32 : QW_OUT_OF_BAG_16;
    uint32_t words[ROWS];
    uint32_t tasks[ROWS];
    uint32_t places[ROWS]; /* among the task's rows of the tile */
    const uint32_t moves = find_ways(own, tile, words, tasks);
    QW_UNROLL
    for (int32_t k = 0; k < ROWS; k++) {
        if (!(moves >> k & 1)) tasks[k] = 0;
        change_number(own, words, k, own->routes[tasks[k]].change);
        if (k % QUAD == QUAD - 1 && moves >> (k + 1 - QUAD) & ((1U << QUAD) - 1))
            store_quad(own, row_of(tile, k + 1 - QUAD), k + 1 - QUAD, words);
        if (number_of(own, words, k) & out_of_bag) tasks[k] = 0;
    }
    QW_UNROLL
    for (int32_t k = 0; k < ROWS; k++)
        places[k] = tasks[k] ? (uint32_t)qw_atomic_add(&own->n_listed[tasks[k]], 1) : 0;
    qw_sync_block();
    claim_places(own);
    qw_sync_block();
    int32_t *rows = qw_global(own->tree->rows);
    QW_UNROLL
    for (int32_t k = 0; k < ROWS; k++) {
        const int32_t first = own->first_place[tasks[k]];
        if (first >= 0) rows[(uint32_t)first + places[k]] = (int32_t)row_of(tile, k);
    }
}

QW_INLINE void route_tree(const qw_route_args *args, qw_route *routes, bool is_wide) {
    const qw_route_tree *tree = &args->trees[blockIdx.y];
    const int32_t n_entries = tree->n_tasks + 1;
    const int32_t n_vectors = tree->n_tasks * (int32_t)(sizeof(qw_route) / sizeof(uint4));
    int32_t *n_listed = (int32_t *)(routes + n_entries);
    int32_t *first_place = n_listed + n_entries;
    uint16_t *table = (uint16_t *)(first_place + n_entries);
    const uint4 *source = (const uint4 *)(args->routes + tree->first_task);
    QW_FOR_EACH_IN_BLOCK(i, n_vectors)((uint4 *)(routes + 1))[i] = source[i];
    QW_FOR_EACH_IN_BLOCK(i, n_entries) n_listed[i] = 0;
    QW_FOR_EACH_IN_BLOCK(i, is_wide ? 0 : tree->n_groups) table[i] = tree->task_of_group[i];
    if (threadIdx.x == 0) {
        const qw_route staying = {(const uint8_t *)args->routes, 0, 0, {{0}}};
        routes[0] = staying;
        first_place[0] = -1;
    }
    qw_sync_block();

    const routing own = {args,     tree,        routes, is_wide ? tree->task_of_group : table,
                         n_listed, first_place, is_wide};
    for (int64_t tile = (int64_t)blockIdx.x * QW_ROUTE_TILE_ROWS; tile < args->bins.n_rows;
         tile += (int64_t)gridDim.x * QW_ROUTE_TILE_ROWS)
        route_tile(&own, (uint32_t)tile);
}

/* Moves rows to their new groups and lists them for the histograms, some of which it also clears.
 * Mapping: blockIdx.y = tree; block = tiles of rows in turn; thread = 16 rows of a tile.
 * Traffic: 2 B for every row; a code for each row of a split group; 4 B for each that is listed;
 *          8 B for each four of which one moves.
 * Shared:  qw_route_shared_bytes().
 * Order:   lists come out in any order, which integer sums do not mind. */
QW_KERNEL(qw_route_rows, qw_route_args, QW_ROUTE_THREADS, 4) {
    QW_SHARED_DYNAMIC(qw_route, shared);
    const qw_sum zero = {0, 0};
    const uint32_t n_pieces = (uint32_t)qw_divide_up(args.n_cells, QW_ROUTE_TILE_ROWS);
    for (uint32_t piece = blockIdx.y * gridDim.x + gridDim.x - 1 - blockIdx.x;
         piece < n_pieces * args.n_cleared; piece += gridDim.x * gridDim.y) {
        const int32_t first = (int32_t)(piece % n_pieces) * QW_ROUTE_TILE_ROWS;
        qw_sum *cells = args.cleared[piece / n_pieces] + first;
        QW_FOR_EACH_IN_BLOCK(i, QW_MIN(args.n_cells - first, QW_ROUTE_TILE_ROWS)) cells[i] = zero;
    }
    const qw_route_tree *tree = &args.trees[blockIdx.y];
    if (tree->n_groups == 0 || (int64_t)blockIdx.x * QW_ROUTE_TILE_ROWS >= args.bins.n_rows) return;
    if (tree->groups.is_wide)
        route_tree(&args, shared, true);
    else
        route_tree(&args, shared, false);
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
