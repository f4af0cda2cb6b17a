/* Prediction on the CPU. A thread takes a block of rows and turns them into keys. It then passes
 * the whole block through one tree after another, so that a tree is fetched once for hundreds of
 * rows. A lone row walks eight trees at a time instead. */
#include "backend/cpu/predict.h"

#include <stdatomic.h>

#include "backend/cpu/backend.h"
#include "base/memory.h"

enum {
    CACHE_LINE = 64,
    BLOCK_BYTES = 256 << 10,   /* of a thread's keys and working memory, to stay in its L2 cache */
    EXPLAINED_BYTES = 4 << 20, /* the same where a tree uses little of it, and rows share work */
    FEWEST_FOR_LANES = 6,      /* rows */
    STEPS_PER_BATCH = 100 << 20, /* for each thread */
};

typedef struct job {
    const qw_packed_model *model;
    const qw_predict_batch *batch;
    int32_t block_rows;
    int32_t lanes;
    uint8_t *memory; /* for each thread: keys, working memory, entries; last, if it has begun */
    size_t keys_bytes;
    size_t room_bytes;
    size_t thread_bytes;
} job;

/* ---- Keys ----------------------------------------------------------------------------------- */

static void note_fraction(const qw_key_block *block, int32_t row, int32_t column) {
    const uint64_t mark = qw_fraction_mark(block->first + row, column);
    for (uint64_t seen = *block->batch->fraction; seen < mark;)
        if (atomic_compare_exchange_weak(block->batch->fraction, &seen, mark)) break;
}

static void set_column(const qw_key_block *block, int32_t row, int32_t column, double value) {
    const qw_packed_model *model = block->model;
    uint64_t *keys = (uint64_t *)qw_block_keys(block, row).first;
    for (int64_t i = model->first_slots[column]; i < model->first_slots[column + 1]; i++) {
        const qw_slot slot = model->forest.slots[i];
        keys[i * block->lanes] = qw_slot_key(slot, value, 0);
        if (slot.kind == QW_SLOT_CATEGORY && qw_is_fraction(value))
            note_fraction(block, row, column);
    }
}

static void zero_keys(const qw_key_block *block, int32_t n_rows) {
    const qw_forest *forest = &block->model->forest;
    const int64_t n_keys = (int64_t)forest->n_slots * block->lanes;
    for (int64_t slot = 0; slot < forest->n_slots; slot++) {
        const uint64_t key = qw_slot_key(forest->slots[slot], 0, 0);
        for (int32_t lane = 0; lane < block->lanes; lane++)
            block->keys[slot * block->lanes + lane] = key;
    }
    for (int64_t group = 1; group < n_rows / block->lanes; group++)
        memcpy(block->keys + group * n_keys, block->keys, (size_t)n_keys * sizeof *block->keys);
}

/* `values` is padded to whole groups. */
QW_SPECIALISED void set_groups(const qw_key_block *block, int32_t column, const double *values) {
    const qw_packed_model *model = block->model;
    const int64_t n_slots = model->forest.n_slots;
    for (int64_t i = model->first_slots[column]; i < model->first_slots[column + 1]; i++) {
        const qw_slot slot = model->forest.slots[i];
        for (int64_t row = 0; row < block->n_rows; row += QW_LANES) {
            uint64_t *restrict keys = block->keys + row * n_slots + i * QW_LANES;
#pragma GCC unroll 1
            for (int32_t lane = 0; lane < QW_LANES; lane++)
                keys[lane] = qw_slot_key(slot, values[row + lane], 0);
        }
        for (int32_t row = 0; slot.kind == QW_SLOT_CATEGORY && row < block->n_rows; row++)
            if (qw_is_fraction(values[row])) note_fraction(block, row, column);
    }
}

static void set_groups_plain(const qw_key_block *block, int32_t column, const double *values) {
    set_groups(block, column, values);
}

QW_AVX2 static void set_groups_avx2(const qw_key_block *block, int32_t column,
                                    const double *values) {
    set_groups(block, column, values);
}

static void read_columns(const qw_key_block *block) {
    const qw_packed_model *model = block->model;
    const qw_source *source = block->batch->source;
    const qw_row_block rows = {block->batch->first_row + block->first, block->n_rows, NULL};
    const bool has_avx2 = block->lanes > 1 && qw_cpu_has_avx2();
    double values[QW_MAX_BLOCK_ROWS];
    for (int32_t row = block->n_rows; row % QW_LANES; row++) values[row] = 0;
    for (int32_t i = 0; i < model->n_inputs && model->columns[i] < source->n_columns; i++) {
        const int32_t column = model->columns[i];
        qw_source_column(source, column, rows, values, 1);
        if (block->lanes > 1)
            (has_avx2 ? set_groups_avx2 : set_groups_plain)(block, column, values);
        else
            for (int32_t row = 0; row < rows.count; row++)
                set_column(block, row, column, values[row]);
    }
}

