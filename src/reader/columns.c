/* Which column of the Dataset or the model each field of the file fills. */
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "input/match.h"
#include "reader/reader.h"

#define REFUSE(...) QW_FAIL(err, QW_ERROR_ARGUMENT, __VA_ARGS__)

enum { COLUMN_BYTES = 200 }; /* about what a Dataset spends on an empty column */

static void clear_roles(qw_reader *reader) {
    for (int32_t i = 0; i < reader->n_fields; i++) {
        reader->fields[i].role = QW_ROLE_SKIP;
        reader->fields[i].column = reader->fields[i].label = -1;
    }
}

/* Numbers the fields in order, passing over the labels. */
static int32_t number_fields(qw_reader *reader, int32_t max_columns) {
    int32_t n_columns = 0;
    for (int32_t i = 0; i < reader->n_filled_fields && n_columns < max_columns; i++) {
        if (reader->fields[i].label < 0) reader->fields[i].column = n_columns++;
    }
    for (int32_t i = reader->n_filled_fields; i < reader->n_fields; i++) {
        reader->fields[i].role = QW_ROLE_EMPTY;
    }
    return n_columns;
}

static qw_status map_libsvm(qw_reader *reader, bool reads_labels, qw_error *err) {
    const qw_params *params = reader->params;
    if (!reads_labels) return QW_OK;
    reader->label_field = 0;
    reader->n_labels = 1;
    if (*params->label_column && strcmp(params->label_column, "0") != 0) {
        return REFUSE("label_column=%s, but %s is LibSVM, whose label comes first",
                      params->label_column, reader->path);
    }
    /* Here the parameters name indices. */
    int64_t weight = -1;
    int64_t group = -1;
    if ((*params->weight_column && !qw_span_int64(qw_span_of(params->weight_column), &weight)) ||
        (*params->group_column && !qw_span_int64(qw_span_of(params->group_column), &group)) ||
        weight >= reader->n_columns || group >= reader->n_columns) {
        return REFUSE("weight_column and group_column must be indices that occur in %s",
                      reader->path);
    }
    reader->weight_index = (int32_t)weight;
    reader->group_index = (int32_t)group;
    reader->has_weights = weight >= 0;
    reader->has_groups = group >= 0 || reader->has_query_ids;
    return QW_OK;
}

qw_status qw_reader_names(const qw_reader *reader, const char ***out, qw_error *err) {
    *out = NULL;
    if (!reader->has_header) return QW_OK;
    QW_CHECK(QW_CALLOC(out, reader->n_columns, err));
    for (int32_t i = 0; i < reader->n_fields; i++) {
        const qw_file_field *field = &reader->fields[i];
        if (field->column >= 0) (*out)[field->column] = field->name;
    }
    return QW_OK;
}

static qw_status choose_features(qw_reader *reader, const char *const *names, qw_error *err) {
    qw_status status = QW_OK;
    const int32_t n_columns = reader->n_columns;
    bool *ignored = NULL;
    QW_CHECK(QW_CALLOC(&ignored, 2 * (size_t)n_columns, err));
    bool *categorical = ignored + n_columns;
    QW_TRY(qw_params_mark_columns(reader->params, QW_PARAM_ignore_column, names, n_columns, ignored,
                                  err));
    QW_TRY(qw_params_mark_columns(reader->params, QW_PARAM_categorical_feature, names, n_columns,
                                  categorical, err));
    for (int32_t i = 0; i < reader->n_fields; i++) {
        qw_file_field *field = &reader->fields[i];
        if (field->column < 0 || field->role != QW_ROLE_SKIP || ignored[field->column]) continue;
        if (i == 0 && qw_reader_has_row_names(reader)) {
            qw_reader_warn(reader, reader->first_line, 0,
                           "this column has no name, so it is taken for row names and not used");
            continue;
        }
        field->role = QW_ROLE_NUMBER;
        field->may_be_text = true;
        field->is_categorical = categorical[field->column];
    }
done:
    qw_free(ignored);
    return status;
}

/* One stray index would otherwise take all memory, in pieces too small to be refused. */
static qw_status check_width(const qw_reader *reader, qw_error *err) {
    const size_t needed_bytes = (size_t)reader->n_columns * COLUMN_BYTES;
    if (reader->n_columns < 1000000 || needed_bytes <= qw_host_free_bytes()) return QW_OK;
    return QW_FAIL(err, QW_ERROR_MEMORY,
                   "%s has the index %d. So many columns take about %zu bytes, and %zu are free",
                   reader->path, reader->n_columns - 1, needed_bytes, qw_host_free_bytes());
}

