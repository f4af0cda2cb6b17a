#include "dataset/build/role_columns.h"

#include "base/memory.h"
#include "base/span.h"
#include "input/frame.h"
#include "input/match.h"

typedef struct role {
    qw_field field;
    const char *key;
    const char *value; /* an index, or name:NAME */
} role;

enum { N_ROLES = 2 };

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

void qw_role_columns_mark(const qw_params *params, qw_schema *schema) {
    for (int32_t i = 0; i < N_ROLES; i++) {
        const int32_t feature = find_feature(schema, role_of(params, i));
        if (feature >= 0) schema->traits[feature] |= QW_TRAIT_IGNORED;
    }
}

/* The table's column for a feature, or -1. */
static qw_status find_column(const qw_schema *schema, int32_t feature, const qw_table *table,
                             bool by_name, int32_t *out, qw_error *err) {
    const char **names = NULL;
    if (by_name) QW_CHECK(qw_table_names(table, &names, err));
    if (names)
        *out = find_name(names, table->n_columns, schema->names[feature]);
    else
        *out = table->n_columns == schema->n_columns ? feature : -1;
    qw_free((void *)names);
    return QW_OK;
}

static qw_status read_sparse(const qw_source *source, int32_t column, double *out, qw_error *err) {
    qw_entry *entries = NULL;
    QW_CHECK(QW_MALLOC(&entries, source->max_entries, err));
    for (int64_t row = 0; row < source->n_rows; row++) {
        out[row] = 0;
        for (int32_t i = qw_source_entries(source, row, entries) - 1; i >= 0; i--)
            if (entries[i].column == column) out[row] = entries[i].value;
    }
    qw_free(entries);
    return QW_OK;
}

static qw_status read_matrix(const qw_table *table, int32_t column, double *out, qw_error *err) {
    qw_status status = QW_OK;
    qw_source source;
    QW_CHECK(qw_source_open(&source, table, NULL, err));
    if (source.is_sparse)
        status = read_sparse(&source, column, out, err);
    else
        qw_source_column(&source, column, (qw_row_block){.count = table->n_rows}, out, 1);
    qw_source_close(&source);
    return status;
}

/* Levels are read as their codes. */
static qw_status read_column(const qw_table *table, int32_t column, double *out, qw_error *err) {
    if (!qw_table_is_frame(table)) return read_matrix(table, column, out, err);
    qw_frame_column found;
    QW_CHECK(qw_frame_describe(table, column, &found, err));
    qw_items_read(&found.items, (qw_row_block){.count = table->n_rows}, out, 1);
    for (int64_t row = 0; found.has_codes && row < table->n_rows; row++)
        if (out[row] < 0) out[row] = QW_NAN;
    return QW_OK;
}

static qw_status set_field(qw_dataset *dataset, qw_field field, const double *values,
                           qw_error *err) {
    qw_array array = {values, QW_FLOAT64, dataset->n_rows, {0}};
    if (field != QW_FIELD_GROUP) return qw_dataset_set_field(dataset, field, &array, err);
    double *sizes = NULL;
    int64_t count = 0;
    QW_CHECK(qw_query_sizes(&array, &sizes, &count, err));
    const qw_status status =
        qw_dataset_set_field(dataset, field, &(qw_array){sizes, QW_FLOAT64, count, {0}}, err);
    qw_free(sizes);
    return status;
}

/* Codes of different tables cannot be compared, so query ids that are text are then left to the
 * caller, as they are in Arrow. */
static qw_status read_role(qw_dataset *dataset, role wanted, const qw_table *tables,
                           int64_t n_tables, bool has_lender, qw_error *err) {
    qw_status status = QW_OK;
    const int32_t feature = find_feature(dataset->schema, wanted);
    if (feature < 0 && (has_lender || !*wanted.value)) return QW_OK;
    if (feature < 0)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "%s is %s, but the data has no such column",
                       wanted.key, wanted.value);
    double *values = NULL;
    QW_CHECK(QW_MALLOC(&values, dataset->n_rows, err));
    for (int64_t i = 0, row = 0; i < n_tables; row += tables[i++].n_rows) {
        const qw_table *table = &tables[i];
        int32_t column = -1;
        QW_TRY(find_column(dataset->schema, feature, table, has_lender || i > 0, &column, err));
        if (column < 0) goto done;
        const bool has_levels = qw_table_is_frame(table) && qw_frame_has_levels(table, column);
        if (table->place.on_gpu || (has_levels && wanted.field == QW_FIELD_WEIGHT))
            QW_TRY(QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "%s is %s, which must be a column of numbers in host memory", wanted.key,
                           wanted.value));
        if (has_levels && (n_tables > 1 || table->kind == QW_TABLE_ARROW)) goto done;
        QW_TRY(read_column(table, column, values + row, err));
    }
    status = set_field(dataset, wanted.field, values, err);
done:
    qw_free(values);
    return status;
}

qw_status qw_role_columns_read(qw_dataset *dataset, const qw_table *tables, int64_t n_tables,
                               bool has_lender, qw_error *err) {
    for (int32_t i = 0; i < N_ROLES; i++)
        QW_CHECK(
            read_role(dataset, role_of(dataset->params, i), tables, n_tables, has_lender, err));
    return QW_OK;
}