/* Sparse rows only touch the keys of what they store, and put the zeros back afterwards. */
static void read_entries(const qw_key_block *block, qw_entry *entries, bool as_zeros) {
    const int64_t first = block->batch->first_row + block->first;
    for (int32_t row = 0; row < block->n_rows; row++) {
        const int32_t count = qw_source_entries(block->batch->source, first + row, entries);
        for (int32_t i = 0; i < count && entries[i].column < block->model->n_columns; i++)
            set_column(block, row, entries[i].column, as_zeros ? 0 : entries[i].value);
    }
}

/* ---- Walks ---------------------------------------------------------------------------------- */

/* Adds a numerical tree's output to each row's sum. Spare lanes walk with the keys of earlier rows.
 */
static void walk_in_lanes(const qw_key_block *block, qw_packed_tree tree, double *restrict sums) {
    const qw_forest forest = block->model->forest;
    for (int32_t row = 0; row < block->n_rows; row += QW_LANES) {
        const uint64_t *keys = block->keys + (int64_t)row * forest.n_slots;
        uint32_t at[QW_LANES];
        QW_EACH_LANE
        for (int32_t lane = 0; lane < QW_LANES; lane++) at[lane] = tree.root;
        for (uint32_t depth = (uint32_t)tree.depth, moved = 1; depth > 0 && moved; depth--) {
            moved = 0;
            QW_EACH_LANE
            for (int32_t lane = 0; lane < QW_LANES; lane++)
                moved |= qw_descend(&forest, (qw_row_keys){keys + lane, QW_LANES}, &at[lane], 0);
        }
        QW_EACH_LANE
        for (int32_t lane = 0; lane < QW_LANES; lane++) sums[row + lane] += forest.values[at[lane]];
    }
}

typedef struct member {
    uint32_t first_key;
    uint32_t row;
} member;

/* The rows that have reached a node. They lie in one of two lists, and are sorted into the other.
 */
typedef struct crowd {
    uint32_t at;
    uint16_t first; /* plus QW_MAX_BLOCK_ROWS in the second list */
    uint16_t count;
} crowd;

/* Returns how many go left. Those fill `to` from the front, and the others from the back. */
QW_SPECIALISED int32_t sort_rows(const qw_key_block *block, qw_packed_node node, const member *from,
                                 int32_t count, member *restrict to, int32_t mode) {
    const uint32_t *sets = block->model->forest.sets;
    const uint64_t *keys = block->keys;
    member *left = to;
    for (const member *end = from + count; from < end; from++) {
        const member next = *from;
        *left = next;
        left[end - from - 1] = next;
        left += !qw_goes_right(node, sets, (qw_row_keys){keys + next.first_key, QW_LANES}, mode);
    }
    return (int32_t)(left - to);
}

/* The same for any tree, node by node: in lanes, the branch on a node's kind would be a guess. */
static void walk_in_crowds(const qw_key_block *block, qw_packed_tree tree, double *restrict sums) {
    const qw_forest *forest = &block->model->forest;
    member lists[2 * QW_MAX_BLOCK_ROWS];
    crowd waiting[QW_MAX_BLOCK_ROWS + 1]; /* they are not empty and share no row */
    for (int32_t row = 0; row < block->n_rows; row++) {
        const uint64_t *keys = qw_block_keys(block, row).first;
        lists[row] = (member){(uint32_t)(keys - block->keys), (uint32_t)row};
    }
    waiting[0] = (crowd){tree.root, 0, (uint16_t)block->n_rows};
    for (int32_t n_waiting = 1; n_waiting > 0;) {
        const crowd here = waiting[--n_waiting];
        const qw_packed_node node = forest->nodes[here.at];
        const member *rows = lists + here.first;
        if (node.child == 0) {
            for (int32_t i = 0; i < here.count; i++) {
                const qw_row_keys keys = {block->keys + rows[i].first_key, QW_LANES};
                sums[rows[i].row] += qw_forest_leaf_output(forest, keys, here.at, QW_WALK_GENERAL);
            }
            continue;
        }
        const uint16_t first = here.first ^ QW_MAX_BLOCK_ROWS;
        const int32_t n_left =
            node.slot & QW_SET_NODE
                ? sort_rows(block, node, rows, here.count, lists + first, QW_WALK_ANY)
                : sort_rows(block, node, rows, here.count, lists + first, 0);
        waiting[n_waiting] = (crowd){here.at + node.child + 1, (uint16_t)(first + n_left),
                                     (uint16_t)(here.count - n_left)};
        n_waiting += n_left < here.count;
        waiting[n_waiting] = (crowd){here.at + node.child, first, (uint16_t)n_left};
        n_waiting += n_left > 0;
    }
}

