/* Encoding rows on a GPU. Host rows pass through the pinned ring, and are encoded as they arrive.
 */
#include "backend/cuda/bin.h"

#include "backend/steps.h"
#include "steps/bin.h"

enum {
    FED_BYTES = 16 << 20,
    SPILLING_BYTES =
        64 << 20, /* larger, since each chunk waits to learn how many cells it spills */
    SCRATCH_BYTES = 256 << 20,
};

typedef struct encoding_job {
    qw_stage stage; /* first, so that the feed's context is this job too */
    qw_backend *backend;
    const qw_encoding *encoding;
    qw_check_codes_args watched;
    int64_t *non_code; /* on the card; 0 for none */
} encoding_job;

/* The second pass over a chunk, which writes the cells that the first has counted. */
static qw_status write_cells(qw_backend *backend, qw_encode_args args, const qw_spill *spill,
                             qw_error *err) {
    qw_status status = QW_OK;
    int64_t n_cells = 0;
    args.cells = spill->cells;
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args.counts, spill->n_rows + 1, err));
    QW_TRY(QW_DEVICE_COPY(backend, args.counts, spill->counts, spill->n_rows, err));
    QW_TRY(QW_DEVICE_ZERO(backend, args.counts + spill->n_rows, 1, err));
    QW_TRY(qw_steps_scan(backend, args.counts, spill->n_rows + 1, err));
    if (args.scratch)
        QW_TRY(qw_steps_run(backend, QW_STEP(qw_collect_cells, &args, spill->n_rows), err));
    else
        QW_TRY(qw_steps_total(backend, QW_STEP(qw_encode_loose, &args, spill->n_rows), &n_cells, 1,
                              err));
done:
    QW_DEVICE_FREE(backend, args.counts);
    return status;
}

static qw_status encode_and_spill(const encoding_job *job, qw_encode_args args, qw_error *err) {
    qw_status status = QW_OK;
    qw_backend *backend = job->backend;
    qw_spill spill = {backend, args.target.first_row, args.from.rows.count, 0, NULL, NULL};
    QW_CHECK(QW_DEVICE_ALLOC(backend, &spill.counts, spill.n_rows, err));
    args.counts = spill.counts;
    const qw_step_call count = args.scratch ? QW_STEP(qw_encode_sparse, &args, spill.n_rows)
                                            : QW_STEP(qw_encode_loose, &args, spill.n_rows);
    QW_TRY(qw_steps_total(backend, count, &spill.n_cells, 1, err));
    if (spill.n_cells) {
        QW_TRY(QW_DEVICE_ALLOC(backend, &spill.cells, spill.n_cells, err));
        QW_TRY(write_cells(backend, args, &spill, err));
    }
    return qw_spills_add(job->encoding->spills, spill, err);
done:
    QW_DEVICE_FREE(backend, spill.counts);
    QW_DEVICE_FREE(backend, spill.cells);
    return status;
}

/* For a chunk of rows that starts at the job's `first`-th. */
static qw_encode_args args_of(const encoding_job *job, qw_row_block rows, int64_t first) {
    const qw_encoding *encoding = job->encoding;
    qw_encode_args args = {.book = *encoding->book,
                           .target = encoding->target,
                           .matrix = encoding->source->matrix,
                           .from = {encoding->source->csr, rows, NULL}};
    args.target.first_row += first;
    return args;
}

static qw_status encode_dense(const encoding_job *job, const qw_encode_args *args, qw_error *err) {
    const int64_t n_rows = args->from.rows.count;
    const int64_t n_groups = args->book.n_columns / QW_NARROW_SLAB_COLUMNS;
    QW_CHECK(qw_steps_run(job->backend, QW_STEP(qw_encode_group, args, n_groups * n_rows), err));
    if (args->target.raw_values)
        QW_CHECK(qw_steps_run(job->backend,
                              QW_STEP(qw_encode_raw, args, args->book.n_features * n_rows), err));
    return args->book.n_loose ? encode_and_spill(job, *args, err) : QW_OK;
}

/* ---- Rows on the host ----------------------------------------------------------------------- */

static qw_status consume_rows(void *context, const void *chunk, int64_t first, int64_t count,
                              qw_error *err) {
    const encoding_job *job = context;
    const int64_t row_items = qw_stage_row_items(&job->stage);
    const qw_row_block rows = {0, (int32_t)(count / row_items), NULL};
    qw_encode_args args = args_of(job, rows, first / row_items);
    args.matrix = qw_stage_matrix(&job->stage, chunk, rows.count);
    qw_check_codes_args watched = job->watched;
    watched.matrix = args.matrix;
    if (watched.n_columns)
        QW_CHECK(qw_steps_add(job->backend, QW_STEP(qw_check_row_codes, &watched, rows.count),
                              job->non_code, 1, err));
    return encode_dense(job, &args, err);
}

