/* Prediction on a GPU: moves the model and the rows there, and chooses the kernels. */
#include "backend/predict.h"

#include "backend/cuda/backend.h"
#include "backend/cuda/kernels/predict.h"
#include "base/memory.h"

enum {
    MAX_BUFFERS = 20,
    FEWEST_WALK_THREADS = 128, /* below this, keys in shared memory leave an SM too few warps */
    PLAIN_THREADS = 256,
    GATHERED_ROWS = 256,
    MAX_BATCH_BYTES = 1 << 30,
};
/* In a batch. A stop of a traversal takes a few times as long as a node, and a batch of them about
 * a second where doubles are slow. That is too near a watchdog's limit. */
#define STEPS_PER_SM 2e8
enum { WATCHED_PARTS = 8 };

/* Device memory that is released together. */
typedef struct buffers {
    qw_backend *backend;
    void *items[MAX_BUFFERS];
    int32_t count;
} buffers;

typedef struct device_model {
    buffers memory;
    qw_explain_args args; /* with what the model fixes filled in */
} device_model;

/* `out` is the address of a pointer of any type. `host` may be NULL. */
static qw_status take(buffers *owner, void *out, const void *host, int64_t count, size_t size_bytes,
                      qw_error *err) {
    void **item = &owner->items[owner->count++];
    QW_CHECK(host ? qw_backend_duplicate(owner->backend, item, host, (size_t)count, size_bytes, err)
                  : qw_backend_alloc(owner->backend, item, (size_t)count, size_bytes, err));
    memcpy(out, (void *)item, sizeof *item);
    return QW_OK;
}

#define TAKE(owner, out, count, err) take(owner, (void *)(out), NULL, count, sizeof **(out), err)

/* Replaces a pointer to host memory, unless it is NULL, with one to a copy on the device. */
#define MOVE(owner, items, count, err) \
    (*(items) ? take(owner, (void *)(items), *(items), count, sizeof **(items), err) : QW_OK)

static void release(buffers *owner) {
    while (owner->count > 0) QW_DEVICE_FREE(owner->backend, owner->items[--owner->count]);
}

/* ---- Plans ---------------------------------------------------------------------------------- */

static qw_status move_forest(buffers *memory, const qw_packed_model *model, qw_forest *forest,
                             qw_error *err) {
    QW_CHECK(MOVE(memory, &forest->slots, forest->n_slots, err));
    QW_CHECK(MOVE(memory, &forest->trees, model->n_trees, err));
    QW_CHECK(MOVE(memory, &forest->sets, model->n_set_words, err));
    QW_CHECK(MOVE(memory, &forest->terms, model->n_terms, err));
    QW_CHECK(MOVE(memory, &forest->nodes, model->n_nodes, err));
    QW_CHECK(MOVE(memory, &forest->values, model->n_nodes, err));
    QW_CHECK(MOVE(memory, &forest->linear, model->n_nodes, err));
    QW_CHECK(MOVE(memory, &forest->vectors, model->n_vector_values, err));
    qw_narrow_node *narrow = NULL;
    QW_CHECK(qw_narrow_nodes(model, &narrow, err));
    forest->narrow_nodes = narrow;
    const qw_status status = MOVE(memory, &forest->narrow_nodes, model->n_nodes, err);
    qw_free(narrow);
    return status;
}

static qw_status load(qw_backend *backend, qw_loaded_model *loaded, qw_error *err) {
    const qw_packed_model *model = loaded->model;
    device_model *device = NULL;
    QW_CHECK(QW_CALLOC(&device, 1, err));
    loaded->on_device = device;
    buffers *memory = &device->memory;
    qw_explain_args *args = &device->args;
    memory->backend = backend;
    *args = (qw_explain_args){
        .common = {.forest = model->forest,
                   .scoring = model->scoring,
                   .first_slots = model->first_slots,
                   .n_model_columns = model->n_columns},
        .paths = model->paths,
        .columns = model->columns,
        .n_inputs = model->n_inputs,
        .n_values = (int32_t)qw_explain_values(model),
        .has_pairs = model->kind == QW_PREDICT_INTERACTION,
    };
    QW_CHECK(move_forest(memory, model, &args->common.forest, err));
    QW_CHECK(MOVE(memory, &args->common.first_slots, (int64_t)model->n_columns + 1, err));
    QW_CHECK(MOVE(memory, &args->columns, model->n_inputs, err));
    QW_CHECK(MOVE(memory, &args->paths.paths, model->n_trees, err));
    QW_CHECK(MOVE(memory, &args->paths.stops, model->n_stops, err));
    QW_CHECK(MOVE(memory, &args->paths.points, model->n_points, err));
    QW_CHECK(MOVE(memory, &args->paths.partners, model->n_partners, err));
    QW_CHECK(MOVE(memory, &args->paths.pairs, model->paths.n_pairs, err));
    QW_CHECK(MOVE(memory, &args->paths.over_binomials, model->n_binomials, err));
    return MOVE(memory, &args->paths.expected, model->forest.n_classes, err);
}

