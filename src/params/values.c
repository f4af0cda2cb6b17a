/* One parameter's value: from text, back to text, and released. */
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"
#include "params/table.h"

_Static_assert(sizeof(qw_param_objective) == sizeof(int32_t), "choices are stored as int32_t");

static qw_status wrong_type(const qw_param_entry *entry, qw_span text, qw_error *err) {
    return QW_FAIL(err, QW_ERROR_ARGUMENT, "Parameter %s should be of type %s, got \"%.*s\"",
                   entry->name, entry->type->name, QW_SPAN(text));
}

static qw_status check_range(const qw_param_entry *entry, double value, qw_error *err) {
    qw_span rest = qw_span_of(entry->range);
    while (rest.at < rest.end) {
        qw_span bound = qw_span_cut(&rest, ' ');
        const char relation = *bound.at++;
        const bool or_equal = qw_span_skip(&bound, "=");
        double limit = 0;
        qw_span_double(bound, &limit);
        if (value == limit ? or_equal : (value > limit) == (relation == '>')) continue;
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Check failed: %s must be %c%s %.*s, but is %s",
                       entry->name, relation, or_equal ? "=" : "", QW_SPAN(bound),
                       qw_spell(value).text);
    }
    return QW_OK;
}

static qw_status parse_double(const qw_param_entry *entry, qw_span text, double *out,
                              qw_error *err) {
    if (!qw_span_double(text, out) || isnan(*out)) return wrong_type(entry, text, err);
    if (isinf(*out)) *out = copysign(1e308, *out); /* as LightGBM does */
    return check_range(entry, *out, err);
}

/* Seeds are 32 bits, with or without a sign: NumPy draws them up to 2^32. */
static qw_status parse_int(const qw_param_entry *entry, qw_span text, int32_t *out, qw_error *err) {
    const int64_t most = strstr(entry->name, "seed") ? (int64_t)UINT32_MAX : INT32_MAX;
    int64_t value;
    if (!qw_span_int64(text, &value)) return wrong_type(entry, text, err);
    if (value < INT32_MIN || value > most) {
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Check failed: %s must fit 32 bits, but is %.*s",
                       entry->name, QW_SPAN(text));
    }
    *out = (int32_t)(uint32_t)value;
    return check_range(entry, *out, err);
}

static qw_status parse_choice(const qw_param_entry *entry, qw_span text, int32_t *out,
                              qw_error *err) {
    if (qw_choice_find(entry->type, text, out)) return QW_OK;
    if (strcmp(entry->type->name, "bool") == 0) return wrong_type(entry, text, err);
    return QW_FAIL(err, QW_ERROR_ARGUMENT, "Unknown %s%s name: %.*s. The choices are %s",
                   entry->name, strstr(entry->name, "type") ? "" : " type", QW_SPAN(text),
                   entry->type->listing);
}

/* A list may stand in brackets, as Python and JSON print one. */
static qw_span without_brackets(qw_span list) {
    if (qw_span_size(list) < 2) return list;
    const char last = list.end[-1];
    const bool enclosed = (*list.at == '[' && last == ']') || (*list.at == '(' && last == ')');
    return enclosed ? (qw_span){list.at + 1, list.end - 1} : list;
}

static size_t most_items(qw_span list) {
    size_t count = 1;
    for (; list.at < list.end; list.at++) count += *list.at == ',' || *list.at == '[';
    return count;
}

static qw_status parse_ints(const qw_param_entry *entry, qw_span text, qw_param_int_list *list,
                            qw_error *err) {
    qw_span item;
    while (qw_span_next_item(&text, &item)) {
        QW_CHECK(parse_int(entry, item, &list->items[list->count++], err));
    }
    return QW_OK;
}

static qw_status parse_doubles(const qw_param_entry *entry, qw_span text,
                               qw_param_double_list *list, qw_error *err) {
    qw_span item;
    QW_CHECK(QW_CALLOC(&list->items, most_items(text), err));
    while (qw_span_next_item(&text, &item)) {
        QW_CHECK(parse_double(entry, item, &list->items[list->count++], err));
    }
    return QW_OK;
}

static qw_status parse_strings(qw_span text, qw_param_string_list *list, qw_error *err) {
    qw_span item;
    QW_CHECK(QW_CALLOC(&list->items, most_items(text), err));
    while (qw_span_next_item(&text, &item)) {
        QW_CHECK(qw_span_copy(&list->items[list->count], item, err));
        list->count++;
    }
    return QW_OK;
}

static bool find_metric(const qw_param_entry *entry, qw_span name, qw_metric_kind *out) {
    int32_t choice;
    qw_objective_kind objective;
    if (qw_choice_find(entry->type, name, &choice)) {
        *out = (qw_metric_kind)choice;
        return true;
    }
    return qw_objective_find(name.at, qw_span_size(name), &objective) &&
           qw_objective_metric(objective, out);
}

/* Names that are no metric add nothing; qw_params_advise() warns of them. */
static void parse_metrics(const qw_param_entry *entry, qw_span text, qw_param_metric_list *list) {
    bool seen[QW_N_METRICS] = {0};
    qw_span item;
    qw_metric_kind metric;
    while (qw_span_next_item(&text, &item)) {
        if (!find_metric(entry, item, &metric) || seen[metric]) continue;
        seen[metric] = true;
        list->items[list->count++] = metric;
    }
}

