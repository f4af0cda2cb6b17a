#include "binning/encoding.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/sort.h"
#include "math/random.h"

bool qw_encodes_feature(const qw_category_encoders *encoders, const qw_feature *feature) {
    return encoders->count > 0 && feature->is_categorical &&
           feature->n_bins - 1 >= encoders->fewest_levels;
}

void qw_encoding_free(qw_level_encoding *encoding) {
    if (!encoding) return;
    for (int32_t i = 0; encoding->columns && i < encoding->plain->n_inputs; i++)
        qw_free(encoding->columns[i].levels);
    qw_binning_free(encoding->plain);
    qw_free(encoding->columns);
    qw_free(encoding->features);
    qw_free(encoding->tables);
    qw_free(encoding->cuts);
    qw_free(encoding->n_below);
    qw_free(encoding);
}

/* ---- Sets of levels ------------------------------------------------------------------------- */

/* A set's hash is the sum of its members'. */
static uint64_t hash_level(int32_t column, int32_t category) {
    return qw_random_bits((uint64_t)column << 32, (uint64_t)category);
}

/* The slot that has the hash, or the empty one where it belongs. */
static qw_level_cut *slot_of(const qw_level_encoding *encoding, uint64_t hash) {
    for (size_t at = (size_t)hash;; at++) {
        qw_level_cut *slot = &encoding->cuts[at & (encoding->n_slots - 1)];
        if (slot->hash == hash || slot->hash == 0) return slot;
    }
}

bool qw_encoding_find_rule(const qw_level_encoding *encoding, int32_t column,
                           const int32_t *categories, int32_t count, qw_rule *out) {
    uint64_t hash = 0;
    for (int32_t i = 0; i < count; i++) hash += hash_level(column, categories[i]);
    const qw_level_cut *cut = slot_of(encoding, hash);
    *out = (qw_rule){cut->feature, cut->threshold, false};
    return cut->hash != 0;
}

bool qw_rule_is_swapped(const qw_binning *binning, const qw_rule *rule) {
    if (!qw_feature_is_encoded(binning, rule->feature)) return false;
    const qw_level_encoding *encoding = binning->encoding;
    return encoding->tables[encoding->features[rule->feature].table] <= rule->threshold;
}

int32_t qw_rule_categories(const qw_binning *binning, const qw_rule *rule, int32_t *out) {
    const qw_level_encoding *encoding = binning->encoding;
    const qw_encoded_column column =
        encoding->columns[binning->features[rule->feature].input_column];
    const uint8_t *table = encoding->tables + encoding->features[rule->feature].table;
    const int32_t threshold = rule->threshold;
    const bool is_swapped = qw_rule_is_swapped(binning, rule);
    const int32_t n_below =
        encoding->n_below[binning->features[rule->feature].first_cell + threshold];
    const int32_t count = is_swapped ? column.n_levels - n_below : n_below;
    /* Each is written, and kept only if it belongs: a branch here would be a toss of a coin. */
    for (int32_t i = 0, n_written = 0; out && n_written < count; i++) {
        out[n_written] = column.levels[i].category;
        n_written += (table[column.levels[i].bin] <= threshold) != is_swapped;
    }
    return count;
}

/* ---- One encoded feature -------------------------------------------------------------------- */

typedef struct ranked_level {
    double value;
    int64_t n_rows;
    uint64_t hash;
} ranked_level;

typedef struct column_work {
    const qw_encoding_job *job;
    qw_level_encoding *encoding;
    int32_t feature; /* of the plain binning */
    int32_t column;
    qw_level_sums sums;
    ranked_level *ranked;
    int32_t n_ranked;
    int64_t n_rows;
} column_work;

static int compare_values(const void *left, const void *right) {
    const double a = ((const ranked_level *)left)->value;
    const double b = ((const ranked_level *)right)->value;
    return (a > b) - (a < b);
}

/* Puts the levels in the order of their values, and makes one entry of those that are equal. The
 * unseen ones' hash makes the sum of all 0, so a side that has them is the other's negative. */