static void unload(qw_backend *backend, qw_loaded_model *loaded) {
    (void)backend;
    device_model *device = loaded->on_device;
    if (device) release(&device->memory);
    qw_free(device);
    loaded->on_device = NULL;
}

/* ---- Kernels -------------------------------------------------------------------------------- */

typedef struct job {
    qw_backend *backend;
    const qw_packed_model *model;
    const qw_predict_batch *batch;
    qw_explain_args args; /* for the whole batch */
} job;

static int64_t memory_budget(qw_backend *backend) {
    const size_t free_bytes = backend->memory->free_bytes(backend);
    return (int64_t)QW_MIN(free_bytes / 2, (size_t)MAX_BATCH_BYTES);
}

/* How many rows' keys a block can hold, leaving some of the SM's memory to cache the trees. */
static int32_t rows_in_shared(const qw_backend *backend, int32_t n_slots, bool is_narrow) {
    const qw_cuda_limits *limits = qw_cuda_limits_of(backend);
    const int64_t room =
        QW_MIN(limits->shared_bytes_per_block, limits->shared_bytes_per_sm / 4 * 3);
    const int64_t n_rows = room / ((int64_t)QW_MAX(n_slots, 1) * (is_narrow ? 4 : 8));
    return (int32_t)QW_MIN(n_rows / QW_KEY_TILE * QW_KEY_TILE, QW_MAX_WALK_THREADS);
}

/* A thread for each row, in blocks of a size that gives every SM as many. */
static qw_grid walk_grid(const qw_backend *backend, int64_t n_rows, int32_t most_threads) {
    const int64_t per_sm = qw_divide_up(n_rows, qw_cuda_limits_of(backend)->n_sms);
    const int64_t per_block = qw_divide_up(per_sm, qw_divide_up(per_sm, most_threads));
    const int32_t n_threads = (int32_t)qw_divide_up(per_block, QW_KEY_TILE) * QW_KEY_TILE;
    return (qw_grid){.n_blocks = qw_divide_up(n_rows, n_threads), .n_threads = n_threads};
}

static qw_status store_keys(buffers *memory, qw_predict_args *args, qw_error *err) {
    qw_backend *backend = memory->backend;
    const int64_t n_rows = args->rows.n_rows;
    const int64_t n_keys = qw_divide_up(n_rows, QW_KEY_TILE) * QW_KEY_TILE * args->forest.n_slots;
    QW_CHECK(TAKE(memory, &args->keys, n_keys, err));
    if (args->rows.csr.offsets) {
        QW_CHECK(QW_DEVICE_ZERO(backend, args->keys, n_keys, err));
        QW_CHECK(QW_LAUNCH(backend, QW_KERNEL_OF(predict, qw_predict_scatter),
                           qw_cuda_grid(backend, n_rows, PLAIN_THREADS), args, err));
    }
    return QW_LAUNCH(backend, QW_KERNEL_OF(predict, qw_predict_keys),
                     qw_cuda_grid(backend, n_keys, PLAIN_THREADS), args, err);
}

