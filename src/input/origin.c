#include "input/origin.h"

#include <string.h>

#include "base/memory.h"
#include "input/levels.h"
#include "input/schema.h"

void qw_origin_clear(qw_origin *origin) {
    qw_free(origin->notations);
    qw_free(origin->label_name);
    for (int32_t i = 0; i < origin->n_more_labels; i++) qw_free(origin->more_labels[i].name);
    qw_free(origin->more_labels);
    qw_level_set_free(origin->classes);
    *origin = (qw_origin){0};
}

static int64_t count_notations(const qw_schema *schema) {
    return (int64_t)schema->n_columns + 1 + schema->origin.n_more_labels;
}

/* The array has room for it. */
static qw_status add_label(qw_origin *origin, const char *name, int32_t field, qw_error *err) {
    qw_label_origin *label = &origin->more_labels[origin->n_more_labels++];
    label->field = field;
    return name ? qw_string_copy(&label->name, name, err) : QW_OK;
}

qw_status qw_schema_copy_origin(qw_schema *to, const qw_schema *from, qw_error *err) {
    const qw_origin *old = &from->origin;
    qw_origin *copy = &to->origin;
    *copy = (qw_origin){.mark = old->mark,
                        .has_semicolons = old->has_semicolons,
                        .lacks_header = old->lacks_header};
    if (old->notations)
        QW_CHECK(QW_DUPLICATE(&copy->notations, old->notations, count_notations(from), err));
    if (old->n_more_labels) QW_CHECK(QW_CALLOC(&copy->more_labels, old->n_more_labels, err));
    for (int32_t i = 0; i < old->n_more_labels; i++)
        QW_CHECK(add_label(copy, old->more_labels[i].name, old->more_labels[i].field, err));
    if (old->classes) QW_CHECK(qw_level_set_copy(&old->classes->view, &copy->classes, err));
    return old->label_name ? qw_string_copy(&copy->label_name, old->label_name, err) : QW_OK;
}

qw_notation qw_schema_notation(const qw_schema *schema, int32_t column) {
    const qw_origin *origin = &schema->origin;
    qw_notation notation = origin->notations ? origin->notations[column] : (qw_notation){0};
    if (!notation.mark) notation.mark = origin->mark;
    return notation;
}

static bool is_plain(const qw_notation *notation) {
    return !notation->is_time && !notation->mark && !notation->order && !*notation->unit;
}

qw_status qw_schema_set_notation(qw_schema *schema, int32_t column, const qw_notation *notation,
                                 qw_error *err) {
    qw_origin *origin = &schema->origin;
    qw_notation own = *notation;
    if (own.mark == origin->mark || own.is_time) own.mark = 0;
    if (!origin->notations && is_plain(&own)) return QW_OK;
    if (!origin->notations) QW_CHECK(QW_CALLOC(&origin->notations, count_notations(schema), err));
    origin->notations[column] = own;
    return QW_OK;
}

/* ---- As JSON -------------------------------------------------------------------------------- */

static void write_notation(const qw_notation *notation, int32_t column, qw_text *json) {
    qw_text_format(json, "{\"column\": %d", column);
    if (notation->is_time) qw_text_add(json, ", \"time\": true");
    if (notation->is_time && notation->is_duration) qw_text_add(json, ", \"duration\": true");
    if (notation->order)
        qw_text_format(json, ", \"day_first\": %s",
                       notation->order == QW_DAY_FIRST ? "true" : "false");
    if (notation->mark) qw_text_format(json, ", \"decimal_mark\": \"%c\"", notation->mark);
    if (*notation->unit) {
        qw_text_add(json, ", \"unit\": ");
        qw_json_add_string(json, notation->unit);
    }
    qw_text_add(json, "}");
}

static const struct {
    uint8_t trait;
    const char *key;
} TRAITS[] = {{QW_TRAIT_IGNORED, "ignored"}, {QW_TRAIT_IDENTIFIER, "identifiers"}};

static void write_columns(const qw_schema *schema, qw_text *json) {
    for (int32_t i = 0; schema->source_names && i < schema->n_columns; i++) {
        qw_text_add(json, i ? ", " : ", \"source_names\": [");
        qw_json_add_string(json, schema->source_names[i]);
    }
    if (schema->source_names) qw_text_add(json, "]");
    for (size_t k = 0; k < QW_COUNT_OF(TRAITS); k++) {
        int32_t n_written = 0;
        for (int32_t i = 0; i < schema->n_columns; i++) {
            if (!(schema->traits[i] & TRAITS[k].trait)) continue;
            if (n_written++ == 0) qw_text_format(json, ", \"%s\": [", TRAITS[k].key);
            qw_text_format(json, "%s%d", n_written > 1 ? ", " : "", i);
        }
        if (n_written) qw_text_add(json, "]");
    }
}

