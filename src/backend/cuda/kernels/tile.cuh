/* What a block of routing does with the rows in hand. */
#ifndef QW_KERNELS_TILE_CUH
#define QW_KERNELS_TILE_CUH

#include "backend/cuda/grow_args.h"
#include "backend/cuda/kernels/device.cuh"

/* Where a thread's rows in hand come from. In the first two cases routing is plain. */
typedef enum gait {
    IN_QUADS, /* 16 rows of a tile, in runs of four whose group numbers are one load */
    QUEUED,   /* 8 from the block's queue */
    SINGLY,   /* 8 of half a tile */
} gait;

enum {
    QUAD = 4,
    ROWS = QW_ROUTE_TILE_ROWS / QW_ROUTE_THREADS,
    HALF_TILE_ROWS = QW_ROUTE_TILE_ROWS / 2
};

/* One tree's part of the wave. Route 0 is for the rows that stay: it lets them take the same path
 * as the others, so that no branch parts the lanes. Places in shared memory are addresses of 32
 * bits. */
typedef struct routing {
    const qw_route_args *args;
    const qw_route_tree *tree;
    qw_route *routes;
    uint32_t staying; /* route 0 */
    uint32_t spare;   /* after the routes: for each lane, a counter of rows that are not listed */
    uint32_t entries; /* for each group, if routing is plain */
    uint32_t *queue;
    enum gait gait;
} routing;

#define EACH_ROW QW_UNROLL for (int32_t k = 0; k < (own->gait == IN_QUADS ? ROWS : ROWS / 2); k++)
#define ROUTE_AT(address) ((qw_route *)qw_shared_word(address))

/* How far the thread's row number k is from its first, among the rows or in the queue. */
QW_INLINE uint32_t offset_of(const routing *own, int32_t k) {
    if (own->gait != IN_QUADS) return (uint32_t)k * QW_ROUTE_THREADS;
    return (uint32_t)(k / QUAD * QW_ROUTE_THREADS * QUAD + k % QUAD);
}

QW_INLINE uint32_t row_of(const routing *own, uint32_t first, int32_t k) {
    return own->gait == QUEUED ? own->queue[first + offset_of(own, k)] : first + offset_of(own, k);
}

/* ---- Group numbers: those of quads stay two to a word, which saves registers ---------------- */

QW_INLINE bool is_wide(const routing *own) {
    return own->gait == SINGLY && own->tree->groups.is_wide;
}

QW_INLINE int32_t word_of(const routing *own, int32_t k) {
    return own->gait == IN_QUADS ? k / 2 : k;
}

QW_INLINE int32_t half_of(const routing *own, int32_t k) {
    return own->gait == IN_QUADS ? k % 2 : 0;
}

QW_INLINE uint32_t number_of(const routing *own, uint32_t row) {
    const void *numbers = own->tree->groups.numbers;
    return is_wide(own) ? ((const uint32_t *)numbers)[row] : ((const uint16_t *)numbers)[row];
}

/* Places from `end` on get the group after the last. */
QW_INLINE void load_numbers(const routing *own, uint32_t first, uint32_t end, uint32_t *words) {
    if (own->gait == IN_QUADS && QW_USUALLY(first + offset_of(own, ROWS - 1) < end)) {
        const uint16_t *numbers = (const uint16_t *)own->tree->groups.numbers + first;
        EACH_ROW if (k % QUAD == 0) {
            const uint2 quad = *(const uint2 *)(numbers + offset_of(own, k));
            words[k / 2] = quad.x, words[k / 2 + 1] = quad.y;
        }
        return;
    }
    EACH_ROW {
        const uint32_t number = first + offset_of(own, k) < end
                                    ? number_of(own, row_of(own, first, k))
                                    : (uint32_t)own->tree->n_groups;
        words[word_of(own, k)] = half_of(own, k) ? words[k / 2] + (number << 16) : number;
    }
}

/* Row k's number, or those of the quad that it ends. */
QW_INLINE void store_numbers(const routing *own, uint32_t first, int32_t k, const uint32_t *words) {
    uint16_t *numbers = (uint16_t *)own->tree->groups.numbers;
    if (own->gait == IN_QUADS)
        *(uint2 *)(numbers + first + offset_of(own, k + 1 - QUAD)) =
            make_uint2(words[k / 2 - 1], words[k / 2]);
    else if (is_wide(own))
        ((uint32_t *)own->tree->groups.numbers)[row_of(own, first, k)] = words[k];
    else
        numbers[row_of(own, first, k)] = (uint16_t)words[k];
}

/* ---- Which rows move ------------------------------------------------------------------------ */