static qw_status walk(const job *work, buffers *memory, qw_predict_args *args, qw_error *err) {
    const qw_kernel kernels[] = {
        [0] = QW_KERNEL_OF(predict, qw_predict_wide),
        [QW_WALK_NARROW] = QW_KERNEL_OF(predict, qw_predict_narrow),
        [QW_WALK_GENERAL] = QW_KERNEL_OF(predict, qw_predict_wide_general),
        [QW_WALK_NARROW | QW_WALK_GENERAL] = QW_KERNEL_OF(predict, qw_predict_narrow_general),
        [QW_WALK_ANY] = QW_KERNEL_OF(predict, qw_predict_any),
    };
    qw_backend *backend = work->backend;
    const int32_t n_slots = args->forest.n_slots;
    const bool is_narrow = args->forest.narrow_nodes && qw_type_is_narrow(args->rows.matrix.dtype);
    const int32_t n_fit = rows_in_shared(backend, n_slots, is_narrow);
    if (args->rows.csr.offsets || n_fit < FEWEST_WALK_THREADS) {
        QW_CHECK(store_keys(memory, args, err));
        return QW_LAUNCH(backend, QW_KERNEL_OF(predict, qw_predict_stored),
                         walk_grid(backend, args->rows.n_rows, PLAIN_THREADS), args, err);
    }
    qw_grid grid = walk_grid(backend, args->rows.n_rows, n_fit);
    grid.shared_bytes = (size_t)grid.n_threads * (size_t)n_slots * (is_narrow ? 4 : 8);
    return QW_LAUNCH(backend, kernels[work->model->mode | is_narrow * QW_WALK_NARROW], grid, args,
                     err);
}

/* For one row and class. */
static int64_t explain_bytes(const qw_packed_model *model) {
    const int64_t n_levels = model->paths.n_levels;
    const int64_t n_each = qw_explain_frame(model) + model->paths.n_mask_words;
    return (n_levels * n_each + qw_explain_values(model)) * (int64_t)sizeof(double) + n_levels;
}

/* The rounds are dealt into as many parts as it takes to fill the card. */
static qw_status deal_rounds(const job *work, qw_kernel kernel, qw_explain_args *args,
                             qw_grid *grid, qw_error *err) {
    const int32_t n_classes = args->common.forest.n_classes;
    const qw_patterns *patterns = work->batch->patterns;
    const int64_t n_rounds =
        patterns ? qw_divide_up(patterns->end_tree - patterns->first_tree, n_classes)
                 : args->common.forest.n_rounds;
    int64_t n_wanted = 0;
    *grid = (qw_grid){.n_threads = QW_EXPLAIN_THREADS};
    QW_CHECK(qw_cuda_resident_blocks(work->backend, kernel, *grid, &n_wanted, err));
    const int64_t n_fit =
        memory_budget(work->backend) / explain_bytes(work->model) / grid->n_threads;
    args->n_row_blocks = qw_divide_up(args->common.rows.n_rows, grid->n_threads);
    const int64_t n_parts = QW_MIN(n_wanted, n_fit) / (args->n_row_blocks * n_classes);
    args->n_parts = (int32_t)QW_MAX(QW_MIN(n_parts, n_rounds), 1);
    grid->n_blocks = args->n_row_blocks * n_classes * args->n_parts;
    return QW_OK;
}

static qw_status take_explain_room(const job *work, buffers *memory, int64_t n_threads,
                                   qw_explain_args *args, qw_error *err) {
    qw_backend *backend = work->backend;
    const int64_t n_levels = n_threads * args->paths.n_levels;
    QW_CHECK(TAKE(memory, &args->frames, n_levels * qw_explain_frame(work->model), err));
    QW_CHECK(TAKE(memory, &args->standings, n_levels, err));
    QW_CHECK(TAKE(memory, &args->values, n_threads * args->n_values, err));
    QW_CHECK(QW_DEVICE_ZERO(backend, args->values, n_threads * args->n_values, err));
    if (!work->batch->patterns) return QW_OK;
    QW_CHECK(TAKE(memory, &args->masks, n_levels * args->paths.n_mask_words, err));
    QW_CHECK(QW_DEVICE_ZERO(backend, args->masks, n_levels * args->paths.n_mask_words, err));
    return QW_DEVICE_ZERO(backend, args->frames, n_levels, err);
}