/* [0,1],[2,3], with or without brackets around the whole. */
static qw_status parse_sets(const qw_param_entry *entry, qw_span text, qw_param_int_sets *sets,
                            qw_error *err) {
    qw_span rest = qw_span_trim(without_brackets(text));
    if (rest.at < rest.end && *rest.at != '[') rest = text;
    QW_CHECK(QW_CALLOC(&sets->items, most_items(text), err));
    QW_CHECK(QW_CALLOC(&sets->starts, most_items(text) + 1, err));
    qw_param_int_list all = {sets->items, 0};
    while (rest.at < rest.end) {
        if (!qw_span_skip(&rest, "[") || !memchr(rest.at, ']', qw_span_size(rest))) {
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "Parameter %s should be sets of columns like [0,1],[2,3], got \"%.*s\"",
                           entry->name, QW_SPAN(text));
        }
        QW_CHECK(parse_ints(entry, qw_span_cut(&rest, ']'), &all, err));
        sets->starts[++sets->count] = all.count;
        rest = qw_span_trim(rest);
        qw_span_skip(&rest, ",");
        rest = qw_span_trim(rest);
    }
    return QW_OK;
}

qw_status qw_value_parse(qw_params *params, qw_param_id id, const char *text, qw_error *err) {
    const qw_param_entry *entry = &qw_param_table[id];
    void *member = (char *)params + entry->offset;
    const qw_span span = qw_span_trim(qw_span_of(text));
    const qw_span list = without_brackets(span);
    int32_t choice;

    if (entry->type->form == QW_FORM_STRING) *(const char **)member = text;
    if (!*text || qw_param_names_columns(id, text)) return QW_OK;
    switch (entry->type->form) {
    case QW_FORM_INT: return parse_int(entry, span, member, err);
    case QW_FORM_DOUBLE: return parse_double(entry, span, member, err);
    case QW_FORM_BOOL:
        QW_CHECK(parse_choice(entry, span, &choice, err));
        *(bool *)member = choice == QW_TOGGLE_ON;
        break;
    case QW_FORM_CHOICE:
        QW_CHECK(parse_choice(entry, span, &choice, err));
        memcpy(member, &choice, sizeof choice);
        break;
    case QW_FORM_INT_LIST:
        QW_CHECK(QW_CALLOC(&((qw_param_int_list *)member)->items, most_items(list), err));
        return parse_ints(entry, list, member, err);
    case QW_FORM_DOUBLE_LIST: return parse_doubles(entry, list, member, err);
    case QW_FORM_STRING_LIST: return parse_strings(span, member, err);
    case QW_FORM_METRIC_LIST: parse_metrics(entry, list, member); break;
    case QW_FORM_INT_SETS: return parse_sets(entry, span, member, err);
    case QW_FORM_STRING: break;
    }
    return QW_OK;
}

void qw_value_free(qw_params *params, qw_param_id id) {
    void *member = (char *)params + qw_param_table[id].offset;
    switch (qw_param_table[id].type->form) {
    case QW_FORM_INT_LIST: qw_free(((qw_param_int_list *)member)->items); break;
    case QW_FORM_DOUBLE_LIST: qw_free(((qw_param_double_list *)member)->items); break;
    case QW_FORM_STRING_LIST: {
        const qw_param_string_list *list = member;
        for (int32_t i = 0; i < list->count; i++) qw_free(list->items[i]);
        qw_free((void *)list->items);
        break;
    }
    case QW_FORM_INT_SETS:
        qw_free(((qw_param_int_sets *)member)->items);
        qw_free(((qw_param_int_sets *)member)->starts);
        break;
    default: break;
    }
}

static void separate(qw_text *text, int32_t index) {
    if (index > 0) qw_text_add(text, ",");
}

static void write_ints(const qw_param_int_list *list, qw_text *text) {
    for (int32_t i = 0; i < list->count; i++) {
        separate(text, i);
        qw_text_int(text, list->items[i]);
    }
}

static void write_doubles(const qw_param_double_list *list, qw_text *text) {
    for (int32_t i = 0; i < list->count; i++) {
        separate(text, i);
        qw_text_short(text, list->items[i]);
    }
}

static void write_strings(const qw_param_string_list *list, qw_text *text) {
    for (int32_t i = 0; i < list->count; i++) {
        separate(text, i);
        qw_text_add(text, list->items[i]);
    }
}

static void write_metrics(const qw_param_metric_list *list, qw_text *text) {
    if (list->count == 0) qw_text_add(text, "custom");
    for (int32_t i = 0; i < list->count; i++) {
        separate(text, i);
        qw_text_add(text, qw_metric_name(list->items[i]));
    }
}

static void write_sets(const qw_param_int_sets *sets, qw_text *text) {
    for (int32_t i = 0; i < sets->count; i++) {
        const int32_t start = sets->starts[i];
        separate(text, i);
        qw_text_add(text, "[");
        write_ints(&(qw_param_int_list){sets->items + start, sets->starts[i + 1] - start}, text);
        qw_text_add(text, "]");
    }
}

void qw_value_write(const qw_params *params, qw_param_id id, qw_text *text) {
    const qw_param_type *type = qw_param_table[id].type;
    const void *member = (const char *)params + qw_param_table[id].offset;
    int32_t choice;
    switch (type->form) {
    case QW_FORM_INT: qw_text_int(text, *(const int32_t *)member); break;
    case QW_FORM_DOUBLE: qw_text_short(text, *(const double *)member); break;
    case QW_FORM_BOOL: qw_text_int(text, *(const bool *)member); break;
    case QW_FORM_STRING: qw_text_add(text, *(const char *const *)member); break;
    case QW_FORM_CHOICE:
        memcpy(&choice, member, sizeof choice);
        qw_text_add(text, type->choices[choice].name);
        break;
    case QW_FORM_INT_LIST: write_ints(member, text); break;
    case QW_FORM_DOUBLE_LIST: write_doubles(member, text); break;
    case QW_FORM_STRING_LIST: write_strings(member, text); break;
    case QW_FORM_METRIC_LIST: write_metrics(member, text); break;
    case QW_FORM_INT_SETS: write_sets(member, text); break;
    }
}
