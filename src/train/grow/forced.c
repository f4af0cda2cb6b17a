/* Forced splits: the file that lists them, and their worth in a given node. */
#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "binning/encoding.h"
#include "math/scan.h"
#include "train/grow/state.h"

static int32_t bin_of(const qw_feature *feature, const double *bounds, double value) {
    if (feature->is_categorical) {
        for (int32_t bin = 1; bin < feature->n_bins; bin++)
            if (bounds[bin] == trunc(value)) return bin;
        return -1;
    }
    const int32_t last = feature->n_bins - 1 - (feature->missing == QW_MISSING_NAN);
    int32_t bin = 0;
    while (bin < last && bounds[bin] < value) bin++;
    return bin;
}

static qw_status read_split(const qw_grower *grower, const qw_json *object, qw_forced_split *out,
                            qw_error *err) {
    const qw_json *threshold = qw_json_member(object, "threshold");
    int32_t column = 0;
    if (!qw_json_int32(qw_json_member(object, "feature"), &column) ||
        !qw_json_is(threshold, QW_JSON_NUMBER) || isnan(threshold->number))
        return QW_FAIL(err, QW_ERROR_FORMAT,
                       "each split needs a whole number \"feature\" and a number \"threshold\"");
    if (column < 0 || column >= grower->share->n_input_columns)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "a split names feature index %d, but the data has %d columns", column,
                       grower->share->n_input_columns);
    const qw_binning *binning = grower->share->binning;
    if (qw_column_is_encoded(binning, column) && !binning->encoding->keeps_raw)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "a split names column %d, which category_encoders replaces; list raw there "
                       "too",
                       column);
    *out = (qw_forced_split){qw_feature_of_column(grower, column), -1, {-1, -1}};
    if (out->feature < 0) return QW_OK;
    qw_feature_info info;
    QW_CHECK(qw_dataset_feature(grower->share->dataset, column, &info, err));
    out->bin = bin_of(&grower->share->features[out->feature], info.bounds, threshold->number);
    return QW_OK;
}

static bool names_split(const qw_json *value) {
    return value && value->type != QW_JSON_NULL &&
           !(value->type == QW_JSON_OBJECT && value->count == 0);
}

static qw_status read_splits(const qw_grower *grower, const qw_json *root, qw_growth_rules *rules,
                             qw_error *err) {
    qw_status status = QW_OK;
    const qw_json **objects = NULL;
    size_t n_objects = 0;
    size_t objects_capacity = 0;
    size_t splits_capacity = 0;
    QW_CHECK(qw_reserve(&objects, &objects_capacity, 1, sizeof(void *), err));
    if (names_split(root)) objects[n_objects++] = root;
    for (size_t i = 0; i < n_objects; i++) {
        QW_TRY(qw_reserve(&objects, &objects_capacity, n_objects + 2, sizeof(void *), err));
        QW_TRY(QW_RESERVE(&rules->forced, &splits_capacity, i + 1, err));
        QW_TRY(read_split(grower, objects[i], &rules->forced[i], err));
        for (int32_t side = 0; side < 2; side++) {
            const qw_json *child = qw_json_member(objects[i], side ? "right" : "left");
            if (!names_split(child)) continue;
            rules->forced[i].children[side] = (int32_t)n_objects;
            objects[n_objects++] = child;
        }
    }
    rules->n_forced = (int32_t)n_objects;
done:
    qw_free(objects);
    return status;
}

qw_status qw_forced_load(const qw_grower *grower, qw_growth_rules *rules, qw_error *err) {
    qw_status status = QW_OK;
    const char *path = rules->params->forcedsplits_filename;
    char *text = NULL;
    size_t size_bytes = 0;
    qw_json *document = NULL;
    if (!*path) return QW_OK;
    QW_TRY(qw_file_read(path, &text, &size_bytes, err));
    QW_TRY(qw_json_parse(text, size_bytes, &document, err));
    QW_TRY(read_splits(grower, document, rules, err));
done:
    if (status != QW_OK) qw_error_prefix(err, "forcedsplits_filename %s", path);
    qw_json_free(document);
    qw_free(text);
    return status;
}

/* A categorical rule's threshold is its one bin. */
static qw_rule rule_of(const qw_grower *grower, const qw_forced_split *forced) {
    const qw_feature *feature = &grower->share->features[forced->feature];
    qw_rule rule = {forced->feature, forced->bin, !feature->is_categorical};
    if (feature->missing == QW_MISSING_ZERO && grower->rules.features[forced->feature].direction)
        rule.default_left = feature->zero_bin <= forced->bin;
    return rule;
}

static bool goes_left(const qw_rule *rule, const qw_feature *feature, int32_t bin) {
    return feature->is_categorical ? bin == rule->threshold
                                   : qw_goes_left(rule, feature, NULL, bin);
}

