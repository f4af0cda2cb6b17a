#include "binning/level_values.h"

/* Which records are added up: those of some levels, less one fold's. */
typedef struct selection {
    int32_t first_level;
    int32_t end_level;
    int32_t left_out;
} selection;

static int64_t add_counters(const qw_level_sums *sums, selection chosen, int32_t place) {
    int64_t total = 0;
    for (int32_t level = chosen.first_level; level < chosen.end_level; level++)
        for (int32_t fold = 0; fold < sums->layout->n_folds; fold++)
            if (fold != chosen.left_out)
                total += sums->records[qw_level_record(sums->layout, level, fold) + place];
    return total;
}

static double add_limbs(const qw_level_sums *sums, selection chosen, int32_t place) {
    return (double)add_counters(sums, chosen, place) * QW_LEVEL_LIMB +
           (double)add_counters(sums, chosen, place + 1);
}

static double weight_of(const qw_level_sums *sums, selection chosen) {
    return add_limbs(sums, chosen, QW_LEVEL_WEIGHT_AT) / sums->layout->weight_scale;
}

static double labels_of(const qw_level_sums *sums, selection chosen, int32_t target) {
    return add_limbs(sums, chosen, qw_level_value_at(target)) / sums->layout->value_scale;
}

int64_t qw_level_rows(const qw_level_sums *sums, int32_t level) {
    return add_counters(sums, (selection){level, level + 1, QW_ALL_FOLDS}, 0);
}

bool qw_level_is_seen(const qw_level_sums *sums, int32_t level) {
    return level > 0 && qw_level_rows(sums, level) > 1;
}

qw_level_rule qw_level_rule_of(const qw_level_sums *sums, qw_category_encoder encoder,
                               int32_t target, double prior_weight) {
    qw_level_rule rule = {*sums, encoder.is_count, target, encoder.prior, 0};
    if (encoder.is_count) return rule;
    const selection all = {0, sums->n_levels, QW_ALL_FOLDS};
    const double weight = weight_of(sums, all);
    if (weight <= 0) return rule;
    const int64_t n_known = add_counters(sums, all, 0) - sums->layout->n_unknown;
    rule.prior_weight = prior_weight * (weight / (double)n_known);
    if (!encoder.has_prior) rule.prior = labels_of(sums, all, target) / weight;
    return rule;
}

/* The prior is the same for all folds: one that differed would tell the trees a row's fold, and
 * with it something of its label. */
double qw_level_value(const qw_level_rule *rule, int32_t level, int32_t fold) {
    const qw_level_sums *sums = &rule->sums;
    if (!qw_level_is_seen(sums, level)) return rule->prior;
    if (rule->is_count) return (double)qw_level_rows(sums, level);
    const selection chosen = {level, level + 1, fold};
    const double weight = weight_of(sums, chosen);
    if (weight <= 0) return rule->prior;
    const double mean = labels_of(sums, chosen, rule->target) / weight;
    return rule->prior + (mean - rule->prior) * (weight / (weight + rule->prior_weight));
}
