/* Histograms: sharing a wave among blocks, whose sums are in cells.cuh; and the sparse store. */
#include "backend/cuda/kernels/cells.cuh"

/* The wave is laid out as a line, task after task and strip after strip, and cut into equal shares.
 * This is the length of one strip of a task. */
QW_INLINE int64_t span_of(const qw_histogram_args *args, int32_t task) {
    const int32_t known = QW_MIN(task, args->n_tasks - 1); /* so that neither load waits */
    const bool is_summed = (args->tasks[known].cells != NULL) & (task == known);
    return (args->counts[known] + QW_FLUSH_ROWS) * is_summed;
}

/* The block's share, measured from the start of the strip that it has come to. */
typedef struct share {
    int64_t from;
    int64_t to;
    int64_t length;
    int32_t task;
    int32_t strip;
} share;

/* For one warp. */
QW_INLINE share find_share(const qw_histogram_args *args) {
    int64_t total = 0;
    for (int32_t i = qw_lane(); i < args->n_tasks; i += QW_WARP) total += span_of(args, i);
    total = qw_warp_sum(total) * args->n_strips;
    const int64_t n_strands = qw_divide_up(total, (int64_t)gridDim.x * STRAND_ROWS);
    const int64_t length = QW_MAX(n_strands * STRAND_ROWS, QW_MIN_SHARE_ROWS);
    share own = {length * blockIdx.x, 0, length, 0, 0};
    for (int32_t n_before = QW_WARP; n_before == QW_WARP && own.task < args->n_tasks;) {
        const int64_t end = qw_warp_scan64(span_of(args, own.task + qw_lane())) * args->n_strips;
        n_before = qw_popcount(qw_ballot(end <= own.from));
        if (n_before > 0) own.from -= qw_shuffle(end, n_before - 1);
        own.task += n_before;
    }
    if (own.task < args->n_tasks) {
        own.strip = (int32_t)(own.from / span_of(args, own.task));
        own.from -= own.strip * span_of(args, own.task);
    }
    own.to = own.from + length;
    return own;
}

/* For one thread. A strip of a whole task goes to the block in whose share it starts. */
QW_INLINE void take_segment(const qw_histogram_args *args, share *own, segment *out) {
    out->totals = NULL;
    while (!out->totals && own->task < args->n_tasks && own->to > 0) {
        const qw_device_task task = args->tasks[own->task];
        const int64_t n_rows = args->counts[own->task];
        if (task.cells) {
            out->strip = args->strips[own->strip];
            out->strip.counts_rows |= task.counts_rows;
            out->rows = task.rows;
            out->tree = task.tree;
            out->first = (int32_t)QW_MIN(QW_MAX(own->from, 0), n_rows);
            out->end = (int32_t)(task.is_whole ? n_rows : QW_MIN(own->to, n_rows));
            out->shift = 0;
            out->order = weave_of(task.rows && !task.is_whole ? n_rows : 0, own->from, own->length);
            out->overwrites = out->first == 0 && out->end == n_rows;
            if (task.is_whole ? own->from <= 0 : out->first < out->end)
                out->totals = task.cells + out->strip.first_cell;
            own->from -= n_rows + QW_FLUSH_ROWS;
            own->to -= n_rows + QW_FLUSH_ROWS;
        }
        if (task.cells && ++own->strip < args->n_strips) continue;
        own->strip = 0;
        own->task++;
    }
    if (out->totals && !out->overwrites) count_rare(args, QW_RARE_SHARED);
}

QW_INLINE void next_segment(const qw_histogram_args *args, share *own, const segment *last,
                            segment *out) {
    if (!args->sums_halves || last->shift || last->strip.counts_rows) {
        take_segment(args, own, out);
        return;
    }
    *out = *last;
    out->shift = QW_LOW_HALF_BITS;
    out->overwrites = false;
}

/* Adds each listed row's gradients to its task's histogram.
 * Mapping: persistent blocks, each with an equal share of the wave; thread = row. The last thread,
 *          which has the fewest rows, looks up the next segment meanwhile.
 * Traffic: for each row and strip, 32 B of codes, 8 B of gradients and 4 B of index.
 * Shared:  qw_strip_shared_bytes() of the largest strip, and room to align them.
 * Order:   integer sums, so scheduling cannot change the result.
 * Needs:   histograms zeroed, but for whole tasks. */
QW_KERNEL(qw_build_histograms, qw_histogram_args, QW_HISTOGRAM_SM_THREADS, 1) {
    QW_SHARED_DYNAMIC(uint32_t, room);
    QW_SHARED_ARRAY(uint32_t, has_carry, QW_MAX_CODES);
    QW_SHARED_ARRAY(segment, segments, 2);
    QW_SHARED(share, own);
    uint32_t *cells = room + -qw_shared_address(room) % QW_CELLS_ALIGNMENT / sizeof *room;
    const bool is_guide = threadIdx.x == blockDim.x - 1;
    if (threadIdx.x >= blockDim.x - QW_WARP) {
        const share found = find_share(&args);
        if (is_guide) own = found;
        if (is_guide) take_segment(&args, &own, &segments[0]);
    }
    qw_sync_block();
    for (int32_t turn = 0; segments[turn].totals; turn ^= 1) {
        clear_cells(&segments[turn].strip, cells, has_carry);
        qw_sync_block();
        if (is_guide) next_segment(&args, &own, &segments[turn], &segments[turn ^ 1]);
        qw_sync_warp();
        add_segment(&args, &segments[turn], cells, has_carry);
        qw_sync_block();
        if (segments[turn].strip.is_paired)
            flush_pairs(&args, &segments[turn], cells, has_carry);
        else if (segments[turn].overwrites)
            store_cells(&args, &segments[turn], cells, has_carry);
        else
            flush(&args, &segments[turn], cells, has_carry);
        qw_sync_block();
    }
}

/* Adds the sparse store's cells, which are too many and too seldom hit for shared memory.
 * Mapping: blockIdx.y = task; 8 lanes = row.
 * Traffic: for each stored cell, 4 B in and two atomic additions.
 * Needs:   histograms zeroed. */
QW_KERNEL(qw_build_sparse_histograms, qw_sparse_histogram_args, QW_SPARSE_THREADS, 0) {
    const qw_device_task *task = &args.tasks[blockIdx.y];
    if (!task->cells) return;
    const qw_tree_gradients *tree = &args.trees[task->tree];
    QW_FOR_EACH(item, args.counts[blockIdx.y] * QW_SPARSE_ROW_LANES) {
        const int64_t index = item / QW_SPARSE_ROW_LANES;
        const int64_t row = task->rows ? task->rows[index] : index;
        const int64_t end = args.offsets[row + 1];
        qw_sum value = {0, 1};
        if (!args.counts_rows && !task->counts_rows)
            value = qw_gradient_scale(&tree->scales, tree->values[row]);
        /* Neighbouring lanes add a cell's two halves, which then travel as one sector. */
        for (int64_t i = args.offsets[row] + item % QW_SPARSE_ROW_LANES / 2; i < end;
             i += QW_SPARSE_ROW_LANES / 2) {
            qw_sum *cell = qw_global(task->cells) + args.first_cell + args.cells[i];
            qw_atomic_add(item & 1 ? &cell->h : &cell->g, item & 1 ? value.h : value.g);
        }
    }
}
