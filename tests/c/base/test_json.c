#include <math.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "check.h"

static qw_json *parse(const char *text) {
    qw_json *root = NULL;
    CHECK_OK(qw_json_parse(text, strlen(text), &root, ERR));
    return root;
}

TEST(reads_every_type) {
    qw_json *root = parse("\xEF\xBB\xBF {\"a\": [1, -2.5e3, true, null, \"x\", {}, []],\r\n"
                          "\t\"big\": 18446744073709551615, \"b\": 1, \"b\": -Infinity} ");
    const qw_json *list = qw_json_member(root, "a");
    CHECK_INT(list->count, 7);
    CHECK_NEAR(list->items[1].number, -2500, 0);
    CHECK(list->items[2].type == QW_JSON_BOOLEAN && list->items[2].number == 1);
    CHECK(list->items[3].type == QW_JSON_NULL && !list->items[3].text);
    CHECK_TEXT(list->items[4].text, "x");
    CHECK(list->items[5].type == QW_JSON_OBJECT && list->items[6].type == QW_JSON_ARRAY);
    CHECK_TEXT(qw_json_member(root, "big")->text, "18446744073709551615");
    CHECK(qw_json_member(root, "b")->number == -INFINITY);
    CHECK(!qw_json_member(root, "c") && !qw_json_member(list, "a") && !qw_json_member(NULL, "a"));

    int32_t whole = 0;
    CHECK(qw_json_int32(&list->items[1], &whole) && whole == -2500);
    CHECK(!qw_json_int32(&list->items[2], &whole));
    CHECK(!qw_json_int32(qw_json_member(root, "big"), &whole));
    qw_json_free(root);
}

TEST(escapes_go_both_ways) {
    qw_json *root = parse("\"\\u00e9\\u20AC\\ud83c\\udf32 \\\"\\\\\\/\\n\\u0001\\u0000.\"");
    CHECK_TEXT(root->text, "é€🌲 \"\\/\n\x01\xC0\x80.");
    qw_text text = {0};
    qw_json_add_string(&text, root->text);
    CHECK_TEXT(text.data, "\"é€🌲 \\\"\\\\/\\n\\u0001\\u0000.\"");
    qw_text_free(&text);
    qw_json_free(root);
}

TEST(says_where_it_is_malformed) {
    static const char *const CASES[][2] = {
        {"", "line 1, column 1: expected a value"},
        {"[1,\n 2,]", "line 2, column 4: expected a value"},
        {"[1 2]", "a comma or ]"},
        {"{\"a\" 1}", "a colon"},
        {"{a: 1}", "a string in double quotes"},
        {"\"abc", "the closing quote"},
        {"\"a\nb\"", "the closing quote"},
        {"\"\\x\"", "an escape"},
        {"\"\\u12\"", "four hexadecimal digits"},
        {"1 1", "the end of the text"},
        {"-", "a value"},
    };
    for (size_t i = 0; i < QW_COUNT_OF(CASES); i++) {
        qw_json *root = NULL;
        CHECK_FAILS(qw_json_parse(CASES[i][0], strlen(CASES[i][0]), &root, ERR), QW_ERROR_FORMAT,
                    CASES[i][1]);
        CHECK(!root);
    }
}

TEST(nesting_is_limited) {
    enum { DEPTH = QW_JSON_MAX_DEPTH + 1 };
    char text[2 * DEPTH];
    memset(text, '[', DEPTH);
    memset(text + DEPTH, ']', DEPTH);
    qw_json *root = NULL;
    CHECK_FAILS(qw_json_parse(text, sizeof text, &root, ERR), QW_ERROR_FORMAT, "256 levels");
    CHECK_OK(qw_json_parse(text + 1, sizeof text - 2, &root, ERR));
    qw_json_free(root);
}