static void rank_levels(column_work *work, const qw_level_rule *rule) {
    const qw_encoded_column *column = &work->encoding->columns[work->column];
    ranked_level *ranked = work->ranked;
    ranked[0] = (ranked_level){qw_level_value(rule, 0, QW_ALL_FOLDS), work->n_rows, 0};
    for (int32_t i = 0; i < column->n_levels; i++) {
        const qw_binned_level level = column->levels[i];
        ranked[i + 1] = (ranked_level){qw_level_value(rule, level.bin, QW_ALL_FOLDS),
                                       qw_level_rows(&work->sums, level.bin),
                                       hash_level(work->column, level.category)};
        ranked[0].n_rows -= ranked[i + 1].n_rows;
        ranked[0].hash -= ranked[i + 1].hash;
    }
    qsort(ranked, (size_t)column->n_levels + 1, sizeof *ranked, compare_values);
    work->n_ranked = 1;
    for (int32_t i = 1; i <= column->n_levels; i++) {
        ranked_level *last = &ranked[work->n_ranked - 1];
        if (ranked[i].value != last->value) {
            ranked[work->n_ranked++] = ranked[i];
            continue;
        }
        last->n_rows += ranked[i].n_rows;
        last->hash += ranked[i].hash;
    }
}

static int32_t most_bins(const column_work *work) {
    const qw_params *params = work->job->params;
    const qw_param_int_list each = params->max_bin_by_feature;
    return QW_MIN(each.count ? each.items[work->column] : params->max_bin, QW_MAX_CODES);
}

/* Cuts the ranked levels into bins of about equal rows, and returns how many bounds that takes. */
static int32_t find_bounds(const column_work *work, double unseen_value, double *bounds) {
    const int32_t max_bins = most_bins(work);
    int32_t n_bounds = 0;
    int64_t n_left = work->n_rows;
    int64_t n_in_bin = 0;
    uint64_t below = 0;
    for (int32_t i = 0; i + 1 < work->n_ranked && n_bounds + 1 < max_bins; i++) {
        const double value = work->ranked[i].value;
        const double next = work->ranked[i + 1].value;
        const int32_t n_bins_left = max_bins - n_bounds;
        n_in_bin += work->ranked[i].n_rows;
        below += work->ranked[i].hash;
        const bool is_full = QW_MAX(n_in_bin, work->ranked[i + 1].n_rows) * n_bins_left >= n_left;
        if (!is_full && work->n_ranked - i > n_bins_left) continue;
        const uint64_t hash = unseen_value <= value ? 0 - below : below;
        qw_level_cut *cut = slot_of(work->encoding, hash);
        if (cut->hash != 0 || hash == 0) continue;
        *cut = (qw_level_cut){hash, work->encoding->n_features, n_bounds};
        const double middle = value + (next - value) / 2;
        bounds[n_bounds++] = middle < next ? middle : value;
        n_left -= n_in_bin;
        n_in_bin = 0;
    }
    return n_bounds;
}

static uint8_t bin_of(double value, const double *bounds, int32_t n_bounds) {
    int32_t bin = 0;
    for (int32_t step = QW_MAX_CODES / 2; step > 0; step /= 2)
        bin += bin + step <= n_bounds && bounds[bin + step - 1] < value ? step : 0;
    return (uint8_t)bin;
}

/* A feature that would cut the levels in no new way is left out. */
static void add_feature(column_work *work, const qw_level_rule *rule) {
    qw_level_encoding *encoding = work->encoding;
    double bounds[QW_MAX_CODES];
    rank_levels(work, rule);
    const int32_t n_bounds = find_bounds(work, qw_level_value(rule, 0, QW_ALL_FOLDS), bounds);
    if (n_bounds == 0) return;
    encoding->features[encoding->n_features++] =
        (qw_feature_source){work->feature, n_bounds + 1, encoding->n_table_bytes, !rule->is_count};
    for (int32_t fold = QW_ALL_FOLDS; fold < (rule->is_count ? 0 : encoding->n_folds); fold++)
        for (int32_t level = 0; level < work->sums.n_levels; level++)
            encoding->tables[encoding->n_table_bytes++] =
                bin_of(qw_level_value(rule, level, fold), bounds, n_bounds);
}

/* ---- Columns -------------------------------------------------------------------------------- */

static qw_status list_levels(column_work *work, qw_error *err) {
    const qw_input_bins *input = &work->job->plain->inputs[work->column];
    qw_encoded_column *column = &work->encoding->columns[work->column];
    uint64_t *keys = NULL;
    QW_CHECK(QW_MALLOC(&column->levels, input->n_bins, err));
    QW_CHECK(QW_MALLOC(&keys, 2 * (int64_t)input->n_bins, err));
    column->is_encoded = true;
    for (int32_t bin = 0; bin < input->n_bins; bin++) {
        work->n_rows += qw_level_rows(&work->sums, bin);
        if (qw_level_is_seen(&work->sums, bin))
            keys[column->n_levels++] = (uint64_t)input->bounds[bin] << 32 | (uint32_t)bin;
    }
    const uint64_t *sorted = qw_sort_keys(keys, keys + input->n_bins, (size_t)column->n_levels);
    for (int32_t i = 0; i < column->n_levels; i++)
        column->levels[i] = (qw_binned_level){(int32_t)(sorted[i] >> 32), (int32_t)sorted[i]};
    qw_free(keys);
    return QW_OK;
}

