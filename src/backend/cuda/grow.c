#include "backend/cuda/grow.h"

#include "base/log.h"
#include "base/memory.h"

/* Screening is cut into several times as many warps as the card runs at once, to even out their
 * ends. The search has no more than that, or than keep its scratch for categories small. */
enum { SCREEN_ROUNDS = 4, MAX_CATEGORIES_BYTES = 32 << 20, FIRST_FLAGS = 64 << 10 };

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
    qw_log(workspace->base.setup.verbosity, QW_LOG_DEBUG,
           "The card made %lld splits ahead of the host, and routing filled its queue %lld times",
           (long long)counts[QW_RARE_SEQUELS], (long long)counts[QW_RARE_FULL_QUEUES]);
}

static void destroy(qw_workspace *base) {
    qw_cuda_workspace *workspace = (qw_cuda_workspace *)base;
    qw_backend *backend = base->backend;
    log_rare_paths(workspace);
    qw_cuda_free_strips(workspace);
    for (int32_t i = 0; i < 2; i++) {
        qw_cuda_free_plan(backend, &workspace->rooms[i]);
        qw_cuda_pinned_free(backend, workspace->rooms[i].results.splits);
    }
    QW_DEVICE_FREE(backend, workspace->tallies);
    QW_DEVICE_FREE(backend, workspace->rows);
    QW_DEVICE_FREE(backend, workspace->rare_paths);
    QW_DEVICE_FREE(backend, workspace->search.found);
    QW_DEVICE_FREE(backend, workspace->search.found_sets);
    QW_DEVICE_FREE(backend, workspace->search.categories);
    QW_DEVICE_FREE(backend, workspace->search.is_open);
    QW_DEVICE_FREE(backend, workspace->search.screened);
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
    return QW_DEVICE_ALLOC(backend, &args->screened,
                           QW_MAX(workspace->n_screen_warps, setup->max_searches), err);
}

/* No wave has more tasks than it can have searches. */
static qw_status reserve_results(const qw_workspace *workspace, qw_wave_results *out,
                                 qw_error *err) {
    const int64_t count = workspace->setup.max_searches;
    const size_t each_bytes = sizeof(qw_split) + 2 * sizeof(int64_t) +
                              (1 + (size_t)workspace->setup.n_set_words) * sizeof(uint32_t);
    QW_CHECK(
        qw_cuda_pinned_alloc(workspace->backend, &out->splits, (size_t)count, each_bytes, err));
    out->own_counts = (int64_t *)(out->splits + count);
    out->counts = out->own_counts + count;
    out->sequels = (int32_t *)(out->counts + count);
    out->sets = (uint32_t *)(out->sequels + count);
    return QW_OK;
}

