#include "dataset/build/encoder.h"

#include <stdlib.h>

#include "backend/steps.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/tasks.h"
#include "binning/code_book.h"
#include "input/match_values.h"

enum {
    STEP_VALUES = 8 << 20,    /* for each thread, between two reports of progress */
    DETOUR_BYTES = 128 << 20, /* of rows that are encoded on one device for another */
    LOOKUP_VALUES = 16,       /* what finding a level costs */
    MAX_STEP_ROWS = 1 << 30,
};

struct qw_encoder {
    qw_backends *backends;
    qw_encoder_plan plan;
    qw_store *stores[QW_MAX_GPUS]; /* one for each of the plan's devices */
    qw_spills spills;              /* numbered as the Dataset's rows; none spans two stores */
    int64_t n_added;
    qw_code_watch watch;
    qw_code_book books[QW_MAX_BACKENDS]; /* one for each back end, made when first needed */
};

static void free_stores(qw_encoder *encoder) {
    (void)qw_backends_wait(encoder->backends, NULL);
    for (int32_t i = 0; i < QW_MAX_GPUS; i++) {
        qw_store_release(encoder->stores[i]);
        encoder->stores[i] = NULL;
    }
}

static void free_books(qw_encoder *encoder) {
    for (int32_t i = 0; i < encoder->backends->count; i++)
        qw_code_book_free(&encoder->books[i], encoder->backends->items[i]);
}

void qw_encoder_free(qw_encoder *encoder) {
    if (!encoder) return;
    free_stores(encoder);
    qw_spills_cut(&encoder->spills, 0);
    free_books(encoder);
    qw_free(encoder->watch.columns);
    qw_binning_free(encoder->plan.binning);
    qw_free(encoder);
}

static qw_status create_store(const qw_encoder *encoder, int32_t gpu, qw_row_run rows,
                              qw_store **out, qw_error *err) {
    const qw_store_shape shape = {gpu, rows.first_row, rows.n_rows, encoder->plan.has_raw_values};
    return qw_store_create(encoder->plan.binning, shape, out, err);
}

/* After a failure that the CPU may make good, moves what was added so far to the host. */
static qw_status fall_back(qw_encoder *encoder, qw_status status, qw_error *err) {
    qw_devices devices = encoder->plan.devices;
    if (!qw_devices_fall_back(&devices, status, err)) return status;
    qw_store *whole = NULL;
    (void)qw_backends_wait(encoder->backends, NULL);
    QW_CHECK(create_store(encoder, QW_CPU, (qw_row_run){0, encoder->plan.n_rows}, &whole, err));
    status = QW_OK;
    for (int32_t i = 0; encoder->n_added && i < encoder->plan.devices.count; i++)
        QW_TRY(qw_store_copy_codes(whole, whole->backend, encoder->stores[i], err));
    free_stores(encoder);
    encoder->plan.devices = devices;
    encoder->stores[0] = qw_store_retain(whole);
done:
    qw_store_release(whole);
    return status;
}

static qw_status list_watched(const qw_binning *binning, qw_code_watch *watch, qw_error *err) {
    QW_CHECK(QW_MALLOC(&watch->columns, binning->n_inputs, err));
    for (int32_t i = 0; i < binning->n_inputs; i++)
        if (binning->inputs[i].is_categorical) watch->columns[watch->n_columns++] = i;
    return QW_OK;
}

qw_status qw_encoder_create(qw_backends *backends, const qw_encoder_plan *plan, qw_encoder **out,
                            qw_error *err) {
    qw_status status = QW_OK;
    qw_encoder *encoder = NULL;
    *out = NULL;
    QW_CHECK(QW_CALLOC(&encoder, 1, err));
    encoder->backends = backends;
    encoder->plan = *plan;
    qw_binning_retain(plan->binning);
    for (int32_t i = 0; status == QW_OK && i < plan->devices.count; i++) {
        const int64_t first = qw_part_start(plan->n_rows, i, plan->devices.count);
        const qw_row_run rows = {first,
                                 qw_part_start(plan->n_rows, i + 1, plan->devices.count) - first};
        status = create_store(encoder, plan->devices.gpus[i], rows, &encoder->stores[i], err);
    }
    if (status != QW_OK) status = fall_back(encoder, status, err);
    if (status == QW_OK) status = list_watched(plan->binning, &encoder->watch, err);
    if (status == QW_OK)
        *out = encoder;
    else
        qw_encoder_free(encoder);
    return status;
}

/* ---- Adding rows ---------------------------------------------------------------------------- */

