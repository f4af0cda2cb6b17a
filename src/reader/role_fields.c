/* Which fields of the file are the labels, the weight and the query, or are to be kept. */
#include <string.h>

#include "base/memory.h"
#include "input/match.h"
#include "params/names_alike.h"
#include "reader/reader.h"

#define REFUSE(...) QW_FAIL(err, QW_ERROR_ARGUMENT, __VA_ARGS__)

/* ---- Finding a field ------------------------------------------------------------------------ */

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

static bool is_called(const qw_reader *reader, int32_t field, qw_span name, bool exactly) {
    const qw_span own = qw_span_of(reader->fields[field].name);
    if (!exactly) return qw_names_alike(own, name);
    return qw_span_size(own) == qw_span_size(name) &&
           memcmp(own.at, name.at, qw_span_size(own)) == 0;
}

/* A field of this name that has no column yet, or -1. */
static int32_t find_spelt(const qw_reader *reader, const char *name, bool exactly) {
    for (int32_t i = 0; i < reader->n_fields && *name; i++)
        if (reader->fields[i].column < 0 && is_called(reader, i, qw_span_of(name), exactly))
            return i;
    return -1;
}

static int32_t find_name(const qw_reader *reader, const char *name) {
    const int32_t field = find_spelt(reader, name, true);
    return field >= 0 ? field : find_spelt(reader, name, false);
}

/* The field at a place among those that are no labels, or -1. */
static int32_t field_at(const qw_reader *reader, int64_t place) {
    for (int32_t i = 0; i < reader->n_fields; i++)
        if (reader->fields[i].label < 0 && place-- == 0) return i;
    return -1;
}

/* The field that a parameter names. Only the labels' own indices count the labels. */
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
        *out = find_name(reader, text.at);
        if (*out >= 0) return QW_OK;
        list_names(reader, &names);
        return REFUSE("%s has no column \"%s\" for %s. Its columns are %s", reader->path, text.at,
                      key, names.message);
    }
    if (!qw_span_int64(text, &index)) {
        return REFUSE("%s should be a number or name:NAME, but is \"%s\"", key, value);
    }
    const int32_t n_skipped = strcmp(key, "label_column") == 0 ? 0 : reader->n_labels;
    if (index < 0 || index >= reader->n_fields - n_skipped) {
        return REFUSE("%s=%s, but %s has %d columns%s, numbered from 0", key, value, reader->path,
                      reader->n_fields - n_skipped, n_skipped ? " besides the label" : "");
    }
    *out = n_skipped ? field_at(reader, index) : (int32_t)index;
    return QW_OK;
}