static qw_kernel explaining_kernel(qw_predict_kind kind) {
    if (kind == QW_PREDICT_INTERACTION) return QW_KERNEL_OF(explain, qw_explain_pairs);
    if (kind == QW_PREDICT_INTERVENTIONAL) return QW_KERNEL_OF(explain, qw_explain_patterns);
    return QW_KERNEL_OF(explain, qw_explain_paths);
}

static qw_status explain(const job *work, buffers *memory, qw_explain_args *args, qw_error *err) {
    qw_backend *backend = work->backend;
    const qw_kernel kernel = explaining_kernel(work->model->kind);
    const int64_t n_rows = args->common.rows.n_rows;
    const int64_t n_lines = n_rows * args->common.forest.n_classes;
    qw_grid grid;
    QW_CHECK(store_keys(memory, &args->common, err));
    if (work->batch->wants_keys)
        return QW_LAUNCH(backend, QW_KERNEL_OF(explain, qw_explain_keys),
                         qw_cuda_grid(backend, n_rows * args->common.width, PLAIN_THREADS),
                         &args->common, err);
    QW_CHECK(deal_rounds(work, kernel, args, &grid, err));
    if (work->batch->is_compact) args->columns = NULL;
    QW_CHECK(take_explain_room(work, memory, grid.n_blocks * grid.n_threads, args, err));
    if (!args->adds)
        QW_CHECK(QW_DEVICE_ZERO(backend, args->common.out, n_rows * args->common.width, err));
    QW_CHECK(QW_LAUNCH(backend, kernel, grid, args, err));
    QW_CHECK(QW_LAUNCH(backend, QW_KERNEL_OF(explain, qw_explain_collect),
                       qw_cuda_grid(backend, n_lines * (args->n_values + 1), PLAIN_THREADS), args,
                       err));
    if (args->paths.n_pairs == 0) return QW_OK;
    return QW_LAUNCH(backend, QW_KERNEL_OF(explain, qw_explain_diagonals),
                     qw_cuda_grid(backend, n_lines * args->n_inputs, PLAIN_THREADS), args, err);
}

static qw_status launch(const job *work, qw_explain_args args, qw_error *err) {
    buffers memory = {.backend = work->backend};
    const qw_status status = qw_kind_explains(work->model->kind)
                                 ? explain(work, &memory, &args, err)
                                 : walk(work, &memory, &args.common, err);
    release(&memory);
    return status;
}

/* ---- Rows ----------------------------------------------------------------------------------- */

static const void *skip(const void *items, int64_t count, int64_t size_bytes) {
    return (const uint8_t *)items + count * size_bytes;
}

static int64_t index_bytes(bool is_wide) {
    return is_wide ? 8 : 4;
}

static void copy_rows(void *context, void *to, int64_t first, int64_t count, int32_t thread) {
    const qw_predict_batch *batch = ((const job *)context)->batch;
    const qw_matrix *matrix = &batch->source->matrix;
    (void)thread;
    memcpy(to, skip(matrix->values, batch->first_row + first, matrix->row_stride_bytes),
           (size_t)(count * matrix->row_stride_bytes));
}

static void gather_inputs(void *context, void *to, int64_t first, int64_t count, int32_t thread) {
    const job *work = context;
    const qw_packed_model *model = work->model;
    const qw_source *source = work->batch->source;
    double values[GATHERED_ROWS];
    (void)thread;
    for (int64_t done = 0; done < count; done += GATHERED_ROWS) {
        const qw_row_block rows = {work->batch->first_row + first + done,
                                   (int32_t)QW_MIN(count - done, GATHERED_ROWS), NULL};
        for (int32_t i = 0; i < model->n_inputs && model->columns[i] < source->n_columns; i++) {
            const int64_t at = done * model->n_inputs + i;
            if (!source->is_narrow) {
                qw_source_column(source, model->columns[i], rows, (double *)to + at,
                                 model->n_inputs);
                continue;
            }
            qw_source_column(source, model->columns[i], rows, values, 1);
            for (int64_t row = 0; row < rows.count; row++)
                ((float *)to)[at + row * model->n_inputs] = (float)values[row];
        }
    }
}

