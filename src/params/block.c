/* Parameters written out whole: in a model file, as JSON, and for ranks to compare. */
#include <math.h>
#include <string.h>

#include "base/json.h"
#include "base/number.h"
#include "params/table.h"

static bool is_column_list(qw_param_id id) {
    return id == QW_PARAM_categorical_feature || id == QW_PARAM_ignore_column;
}

void qw_params_write_canonical(const qw_params *params, qw_text *text) {
    for (qw_param_id id = 0; id < QW_N_PARAMS; id++) {
        if (qw_param_table[id].flags & (LOCAL | LOADING)) continue;
        qw_text_format(text, "%s=", qw_param_table[id].name);
        qw_value_write(params, id, text);
        qw_text_add(text, "\n");
    }
}

/* What LightGBM would write, so that it can load and refit the model. */
static void write_block_value(const qw_params *params, qw_param_id id, qw_text *text) {
    const qw_param_entry *entry = &qw_param_table[id];
    const char *given = params->given[id];
    if (id == QW_PARAM_device_type) {
        qw_text_add(text, "cpu");
    } else if (id == QW_PARAM_tree_learner && params->num_machines == 1) {
        qw_text_add(text, "serial");
    } else if (id == QW_PARAM_header) {
        qw_text_int(text, params->header == QW_TOGGLE_ON);
    } else if (id == QW_PARAM_exact_leaf_counts) {
        qw_text_int(text, params->exact_leaf_counts == QW_TOGGLE_ON);
    } else if (id == QW_PARAM_eval_at || id == QW_PARAM_label_gain || is_column_list(id)) {
        if (given && strcmp(given, "none") != 0) qw_value_write(params, id, text);
    } else if (id == QW_PARAM_alpha && params->alpha.count == 1 &&
               params->objective != QW_OBJECTIVE_EXPECTILE) {
        qw_text_g6(text, params->alpha.items[0]);
    } else if (entry->type->form == QW_FORM_DOUBLE && !(entry->flags & OWN)) {
        double value;
        memcpy(&value, (const char *)params + entry->offset, sizeof value);
        qw_text_g6(text, value);
    } else {
        qw_value_write(params, id, text);
    }
}

static void write_block_line(const qw_params *params, qw_param_id id, qw_text *text) {
    qw_text_format(text, "[%s: ", qw_param_table[id].name);
    const size_t start = text->size_bytes;
    write_block_value(params, id, text);
    for (size_t i = start; i < text->size_bytes; i++) {
        if (text->data[i] == '\n' || text->data[i] == '\r') text->data[i] = ' ';
    }
    qw_text_add(text, "]\n");
}

void qw_params_write_block(const qw_params *params, qw_text *text) {
    static const qw_param_id first[] = {QW_PARAM_boosting, QW_PARAM_objective, QW_PARAM_metric,
                                        QW_PARAM_tree_learner, QW_PARAM_device_type};
    for (size_t i = 0; i < sizeof first / sizeof *first; i++) {
        write_block_line(params, first[i], text);
    }
    for (qw_param_id id = 0; id < QW_N_PARAMS; id++) {
        const int32_t flags = qw_param_table[id].flags;
        /* LightGBM warns of names that it does not know, so ours appear only when used. */
        if (flags & (FIRST | UNSAVED) || (flags & OWN && !params->given[id])) continue;
        if (id == QW_PARAM_exact_leaf_counts && params->exact_leaf_counts == QW_TOGGLE_AUTO)
            continue;
        write_block_line(params, id, text);
    }
}

/* ---- Reading the block ---------------------------------------------------------------------- */

static void add_string(qw_text *json, qw_span value) {
    char *string;
    if (qw_span_copy(&string, value, NULL) != QW_OK) {
        json->failed = true;
        return;
    }
    qw_json_add_string(json, string);
    qw_free(string);
}

static bool add_number(qw_text *json, qw_span value) {
    double number;
    if (!qw_span_double(value, &number) || !isfinite(number)) return false;
    qw_text_short(json, number);
    return true;
}

