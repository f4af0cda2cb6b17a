/* The header line that holds what LightGBM's format lacks. docs/formats.md describes it. */
#include "base/json.h"
#include "base/memory.h"
#include "math/objectives.h"
#include "model/format/formats.h"

/* A file has the lowest version whose readers understand it. */
enum { VERSION = 2, MAX_RECORD_ENTRIES = 256 };

static const char *const SCOPES[] = {[QW_RECORD_START] = "start",
                                     [QW_RECORD_ROUNDS] = "rounds",
                                     [QW_RECORD_END] = "end",
                                     [QW_RECORD_FIT] = "fit"};

/* ---- Writing -------------------------------------------------------------------------------- */

static void write_names(const qw_schema *schema, qw_text *json) {
    bool differ = false;
    for (int32_t i = 0; i < schema->n_columns; i++)
        differ |= strcmp(schema->names[i], schema->plain_names[i]) != 0;
    if (!differ) return;
    for (int32_t i = 0; i < schema->n_columns; i++) {
        qw_text_add(json, i ? ", " : ", \"names\": [");
        qw_json_add_string(json, schema->names[i]);
    }
    qw_text_add(json, "]");
}

static void write_all_levels(const qw_schema *schema, qw_text *json) {
    int32_t n_written = 0;
    for (int32_t i = 0; i < schema->n_columns; i++) {
        const qw_levels *levels = qw_schema_levels(schema, i);
        if (!levels) continue;
        qw_text_format(json, ", %s{\"column\": %d, \"ordered\": %s, \"values\": ",
                       n_written++ ? "" : "\"levels\": [", i, levels->ordered ? "true" : "false");
        qw_write_levels(levels, json);
        qw_text_add(json, "}");
    }
    if (n_written) qw_text_add(json, "]");
}

static void write_record(const qw_record *record, qw_text *json) {
    for (int32_t i = 0; i < record->count; i++) {
        const qw_record_entry *entry = &record->entries[i];
        qw_text_add(json, i ? ", " : ", \"training\": {");
        qw_json_add_string(json, entry->name);
        qw_text_format(json, ": {\"scope\": \"%s\", \"rounds\": %d, \"values\": [",
                       SCOPES[entry->scope], entry->n_rounds);
        for (int64_t at = 0; at < entry->count; at++) {
            if (at > 0) qw_text_add(json, ", ");
            qw_json_add_number(json, entry->values[at]);
        }
        qw_text_add(json, "]}");
    }
    if (record->count) qw_text_add(json, "}");
}

static void write_objective(const qw_link *link, qw_text *json) {
    if (qw_link_stand_in(link).objective == link->objective) return;
    qw_text_add(json, ", \"objective\": \"");
    qw_write_objective_line(link, json);
    qw_text_add(json, "\"");
}

/* Readers of version 1 go by the stand-in, also when they refit a model or train on. */
static bool is_misread(const qw_link *link) {
    return qw_link_stand_in(link).transform != link->transform ||
           qw_objective_has(link->objective, QW_OWN_OBJECTIVE);
}

void qw_write_extension_line(const qw_model *model, qw_text *text) {
    qw_text members = {0};
    const qw_link *link = &model->settings->link;
    write_objective(link, &members);
    write_names(qw_model_schema(model), &members);
    write_all_levels(qw_model_schema(model), &members);
    qw_schema_write_origin(qw_model_schema(model), &members);
    write_record(&model->record, &members);
    if (model->class_names) {
        qw_text_add(&members, ", \"class_names\": ");
        qw_write_levels(qw_schema_levels(model->class_names, 0), &members);
    }
    text->failed |= members.failed;
    if (members.data) {
        qw_text_format(text, QW_OWN_KEY "={\"version\": %d", is_misread(link) ? VERSION : 1);
        /* LightGBM refuses a header line with a second equals sign. Only strings can hold one. */
        const char *rest = members.data;
        for (const char *equals; (equals = strchr(rest, '=')); rest = equals + 1) {
            qw_text_append(text, rest, (size_t)(equals - rest));
            qw_text_add(text, "\\u003d");
        }
        qw_text_add(text, rest);
        qw_text_add(text, "}\n");
    }
    qw_text_free(&members);
}

/* ---- Reading -------------------------------------------------------------------------------- */

static qw_status malformed(const char *what, qw_error *err) {
    return QW_FAIL(err, QW_ERROR_FORMAT, "\"%s\" is malformed", what);
}

static bool is_list_of(const qw_json *list, qw_json_type type) {
    if (!qw_json_is(list, QW_JSON_ARRAY)) return false;
    for (int32_t i = 0; i < list->count; i++)
        if (list->items[i].type != type) return false;
    return true;
}

static bool same_plain_names(const qw_schema *a, const qw_schema *b) {
    for (int32_t i = 0; i < a->n_columns; i++)
        if (strcmp(a->plain_names[i], b->plain_names[i]) != 0) return false;
    return true;
}