static void write_classes(const qw_levels *classes, qw_text *json) {
    qw_text_format(json, ", \"class_type\": %d, \"classes\": [", (int)classes->type);
    for (int32_t i = 0; i < classes->count; i++) {
        if (i > 0) qw_text_add(json, ", ");
        qw_json_add_string(json, classes->values[i]);
    }
    qw_text_add(json, "]");
}

static void write_more_labels(const qw_origin *origin, qw_text *json) {
    for (int32_t i = 0; i < origin->n_more_labels; i++) {
        const qw_label_origin *label = &origin->more_labels[i];
        qw_text_format(json, "%s{\"index\": %d", i ? ", " : ", \"more_labels\": [", label->field);
        if (label->name) {
            qw_text_add(json, ", \"name\": ");
            qw_json_add_string(json, label->name);
        }
        qw_text_add(json, i + 1 < origin->n_more_labels ? "}" : "}]");
    }
}

void qw_schema_write_origin(const qw_schema *schema, qw_text *json) {
    const qw_origin *origin = &schema->origin;
    int32_t n_written = 0;
    write_columns(schema, json);
    if (origin->label_name) {
        qw_text_add(json, ", \"label\": ");
        qw_json_add_string(json, origin->label_name);
    }
    write_more_labels(origin, json);
    if (origin->mark) qw_text_format(json, ", \"decimal_mark\": \"%c\"", origin->mark);
    if (origin->lacks_header) qw_text_add(json, ", \"header\": false");
    if (origin->has_semicolons) qw_text_add(json, ", \"semicolons\": true");
    for (int32_t i = 0; origin->notations && i < count_notations(schema); i++) {
        if (is_plain(&origin->notations[i])) continue;
        qw_text_add(json, n_written++ ? ", " : ", \"notations\": [");
        write_notation(&origin->notations[i], i, json);
    }
    if (n_written) qw_text_add(json, "]");
    if (origin->classes) write_classes(&origin->classes->view, json);
}

static qw_status expect(bool holds, const char *key, qw_error *err) {
    return holds ? QW_OK : QW_FAIL(err, QW_ERROR_FORMAT, "\"%s\" is malformed", key);
}

/* `*out` is NULL if the member is absent. */
static qw_status find(const qw_json *object, const char *key, qw_json_type type,
                      const qw_json **out, qw_error *err) {
    *out = qw_json_member(object, key);
    return expect(!*out || (*out)->type == type, key, err);
}

static qw_status read_mark(const qw_json *object, char *out, qw_error *err) {
    const qw_json *mark;
    QW_CHECK(find(object, "decimal_mark", QW_JSON_STRING, &mark, err));
    if (mark) *out = *mark->text;
    return expect(!mark || *out == '.' || *out == ',', "decimal_mark", err);
}

static qw_status read_notation(const qw_json *object, qw_schema *schema, qw_error *err) {
    const qw_json *time, *duration, *day_first, *unit;
    qw_notation notation = {0};
    int32_t column = -1;
    (void)qw_json_int32(qw_json_member(object, "column"), &column);
    QW_CHECK(find(object, "time", QW_JSON_BOOLEAN, &time, err));
    QW_CHECK(find(object, "duration", QW_JSON_BOOLEAN, &duration, err));
    QW_CHECK(find(object, "day_first", QW_JSON_BOOLEAN, &day_first, err));
    QW_CHECK(find(object, "unit", QW_JSON_STRING, &unit, err));
    QW_CHECK(read_mark(object, &notation.mark, err));
    QW_CHECK(expect(column >= 0 && column < count_notations(schema) &&
                        (!unit || strlen(unit->text) < sizeof notation.unit),
                    "notations", err));
    notation.is_time = time && time->number != 0;
    notation.is_duration = duration && duration->number != 0;
    if (day_first) notation.order = day_first->number != 0 ? QW_DAY_FIRST : QW_MONTH_FIRST;
    if (unit) memcpy(notation.unit, unit->text, strlen(unit->text));
    return qw_schema_set_notation(schema, column, &notation, err);
}

