/* Parameters whose columns are given by name. */
#include <string.h>

#include "base/memory.h"
#include "base/number.h"
#include "params/table.h"

bool qw_param_names_columns(qw_param_id id, const char *text) {
    qw_span span = qw_span_trim(qw_span_of(text));
    return (id == QW_PARAM_monotone_constraints || id == QW_PARAM_interaction_constraints) &&
           qw_span_skip(&span, "name:");
}

static qw_span skip_spaces(qw_span span) {
    while (span.at < span.end && qw_is_space(*span.at)) span.at++;
    return span;
}

int32_t qw_cut_column_name(qw_span *list, const char *ends, const char *const *names,
                           int32_t n_columns) {
    int32_t found = -1;
    const char *found_end = list->at;
    for (int32_t column = 0; names && column < n_columns; column++) {
        qw_span rest = *list;
        if (!qw_span_skip(&rest, names[column]) || rest.at <= found_end) continue;
        const qw_span after = skip_spaces(rest);
        if (after.at < after.end && !strchr(ends, *after.at)) continue;
        found = column;
        found_end = rest.at;
    }
    if (found >= 0) *list = skip_spaces((qw_span){found_end, list->end});
    return found;
}

typedef struct named_list {
    const qw_column_names *columns;
    qw_param_id id;
    qw_span rest;
} named_list;

static qw_status malformed(const named_list *list, qw_error *err) {
    return QW_FAIL(err, QW_ERROR_ARGUMENT, "%s should look like %s, but goes on \"%.*s\"",
                   qw_param_table[list->id].name,
                   list->id == QW_PARAM_monotone_constraints ? "name:age:1,price:-1"
                                                             : "name:[age,price],[place]",
                   QW_SPAN(list->rest));
}

static qw_status check_distinct(const named_list *list, int32_t column, qw_error *err) {
    const char *const *names = list->columns->names;
    for (int32_t other = column + 1; other < list->columns->count; other++)
        if (strcmp(names[other], names[column]) == 0)
            return QW_FAIL(err, QW_ERROR_ARGUMENT, "%s names \"%s\", as several columns are called",
                           qw_param_table[list->id].name, names[column]);
    return QW_OK;
}

/* By its name, by the name that model files give it, or if there are no names, by its number. */
static qw_status cut_column(named_list *list, const char *ends, int32_t *out, qw_error *err) {
    const qw_column_names *columns = list->columns;
    for (int attempt = 0; attempt < 2; attempt++, list->rest = skip_spaces(list->rest)) {
        *out = qw_cut_column_name(&list->rest, ends, columns->names, columns->count);
        if (*out >= 0) return check_distinct(list, *out, err);
        *out = qw_cut_column_name(&list->rest, ends, columns->plain_names, columns->count);
        if (*out >= 0) return QW_OK;
    }
    qw_span name = {list->rest.at, list->rest.at};
    while (name.end < list->rest.end && !strchr(ends, *name.end)) name.end++;
    int64_t number = -1;
    if (columns->names || !qw_span_int64(name, &number) || number < 0 || number >= columns->count)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "%s names \"%.*s\", but %s",
                       qw_param_table[list->id].name, QW_SPAN(name),
                       columns->names ? "no column is called that" : "the columns have no names");
    list->rest.at = name.end;
    *out = (int32_t)number;
    return QW_OK;
}

static qw_status cut_direction(named_list *list, int64_t *directions, qw_error *err) {
    int32_t column = 0;
    int64_t direction = 0;
    QW_CHECK(cut_column(list, ":", &column, err));
    qw_span rest = list->rest;
    if (!qw_span_skip(&rest, ":") ||
        !qw_span_int64(qw_span_trim(qw_span_cut(&rest, ',')), &direction))
        return malformed(list, err);
    if (directions[column] && directions[column] != direction)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "monotone_constraints gives \"%s\" two directions",
                       list->columns->plain_names[column]);
    directions[column] = direction;
    list->rest = rest;
    return QW_OK;
}

static qw_status write_directions(named_list *list, qw_text *text, qw_error *err) {
    qw_status status = QW_OK;
    int64_t *directions = NULL;
    if (list->rest.at == list->rest.end) return QW_OK;
    QW_CHECK(QW_CALLOC(&directions, list->columns->count, err));
    while (list->rest.at < list->rest.end) QW_TRY(cut_direction(list, directions, err));
    for (int32_t i = 0; i < list->columns->count; i++)
        qw_text_format(text, "%s%lld", i ? "," : "", (long long)directions[i]);
done:
    qw_free(directions);
    return status;
}

static qw_status write_sets(named_list *list, qw_text *text, qw_error *err) {
    for (bool is_first = true; list->rest.at < list->rest.end; is_first = false) {
        if (!qw_span_skip(&list->rest, "[")) return malformed(list, err);
        qw_text_add(text, is_first ? "[" : ",[");
        for (const char *comma = ""; !qw_span_skip(&list->rest, "]"); comma = ",") {
            int32_t column = 0;
            if (*comma && !qw_span_skip(&list->rest, ",")) return malformed(list, err);
            QW_CHECK(cut_column(list, ",]", &column, err));
            qw_text_format(text, "%s%d", comma, column);
        }
        qw_text_add(text, "]");
        list->rest = skip_spaces(list->rest);
        qw_span_skip(&list->rest, ",");
        list->rest = skip_spaces(list->rest);
    }
    return QW_OK;
}

qw_status qw_params_number_columns(const qw_params *params, const qw_column_names *columns,
                                   qw_params **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_text text = {0};
    for (qw_param_id id = 0; id < QW_N_PARAMS; id++) {
        if (!params->given[id] || !qw_param_names_columns(id, params->given[id])) continue;
        named_list list = {columns, id, qw_span_trim(qw_span_of(params->given[id]))};
        qw_span_skip(&list.rest, "name:");
        qw_text_format(&text, " %s=", qw_param_table[id].name);
        QW_TRY(id == QW_PARAM_monotone_constraints ? write_directions(&list, &text, err)
                                                   : write_sets(&list, &text, err));
    }
    QW_TRY(qw_text_check(&text, err));
    status = qw_params_update_quietly(params, text.data, out, err);
done:
    qw_text_free(&text);
    return status;
}
