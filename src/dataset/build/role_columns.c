#include "dataset/build/role_columns.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/span.h"
#include "input/frame.h"
#include "input/match.h"
#include "math/bits.h"
#include "math/random.h"
#include "model/model.h"

typedef struct role {
    qw_field field;
    const char *key;
    const char *value; /* an index, or name:NAME */
} role;

static role role_of(const qw_params *params, int32_t index) {
    return index ? (role){QW_FIELD_GROUP, "group_column", params->group_column}
                 : (role){QW_FIELD_WEIGHT, "weight_column", params->weight_column};
}

static int32_t find_name(const char *const *names, int32_t count, const char *name) {
    for (int32_t i = 0; i < count; i++)
        if (names[i] && strcmp(names[i], name) == 0) return i;
    return -1;
}

/* -1 if the schema has no such column. */
static int32_t find_feature(const qw_schema *schema, role wanted) {
    qw_span text = qw_span_of(wanted.value);
    int64_t index = -1;
    if (qw_span_skip(&text, "name:"))
        return find_name((const char *const *)schema->names, schema->n_columns, text.at);
    return qw_span_int64(text, &index) && index >= 0 && index < schema->n_columns ? (int32_t)index
                                                                                  : -1;
}

void qw_add_param_pair(qw_text *text, const char *name, const char *value) {
    qw_text_format(text, " %s=\"", name);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\') qw_text_add(text, "\\");
        qw_text_append(text, value, 1);
    }
    qw_text_add(text, "\"");
}

qw_status qw_add_model_roles(const qw_model *model, const qw_params *given, bool is_file,
                             qw_text *text, qw_error *err) {
    static const struct {
        qw_param_id id;
        const char *name;
    } roles[] = {
        {QW_PARAM_weight_column, "weight_column"},
        {QW_PARAM_group_column, "group_column"},
        {QW_PARAM_label_column, "label_column"},
        {QW_PARAM_ignore_column, "ignore_column"},
        {QW_PARAM_categorical_feature, "categorical_feature"},
    };
    for (size_t i = 0; i < (is_file ? QW_COUNT_OF(roles) : QW_N_ROLE_COLUMNS); i++) {
        char *value = NULL;
        if (given && given->given[roles[i].id]) continue;
        QW_CHECK(qw_model_param(model, roles[i].name, &value, err));
        if (value && *value) qw_add_param_pair(text, roles[i].name, value);
        qw_free(value);
    }
    return qw_text_check(text, err);
}

/* LightGBM records these parameters for a matrix too, and then trains on the columns. */
static bool trained_on_role(const qw_model *base, const qw_params *params) {
    for (int32_t i = 0; i < QW_N_ROLE_COLUMNS; i++) {
        const int32_t feature = find_feature(qw_model_schema(base), role_of(params, i));
        if (feature >= 0 && qw_model_had_bins(base, feature)) return true;
    }
    return false;
}

qw_status qw_role_columns_inherit(const qw_model *base, qw_params **params, qw_error *err) {
    qw_status status = QW_OK;
    qw_text text = {0};
    qw_params *with_roles = NULL;
    if (!base) return QW_OK;
    QW_TRY(qw_add_model_roles(base, *params, false, &text, err));
    if (!text.data) goto done;
    QW_TRY(qw_params_update_quietly(*params, text.data, &with_roles, err));
    if (!trained_on_role(base, with_roles)) {
        qw_params *own = *params;
        *params = with_roles;
        with_roles = own;
    }
done:
    qw_params_free(with_roles);
    qw_text_free(&text);
    return status;
}

void qw_role_columns_mark(const qw_params *params, qw_schema *schema) {
    for (int32_t i = 0; i < QW_N_ROLE_COLUMNS; i++) {
        const int32_t feature = find_feature(schema, role_of(params, i));
        if (feature >= 0) schema->traits[feature] |= QW_TRAIT_IGNORED;
    }
}

/* The table's column for a feature, or -1. A Dataset's own tables have the names that it was given
 * others for. */
static int32_t find_column(const qw_schema *schema, int32_t feature, const char *const *names,
                           int32_t count, bool has_lender) {
    if (feature < 0) return -1;
    if (!qw_are_real_names(names, count) || !(schema->has_names || has_lender))
        return count == schema->n_columns ? feature : -1;
    const char *name = schema->names[feature];
    const char *source = schema->source_names ? schema->source_names[feature] : name;
    const int32_t column = find_name(names, count, has_lender ? name : source);
    return column >= 0 ? column : find_name(names, count, has_lender ? source : name);
}

void qw_role_columns_find(const qw_params *params, const qw_schema *schema, bool has_lender,
                          const char *const *names, int32_t count, int32_t *features) {
    for (int32_t i = 0; i < QW_N_ROLE_COLUMNS; i++) {
        const int32_t feature = find_feature(schema, role_of(params, i));
        const int32_t column = find_column(schema, feature, names, count, has_lender);
        if (column >= 0) features[column] = feature;
    }
}

/* Text, and integers that a double would round, are told apart by their spelling. */
static uint64_t key_of(qw_value id) {
    uint64_t key = id.text.at ? 0 : qw_double_bits(id.number + 0.0);
    for (qw_span text = id.text; text.at != text.end; text.at++)
        key = qw_random_bits(key, (uint8_t)*text.at);
    return key;
}