/* The array is the caller's, and NULL if the member is absent. */
static qw_status read_strings(const qw_json *object, const char *key, const char ***out,
                              int32_t *count, qw_error *err) {
    const qw_json *list;
    QW_CHECK(find(object, key, QW_JSON_ARRAY, &list, err));
    if (!list) return QW_OK;
    for (int32_t i = 0; i < list->count; i++)
        QW_CHECK(expect(list->items[i].type == QW_JSON_STRING, key, err));
    QW_CHECK(QW_MALLOC(out, list->count, err));
    for (int32_t i = 0; i < list->count; i++) (*out)[i] = list->items[i].text;
    *count = list->count;
    return QW_OK;
}

static qw_status read_classes(const qw_json *object, qw_origin *origin, qw_error *err) {
    const char **names = NULL;
    int32_t count = 0;
    int32_t type = QW_LEVEL_TEXT;
    (void)qw_json_int32(qw_json_member(object, "class_type"), &type);
    QW_CHECK(read_strings(object, "classes", &names, &count, err));
    qw_status status = expect(!names || count > 0, "classes", err);
    if (names && status == QW_OK)
        status = qw_level_set_copy(&(qw_levels){names, count, (qw_level_type)type, false},
                                   &origin->classes, err);
    qw_free((void *)names);
    return status;
}

static qw_status read_more_labels(const qw_json *object, qw_origin *origin, qw_error *err) {
    const qw_json *list, *name;
    QW_CHECK(find(object, "more_labels", QW_JSON_ARRAY, &list, err));
    if (!list) return QW_OK;
    QW_CHECK(QW_CALLOC(&origin->more_labels, list->count, err));
    for (int32_t i = 0; i < list->count; i++) {
        int32_t field = -1;
        (void)qw_json_int32(qw_json_member(&list->items[i], "index"), &field);
        QW_CHECK(expect(field >= 0, "more_labels", err));
        QW_CHECK(find(&list->items[i], "name", QW_JSON_STRING, &name, err));
        QW_CHECK(add_label(origin, name ? name->text : NULL, field, err));
    }
    return QW_OK;
}

static qw_status read_source_names(const qw_json *object, qw_schema *schema, qw_error *err) {
    const char **names = NULL;
    int32_t count = schema->n_columns;
    QW_CHECK(read_strings(object, "source_names", &names, &count, err));
    qw_status status = expect(count == schema->n_columns, "source_names", err);
    if (status == QW_OK) status = qw_schema_set_source_names(schema, names, err);
    qw_free((void *)names);
    return status;
}

static qw_status read_traits(const qw_json *object, qw_schema *schema, qw_error *err) {
    for (size_t k = 0; k < QW_COUNT_OF(TRAITS); k++) {
        const qw_json *list;
        QW_CHECK(find(object, TRAITS[k].key, QW_JSON_ARRAY, &list, err));
        for (int32_t i = 0; list && i < list->count; i++) {
            int32_t column = -1;
            (void)qw_json_int32(&list->items[i], &column);
            QW_CHECK(expect(column >= 0 && column < schema->n_columns, TRAITS[k].key, err));
            schema->traits[column] |= TRAITS[k].trait;
        }
    }
    return QW_OK;
}

qw_status qw_schema_read_origin(qw_schema *schema, const qw_json *object, qw_error *err) {
    qw_origin *origin = &schema->origin;
    const qw_json *label, *header, *semicolons, *notations;
    QW_CHECK(find(object, "label", QW_JSON_STRING, &label, err));
    QW_CHECK(find(object, "header", QW_JSON_BOOLEAN, &header, err));
    QW_CHECK(find(object, "semicolons", QW_JSON_BOOLEAN, &semicolons, err));
    QW_CHECK(find(object, "notations", QW_JSON_ARRAY, &notations, err));
    QW_CHECK(read_mark(object, &origin->mark, err));
    QW_CHECK(read_source_names(object, schema, err));
    QW_CHECK(read_traits(object, schema, err));
    QW_CHECK(read_more_labels(object, origin, err));
    origin->lacks_header = header && header->number == 0;
    origin->has_semicolons = semicolons && semicolons->number != 0;
    if (label) QW_CHECK(qw_string_copy(&origin->label_name, label->text, err));
    for (int32_t i = 0; notations && i < notations->count; i++)
        QW_CHECK(read_notation(&notations->items[i], schema, err));
    return read_classes(object, origin, err);
}
