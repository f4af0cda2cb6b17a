/* Split search. A piece of work is a run of features of one node, or of two siblings, whose cells
 * are then read while they are still in the cache. */
#include "backend/cpu/backend.h"
#include "backend/cpu/strips.h"
#include "base/memory.h"

enum { PIECES_PER_THREAD = 4, BATCH_FEATURES = 32, PREFETCH_CELLS = 256 };

typedef struct searching {
    qw_cpu_workspace *workspace;
    const qw_wave *wave;
    int32_t n_runs;
    const int32_t *firsts; /* the searches that do not follow a sibling's */
    const int32_t *starts; /* of the runs among the tree's features; NULL if they are even */
    qw_split *found;       /* for each search and run */
    uint32_t *sets;
    const int32_t *unsure; /* the searches whose splits may lack rows */
} searching;

typedef uint64_t two_sums __attribute__((vector_size(32), aligned(16), may_alias));

/* The parent's cells have mostly left the cache, so those `n_ahead` on are fetched meanwhile. */
QW_SPECIALISED void subtract(qw_sum *cells, const qw_sum *sibling, int64_t count, int64_t n_ahead) {
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the histogram */
        __builtin_prefetch((const void *)((uintptr_t)&cells[i] + n_ahead * sizeof *cells), 0, 2);
        *(two_sums *)&cells[i] -= *(const two_sums *)&sibling[i];
        *(two_sums *)&cells[i + 2] -= *(const two_sums *)&sibling[i + 2];
    }
    for (; i < count; i++) *(qw_sum_vector *)&cells[i] -= *(const qw_sum_vector *)&sibling[i];
}

QW_AVX2 static void subtract_avx2(qw_sum *cells, const qw_sum *sibling, int64_t count,
                                  int64_t n_ahead) {
    subtract(cells, sibling, count, n_ahead);
}

/* One node's search of a run of features. */
typedef struct searcher {
    qw_scan scan;
    qw_split best;
    uint32_t *best_set;
    qw_cpu_scratch *scratch;
    qw_cpu_screen screen;
    bool is_plain;
    int32_t foreign_cell; /* where another thread's cells follow the run's, or 0 */
    qw_feature_bound bounds[BATCH_FEATURES];
} searcher;

/* Fetching the cells that another thread is subtracting would take them from its cache. */
static int64_t count_cells_ahead(const searcher *self, const qw_feature *feature) {
    const int32_t n_own = self->foreign_cell - feature->first_cell - feature->n_bins;
    return n_own >= 0 ? QW_MIN(n_own, PREFETCH_CELLS) : PREFETCH_CELLS;
}

static inline void complete_plane(const searcher *self, const qw_feature *feature, qw_sum *plane,
                                  qw_sum total) {
    const qw_search *node = self->scan.node;
    qw_sum_vector *cells = (qw_sum_vector *)(plane + feature->first_cell);
    const int32_t n_bins = feature->n_bins;
    qw_sum_vector rest = {(uint64_t)total.g, (uint64_t)total.h};
    if (node->sibling) {
        const qw_sum *sibling = node->sibling + (plane - node->cells) + feature->first_cell;
        (self->screen.has_avx2 ? subtract_avx2 : subtract)((qw_sum *)cells, sibling, n_bins,
                                                           count_cells_ahead(self, feature));
    }
    if (feature->absent_bin < 0) return;
#pragma GCC unroll 2
    for (int32_t bin = 0; bin < n_bins; bin++) rest -= cells[bin];
    cells[feature->absent_bin] += rest;
}

static void complete_feature(const searcher *self, int32_t index) {
    const qw_scan *scan = &self->scan;
    const qw_split_rules *rules = scan->rules;
    const qw_search *node = scan->node;
    complete_plane(self, &rules->features[index], node->cells, node->total);
    qw_sum *counts = rules->count_plane ? node->cells + rules->count_plane : node->true_counts;
    if (rules->count_plane || node->true_counts)
        complete_plane(self, &rules->features[index], counts, (qw_sum){0, scan->total.count});
    if (rules->unpaid_plane && node->sibling)
        node->cells[rules->unpaid_plane + index].h -= node->sibling[rules->unpaid_plane + index].h;
}

