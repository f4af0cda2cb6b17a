/* The loose form of a level: its normal form in small letters of the usual width, with one plain
 * space for each gap and no full stop at the end. Levels of one loose form stay distinct; it only
 * finds the level of a later value that is spelt like none. */
#ifndef QW_INPUT_LOOSE_FORM_H
#define QW_INPUT_LOOSE_FORM_H

#include "base/span.h"

/* The small form of a Latin, Greek or Cyrillic letter that UTF-8 writes in one or two bytes. */
uint32_t qw_small_letter(uint32_t letter);

uint64_t qw_loose_form_hash(qw_span text);
bool qw_loose_forms_equal(qw_span a, qw_span b);

#endif
