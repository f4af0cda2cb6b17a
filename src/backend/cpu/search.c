/* Split search. A piece of work is a run of features of one node, or of two siblings, whose cells
 * are then read while they are still in the cache. */
#include "backend/cpu/grow.h"
#include "base/memory.h"

enum { PIECES_PER_THREAD = 4, BATCH_FEATURES = 32 };

typedef struct searching {
    qw_cpu_workspace *workspace;
    const qw_wave *wave;
    int32_t n_runs;
    qw_split *found; /* for each search and run */
    uint32_t *sets;
} searching;

static inline void complete_plane(const qw_search *node, const qw_feature *feature, qw_sum *plane,
                                  qw_sum total) {
    qw_sum_vector *cells = (qw_sum_vector *)(plane + feature->first_cell);
    const int32_t n_bins = feature->n_bins;
    qw_sum_vector rest = {(uint64_t)total.g, (uint64_t)total.h};
    if (node->sibling) {
        const qw_sum_vector *sibling =
            (const qw_sum_vector *)(node->sibling + (plane - node->cells) + feature->first_cell);
#pragma GCC unroll 2
        for (int32_t bin = 0; bin < n_bins; bin++) rest -= cells[bin] -= sibling[bin];
    } else if (feature->absent_bin >= 0) {
#pragma GCC unroll 2
        for (int32_t bin = 0; bin < n_bins; bin++) rest -= cells[bin];
    }
    if (feature->absent_bin >= 0) cells[feature->absent_bin] += rest;
}

static void complete_feature(const qw_scan *scan, int32_t index) {
    const qw_split_rules *rules = scan->rules;
    const qw_search *node = scan->node;
    complete_plane(node, &rules->features[index], node->cells, node->total);
    qw_sum *counts = rules->count_plane ? node->cells + rules->count_plane : node->true_counts;
    if (counts)
        complete_plane(node, &rules->features[index], counts, (qw_sum){0, scan->total.count});
    if (rules->unpaid_plane && node->sibling)
        node->cells[rules->unpaid_plane + index].h -= node->sibling[rules->unpaid_plane + index].h;
}

/* One node's search of a run of features. */
typedef struct searcher {
    qw_scan scan;
    qw_split best;
    uint32_t *best_set;
    qw_cpu_scratch *scratch;
    double bounds[BATCH_FEATURES]; /* on the batch's gains; -infinity for one that has no split */
} searcher;

static double bound_gain(const qw_scan *scan, int32_t index, qw_bound_fn *bound) {
    const qw_search *node = scan->node;
    const qw_feature *feature = &scan->rules->features[index];
    const bool was_live = !node->was_live || node->was_live[index];
    if (was_live || scan->rules->keeps_dead) complete_feature(scan, index);
    if (!was_live || (node->scope != QW_SEARCH_ALL && node->scope != index)) return -QW_INFINITY;
    if (!bound || feature->is_categorical) return QW_INFINITY;
    if (scan->total.count < 2 * scan->least.count) return -QW_INFINITY;
    if (feature->absent_bin >= 0 && qw_cpu_is_too_rare(scan, feature)) return -QW_INFINITY;
    const double top = bound(scan, feature);
    return top > scan->shift ? top - scan->shift : -QW_INFINITY;
}

/* Searches a feature as far as its bound makes necessary, and returns whether it has a split. */
static bool search_feature(searcher *self, int32_t index, double bound) {
    const qw_scan *scan = &self->scan;
    const qw_feature *feature = &scan->rules->features[index];
    if (bound == -QW_INFINITY) return false;
    if (bound < QW_INFINITY && scan->rules->feature_rules[index].contribution >= 0 &&
        qw_weigh_gain(scan, index, bound) < self->best.gain)
        return qw_marks_live(scan->node) && qw_cpu_has_split(scan, index);
    qw_split split = feature->is_categorical ? qw_cpu_search_categories(scan, index, self->scratch)
                                             : qw_cpu_search_numbers(scan, index);
    if (split.rule.feature < 0) return false;
    split.gain = qw_weigh_gain(scan, index, split.gain);
    if (split.gain > -QW_INFINITY && qw_split_beats(&split, &self->best)) {
        self->best = split;
        memcpy(self->best_set, self->scratch->set,
               (size_t)qw_set_words(feature) * sizeof(uint32_t));
    }
    return true;
}