static int32_t count_targets(const qw_encoding_job *job, int32_t encoder) {
    return job->encoders.items[encoder].is_count ? 1 : job->n_passes * job->layouts->n_targets;
}

static qw_status encode_column(column_work *work, qw_error *err) {
    const qw_encoding_job *job = work->job;
    QW_CHECK(list_levels(work, err));
    QW_CHECK(QW_MALLOC(&work->ranked, work->sums.n_levels, err));
    for (int32_t i = 0; i < job->encoders.count; i++)
        for (int32_t target = 0; target < count_targets(job, i); target++) {
            const int32_t pass = target % job->n_passes;
            const qw_level_sums sums = {&job->layouts[pass],
                                        work->sums.records + pass * job->n_counters,
                                        work->sums.n_levels};
            const qw_level_rule rule = qw_level_rule_of(
                &sums, job->encoders.items[i], target / job->n_passes, job->params->prior_weight);
            add_feature(work, &rule);
        }
    qw_free(work->ranked);
    return QW_OK;
}

static qw_status make_room(const qw_encoding_job *job, qw_level_encoding *encoding, qw_error *err) {
    const qw_binning *plain = job->plain;
    int64_t n_each = 0;
    int64_t n_features = plain->n_features;
    int64_t n_levels = 0;
    int64_t n_cuts = 0;
    for (int32_t i = 0; i < job->encoders.count; i++) n_each += count_targets(job, i);
    for (int32_t i = 0; i < plain->n_features; i++) {
        if (!qw_encodes_feature(&job->encoders, &plain->features[i])) continue;
        n_features += n_each;
        n_levels += n_each * plain->features[i].n_bins;
        n_cuts += n_each * QW_MIN(plain->features[i].n_bins, QW_MAX_CODES);
    }
    if (n_features > INT32_MAX)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "category_encoders would make over 2^31 features");
    for (encoding->n_slots = 1; encoding->n_slots < 2 * (size_t)n_cuts;) encoding->n_slots *= 2;
    QW_CHECK(QW_CALLOC(&encoding->columns, plain->n_inputs, err));
    QW_CHECK(QW_MALLOC(&encoding->features, n_features, err));
    QW_CHECK(QW_MALLOC(&encoding->tables, n_levels * (1 + encoding->n_folds), err));
    return QW_CALLOC(&encoding->cuts, encoding->n_slots, err);
}

static qw_status list_features(const qw_encoding_job *job, qw_level_encoding *encoding,
                               qw_error *err) {
    const int64_t *records = job->records;
    for (int32_t i = 0; i < job->plain->n_features; i++) {
        const qw_feature *feature = &job->plain->features[i];
        const bool is_encoded = qw_encodes_feature(&job->encoders, feature);
        if (!is_encoded || encoding->keeps_raw)
            encoding->features[encoding->n_features++] =
                (qw_feature_source){i, feature->n_bins, -1, false};
        if (!is_encoded) continue;
        column_work work = {.job = job,
                            .encoding = encoding,
                            .feature = i,
                            .column = feature->input_column,
                            .sums = {job->layouts, records, feature->n_bins}};
        QW_CHECK(encode_column(&work, err));
        records += qw_level_record(job->layouts, feature->n_bins, 0);
    }
    return QW_OK;
}

qw_status qw_binning_encode(const qw_encoding_job *job, qw_binning **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_level_encoding *encoding = NULL;
    QW_CHECK(QW_CALLOC(&encoding, 1, err));
    *encoding = (qw_level_encoding){.plain = qw_binning_retain(job->plain),
                                    .fold_key = job->fold_key,
                                    .n_folds = job->layouts->n_folds,
                                    .keeps_raw = job->encoders.keeps_raw};
    QW_TRY(make_room(job, encoding, err));
    QW_TRY(list_features(job, encoding, err));
    QW_TRY(qw_encoding_arrange(encoding, out, err));
    return QW_OK;
done:
    qw_encoding_free(encoding);
    return status;
}