static void predict_by_tree(const qw_key_block *block) {
    const qw_packed_model *model = block->model;
    const bool lists = model->scoring.lists_trees;
    const int32_t n_trees = model->n_trees;
    const int32_t n_sums = lists ? n_trees : model->forest.n_classes;
    double sums[QW_MAX_BLOCK_ROWS] = {0};
    for (int32_t k = 0; k < n_sums; k++) {
        for (int32_t row = 0; row < block->n_rows; row++)
            sums[row] = qw_first_score(&model->scoring, qw_block_offset(block, row, k));
        for (int64_t tree = k; tree < n_trees; tree += n_sums)
            (model->tree_modes[tree] ? walk_in_crowds
                                     : walk_in_lanes)(block, model->forest.trees[tree], sums);
        for (int32_t row = 0; row < block->n_rows; row++) qw_block_out(block, row)[k] = sums[row];
    }
    for (int32_t row = 0; row < block->n_rows && !lists; row++)
        qw_finish_scores(&model->scoring, qw_block_out(block, row));
}

/* In pairs, which compilers vectorise without being asked. */
static inline void add_vector(const double *restrict values, int64_t count, double *restrict sums) {
    for (int64_t k = 1; k < count; k += 2) {
        sums[k - 1] += values[k - 1];
        sums[k] += values[k];
    }
    if (count % 2) sums[count - 1] += values[count - 1];
}

/* A walk gives each row the place of its leaf's values. */
static void predict_by_shared_tree(const qw_key_block *block) {
    const qw_packed_model *model = block->model;
    const int64_t n_classes = model->forest.n_classes;
    const bool lists = model->scoring.lists_trees;
    for (int32_t row = 0; row < block->n_rows && !lists; row++)
        for (int32_t k = 0; k < n_classes; k++)
            qw_block_out(block, row)[k] =
                qw_first_score(&model->scoring, qw_block_offset(block, row, k));
    for (int64_t tree = 0; tree < model->n_trees; tree++) {
        double places[QW_MAX_BLOCK_ROWS] = {0};
        (model->tree_modes[tree] ? walk_in_crowds : walk_in_lanes)(block, model->forest.trees[tree],
                                                                   places);
        for (int32_t row = 0; row < block->n_rows; row++) {
            const double *values = model->forest.vectors + (int64_t)places[row];
            double *out = qw_block_out(block, row);
            if (lists)
                memcpy(out + tree * n_classes, values, (size_t)n_classes * sizeof *out);
            else
                add_vector(values, n_classes, out);
        }
    }
    for (int32_t row = 0; row < block->n_rows && !lists; row++)
        qw_finish_scores(&model->scoring, qw_block_out(block, row));
}

static void predict_by_row(const qw_key_block *block) {
    const qw_forest forest = block->model->forest;
    const qw_scoring *scoring = &block->model->scoring;
    for (int32_t row = 0; row < block->n_rows; row++) {
        const qw_row_keys keys = {qw_block_keys(block, row).first, 1};
        double *out = qw_block_out(block, row);
        for (int32_t k = 0; k < forest.n_classes && !scoring->lists_trees; k++)
            out[k] = qw_first_score(scoring, qw_block_offset(block, row, k));
        if (block->model->mode)
            qw_predict_row(&forest, scoring, keys, out, QW_WALK_ANY);
        else
            qw_predict_row(&forest, scoring, keys, out, 0);
    }
}

/* ---- Batches -------------------------------------------------------------------------------- */

