#include "input/schema.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "input/levels.h"

static void free_names(char **names, int32_t count) {
    for (int32_t i = 0; names && i < count; i++) qw_free(names[i]);
    qw_free(names);
}

void qw_schema_free(qw_schema *schema) {
    if (!schema) return;
    free_names(schema->names, schema->n_columns);
    free_names(schema->plain_names, schema->n_columns);
    free_names(schema->source_names, schema->n_columns);
    qw_free(schema->traits);
    for (int32_t i = 0; schema->levels && i < schema->n_columns; i++)
        qw_level_set_free(schema->levels[i]);
    qw_free(schema->levels);
    qw_origin_clear(&schema->origin);
    qw_free(schema);
}

qw_status qw_schema_create(int32_t n_columns, const char *const *names, qw_schema **out,
                           qw_error *err) {
    qw_status status = QW_OK;
    qw_schema *schema = NULL;
    *out = NULL;
    QW_CHECK(QW_CALLOC(&schema, 1, err));
    schema->n_columns = n_columns;
    QW_TRY(QW_CALLOC(&schema->levels, n_columns, err));
    QW_TRY(QW_CALLOC(&schema->traits, n_columns, err));
    QW_TRY(qw_schema_set_names(schema, names, err));
    *out = schema;
    return QW_OK;
done:
    qw_schema_free(schema);
    return status;
}

qw_status qw_schema_copy(const qw_schema *schema, qw_schema **out, qw_error *err) {
    qw_status status = QW_OK;
    QW_CHECK(qw_schema_create(schema->n_columns, (const char *const *)schema->names, out, err));
    memcpy((*out)->traits, schema->traits, (size_t)schema->n_columns);
    QW_TRY(qw_schema_set_source_names(*out, (const char *const *)schema->source_names, err));
    for (int32_t i = 0; i < schema->n_columns; i++)
        QW_TRY(qw_schema_set_levels(*out, i, qw_schema_levels(schema, i), err));
    QW_TRY(qw_schema_copy_origin(*out, schema, err));
    return QW_OK;
done:
    qw_schema_free(*out);
    *out = NULL;
    return status;
}

bool qw_is_plain_byte(char byte) {
    return (unsigned char)byte > ' ' && byte != 0x7F && !strchr("\",:[]{}\\", byte);
}

static bool is_plain(const char *name) {
    const char *at = name;
    while (qw_is_plain_byte(*at)) at++;
    return !*at && at > name;
}

static qw_status invent_name(const char *name, int32_t column, qw_level_set *taken, char **out,
                             qw_error *err) {
    qw_text text = {0};
    qw_text_add(&text, *name ? name : "Column");
    for (size_t i = 0; !text.failed && i < text.size_bytes; i++)
        if (!qw_is_plain_byte(text.data[i])) text.data[i] = '_';
    if (!*name) qw_text_format(&text, "_%d", column);
    while (!text.failed && qw_level_set_find(taken, qw_span_of(text.data)) >= 0)
        qw_text_format(&text, "_%d", column);
    QW_CHECK(qw_text_take(&text, out, err));
    return qw_level_set_add(taken, qw_span_of(*out), err);
}

/* Names that are plain already are served first, so that "a b" cannot displace "a_b". */
static qw_status make_plain(char *const *names, int32_t count, char **plain, qw_error *err) {
    qw_status status = QW_OK;
    qw_level_set *taken = NULL;
    QW_CHECK(qw_level_set_create(QW_LEVEL_TEXT, false, &taken, err));
    for (int32_t i = 0; i < count; i++) {
        if (!is_plain(names[i]) || qw_level_set_find(taken, qw_span_of(names[i])) >= 0) continue;
        QW_TRY(qw_string_copy(&plain[i], names[i], err));
        QW_TRY(qw_level_set_add(taken, qw_span_of(names[i]), err));
    }
    for (int32_t i = 0; i < count; i++)
        if (!plain[i]) QW_TRY(invent_name(names[i], i, taken, &plain[i], err));
done:
    qw_level_set_free(taken);
    return status;
}

qw_status qw_schema_set_names(qw_schema *schema, const char *const *names, qw_error *err) {
    qw_status status = QW_OK;
    const int32_t count = schema->n_columns;
    qw_schema next = *schema;
    next.names = next.plain_names = NULL;
    next.has_names = false;
    QW_TRY(QW_CALLOC(&next.names, count, err));
    QW_TRY(QW_CALLOC(&next.plain_names, count, err));
    for (int32_t i = 0; i < count; i++) {
        char numbered[32];
        (void)snprintf(numbered, sizeof numbered, "Column_%d", i);
        const char *name = names ? names[i] : numbered;
        if (!name) QW_TRY(QW_FAIL(err, QW_ERROR_ARGUMENT, "The name of column %d is NULL", i));
        next.has_names |= strcmp(name, numbered) != 0;
        QW_TRY(qw_string_copy(&next.names[i], name, err));
    }
    QW_TRY(make_plain(next.names, count, next.plain_names, err));
    const qw_schema old = *schema;
    *schema = next;
    next = old;
done:
    free_names(next.names, count);
    free_names(next.plain_names, count);
    return status;
}

qw_status qw_schema_set_source_names(qw_schema *schema, const char *const *names, qw_error *err) {
    qw_status status = QW_OK;
    char **copies = NULL;
    if (!names) return QW_OK;
    QW_CHECK(QW_CALLOC(&copies, schema->n_columns, err));
    for (int32_t i = 0; i < schema->n_columns; i++)
        QW_TRY(qw_string_copy(&copies[i], names[i], err));
    char **old = schema->source_names;
    schema->source_names = copies;
    copies = old;
done:
    free_names(copies, schema->n_columns);
    return status;
}

bool qw_names_equal(char *const *own, const char *const *names, int32_t count) {
    for (int32_t i = 0; own && names && i < count; i++)
        if (!names[i] || strcmp(own[i], names[i]) != 0) return false;
    return own && names;
}

qw_status qw_schema_set_levels(qw_schema *schema, int32_t column, const qw_levels *levels,
                               qw_error *err) {
    qw_level_set *set = NULL;
    const qw_status status = levels ? qw_level_set_copy(levels, &set, err) : QW_OK;
    if (status != QW_OK) {
        qw_error_prefix(err, "Column %d (%.100s)", column, schema->names[column]);
        qw_level_set_free(set);
        return status;
    }
    qw_level_set_free(schema->levels[column]);
    schema->levels[column] = set;
    return QW_OK;
}

const qw_levels *qw_schema_levels(const qw_schema *schema, int32_t column) {
    return schema->levels[column] ? &schema->levels[column]->view : NULL;
}

bool qw_schema_has_levels(const qw_schema *schema) {
    for (int32_t i = 0; i < schema->n_columns; i++)
        if (schema->levels[i]) return true;
    return false;
}

qw_status qw_schema_describe(const qw_schema *schema, int32_t column, qw_feature_info *out,
                             qw_error *err) {
    if (column < 0 || column >= schema->n_columns)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "There is no feature %d: they number %d", column,
                       schema->n_columns);
    *out = (qw_feature_info){.name = schema->names[column],
                             .plain_name = schema->plain_names[column],
                             .levels = qw_schema_levels(schema, column),
                             .is_time = qw_schema_notation(schema, column).is_time,
                             .is_duration = qw_schema_notation(schema, column).is_duration};
    return QW_OK;
}