static qw_status consume(void *context, const void *chunk, int64_t first, int64_t count,
                         qw_error *err) {
    const job *work = context;
    qw_explain_args args = work->args;
    qw_device_rows *rows = &args.common.rows;
    rows->matrix.values = chunk;
    rows->n_rows = count;
    rows->first_in_batch = first;
    if (rows->offsets)
        rows->offsets = skip(rows->offsets, first * work->model->forest.n_classes,
                             qw_type_size(rows->offsets_dtype));
    args.common.out += first * args.common.width;
    return launch(work, args, err);
}

/* Packed rows go as they are, unless few of their columns are used; all others go compacted. */
static qw_status feed_dense(job *work, qw_error *err) {
    const qw_source *source = work->batch->source;
    const int32_t dtype = source->is_narrow ? QW_TYPE_FLOAT32 : QW_TYPE_FLOAT64;
    const int64_t compact_bytes = (int64_t)QW_MAX(work->model->n_inputs, 1) * qw_type_size(dtype);
    const int64_t size_bytes = qw_type_size(source->matrix.dtype);
    const int64_t row_bytes = source->n_columns * size_bytes;
    const bool as_they_are = source->matrix.values && row_bytes > 0 &&
                             row_bytes <= 2 * compact_bytes &&
                             source->matrix.column_stride_bytes == size_bytes &&
                             source->matrix.row_stride_bytes == row_bytes;
    qw_device_rows *rows = &work->args.common.rows;
    rows->is_compact = !as_they_are;
    rows->matrix =
        as_they_are ? source->matrix : (qw_matrix){NULL, compact_bytes, qw_type_size(dtype), dtype};
    const qw_feed feed = {
        .n_items = work->batch->n_rows,
        .item_bytes = (size_t)rows->matrix.row_stride_bytes,
        .gather = as_they_are ? copy_rows : gather_inputs,
        .consume = consume,
        .context = work,
        .is_copy = as_they_are,
    };
    return qw_cuda_feed(work->backend, &feed, err);
}

static qw_status place_csr(job *work, buffers *memory, qw_error *err) {
    const qw_predict_batch *batch = work->batch;
    const qw_csr *from = &batch->source->csr;
    qw_device_rows *rows = &work->args.common.rows;
    const int64_t offset_bytes = index_bytes(from->has_wide_offsets);
    rows->csr = *from;
    rows->csr.offsets =
        skip(from->offsets, batch->first_row - batch->source->first_row, offset_bytes);
    if (batch->source->place.on_gpu) return QW_OK;

    const int64_t first = qw_csr_start(from, batch->first_row);
    const int64_t count = qw_csr_start(from, batch->first_row + batch->n_rows) - first;
    const int64_t column_bytes = index_bytes(from->has_wide_indices);
    const int64_t value_bytes = qw_type_size(from->dtype);
    rows->first_entry = first;
    QW_CHECK(take(memory, (void *)&rows->csr.offsets, rows->csr.offsets, batch->n_rows + 1,
                  (size_t)offset_bytes, err));
    if (count == 0) return QW_OK;
    QW_CHECK(take(memory, (void *)&rows->csr.indices, skip(from->indices, first, column_bytes),
                  count, (size_t)column_bytes, err));
    return take(memory, (void *)&rows->csr.values, skip(from->values, first, value_bytes), count,
                (size_t)value_bytes, err);
}

static qw_status place_offsets(job *work, buffers *memory, qw_error *err) {
    const qw_array *offsets = work->batch->offsets;
    qw_device_rows *rows = &work->args.common.rows;
    const int64_t row_bytes = (int64_t)work->model->forest.n_classes * qw_type_size(offsets->dtype);
    rows->offsets = skip(offsets->data, work->batch->first_row, row_bytes);
    rows->offsets_dtype = offsets->dtype;
    if (offsets->place.on_gpu) return QW_OK;
    return take(memory, (void *)&rows->offsets, rows->offsets, rows->n_rows, (size_t)row_bytes,
                err);
}

