/* A stable radix sort, eight bits a pass, and a prefix sum. No block waits for another. */
#include "backend/cuda/kernels/device.cuh"

#include "backend/cuda/steps.h"

enum { N_WARPS = QW_SORT_THREADS / QW_WARP, WARP_ITEMS = QW_WARP * QW_SORT_DEPTH };

typedef struct part {
    int64_t segment;
    int64_t first; /* among all segments' items */
    int64_t end;
    int64_t own_count; /* where `counts` has this part's entry for the thread's digit */
} part;

QW_INLINE part part_of_block(const qw_sort_args *args) {
    const int64_t segment = blockIdx.x / (uint32_t)args->n_parts;
    const int64_t number = blockIdx.x % (uint32_t)args->n_parts;
    const int64_t start = segment * args->n_items;
    const part own = {segment, start + number * args->part_items,
                      start + QW_MIN(args->n_items, (number + 1) * args->part_items),
                      (segment * QW_SORT_DIGITS + threadIdx.x) * args->n_parts + number};
    return own;
}

QW_INLINE uint32_t digit_of(const qw_sort_args *args, uint64_t key) {
    return (uint32_t)(key >> args->shift) % QW_SORT_DIGITS;
}

/* The sum of the values of the block's earlier threads; `*total` gets that of all. */
QW_INLINE int64_t scan_block(int64_t value, int64_t *of_warps, int64_t *total) {
    const int64_t through = qw_warp_scan64(value);
    if (qw_lane() == QW_WARP - 1) of_warps[qw_warp()] = through;
    qw_sync_block();
    int64_t before = through - value;
    *total = 0;
    QW_UNROLL
    for (int32_t warp = 0; warp < N_WARPS; warp++) {
        if (warp < qw_warp()) before += of_warps[warp];
        *total += of_warps[warp];
    }
    qw_sync_block();
    return before;
}

/* Counts each part's digits.
 * Mapping: block = part; thread = item.
 * Traffic: 8 B an item.
 * Shared:  a count for each digit. */
QW_KERNEL(qw_sort_count, qw_sort_args, QW_SORT_THREADS, 4) {
    QW_SHARED_ARRAY(uint32_t, counts, QW_SORT_DIGITS);
    const part own = part_of_block(&args);
    counts[threadIdx.x] = 0;
    qw_sync_block();
    for (int64_t first = own.first + threadIdx.x; first < own.end; first += QW_SORT_TILE) {
        uint64_t keys[QW_SORT_DEPTH];
        QW_UNROLL
        for (int64_t i = 0; i < QW_SORT_DEPTH; i++)
            keys[i] = args.keys[QW_MIN(first + i * QW_SORT_THREADS, own.end - 1)];
        QW_UNROLL
        for (int64_t i = 0; i < QW_SORT_DEPTH; i++)
            if (first + i * QW_SORT_THREADS < own.end)
                qw_atomic_add(&counts[digit_of(&args, keys[i])], 1U);
    }
    qw_sync_block();
    args.counts[own.own_count] = counts[threadIdx.x];
}

/* Sums each digit's counts along the parts.
 * Mapping: warp = one digit of one segment. */
QW_KERNEL(qw_sort_place, qw_sort_args, QW_SORT_THREADS, 0) {
    const int64_t line = qw_grid_thread() / QW_WARP;
    uint32_t *counts = args.counts + line * args.n_parts;
    int32_t total = 0;
    for (int32_t first = 0; first < args.n_parts; first += QW_WARP) {
        const int32_t at = first + qw_lane();
        const int32_t count = at < args.n_parts ? (int32_t)counts[at] : 0;
        const int32_t through = total + qw_warp_scan(count);
        if (at < args.n_parts) counts[at] = (uint32_t)(through - count);
        total = qw_shuffle(through, QW_WARP - 1);
    }
    if (qw_lane() == 0) args.totals[line] = (uint32_t)total;
}