static qw_status put(role wanted, qw_value value, void *values, int64_t row, qw_error *err) {
    const bool is_missing = value.kind == QW_VALUE_MISSING || isnan(value.number);
    if (wanted.field == QW_FIELD_WEIGHT)
        ((double *)values)[row] = is_missing ? QW_NAN : value.number;
    else if (is_missing)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The query id of row %" PRId64 " is missing", row);
    else
        ((uint64_t *)values)[row] = key_of(value);
    return QW_OK;
}

static qw_status read_sparse(role wanted, const qw_table *table, int32_t column, void *values,
                             int64_t first_row, qw_error *err) {
    qw_status status = QW_OK;
    qw_source source;
    qw_entry *entries = NULL;
    QW_CHECK(qw_source_open(&source, table, NULL, err));
    QW_TRY(QW_MALLOC(&entries, source.max_entries, err));
    for (int64_t row = 0; row < source.n_rows; row++) {
        qw_value value = {QW_VALUE_REAL, 0, QW_NO_LEVEL};
        for (int32_t i = qw_source_entries(&source, row, entries) - 1; i >= 0; i--)
            if (entries[i].column == column) value.number = entries[i].value;
        QW_TRY(put(wanted, value, values, first_row + row, err));
    }
done:
    qw_free(entries);
    qw_source_close(&source);
    return status;
}

static qw_status read_column(role wanted, const qw_table *table, int32_t column, void *values,
                             int64_t first_row, qw_error *err) {
    if (table->place.on_gpu ||
        (wanted.field == QW_FIELD_WEIGHT && qw_frame_has_levels(table, column)))
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "%s is %s, which must be a column of numbers in host memory", wanted.key,
                       wanted.value);
    if (table->kind == QW_TABLE_CSR || table->kind == QW_TABLE_CSC)
        return read_sparse(wanted, table, column, values, first_row, err);
    qw_frame_column found;
    QW_CHECK(qw_frame_describe(table, column, &found, err));
    for (int64_t row = 0; row < table->n_rows; row++) {
        qw_spelling buffer;
        qw_value value = qw_items_value(&found.items, row, &buffer);
        if (found.has_codes && value.kind != QW_VALUE_MISSING)
            value = value.number >= 0 && value.number < (double)found.n_codes
                        ? qw_frame_value(&found, (int64_t)value.number, &buffer)
                        : (qw_value){QW_VALUE_MISSING, 0, QW_NO_LEVEL};
        QW_CHECK(put(wanted, value, values, first_row + row, err));
    }
    return QW_OK;
}

void qw_role_columns_clear(qw_role_columns *roles) {
    for (int32_t i = 0; i < QW_N_ROLE_COLUMNS; i++) qw_free(roles->values[i]);
}

qw_status qw_role_columns_add(qw_role_columns *roles, const qw_dataset *dataset,
                              const qw_table *table, int64_t first_row, qw_error *err) {
    for (int32_t i = 0; !roles->are_given && table->n_rows && i < QW_N_ROLE_COLUMNS; i++) {
        const role wanted = role_of(dataset->params, i);
        if (!*wanted.value) continue;
        const char **names = NULL;
        QW_CHECK(qw_table_names(table, &names, err));
        const int32_t column = find_column(dataset->schema, find_feature(dataset->schema, wanted),
                                           names, table->n_columns, roles->has_lender);
        qw_free((void *)names);
        if (column < 0 ? !roles->has_lender || roles->values[i] : roles->was_absent[i])
            return QW_FAIL(err, QW_ERROR_ARGUMENT, "%s is %s, but %sthe data has no such column",
                           wanted.key, wanted.value, roles->has_lender ? "part of " : "");
        roles->was_absent[i] = column < 0;
        if (column < 0) continue;
        if (!roles->values[i])
            QW_CHECK(qw_alloc(&roles->values[i], dataset->n_rows, sizeof(uint64_t), false, err));
        QW_CHECK(read_column(wanted, table, column, roles->values[i], first_row, err));
    }
    return QW_OK;
}

static qw_status set_field(qw_dataset *dataset, qw_field field, const void *values, qw_error *err) {
    const int64_t n_rows = dataset->n_rows;
    if (field == QW_FIELD_WEIGHT)
        return qw_dataset_set_field(dataset, field, &(qw_array){values, QW_FLOAT64, n_rows, {0}},
                                    err);
    double *sizes = NULL;
    int64_t count = 0;
    QW_CHECK(qw_query_sizes(&(qw_array){values, QW_UINT64, n_rows, {0}}, &sizes, &count, err));
    const qw_status status =
        qw_dataset_set_field(dataset, field, &(qw_array){sizes, QW_FLOAT64, count, {0}}, err);
    qw_free(sizes);
    return status;
}

/* A rank without rows sets its empty fields as the others set theirs. */
static bool is_due(const qw_role_columns *roles, const qw_dataset *dataset, int32_t index) {
    return !roles->are_given && !roles->has_lender &&
           find_feature(dataset->schema, role_of(dataset->params, index)) >= 0;
}

qw_status qw_role_columns_finish(const qw_role_columns *roles, qw_dataset *dataset, qw_error *err) {
    for (int32_t i = 0; i < QW_N_ROLE_COLUMNS; i++)
        if (roles->values[i] || (dataset->n_rows == 0 && is_due(roles, dataset, i)))
            QW_CHECK(set_field(dataset, role_of(dataset->params, i).field, roles->values[i], err));
    return QW_OK;
}