qw_status qw_reader_find_kept(const qw_reader *reader, qw_span column, int32_t *out,
                              qw_error *err) {
    int64_t index = -1;
    *out = -1;
    for (int is_exact = 1; is_exact >= 0 && *out < 0; is_exact--) {
        for (int32_t i = 0; reader->has_header && i < reader->n_filled_fields; i++) {
            if (!is_called(reader, i, column, is_exact)) continue;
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

bool qw_reader_has_row_names(const qw_reader *reader) {
    return reader->has_header && !*reader->fields[0].name && reader->n_filled_fields > 1;
}

/* ---- Labels --------------------------------------------------------------------------------- */

static qw_label_origin trained_label(const qw_known_columns *known, int32_t label) {
    const qw_origin *origin = &known->schema->origin;
    return label ? origin->more_labels[label - 1]
                 : (qw_label_origin){origin->label_name, known->label_index};
}

/* Which of training's labels had this name, or else this field; or -1. `known` may be NULL. */
static int32_t find_trained_label(const qw_known_columns *known, const char *name, int64_t field) {
    for (int32_t k = 0; known && k <= known->schema->origin.n_more_labels; k++) {
        const qw_label_origin label = trained_label(known, k);
        if (name ? label.name && strcmp(label.name, name) == 0 : label.field == field) return k;
    }
    return -1;
}

/* The first column of a file with a header stands in for the label only if nothing else can be
 * meant: it is no feature, and the file has no column to spare. */
static qw_status check_stand_in(const qw_reader *reader, const qw_known_columns *known,
                                const char *label, qw_error *err) {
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

/* A value means the column that it meant in training, wherever that is in this file and whether or
 * not it has a header. `*out` stays as it is if training does not tell. */
static qw_status find_label_as_trained(const qw_reader *reader, const qw_known_columns *known,
                                       const char *value, int32_t *out, qw_error *err) {
    qw_span text = qw_span_of(value);
    int64_t index = known->label_index;
    const bool is_name = qw_span_skip(&text, "name:");
    if (is_name == reader->has_header || (!is_name && *value && !qw_span_int64(text, &index)))
        return QW_OK;
    const int32_t which = find_trained_label(known, is_name ? text.at : NULL, index);
    if (which < 0) return QW_OK;
    const qw_label_origin label = trained_label(known, which);
    if (is_name) {
        if (label.field < reader->n_fields) *out = label.field;
        return QW_OK;
    }
    if (label.name) *out = find_name(reader, label.name);
    const bool is_doubtful = !*value || (known->needs_same_label && label.name);
    return *out < 0 && is_doubtful ? check_stand_in(reader, known, label.name, err) : QW_OK;
}

static qw_status add_label(qw_reader *reader, const qw_known_columns *known, const char *value,
                           qw_error *err) {
    int32_t index = -1;
    if (known) QW_CHECK(find_label_as_trained(reader, known, value, &index, err));
    if (index < 0 && !*value && qw_reader_has_row_names(reader))
        return REFUSE("The first column of %s has no name, so it is unlikely to be the label. Say "
                      "which is, with label_column",
                      reader->path);
    if (index < 0) QW_CHECK(find_field(reader, "label_column", *value ? value : "0", &index, err));
    qw_file_field *field = &reader->fields[index];
    if (field->label >= 0) return REFUSE("label_column has the column %s twice", value);
    const int32_t trained = field->name ? find_trained_label(known, field->name, 0) : -1;
    if (known && trained >= 0 && trained != reader->n_labels)
        return REFUSE("label_column must list the labels as training did, where \"%s\" was number "
                      "%d of %d",
                      field->name, trained + 1, known->schema->origin.n_more_labels + 1);
    field->label = reader->n_labels++;
    return QW_OK;
}

/* The value is one name if a column has that very name, and otherwise a list. */
static qw_status find_labels(qw_reader *reader, const qw_known_columns *known, qw_error *err) {
    const char *value = reader->params->label_column;
    qw_span list = qw_span_of(value);
    const bool are_names = qw_span_skip(&list, "name:");
    if (!strchr(value, ',') ||
        (are_names && (reader->has_header ? find_name(reader, list.at)
                                          : find_trained_label(known, list.at, 0)) >= 0))
        return add_label(reader, known, value, err);
    qw_status status = QW_OK;
    qw_text item = {0};
    while (list.at < list.end) {
        const qw_span column = qw_span_trim(qw_span_cut(&list, ','));
        if (column.at == column.end) QW_TRY(REFUSE("label_column=%s has an empty item", value));
        item.size_bytes = 0;
        qw_text_add(&item, are_names ? "name:" : "");
        qw_text_append(&item, column.at, qw_span_size(column));
        QW_TRY(qw_text_check(&item, err));
        QW_TRY(add_label(reader, known, item.data, err));
    }
done:
    qw_text_free(&item);
    return status;
}

qw_status qw_reader_pass_over_labels(qw_reader *reader, const qw_known_columns *known,
                                     qw_error *err) {
    if (*reader->params->label_column) return find_labels(reader, NULL, err);
    for (int32_t k = 0; k <= known->schema->origin.n_more_labels; k++) {
        const int32_t field = trained_label(known, k).field;
        if (field >= 0 && field < reader->n_fields) reader->fields[field].label = k;
    }
    return QW_OK;
}

/* ---- Weights and queries -------------------------------------------------------------------- */

/* As for a label, but these have a place among the columns. -1 if training does not tell. */
static int32_t find_as_trained(const qw_reader *reader, const qw_schema *schema,
                               const char *value) {
    qw_span text = qw_span_of(value);
    int64_t index = 0;
    if (qw_span_skip(&text, "name:")) {
        for (int32_t i = 0; !reader->has_header && i < schema->n_columns; i++)
            if (strcmp(schema->names[i], text.at) == 0) return field_at(reader, i);
        return -1;
    }
    const bool is_named = reader->has_header && schema->has_names && qw_span_int64(text, &index) &&
                          index >= 0 && index < schema->n_columns;
    return is_named ? find_name(reader, schema->names[index]) : -1;
}

static void take_role(qw_reader *reader, int32_t field, qw_role role) {
    reader->fields[field].role = role;
    if (field >= reader->n_filled_fields) reader->n_filled_fields = field + 1;
}

static qw_status give_role(qw_reader *reader, const qw_known_columns *known, const char *key,
                           const char *value, qw_role role, qw_error *err) {
    if (!*value) return QW_OK;
    int32_t field = known ? find_as_trained(reader, known->schema, value) : -1;
    if (field < 0) QW_CHECK(find_field(reader, key, value, &field, err));
    if (reader->fields[field].role >= QW_ROLE_LABEL) {
        return REFUSE("%s=%s names a column that is already the %s", key, value,
                      reader->fields[field].role == QW_ROLE_LABEL ? "label" : "weight");
    }
    take_role(reader, field, role);
    return QW_OK;
}

qw_status qw_reader_give_roles(qw_reader *reader, const qw_known_columns *known, qw_error *err) {
    const qw_params *params = reader->params;
    QW_CHECK(find_labels(reader, known, err));
    for (int32_t i = 0; i < reader->n_fields; i++) {
        if (reader->fields[i].label >= 0) take_role(reader, i, QW_ROLE_LABEL);
        if (reader->fields[i].label == 0) reader->label_field = i;
    }
    reader->has_events = reader->n_labels == 2 && params->objective == QW_OBJECTIVE_SURVIVAL_COX;
    reader->has_weights = *params->weight_column;
    reader->has_groups = *params->group_column;
    QW_CHECK(give_role(reader, known, "weight_column", params->weight_column, QW_ROLE_WEIGHT, err));
    return give_role(reader, known, "group_column", params->group_column, QW_ROLE_GROUP, err);
}