qw_status qw_reader_map_new(qw_reader *reader, const char *const *names, qw_error *err) {
    if (reader->dialect.is_libsvm) {
        QW_CHECK(check_width(reader, err));
        return map_libsvm(reader, true, err);
    }
    const char **header = NULL;
    clear_roles(reader);
    QW_CHECK(qw_reader_find_filled(reader, err));
    QW_CHECK(qw_reader_give_roles(reader, NULL, err));
    reader->n_columns = number_fields(reader, INT32_MAX);
    if (reader->n_columns == 0 && reader->n_labels > 1)
        return REFUSE("Every column of %s is a label, but training needs features", reader->path);
    if (reader->n_columns == 0) {
        return QW_FAIL_AT(reader, reader->first_line, -1, err,
                          "there is only one column, but training needs a label and features, "
                          "separated by commas, tabs or semicolons");
    }
    QW_CHECK(qw_reader_names(reader, &header, err));
    const qw_status status = choose_features(reader, names ? names : header, err);
    qw_free((void *)header);
    return status;
}

/* ---- Columns that are known ----------------------------------------------------------------- */

static qw_status uses_of(const qw_known_columns *known, uint8_t **out, qw_error *err) {
    QW_CHECK(QW_CALLOC(out, known->schema->n_columns, err));
    for (int32_t i = 0; i < known->schema->n_columns; i++)
        (*out)[i] = known->is_used[i] ? QW_USE_READ | QW_USE_NEEDED : 0;
    return QW_OK;
}

/* `fields` has the field at each place. */
static void take_places(qw_reader *reader, const qw_known_columns *known, const int32_t *places,
                        const int32_t *fields) {
    for (int32_t column = 0; column < known->schema->n_columns; column++) {
        if (places[column] >= 0) {
            reader->fields[fields[places[column]]].column = column;
        } else if (known->is_used[column]) {
            qw_log(reader->params->verbosity, QW_LOG_WARNING,
                   "%s has no column \"%.*s\", so that feature is read as 0", reader->path,
                   QW_SPAN(qw_span_of(known->schema->names[column])));
        }
    }
}

/* The header without the labels, or none of it if it knows no feature and names are given. */
static qw_status choose_names(const qw_reader *reader, const qw_schema *schema, const char **names,
                              int32_t *fields, int32_t *count, qw_error *err) {
    int32_t n_shared = 0;
    for (int32_t i = 0; i < reader->n_filled_fields; i++) {
        if (reader->fields[i].label >= 0) continue;
        fields[*count] = i;
        names[(*count)++] = reader->fields[i].name;
    }
    if (!reader->given_names) return QW_OK;
    QW_CHECK(qw_count_shared_names(schema, names, *count, &n_shared, err));
    if (n_shared == 0) *count = 0;
    return QW_OK;
}

static qw_status match_header(qw_reader *reader, const qw_known_columns *known, bool *by_name,
                              qw_error *err) {
    qw_status status = QW_OK;
    const int32_t n_columns = known->schema->n_columns;
    const char **names = NULL;
    uint8_t *uses = NULL;
    int32_t *places = NULL;
    int32_t *fields = NULL;
    int32_t count = 0;
    QW_TRY(QW_CALLOC(&names, reader->n_fields, err));
    QW_TRY(uses_of(known, &uses, err));
    QW_TRY(QW_CALLOC(&places, n_columns, err));
    QW_TRY(QW_CALLOC(&fields, reader->n_fields, err));
    QW_TRY(choose_names(reader, known->schema, names, fields, &count, err));
    if (count == 0 && reader->given_names) goto done;
    const qw_match_target target = {.schema = known->schema,
                                    .uses = uses,
                                    .is_lenient = !known->reads_labels &&
                                                  reader->params->predict_disable_shape_check};
    status = qw_match_names(&target, names, count, places, by_name, err);
    if (status == QW_ERROR_ARGUMENT) status = QW_ERROR_FORMAT;
    if (status == QW_ERROR_FORMAT) qw_reader_locate(reader, reader->first_line - 1, -1, err);
    if (status == QW_OK && *by_name) take_places(reader, known, places, fields);
done:
    qw_free((void *)names);
    qw_free(uses);
    qw_free(places);
    qw_free(fields);
    return status;
}