static bool add_list(qw_text *json, qw_span list, bool of_strings) {
    qw_span item;
    qw_text_add(json, "[");
    for (bool first = true; qw_span_next_item(&list, &item); first = false) {
        if (!first) qw_text_add(json, ",");
        if (of_strings) {
            add_string(json, item);
        } else if (!add_number(json, item)) {
            return false;
        }
    }
    qw_text_add(json, "]");
    return true;
}

static bool add_sets(qw_text *json, qw_span sets) {
    qw_text_add(json, "[");
    while (qw_span_skip(&sets, "[")) {
        if (!add_list(json, qw_span_cut(&sets, ']'), false)) return false;
        if (!qw_span_skip(&sets, ",") || sets.at == sets.end || *sets.at != '[') break;
        qw_text_add(json, ",");
    }
    qw_text_add(json, "]");
    return sets.at == sets.end;
}

static bool add_value(qw_text *json, qw_param_id id, qw_span value) {
    const qw_param_type *type = qw_param_table[id].type;
    int32_t choice;
    if (strcmp(type->name, "bool") == 0) {
        if (!qw_choice_find(type, value, &choice)) return false;
        qw_text_add(json, choice == QW_TOGGLE_ON ? "true" : "false");
        return true;
    }
    if (is_column_list(id) && *value.at != 'n') return add_list(json, value, false);
    if (id == QW_PARAM_alpha && !memchr(value.at, ',', qw_span_size(value)))
        return add_number(json, value);
    switch (type->form) {
    case QW_FORM_INT:
    case QW_FORM_DOUBLE: return add_number(json, value);
    case QW_FORM_INT_LIST:
    case QW_FORM_DOUBLE_LIST: return add_list(json, value, false);
    case QW_FORM_STRING_LIST:
    case QW_FORM_METRIC_LIST: return add_list(json, value, true);
    case QW_FORM_INT_SETS: return add_sets(json, value);
    default: add_string(json, value); return true;
    }
}

/* Takes lines off the block up to the next "[name: value]" with a known name and a value. */
static bool next_entry(qw_span *rest, qw_param_id *id, qw_span *value) {
    while (rest->at < rest->end) {
        qw_span line = qw_span_trim(qw_span_cut(rest, '\n'));
        int32_t precedence;
        if (!qw_span_skip(&line, "[") || line.at == line.end || *--line.end != ']') continue;
        if (!qw_param_find(qw_span_cut(&line, ':'), id, &precedence)) continue;
        *value = qw_span_trim(line);
        if (value->at < value->end) return true;
    }
    return false;
}

qw_status qw_params_block_value(const char *block, const char *name, char **out, qw_error *err) {
    qw_span rest = qw_span_of(block);
    qw_span value;
    qw_param_id wanted;
    qw_param_id id;
    int32_t precedence;
    if (!qw_param_find(qw_span_of(name), &wanted, &precedence))
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Unknown parameter: %s", name);
    while (next_entry(&rest, &id, &value))
        if (id == wanted) return qw_span_copy(out, value, err);
    return QW_OK;
}

void qw_params_block_to_json(const char *block, size_t size_bytes, qw_text *json) {
    bool seen[QW_N_PARAMS] = {0};
    const char *separator = "";
    qw_span rest = {block, size_bytes > 0 ? block + size_bytes : block};
    qw_text_add(json, "{");
    qw_span value;
    for (qw_param_id id; next_entry(&rest, &id, &value);) {
        if (seen[id]) continue;
        const size_t start = json->size_bytes;
        qw_text_format(json, "%s\"%s\": ", separator, qw_param_table[id].name);
        seen[id] = add_value(json, id, value);
        if (seen[id]) {
            separator = ",";
        } else if (json->data) {
            json->size_bytes = start;
            json->data[start] = '\0';
        }
    }
    qw_text_add(json, "}");
}
