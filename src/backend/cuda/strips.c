/* The layouts that growth derives from the slabs: strips for histograms, columns for routing. */
#include "backend/cuda/grow.h"
#include "base/memory.h"

enum { COLUMN_ALIGNMENT = 128 };

static qw_status run_columns_kernel(qw_backend *backend, qw_kernel kernel,
                                    const qw_columns_args *args, qw_error *err) {
    const qw_grid grid = qw_cuda_grid(backend, qw_columns_n_patches(args), QW_COLUMN_THREADS);
    return QW_LAUNCH(backend, kernel, grid, args, err);
}

static int32_t count_unpadded(const qw_layer *layer) {
    int32_t count = layer->bins.n_columns;
    while (count > 0 && layer->columns[count - 1].n_codes == 0) count--;
    return count;
}

/* The copy is a luxury, so it is made only if it takes at most a third of the free memory. */
qw_status qw_cuda_copy_columns(qw_cuda_workspace *workspace, qw_error *err) {
    qw_backend *backend = workspace->base.backend;
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    workspace->column_bytes = qw_divide_up(bins->n_rows, COLUMN_ALIGNMENT) * COLUMN_ALIGNMENT;
    const int32_t n_unpadded = count_unpadded(&workspace->base.setup.layers[0]);
    const size_t size_bytes = (size_t)workspace->column_bytes * (size_t)n_unpadded;
    if (size_bytes == 0 || size_bytes > backend->memory->free_bytes(backend) / 3) return QW_OK;
    const qw_status status = QW_DEVICE_ALLOC(backend, &workspace->columns, size_bytes, err);
    if (status != QW_OK) return status == QW_ERROR_MEMORY ? QW_OK : status;
    const qw_columns_args args = {.slabs = (uint8_t *)bins->codes,
                                  .columns = workspace->columns,
                                  .n_rows = bins->n_rows,
                                  .column_bytes = workspace->column_bytes,
                                  .n_columns = bins->n_columns,
                                  .n_unpadded = n_unpadded};
    return run_columns_kernel(backend, QW_KERNEL_OF(columns, qw_unpack_columns), &args, err);
}

static int16_t most_codes(const qw_code_range *columns, int32_t count) {
    int16_t most = 1; /* padding holds code 0 */
    for (int32_t i = 0; i < count; i++)
        if (columns[i].n_codes > most) most = columns[i].n_codes;
    return most;
}

static bool fits(const qw_backend *backend, const qw_strip *strip, int32_t n_blocks) {
    return n_blocks * (qw_strip_shared_bytes(strip) + QW_HISTOGRAM_STATIC_BYTES) <=
           qw_cuda_limits_of(backend)->shared_bytes_per_block;
}

/* The fastest strip that starts at a column and fits the card. */
static qw_strip strip_at(const qw_backend *backend, const qw_layer *layer, int32_t first) {
    const qw_bins *bins = &layer->bins;
    const int32_t stride = qw_slab_width(bins->n_columns, first / QW_SLAB_COLUMNS);
    const int32_t n_left = stride - first % QW_SLAB_COLUMNS;
    qw_strip strip = {
        .codes = bins->codes + qw_code_offset(bins->n_rows, bins->n_columns, first, 0),
        .columns = bins->columns + first,
        .first_cell = layer->first_cell,
        .n_codes = most_codes(layer->columns + first, n_left),
        .stride = (uint8_t)stride,
        .n_columns = (uint8_t)n_left,
        .n_banks = 32,
        .counts_rows = layer->counts_rows,
    };
    strip.is_paired = n_left == QW_SLAB_COLUMNS && strip.n_codes <= QW_PAIR_CODES;
    strip.is_paired = strip.is_paired && fits(backend, &strip, 1);
    if (n_left == QW_SLAB_COLUMNS && !fits(backend, &strip, 1)) {
        strip.n_columns = QW_NARROW_SLAB_COLUMNS;
        strip.n_codes = most_codes(layer->columns + first, QW_NARROW_SLAB_COLUMNS);
    }
    if (!fits(backend, &strip, 1)) strip.n_banks = 16;
    return strip;
}

/* Cuts a layer into strips, leaving out those with no column in `used`, unless that is NULL. */
static void add_strips(qw_cuda_workspace *workspace, const qw_layer *layer, const uint8_t *used) {
    const qw_backend *backend = workspace->base.backend;
    qw_strips *strips = &workspace->strips;
    for (int32_t first = 0, width = 0; first < layer->bins.n_columns; first += width) {
        const qw_strip strip = strip_at(backend, layer, first);
        width = strip.n_columns;
        if (used && !memchr(used + first, 1, (size_t)width)) continue;
        ((qw_strip *)strips->table.host)[strips->count++] = strip;
        strips->block.shared_bytes = QW_MAX(
            strips->block.shared_bytes, (size_t)qw_strip_shared_bytes(&strip) + QW_CELLS_ALIGNMENT);
        if (!fits(backend, &strip, 2)) strips->block.n_threads = QW_HISTOGRAM_SM_THREADS;
    }
}

/* A slab that is at least half padding is packed slim, in the room that the columns do not need. */
static int32_t count_packed(const qw_cuda_workspace *workspace) {
    if (!workspace->columns) return 0;
    if (count_unpadded(&workspace->base.setup.layers[0]) <= QW_SLIM_COLUMNS) return QW_SLIM_COLUMNS;
    return qw_packed_column_count(&workspace->base);
}