static void survey_features(qw_cuda_workspace *workspace) {
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    workspace->has_unsure_rows = bins->sparse_offsets != NULL;
    for (int32_t i = 0; i < bins->n_features; i++) {
        const qw_feature *feature = &workspace->base.setup.features[i];
        workspace->has_spread_features |= feature->storage == QW_STORAGE_SPREAD;
        workspace->has_unscreened_features |= !qw_is_screened(feature);
        workspace->has_unsure_rows |= !qw_has_entry(feature) || qw_feature_n_columns(feature) > 2;
    }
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
    survey_features(workspace);
    QW_TRY(prepare_search(workspace, err));
    for (int32_t i = 0; i < 2; i++)
        QW_TRY(reserve_results(&workspace->base, &workspace->rooms[i].results, err));
    QW_TRY(QW_DEVICE_ALLOC(backend, &workspace->tallies, QW_WAVE_TALLIES, err));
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

/* About `n_warps` warps, to share the searches by runs of features. */
static int32_t count_warps(const qw_search_args *args, int64_t n_warps) {
    const int64_t most = args->most_searches;
    return (int32_t)QW_MAX(QW_MIN(n_warps, most * args->n_features), most);
}

static qw_status queue_search(qw_cuda_workspace *workspace, qw_error *err) {
    qw_backend *backend = workspace->base.backend;
    qw_search_args *args = &workspace->search;
    args->n_screen_warps = count_warps(args, workspace->n_screen_warps);
    args->n_search_warps = count_warps(args, workspace->max_search_warps);
    qw_grid grid = {.n_blocks = qw_divide_up(args->n_screen_warps, QW_SEARCH_WARPS),
                    .n_threads = QW_SEARCH_THREADS,
                    .waits_first =
                        !workspace->ends_with_histograms || args->counts != args->own_counts};
    QW_CHECK(QW_LAUNCH(backend, QW_KERNEL_OF(search, qw_screen_features), grid, args, err));
    grid.n_blocks = qw_divide_up(args->n_search_warps, QW_SEARCH_WARPS);
    grid.waits_first = false;
    return QW_LAUNCH(backend, QW_KERNEL_OF(search, qw_search_features), grid, args, err);
}

/* With room to spare, unless memory is short. */
static qw_status reserve_flags(qw_cuda_workspace *workspace, qw_error *err) {
    qw_search_args *args = &workspace->search;
    const int64_t count = (int64_t)args->most_searches * args->n_features;
    if (count <= workspace->n_flags) return QW_OK;
    int64_t n_flags = QW_MAX(2 * count, FIRST_FLAGS);
    QW_DEVICE_FREE(workspace->base.backend, args->is_open);
    workspace->n_flags = 0;
    qw_status status = QW_DEVICE_ALLOC(workspace->base.backend, &args->is_open, n_flags, err);
    if (status == QW_ERROR_MEMORY) {
        n_flags = count;
        status = QW_DEVICE_ALLOC(workspace->base.backend, &args->is_open, n_flags, err);
    }
    if (status == QW_OK) workspace->n_flags = n_flags;
    return status;
}

static qw_status search(qw_workspace *base, const qw_wave *wave, const int64_t *counts,
                        qw_error *err) {
    qw_cuda_workspace *workspace = (qw_cuda_workspace *)base;
    const qw_wave_room *room = qw_wave_room_of(workspace, 0);
    qw_search_args *args = &workspace->search;
    args->rules = *wave->rules;
    args->searches = room->plan.searches;
    args->tally = room->plan.tally;
    args->own_counts = room->plan.counts;
    args->counts = counts;
    args->floors = room->plan.floors;
    args->n_searches = wave->n_searches;
    args->most_searches = wave->n_searches + wave->n_sequel_searches;
    args->expects_open = workspace->has_unscreened_features || !qw_can_screen(wave->rules) ||
                         !wave->rules->has_free_outputs || wave->rules->weighs_features;
    args->n_tasks = wave->n_tasks;
    args->host_own_counts = room->results.own_counts;
    args->host_counts = room->results.counts;
    args->host_splits = room->results.splits;
    args->host_sequels = room->results.sequels;
    args->host_sets = room->results.sets;
    if (!wave->follows) args->n_features = 1; /* sequels have those of the wave before */
    for (int32_t i = 0; i < wave->n_searches; i++)
        args->n_features = QW_MAX(args->n_features, wave->searches[i].tree.n_features);
    QW_CHECK(reserve_flags(workspace, err));

    QW_CHECK(qw_cuda_enter(base->backend, err));
    const qw_status status = queue_search(workspace, err);
    qw_cuda_leave(base->backend);
    return status;
}

static qw_status collect(qw_workspace *base, bool is_followed, qw_wave_results *out,
                         qw_error *err) {
    qw_cuda_workspace *workspace = (qw_cuda_workspace *)base;
    *out = qw_wave_room_of(workspace, is_followed)->results;
    if (is_followed) return qw_cuda_await_mark(base->backend, err);
    QW_CHECK(qw_cuda_report_wave(workspace, err));
    return base->backend->memory->wait(base->backend, err);
}

const qw_grow_ops qw_cuda_grow_ops = {
    .policy = {.max_trees = QW_MAX_WAVE_TREES,
               .patience_percent = 90,
               .reach_percent = 100,
               .evict_percent = 200,
               .can_regroup = 1,
               .takes_sequels = true},
    .create = create,
    .destroy = destroy,
    .begin = begin,
    .build = qw_cuda_build_wave,
    .search = search,
    .collect = collect,
};