static qw_feature_bound bound_feature(const searcher *self, int32_t index) {
    const qw_feature_bound none = {-QW_INFINITY, false};
    const qw_feature_bound unknown = {QW_INFINITY, false};
    const qw_scan *scan = &self->scan;
    const qw_search *node = scan->node;
    const qw_feature *feature = &scan->rules->features[index];
    const bool may_split = (!node->was_live || node->was_live[index]) &&
                           (self->is_plain || scan->total.count >= 2 * scan->least.count);
    if (may_split || scan->rules->keeps_dead) complete_feature(self, index);
    if (!may_split || (node->scope != QW_SEARCH_ALL && node->scope != index)) return none;
    if (self->is_plain || feature->is_categorical) return unknown;
    if (feature->absent_bin >= 0 && qw_cpu_is_too_rare(scan, feature)) return none;
    if (scan->rules->is_random && self->screen.has_counts)
        return unknown; /* it has one candidate */
    return qw_cpu_bound_numbers(&self->screen, index);
}

/* A feature's best split, with its gain weighed. Its set is left in the scratch. */
static qw_split best_split(const searcher *self, const qw_scan *scan, int32_t index) {
    qw_split split =
        scan->rules->features[index].is_categorical
            ? qw_cpu_search_categories(scan, index, self->scratch)
            : qw_cpu_search_numbers(scan, index, self->is_plain ? NULL : &self->screen);
    if (split.rule.feature >= 0) split.gain = qw_weigh_gain(scan, index, split.gain);
    return split;
}

static bool beats_best(const searcher *self, const qw_split *split) {
    return split->gain > -QW_INFINITY && qw_split_beats(split, &self->best);
}

static void offer_split(searcher *self, const qw_split *split) {
    if (!beats_best(self, split)) return;
    self->best = *split;
    const int32_t n_words = qw_set_words(&self->scan.rules->features[split->rule.feature]);
    memcpy(self->best_set, self->scratch->set, (size_t)n_words * sizeof(uint32_t));
}

/* Searches a feature as far as its bound makes necessary, and returns whether it has a split. */
static bool search_feature(searcher *self, int32_t index, qw_feature_bound bound, double *top) {
    const qw_scan *scan = &self->scan;
    *top = -QW_INFINITY;
    if (bound.gain == -QW_INFINITY) return false;
    if (bound.gain < QW_INFINITY && scan->rules->feature_rules[index].contribution >= 0) {
        *top = qw_weigh_gain(scan, index, bound.gain);
        if (*top < self->best.gain)
            return bound.has_split || (qw_marks_live(scan->node) && qw_cpu_has_split(scan, index));
    }
    const qw_split split = best_split(self, scan, index);
    *top = split.gain;
    offer_split(self, &split);
    return split.rule.feature >= 0;
}

/* The likeliest winner goes first, so that the bounds rule out most of the others. */
static void search_batch(searcher *self, const int32_t *features, int32_t count, double *tops) {
    const qw_search *node = self->scan.node;
    int32_t first = 0;
    for (int32_t i = 1; i < count; i++)
        if (self->bounds[first].gain == QW_INFINITY ||
            (self->bounds[i].gain > self->bounds[first].gain && self->bounds[i].gain < QW_INFINITY))
            first = i;
    for (int32_t turn = 0; turn < count; turn++) {
        const int32_t i = turn == 0 ? first : turn - (turn <= first);
        const bool has_split = search_feature(self, features[i], self->bounds[i], &tops[i]);
        if (qw_marks_live(node)) node->is_live[features[i]] = has_split;
    }
}

static void begin_searcher(searcher *self, const searching *job, int64_t search, int32_t thread) {
    self->scan =
        qw_scan_begin(job->wave->rules, &job->wave->searches[search], job->workspace->all_counts);
    self->best = qw_no_split();
    self->scratch = &job->workspace->scratch[thread];
    self->screen = qw_cpu_screen_begin(&self->scan, job->workspace->base.batch.max_row_h[0],
                                       &self->scratch->stops, self->scratch->has_avx2);
    self->is_plain = job->workspace->is_plain;
    self->foreign_cell = 0;
}

static double *tops_of(const searching *job, int64_t search) {
    return job->workspace->tops + search * job->wave->searches->tree.n_features;
}

static int64_t start_of_run(const searching *job, int64_t run) {
    return job->starts ? job->starts[run]
                       : job->wave->searches->tree.n_features * run / job->n_runs;
}

static int32_t first_foreign_cell(const searching *job, int64_t run) {
    if (!job->starts || run + 1 == job->n_runs) return 0;
    const int32_t last = job->wave->searches->tree.features[job->starts[run + 1] - 1];
    const qw_feature *feature = &job->wave->rules->features[last];
    return feature->first_cell + feature->n_bins;
}

