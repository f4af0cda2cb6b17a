#include "base/recode.h"

#include <errno.h>
#include <iconv.h>

qw_recode_result qw_recode(const char *encoding, qw_span *bytes, qw_text *text) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) return QW_UNKNOWN_ENCODING;
    char *from = (char *)bytes->at;
    size_t n_left = qw_span_size(*bytes);
    int cause = E2BIG;
    while (cause == E2BIG) {
        char block[4096];
        char *to = block;
        size_t room = sizeof block;
        cause = iconv(converter, &from, &n_left, &to, &room) == (size_t)-1 ? errno : 0;
        qw_text_append(text, block, (size_t)(to - block));
    }
    (void)iconv_close(converter);
    bytes->at = from;
    if (cause == 0) return QW_RECODED;
    return cause == EINVAL ? QW_RECODED_BUT_END : QW_NOT_IN_ENCODING;
}
