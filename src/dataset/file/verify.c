/* Checking bins and rows that came from a file, where a right checksum proves nothing. */
#include <inttypes.h>

#include "base/memory.h"
#include "base/tasks.h"
#include "dataset/build/choose_storage.h"
#include "dataset/file/format.h"

enum { TASK_ROWS = 4096 };

/* ---- Bins ----------------------------------------------------------------------------------- */

static bool has_sound_bounds(const qw_input_bins *input) {
    const double *bounds = input->bounds;
    if (input->is_categorical) {
        for (int32_t bin = 1; bin < input->n_bins; bin++)
            if (!(bounds[bin] >= 0 && bounds[bin] < 0x1p31) || bounds[bin] != floor(bounds[bin]))
                return false;
        return bounds[0] == -1 && input->missing != QW_MISSING_ZERO;
    }
    const int32_t last = input->n_bins - 1 - (input->missing == QW_MISSING_NAN);
    for (int32_t bin = 0; bin < last; bin++)
        if (!(bounds[bin] <= bounds[bin + 1])) return false;
    return bounds[last] == QW_INFINITY && (last == input->n_bins - 1 || isnan(bounds[last + 1]));
}

bool qw_input_is_sound(const qw_binning *binning, int32_t column, int32_t *bundle_bins) {
    const qw_input_bins *input = &binning->inputs[column];
    if (input->n_bins < 2 || !has_sound_bounds(input) || isnan(input->least) ||
        isnan(input->greatest))
        return false;
    switch (input->storage) {
    case QW_STORAGE_PLAIN: return input->absent_bin < 0 && input->n_bins <= QW_MAX_CODES;
    case QW_STORAGE_SPREAD:
        return input->absent_bin < 0 && input->n_bins > QW_MAX_CODES &&
               input->n_bins <= QW_MAX_SPREAD_COLUMNS * QW_SPREAD_BINS;
    case QW_STORAGE_SPARSE: return input->absent_bin >= 0;
    default: break;
    }
    int32_t *n_bins = &bundle_bins[input->bundle];
    const bool has_founder = input->bundle == column || (input->bundle<column && * n_bins> 0);
    if (!has_founder || input->absent_bin < 0 || input->n_bins > QW_SPREAD_BINS - *n_bins)
        return false;
    *n_bins += input->n_bins;
    return true;
}

/* ---- Rows ----------------------------------------------------------------------------------- */

typedef struct verifying {
    const qw_store *store;
    int32_t *cell_features; /* for each cell */
    int32_t *coded;         /* the spread and bundled features that start at a column */
    int32_t n_coded;
} verifying;

static bool has_sound_codes(const qw_bins *bins, int64_t first, int64_t end) {
    for (int32_t slab = 0; slab < qw_slab_count(bins->n_columns); slab++) {
        const int32_t column = slab * QW_SLAB_COLUMNS;
        const int64_t width = qw_slab_width(bins->n_columns, slab);
        const uint8_t *codes =
            bins->codes + qw_code_offset(bins->n_rows, bins->n_columns, column, first);
        uint8_t greatest[QW_SLAB_COLUMNS] = {0};
        for (int64_t at = 0; at < (end - first) * width; at += QW_NARROW_SLAB_COLUMNS) {
            uint8_t *own = greatest + at % width;
            for (int32_t i = 0; i < QW_NARROW_SLAB_COLUMNS; i++)
                own[i] = QW_MAX(own[i], codes[at + i]);
        }
        for (int32_t i = 0; i < width; i++)
            if (greatest[i] >= QW_MAX(bins->columns[column + i].n_codes, 1)) return false;
    }
    return true;
}

/* The feature whose bin a bundle's byte holds, or NULL if it holds none. */
static const qw_feature *bundle_holder(const verifying *job, int32_t column, int64_t row,
                                       int32_t *bin) {
    const qw_bins *bins = &job->store->bins;
    const int32_t code = qw_code(bins, column, row);
    if (code == 0) return NULL;
    const qw_feature *holder =
        &bins->features[job->cell_features[bins->columns[column].first_cell + code]];
    *bin = code - holder->first_code;
    return holder;
}

