/* Finding features that are rarely set in the same row.
 *
 * A feature marks the sampled rows that are outside its most frequent bin. From the one with the
 * most marks down, each joins the first open bundle that has marked next to none of its rows. */
#include "base/log.h"
#include "base/memory.h"
#include "base/sort.h"
#include "dataset/build/choose_storage.h"
#include "dataset/build/encoder.h"
#include "input/sparse.h"

enum {
    SCREEN_ROWS = 4096,
    MAX_SCREENED = 512,     /* features, since all pairs are tried */
    MAX_OPEN = 64,          /* bundles that can still be joined */
    MAX_TRIALS = 1 << 21,   /* fewer are kept open if there are very many features */
    ROWS_PER_CLASH = 10000, /* a bundle may have one clash for this many sampled rows */
};

/* The sample's rows, cell by cell. */
typedef struct marks {
    qw_binning *binning; /* has only the candidates, all sparse */
    qw_csr by_cell;
    void *memory;
} marks;

typedef struct row_list {
    const int32_t *rows;
    int64_t count;
} row_list;

typedef struct open_bundle {
    uint32_t *marked; /* a bit for each sampled row */
    int32_t founder;
    int32_t n_bins;
    int64_t n_marks;
    int64_t clashes_left;
} open_bundle;

/* ---- Marks ---------------------------------------------------------------------------------- */

/* Marks are the cells of a sparse store, so the device that has the sample finds them by encoding.
 */
static qw_status encode_sample(const qw_storage_job *job, qw_binning *binning, qw_store **out,
                               qw_error *err) {
    qw_status status = QW_OK;
    const qw_sample *sample = job->sample;
    const qw_encoder_plan plan = {binning, sample->n_rows, false, {.count = 1, .gpus = {QW_CPU}}};
    qw_encoder *encoder = NULL;
    QW_CHECK(qw_encoder_create(job->backends, &plan, &encoder, err));
    for (int64_t i = 0, row = 0; i < sample->n_parts; row += sample->parts[i++].rows.count)
        QW_TRY(qw_encoder_add(encoder, sample->parts[i], row, err));
    QW_TRY(qw_encoder_finish(encoder, out, err));
done:
    qw_encoder_free(encoder);
    return status;
}

static qw_status find_marks(const qw_storage_job *job, const int32_t *candidates, int32_t count,
                            marks *out, qw_error *err) {
    qw_status status = QW_OK;
    QW_CHECK(qw_binning_create(job->binning->n_inputs, &out->binning, err));
    for (int32_t i = 0; i < count; i++) {
        qw_input_bins *input = &out->binning->inputs[candidates[i]];
        QW_CHECK(qw_input_copy(input, &job->binning->inputs[candidates[i]], err));
        input->storage = QW_STORAGE_SPARSE;
        input->absent_bin = job->facts[candidates[i]].top_bin;
    }
    QW_CHECK(qw_binning_arrange(out->binning, err));
    qw_store *store = NULL;
    QW_CHECK(encode_sample(job, out->binning, &store, err));
    const qw_sparse by_row = {{.offsets = store->bins.sparse_offsets,
                               .indices = store->bins.sparse_cells,
                               .has_wide_offsets = true},
                              store->bins.n_rows,
                              store->bins.n_cells,
                              store->n_sparse_cells};
    if (store->n_sparse_cells)
        status = qw_sparse_transpose(&by_row, qw_backends_pool(job->backends), &out->by_cell,
                                     &out->memory, err);
    qw_store_release(store);
    return status;
}

static void free_marks(marks *all) {
    qw_binning_free(all->binning);
    qw_free(all->memory);
}

static row_list rows_of(const marks *all, int32_t input) {
    if (!all->memory) return (row_list){NULL, 0};
    const qw_feature *feature = &all->binning->features[all->binning->inputs[input].feature];
    const int64_t start = qw_csr_start(&all->by_cell, feature->first_cell);
    return (row_list){(const int32_t *)all->by_cell.indices + start,
                      qw_csr_start(&all->by_cell, feature->first_cell + feature->n_bins) - start};
}

/* ---- Bundling ------------------------------------------------------------------------------- */

typedef struct bundler {
    open_bundle open[MAX_OPEN];
    int32_t max_open;
    int32_t n_opened; /* in all; the oldest open one makes way for the next */
    int64_t n_rows;
    int64_t n_words;
    uint32_t *words;
} bundler;

static void mark(uint32_t *marked, row_list own) {
    for (int64_t i = 0; i < own.count; i++) marked[own.rows[i] >> 5] |= 1U << (own.rows[i] & 31);
}

/* Stops once there are more than `allowed`. */
static int64_t count_clashes(const uint32_t *marked, row_list own, int64_t allowed) {
    int64_t n_clashes = 0;
    for (int64_t i = 0; i < own.count && n_clashes <= allowed; i++)
        n_clashes += qw_bit(marked, own.rows[i]);
    return n_clashes;
}