static qw_status feed_and_watch(encoding_job *job, const qw_feed *feed, qw_error *err) {
    qw_status status = QW_OK;
    qw_code_watch *watch = job->encoding->watch;
    int64_t found = 0;
    job->watched.n_columns = watch->n_columns;
    QW_TRY(QW_DEVICE_DUPLICATE(job->backend, &job->watched.columns, watch->columns,
                               watch->n_columns, err));
    QW_TRY(QW_DEVICE_DUPLICATE(job->backend, &job->non_code, &found, 1, err));
    QW_TRY(qw_cuda_feed(job->backend, feed, err));
    QW_TRY(QW_DOWNLOAD(job->backend, &found, job->non_code, 1, err));
    if (!found) watch->n_sound_rows += job->encoding->rows.count;
done:
    QW_DEVICE_FREE(job->backend, job->watched.columns);
    QW_DEVICE_FREE(job->backend, job->non_code);
    return status;
}

static qw_status encode_from_host(encoding_job *job, qw_error *err) {
    const qw_sample_part part = {job->encoding->source, job->encoding->rows};
    job->stage = qw_stage_of((qw_sample){&part, 1, part.rows.count, part.source->n_columns});
    const int64_t row_bytes =
        (int64_t)part.source->n_columns * qw_type_size(job->stage.packing.dtype);
    const int64_t wanted = job->encoding->book->n_loose ? SPILLING_BYTES : FED_BYTES;
    job->stage.chunk_rows = qw_chunk_items(job->backend, wanted, row_bytes);
    qw_feed feed = qw_stage_feed(&job->stage);
    feed.consume = consume_rows;
    if (job->encoding->watch->n_columns) return feed_and_watch(job, &feed, err);
    return qw_cuda_feed(job->backend, &feed, err);
}

/* ---- Rows on the card ----------------------------------------------------------------------- */

static qw_status encode_dense_rows(const encoding_job *job, qw_row_block rows, qw_error *err) {
    /* A chunk may spill a few words a row, and has under 2^32 items. */
    const int64_t row_bytes = 2 * (int64_t)sizeof(int64_t) + job->encoding->book->n_columns;
    const int64_t step = qw_chunk_items(job->backend, SCRATCH_BYTES, row_bytes);
    for (int64_t first = 0; first < rows.count; first += step) {
        const qw_encode_args args = args_of(job, qw_block_part(rows, first, step), first);
        QW_CHECK(encode_dense(job, &args, err));
    }
    return QW_OK;
}

/* Halves the rows until their entries fit the scratch. */
// NOLINTNEXTLINE(misc-no-recursion)
static qw_status encode_sparse_rows(const encoding_job *job, qw_row_block rows, int64_t first,
                                    qw_error *err) {
    qw_status status = QW_OK;
    qw_backend *backend = job->backend;
    qw_encode_args args = args_of(job, rows, first);
    int64_t n_entries = 0;
    QW_TRY(qw_rows_measure(backend, &args.from, args.book.n_eager, &n_entries, err));
    if (rows.count > 1 && n_entries > qw_chunk_items(backend, SCRATCH_BYTES, sizeof(qw_entry))) {
        const int32_t half = rows.count / 2;
        QW_TRY(encode_sparse_rows(job, qw_block_part(rows, 0, half), first, err));
        QW_TRY(encode_sparse_rows(job, qw_block_part(rows, half, rows.count), first + half, err));
    } else {
        QW_TRY(QW_DEVICE_ALLOC(backend, &args.scratch, n_entries, err));
        QW_TRY(encode_and_spill(job, args, err));
    }
done:
    QW_DEVICE_FREE(backend, args.from.starts);
    QW_DEVICE_FREE(backend, args.scratch);
    return status;
}

static qw_status encode(qw_backend *backend, const qw_encoding *encoding, qw_error *err) {
    qw_status status = QW_OK;
    encoding_job job = {.backend = backend, .encoding = encoding};
    if (!encoding->source->place.on_gpu) return encode_from_host(&job, err);
    qw_row_block rows;
    QW_TRY(qw_rows_upload(backend, encoding->rows, &rows, err));
    status = encoding->source->is_sparse ? encode_sparse_rows(&job, rows, 0, err)
                                         : encode_dense_rows(&job, rows, err);
done:
    QW_DEVICE_FREE(backend, rows.list);
    return status;
}

const qw_bin_ops qw_cuda_bin_ops = {.survey = qw_cuda_survey, .encode = encode};
