#include "reader/csv_cell.h"

#include <string.h>

#include "input/normal_form.h"
#include "input/text_value.h"
#include "reader/stream.h"

static bool has_any(qw_span text, const char *bytes) {
    for (; *bytes; bytes++)
        if (memchr(text.at, *bytes, qw_span_size(text))) return true;
    return false;
}

/* Such as -5 and +1,5, which a spreadsheet reads as the numbers that they are. */
static bool is_signed_number(qw_span text) {
    double value = 0;
    return qw_span_size(text) > 1 && text.end[-1] >= '0' && text.end[-1] <= '9' &&
           (qw_text_number(text, '.', &value) || qw_text_number(text, ',', &value));
}

/* Spreadsheets pass over blanks in front, and some take full-width signs too. */
static bool could_be_formula(qw_span text) {
    if (*text.at == '\t' || *text.at == '\r') return true;
    const qw_span bare = qw_trim_blanks(text);
    qw_span rest = bare;
    if (rest.at == rest.end) return false;
    const char first = qw_take_narrow(&rest);
    return first == '=' || first == '@' ||
           ((first == '+' || first == '-') && !is_signed_number(bare));
}

static void add_cell(qw_text *line, qw_span text) {
    const bool is_quoted = has_any(text, ",\"\n\r;\t") || *text.at == ' ' || text.end[-1] == ' ';
    if (is_quoted) qw_text_add(line, "\"");
    if (could_be_formula(text)) qw_text_add(line, "'");
    for (const char *quote; (quote = memchr(text.at, '"', qw_span_size(text)));
         text.at = quote + 1) {
        qw_text_append(line, text.at, (size_t)(quote - text.at));
        qw_text_add(line, "\"\"");
    }
    qw_text_append(line, text.at, qw_span_size(text));
    if (is_quoted) qw_text_add(line, "\"");
}

void qw_add_csv_cell(qw_text *line, qw_span text) {
    qw_text recoded = {0};
    if (text.at == text.end) return;
    if (!qw_is_utf8(text) && qw_add_windows_text(&recoded, text) && !recoded.failed)
        text = (qw_span){recoded.data, recoded.data + recoded.size_bytes};
    add_cell(line, text);
    line->failed |= recoded.failed;
    qw_text_free(&recoded);
}