typedef struct tile {
    uint64_t keys[QW_SORT_TILE];
    uint32_t values[QW_SORT_TILE];
    uint16_t places[N_WARPS][QW_SORT_DIGITS]; /* counts at first */
    uint32_t offsets[QW_SORT_DIGITS];         /* from a place in the tile to one in the segment */
    int64_t of_warps[N_WARPS];
} tile;

/* The lanes with the same digit. Eight ballots take less time than one match.any instruction on
 * many values. */
QW_INLINE uint32_t lanes_alike(uint32_t digit) {
    uint32_t alike = 0xFFFFFFFFU;
    QW_UNROLL
    for (uint32_t bit = 1; bit < QW_SORT_DIGITS; bit *= 2) {
        const uint32_t set = qw_ballot(digit & bit);
        alike &= digit & bit ? set : ~set;
    }
    return alike;
}

/* How many of the warp's earlier items have this digit. */
QW_INLINE uint32_t order_in_warp(uint16_t *counts, uint32_t digit) {
    const uint32_t alike = lanes_alike(digit);
    const uint32_t order = counts[digit] + (uint32_t)qw_popcount(alike & qw_lanes_below());
    qw_sync_warp();
    if (alike >> qw_lane() == 1) counts[digit] = (uint16_t)(order + 1);
    qw_sync_warp();
    return order;
}

/* Turns the warps' counts of the thread's digit into places. `next` is where that digit's items go
 * in the segment; returns where the next tile's will. */
QW_INLINE uint32_t place_digit(tile *staged, uint32_t next) {
    uint32_t count = 0;
    QW_UNROLL
    for (int32_t warp = 0; warp < N_WARPS; warp++) count += staged->places[warp][threadIdx.x];
    int64_t total = 0;
    uint32_t place = (uint32_t)scan_block(count, staged->of_warps, &total);
    staged->offsets[threadIdx.x] = next - place;
    QW_UNROLL
    for (int32_t warp = 0; warp < N_WARPS; warp++) {
        const uint32_t of_warp = staged->places[warp][threadIdx.x];
        staged->places[warp][threadIdx.x] = (uint16_t)place;
        place += of_warp;
    }
    return next + count;
}

/* Sorts a tile into shared memory. A short one is padded with keys that stay at its end. */
QW_INLINE uint32_t stage_tile(const qw_sort_args *args, tile *staged, int64_t first, int32_t count,
                              uint32_t next) {
    const int32_t start = qw_warp() * WARP_ITEMS + qw_lane();
    uint16_t *places = staged->places[qw_warp()];
    uint64_t keys[QW_SORT_DEPTH];
    uint32_t values[QW_SORT_DEPTH];
    uint32_t orders[QW_SORT_DEPTH];
    QW_UNROLL
    for (int32_t i = 0; i < QW_SORT_DEPTH; i++) {
        const int32_t at = start + i * QW_WARP;
        keys[i] = at < count ? args->keys[first + at] : ~(uint64_t)0;
        values[i] = at < count && args->values ? args->values[first + at] : 0;
    }
    for (int32_t digit = qw_lane(); digit < QW_SORT_DIGITS; digit += QW_WARP) places[digit] = 0;
    qw_sync_warp();
    QW_UNROLL
    for (int32_t i = 0; i < QW_SORT_DEPTH; i++) {
        const bool is_padding = qw_warp() * WARP_ITEMS + i * QW_WARP >= count;
        orders[i] = is_padding ? 0 : order_in_warp(places, digit_of(args, keys[i]));
    }
    qw_sync_block();
    next = place_digit(staged, next);
    qw_sync_block();
    QW_UNROLL
    for (int32_t i = 0; i < QW_SORT_DEPTH; i++) {
        if (start + i * QW_WARP >= count) continue;
        const uint32_t place = places[digit_of(args, keys[i])] + orders[i];
        staged->keys[place] = keys[i];
        staged->values[place] = values[i];
    }
    qw_sync_block();
    return next;
}

/* Moves the items to their places, through shared memory so that writes come in runs.
 * Mapping: block = part, a tile at a time; warp = 384 consecutive items; thread = digit.
 * Traffic: 12 B in and 12 B out an item.
 * Shared:  41 KB.
 * Needs:   qw_sort_place() done. */
