#include "model/match.h"

#include "base/memory.h"
#include "model/parts.h"

/* What speaks for a list's belonging to a feature. */
enum {
    IMPOSSIBLE = -64, /* its values in training were no codes of the list */
    FITS = 1,
    HAS_LEVELS = 1,
    WAS_CATEGORICAL = 4,
    SHARES_LEVEL = 8,
    HAS_WORDS = 16, /* which only a list can give a meaning */
    FEW_LEVELS = 16,
    MAX_STATES = 1 << 24,
};

qw_status qw_model_uses(const qw_model *model, uint8_t **out, qw_error *err) {
    const qw_schema *schema = qw_model_schema(model);
    QW_CHECK(QW_CALLOC(out, schema->n_columns, err));
    uint8_t *uses = *out;
    for (int32_t i = 0; i < schema->n_columns; i++) {
        const qw_column_range *range = &model->columns->ranges[i];
        uses[i] = qw_use_of_range(schema, i, range->least, range->greatest);
    }
    const qw_tree *tree = NULL;
    for (int32_t index = 0; (tree = qw_model_tree(model, index)); index++) {
        for (int32_t i = 0; i + 1 < tree->n_leaves; i++)
            uses[tree->nodes[i].column] |= QW_USE_READ | QW_USE_NEEDED;
        for (int32_t i = 0; i < tree->n_terms; i++)
            uses[tree->terms[i].column] |= QW_USE_READ | QW_USE_NEEDED;
        qw_tree_free(tree);
    }
    return QW_OK;
}

bool qw_model_had_bins(const qw_model *model, int32_t feature) {
    return model->columns->ranges[feature].is_used;
}

/* ---- Evidence ------------------------------------------------------------------------------- */

typedef struct evidence {
    qw_frame_column given;
    bool has_levels;
    bool has_words;
    int32_t last_category; /* in training */
} evidence;

/* The lists keep their order, so a placement is a path through a grid: each feature either takes
 * the next list or is passed. A state is how many have done each. */
typedef struct placement {
    const qw_model_columns *columns;
    evidence *features;
    int32_t n_lists;
    int32_t n_passed;
    int32_t *gains;  /* of taking the next list in each state */
    int32_t *before; /* the best score on the way to each state */
    int32_t *after;  /* and from it to the end */
} placement;

static int64_t n_values(const qw_frame_column *given) {
    return QW_MIN(given->has_codes ? given->n_codes : given->items.length, FEW_LEVELS);
}

static void gather(const qw_match *match, int32_t feature, evidence *out) {
    const int32_t place = qw_match_place(match, feature);
    out->has_levels = place >= 0 && qw_frame_has_levels(match->table, place);
    if (!out->has_levels || qw_frame_describe(match->table, place, &out->given, NULL) != QW_OK) {
        out->given = (qw_frame_column){0};
        return;
    }
    for (int64_t i = 0; i < n_values(&out->given) && !out->has_words; i++) {
        qw_spelling buffer;
        const qw_value value = qw_frame_value(&out->given, i, &buffer);
        out->has_words =
            value.kind == QW_VALUE_TEXT && qw_text_meaning(value.text) == QW_MEANS_WORD;
    }
}

static bool shares_level(const qw_frame_column *given, const qw_level_set *list) {
    for (int64_t i = 0; i < n_values(given); i++) {
        qw_spelling buffer;
        const qw_value value = qw_frame_value(given, i, &buffer);
        if (qw_level_of_value(list, &value) >= 0) return true;
    }
    return false;
}

static int32_t model_gain(const placement *job, int32_t feature, int32_t n_levels) {
    const qw_column_range *range = &job->columns->ranges[feature];
    if (!range->is_used)
        return job->columns->pandas_levels.is_named[feature] ? WAS_CATEGORICAL : FITS;
    if (range->n_categories)
        return job->features[feature].last_category < n_levels ? WAS_CATEGORICAL : IMPOSSIBLE;
    const double least = range->least;
    const double greatest = range->greatest;
    if (least < 0 || greatest >= n_levels || least != floor(least) || greatest != floor(greatest))
        return IMPOSSIBLE;
    return least == 0 && greatest == n_levels - 1 ? FITS : 0;
}

