#include "dataset/build/columns.h"

#include "base/memory.h"
#include "dataset/build/role_columns.h"
#include "dataset/dataset.h"
#include "model/model.h"

static const char *const *names_of(const qw_schema *schema) {
    return (const char *const *)schema->names;
}

static const qw_schema *lender_of(const qw_dataset_options *options) {
    if (options->reference) return options->reference->schema;
    return options->base ? qw_model_schema(options->base) : NULL;
}

bool qw_columns_take_names(const qw_dataset_options *options) {
    return !lender_of(options) || !lender_of(options)->has_names;
}

void qw_columns_clear(qw_columns *columns) {
    qw_free((void *)columns->target.uses);
    qw_schema_free(columns->given);
    qw_free(columns->places);
}

/* ---- Choosing ------------------------------------------------------------------------------- */

/* Names that the lender knows say where its features are. Others replace its names. */
static qw_status follow_lender(qw_columns *columns, const qw_dataset_options *options,
                               int32_t n_columns, qw_schema **schema, qw_error *err) {
    const char *const *given = options->feature_names;
    const qw_schema *lender = lender_of(options);
    bool are_places = true;
    QW_CHECK(qw_schema_copy(lender, schema, err));
    if (!given) return QW_OK;
    if (n_columns == lender->n_columns)
        QW_CHECK(qw_names_place_features(lender, given, &are_places, err));
    if (are_places) return qw_schema_create(n_columns, given, &columns->given, err);
    if (!qw_are_real_names(given, n_columns)) return QW_OK;
    columns->takes_source_names = !qw_schema_has_real_names(lender);
    return qw_schema_rename(*schema, given, err);
}

static qw_status mark_ignored(const qw_params *params, qw_schema *schema, qw_error *err) {
    bool *is_ignored = NULL;
    QW_CHECK(QW_CALLOC(&is_ignored, schema->n_columns, err));
    const qw_status status = qw_params_mark_columns(
        params, QW_PARAM_ignore_column, names_of(schema), schema->n_columns, is_ignored, err);
    for (int32_t i = 0; i < schema->n_columns; i++)
        if (is_ignored[i]) schema->traits[i] |= QW_TRAIT_IGNORED;
    qw_role_columns_mark(params, schema);
    qw_free(is_ignored);
    return status;
}

static uint8_t use_by_reference(const qw_dataset *reference, int32_t feature) {
    const qw_input_bins *input = &reference->binning->inputs[feature];
    if (input->n_bins == 0) return 0;
    return QW_USE_READ | QW_USE_NEEDED |
           qw_use_of_range(reference->schema, feature, input->least, input->greatest);
}

/* A column that was constant in a base's training may be absent. Refitting grows no trees, and so
 * reads only what the base's use. */
static qw_status find_uses(const qw_dataset_options *options, const qw_params *params,
                           const qw_schema *schema, uint8_t **out, qw_error *err) {
    const qw_model *base = options->reference ? NULL : options->base;
    QW_CHECK(base ? qw_model_uses(base, out, err) : QW_CALLOC(out, schema->n_columns, err));
    for (int32_t i = 0; i < schema->n_columns; i++) {
        if (options->reference)
            (*out)[i] = use_by_reference(options->reference, i);
        else if (schema->traits[i] & QW_TRAIT_IGNORED)
            (*out)[i] = 0;
        else if (!base || params->task != QW_TASK_REFIT)
            (*out)[i] |= QW_USE_READ | (!base || qw_model_had_bins(base, i) ? QW_USE_NEEDED : 0);
    }
    return QW_OK;
}

qw_status qw_columns_choose(qw_columns *columns, const qw_dataset_options *options,
                            const qw_params *params, int32_t n_columns, qw_schema **schema,
                            qw_error *err) {
    if (options->reference && !options->reference->binning)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The reference Dataset has no bins yet");
    columns->target.is_own = columns->takes_source_names = !lender_of(options);
    QW_CHECK(lender_of(options) ? follow_lender(columns, options, n_columns, schema, err)
                                : qw_schema_create(n_columns, options->feature_names, schema, err));
    columns->target.schema = *schema;
    if (!options->reference) QW_CHECK(mark_ignored(params, *schema, err));
    return find_uses(options, params, *schema, (uint8_t **)&columns->target.uses, err);
}