QW_KERNEL(qw_sort_scatter, qw_sort_args, QW_SORT_THREADS, 3) {
    QW_SHARED(tile, staged);
    const part own = part_of_block(&args);
    const int64_t start = own.segment * args.n_items;
    int64_t total = 0;
    const uint32_t of_digit = args.totals[own.segment * QW_SORT_DIGITS + threadIdx.x];
    uint32_t next =
        (uint32_t)scan_block(of_digit, staged.of_warps, &total) + args.counts[own.own_count];
    for (int64_t first = own.first; first < own.end; first += QW_SORT_TILE) {
        const int32_t count = (int32_t)QW_MIN(own.end - first, QW_SORT_TILE);
        next = stage_tile(&args, &staged, first, count, next);
        QW_UNROLL
        for (int32_t i = 0; i < QW_SORT_DEPTH; i++) {
            const int32_t at = i * QW_SORT_THREADS + (int32_t)threadIdx.x;
            if (at >= count) continue;
            const uint64_t key = staged.keys[at];
            const uint32_t place = staged.offsets[digit_of(&args, key)] + (uint32_t)at;
            args.sorted_keys[start + place] = key;
            if (args.values) args.sorted_values[start + place] = staged.values[at];
        }
    }
}

/* Sums each part.
 * Mapping: block = part; thread = value.
 * Traffic: 8 B a value. */
QW_KERNEL(qw_scan_total, qw_scan_args, QW_SCAN_THREADS, 0) {
    QW_SHARED_ARRAY(int64_t, of_warps, N_WARPS);
    const int64_t end = QW_MIN(args.count, (blockIdx.x + 1) * args.part_items);
    int64_t own = 0;
    for (int64_t at = blockIdx.x * args.part_items + threadIdx.x; at < end; at += QW_SCAN_THREADS)
        own += args.values[at];
    int64_t total = 0;
    scan_block(own, of_warps, &total);
    if (threadIdx.x == 0) args.totals[blockIdx.x] = total;
}

/* Replaces each value with the sum of those before it.
 * Mapping: block = part, a tile at a time; warp = 256 consecutive values.
 * Traffic: 8 B in and 8 B out a value.
 * Needs:   qw_scan_total() done, if there are several parts. */
QW_KERNEL(qw_scan_finish, qw_scan_args, QW_SCAN_THREADS, 4) {
    QW_SHARED_ARRAY(int64_t, of_warps, N_WARPS);
    int64_t own = 0;
    QW_FOR_EACH_IN_BLOCK(earlier, (int32_t)blockIdx.x) own += args.totals[earlier];
    int64_t before_tile = 0;
    scan_block(own, of_warps, &before_tile);
    const int64_t end = QW_MIN(args.count, (blockIdx.x + 1) * args.part_items);
    for (int64_t first = blockIdx.x * args.part_items; first < end; first += QW_SCAN_TILE) {
        const int64_t start = first + (int64_t)qw_warp() * QW_WARP * QW_SCAN_DEPTH + qw_lane();
        int64_t sums[QW_SCAN_DEPTH];
        QW_UNROLL
        for (int64_t i = 0; i < QW_SCAN_DEPTH; i++)
            sums[i] = start + i * QW_WARP < end ? args.values[start + i * QW_WARP] : 0;
        int64_t of_warp = 0;
        QW_UNROLL
        for (int32_t i = 0; i < QW_SCAN_DEPTH; i++) {
            const int64_t through = of_warp + qw_warp_scan64(sums[i]);
            sums[i] = through - sums[i];
            of_warp = qw_shuffle(through, QW_WARP - 1);
        }
        int64_t of_tile = 0;
        const int64_t before_warp =
            before_tile + scan_block(qw_lane() == QW_WARP - 1 ? of_warp : 0, of_warps, &of_tile);
        QW_UNROLL
        for (int64_t i = 0; i < QW_SCAN_DEPTH; i++)
            if (start + i * QW_WARP < end) args.values[start + i * QW_WARP] = before_warp + sums[i];
        before_tile += of_tile;
    }
}