QW_INLINE uint32_t entry_of_task(const routing *own, uint32_t task) {
    return own->routes[task].entry + own->staying + task * (uint32_t)sizeof(qw_route);
}

QW_INLINE uint32_t entry_of(const routing *own, uint32_t word, int32_t half) {
    const uint32_t groups = word & ~(is_wide(own) ? QW_OUT_OF_BAG_32 : QW_OUT_OF_BAG_16 * 0x10001);
    if (own->gait == SINGLY) return entry_of_task(own, own->tree->task_of_group[groups]);
    return *qw_shared_word(qw_scale_half(groups, half, sizeof(uint32_t), own->entries));
}

/* Among the wave's. */
QW_INLINE int32_t task_of(const routing *own, uint32_t entry) {
    const uint32_t offset = (entry & QW_ENTRY_ADDRESS) - own->staying;
    return own->tree->first_task + (int32_t)(offset / sizeof(qw_route)) - 1;
}

/* Loads the rows' codes in their first column. With `part` at 1, it moves on to the second for
 * those that the first leaves unsure, whose codes then count from QW_MAX_CODES. */
QW_INLINE void load_codes(const routing *own, uint32_t first, const uint32_t *entries, int32_t part,
                          uint32_t *codes) {
    const qw_route_args *args = own->args;
    const qw_bins *bins = &args->bins;
    const bool is_queued = own->gait == QUEUED;
    const uint64_t start =
        (uint64_t)args->columns + (is_queued ? 0 : first) + (part - 1LL) * args->column_bytes;
    EACH_ROW {
        const uint32_t column = entries[k] / QW_ENTRY_COLUMN;
        const bool is_wanted = part ? (entries[k] & QW_ENTRY_SPREAD) > codes[k] : column > 0;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): `start` is a column before the array
        const uint8_t *at = (const uint8_t *)(start + (uint64_t)column * args->column_bytes) +
                            (is_queued ? row_of(own, first, k) : offset_of(own, k));
        if (own->gait == SINGLY && !args->columns && is_wanted)
            at = bins->codes + qw_code_offset(bins->n_rows, bins->n_columns,
                                              (int32_t)column - 1 + part, row_of(own, first, k));
        codes[k] = qw_load_byte_if(is_wanted, at, part ? codes[k] + QW_MAX_CODES : 0);
    }
    if (part) EACH_ROW codes[k] ^= QW_MAX_CODES;
}

/* Finds the bins of the rows that their codes leave unsure, and gives a bit for each that moves. */
QW_INLINE uint32_t settle_by_bins(const routing *own, uint32_t first, const uint32_t *entries,
                                  const uint32_t *codes) {
    const qw_route_args *args = own->args;
    uint32_t unsure = 0;
    EACH_ROW if (entries[k] != own->staying) {
        const uint32_t *words = args->plan.unsure + task_of(own, entries[k]) * QW_ROUTE_WORDS;
        unsure |= (uint32_t)qw_bit(words, (int32_t)codes[k]) << k;
    }
    uint32_t moves = 0;
    for (; unsure; unsure &= unsure - 1) {
        const uint32_t row = row_of(own, first, qw_lowest_bit(unsure));
        const qw_device_task *task =
            &args->plan.tasks[task_of(own, entry_of(own, number_of(own, row), 0))];
        const qw_feature *feature = &args->bins.features[task->rule.feature];
        const int32_t bin = qw_row_bin(&args->bins, feature, row);
        if (qw_goes_left(&task->rule, feature, task->sets, bin) == task->moves_left)
            moves |= unsure & -unsure;
    }
    return moves;
}

/* Gives each of the thread's rows its route if it moves, or else route 0. Every load of one kind is
 * issued before any is used. */
QW_INLINE void find_routes(const routing *own, uint32_t first, const uint32_t *words,
                           uint32_t *routes) {
    uint32_t codes[ROWS] = {0};
    EACH_ROW routes[k] = entry_of(own, words[word_of(own, k)], half_of(own, k));
    load_codes(own, first, routes, 0, codes);
    if (own->args->has_spread_features) load_codes(own, first, routes, 1, codes);
    const uint32_t settled = own->args->plan.unsure ? settle_by_bins(own, first, routes, codes) : 0;
    EACH_ROW {
        const uint32_t route = routes[k] & QW_ENTRY_ADDRESS;
        const uint32_t word = *qw_shared_word(route + codes[k] / 32 * (uint32_t)sizeof word);
        routes[k] = (word >> codes[k] % 32 & 1) | (settled & 1U << k) ? route : own->staying;
    }
}

/* ---- Moving and listing them ---------------------------------------------------------------- */

