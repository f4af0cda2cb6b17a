/* Which field of the file is the label, which the weight and the query, and which column each of
 * the others fills. */
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "input/match.h"
#include "reader/reader.h"

#define REFUSE(...) QW_FAIL(err, QW_ERROR_ARGUMENT, __VA_ARGS__)

enum { COLUMN_BYTES = 200 }; /* about what a Dataset spends on an empty column */

static void list_names(const qw_reader *reader, qw_error *list) {
    size_t size = 0;
    list->message[0] = '\0';
    for (int32_t i = 0; i < reader->n_filled_fields && size < 300; i++) {
        const qw_error so_far = *list;
        qw_error_set(list, "%s%s%.*s", so_far.message, i > 0 ? ", " : "",
                     QW_SPAN(qw_span_of(reader->fields[i].name)));
        size = strlen(list->message);
    }
    if (size >= 300) memcpy(list->message + size, ", ...", sizeof ", ...");
}

/* A field of this name that has no column yet, looking first at `likely`; otherwise -1. */
static int32_t find_name(const qw_reader *reader, const char *name, int32_t likely, bool exactly) {
    for (int32_t i = 0; i < reader->n_fields && *name; i++) {
        const int32_t field = (int32_t)(((int64_t)likely + i) % reader->n_fields);
        const char *own = reader->fields[field].name;
        if (reader->fields[field].column >= 0) continue;
        if (exactly ? strcmp(own, name) == 0 : qw_names_alike(qw_span_of(own), qw_span_of(name))) {
            return field;
        }
    }
    return -1;
}

/* A role's parameter means the column that it meant in training, wherever that is in this file and
 * whether or not it has a header. -1 if training does not tell. */
static int32_t find_as_trained(const qw_reader *reader, const qw_known_columns *known,
                               const char *value, qw_role role) {
    const qw_schema *schema = known->schema;
    const char *label = schema->origin.label_name;
    qw_span text = qw_span_of(value);
    int64_t index = known->label_index;
    if (qw_span_skip(&text, "name:")) {
        if (reader->has_header) return -1;
        if (role == QW_ROLE_LABEL)
            return label && strcmp(label, text.at) == 0 && index < reader->n_fields ? (int32_t)index
                                                                                    : -1;
        for (int32_t i = 0; i < schema->n_columns && i + 1 < reader->n_fields; i++)
            if (strcmp(schema->names[i], text.at) == 0) return i + (i >= reader->label_field);
        return -1;
    }
    if (!reader->has_header || (*value && !qw_span_int64(text, &index)) || index < 0) return -1;
    const char *name = role == QW_ROLE_LABEL ? (index == known->label_index ? label : NULL)
                       : schema->has_names && index < schema->n_columns ? schema->names[index]
                                                                        : NULL;
    const int32_t field = name ? find_name(reader, name, 0, true) : -1;
    return field >= 0 || !name ? field : find_name(reader, name, 0, false);
}

/* The field that a parameter names. Indices do not count the label, once that is known. */
static qw_status find_field(const qw_reader *reader, const char *key, const char *value,
                            int32_t *out, qw_error *err) {
    qw_span text = qw_span_of(value);
    int64_t index;
    if (qw_span_skip(&text, "name:")) {
        qw_error names;
        if (!reader->has_header) {
            return REFUSE("%s=%s needs a header, and %s is read without one", key, value,
                          reader->path);
        }
        *out = find_name(reader, text.at, 0, true);
        if (*out < 0) *out = find_name(reader, text.at, 0, false);
        if (*out >= 0) return QW_OK;
        list_names(reader, &names);
        return REFUSE("%s has no column \"%s\" for %s. Its columns are %s", reader->path, text.at,
                      key, names.message);
    }
    if (!qw_span_int64(text, &index)) {
        return REFUSE("%s should be a number or name:NAME, but is \"%s\"", key, value);
    }
    const bool skips_label = reader->label_field >= 0;
    if (index < 0 || index >= reader->n_fields - skips_label) {
        return REFUSE("%s=%s, but %s has %d columns%s, numbered from 0", key, value, reader->path,
                      reader->n_fields - skips_label, skips_label ? " besides the label" : "");
    }
    *out = (int32_t)index + (skips_label && index >= reader->label_field);
    return QW_OK;
}