/* Encodes on the store's own device. */
static qw_status encode(qw_encoder *encoder, qw_sample_part part, const qw_store *store,
                        int64_t first_row, qw_error *err) {
    qw_backend *backend = NULL;
    QW_CHECK(qw_backends_get(encoder->backends, store->backend->gpu, &backend, err));
    qw_code_book *book = encoder->books;
    while (encoder->backends->items[book - encoder->books] != backend) book++;
    if (!book->coders) QW_CHECK(qw_code_book_create(encoder->plan.binning, backend, book, err));
    const size_t n_before = encoder->spills.count;
    const qw_encoding encoding = {
        book,           part.source, part.rows, qw_store_target(store, first_row), &encoder->spills,
        &encoder->watch};
    QW_CHECK(backend->bin->encode(backend, &encoding, err));
    for (size_t i = n_before; i < encoder->spills.count; i++)
        encoder->spills.items[i].first_row += store->first_row;
    return QW_OK;
}

/* Encodes where the rows lie, and moves the codes, which are smaller. */
static qw_status encode_by_detour(qw_encoder *encoder, qw_sample_part part, qw_store *store,
                                  int64_t first_row, qw_error *err) {
    qw_status status = QW_OK;
    qw_store *passing = NULL;
    qw_backend *backend = NULL;
    QW_CHECK(qw_backends_get(encoder->backends, store->backend->gpu, &backend, err));
    QW_CHECK(create_store(encoder, qw_source_device(part.source),
                          (qw_row_run){first_row, part.rows.count}, &passing, err));
    QW_TRY(encode(encoder, part, passing, first_row, err));
    QW_TRY(qw_backends_wait(encoder->backends, err));
    QW_TRY(qw_store_copy_codes(store, backend, passing, err));
done:
    if (status != QW_OK) (void)qw_backends_wait(encoder->backends, NULL);
    qw_store_release(passing);
    return status;
}

static bool needs_detour(const qw_source *source, const qw_store *store) {
    if (qw_source_device(source) == store->backend->gpu) return false;
    return source->place.on_gpu || source->is_sparse;
}

static int64_t rows_per_step(const qw_encoder *encoder, const qw_source *source,
                             const qw_store *store) {
    const qw_binning *binning = encoder->plan.binning;
    const int64_t row_bytes =
        binning->n_columns + (encoder->plan.has_raw_values ? 4 * (int64_t)binning->n_features : 0);
    int64_t row_values = source->n_columns;
    for (int32_t i = 0; source->columns && i < source->n_columns; i++)
        if (source->columns[i].reading > QW_READ_CONSTANT && !source->columns[i].recoded)
            row_values += LOOKUP_VALUES;
    if (source->is_sparse && source->place.on_gpu) row_values = source->n_values / source->n_rows;
    if (source->is_sparse && !source->place.on_gpu)
        row_values =
            4 * qw_csr_start(&source->csr, source->n_rows) / source->n_rows + row_bytes / 8;
    int64_t n_rows =
        (int64_t)STEP_VALUES * qw_pool_size(qw_backends_pool(encoder->backends)) / (row_values + 1);
    if (needs_detour(source, store)) n_rows = QW_MIN(n_rows, DETOUR_BYTES / (row_bytes + 1));
    return QW_MIN(n_rows + 1, MAX_STEP_ROWS);
}

static qw_status add_rows(qw_encoder *encoder, qw_sample_part all, int64_t first_row,
                          qw_error *err) {
    qw_store **store = encoder->stores;
    for (int64_t done = 0; done < all.rows.count;) {
        const int64_t row = first_row + done;
        while (row >= (*store)->first_row + (*store)->bins.n_rows) store++;
        const int64_t room = (*store)->first_row + (*store)->bins.n_rows - row;
        const int64_t step = rows_per_step(encoder, all.source, *store);
        const qw_sample_part part = {all.source, qw_block_part(all.rows, done, QW_MIN(room, step))};
        QW_CHECK(qw_progress("Binning", encoder->n_added + done, encoder->plan.n_rows, err));
        if (needs_detour(all.source, *store))
            QW_CHECK(encode_by_detour(encoder, part, *store, row, err));
        else
            QW_CHECK(encode(encoder, part, *store, row, err));
        /* Host rows have been copied by now. Rows on a GPU are still being read, and work that was
         * queued could not be cancelled. */
        if (all.source->place.on_gpu) QW_CHECK(qw_backends_wait(encoder->backends, err));
        done += part.rows.count;
    }
    return QW_OK;
}

static void undo_adding(qw_encoder *encoder, size_t n_spills) {
    (void)qw_backends_wait(encoder->backends, NULL);
    qw_spills_cut(&encoder->spills, n_spills);
}

qw_status qw_encoder_add(qw_encoder *encoder, qw_sample_part part, int64_t first_row,
                         qw_error *err) {
    const size_t n_spills = encoder->spills.count;
    for (qw_status status; (status = add_rows(encoder, part, first_row, err)) != QW_OK;) {
        undo_adding(encoder, n_spills);
        encoder->watch.n_sound_rows = 0;
        QW_CHECK(fall_back(encoder, status, err));
    }
    encoder->n_added += part.rows.count;
    return QW_OK;
}

