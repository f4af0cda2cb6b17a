#include "base/json.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"

/* The root comes first, so that a pointer to it is one to the document. */
typedef struct document {
    qw_json root;
    char *strings;
} document;

typedef struct parser {
    const char *start;
    const char *at;
    const char *end;
    char
        *next_string; /* no string or spelling with its NUL outgrows its source and the next byte */
    qw_error *err;
} parser;

static const char ESCAPE_LETTERS[] = "\"\\bfnrt/";
static const char ESCAPED_BYTES[] = "\"\\\b\f\n\r\t/";

static qw_status expected(const parser *in, const char *what) {
    size_t line = 1;
    const char *line_start = in->start;
    for (const char *at = in->start; at < in->at; at++) {
        if (*at != '\n') continue;
        line++;
        line_start = at + 1;
    }
    return QW_FAIL(in->err, QW_ERROR_FORMAT, "Bad JSON at line %zu, column %zu: expected %s", line,
                   (size_t)(in->at - line_start) + 1, what);
}

static void skip_space(parser *in) {
    while (in->at < in->end && *in->at && strchr(" \t\r\n", *in->at)) in->at++;
}

static bool take(parser *in, const char *word) {
    const size_t length = strlen(word);
    if ((size_t)(in->end - in->at) < length || memcmp(in->at, word, length) != 0) return false;
    in->at += length;
    return true;
}

static bool take_hex4(parser *in, uint32_t *out) {
    *out = 0;
    for (int i = 0; i < 4; i++, in->at++) {
        if (in->at == in->end) return false;
        const int letter = *in->at | 0x20;
        if (*in->at >= '0' && *in->at <= '9')
            *out = *out * 16 + (uint32_t)(*in->at - '0');
        else if (letter >= 'a' && letter <= 'f')
            *out = *out * 16 + (uint32_t)(letter - 'a' + 10);
        else
            return false;
    }
    return true;
}

