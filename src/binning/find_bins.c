#include "binning/find_bins.h"

#include "base/log.h"
#include "base/memory.h"
#include "binning/categories.h"
#include "binning/forced.h"

/* LightGBM counts a bin as the most frequent one only if it holds this much of the sample. */
#define FREQUENT_SHARE 0.7

struct qw_bin_finder {
    const qw_params *params;
    const qw_schema *schema;
    bool has_lent_levels;
    int32_t n_columns;
    bool *is_categorical;
    qw_forced_bounds *forced;
    qw_survey_column *columns;
    qw_column_facts *facts;
    qw_binning *binning; /* during a run */
    int64_t n_rows;      /* likewise */
};

void qw_bin_finder_free(qw_bin_finder *finder) {
    if (!finder) return;
    for (int32_t i = 0; finder->forced && i < finder->n_columns; i++)
        qw_free(finder->forced[i].values);
    qw_free(finder->is_categorical);
    qw_free(finder->forced);
    qw_free(finder->columns);
    qw_free(finder->facts);
    qw_free(finder);
}

static qw_status check_max_bins(const qw_param_int_list *max_bins, int32_t n_columns,
                                qw_error *err) {
    if (max_bins->count && max_bins->count != n_columns)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "max_bin_by_feature has %d values, but there are %d columns",
                       max_bins->count, n_columns);
    for (int32_t i = 0; i < max_bins->count; i++)
        if (max_bins->items[i] < 2)
            return QW_FAIL(
                err, QW_ERROR_ARGUMENT,
                "Check failed: max_bin_by_feature must be above 1, but is %d for column %d",
                max_bins->items[i], i);
    return QW_OK;
}

qw_status qw_bin_finder_create(const qw_params *params, const qw_schema *schema,
                               bool has_lent_levels, qw_bin_finder **out, qw_error *err) {
    qw_status status = QW_OK;
    const int32_t count = schema->n_columns;
    const char *const *names = (const char *const *)schema->names;
    qw_bin_finder *finder = NULL;
    *out = NULL;
    QW_CHECK(check_max_bins(&params->max_bin_by_feature, count, err));
    QW_CHECK(QW_CALLOC(&finder, 1, err));
    finder->params = params;
    finder->schema = schema;
    finder->has_lent_levels = has_lent_levels;
    finder->n_columns = count;
    QW_TRY(QW_CALLOC(&finder->is_categorical, count, err));
    QW_TRY(QW_CALLOC(&finder->forced, count, err));
    QW_TRY(QW_CALLOC(&finder->columns, count, err));
    QW_TRY(QW_CALLOC(&finder->facts, count, err));
    QW_TRY(qw_params_mark_columns(params, QW_PARAM_categorical_feature, names, count,
                                  finder->is_categorical, err));
    QW_TRY(qw_forced_bounds_read(params, count, finder->forced, err));
    *out = finder;
    return QW_OK;
done:
    qw_bin_finder_free(finder);
    return status;
}

const bool *qw_bin_finder_named(const qw_bin_finder *finder) {
    return finder->is_categorical;
}

const qw_column_facts *qw_bin_finder_facts(const qw_bin_finder *finder) {
    return finder->facts;
}

static qw_status take_bounds(void *context, int32_t column, const qw_bin_summary *summary,
                             const double *bounds, qw_error *err) {
    qw_bin_finder *finder = context;
    qw_input_bins *input = &finder->binning->inputs[column];
    const int32_t n_sample = finder->columns[column].rule.n_sample;
    if (summary->n_bins < 2) return QW_OK;
    if (finder->params->feature_pre_filter && summary->best_side < n_sample)
        input->too_large_leaf =
            (int64_t)ceil((summary->best_side + 1.0) * (double)finder->n_rows / n_sample);
    if (qw_input_is_too_rare(input, finder->params->min_data_in_leaf)) {
        if (summary->best_side == 0) input->too_large_leaf = 0; /* no run misses a constant */
        return QW_OK;
    }
    const bool is_frequent = (double)summary->top_count / n_sample >= FREQUENT_SHARE;
    QW_CHECK(QW_DUPLICATE(&input->bounds, bounds, summary->n_bins, err));
    input->n_bins = summary->n_bins;
    input->missing = summary->missing;
    input->zero_bin = summary->zero_bin;
    input->frequent_bin = is_frequent ? summary->top_bin : summary->zero_bin;
    input->least = summary->least;
    input->greatest = summary->greatest;
    finder->facts[column].top_bin = summary->top_bin;
    finder->facts[column].n_marks = n_sample - summary->top_count;
    return QW_OK;
}

