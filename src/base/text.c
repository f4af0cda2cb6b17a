#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

static bool make_room(qw_text *text, size_t size_bytes) {
    if (!text->failed && text->capacity - text->size_bytes <= size_bytes)
        text->failed = QW_RESERVE(&text->data, &text->capacity, text->size_bytes + size_bytes + 1,
                                  NULL) != QW_OK;
    return !text->failed;
}

void qw_text_append(qw_text *text, const char *bytes, size_t size_bytes) {
    if (!make_room(text, size_bytes)) return;
    if (size_bytes) memcpy(text->data + text->size_bytes, bytes, size_bytes);
    text->size_bytes += size_bytes;
    text->data[text->size_bytes] = '\0';
}

void qw_text_add(qw_text *text, const char *string) {
    qw_text_append(text, string, strlen(string));
}

void qw_text_format(qw_text *text, const char *format, ...) {
    for (size_t size_bytes = 0; make_room(text, size_bytes);) {
        const size_t room = text->capacity - text->size_bytes;
        va_list arguments;
        va_start(arguments, format);
        const int length = vsnprintf(text->data + text->size_bytes, room, format, arguments);
        va_end(arguments);
        text->failed = length < 0;
        size_bytes = (size_t)length;
        if (size_bytes < room) {
            text->size_bytes += size_bytes;
            return;
        }
        text->data[text->size_bytes] = '\0';
    }
}

qw_status qw_text_check(const qw_text *text, qw_error *err) {
    if (!text->failed) return QW_OK;
    return QW_FAIL(err, QW_ERROR_MEMORY, "Out of host memory after %zu bytes of text",
                   text->size_bytes);
}

qw_status qw_text_take(qw_text *text, char **out, qw_error *err) {
    qw_text_append(text, "", 0);
    const qw_status status = qw_text_check(text, err);
    *out = NULL;
    if (status == QW_OK) {
        *out = text->data;
        text->data = NULL;
    }
    qw_text_free(text);
    return status;
}

void qw_text_free(qw_text *text) {
    qw_free(text->data);
    *text = (qw_text){0};
}