static void search_piece(void *context, int64_t index, int32_t thread) {
    const searching *job = context;
    const qw_wave *wave = job->wave;
    const int64_t first = job->firsts[index / job->n_runs];
    const int64_t run = index % job->n_runs;
    const qw_search *nodes = &wave->searches[first];
    const int64_t n_nodes = first + 1 < wave->n_searches && nodes[1].sibling ? 2 : 1;
    const int64_t place = first * job->n_runs + run;
    searcher searchers[2];
    for (int64_t i = 0; i < n_nodes; i++) {
        begin_searcher(&searchers[i], job, first + i, thread);
        searchers[i].best_set = job->sets + (place + i * job->n_runs) * wave->rules->n_set_words;
        searchers[i].foreign_cell = first_foreign_cell(job, run);
    }
    const qw_tree_rules *tree = &nodes->tree;
    const int64_t end = start_of_run(job, run + 1);
    for (int64_t at = start_of_run(job, run); at < end; at += BATCH_FEATURES) {
        const int32_t count = (int32_t)QW_MIN(end - at, BATCH_FEATURES);
        for (int32_t k = 0; k < count; k++)
            for (int64_t i = 0; i < n_nodes; i++)
                searchers[i].bounds[k] = bound_feature(&searchers[i], tree->features[at + k]);
        for (int64_t i = 0; i < n_nodes; i++)
            search_batch(&searchers[i], tree->features + at, count, tops_of(job, first + i) + at);
    }
    for (int64_t i = 0; i < n_nodes; i++) job->found[place + i * job->n_runs] = searchers[i].best;
}

/* ---- True counts ---------------------------------------------------------------------------- */

static bool may_lack_rows(const searching *job, const qw_search *node, const qw_split *split) {
    return qw_may_lack_rows(job->wave->rules, split, node->total.h,
                            job->workspace->base.batch.max_row_h[0]);
}

/* Counts the rows of the split's feature into the scratch, and says whether the split has enough.
 */
static bool count_split(const searching *job, const searcher *self, qw_rule rule,
                        const uint32_t *set) {
    const qw_feature *feature = &self->scan.rules->features[rule.feature];
    qw_sum *counts = self->scratch->counts;
    qw_cpu_count_bins(job->workspace, self->scan.node->group, rule.feature, counts);
    if (feature->is_categorical) rule.threshold = 0;
    int64_t n_left = 0;
    for (int32_t bin = 0; bin < feature->n_bins; bin++)
        n_left += counts[bin].h * qw_goes_left(&rule, feature, set, bin);
    return qw_has_rows(&self->scan, n_left);
}

/* For the feature just counted. */
static qw_split filtered_split(const searcher *self, int32_t index) {
    qw_search node = *self->scan.node;
    node.true_counts = self->scratch->counts;
    node.first_counted = self->scan.rules->features[index].first_cell;
    qw_scan scan = self->scan;
    scan.node = &node;
    return best_split(self, &scan, index);
}

/* If a node's split lacks rows, looks again at the features that might beat what is left of it. */
static void filter_node(void *context, int64_t index, int32_t thread) {
    const searching *job = context;
    const int32_t search = job->unsure[index];
    qw_split *result = &job->workspace->splits[search];
    searcher self;
    begin_searcher(&self, job, search, thread);
    self.best_set = job->workspace->sets + (int64_t)search * job->wave->rules->n_set_words;
    if (count_split(job, &self, result->rule, self.best_set)) return;
    qw_split split = filtered_split(&self, result->rule.feature);
    offer_split(&self, &split);
    const qw_tree_rules *tree = &self.scan.node->tree;
    const double *tops = tops_of(job, search);
    for (int32_t i = 0; i < tree->n_features; i++) {
        const int32_t feature = tree->features[i];
        if (tops[i] == -QW_INFINITY || tops[i] < self.best.gain || feature == result->rule.feature)
            continue;
        split = best_split(&self, &self.scan, feature);
        if (beats_best(&self, &split) && may_lack_rows(job, self.scan.node, &split) &&
            !count_split(job, &self, split.rule, self.scratch->set))
            split = filtered_split(&self, feature);
        offer_split(&self, &split);
    }
    if (self.best.rule.feature >= 0) qw_split_set_outputs(&self.scan, &self.best);
    *result = self.best;
}