/* ---- Matching ------------------------------------------------------------------------------- */

static qw_status note_source_names(const qw_columns *columns, qw_schema *schema,
                                   const char *const *names, int32_t count, qw_error *err) {
    if (!columns->takes_source_names || count != schema->n_columns || !schema->has_names ||
        !qw_are_real_names(names, count) || qw_names_equal(schema->names, names, count))
        return QW_OK;
    return qw_schema_set_source_names(schema, names, err);
}

/* The table's own names lead, unless they say nothing of the features. */
static qw_status choose_names(const qw_columns *columns, const char *const *own, int32_t count,
                              const char *const **out, qw_error *err) {
    int32_t n_shared = 0;
    *out = own;
    if (!columns->given || columns->given->n_columns != count) return QW_OK;
    if (own) QW_CHECK(qw_count_shared_names(columns->target.schema, own, count, &n_shared, err));
    if (n_shared == 0) *out = names_of(columns->given);
    return QW_OK;
}

qw_status qw_columns_match(qw_columns *columns, const qw_table *table, qw_match *out,
                           qw_error *err) {
    qw_status status = QW_OK;
    const int32_t n_features = columns->target.schema->n_columns;
    const char **own = NULL;
    const char *const *names = NULL;
    qw_free(columns->places);
    columns->places = NULL;
    QW_CHECK(qw_table_names(table, &own, err));
    QW_TRY(choose_names(columns, own, table->n_columns, &names, err));
    if (!names && columns->target.is_own && table->n_columns != n_features)
        QW_TRY(QW_FAIL(err, QW_ERROR_ARGUMENT, "A batch has %d columns, but the Dataset has %d",
                       table->n_columns, n_features));
    QW_TRY(qw_match_columns(&columns->target, names, table->n_columns, &columns->places, err));
    *out = (qw_match){&columns->target, table, columns->places};
done:
    qw_free((void *)own);
    return status;
}

qw_status qw_columns_meet(qw_columns *columns, qw_schema *schema, const qw_model *base,
                          const qw_table *table, qw_error *err) {
    const char **names = NULL;
    qw_match match;
    QW_CHECK(qw_table_names(table, &names, err));
    const qw_status status = note_source_names(columns, schema, names, table->n_columns, err);
    qw_free((void *)names);
    QW_CHECK(status);
    QW_CHECK(qw_columns_match(columns, table, &match, err));
    return base ? qw_model_lend_levels(base, &match, schema, err) : QW_OK;
}

qw_status qw_dataset_find_columns(const qw_dataset_options *options, const char *const *names,
                                  int32_t count, int32_t *features, qw_error *err) {
    qw_status status = QW_OK;
    qw_dataset_options named = options ? *options : (qw_dataset_options){0};
    qw_columns columns = {0};
    qw_params *params = NULL;
    qw_schema *schema = NULL;
    if (count < 1)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "A Dataset cannot have %d columns", count);
    if (!named.feature_names && qw_columns_take_names(&named)) named.feature_names = names;
    const char *const *own = names;
    const qw_params *inherited = named.reference ? named.reference->params : NULL;
    QW_TRY(qw_params_update_quietly(inherited, named.params, &params, err));
    if (!named.reference) QW_TRY(qw_role_columns_inherit(named.base, &params, err));
    QW_TRY(qw_columns_choose(&columns, &named, params, count, &schema, err));
    QW_TRY(note_source_names(&columns, schema, names, count, err));
    QW_TRY(choose_names(&columns, names, count, &names, err));
    QW_TRY(qw_match_features(&columns.target, names, count, features, err));
    qw_role_columns_find(params, schema, lender_of(&named) != NULL, own, count, features);
done:
    qw_columns_clear(&columns);
    qw_schema_free(schema);
    qw_params_free(params);
    return status;
}