static bool try_joining(open_bundle *bundle, row_list own, int32_t n_bins, int64_t n_rows) {
    const int64_t allowed = QW_MIN(bundle->clashes_left, own.count / 8);
    if (bundle->n_bins + n_bins > QW_SPREAD_BINS || bundle->n_marks + own.count > n_rows + allowed)
        return false;
    const int64_t n_clashes = bundle->n_marks ? count_clashes(bundle->marked, own, allowed) : 0;
    if (n_clashes > allowed) return false;
    mark(bundle->marked, own);
    bundle->n_bins += n_bins;
    bundle->n_marks += own.count - n_clashes;
    bundle->clashes_left -= n_clashes;
    return true;
}

/* Returns the founder of the bundle that the feature joins. */
static int32_t join(bundler *self, int32_t input, row_list own, int32_t n_bins) {
    for (int32_t i = QW_MAX(self->n_opened - self->max_open, 0); i < self->n_opened; i++) {
        open_bundle *bundle = &self->open[i % self->max_open];
        if (try_joining(bundle, own, n_bins, self->n_rows)) return bundle->founder;
    }
    const int32_t slot = self->n_opened++ % self->max_open;
    open_bundle *bundle = &self->open[slot];
    *bundle = (open_bundle){self->words + slot * self->n_words, input, 0, 0,
                            self->n_rows / ROWS_PER_CLASH};
    memset(bundle->marked, 0, (size_t)self->n_words * sizeof *bundle->marked);
    try_joining(bundle, own, n_bins, self->n_rows);
    return input;
}

/* In most dense data any two features clash too often within a few rows. The whole sample would
 * then give no bundle either, so the result does not depend on which rows are looked at here. */
static qw_status screen(const qw_storage_job *job, const int32_t *candidates, int32_t count,
                        bool *is_hopeless, qw_error *err) {
    if (count > MAX_SCREENED || job->sample->n_rows < 2 * SCREEN_ROWS) return QW_OK;
    qw_sample_part part = job->sample->parts[0];
    part.rows = qw_block_part(part.rows, 0, SCREEN_ROWS);
    const qw_sample few = {&part, 1, part.rows.count, job->sample->n_columns};
    marks all = {0};
    const qw_status status =
        find_marks(&(qw_storage_job){job->binning, job->facts, &few, job->backends}, candidates,
                   count, &all, err);
    const int64_t allowed = job->sample->n_rows / ROWS_PER_CLASH;
    *is_hopeless = status == QW_OK;
    for (int32_t i = 0; *is_hopeless && i < count; i++) {
        uint32_t marked[SCREEN_ROWS / 32] = {0};
        mark(marked, rows_of(&all, candidates[i]));
        for (int32_t k = 0; *is_hopeless && k < i; k++)
            *is_hopeless = count_clashes(marked, rows_of(&all, candidates[k]), allowed) > allowed;
    }
    free_marks(&all);
    return status;
}

/* Renames each bundle after its lowest column. `lowest` has room for every input column. */
static void name_by_lowest(const int32_t *candidates, int32_t count, int32_t *bundles,
                           int32_t *lowest) {
    for (int32_t i = count - 1; i >= 0; i--) lowest[bundles[candidates[i]]] = candidates[i];
    for (int32_t i = 0; i < count; i++) bundles[candidates[i]] = lowest[bundles[candidates[i]]];
}

qw_status qw_bundles_find(const qw_storage_job *job, const int32_t *candidates, int32_t count,
                          int32_t *bundles, qw_error *err) {
    qw_status status = QW_OK;
    marks all = {0};
    uint64_t *keys = NULL;
    bundler self = {.max_open = QW_MAX(QW_MIN(MAX_TRIALS / count, MAX_OPEN), 4),
                    .n_rows = job->sample->n_rows,
                    .n_words = qw_divide_up(job->sample->n_rows, 32)};
    bool is_hopeless = false;
    QW_CHECK(screen(job, candidates, count, &is_hopeless, err));
    if (is_hopeless) return QW_OK;
    QW_TRY(find_marks(job, candidates, count, &all, err));
    QW_TRY(QW_MALLOC(&self.words, self.max_open * self.n_words, err));
    QW_TRY(QW_MALLOC(&keys, 2 * (int64_t)job->binning->n_inputs, err));
    for (int32_t i = 0; i < count; i++)
        keys[i] = (uint64_t)(self.n_rows - rows_of(&all, candidates[i]).count) << 32 |
                  (uint32_t)candidates[i];
    const uint64_t *order = qw_sort_keys(keys, keys + count, (size_t)count);
    for (int32_t i = 0; i < count; i++) {
        const int32_t input = (int32_t)(uint32_t)order[i];
        QW_TRY(qw_progress("Bundling features", i, count, err));
        bundles[input] =
            join(&self, input, rows_of(&all, input), job->binning->inputs[input].n_bins);
    }
    name_by_lowest(candidates, count, bundles, (int32_t *)keys);
done:
    free_marks(&all);
    qw_free(self.words);
    qw_free(keys);
    return status;
}
