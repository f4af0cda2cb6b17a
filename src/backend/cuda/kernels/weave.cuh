/* The order in which blocks take a list of rows that they share.
 *
 * A list is roughly in the order of the rows, and memory is fetched in pieces that hold several
 * rows, often of different nodes. If every block is as far through the rows as it is through its
 * share of the wave, they all want those pieces at about the same time, and the cache serves them.
 * So a list is dealt out a strand at a time, in the order of the moments at which strands are due.
 *
 * Take shares of 3 strands, and a list of 7 that starts 1 strand into block A's share:
 *
 *     block               A  A  B  B  B  C  C
 *     position            0  1  2  3  4  5  6
 *     moment in its share 1  2  0  1  2  0  1
 *     strand that it gets 2  5  0  3  6  1  4
 *
 * At moment 0 the blocks read strands 0 and 1, at moment 1 strands 2 to 4, and then 5 and 6. */
#ifndef QW_KERNELS_WEAVE_CUH
#define QW_KERNELS_WEAVE_CUH

#include "backend/cuda/kernels/device.cuh"

enum { STRAND_ROWS = QW_WARP };

/* In strands. A list starts `start` into one share, and ends `end` into the `n_laps`-th after it.
 */
typedef struct weave {
    uint32_t n_strands;
    uint32_t share;
    uint32_t start;
    uint32_t n_laps;
    uint32_t end;
    uint32_t reciprocal; /* of the share, times 2^32 and rounded down */
} weave;

/* Shares are `share_rows` long, and one of them starts at the list's position `from`, which is
 * above -share_rows. A list shorter than a share stays as it is. */
QW_INLINE weave weave_of(int64_t n_rows, int64_t from, int64_t share_rows) {
    weave order = {0, 0, 0, 0, 0, 0};
    if (n_rows <= share_rows) return order;
    const uint32_t length = (uint32_t)share_rows;
    order.n_strands = (uint32_t)n_rows / STRAND_ROWS;
    order.share = length / STRAND_ROWS;
    order.start = (length - 1 - (uint32_t)(from + length - 1) % length) / STRAND_ROWS;
    order.n_laps = (order.start + order.n_strands) / order.share;
    order.end = (order.start + order.n_strands) % order.share;
    order.reciprocal = ~0U / order.share;
    return order;
}

/* Where a list's `position` really is. Every place is taken once. */
QW_INLINE uint32_t woven(const weave *order, uint32_t position) {
    const uint32_t strand = position / STRAND_ROWS;
    if (strand >= order->n_strands) return position;
    uint32_t lap = (uint32_t)((uint64_t)(order->start + strand) * order->reciprocal >> 32);
    uint32_t moment = order->start + strand - lap * order->share;
    if (moment >= order->share) lap++, moment -= order->share;
    const uint32_t n_earlier =
        order->n_laps * moment + QW_MIN(order->end, moment) - QW_MIN(order->start, moment);
    return (n_earlier + lap - (moment < order->start)) * STRAND_ROWS + position % STRAND_ROWS;
}

#endif
