/* Routing. Rows never move in memory: a split changes their group numbers. */
#include "backend/cuda/grow_args.h"
#include "backend/cuda/kernels/device.cuh"

enum { QUAD = 4, QUADS = QW_ROUTE_TILE_ROWS / QW_ROUTE_THREADS / QUAD, ROWS = QUADS * QUAD };

/* One tree's part of the wave, in shared memory. */
typedef struct routing {
    const qw_route *routes;
    const uint16_t *task_of_group;
    int32_t *n_listed; /* in this tile, for each task */
    int32_t *first_place;
} routing;

QW_INLINE void load_quad(qw_row_groups groups, bool is_wide, int64_t row, uint32_t *numbers) {
    if (is_wide) {
        const uint4 words = *(const uint4 *)((const uint32_t *)groups.numbers + row);
        numbers[0] = words.x, numbers[1] = words.y, numbers[2] = words.z, numbers[3] = words.w;
    } else {
        const uint2 words = *(const uint2 *)((const uint16_t *)groups.numbers + row);
        numbers[0] = words.x & 0xFFFF, numbers[1] = words.x >> 16;
        numbers[2] = words.y & 0xFFFF, numbers[3] = words.y >> 16;
    }
}

QW_INLINE void store_quad(qw_row_groups groups, bool is_wide, int64_t row,
                          const uint32_t *numbers) {
    if (is_wide)
        *(uint4 *)((uint32_t *)groups.numbers + row) =
            make_uint4(numbers[0], numbers[1], numbers[2], numbers[3]);
    else
        *(uint2 *)((uint16_t *)groups.numbers + row) =
            make_uint2(numbers[0] | numbers[1] << 16, numbers[2] | numbers[3] << 16);
}

QW_NO_INLINE bool moves_by_bin(const qw_route_args *args, int32_t index, int64_t row) {
    const qw_device_task *task = &args->tasks[index];
    const qw_feature *feature = &args->bins.features[task->rule.feature];
    const int32_t bin = qw_row_bin(&args->bins, feature, row);
    return qw_goes_left(&task->rule, feature, args->sets, bin) == task->moves_left;
}

/* A thread's rows: runs of four, so that their group numbers are one load. */
QW_INLINE uint32_t row_of(uint32_t tile, int32_t k) {
    return tile + (k / QUAD * QW_ROUTE_THREADS + threadIdx.x) * QUAD + k % QUAD;
}

QW_INLINE void route_tile(const qw_route_args *args, const routing *own, uint32_t tile,
                          bool is_wide) {
    const qw_route_tree *tree = &args->trees[blockIdx.y];
    const uint32_t n_rows = (uint32_t)args->bins.n_rows;
    const uint32_t out_of_bag = is_wide ? QW_OUT_OF_BAG_32 : QW_OUT_OF_BAG_16;
    uint32_t numbers[ROWS] = {0};
    int32_t tasks[ROWS];
    int32_t codes[ROWS];
    int32_t places[ROWS];

    /* Every load of one kind is issued before any is used. */
    QW_UNROLL
    for (int32_t k = 0; k < ROWS; k += QUAD)
        if (row_of(tile, k) < n_rows)
            load_quad(tree->groups, is_wide, row_of(tile, k), numbers + k);
    QW_UNROLL
    for (int32_t k = 0; k < ROWS; k++) {
        const uint32_t row = row_of(tile, k);
        tasks[k] = row < n_rows ? own->task_of_group[numbers[k] & ~out_of_bag] - 1 : -1;
        codes[k] = 0;
        if (tasks[k] < 0) continue;
        const qw_route *route = &own->routes[tasks[k]];
        codes[k] = qw_load_constant(route->codes + (uint64_t)row * (uint32_t)route->stride);
    }
    bool has_moved = false;
    QW_UNROLL
    for (int32_t k = 0; k < ROWS; k++) {
        places[k] = -1;
        if (tasks[k] >= 0) {
            const qw_route *route = &own->routes[tasks[k]];
            uint32_t way = route->of_code[codes[k] >> 4] >> (codes[k] & 15) * 2 & 3;
            if (way == QW_ROUTE_UNSURE)
                way = moves_by_bin(args, tree->first_task + tasks[k], row_of(tile, k));
            if (way == QW_ROUTE_MOVES) {
                has_moved = true;
                numbers[k] = (numbers[k] & out_of_bag) | (uint32_t)route->new_group;
                if (!(numbers[k] & out_of_bag))
                    places[k] = qw_atomic_add(&own->n_listed[tasks[k]], 1);
            }
        }
        if (k % QUAD < QUAD - 1 || !has_moved) continue;
        store_quad(tree->groups, is_wide, row_of(tile, k - (QUAD - 1)), numbers + k - (QUAD - 1));
        has_moved = false;
    }

    qw_sync_block();
    const int32_t task = (int32_t)threadIdx.x;
    if (task < tree->n_tasks && own->n_listed[task]) {
        const int32_t index = tree->first_task + task;
        const qw_device_task *listing = &args->tasks[index];
        const int64_t n_before = qw_atomic_add(&args->counts[index], (int64_t)own->n_listed[task]);
        own->first_place[task] =
            listing->cells ? (int32_t)(listing->rows - tree->rows + n_before) : -1;
        own->n_listed[task] = 0;
    }
    qw_sync_block();
    QW_UNROLL
    for (int32_t k = 0; k < ROWS; k++) {
        const int32_t first = places[k] < 0 ? -1 : own->first_place[tasks[k]];
        if (first >= 0) tree->rows[first + places[k]] = (int32_t)row_of(tile, k);
    }
}

QW_INLINE void route_tree(const qw_route_args *args, uint4 *shared, bool is_wide) {
    const qw_route_tree *tree = &args->trees[blockIdx.y];
    const int32_t n_vectors = tree->n_tasks * (int32_t)(sizeof(qw_route) / sizeof(uint4));
    int32_t *n_listed = (int32_t *)(shared + n_vectors);
    int32_t *first_place = n_listed + tree->n_tasks;
    uint16_t *table = (uint16_t *)(first_place + tree->n_tasks);
    QW_FOR_EACH_IN_BLOCK(i, n_vectors)
    shared[i] = ((const uint4 *)(args->routes + tree->first_task))[i];
    QW_FOR_EACH_IN_BLOCK(i, tree->n_tasks) n_listed[i] = 0;
    QW_FOR_EACH_IN_BLOCK(i, is_wide ? 0 : tree->n_groups) table[i] = tree->task_of_group[i];
    qw_sync_block();

    const routing own = {(const qw_route *)shared, is_wide ? tree->task_of_group : table, n_listed,
                         first_place};
    for (int64_t tile = (int64_t)blockIdx.x * QW_ROUTE_TILE_ROWS; tile < args->bins.n_rows;
         tile += (int64_t)gridDim.x * QW_ROUTE_TILE_ROWS)
        route_tile(args, &own, (uint32_t)tile, is_wide);
}

/* Moves rows to their new groups and lists them for the histograms, some of which it also clears.
 * Mapping: blockIdx.y = tree; block = tiles of rows in turn; thread = 8 rows of a tile.
 * Traffic: 2 B for every row; a code for each row of a split group; 6 B for each that moves.
 * Shared:  qw_route_shared_bytes().
 * Order:   lists come out in any order, which integer sums do not mind. */
QW_KERNEL(qw_route_rows, qw_route_args, QW_ROUTE_THREADS, 2) {
    QW_SHARED_DYNAMIC(uint4, shared);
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
