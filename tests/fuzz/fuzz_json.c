/* Parses arbitrary bytes as JSON. Every string and number found must survive being written. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "support.h"

static void check_rewritten(const qw_json *value) {
    qw_text text = {0};
    qw_json *again = NULL;
    if (value->type == QW_JSON_STRING)
        qw_json_add_string(&text, value->text);
    else
        qw_json_add_number(&text, value->number);
    require(qw_json_parse(text.data, text.size_bytes, &again, NULL) == QW_OK);
    if (value->type == QW_JSON_STRING)
        require(strcmp(again->text, value->text) == 0);
    else
        require(again->number == value->number || isnan(value->number));
    qw_json_free(again);
    qw_text_free(&text);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void visit(const qw_json *value, int32_t depth) {
    require(depth <= QW_JSON_MAX_DEPTH);
    if (value->type == QW_JSON_STRING || value->type == QW_JSON_NUMBER) check_rewritten(value);
    for (int32_t i = 0; i < value->count; i++) {
        if (value->type == QW_JSON_OBJECT) require(qw_json_member(value, value->items[i].key));
        visit(&value->items[i], depth + 1);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    qw_json *root = NULL;
    qw_error err = {""};
    if (qw_json_parse((const char *)data, size_bytes, &root, &err) == QW_OK)
        visit(root, 0);
    else
        require(!root && strstr(err.message, "line"));
    qw_json_free(root);
    return 0;
}
