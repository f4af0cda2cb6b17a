#include "dataset/store.h"

#include "base/memory.h"

qw_status qw_bins_create(qw_backend *backend, const qw_binning *binning, int64_t n_rows,
                         qw_bins *out, qw_error *err) {
    *out = (qw_bins){.n_rows = n_rows,
                     .n_features = binning->n_features,
                     .n_columns = binning->n_columns,
                     .n_cells = binning->n_cells};
    QW_CHECK(
        qw_backend_alloc(backend, &out->codes, (size_t)n_rows, (size_t)binning->n_columns, err));
    QW_CHECK(
        QW_DEVICE_DUPLICATE(backend, &out->features, binning->features, binning->n_features, err));
    return QW_DEVICE_DUPLICATE(backend, &out->columns, binning->columns, binning->n_columns, err);
}

void qw_bins_free(qw_backend *backend, const qw_bins *bins) {
    QW_DEVICE_FREE(backend, bins->features);
    QW_DEVICE_FREE(backend, bins->columns);
    QW_DEVICE_FREE(backend, bins->codes);
    QW_DEVICE_FREE(backend, bins->sparse_offsets);
    QW_DEVICE_FREE(backend, bins->sparse_cells);
}

void qw_store_release(qw_store *store) {
    if (!store || --store->n_references > 0) return;
    qw_backend *backend = store->backend;
    if (backend) {
        qw_bins_free(backend, &store->bins);
        QW_DEVICE_FREE(backend, store->raw_values);
    }
    qw_backend_free(backend);
    qw_binning_free(store->binning);
    qw_free(store);
}

void qw_stores_release(qw_store *first) {
    for (qw_store *next = NULL; first; first = next) {
        next = first->next;
        qw_store_release(first);
    }
}

qw_store *qw_store_retain(qw_store *store) {
    store->n_references++;
    return store;
}

qw_status qw_store_create(qw_binning *binning, qw_store_shape shape, qw_store **out,
                          qw_error *err) {
    qw_status status = QW_OK;
    qw_store *store = NULL;
    *out = NULL;
    QW_CHECK(QW_CALLOC(&store, 1, err));
    store->n_references = 1;
    store->binning = qw_binning_retain(binning);
    store->first_row = shape.first_row;
    QW_TRY(qw_backend_create(shape.gpu, 1, 0, &store->backend, err));
    qw_backend *backend = store->backend;
    const size_t n_rows = (size_t)shape.n_rows;
    QW_TRY(qw_bins_create(backend, binning, shape.n_rows, &store->bins, err));
    if (shape.has_raw_values)
        QW_TRY(qw_backend_alloc(backend, &store->raw_values, n_rows,
                                (size_t)binning->n_features * sizeof(float), err));
    QW_TRY(backend->memory->wait(backend, err));
    *out = store;
    return QW_OK;
done:
    qw_store_release(store);
    return status;
}

qw_status qw_store_reserve_cells(qw_store *store, int64_t n_cells, qw_error *err) {
    qw_backend *backend = store->backend;
    qw_bins *bins = &store->bins;
    QW_DEVICE_FREE(backend, bins->sparse_offsets);
    QW_DEVICE_FREE(backend, bins->sparse_cells);
    bins->sparse_offsets = NULL;
    bins->sparse_cells = NULL;
    store->n_sparse_cells = n_cells;
    if (n_cells == 0) return QW_OK;
    QW_CHECK(QW_DEVICE_ALLOC(backend, &bins->sparse_offsets, bins->n_rows + 1, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &bins->sparse_cells, n_cells, err));
    return backend->memory->wait(backend, err);
}

qw_code_target qw_store_target(const qw_store *store, int64_t row) {
    return (qw_code_target){(uint8_t *)store->bins.codes, store->raw_values, store->bins.n_rows,
                            row - store->first_row};
}

/* ---- Copying -------------------------------------------------------------------------------- */

qw_status qw_transfer(qw_backend *to_backend, void *to, qw_backend *from_backend, const void *from,
                      size_t size_bytes, qw_error *err) {
    if (size_bytes == 0) return QW_OK;
    if (from_backend->gpu == QW_CPU)
        return to_backend->memory->upload(to_backend, to, from, size_bytes, err);
    if (to_backend->gpu == QW_CPU)
        return from_backend->memory->download(from_backend, to, from, size_bytes, err);
    QW_CHECK(qw_backend_check(from_backend, err));
    return to_backend->memory->copy(to_backend, to, from, size_bytes, err);
}

static int64_t end_of(const qw_store *store) {
    return store->first_row + store->bins.n_rows;
}