qw_status qw_encoder_add_all(qw_encoder *encoder, const qw_source *source, int64_t first_row,
                             qw_code_check_fn *check, void *context, qw_error *err) {
    qw_status status = QW_OK;
    const size_t n_spills = encoder->spills.count;
    const int64_t n_added = encoder->n_added;
    encoder->watch.n_sound_rows = 0;
    for (int64_t done = 0; done < source->n_rows; done += MAX_STEP_ROWS) {
        const qw_row_block rows = {done, (int32_t)QW_MIN(source->n_rows - done, MAX_STEP_ROWS),
                                   NULL};
        QW_TRY(qw_encoder_add(encoder, (qw_sample_part){source, rows}, first_row + done, err));
    }
    if (encoder->watch.n_sound_rows < source->n_rows)
        QW_TRY(check(context, source, first_row, err));
    return QW_OK;
done:
    undo_adding(encoder, n_spills);
    encoder->n_added = n_added;
    return status;
}

/* ---- Finishing ------------------------------------------------------------------------------ */

static int compare_spills(const void *a, const void *b) {
    const int64_t x = ((const qw_spill *)a)->first_row;
    const int64_t y = ((const qw_spill *)b)->first_row;
    return (x > y) - (x < y);
}

static bool holds(const qw_store *store, const qw_spill *spill) {
    return spill->first_row >= store->first_row &&
           spill->first_row < store->first_row + store->bins.n_rows;
}

static qw_status join_counts(qw_encoder *encoder, qw_store *store, qw_backend *backend,
                             qw_error *err) {
    const qw_spills *spills = &encoder->spills;
    int64_t *offsets = (int64_t *)store->bins.sparse_offsets;
    QW_CHECK(QW_DEVICE_ZERO(backend, offsets, store->bins.n_rows + 1, err));
    for (const qw_spill *spill = spills->items; spill < spills->items + spills->count; spill++)
        if (holds(store, spill))
            QW_CHECK(qw_transfer(backend, offsets + spill->first_row - store->first_row,
                                 spill->backend, spill->counts,
                                 (size_t)spill->n_rows * sizeof *offsets, err));
    return qw_steps_scan(backend, offsets, store->bins.n_rows + 1, err);
}

static qw_status join_spills(qw_encoder *encoder, qw_store *store, qw_error *err) {
    qw_spills *spills = &encoder->spills;
    int64_t n_cells = 0;
    for (size_t i = 0; i < spills->count; i++)
        if (holds(store, &spills->items[i])) n_cells += spills->items[i].n_cells;
    QW_CHECK(qw_store_reserve_cells(store, n_cells, err));
    if (n_cells == 0) return QW_OK;
    qw_backend *backend = NULL;
    QW_CHECK(qw_backends_get(encoder->backends, store->backend->gpu, &backend, err));
    QW_CHECK(join_counts(encoder, store, backend, err));
    for (size_t i = spills->count; i-- > 0;) {
        const qw_spill *spill = &spills->items[i];
        if (!holds(store, spill)) continue;
        n_cells -= spill->n_cells;
        QW_CHECK(qw_transfer(backend, (int32_t *)store->bins.sparse_cells + n_cells, spill->backend,
                             spill->cells, (size_t)spill->n_cells * sizeof *spill->cells, err));
        /* Without a GPU nothing can fail from here on, so the cells need never be held twice. */
        if (encoder->backends->count == 1) qw_spills_cut(spills, i);
    }
    return QW_OK;
}

static qw_status join_all(qw_encoder *encoder, qw_error *err) {
    QW_CHECK(qw_backends_wait(encoder->backends, err));
    for (int32_t i = 0; i < encoder->plan.devices.count; i++)
        QW_CHECK(join_spills(encoder, encoder->stores[i], err));
    return qw_backends_wait(encoder->backends, err);
}

qw_status qw_encoder_finish(qw_encoder *encoder, qw_store **out, qw_error *err) {
    *out = NULL;
    free_books(encoder);
    if (encoder->spills.count)
        qsort(encoder->spills.items, encoder->spills.count, sizeof(qw_spill), compare_spills);
    for (qw_status status; (status = join_all(encoder, err)) != QW_OK;) {
        (void)qw_backends_wait(encoder->backends, NULL);
        QW_CHECK(fall_back(encoder, status, err));
    }
    for (int32_t i = encoder->plan.devices.count - 1; i >= 0; i--) {
        encoder->stores[i]->next = *out;
        *out = qw_store_retain(encoder->stores[i]);
    }
    return QW_OK;
}