/* U+0000 takes its two-byte form, which does not end a C string. */
static char *put_utf8(char *to, uint32_t code) {
    static const uint8_t LEADS[] = {0, 0xC0, 0xE0, 0xF0};
    int n_tails = (code == 0 || code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (char)(LEADS[n_tails] | code >> 6 * n_tails);
    while (n_tails-- > 0) *to++ = (char)(0x80 | (code >> 6 * n_tails & 0x3F));
    return to;
}

static qw_status parse_escape(parser *in) {
    if (take(in, "u")) {
        uint32_t code = 0;
        uint32_t low = 0;
        if (!take_hex4(in, &code)) return expected(in, "four hexadecimal digits");
        const char *after = in->at;
        if (code >> 10 == 0x36 && take(in, "\\u") && take_hex4(in, &low) && low >> 10 == 0x37)
            code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
        else
            in->at = after;
        in->next_string = put_utf8(in->next_string, code);
        return QW_OK;
    }
    const char *letter = in->at < in->end && *in->at ? strchr(ESCAPE_LETTERS, *in->at) : NULL;
    if (!letter) return expected(in, "an escape such as \\n or \\\\");
    *in->next_string++ = ESCAPED_BYTES[letter - ESCAPE_LETTERS];
    in->at++;
    return QW_OK;
}

static qw_status parse_string(parser *in, const char **out) {
    if (!take(in, "\"")) return expected(in, "a string in double quotes");
    *out = in->next_string;
    while (in->at < in->end && (uint8_t)*in->at >= ' ') {
        const char byte = *in->at++;
        if (byte == '"') {
            *in->next_string++ = '\0';
            return QW_OK;
        }
        if (byte == '\\')
            QW_CHECK(parse_escape(in));
        else
            *in->next_string++ = byte;
    }
    return expected(in, "the closing quote");
}

static bool take_number(parser *in, double *out) {
    const char *digits = in->at < in->end && *in->at == '-' ? in->at + 1 : in->at;
    if (digits == in->end || !((*digits >= '0' && *digits <= '9') || *digits == 'I')) {
        *out = NAN;
        return take(in, "NaN");
    }
    const char *stop = qw_scan_double(in->at, in->end, out);
    if (stop) in->at = stop;
    return stop != NULL;
}

static qw_status parse_word(parser *in, qw_json *value) {
    const char *first = in->at;
    if (take(in, "null")) return QW_OK;
    if (take(in, "true") || take(in, "false")) {
        value->type = QW_JSON_BOOLEAN;
        value->number = *first == 't';
    } else if (take_number(in, &value->number)) {
        value->type = QW_JSON_NUMBER;
    } else {
        return expected(in, "a value");
    }
    const size_t length = (size_t)(in->at - first);
    value->text = memcpy(in->next_string, first, length);
    in->next_string[length] = '\0';
    in->next_string += length + 1;
    return QW_OK;
}

static qw_status parse_key(parser *in, qw_json *member) {
    skip_space(in);
    QW_CHECK(parse_string(in, &member->key));
    skip_space(in);
    return take(in, ":") ? QW_OK : expected(in, "a colon");
}

/* NOLINTBEGIN(misc-no-recursion): QW_JSON_MAX_DEPTH bounds it. */
static qw_status parse_value(parser *in, qw_json *value, int32_t depth);

static qw_status parse_items(parser *in, qw_json *parent, int32_t depth) {
    const bool is_object = parent->type == QW_JSON_OBJECT;
    const char *closer = is_object ? "}" : "]";
    if (depth == QW_JSON_MAX_DEPTH) return expected(in, "at most 256 levels of nesting");
    skip_space(in);
    if (take(in, closer)) return QW_OK;
    size_t capacity = 0;
    do {
        if (parent->count == INT32_MAX) return expected(in, "fewer items");
        QW_CHECK(QW_RESERVE(&parent->items, &capacity, parent->count + 1, in->err));
        qw_json *item = &parent->items[parent->count++];
        *item = (qw_json){0};
        if (is_object) QW_CHECK(parse_key(in, item));
        QW_CHECK(parse_value(in, item, depth + 1));
        skip_space(in);
    } while (take(in, ","));
    return take(in, closer) ? QW_OK : expected(in, is_object ? "a comma or }" : "a comma or ]");
}

static qw_status parse_value(parser *in, qw_json *value, int32_t depth) {
    skip_space(in);
    if (take(in, "[") || take(in, "{")) {
        value->type = in->at[-1] == '[' ? QW_JSON_ARRAY : QW_JSON_OBJECT;
        return parse_items(in, value, depth);
    }
    if (in->at == in->end || *in->at != '"') return parse_word(in, value);
    value->type = QW_JSON_STRING;
    return parse_string(in, &value->text);
}

static void free_items(qw_json *value) {
    for (int32_t i = 0; i < value->count; i++) free_items(&value->items[i]);
    qw_free(value->items);
}
/* NOLINTEND(misc-no-recursion) */

qw_status qw_json_parse(const char *text, size_t size_bytes, qw_json **out, qw_error *err) {
    qw_status status = QW_OK;
    document *whole = NULL;
    *out = NULL;
    QW_CHECK(QW_CALLOC(&whole, 1, err));
    QW_TRY(QW_MALLOC(&whole->strings, size_bytes + 1, err));
    parser in = {text, text, text + size_bytes, whole->strings, err};
    (void)take(&in, "\xEF\xBB\xBF");
    QW_TRY(parse_value(&in, &whole->root, 0));
    skip_space(&in);
    if (in.at != in.end) QW_TRY(expected(&in, "the end of the text"));
    *out = &whole->root;
    return QW_OK;
done:
    qw_json_free(&whole->root);
    return status;
}

void qw_json_free(qw_json *root) {
    if (!root) return;
    free_items(root);
    qw_free(((document *)root)->strings);
    qw_free(root);
}

bool qw_json_is(const qw_json *value, qw_json_type type) {
    return value && value->type == type;
}

const qw_json *qw_json_member(const qw_json *object, const char *key) {
    if (!qw_json_is(object, QW_JSON_OBJECT)) return NULL;
    for (int32_t i = object->count - 1; i >= 0; i--)
        if (strcmp(object->items[i].key, key) == 0) return &object->items[i];
    return NULL;
}

bool qw_json_int32(const qw_json *value, int32_t *out) {
    if (!qw_json_is(value, QW_JSON_NUMBER)) return false;
    const double number = value->number;
    if (!(number >= INT32_MIN && number <= INT32_MAX) || floor(number) != number) return false;
    *out = (int32_t)number;
    return true;
}

void qw_json_add_string(qw_text *text, const char *string) {
    qw_text_add(text, "\"");
    for (const char *plain = string;; string++) {
        const bool is_nul = string[0] == '\xC0' && string[1] == '\x80';
        if ((uint8_t)*string >= ' ' && *string != '"' && *string != '\\' && !is_nul) continue;
        qw_text_append(text, plain, (size_t)(string - plain));
        if (!*string) break;
        const char *byte = strchr(ESCAPED_BYTES, *string);
        if (byte)
            qw_text_format(text, "\\%c", ESCAPE_LETTERS[byte - ESCAPED_BYTES]);
        else
            qw_text_format(text, "\\u%04x", is_nul ? 0U : (unsigned)*string);
        string += is_nul;
        plain = string + 1;
    }
    qw_text_add(text, "\"");
}

void qw_json_add_number(qw_text *text, double number) {
    if (isfinite(number))
        qw_text_short(text, number);
    else if (isnan(number))
        qw_text_add(text, "NaN");
    else
        qw_text_add(text, number < 0 ? "-Infinity" : "Infinity");
}