static void run_block(void *context, int64_t task, int32_t thread) {
    const job *work = context;
    const qw_predict_batch *batch = work->batch;
    uint8_t *memory = work->memory + (size_t)thread * work->thread_bytes;
    qw_entry *entries = (qw_entry *)(memory + work->keys_bytes + work->room_bytes);
    bool *has_begun = (bool *)(memory + work->thread_bytes - 1);
    const int64_t first = task * work->block_rows;
    const int32_t n_rows = (int32_t)QW_MIN(batch->n_rows - first, work->block_rows);
    const qw_key_block block = {work->model, batch, first, n_rows, work->lanes, (uint64_t *)memory};

    if (!*has_begun) zero_keys(&block, work->block_rows);
    *has_begun = true;
    if (batch->source->is_sparse)
        read_entries(&block, entries, false);
    else
        read_columns(&block);
    if (batch->wants_keys)
        memcpy(qw_block_out(&block, 0), block.keys,
               (size_t)(n_rows * batch->width) * sizeof(double));
    else if (batch->patterns)
        qw_cpu_intervene(&block, (double *)(memory + work->keys_bytes));
    else if (qw_kind_explains(work->model->kind))
        qw_cpu_explain(&block, (double *)(memory + work->keys_bytes));
    else if (block.lanes == 1)
        predict_by_row(&block);
    else
        (work->model->forest.vectors ? predict_by_shared_tree : predict_by_tree)(&block);
    if (batch->source->is_sparse) read_entries(&block, entries, true);
}

static size_t room_for(const qw_packed_model *model, const qw_predict_batch *batch) {
    if (batch->wants_keys || !qw_kind_explains(model->kind)) return 0;
    return (size_t)(batch->patterns ? qw_cpu_interventional_room : qw_cpu_explain_room)(model) *
           sizeof(double);
}

/* Chooses the size of the blocks, and the memory that a thread needs for one. */
static job plan_job(const qw_packed_model *model, const qw_predict_batch *batch,
                    int32_t n_threads) {
    const bool explains = qw_kind_explains(model->kind) && !batch->patterns;
    const size_t keys_bytes = (size_t)model->forest.n_slots * sizeof(uint64_t);
    const size_t room_bytes = room_for(model, batch);
    const int64_t share = qw_divide_up(batch->n_rows, n_threads);
    const bool by_row =
        explains || (!batch->patterns && (model->scoring.stop_rounds || share < FEWEST_FOR_LANES));
    job work = {.model = model, .batch = batch, .lanes = by_row ? 1 : QW_LANES};

    const int64_t block_bytes = qw_kind_explains(model->kind) ? EXPLAINED_BYTES : BLOCK_BYTES;
    const int64_t n_fit = QW_MAX(block_bytes / (int64_t)(keys_bytes + room_bytes + 1), 1);
    const int64_t most = QW_MIN(n_fit, explains ? QW_MAX_EXPLAINED_ROWS : QW_MAX_BLOCK_ROWS);
    const int64_t even = qw_divide_up(share, qw_divide_up(share, most));
    work.block_rows = (int32_t)qw_divide_up(even, work.lanes) * work.lanes;
    work.keys_bytes = (size_t)work.block_rows * keys_bytes;
    work.room_bytes = (size_t)work.block_rows * room_bytes;
    const size_t n_entries = batch->source->is_sparse ? (size_t)batch->source->max_entries : 0;
    const size_t used = work.keys_bytes + work.room_bytes + n_entries * sizeof(qw_entry);
    work.thread_bytes = (used / CACHE_LINE + 1) * CACHE_LINE;
    return work;
}

static qw_status run(qw_backend *backend, const qw_loaded_model *loaded,
                     const qw_predict_batch *batch, qw_error *err) {
    const int32_t n_threads = qw_pool_size(backend->pool);
    job work = plan_job(loaded->model, batch, n_threads);
    QW_CHECK(qw_alloc_aligned(&work.memory, (size_t)n_threads, work.thread_bytes, err));
    for (size_t i = 1; i <= (size_t)n_threads; i++) work.memory[i * work.thread_bytes - 1] = false;
    qw_pool_run(backend->pool, qw_divide_up(batch->n_rows, work.block_rows), run_block, &work);
    qw_free(work.memory);
    return QW_OK;
}

static int64_t batch_rows(qw_backend *backend, const qw_packed_model *model,
                          const qw_predict_batch *batch) {
    const int64_t n_rows = STEPS_PER_BATCH / qw_predict_batch_row_steps(model, batch);
    return QW_MAX(n_rows, 1) * qw_pool_size(backend->pool);
}

/* The model is used as it is. */
static qw_status load(qw_backend *backend, qw_loaded_model *loaded, qw_error *err) {
    (void)backend, (void)loaded, (void)err;
    return QW_OK;
}

static void unload(qw_backend *backend, qw_loaded_model *loaded) {
    (void)backend, (void)loaded;
}

const qw_predict_ops qw_cpu_predict_ops = {load, unload, batch_rows, run};