/* If someone has edited `feature_names` since the model was saved, their names stand. */
static qw_status read_names(const qw_json *list, qw_model_columns *columns, qw_error *err) {
    if (!is_list_of(list, QW_JSON_STRING) || list->count != columns->schema->n_columns)
        return malformed("names", err);
    const char **names = NULL;
    qw_schema *schema = NULL;
    QW_CHECK(QW_MALLOC(&names, list->count, err));
    for (int32_t i = 0; i < list->count; i++) names[i] = list->items[i].text;
    const qw_status status = qw_schema_create(list->count, names, &schema, err);
    if (status == QW_OK && same_plain_names(schema, columns->schema)) {
        qw_schema *plain = columns->schema;
        columns->schema = schema;
        schema = plain;
    }
    qw_schema_free(schema);
    qw_free((void *)names);
    return status;
}

static qw_status read_all_levels(const qw_json *list, qw_schema *schema, qw_error *err) {
    if (!qw_json_is(list, QW_JSON_ARRAY)) return malformed("levels", err);
    for (int32_t i = 0; i < list->count; i++) {
        const qw_json *ordered = qw_json_member(&list->items[i], "ordered");
        const qw_json *values = qw_json_member(&list->items[i], "values");
        int32_t column = 0;
        if (!qw_json_int32(qw_json_member(&list->items[i], "column"), &column) || column < 0 ||
            column >= schema->n_columns || !qw_json_is(ordered, QW_JSON_BOOLEAN) ||
            !qw_json_is(values, QW_JSON_ARRAY))
            return malformed("levels", err);
        QW_CHECK(qw_read_levels(values, ordered->number != 0, schema, column, err));
    }
    return QW_OK;
}

static bool find_scope(const qw_json *name, qw_record_scope *out) {
    for (size_t i = 0; i < QW_COUNT_OF(SCOPES) && qw_json_is(name, QW_JSON_STRING); i++) {
        *out = (qw_record_scope)i;
        if (strcmp(name->text, SCOPES[i]) == 0) return true;
    }
    return false;
}

static qw_status read_entry(const qw_json *member, qw_record *record, qw_error *err) {
    const qw_json *values = qw_json_member(member, "values");
    qw_record_entry entry = {.name = (char *)member->key};
    if (!find_scope(qw_json_member(member, "scope"), &entry.scope) ||
        !qw_json_int32(qw_json_member(member, "rounds"), &entry.n_rounds) || entry.n_rounds < 0 ||
        !is_list_of(values, QW_JSON_NUMBER))
        return malformed("training", err);
    QW_CHECK(QW_MALLOC(&entry.values, values->count, err));
    for (; entry.count < values->count; entry.count++)
        entry.values[entry.count] = values->items[entry.count].number;
    const qw_status status = qw_record_set(record, &entry, err);
    qw_free(entry.values);
    return status;
}

static qw_status read_record(const qw_json *object, qw_model *model, qw_error *err) {
    if (!qw_json_is(object, QW_JSON_OBJECT) || object->count > MAX_RECORD_ENTRIES)
        return malformed("training", err);
    for (int32_t i = 0; i < object->count; i++)
        QW_CHECK(read_entry(&object->items[i], &model->record, err));
    qw_record_cut(&model->record, (qw_rounds){0, model->n_trees / model->n_classes});
    return QW_OK;
}

/* If someone has edited `objective=` since the model was saved, their line stands. */
static qw_status read_objective(const qw_json *text, qw_link *link, qw_error *err) {
    qw_link own;
    if (!qw_json_is(text, QW_JSON_STRING)) return malformed("objective", err);
    QW_CHECK(qw_read_own_objective(qw_span_of(text->text), link->n_classes, &own, err));
    const qw_link shown = qw_link_stand_in(&own);
    if (shown.objective == link->objective && shown.sigmoid == link->sigmoid) *link = own;
    return QW_OK;
}

static qw_status read_members(const qw_json *line, qw_model *model, qw_error *err) {
    int32_t version = 0;
    if (!qw_json_int32(qw_json_member(line, "version"), &version))
        return QW_FAIL(err, QW_ERROR_FORMAT, "it has no version");
    if (version > VERSION)
        return QW_FAIL(err, QW_ERROR_FORMAT,
                       "it is of version %d, and Quickwood " QW_VERSION
                       " reads up to version %d; upgrade Quickwood",
                       version, VERSION);
    const qw_json *names = qw_json_member(line, "names");
    const qw_json *levels = qw_json_member(line, "levels");
    const qw_json *record = qw_json_member(line, "training");
    const qw_json *classes = qw_json_member(line, "class_names");
    const qw_json *objective = qw_json_member(line, "objective");
    if (objective) QW_CHECK(read_objective(objective, &model->settings->link, err));
    if (classes) QW_CHECK(qw_read_class_names(classes, model, err));
    if (names) QW_CHECK(read_names(names, model->columns, err));
    if (levels) QW_CHECK(read_all_levels(levels, model->columns->schema, err));
    QW_CHECK(qw_schema_read_origin(model->columns->schema, line, err));
    return record ? read_record(record, model, err) : QW_OK;
}

qw_status qw_read_extension_line(qw_span json, qw_model *model, qw_error *err) {
    qw_json *line = NULL;
    qw_status status = qw_json_parse(json.at, qw_span_size(json), &line, err);
    if (status == QW_OK) status = read_members(line, model, err);
    if (status != QW_OK) qw_error_prefix(err, "the " QW_OWN_KEY "= line");
    qw_json_free(line);
    return status;
}