qw_status qw_reader_find_kept(const qw_reader *reader, qw_span column, int32_t *out,
                              qw_error *err) {
    int64_t index = -1;
    *out = -1;
    for (int is_exact = 1; is_exact >= 0 && *out < 0; is_exact--) {
        for (int32_t i = 0; reader->has_header && i < reader->n_filled_fields; i++) {
            const qw_span name = qw_span_of(reader->fields[i].name);
            if (!(is_exact ? qw_span_size(name) == qw_span_size(column) &&
                                 memcmp(name.at, column.at, qw_span_size(name)) == 0
                           : qw_names_alike(name, column)))
                continue;
            if (*out >= 0)
                return REFUSE("%s has more than one column \"%.*s\". Give the number of the one to "
                              "keep, from 0",
                              reader->path, QW_SPAN(column));
            *out = i;
        }
    }
    if (*out < 0 && qw_span_int64(column, &index) && index >= 0 && index < reader->n_fields)
        *out = (int32_t)index;
    if (*out >= 0) return QW_OK;
    if (!reader->has_header)
        return REFUSE(
            "%s has no header, so a column to keep is a number from 0 to %d, not \"%.*s\"",
            reader->path, reader->n_fields - 1, QW_SPAN(column));
    qw_error names;
    list_names(reader, &names);
    return REFUSE("%s has no column \"%.*s\" to keep. Its columns are %s", reader->path,
                  QW_SPAN(column), names.message);
}

/* What pandas and R write before the columns of a frame. */
static bool has_row_names(const qw_reader *reader) {
    return reader->has_header && !*reader->fields[0].name && reader->n_filled_fields > 1;
}

/* The first column of a file with a header stands in for the label only if nothing else can be
 * meant: it is no feature, and the file has no column to spare. */
static qw_status check_first_as_label(const qw_reader *reader, const qw_known_columns *known,
                                      qw_error *err) {
    const char *label = known->schema->origin.label_name;
    const char *first = reader->fields[0].name;
    const bool has_spare = reader->n_filled_fields > reader->n_columns + 1;
    int32_t n_shared = 0;
    if (qw_schema_has_real_names(known->schema))
        QW_CHECK(qw_count_shared_names(known->schema, &first, 1, &n_shared, err));
    if (label && (has_spare || n_shared || known->needs_same_label))
        return REFUSE(
            "%s has no column \"%s\", which was the label. Say which is, with label_column",
            reader->path, label);
    if (known->needs_same_label && (has_spare || n_shared))
        return REFUSE(
            "The model does not say which column of %s is the label. Say so with label_column",
            reader->path);
    return QW_OK;
}

static qw_status give_role(qw_reader *reader, const qw_known_columns *known, const char *key,
                           const char *value, qw_role role, qw_error *err) {
    int32_t field = known ? find_as_trained(reader, known, value, role) : -1;
    const bool is_as_trained = known && known->needs_same_label && role == QW_ROLE_LABEL &&
                               known->schema->origin.label_name &&
                               strcmp(value, qw_spell(known->label_index).text) == 0;
    if (field < 0 && (!*value || is_as_trained) && known && reader->has_header)
        QW_CHECK(check_first_as_label(reader, known, err));
    if (field < 0 && !*value && has_row_names(reader))
        return REFUSE("The first column of %s has no name, so it is unlikely to be the label. Say "
                      "which is, with label_column",
                      reader->path);
    if (field < 0) QW_CHECK(find_field(reader, key, *value ? value : "0", &field, err));
    if (reader->fields[field].role >= QW_ROLE_LABEL) {
        return REFUSE("%s=%s names a column that is already the %s", key, value,
                      field == reader->label_field ? "label" : "weight");
    }
    reader->fields[field].role = role;
    if (role == QW_ROLE_LABEL) reader->label_field = field;
    if (field >= reader->n_filled_fields) reader->n_filled_fields = field + 1;
    return QW_OK;
}

static qw_status give_roles(qw_reader *reader, const qw_known_columns *known, qw_error *err) {
    const qw_params *params = reader->params;
    QW_CHECK(give_role(reader, known, "label_column", params->label_column, QW_ROLE_LABEL, err));
    reader->has_weights = *params->weight_column;
    reader->has_groups = *params->group_column;
    if (reader->has_weights) {
        QW_CHECK(
            give_role(reader, known, "weight_column", params->weight_column, QW_ROLE_WEIGHT, err));
    }
    if (!reader->has_groups) return QW_OK;
    return give_role(reader, known, "group_column", params->group_column, QW_ROLE_GROUP, err);
}

static void clear_roles(qw_reader *reader) {
    for (int32_t i = 0; i < reader->n_fields; i++) {
        reader->fields[i].role = QW_ROLE_SKIP;
        reader->fields[i].column = -1;
    }
}