qw_status qw_forced_take_counts(qw_grower *grower, qw_wave_node at, const qw_sum *true_counts,
                                qw_error *err) {
    const qw_rule rule = rule_of(grower, &grower->rules.forced[qw_node_at(at)->forced]);
    const qw_feature *feature = &grower->share->features[rule.feature];
    qw_sum *cells = NULL;
    QW_CHECK(QW_CALLOC(&cells, feature->n_bins, err));
    const qw_status status = QW_DOWNLOAD(grower->backend, cells, true_counts + feature->first_cell,
                                         feature->n_bins, err);
    at.tree->n_forced_left = 0;
    for (int32_t bin = 0; status == QW_OK && bin < feature->n_bins; bin++)
        if (goes_left(&rule, feature, bin)) at.tree->n_forced_left += cells[bin].h;
    qw_free(cells);
    return status;
}

static qw_forced_outcome judge_split(const qw_grower *grower, qw_wave_node at,
                                     const qw_split *split) {
    if (!(split->gain > 0)) return QW_FORCED_REFUSED;
    if (!qw_needs_counts(grower, at, split)) return QW_FORCED_MADE;
    if (at.tree->n_forced_left < 0) return QW_FORCED_NEEDS_COUNTS;
    return qw_both_have_rows(&grower->rules.split, at.tree->n_forced_left, qw_node_at(at)->count)
               ? QW_FORCED_MADE
               : QW_FORCED_REFUSED;
}

/* `cells` is the host's copy of the one feature, which is feature 0 to the scan: its sums, then its
 * counts. No estimated count must be reached, and LightGBM takes the root's output to be 0 here. */
static qw_split weigh_split(const qw_grower *grower, qw_wave_node at, qw_sum *cells) {
    const qw_growing_node *node = qw_node_at(at);
    const qw_forced_split *forced = &grower->rules.forced[node->forced];
    qw_feature feature = grower->share->features[forced->feature];
    feature.first_cell = 0;
    qw_split_rules rules = grower->rules.split;
    rules.features = &feature;
    rules.feature_rules = &grower->rules.features[forced->feature];
    if (rules.count_plane) rules.count_plane = feature.n_bins;
    const qw_search search = {.total = node->sum,
                              .tree = at.tree->rules,
                              .cells = cells,
                              .range = node->range,
                              .output = node->depth ? node->output : 0,
                              .count = node->count,
                              .task = -1};
    const qw_scan scan = qw_scan_begin(&rules, &search, NULL);

    qw_split split = qw_no_split();
    split.rule = rule_of(grower, forced);
    split.rule.feature = 0;
    qw_side right = {{0, 0}, 0};
    for (int32_t bin = 0; !feature.is_categorical && bin < feature.n_bins; bin++)
        if (!qw_goes_left(&split.rule, &feature, NULL, bin))
            right = qw_side_add(right, qw_cell_side(&scan, bin));
    split.left =
        feature.is_categorical ? qw_cell_side(&scan, forced->bin) : qw_other_side(&scan, right);
    if (split.left.sum.h <= 0 || split.left.sum.h >= node->sum.h) return qw_no_split();

    const qw_leaf_sums whole = qw_scan_sums(&scan, scan.total);
    const double shift = qw_gain_at(whole, search.output, &rules.penalty) + rules.min_gain;
    split.gain = qw_candidate_gain(&scan, &split) - shift;
    qw_split_set_outputs(&scan, &split);
    split.rule.feature = forced->feature;
    return split;
}

qw_status qw_forced_apply(qw_grower *grower, qw_wave_node at, qw_forced_outcome *out,
                          qw_error *err) {
    qw_status status = QW_OK;
    qw_growing_node *node = qw_node_at(at);
    const qw_forced_split *forced = &grower->rules.forced[node->forced];
    *out = QW_FORCED_REFUSED;
    if (forced->bin < 0) return QW_OK;
    const qw_feature *feature = &grower->share->features[forced->feature];
    const qw_sum *source = node->cells + feature->first_cell;
    const int32_t count_plane = grower->rules.split.count_plane;
    qw_sum *cells = NULL;
    uint32_t *set = NULL;
    QW_TRY(QW_CALLOC(&cells, 2 * (size_t)feature->n_bins, err));
    QW_TRY(QW_CALLOC(&set, forced->bin / 32 + 1 + qw_set_words(feature), err));
    QW_TRY(QW_DOWNLOAD(grower->backend, cells, source, feature->n_bins, err));
    if (count_plane)
        QW_TRY(QW_DOWNLOAD(grower->backend, cells + feature->n_bins, source + count_plane,
                           feature->n_bins, err));
    if (qw_monotone_is(&grower->rules, QW_MONOTONE_ADVANCED)) qw_monotone_ranges(grower, at, NULL);

    qw_split split = weigh_split(grower, at, cells);
    *out = judge_split(grower, at, &split);
    if (*out != QW_FORCED_MADE) goto done;
    set[forced->bin / 32] = 1U << forced->bin % 32;
    QW_TRY(qw_keep_set(grower, at.tree, &split, set, err));
    node->best = split;
    node->needs_counts = false;
done:
    qw_free(cells);
    qw_free(set);
    return status;
}