/* Sets `*n_packed` to the columns, with padding, of the slabs to be packed; to 0 if none are. */
static qw_status reserve_packed(qw_cuda_workspace *workspace, int32_t *n_packed, qw_error *err) {
    qw_backend *backend = workspace->base.backend;
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    qw_strips *strips = &workspace->strips;
    const int32_t count = count_packed(workspace);
    *n_packed = 0;
    const size_t size_bytes = (size_t)(count * bins->n_rows);
    if (size_bytes > strips->packed_bytes) {
        QW_DEVICE_FREE(backend, strips->packed_codes);
        strips->packed_bytes = 0;
        const qw_status status = QW_DEVICE_ALLOC(backend, &strips->packed_codes, size_bytes, err);
        if (status != QW_OK) return status == QW_ERROR_MEMORY ? QW_OK : status;
        strips->packed_bytes = size_bytes;
    }
    *n_packed = count;
    return QW_OK;
}

/* Describes the used columns as slabs of their own, in the table from `offset` on. */
static qw_layer describe_packed(qw_cuda_workspace *workspace, size_t offset, int32_t n_packed) {
    const qw_layer *data = &workspace->base.setup.layers[0];
    const qw_strips *strips = &workspace->strips;
    qw_code_range *ranges = (qw_code_range *)((char *)strips->table.host + offset);
    qw_list_packed_columns(&workspace->base, n_packed, ranges, (int32_t *)(ranges + n_packed));
    const qw_bins bins = {.n_rows = data->bins.n_rows,
                          .n_columns = n_packed,
                          .columns = (qw_code_range *)((char *)strips->table.device + offset),
                          .codes = strips->packed_codes};
    return (qw_layer){.bins = bins, .columns = ranges};
}

static qw_status reserve_carries(qw_backend *backend, qw_strips *strips, qw_error *err) {
    int32_t n_columns = 0;
    for (int32_t i = 0; i < strips->count; i++)
        n_columns = QW_MAX(n_columns, ((const qw_strip *)strips->table.host)[i].n_columns);
    const int64_t count = strips->n_resident_blocks * n_columns * QW_CARRY_WORDS;
    if (count <= strips->n_carries) return QW_OK;
    QW_DEVICE_FREE(backend, strips->carries);
    strips->n_carries = 0;
    QW_CHECK(QW_DEVICE_ALLOC(backend, &strips->carries, count, err));
    QW_CHECK(QW_DEVICE_ZERO(backend, strips->carries, count, err));
    strips->n_carries = count;
    return QW_OK;
}

static qw_status make_strips(qw_cuda_workspace *workspace, qw_error *err) {
    qw_backend *backend = workspace->base.backend;
    const qw_grow_setup *setup = &workspace->base.setup;
    qw_strips *strips = &workspace->strips;
    int32_t n_packed = 0;
    QW_CHECK(reserve_packed(workspace, &n_packed, err));
    size_t strips_bytes = 0;
    for (int32_t i = 0; i < setup->n_layers; i++)
        strips_bytes += setup->layers[i].bins.n_columns / QW_NARROW_SLAB_COLUMNS * sizeof(qw_strip);
    const size_t size_bytes = strips_bytes + n_packed * (sizeof(qw_code_range) + sizeof(int32_t));
    QW_CHECK(qw_staging_reserve(backend, &strips->table, size_bytes, err));

    qw_layer packed = describe_packed(workspace, strips_bytes, n_packed);
    strips->count = 0;
    strips->block = (qw_grid){.n_threads = QW_HISTOGRAM_SM_THREADS / 2};
    for (const qw_layer *layer = setup->layers; layer < setup->layers + setup->n_layers; layer++) {
        packed.first_cell = layer->first_cell;
        packed.counts_rows = layer->counts_rows;
        if (layer->is_data && n_packed > 0)
            add_strips(workspace, &packed, NULL);
        else
            add_strips(workspace, layer,
                       layer->is_data ? workspace->base.batch.used_columns : NULL);
    }
    QW_CHECK(qw_staging_upload(backend, &strips->table, size_bytes, err));
    if (n_packed > 0) {
        const qw_columns_args args = {.slabs = strips->packed_codes,
                                      .columns = workspace->columns,
                                      .sources = (const int32_t *)(packed.bins.columns + n_packed),
                                      .n_rows = packed.bins.n_rows,
                                      .column_bytes = workspace->column_bytes,
                                      .n_columns = n_packed};
        QW_CHECK(run_columns_kernel(backend, QW_KERNEL_OF(columns, qw_pack_columns), &args, err));
    }
    QW_CHECK(qw_cuda_resident_blocks(backend, QW_KERNEL_OF(histogram, qw_build_histograms),
                                     strips->block, &strips->n_resident_blocks, err));
    return reserve_carries(backend, strips, err);
}

qw_status qw_cuda_make_strips(qw_cuda_workspace *workspace, qw_error *err) {
    qw_strips *strips = &workspace->strips;
    const uint8_t *used = workspace->base.batch.used_columns;
    const size_t n_columns = (size_t)workspace->base.setup.layers[0].bins.n_columns;
    if (strips->are_made && memcmp(strips->used_columns, used, n_columns) == 0) return QW_OK;
    strips->are_made = false;
    if (!strips->used_columns) QW_CHECK(QW_MALLOC(&strips->used_columns, n_columns, err));
    memcpy(strips->used_columns, used, n_columns);
    QW_CHECK(make_strips(workspace, err));
    strips->are_made = true;
    return QW_OK;
}

void qw_cuda_free_strips(qw_cuda_workspace *workspace) {
    qw_backend *backend = workspace->base.backend;
    qw_staging_free(backend, &workspace->strips.table);
    qw_free(workspace->strips.used_columns);
    QW_DEVICE_FREE(backend, workspace->strips.packed_codes);
    QW_DEVICE_FREE(backend, workspace->strips.carries);
    QW_DEVICE_FREE(backend, workspace->columns);
}