static void filter_splits(searching *job) {
    int32_t unsure[QW_MAX_WAVE_SEARCHES];
    int32_t count = 0;
    for (int32_t i = 0; i < job->wave->n_searches; i++)
        if (may_lack_rows(job, &job->wave->searches[i], &job->workspace->splits[i]))
            unsure[count++] = i;
    job->unsure = unsure;
    qw_pool_run(job->workspace->base.backend->pool, count, filter_node, job);
    job->unsure = NULL;
}

/* ---- The wave ------------------------------------------------------------------------------- */

static void choose_best(const searching *job, int32_t search) {
    qw_cpu_workspace *workspace = job->workspace;
    const size_t n_words = (size_t)job->wave->rules->n_set_words;
    const size_t first = (size_t)search * (size_t)job->n_runs;
    size_t best = first;
    for (size_t i = first + 1; i < first + (size_t)job->n_runs; i++)
        if (qw_split_beats(&job->found[i], &job->found[best])) best = i;
    qw_split *split = &workspace->splits[search];
    *split = job->found[best];
    if (split->rule.feature < 0) return;
    const qw_scan scan =
        qw_scan_begin(job->wave->rules, &job->wave->searches[search], workspace->all_counts);
    qw_split_set_outputs(&scan, split);
    memcpy(workspace->sets + search * n_words, job->sets + best * n_words,
           n_words * sizeof *job->sets);
}

static int64_t count_runs(const qw_cpu_workspace *workspace, const qw_wave *wave) {
    const int32_t n_threads = qw_pool_size(workspace->base.backend->pool);
    const int64_t n_wanted = n_threads > 1 ? 2 * PIECES_PER_THREAD * n_threads : 1;
    const int64_t max_runs = QW_MAX(wave->searches->tree.n_features / 2, 1);
    return QW_MIN(qw_divide_up(n_wanted, wave->n_searches), max_runs);
}

/* The thread that summed a range of strips for a task is mostly dealt its nodes, and others help
 * when they run out of work: what a feature costs depends on the node. */
static void search_pieces(searching *job) {
    qw_pool *pool = job->workspace->base.backend->pool;
    int32_t firsts[QW_MAX_WAVE_SEARCHES];
    int64_t count = 0;
    for (int32_t i = 0; i < job->wave->n_searches; i++)
        if (!job->wave->searches[i].sibling) firsts[count++] = i;
    job->firsts = firsts;
    if (job->starts)
        qw_pool_deal(pool, job->n_runs * qw_strip_sharers(job->workspace->strips, job->n_runs),
                     count * job->n_runs, search_piece, job);
    else
        qw_pool_run(pool, count * job->n_runs, search_piece, job);
    job->firsts = NULL;
}

qw_status qw_cpu_search(qw_cpu_workspace *workspace, const qw_wave *wave, qw_error *err) {
    const size_t n_words = (size_t)wave->rules->n_set_words;
    QW_CHECK(
        QW_RESERVE(&workspace->sets, &workspace->sets_capacity, wave->n_searches * n_words, err));
    if (wave->n_searches == 0) return QW_OK;
    const int64_t n_features = wave->searches->tree.n_features;
    QW_CHECK(QW_RESERVE(&workspace->tops, &workspace->tops_capacity,
                        wave->n_searches * n_features + 1, err));
    int32_t starts[QW_MAX_STRIP_FEATURES + 1];
    const int64_t n_runs =
        workspace->sums_strips
            ? qw_cpu_cut_features(workspace->strips, wave->searches->tree.features,
                                  (int32_t)n_features, starts)
            : count_runs(workspace, wave);
    const size_t n_pieces = (size_t)(n_runs * wave->n_searches);
    QW_CHECK(QW_RESERVE(&workspace->pieces, &workspace->pieces_capacity,
                        n_pieces * (sizeof(qw_split) + n_words * sizeof(uint32_t)), err));
    qw_split *found = (qw_split *)workspace->pieces;
    searching job = {.workspace = workspace,
                     .wave = wave,
                     .n_runs = (int32_t)n_runs,
                     .starts = workspace->sums_strips ? starts : NULL,
                     .found = found,
                     .sets = (uint32_t *)(found + n_pieces)};
    search_pieces(&job);
    for (int32_t i = 0; i < wave->n_searches; i++) choose_best(&job, i);
    if (workspace->base.filters_splits) filter_splits(&job);
    return QW_OK;
}
