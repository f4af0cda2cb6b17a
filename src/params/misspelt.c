/* Names that were surely meant for a parameter, and so must not be passed over. */
#include "params/table.h"

/* Shorter words are often one letter apart by chance. */
enum { LEAST_LETTERS = 7 };

static char folded(char letter) {
    if (letter == '-' || letter == '.') return '_';
    return letter >= 'A' && letter <= 'Z' ? (char)(letter - 'A' + 'a') : letter;
}

/* The same but for case and separators, and for one letter added, dropped, changed or swapped. */
static bool is_slip(qw_span key, qw_span name) {
    const bool is_long = qw_span_size(name) >= LEAST_LETTERS;
    while (key.at < key.end && name.at < name.end && folded(*key.at) == *name.at) {
        key.at++;
        name.at++;
    }
    while (key.at < key.end && name.at < name.end && folded(key.end[-1]) == name.end[-1]) {
        key.end--;
        name.end--;
    }
    const size_t n_extra = qw_span_size(key);
    const size_t n_missing = qw_span_size(name);
    if (n_extra == 2 && n_missing == 2)
        return is_long && folded(key.at[0]) == name.at[1] && folded(key.at[1]) == name.at[0];
    const size_t most = is_long ? 1 : 0;
    return n_extra <= most && n_missing <= most;
}

/* Arguments of the clients' functions, which would do nothing among the parameters. */
static qw_status check_not_an_argument(qw_span key, qw_error *err) {
    if (is_slip(key, qw_span_of("pred_interactions")) ||
        is_slip(key, qw_span_of("predict_interactions")))
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "%.*s is not a parameter. Give predict pred_interactions=True in Python, or "
                       "type = \"interaction\" in R",
                       QW_SPAN(key));
    if (is_slip(key, qw_span_of("validation_fraction")))
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "%.*s is not a parameter. Quickwood's estimators take validation_fraction, "
                       "and its program --holdout; elsewhere, give a validation set",
                       QW_SPAN(key));
    return QW_OK;
}

qw_status qw_param_check_unknown(qw_span key, qw_error *err) {
    for (qw_param_id id = 0; id < QW_N_PARAMS; id++) {
        qw_span aliases = qw_span_of(qw_param_table[id].aliases);
        qw_span name = qw_span_of(qw_param_table[id].name);
        do {
            if (is_slip(key, name))
                return QW_FAIL(err, QW_ERROR_ARGUMENT,
                               "Unknown parameter: %.*s. Did you mean %.*s?", QW_SPAN(key),
                               QW_SPAN(name));
        } while (qw_span_next_item(&aliases, &name));
    }
    return check_not_an_argument(key, err);
}