static const uint8_t *slab_row(const qw_store *store, int32_t slab, int64_t row) {
    const qw_bins *bins = &store->bins;
    return bins->codes + qw_code_offset(bins->n_rows, bins->n_columns, slab * QW_SLAB_COLUMNS,
                                        row - store->first_row);
}

qw_status qw_store_copy_codes(qw_store *to, qw_backend *worker, const qw_store *from,
                              qw_error *err) {
    const int64_t first = QW_MAX(to->first_row, from->first_row);
    const int64_t count = QW_MIN(end_of(to), end_of(from)) - first;
    if (count <= 0) return QW_OK;
    const int32_t n_columns = to->bins.n_columns;
    for (int32_t slab = 0; slab < qw_slab_count(n_columns); slab++)
        QW_CHECK(qw_transfer(worker, (uint8_t *)slab_row(to, slab, first), from->backend,
                             slab_row(from, slab, first),
                             (size_t)(count * qw_slab_width(n_columns, slab)), err));
    const qw_code_target to_rows = qw_store_target(to, first);
    const qw_code_target from_rows = qw_store_target(from, first);
    for (int32_t feature = 0; to->raw_values && feature < to->bins.n_features; feature++)
        QW_CHECK(qw_transfer(worker, qw_target_raw(&to_rows, feature, 0), from->backend,
                             qw_target_raw(&from_rows, feature, 0), (size_t)count * sizeof(float),
                             err));
    return worker->memory->wait(worker, err);
}

/* ---- A Dataset's stores --------------------------------------------------------------------- */

static qw_store *find_store(const qw_dataset *dataset, int32_t gpu, qw_row_run rows) {
    qw_store *store = dataset->stores;
    while (store && (store->backend->gpu != gpu || store->first_row != rows.first_row ||
                     store->bins.n_rows != rows.n_rows || qw_backend_is_lost(store->backend)))
        store = store->next;
    return store;
}

/* The stores are on GPUs, in the order of their rows. */
static qw_status fill_from_gpus(qw_store *whole, const qw_store *parts, qw_error *err) {
    int64_t n_cells = 0;
    for (const qw_store *part = parts; part; part = part->next) {
        QW_CHECK(qw_store_copy_codes(whole, whole->backend, part, err));
        n_cells += part->n_sparse_cells;
    }
    QW_CHECK(qw_store_reserve_cells(whole, n_cells, err));
    if (n_cells == 0) return QW_OK;
    n_cells = 0;
    for (const qw_store *part = parts; part; n_cells += part->n_sparse_cells, part = part->next) {
        const qw_bins *bins = &part->bins;
        int64_t *offsets = (int64_t *)whole->bins.sparse_offsets + part->first_row;
        memset(offsets, 0, (size_t)(bins->n_rows + 1) * sizeof *offsets);
        if (part->n_sparse_cells) {
            QW_CHECK(
                QW_DOWNLOAD(part->backend, offsets, bins->sparse_offsets, bins->n_rows + 1, err));
            QW_CHECK(QW_DOWNLOAD(part->backend, (int32_t *)whole->bins.sparse_cells + n_cells,
                                 bins->sparse_cells, part->n_sparse_cells, err));
        }
        for (int64_t row = 0; row <= bins->n_rows; row++) offsets[row] += n_cells;
    }
    return QW_OK;
}

static qw_status bring_to_host(qw_dataset *dataset, qw_store **out, qw_error *err) {
    *out = find_store(dataset, QW_CPU, (qw_row_run){0, dataset->n_rows});
    if (*out) return QW_OK;
    const qw_store_shape shape = {QW_CPU, 0, dataset->n_rows, dataset->params->linear_tree};
    qw_store *whole = NULL;
    QW_CHECK(qw_store_create(dataset->binning, shape, &whole, err));
    const qw_status status = fill_from_gpus(whole, dataset->stores, err);
    if (status != QW_OK) {
        qw_store_release(whole);
        return status;
    }
    whole->next = dataset->stores;
    *out = dataset->stores = whole;
    return QW_OK;
}

qw_status qw_dataset_host_store(const qw_dataset *dataset, qw_store **out, qw_error *err) {
    qw_dataset *locked = qw_dataset_lock(dataset);
    const qw_status status = bring_to_host(locked, out, err);
    if (status == QW_OK) qw_store_retain(*out);
    qw_dataset_unlock(locked);
    return status;
}

