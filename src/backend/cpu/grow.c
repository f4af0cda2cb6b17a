#include "backend/cpu/grow.h"

#include "backend/cpu/backend.h"
#include "backend/cpu/strips.h"
#include "base/memory.h"

static void destroy(qw_workspace *base) {
    qw_cpu_workspace *workspace = (qw_cpu_workspace *)base;
    for (int32_t i = 0; workspace->scratch && i < qw_pool_size(base->backend->pool); i++) {
        qw_free(workspace->scratch[i].block);
        qw_free(workspace->scratch[i].cells);
        qw_free(workspace->scratch[i].categories);
        qw_free(workspace->scratch[i].counts);
        qw_free(workspace->scratch[i].routes);
        qw_free(workspace->scratch[i].set);
        qw_stops_free(&workspace->scratch[i].stops);
    }
    qw_free(workspace->scratch);
    qw_cpu_free_packed(&workspace->packed);
    qw_cpu_free_columns(&workspace->by_column);
    qw_free(workspace->rows);
    qw_free(workspace->spare_rows);
    qw_free(workspace->groups);
    qw_free(workspace->pieces);
    qw_free(workspace->sets);
    qw_free(workspace->tops);
    qw_cpu_free_strips(workspace->strips);
    qw_free(workspace);
}

static qw_status fill_scratch(const qw_grow_setup *setup, qw_cpu_scratch *scratch, qw_error *err) {
    int32_t n_bins = QW_MAX_CODES;
    for (int32_t i = 0; i < setup->layers[0].bins.n_features; i++)
        n_bins = QW_MAX(n_bins, setup->features[i].n_bins);
    scratch->has_avx2 = qw_cpu_has_avx2();
    QW_CHECK(QW_MALLOC_ALIGNED(&scratch->block, 1, err));
    QW_CHECK(QW_MALLOC_ALIGNED(&scratch->cells, QW_SLAB_COLUMNS * QW_MAX_CODES, err));
    QW_CHECK(QW_MALLOC(&scratch->categories, (size_t)setup->n_set_words * 32 * 2, err));
    QW_CHECK(QW_MALLOC_ALIGNED(&scratch->counts, n_bins, err));
    QW_CHECK(QW_MALLOC_ALIGNED(&scratch->routes, n_bins, err));
    QW_CHECK(qw_stops_create(n_bins, &scratch->stops, err));
    return QW_MALLOC_ALIGNED(&scratch->set, setup->n_set_words, err);
}

static qw_status create(qw_backend *backend, const qw_grow_setup *setup, qw_workspace **out,
                        qw_error *err) {
    qw_status status = QW_OK;
    qw_cpu_workspace *workspace = NULL;
    const int32_t n_threads = qw_pool_size(backend->pool);
    const int64_t n_rows = setup->layers[0].bins.n_rows;
    *out = NULL;
    QW_CHECK(QW_MALLOC_ALIGNED(&workspace, 1, err));
    memset(workspace, 0, sizeof *workspace);
    workspace->base.backend = backend;
    workspace->base.setup = *setup;
    workspace->base.filters_splits = setup->has_all_rows;
    workspace->is_plain = !qw_cpu_uses_vectors();
    QW_TRY(QW_MALLOC_ALIGNED(&workspace->rows, n_rows + QW_LOOK_AHEAD_ROWS, err));
    memset(workspace->rows + n_rows, 0, QW_LOOK_AHEAD_ROWS * sizeof *workspace->rows);
    QW_TRY(QW_MALLOC_ALIGNED(&workspace->spare_rows, n_rows, err));
    QW_TRY(QW_RESERVE(&workspace->groups, &workspace->groups_capacity, 1, err));
    QW_TRY(QW_CALLOC(&workspace->scratch, n_threads, err));
    for (int32_t i = 0; i < n_threads; i++)
        QW_TRY(fill_scratch(setup, &workspace->scratch[i], err));
    qw_cpu_list_lane_orders(workspace);
    QW_TRY(qw_cpu_copy_columns(workspace, err));
    QW_TRY(qw_cpu_make_strips(workspace, err));
    QW_TRY(qw_cpu_index_sparse(workspace, err));
    *out = &workspace->base;
    return QW_OK;
done:
    destroy(&workspace->base);
    return status;
}

static qw_status begin(qw_workspace *base, qw_error *err) {
    qw_cpu_workspace *workspace = (qw_cpu_workspace *)base;
    qw_cpu_list_rows(workspace);
    workspace->sums_strips = workspace->strips && (workspace->strips->serves_every_tree ||
                                                   qw_packed_column_count(base) == 0);
    return workspace->sums_strips ? QW_OK : qw_cpu_pack_columns(workspace, err);
}

static qw_status build(qw_workspace *base, const qw_wave *wave, const int64_t **counts,
                       qw_error *err) {
    qw_cpu_workspace *workspace = (qw_cpu_workspace *)base;
    *counts = workspace->counts;
    QW_CHECK(qw_cpu_route(workspace, wave, err));
    if (!workspace->sums_strips) return qw_cpu_build_histograms(workspace, wave, err);
    qw_cpu_sum_strips(workspace, wave);
    return QW_OK;
}

static qw_status search(qw_workspace *base, const qw_wave *wave, const int64_t *counts,
                        qw_error *err) {
    qw_cpu_workspace *workspace = (qw_cpu_workspace *)base;
    memcpy(workspace->all_counts, counts, (size_t)wave->n_tasks * sizeof *counts);
    return qw_cpu_search(workspace, wave, err);
}

static qw_status collect(qw_workspace *base, bool is_followed, qw_wave_results *out,
                         qw_error *err) {
    (void)is_followed, (void)err;
    qw_cpu_workspace *workspace = (qw_cpu_workspace *)base;
    *out = (qw_wave_results){workspace->counts, workspace->all_counts, workspace->splits,
                             workspace->sets, NULL};
    return QW_OK;
}

/* A wave costs the CPU little, so it works ahead only where the work is all but sure to count. */
const qw_grow_ops qw_cpu_grow_ops = {
    .policy = {.max_trees = 1,
               .min_guessing_threads = 2,
               .max_guessing_bytes = 192 << 10,
               .patience_percent = 130,
               .reach_percent = 12,
               .evict_percent = QW_THRIFTY_EVICT_PERCENT},
    .create = create,
    .destroy = destroy,
    .begin = begin,
    .build = build,
    .search = search,
    .collect = collect,
    .end = qw_cpu_number_rows,
};