static int32_t gain_of(const placement *job, int32_t feature, const qw_level_set *list) {
    const evidence *seen = &job->features[feature];
    const int32_t gain = model_gain(job, feature, list->view.count);
    if (!seen->has_levels) return gain;
    return gain + HAS_LEVELS + (seen->has_words && list->view.type == QW_LEVEL_TEXT) * HAS_WORDS +
           shares_level(&seen->given, list) * SHARES_LEVEL;
}

/* ---- Placing -------------------------------------------------------------------------------- */

static void score_states(const placement *job) {
    const int32_t width = job->n_passed + 1;
    const int32_t last = (job->n_lists + 1) * width - 1;
    for (int32_t at = 0; at < job->n_lists * width; at++)
        job->gains[at] =
            gain_of(job, at / width + at % width, job->columns->pandas_levels.lists[at / width]);
    job->before[0] = job->after[last] = 0;
    for (int32_t at = 1; at <= last; at++) {
        const int32_t back = last - at;
        job->before[at] = at % width ? job->before[at - 1] : INT32_MIN;
        job->after[back] = at % width ? job->after[back + 1] : INT32_MIN;
        if (at < width) continue;
        job->before[at] = QW_MAX(job->before[at], job->before[at - width] + job->gains[at - width]);
        job->after[back] = QW_MAX(job->after[back], job->after[back + width] + job->gains[back]);
    }
}

/* Returns false if the best placements differ on the feature in a way that changes how it is read.
 */
static bool choose_list(const placement *job, int32_t feature, qw_level_set **out) {
    const int32_t width = job->n_passed + 1;
    const int32_t best = job->after[0];
    int32_t n_choices = 0;
    bool can_pass = false;
    bool matters = job->features[feature].has_levels;
    for (int32_t taken = QW_MAX(feature - job->n_passed, 0); taken <= QW_MIN(feature, job->n_lists);
         taken++) {
        const int32_t at = taken * width + feature - taken;
        can_pass |= feature - taken < job->n_passed && job->before[at] + job->after[at + 1] == best;
        if (taken == job->n_lists ||
            job->before[at] + job->gains[at] + job->after[at + width] != best)
            continue;
        *out = job->columns->pandas_levels.lists[taken];
        matters |= (*out)->index->has_non_code[0] || (*out)->index->n_numbers > 2;
        n_choices++;
    }
    if (n_choices + can_pass == 1) return true;
    *out = NULL;
    return !matters;
}

static qw_status check_lists(const qw_model_columns *columns, qw_error *err) {
    const qw_pandas_levels *pandas = &columns->pandas_levels;
    const int64_t n_passed = (int64_t)columns->schema->n_columns - pandas->n_lists;
    if (n_passed < 0 || (n_passed + 1) * (pandas->n_lists + 1) > MAX_STATES)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The %d lists of pandas_categorical cannot be placed among the model's %d "
                       "features. Pass a matrix of codes",
                       pandas->n_lists, columns->schema->n_columns);
    for (int32_t i = 0; i < pandas->n_lists; i++) {
        if (!pandas->lists[i])
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "In list %d of pandas_categorical a level is listed twice, or is not a "
                           "string, a number or a boolean. Pass a matrix of codes",
                           i);
        QW_CHECK(qw_level_index_prepare(pandas->lists[i], err));
    }
    return QW_OK;
}

static qw_status choose_lists(const placement *job, const qw_match *match, qw_level_set **out,
                              qw_error *err) {
    const qw_schema *schema = job->columns->schema;
    for (int32_t i = 0; i < schema->n_columns; i++) {
        const qw_column_range *range = &job->columns->ranges[i];
        for (int32_t k = 0; k < range->n_categories; k++)
            job->features[i].last_category =
                QW_MAX(job->features[i].last_category, range->categories[k]);
    }
    score_states(job);
    for (int32_t i = 0; i < schema->n_columns; i++) {
        if (choose_list(job, i, &out[i]) || !match || !qw_table_is_frame(match->table) ||
            !(qw_target_use(match->target, i) & QW_USE_NEEDED))
            continue;
        return QW_FAIL(
            err, QW_ERROR_ARGUMENT,
            "The model does not say which of the lists of pandas_categorical, if any, "
            "belongs to \"%.100s\". Give the columns the types that they had in training",
            schema->names[i]);
    }
    return QW_OK;
}

