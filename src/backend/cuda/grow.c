#include "backend/cuda/grow.h"

#include "base/log.h"
#include "base/memory.h"

/* Screening is cut into several times as many warps as the card runs at once, to even out their
 * ends. The search has no more than that, or than keep its scratch for categories small. */
enum { SCREEN_ROUNDS = 4, MAX_CATEGORIES_BYTES = 32 << 20, FIRST_TOPS = 64 << 10 };

static void log_rare_paths(const qw_cuda_workspace *workspace) {
    int64_t counts[QW_N_RARE_PATHS];
    if (!workspace->rare_paths ||
        QW_DOWNLOAD(workspace->base.backend, (int64_t *)counts, workspace->rare_paths,
                    QW_N_RARE_PATHS, NULL) != QW_OK)
        return;
    qw_log(workspace->base.setup.verbosity, QW_LOG_DEBUG,
           "Histograms met %lld cell wraps, %lld outliers and %lld nodes shared among blocks",
           (long long)counts[QW_RARE_WRAPS], (long long)counts[QW_RARE_OUTLIERS],
           (long long)counts[QW_RARE_SHARED]);
}

static void destroy(qw_workspace *base) {
    qw_cuda_workspace *workspace = (qw_cuda_workspace *)base;
    qw_backend *backend = base->backend;
    log_rare_paths(workspace);
    qw_cuda_free_strips(workspace);
    qw_cuda_free_plan(workspace);
    QW_DEVICE_FREE(backend, workspace->rows);
    QW_DEVICE_FREE(backend, workspace->rare_paths);
    QW_DEVICE_FREE(backend, workspace->search.found);
    QW_DEVICE_FREE(backend, workspace->search.found_sets);
    QW_DEVICE_FREE(backend, workspace->search.categories);
    QW_DEVICE_FREE(backend, workspace->search.tops);
    qw_cuda_pinned_free(backend, workspace->search.host_splits);
    qw_free(workspace);
}

static qw_status prepare_search(qw_cuda_workspace *workspace, qw_error *err) {
    qw_backend *backend = workspace->base.backend;
    const qw_grow_setup *setup = &workspace->base.setup;
    qw_search_args *args = &workspace->search;
    const int64_t n_words = setup->n_set_words;
    const qw_grid block = {.n_threads = QW_SEARCH_THREADS};
    int64_t n_blocks = 0;
    QW_CHECK(qw_cuda_resident_blocks(backend, QW_KERNEL_OF(search, qw_screen_features), block,
                                     &n_blocks, err));
    workspace->n_screen_warps = n_blocks * QW_SEARCH_WARPS * SCREEN_ROUNDS;
    QW_CHECK(qw_cuda_resident_blocks(backend, QW_KERNEL_OF(search, qw_search_features), block,
                                     &n_blocks, err));
    const int64_t n_affordable =
        MAX_CATEGORIES_BYTES / (n_words * 32 * (int64_t)sizeof(qw_category) + 1);
    workspace->max_search_warps =
        QW_MAX(QW_MIN(n_blocks * QW_SEARCH_WARPS, n_affordable), setup->max_searches);
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args->found, workspace->max_search_warps, err));
    QW_CHECK(
        QW_DEVICE_ALLOC(backend, &args->found_sets, workspace->max_search_warps * n_words, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args->categories, workspace->max_search_warps * n_words * 32,
                             err));

    /* No wave has more tasks than it can have searches. */
    const size_t each_bytes = sizeof(qw_split) + 2 * sizeof(int64_t) + n_words * sizeof(uint32_t);
    QW_CHECK(qw_cuda_pinned_alloc(backend, &args->host_splits, (size_t)setup->max_searches,
                                  each_bytes, err));
    args->host_own_counts = (int64_t *)(args->host_splits + setup->max_searches);
    args->host_counts = args->host_own_counts + setup->max_searches;
    args->host_sets = (uint32_t *)(args->host_counts + setup->max_searches);
    return QW_OK;
}

static qw_status create(qw_backend *backend, const qw_grow_setup *setup, qw_workspace **out,
                        qw_error *err) {
    qw_status status = QW_OK;
    qw_cuda_workspace *workspace = NULL;
    *out = NULL;
    QW_CHECK(QW_CALLOC(&workspace, 1, err));
    workspace->base.backend = backend;
    workspace->base.setup = *setup;
    QW_TRY(QW_DEVICE_ALLOC(backend, &workspace->rows, setup->n_trees * setup->layers[0].bins.n_rows,
                           err));
    QW_TRY(qw_cuda_resident_blocks(backend, QW_KERNEL_OF(route, qw_route_rows),
                                   (qw_grid){.n_threads = QW_ROUTE_THREADS},
                                   &workspace->n_route_blocks, err));
    QW_TRY(prepare_search(workspace, err));
    QW_TRY(qw_cuda_copy_columns(workspace, err));
    if (setup->verbosity >= QW_LOG_DEBUG) {
        const int64_t zeros[QW_N_RARE_PATHS] = {0};
        QW_TRY(QW_DEVICE_DUPLICATE(backend, &workspace->rare_paths, zeros, QW_N_RARE_PATHS, err));
    }
    *out = &workspace->base;
    return QW_OK;
done:
    destroy(&workspace->base);
    return status;
}