static bool has_sound_groups(const verifying *job, int64_t row) {
    const qw_bins *bins = &job->store->bins;
    for (int32_t i = 0; i < job->n_coded; i++) {
        const qw_feature *feature = &bins->features[job->coded[i]];
        int32_t count = 0;
        if (feature->storage == QW_STORAGE_BUNDLED) {
            const qw_feature *holder = bundle_holder(job, feature->column, row, &count);
            if (holder && count == holder->absent_bin) return false;
            continue;
        }
        for (int32_t part = 0; part < qw_feature_n_columns(feature); part++)
            count += qw_code(bins, feature->column + part, row) != 0;
        if (count != 1) return false;
    }
    return true;
}

static bool has_sound_cells(const verifying *job, int64_t row) {
    const qw_bins *bins = &job->store->bins;
    const int64_t start = bins->sparse_offsets[row];
    const int64_t end = bins->sparse_offsets[row + 1];
    if (start < 0 || end < start || end > job->store->n_sparse_cells) return false;
    for (int64_t at = start, least = 0; at < end; at++) {
        const int32_t cell = bins->sparse_cells[at];
        if (cell < least || cell >= bins->n_cells) return false;
        const qw_feature *feature = &bins->features[job->cell_features[cell]];
        if (feature->absent_bin < 0 || cell == feature->first_cell + feature->absent_bin)
            return false;
        least = feature->first_cell + feature->n_bins;
        if (feature->storage != QW_STORAGE_BUNDLED) continue;
        int32_t bin = 0;
        const qw_feature *holder = bundle_holder(job, feature->column, row, &bin);
        if (!holder || holder == feature) return false;
    }
    return true;
}

static qw_status verify_rows(void *context, int64_t task, int32_t thread, qw_error *err) {
    (void)thread;
    const verifying *job = context;
    const qw_bins *bins = &job->store->bins;
    const int64_t first = task * TASK_ROWS;
    const int64_t end = QW_MIN(first + TASK_ROWS, bins->n_rows);
    bool is_sound = has_sound_codes(bins, first, end);
    for (int64_t row = first; is_sound && row < end; row++)
        is_sound =
            has_sound_groups(job, row) && (!bins->sparse_offsets || has_sound_cells(job, row));
    if (is_sound) return QW_OK;
    return QW_FAIL(err, QW_ERROR_FORMAT,
                   "The data is damaged: bad bins in rows %" PRId64 " to %" PRId64, first, end - 1);
}

qw_status qw_store_verify(const qw_store *store, qw_pool *pool, qw_error *err) {
    qw_status status = QW_OK;
    const qw_bins *bins = &store->bins;
    if (bins->sparse_offsets && (bins->sparse_offsets[0] != 0 ||
                                 bins->sparse_offsets[bins->n_rows] != store->n_sparse_cells))
        return QW_FAIL(err, QW_ERROR_FORMAT, "The data is damaged: bad offsets of sparse cells");
    if (bins->n_columns == 0 && !bins->sparse_offsets) return QW_OK;
    verifying job = {.store = store};
    QW_TRY(qw_binning_cell_features(store->binning, &job.cell_features, err));
    QW_TRY(QW_MALLOC(&job.coded, bins->n_features, err));
    for (int32_t i = 0; i < bins->n_features; i++)
        if (bins->features[i].first_code == 1) job.coded[job.n_coded++] = i;
    status = qw_tasks_run(
        pool, (qw_tasks){qw_divide_up(bins->n_rows, TASK_ROWS), verify_rows, &job, "Checking rows"},
        err);
done:
    qw_free(job.coded);
    qw_free(job.cell_features);
    return status;
}