static qw_status take_keys(void *context, int32_t column, const qw_sorted *sorted, qw_error *err) {
    qw_bin_finder *finder = context;
    const qw_levels *levels = qw_schema_levels(finder->schema, column);
    qw_categories found = {.is_text = levels && levels->type == QW_LEVEL_TEXT};
    if (found.is_text && !finder->has_lent_levels) found.n_own_texts = levels->count;
    qw_status status = qw_find_categories(sorted, &finder->columns[column].rule, &found, err);
    if (status == QW_ERROR_ARGUMENT)
        qw_error_prefix(err, "Column %d (%.100s)", column, finder->schema->names[column]);
    if (status == QW_OK) status = take_bounds(finder, column, &found.summary, found.of_bins, err);
    finder->facts[column].n_identities = found.n_identities;
    qw_free(found.of_bins);
    return status;
}

/* A list in categorical_feature makes numbers of the other categories, as in LightGBM, but not of
 * text, whose order means nothing. Only an empty list does that. */
static bool wants_categories(const qw_bin_finder *finder, int32_t column) {
    const qw_params *params = finder->params;
    const qw_levels *levels = qw_schema_levels(finder->schema, column);
    if (finder->is_categorical[column]) return true;
    if (!levels || levels->ordered) return false;
    return !QW_GIVEN(params, categorical_feature) ||
           (levels->type == QW_LEVEL_TEXT && strcmp(params->categorical_feature, "none") != 0);
}

static qw_bound_rule common_rule(const qw_params *params, int32_t n_sample) {
    const qw_missing missing = params->zero_as_missing ? QW_MISSING_ZERO : QW_MISSING_NAN;
    return (qw_bound_rule){.n_sample = n_sample,
                           .max_bin = params->max_bin,
                           .min_data_in_bin = params->min_data_in_bin,
                           .missing = (uint8_t)(params->use_missing ? missing : QW_MISSING_NONE)};
}

static void plan_columns(qw_bin_finder *finder, int32_t n_sample) {
    const qw_params *params = finder->params;
    const qw_bound_rule rule = common_rule(params, n_sample);
    for (int32_t i = 0; i < finder->n_columns; i++) {
        const bool is_categorical = wants_categories(finder, i);
        qw_survey_column *column = &finder->columns[i];
        finder->binning->inputs[i].is_categorical = is_categorical;
        column->wish = is_categorical ? QW_WANT_KEYS : QW_WANT_BOUNDS;
        if (finder->schema->traits[i] & QW_TRAIT_IGNORED) column->wish = QW_WANT_NOTHING;
        column->rule = rule;
        column->forced = finder->forced[i];
        if (params->max_bin_by_feature.count)
            column->rule.max_bin = params->max_bin_by_feature.items[i];
    }
}

static void warn(const qw_bin_finder *finder) {
    const int32_t verbosity = finder->params->verbosity;
    bool has_features = false;
    for (int32_t i = 0; i < finder->n_columns; i++) {
        const qw_input_bins *input = &finder->binning->inputs[i];
        const char *name = finder->schema->names[i];
        has_features |= input->n_bins > 0;
        if (input->is_categorical && finder->forced[i].count)
            qw_log(verbosity, QW_LOG_WARNING,
                   "Feature %d (%s) is categorical. Will ignore forced bins for this feature.", i,
                   name);
    }
    if (!has_features)
        qw_log(
            verbosity, QW_LOG_WARNING,
            "There are no meaningful features: every column is constant, or cannot be split under "
            "min_data_in_bin and min_data_in_leaf");
}

qw_status qw_bin_finder_run(qw_bin_finder *finder, int64_t n_rows, const qw_sample *sample,
                            qw_backend *backend, qw_binning **out, qw_error *err) {
    *out = NULL;
    QW_CHECK(qw_binning_create(finder->n_columns, &finder->binning, err));
    finder->n_rows = n_rows;
    plan_columns(finder, sample->n_rows);
    const qw_survey survey = {sample, finder->columns, take_bounds, take_keys, finder};
    const qw_status status = backend->bin->survey(backend, &survey, err);
    if (status == QW_OK) {
        warn(finder);
        *out = finder->binning;
    } else {
        qw_binning_free(finder->binning);
    }
    finder->binning = NULL;
    return status;
}