/* Without labels to read, the number of fields tells whether the file has them. */
static qw_status match_positions(qw_reader *reader, const qw_known_columns *known, qw_error *err) {
    const int32_t n_columns = reader->n_columns;
    const int32_t n_labels =
        known->reads_labels ? reader->n_labels : 1 + known->schema->origin.n_more_labels;
    QW_CHECK(qw_reader_find_filled(reader, err));
    const int32_t least =
        n_columns + (known->reads_labels || reader->n_filled_fields > n_columns ? n_labels : 0);
    if (reader->n_filled_fields < least && reader->n_fields >= least)
        reader->n_filled_fields = least;
    if (!known->reads_labels && reader->n_filled_fields == n_columns &&
        reader->n_fields == n_columns + n_labels && known->label_index < n_columns) {
        if (!*reader->params->label_column) {
            return QW_FAIL_AT(reader, reader->first_line, n_columns, err,
                              "this column is empty throughout, so it is not clear whether the "
                              "file has labels. If it has, give label_column; if not, remove the "
                              "last delimiter of each row");
        }
        reader->n_filled_fields = reader->n_fields;
    }
    if (!known->reads_labels && reader->n_filled_fields != n_columns)
        QW_CHECK(qw_reader_pass_over_labels(reader, known, err));
    int32_t n_given = 0;
    for (int32_t i = 0; i < reader->n_filled_fields; i++) n_given += reader->fields[i].label < 0;
    if (n_given != n_columns &&
        (known->reads_labels || !reader->params->predict_disable_shape_check)) {
        return QW_FAIL_AT(reader, reader->first_line, -1, err,
                          "The number of features in data (%d) is not the same as it was in "
                          "training data (%d), %s of the %d columns being taken for the label",
                          n_given, n_columns, n_labels == 1 ? "one" : qw_spell(n_labels).text,
                          reader->n_filled_fields);
    }
    number_fields(reader, n_columns);
    return QW_OK;
}

/* Moves the fields, which were numbered in order, to the features that the given names say. */
static qw_status follow_given_names(qw_reader *reader, const qw_known_columns *known,
                                    qw_error *err) {
    qw_status status = QW_OK;
    const int32_t n_columns = reader->n_columns;
    int32_t *features = NULL;
    uint8_t *uses = NULL;
    QW_TRY(QW_MALLOC(&features, n_columns, err));
    QW_TRY(uses_of(known, &uses, err));
    const qw_match_target target = {.schema = known->schema, .uses = uses};
    QW_TRY(qw_match_features(&target, reader->given_names, n_columns, features, err));
    for (int32_t i = 0; i < reader->n_fields; i++)
        if (reader->fields[i].column >= 0)
            reader->fields[i].column = features[reader->fields[i].column];
done:
    qw_free(features);
    qw_free(uses);
    return status;
}

static qw_status match_columns(qw_reader *reader, const qw_known_columns *known, qw_error *err) {
    bool by_name = false;
    if (reader->has_header) QW_CHECK(match_header(reader, known, &by_name, err));
    if (!by_name) {
        QW_CHECK(match_positions(reader, known, err));
        return reader->given_names ? follow_given_names(reader, known, err) : QW_OK;
    }
    for (int32_t i = reader->n_filled_fields; i < reader->n_fields; i++) {
        reader->fields[i].role = QW_ROLE_EMPTY;
    }
    return QW_OK;
}

qw_status qw_reader_map_known(qw_reader *reader, const qw_known_columns *known, qw_error *err) {
    const int32_t n_columns = known->schema->n_columns;
    if (reader->dialect.is_libsvm) {
        QW_CHECK(map_libsvm(reader, known->reads_labels, err));
        if (reader->n_columns > n_columns) {
            qw_log(
                reader->params->verbosity, QW_LOG_WARNING,
                "%s has indices up to %d; those that training did not have, from %d, are left out",
                reader->path, reader->n_columns - 1, n_columns);
        }
        reader->n_columns = n_columns;
        return QW_OK;
    }
    clear_roles(reader);
    reader->n_columns = n_columns;
    reader->notes_unseen = true;
    if (known->reads_labels) QW_CHECK(qw_reader_give_roles(reader, known, err));
    QW_CHECK(match_columns(reader, known, err));
    for (int32_t i = 0; i < reader->n_fields; i++) {
        qw_file_field *field = &reader->fields[i];
        if (field->column < 0 || field->role != QW_ROLE_SKIP) continue;
        if (known->is_used[field->column]) field->role = QW_ROLE_NUMBER;
    }
    return qw_reader_use_levels(reader, known->schema, err);
}