QW_INLINE void move_rows(const routing *own, uint32_t first, const uint32_t *routes,
                         uint32_t *words) {
    const int32_t n_together = own->gait == IN_QUADS ? QUAD : 1;
    uint32_t changes = 0;
    EACH_ROW {
        const uint32_t change = ROUTE_AT(routes[k])->change;
        words[word_of(own, k)] ^= change << 16 * half_of(own, k);
        changes = k % n_together ? changes | change : change;
        if (k % n_together == n_together - 1 && changes) store_numbers(own, first, k, words);
    }
}

/* Turns each row's route into its counter, and gives its place among the tile's rows of that one.
 */
QW_INLINE void count_rows(const routing *own, const uint32_t *words, uint32_t *counters,
                          uint32_t *places) {
    const uint32_t out_of_bag = is_wide(own) ? QW_OUT_OF_BAG_32 : QW_OUT_OF_BAG_16;
    const uint32_t to_counter = (uint32_t)((char *)&own->routes->n_listed - (char *)own->routes);
    const uint32_t spare = own->spare + qw_lane() * (uint32_t)sizeof(uint32_t) - to_counter;
    EACH_ROW {
        const bool is_out = words[word_of(own, k)] & out_of_bag << 16 * half_of(own, k);
        if (is_out | (counters[k] == own->staying)) counters[k] = spare;
        places[k] = qw_atomic_add(qw_shared_word(counters[k] + to_counter), 1U);
    }
}

/* The first half of a tile's work, which leaves its rows' numbers free. */
QW_INLINE void divide_rows(const routing *own, uint32_t first, uint32_t *words, uint32_t *counters,
                           uint32_t *places) {
    find_routes(own, first, words, counters);
    move_rows(own, first, counters, words);
    count_rows(own, words, counters, places);
}

/* Takes a stretch of the list of the thread's task for its `count` rows in hand, and gives its
 * start. */
QW_INLINE uint32_t claim_places(const routing *own, uint32_t count) {
    const int32_t index = own->tree->first_task + (int32_t)threadIdx.x;
    const int64_t start = own->args->plan.tasks[index].rows - own->tree->rows;
    own->routes[threadIdx.x + 1].n_listed = 0;
    return (uint32_t)(start + qw_atomic_add(&own->args->plan.counts[index], (int64_t)count));
}

QW_INLINE uint32_t count_of_task(const routing *own) {
    return (int32_t)threadIdx.x < own->tree->n_tasks ? own->routes[threadIdx.x + 1].n_listed : 0;
}

QW_INLINE bool is_listed(const routing *own, uint32_t counter) {
    return counter <= own->spare - (uint32_t)sizeof(qw_route);
}

/* The second half. */
QW_INLINE void list_rows(const routing *own, uint32_t first, const uint32_t *counters,
                         const uint32_t *places) {
    int32_t *rows = qw_global(own->tree->rows);
    qw_sync_block();
    const uint32_t count = count_of_task(own);
    if (count) own->routes[threadIdx.x + 1].first_place = claim_places(own, count);
    qw_sync_block();
    EACH_ROW if (is_listed(own, counters[k])) rows[ROUTE_AT(counters[k])->first_place + places[k]] =
        (int32_t)row_of(own, first, k);
}

/* The same for quads. A write for each row would be a third of what a wave asks of the cache, so
 * the rows are first put task by task into the queue, each under its route. A route's `entry` then
 * leads from places there to places in the lists. `*n_listed` is what the queue's first counter
 * holds. */
QW_INLINE void list_through_queue(const routing *own, uint32_t first, const uint32_t *counters,
                                  const uint32_t *places, uint32_t *n_listed) {
    uint32_t *counter = own->queue + QW_ROUTE_TILE_ROWS;
    qw_route *route = &own->routes[threadIdx.x + 1];
    qw_sync_block();
    const uint32_t count = count_of_task(own);
    if (count) route->first_place = qw_atomic_add(counter, count) - *n_listed;
    const uint32_t start = count ? claim_places(own, count) : 0;
    qw_sync_block();
    const uint32_t n_queued = *counter - *n_listed;
    *n_listed += n_queued;
    EACH_ROW if (is_listed(own, counters[k]))
        own->queue[ROUTE_AT(counters[k])->first_place + places[k]] =
        (counters[k] << 16) + threadIdx.x * QUAD + offset_of(own, k);
    if (count) route->entry = start - route->first_place;
    qw_sync_block();
    int32_t *rows = qw_global(own->tree->rows);
    QW_FOR_EACH_IN_BLOCK(i, (int32_t)n_queued) {
        const uint32_t queued = own->queue[i];
        rows[ROUTE_AT(queued >> 16)->entry + (uint32_t)i] =
            (int32_t)(first - threadIdx.x * QUAD + (queued & 0xFFFF));
    }
}

#endif
