#include "dataset/build/choose_storage.h"

#include "base/memory.h"

enum {
    /* A column is light if under one row in this many has a value to store. */
    LIGHT_ROWS = 32,
    /* A few light columns cost less than having a sparse store at all. */
    FEW_COLUMNS = QW_SLAB_COLUMNS,
    /* What a sparse cell costs, in bytes of a column. */
    SPARSE_CELL_COST = 16,
};

/* A group is a bundle or a single feature; its figures are kept at its lowest input column. */
typedef struct group {
    int64_t n_marks;
    int32_t n_members;
    int32_t n_columns;
    bool is_sparse;
} group;

static int32_t columns_for(int32_t n_bins) {
    return n_bins <= QW_MAX_CODES ? 1 : (int32_t)qw_divide_up(n_bins, QW_SPREAD_BINS);
}

static bool is_light(const qw_storage_job *job, const group *own) {
    return own->n_marks * LIGHT_ROWS < (int64_t)job->sample->n_rows * own->n_columns;
}

static int64_t light_allowance(int64_t n_heavy_columns) {
    return QW_MAX(n_heavy_columns / 4, FEW_COLUMNS);
}

/* Decides which groups go to the sparse store, and returns the cost of the sample stored so. */
static int64_t plan(const qw_storage_job *job, const int32_t *bundles, group *groups) {
    const qw_binning *binning = job->binning;
    memset(groups, 0, (size_t)binning->n_inputs * sizeof *groups);
    for (int32_t i = 0; i < binning->n_inputs; i++) {
        if (!binning->inputs[i].n_bins) continue;
        group *own = &groups[bundles ? bundles[i] : i];
        own->n_marks += job->facts[i].n_marks;
        own->n_members++;
        own->n_columns = columns_for(binning->inputs[i].n_bins);
        own->is_sparse = own->n_columns > QW_MAX_SPREAD_COLUMNS;
    }
    int64_t n_columns[2] = {0, 0}; /* heavy and light */
    for (const group *own = groups; own < groups + binning->n_inputs; own++)
        if (!own->is_sparse) n_columns[is_light(job, own)] += own->n_columns;
    const bool sheds_light =
        job->backends->params->is_enable_sparse && n_columns[1] > light_allowance(n_columns[0]);
    int64_t n_cells = 0;
    for (group *own = groups; own < groups + binning->n_inputs; own++) {
        own->is_sparse |= sheds_light && is_light(job, own);
        if (own->is_sparse) n_cells += own->n_marks;
    }
    const int64_t width = n_columns[0] + (sheds_light ? 0 : n_columns[1]);
    return qw_divide_up(width, QW_NARROW_SLAB_COLUMNS) * QW_NARROW_SLAB_COLUMNS *
               job->sample->n_rows +
           SPARSE_CELL_COST * n_cells;
}

/* Returns how many features could share a column, or 0 if no bundle of them could be of use. */
static int32_t list_candidates(const qw_storage_job *job, int32_t *candidates) {
    const int64_t n_rows = job->sample->n_rows;
    int32_t count = 0;
    int64_t n_features = 0;
    int64_t n_bins = 0;
    bool could_be_heavy = !job->backends->params->is_enable_sparse;
    for (int32_t i = 0; i < job->binning->n_inputs; i++) {
        const int32_t own_bins = job->binning->inputs[i].n_bins;
        const int64_t n_marks = job->facts[i].n_marks;
        n_features += own_bins > 0;
        if (!own_bins || 2 * own_bins > QW_SPREAD_BINS || 2 * n_marks > n_rows) continue;
        candidates[count++] = i;
        n_bins += own_bins;
        could_be_heavy |= n_marks * QW_SPREAD_BINS / own_bins * LIGHT_ROWS >= n_rows;
    }
    const bool could_be_few = n_bins / QW_SPREAD_BINS <= light_allowance(n_features - count);
    const bool is_of_use = n_features > QW_NARROW_SLAB_COLUMNS && (could_be_heavy || could_be_few);
    return job->backends->params->enable_bundle && count > 1 && is_of_use ? count : 0;
}

static void apply(const qw_storage_job *job, const int32_t *bundles, const group *groups) {
    for (int32_t i = 0; i < job->binning->n_inputs; i++) {
        qw_input_bins *input = &job->binning->inputs[i];
        if (!input->n_bins) continue;
        const group *own = &groups[bundles ? bundles[i] : i];
        const bool is_bundled = bundles && !own->is_sparse && own->n_members > 1;
        input->storage = own->n_columns > 1 ? QW_STORAGE_SPREAD : QW_STORAGE_PLAIN;
        if (own->is_sparse) input->storage = QW_STORAGE_SPARSE;
        if (is_bundled) input->storage = QW_STORAGE_BUNDLED;
        input->absent_bin = is_bundled || own->is_sparse ? job->facts[i].top_bin : -1;
        input->bundle = is_bundled ? bundles[i] : 0;
    }
}

qw_status qw_choose_storage(const qw_storage_job *job, qw_error *err) {
    qw_status status = QW_OK;
    const int32_t n_inputs = job->binning->n_inputs;
    group *groups = NULL;
    int32_t *candidates = NULL;
    int32_t *bundles = NULL;
    QW_TRY(QW_MALLOC(&groups, n_inputs, err));
    QW_TRY(QW_MALLOC(&candidates, n_inputs, err));
    QW_TRY(QW_MALLOC(&bundles, n_inputs, err));
    const int64_t unbundled_cost = plan(job, NULL, groups);
    apply(job, NULL, groups);
    const int32_t n_candidates = list_candidates(job, candidates);
    if (n_candidates == 0) goto done;
    for (int32_t i = 0; i < n_inputs; i++) bundles[i] = i;
    QW_TRY(qw_bundles_find(job, candidates, n_candidates, bundles, err));
    if (plan(job, bundles, groups) < unbundled_cost) apply(job, bundles, groups);
done:
    qw_free(groups);
    qw_free(candidates);
    qw_free(bundles);
    return status;
}