static qw_status place_patterns(job *work, buffers *memory, qw_error *err) {
    const qw_predict_batch *batch = work->batch;
    qw_patterns *patterns = &work->args.patterns;
    *patterns = *batch->patterns;
    QW_CHECK(MOVE(memory, &patterns->runs, patterns->n_runs, err));
    QW_CHECK(MOVE(memory, &patterns->items, patterns->n_items, err));
    QW_CHECK(
        MOVE(memory, &patterns->masks, patterns->n_items * work->model->paths.n_mask_words, err));
    QW_CHECK(MOVE(memory, &patterns->expected, work->model->forest.n_classes, err));
    work->args.paths.expected = patterns->expected;
    work->args.adds = batch->adds;
    if (!batch->adds || batch->out_on_gpu) return QW_OK;
    return QW_UPLOAD(work->backend, work->args.common.out, batch->out, batch->n_rows * batch->width,
                     err);
}

static qw_status queue_batch(job *work, buffers *memory, qw_error *err) {
    const qw_predict_batch *batch = work->batch;
    const qw_source *source = batch->source;
    qw_predict_args *args = &work->args.common;
    args->rows = (qw_device_rows){.n_rows = batch->n_rows, .n_columns = source->n_columns};
    args->width = batch->width;
    args->out = batch->out;
    if (!batch->out_on_gpu) QW_CHECK(TAKE(memory, &args->out, batch->n_rows * batch->width, err));
    if (work->model->has_categories) {
        QW_CHECK(TAKE(memory, &args->fraction, 1, err));
        QW_CHECK(QW_DEVICE_ZERO(work->backend, args->fraction, 1, err));
    }
    if (batch->offsets) QW_CHECK(place_offsets(work, memory, err));
    if (batch->patterns) QW_CHECK(place_patterns(work, memory, err));
    if (source->is_sparse) {
        QW_CHECK(place_csr(work, memory, err));
    } else if (source->place.on_gpu) {
        const qw_matrix *matrix = &source->matrix;
        args->rows.matrix = *matrix;
        args->rows.matrix.values = skip(matrix->values, batch->first_row, matrix->row_stride_bytes);
    } else {
        return feed_dense(work, err);
    }
    return launch(work, work->args, err);
}

static qw_status run(qw_backend *backend, const qw_loaded_model *loaded,
                     const qw_predict_batch *batch, qw_error *err) {
    job work = {backend, loaded->model, batch, ((const device_model *)loaded->on_device)->args};
    buffers memory = {.backend = backend};
    qw_status status = queue_batch(&work, &memory, err);
    if (status == QW_OK && !batch->out_on_gpu)
        status = QW_DOWNLOAD(backend, batch->out, work.args.common.out,
                             batch->n_rows * batch->width, err);
    uint64_t fraction = 0;
    if (status == QW_OK && work.args.common.fraction)
        status = QW_DOWNLOAD(backend, &fraction, work.args.common.fraction, 1, err);
    /* Also after a failure, so that nothing still uses the caller's memory. */
    const qw_status waited = backend->memory->wait(backend, status == QW_OK ? err : NULL);
    release(&memory);
    *batch->fraction = fraction;
    return status == QW_OK ? waited : status;
}

static int64_t batch_rows(qw_backend *backend, const qw_packed_model *model,
                          const qw_predict_batch *batch) {
    const qw_source *source = batch->source;
    const int32_t n_classes = model->forest.n_classes;
    int64_t row_bytes = ((int64_t)model->forest.n_slots + n_classes) * (int64_t)sizeof(double);
    if (!batch->out_on_gpu) row_bytes += batch->width * (int64_t)sizeof(double);
    if (source->is_sparse) row_bytes += source->max_entries * (int64_t)sizeof(qw_entry);
    if (qw_kind_explains(model->kind)) row_bytes += n_classes * explain_bytes(model);
    const int64_t n_steps = (int64_t)STEPS_PER_SM * qw_cuda_limits_of(backend)->n_sms;
    const int64_t n_parts = qw_cuda_limits_of(backend)->launch_rows > 0 ? WATCHED_PARTS : 1;
    const int64_t n_timely =
        QW_MAX(n_steps / n_parts / qw_predict_batch_row_steps(model, batch), QW_EXPLAIN_THREADS);
    const int64_t n_fit = memory_budget(backend) / row_bytes;
    return QW_MAX(QW_MIN(n_fit, n_timely), 1);
}

const qw_predict_ops qw_cuda_predict_ops = {load, unload, batch_rows, run};