/* Both `match` and `is_text` may be NULL. */
static qw_status place_lists(const qw_model_columns *columns, const qw_match *match,
                             const bool *is_text, qw_level_set ***out, qw_error *err) {
    qw_status status = QW_OK;
    const int32_t n_features = columns->schema->n_columns;
    const int32_t n_lists = columns->pandas_levels.n_lists;
    placement job = {.columns = columns, .n_lists = n_lists, .n_passed = n_features - n_lists};
    QW_CHECK(check_lists(columns, err));
    const ptrdiff_t n_states = (ptrdiff_t)(n_lists + 1) * (job.n_passed + 1);
    QW_TRY(QW_CALLOC(out, n_features, err));
    QW_TRY(QW_CALLOC(&job.features, n_features, err));
    QW_TRY(QW_MALLOC(&job.gains, 3 * n_states, err));
    job.before = job.gains + n_states;
    job.after = job.before + n_states;
    for (int32_t i = 0; i < n_features; i++) {
        if (match) gather(match, i, &job.features[i]);
        if (is_text) job.features[i].has_levels = job.features[i].has_words = is_text[i];
    }
    status = choose_lists(&job, match, *out, err);
done:
    qw_free(job.features);
    qw_free(job.gains);
    return status;
}

/* A matrix of codes from 0 needs the lists only if a level could be taken for a value. */
static qw_status matrix_needs_lists(const qw_model_columns *columns, int32_t first_code, bool *out,
                                    qw_error *err) {
    const qw_status status = check_lists(columns, err);
    *out = status == QW_OK && first_code != 0;
    for (int32_t i = 0; status == QW_OK && i < columns->pandas_levels.n_lists; i++)
        *out |= columns->pandas_levels.lists[i]->index->has_non_code[0];
    return status == QW_ERROR_MEMORY ? status : QW_OK;
}

qw_status qw_model_place_levels(const qw_model *model, const qw_match *match, qw_level_set ***out,
                                qw_error *err) {
    bool is_needed = model->columns->pandas_levels.n_lists > 0;
    *out = NULL;
    if (is_needed && !qw_table_is_frame(match->table))
        QW_CHECK(matrix_needs_lists(model->columns, match->table->first_code, &is_needed, err));
    return is_needed ? place_lists(model->columns, match, NULL, out, err) : QW_OK;
}

static qw_status lend(const qw_model_columns *columns, const qw_match *match, const bool *is_text,
                      qw_schema *schema, qw_error *err) {
    qw_status status = QW_OK;
    qw_level_set **placed = NULL;
    QW_TRY(place_lists(columns, match, is_text, &placed, err));
    for (int32_t i = 0; i < schema->n_columns; i++) {
        if (!placed[i] || schema->levels[i]) continue;
        qw_levels levels = placed[i]->view;
        levels.ordered = columns->ranges[i].is_used && columns->ranges[i].n_categories == 0;
        QW_TRY(qw_schema_set_levels(schema, i, &levels, err));
    }
done:
    qw_free(placed);
    return status;
}

qw_status qw_model_lend_levels(const qw_model *model, const qw_match *match, qw_schema *schema,
                               qw_error *err) {
    if (model->columns->pandas_levels.n_lists == 0) return QW_OK;
    return lend(model->columns, match, NULL, schema, err);
}

qw_status qw_model_schema_for(const qw_model *model, const bool *is_text, qw_schema **out,
                              qw_error *err) {
    *out = NULL;
    if (model->columns->pandas_levels.n_lists == 0) return QW_OK;
    QW_CHECK(qw_schema_copy(qw_model_schema(model), out, err));
    const qw_status status = lend(model->columns, NULL, is_text, *out, err);
    if (status != QW_OK) {
        qw_schema_free(*out);
        *out = NULL;
    }
    return status;
}
