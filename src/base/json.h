/* JSON: a parser for small documents, and the spelling of strings. */
#ifndef QW_BASE_JSON_H
#define QW_BASE_JSON_H

#include "base/text.h"

enum { QW_JSON_MAX_DEPTH = 256 };

typedef enum qw_json_type {
    QW_JSON_NULL,
    QW_JSON_BOOLEAN,
    QW_JSON_NUMBER, /* also NaN, Infinity and -Infinity, which Python writes */
    QW_JSON_STRING,
    QW_JSON_ARRAY,
    QW_JSON_OBJECT,
} qw_json_type;

typedef struct qw_json {
    qw_json_type type;
    int32_t count;         /* of an array's items or an object's members */
    struct qw_json *items; /* in the order written */
    const char *key;       /* of a member of an object, otherwise NULL */
    const char *text;      /* a string's content, or a number or boolean as it was spelt */
    double number;         /* 0 or 1 for a boolean */
} qw_json;

/* Fails with QW_ERROR_FORMAT, giving the line, the column and what was expected there. */
qw_status qw_json_parse(const char *text, size_t size_bytes, qw_json **out, qw_error *err);

/* Takes what qw_json_parse() gave, or NULL. */
void qw_json_free(qw_json *root);

/* The member's value, or NULL if there is none or `object` is NULL or not an object. */
const qw_json *qw_json_member(const qw_json *object, const char *key);

/* False for NULL. */
bool qw_json_is(const qw_json *value, qw_json_type type);

/* False unless `value` is a whole number that fits. */
bool qw_json_int32(const qw_json *value, int32_t *out);

/* Adds the string in quotes, on one line. */
void qw_json_add_string(qw_text *text, const char *string);

/* Adds the number so that it reads back exactly. JSON has none that are not finite, so those are
 * spelt as Python spells them. */
void qw_json_add_number(qw_text *text, double number);

#endif