/* The likeliest winner goes first, so that the bounds rule out most of the others. */
static void search_batch(searcher *self, const int32_t *features, int32_t count) {
    const qw_search *node = self->scan.node;
    int32_t first = 0;
    for (int32_t i = 1; i < count; i++)
        if (self->bounds[first] == QW_INFINITY ||
            (self->bounds[i] > self->bounds[first] && self->bounds[i] < QW_INFINITY))
            first = i;
    for (int32_t turn = 0; turn < count; turn++) {
        const int32_t i = turn == 0 ? first : turn - (turn <= first);
        const bool has_split = search_feature(self, features[i], self->bounds[i]);
        if (qw_marks_live(node)) node->is_live[features[i]] = has_split;
    }
}

static void search_piece(void *context, int64_t index, int32_t thread) {
    const searching *job = context;
    const qw_wave *wave = job->wave;
    const int64_t first = index / job->n_runs;
    const int64_t run = index % job->n_runs;
    const qw_search *nodes = &wave->searches[first];
    if (nodes[0].sibling) return; /* searched with the one before it */
    const int64_t n_nodes = first + 1 < wave->n_searches && nodes[1].sibling ? 2 : 1;
    searcher searchers[2];
    for (int64_t i = 0; i < n_nodes; i++) {
        searchers[i].scan = qw_scan_begin(wave->rules, &nodes[i], job->workspace->all_counts);
        searchers[i].best = qw_no_split();
        searchers[i].best_set = job->sets + (index + i * job->n_runs) * wave->rules->n_set_words;
        searchers[i].scratch = &job->workspace->scratch[thread];
    }
    const qw_tree_rules *tree = &nodes->tree;
    const int64_t end = tree->n_features * (run + 1) / job->n_runs;
    for (int64_t at = tree->n_features * run / job->n_runs; at < end; at += BATCH_FEATURES) {
        const int32_t count = (int32_t)QW_MIN(end - at, BATCH_FEATURES);
        for (int32_t k = 0; k < count; k++)
            for (int64_t i = 0; i < n_nodes; i++)
                searchers[i].bounds[k] =
                    bound_gain(&searchers[i].scan, tree->features[at + k], job->workspace->bound);
        for (int64_t i = 0; i < n_nodes; i++)
            search_batch(&searchers[i], tree->features + at, count);
    }
    for (int64_t i = 0; i < n_nodes; i++) job->found[index + i * job->n_runs] = searchers[i].best;
}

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

qw_status qw_cpu_search(qw_cpu_workspace *workspace, const qw_wave *wave, qw_error *err) {
    qw_pool *pool = workspace->base.backend->pool;
    const size_t n_words = (size_t)wave->rules->n_set_words;
    QW_CHECK(
        QW_RESERVE(&workspace->sets, &workspace->sets_capacity, wave->n_searches * n_words, err));
    if (wave->n_searches == 0) return QW_OK;
    const int64_t n_wanted =
        qw_pool_size(pool) > 1 ? 2 * PIECES_PER_THREAD * qw_pool_size(pool) : 1;
    const int64_t max_runs = QW_MAX(wave->searches->tree.n_features / 2, 1);
    const int64_t n_runs = QW_MIN(qw_divide_up(n_wanted, wave->n_searches), max_runs);
    const size_t n_pieces = (size_t)(n_runs * wave->n_searches);
    QW_CHECK(QW_RESERVE(&workspace->pieces, &workspace->pieces_capacity,
                        n_pieces * (sizeof(qw_split) + n_words * sizeof(uint32_t)), err));
    qw_split *found = (qw_split *)workspace->pieces;
    searching job = {workspace, wave, (int32_t)n_runs, found, (uint32_t *)(found + n_pieces)};
    qw_pool_run(pool, (int64_t)n_pieces, search_piece, &job);
    for (int32_t i = 0; i < wave->n_searches; i++) choose_best(&job, i);
    return QW_OK;
}