/* Numbers the fields in order, passing over one. */
static int32_t number_fields(qw_reader *reader, int32_t label_field, int32_t max_columns) {
    int32_t n_columns = 0;
    for (int32_t i = 0; i < reader->n_filled_fields && n_columns < max_columns; i++) {
        if (i != label_field) reader->fields[i].column = n_columns++;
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
        if (i == 0 && has_row_names(reader)) {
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
    QW_CHECK(give_roles(reader, NULL, err));
    reader->n_columns = number_fields(reader, reader->label_field, INT32_MAX);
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

static void take_places(qw_reader *reader, const qw_known_columns *known, const int32_t *places) {
    for (int32_t column = 0; column < known->schema->n_columns; column++) {
        const int32_t place = places[column];
        if (place >= 0) {
            reader->fields[place + (reader->label_field >= 0 && place >= reader->label_field)]
                .column = column;
        } else if (known->is_used[column]) {
            qw_log(reader->params->verbosity, QW_LOG_WARNING,
                   "%s has no column \"%.*s\", so that feature is read as 0", reader->path,
                   QW_SPAN(qw_span_of(known->schema->names[column])));
        }
    }
}

/* The header without the label, or none of it if it knows no feature and names are given. */
static qw_status choose_names(const qw_reader *reader, const qw_schema *schema, const char **names,
                              int32_t *count, qw_error *err) {
    int32_t n_shared = 0;
    for (int32_t i = 0; i < reader->n_filled_fields; i++)
        if (i != reader->label_field) names[(*count)++] = reader->fields[i].name;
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
    int32_t count = 0;
    QW_TRY(QW_CALLOC(&names, reader->n_fields, err));
    QW_TRY(uses_of(known, &uses, err));
    QW_TRY(QW_CALLOC(&places, n_columns, err));
    QW_TRY(choose_names(reader, known->schema, names, &count, err));
    if (count == 0 && reader->given_names) goto done;
    const qw_match_target target = {.schema = known->schema,
                                    .uses = uses,
                                    .is_lenient = !known->reads_labels &&
                                                  reader->params->predict_disable_shape_check};
    status = qw_match_names(&target, names, count, places, by_name, err);
    if (status == QW_ERROR_ARGUMENT) status = QW_ERROR_FORMAT;
    if (status == QW_ERROR_FORMAT) qw_reader_locate(reader, reader->first_line - 1, -1, err);
    if (status == QW_OK && *by_name) take_places(reader, known, places);
done:
    qw_free((void *)names);
    qw_free(uses);
    qw_free(places);
    return status;
}

/* Without labels to read, the number of fields tells whether the file has them. */
static qw_status match_positions(qw_reader *reader, const qw_known_columns *known, qw_error *err) {
    const int32_t n_columns = reader->n_columns;
    int32_t label_field = reader->label_field;
    QW_CHECK(qw_reader_find_filled(reader, err));
    const int32_t least = n_columns + known->reads_labels;
    if (reader->n_filled_fields < least && reader->n_fields >= least)
        reader->n_filled_fields = least;
    if (!known->reads_labels && reader->n_filled_fields == n_columns &&
        reader->n_fields == n_columns + 1 && known->label_index < n_columns) {
        if (!*reader->params->label_column) {
            return QW_FAIL_AT(reader, reader->first_line, n_columns, err,
                              "this column is empty throughout, so it is not clear whether the "
                              "file has labels. If it has, give label_column; if not, remove the "
                              "last delimiter of each row");
        }
        reader->n_filled_fields++;
    }
    if (!known->reads_labels && reader->n_filled_fields != n_columns) {
        label_field = known->label_index;
        if (*reader->params->label_column) {
            QW_CHECK(find_field(reader, "label_column", reader->params->label_column, &label_field,
                                err));
        }
    }
    const int32_t n_given =
        reader->n_filled_fields - (label_field >= 0 && label_field < reader->n_filled_fields);
    if (n_given != n_columns &&
        (known->reads_labels || !reader->params->predict_disable_shape_check)) {
        return QW_FAIL_AT(reader, reader->first_line, -1, err,
                          "The number of features in data (%d) is not the same as it was in "
                          "training data (%d), one of the %d columns being taken for the label",
                          n_given, n_columns, reader->n_filled_fields);
    }
    number_fields(reader, label_field, n_columns);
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
    if (known->reads_labels) QW_CHECK(give_roles(reader, known, err));
    QW_CHECK(match_columns(reader, known, err));
    for (int32_t i = 0; i < reader->n_fields; i++) {
        qw_file_field *field = &reader->fields[i];
        if (field->column < 0 || field->role != QW_ROLE_SKIP) continue;
        if (known->is_used[field->column]) field->role = QW_ROLE_NUMBER;
    }
    return qw_reader_use_levels(reader, known->schema, err);
}