static qw_status begin(qw_workspace *base, qw_error *err) {
    return qw_cuda_make_strips((qw_cuda_workspace *)base, err);
}

/* Shares each search among equal runs of features, on about `n_warps` warps in all. */
static qw_grid grid_of_runs(int64_t n_warps, qw_search_args *args) {
    const int64_t max_runs = QW_MAX(n_warps / QW_MAX(args->n_searches, 1), 1);
    args->n_runs = (int32_t)QW_MIN(args->n_features, max_runs);
    const int64_t n_blocks =
        qw_divide_up((int64_t)args->n_runs * args->n_searches, QW_SEARCH_WARPS);
    return (qw_grid){.n_blocks = n_blocks, .n_threads = QW_SEARCH_THREADS};
}

static qw_status queue_search(qw_cuda_workspace *workspace, qw_error *err) {
    qw_backend *backend = workspace->base.backend;
    qw_search_args *args = &workspace->search;
    qw_grid grid = grid_of_runs(workspace->n_screen_warps, args);
    grid.waits_first = !workspace->ends_with_histograms || args->counts != args->own_counts;
    QW_CHECK(QW_LAUNCH(backend, QW_KERNEL_OF(search, qw_screen_features), grid, args, err));
    grid = grid_of_runs(workspace->max_search_warps, args);
    QW_CHECK(QW_LAUNCH(backend, QW_KERNEL_OF(search, qw_search_features), grid, args, err));
    grid.n_blocks = qw_divide_up(args->n_searches + QW_COUNT_WARPS, QW_SEARCH_WARPS);
    return QW_LAUNCH(backend, QW_KERNEL_OF(search, qw_report_splits), grid, args, err);
}

/* With room to spare, unless memory is short. */
static qw_status reserve_tops(qw_cuda_workspace *workspace, qw_error *err) {
    qw_search_args *args = &workspace->search;
    const int64_t count = (int64_t)args->n_searches * args->n_features;
    if (count <= workspace->n_tops) return QW_OK;
    int64_t n_tops = QW_MAX(2 * count, FIRST_TOPS);
    QW_DEVICE_FREE(workspace->base.backend, args->tops);
    workspace->n_tops = 0;
    qw_status status = QW_DEVICE_ALLOC(workspace->base.backend, &args->tops, n_tops, err);
    if (status == QW_ERROR_MEMORY) {
        n_tops = count;
        status = QW_DEVICE_ALLOC(workspace->base.backend, &args->tops, n_tops, err);
    }
    if (status == QW_OK) workspace->n_tops = n_tops;
    return status;
}

static qw_status search(qw_workspace *base, const qw_wave *wave, const int64_t *counts,
                        qw_wave_results *out, qw_error *err) {
    qw_cuda_workspace *workspace = (qw_cuda_workspace *)base;
    qw_backend *backend = base->backend;
    qw_search_args *args = &workspace->search;
    args->rules = *wave->rules;
    args->searches = workspace->plan.searches;
    args->own_counts = workspace->plan.counts;
    args->counts = counts;
    args->floors = workspace->plan.floors;
    args->n_searches = wave->n_searches;
    args->n_tasks = wave->n_tasks;
    args->n_features = 1;
    for (int32_t i = 0; i < wave->n_searches; i++)
        args->n_features = QW_MAX(args->n_features, wave->searches[i].tree.n_features);
    QW_CHECK(reserve_tops(workspace, err));

    *out = (qw_wave_results){args->host_own_counts, args->host_counts, args->host_splits,
                             args->host_sets};

    QW_CHECK(qw_cuda_enter(backend, err));
    qw_status status = queue_search(workspace, err);
    if (status == QW_OK) status = backend->memory->wait(backend, err);
    qw_cuda_leave(backend);
    return status;
}

const qw_grow_ops qw_cuda_grow_ops = {
    .policy = {.max_trees = QW_MAX_WAVE_TREES,
               .patience_percent = 90,
               .reach_percent = 40,
               .evict_percent = 200,
               .can_regroup = 1},
    .create = create,
    .destroy = destroy,
    .begin = begin,
    .build = qw_cuda_build_wave,
    .search = search,
};