qw_store *qw_dataset_gpu_store(const qw_dataset *dataset) {
    qw_dataset *locked = qw_dataset_lock(dataset);
    qw_store *store = locked->stores;
    const bool is_alone = store && !store->next && store->backend->gpu != QW_CPU;
    store = is_alone && !qw_backend_is_lost(store->backend) ? qw_store_retain(store) : NULL;
    qw_dataset_unlock(locked);
    return store;
}

static qw_status fill_from_host(qw_store *part, qw_backend *worker, const qw_store *whole,
                                qw_error *err) {
    qw_status status = QW_OK;
    QW_CHECK(qw_store_copy_codes(part, worker, whole, err));
    if (!whole->bins.sparse_offsets) return QW_OK;
    const int64_t n_rows = part->bins.n_rows;
    const int64_t *given = whole->bins.sparse_offsets + part->first_row;
    QW_CHECK(qw_store_reserve_cells(part, given[n_rows] - given[0], err));
    if (part->n_sparse_cells == 0) return QW_OK;
    int64_t *offsets = NULL;
    QW_CHECK(QW_MALLOC(&offsets, n_rows + 1, err));
    for (int64_t row = 0; row <= n_rows; row++) offsets[row] = given[row] - given[0];
    QW_TRY(QW_UPLOAD(worker, (int64_t *)part->bins.sparse_offsets, offsets, n_rows + 1, err));
    QW_TRY(QW_UPLOAD(worker, (int32_t *)part->bins.sparse_cells,
                     whole->bins.sparse_cells + given[0], part->n_sparse_cells, err));
    QW_TRY(worker->memory->wait(worker, err));
done:
    qw_free(offsets);
    return status;
}

/* Drops the copies that were cut another way, so that the cards hold the rows only once, and
 * those that a reset has lost. With `rows` NULL, drops all. The host has a store of all the rows,
 * which stays. */
static void drop_copies(qw_dataset *dataset, const qw_row_run *rows) {
    const qw_store *whole = find_store(dataset, QW_CPU, (qw_row_run){0, dataset->n_rows});
    for (qw_store **link = &dataset->stores; *link;) {
        qw_store *store = *link;
        const bool is_in_the_way =
            !rows || qw_backend_is_lost(store->backend) ||
            (store->first_row < rows->first_row + rows->n_rows && rows->first_row < end_of(store) &&
             (store->first_row != rows->first_row || store->bins.n_rows != rows->n_rows));
        if (store == whole || !is_in_the_way) {
            link = &store->next;
            continue;
        }
        *link = store->next;
        qw_store_release(store);
    }
}

/* Finds the store, or else gives the host's in `*whole`. Both are retained. */
static qw_status look_up(qw_dataset *dataset, int32_t gpu, qw_row_run rows, qw_store **out,
                         qw_store **whole, qw_error *err) {
    *out = find_store(dataset, gpu, rows);
    if (!*out) {
        QW_CHECK(bring_to_host(dataset, whole, err));
        qw_store_retain(*whole);
        *out = find_store(dataset, gpu, rows);
        if (gpu != QW_CPU) drop_copies(dataset, &rows);
    }
    if (*out) qw_store_retain(*out);
    return QW_OK;
}

qw_status qw_dataset_store(qw_dataset *dataset, qw_row_run rows, qw_backend *worker, qw_store **out,
                           qw_error *err) {
    qw_store *whole = NULL;
    qw_store *part = NULL;
    qw_dataset_lock(dataset);
    qw_status status = look_up(dataset, worker->gpu, rows, out, &whole, err);
    qw_dataset_unlock(dataset);
    if (status != QW_OK || *out) goto done;

    /* Without the lock, so that several cards are filled at once. */
    const qw_store_shape shape = {worker->gpu, rows.first_row, rows.n_rows,
                                  whole->raw_values != NULL};
    QW_TRY(qw_store_create(whole->binning, shape, &part, err));
    QW_TRY(fill_from_host(part, worker, whole, err));
    qw_dataset_lock(dataset);
    *out = find_store(dataset, worker->gpu, rows);
    if (!*out) {
        part->next = dataset->stores;
        *out = dataset->stores = qw_store_retain(part);
    }
    qw_store_retain(*out);
    qw_dataset_unlock(dataset);
done:
    if (status != QW_OK) (void)worker->memory->wait(worker, NULL);
    qw_store_release(part);
    qw_store_release(whole);
    return status;
}

qw_status qw_dataset_leave_gpus(qw_dataset *dataset, qw_error *err) {
    qw_store *whole = NULL;
    qw_dataset_lock(dataset);
    const qw_status status = bring_to_host(dataset, &whole, err);
    if (status == QW_OK) drop_copies(dataset, NULL);
    qw_dataset_unlock(dataset);
    return status;
}
