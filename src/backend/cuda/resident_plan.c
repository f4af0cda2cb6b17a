#include "backend/cuda/resident_plan.h"

#include "base/memory.h"
#include "base/packed.h"
#include "base/switches.h"

enum {
    MAX_TEAMS = 16,
    MAX_ROWS = 1 << 22,
    NODES_PER_LEAF = 6, /* a tree needs 2; the others are for working ahead */
    FEWEST_NODES_PER_LEAF = 3,
    SPARE_HISTOGRAMS = 8,
    ITEM_OVERHEAD_ROWS = 2000,
    SHARED_ROWS = 10000,
};

/* Past this many bins of rows in a round, waves are faster: they sum 32 features at once, with no
 * bank conflicts. A row costs as much as some more bins in each tree, and in the round. */
#define MOST_VALUES_PER_SM 4.2e5
#define ROUTING_VALUES 12
#define ROUND_VALUES 20

/* The share of the last tree's least gain below which a node waits for its turn. */
#define PATIENCE 0.95

static bool is_forced(void) {
    return qw_switch("QUICKWOOD_RESIDENT", 1) > 1;
}

static bool takes_all(const qw_resident_setup *setup) {
    return qw_depth_bounds_leaves(setup->max_depth, setup->max_leaves);
}

static int32_t max_leaves_of(const qw_resident_setup *setup) {
    return takes_all(setup) ? 1 << setup->max_depth : setup->max_leaves;
}

static int32_t fewest_nodes(const qw_resident_setup *setup) {
    return max_leaves_of(setup) * (takes_all(setup) ? 2 : FEWEST_NODES_PER_LEAF);
}

bool qw_resident_suits(const qw_resident_setup *setup, const qw_cuda_limits *limits) {
    const qw_bins *bins = &setup->sets[0].bins;
    int64_t n_rows = 0;
    for (int32_t i = 0; i < setup->n_sets; i++) n_rows += setup->sets[i].bins.n_rows;
    if (!limits->cooperates || n_rows > MAX_ROWS || bins->n_features > QW_RESIDENT_MAX_FEATURES ||
        max_leaves_of(setup) > QW_RESIDENT_MAX_NODES || fewest_nodes(setup) > QW_RESIDENT_MAX_NODES)
        return false;
    for (int32_t i = 0; i < bins->n_features; i++) {
        const qw_feature *feature = &setup->features[i];
        if (feature->n_bins > (feature->is_categorical ? INT16_MAX : QW_MAX_CODES)) return false;
    }
    const double n_values =
        (double)bins->n_rows *
        ((double)setup->n_classes * (setup->n_offered + ROUTING_VALUES) + ROUND_VALUES);
    return n_values <= MOST_VALUES_PER_SM * limits->n_sms || is_forced();
}

/* Gives each feature its bytes of a word. */
static void place_features(const qw_resident_setup *setup, qw_resident_plan *plan) {
    const int32_t n_features = setup->sets[0].bins.n_features;
    for (int32_t i = 0, byte = 4; i < n_features; i++) {
        const qw_feature *feature = &setup->features[i];
        const bool is_wide = feature->n_bins > QW_MAX_CODES;
        if (byte + is_wide >= 4) {
            plan->first_features[plan->n_words++] = i;
            byte = 0;
        }
        plan->features[i] =
            (qw_word_feature){.feature = (uint16_t)i,
                              .word = (uint16_t)(plan->n_words - 1),
                              .n_bins = (uint16_t)feature->n_bins,
                              .missing_bin = (int16_t)qw_missing_bin(feature),
                              .crowded_bin = -1,
                              .bytes = (uint8_t)((is_wide ? byte + 1 : 4) << 4 | byte),
                              .is_categorical = feature->is_categorical};
        byte += 1 + is_wide;
    }
    plan->first_features[plan->n_words] = n_features;
}

/* Gives the features of one kind their cells, from `first` on, and returns the end. */
static int32_t place_kind(qw_word_feature *features, int32_t count, bool is_categorical,
                          int32_t first) {
    for (qw_word_feature *one = features; one < features + count; one++) {
        if (one->is_categorical != is_categorical) continue;
        one->first_cell = first;
        first += one->n_bins <= QW_FEW_BINS ? QW_FEW_BINS : qw_bin_slots(one->n_bins);
    }
    return first;
}

static void lay_out_histogram(int32_t n_features, qw_resident_plan *plan) {
    const int32_t cell_words = sizeof(qw_sum) / sizeof(int32_t);
    qw_resident_args *args = &plan->args;
    const int32_t n_categories = place_kind(plan->features, n_features, true, 0);
    const int32_t n_sums = place_kind(plan->features, n_features, false, n_categories);
    args->n_cells = n_sums;
    if (!args->counts_rows) return;
    args->count_plane = n_sums;
    if (args->rules.count_plane) args->rules.count_plane = n_sums;
    args->count_word = (n_sums + n_categories) * cell_words - n_categories;
    args->n_cells += n_categories + (n_sums - n_categories) / cell_words;
}

/* Half of the leaves is the most that can wait to be split, and a wave adds as many. */
static int32_t count_histograms(const qw_resident_setup *setup, const qw_resident_args *args) {
    if (args->takes_all) return args->max_leaves / 2;
    if (setup->keeps_all_histograms) return args->out.max_pairs;
    return QW_MIN(args->max_leaves + SPARE_HISTOGRAMS, args->out.max_pairs);
}

/* A block's time for one feature of a node, on average. Categories must be put in order first. */
static double estimate_search_s(const qw_resident_setup *setup) {
    const int32_t n_features = setup->sets[0].bins.n_features;
    double total_s = 0;
    for (const qw_feature *one = setup->features; one < setup->features + n_features; one++)
        total_s += one->is_categorical ? 1e-6 + 5e-9 * one->n_bins : 0.3e-6;
    return total_s / n_features;
}

static int32_t place_array(qw_packed *packed, int32_t count, size_t item_bytes) {
    const size_t start_bytes = packed->size_bytes;
    qw_packed_add(packed, (size_t)count, item_bytes);
    return (int32_t)start_bytes;
}

/* Lays out all but the scratch, which takes what is left. */
static int32_t lay_out_shared(qw_resident_args *args) {
    qw_packed packed = {.alignment = 16};
    qw_resident_places *places = &args->places;
    place_array(&packed, 1, sizeof(qw_resident_state));
    places->nodes = place_array(&packed, args->max_nodes, sizeof(qw_resident_node));
    places->tasks = place_array(&packed, args->max_tasks, sizeof(qw_resident_task));
    places->leaves =
        place_array(&packed, args->takes_all ? 0 : args->max_leaves, sizeof(qw_resident_leaf));
    places->reclaimed =
        place_array(&packed, args->takes_all ? 0 : args->max_nodes / 2 + 1, sizeof(uint16_t));
    places->features = place_array(&packed, args->n_offered, sizeof(qw_word_feature));
    places->searches = place_array(&packed, 2 * 2 * args->max_items, sizeof(qw_resident_search));
    places->tallies = place_array(&packed, 1, QW_RESIDENT_TALLY_BYTES);
    places->scratch = (int32_t)packed.size_bytes;
    return places->scratch;
}

/* Gives up items of a pass and room to work ahead in turn, until the block fits the card. */
static void fit_shared(const qw_resident_setup *setup, int32_t card_bytes, qw_resident_plan *plan) {
    qw_resident_args *args = &plan->args;
    const int32_t n_features = setup->sets[0].bins.n_features;
    const int32_t usual_words = qw_item_words((qw_word_feature){0}, args->counts_rows);
    int32_t most_words = 0;
    for (int32_t i = 0; i < n_features; i++)
        most_words = QW_MAX(most_words, qw_item_words(plan->features[i], args->counts_rows));
    args->part_words = most_words;
    args->max_nodes = args->takes_all
                          ? fewest_nodes(setup)
                          : QW_MIN(NODES_PER_LEAF * args->max_leaves, QW_RESIDENT_MAX_NODES);
    args->max_tasks = QW_MIN(QW_MAX(args->max_leaves / 2, 1), QW_RESIDENT_MAX_TASKS);
    args->max_items = QW_RESIDENT_MAX_ITEMS;
    for (; args->max_items > 0; args->max_items /= 2) {
        const int32_t room_words = (card_bytes - lay_out_shared(args)) / 4;
        if (room_words >= QW_MAX(most_words, args->max_items * usual_words)) {
            args->scratch_words = QW_MIN(room_words, args->max_items * most_words);
            plan->shared_bytes = (size_t)args->places.scratch + 4 * (size_t)args->scratch_words;
            return;
        }
        args->max_nodes = QW_MAX(args->max_nodes * 3 / 4, fewest_nodes(setup));
    }
}

qw_status qw_resident_plan_make(const qw_resident_setup *setup, const qw_cuda_limits *limits,
                                qw_resident_plan *out, qw_error *err) {
    const int32_t n_features = setup->sets[0].bins.n_features;
    const int64_t n_turns = qw_divide_up(setup->n_classes, QW_MIN(MAX_TEAMS, limits->n_sms));
    *out = (qw_resident_plan){
        .args = {.rules = setup->rules,
                 .bag = setup->bag,
                 .rate = setup->rate,
                 .min_hessian = setup->min_hessian,
                 .patience = PATIENCE,
                 .objective = setup->objective,
                 .gradient_bits = setup->gradient_bits,
                 .n_classes = setup->n_classes,
                 .n_offered = setup->n_offered,
                 .max_leaves = max_leaves_of(setup),
                 .max_depth = setup->max_depth,
                 .item_overhead = ITEM_OVERHEAD_ROWS,
                 .shared_rows = is_forced() ? 0 : SHARED_ROWS,
                 .takes_all = takes_all(setup),
                 .counts_rows = setup->rules.count_plane || setup->rules.min_true_count,
                 .n_teams = (int32_t)qw_divide_up(setup->n_classes, n_turns)}};
    qw_resident_args *args = &out->args;
    for (int32_t i = 0; i < QW_RESIDENT_SETS; i++) {
        if (i < setup->n_sets) args->n_rows += (int32_t)setup->sets[i].bins.n_rows;
        args->set_ends[i] = args->n_rows;
    }
    QW_CHECK(QW_MALLOC(&out->features, n_features, err));
    QW_CHECK(QW_MALLOC(&out->first_features, n_features + 1, err));
    place_features(setup, out);
    lay_out_histogram(n_features, out);
    out->search_s = estimate_search_s(setup);
    fit_shared(setup, limits->shared_bytes_per_block, out);
    if (qw_resident_round_s(out, limits->n_sms / args->n_teams) > QW_LONGEST_ROUND_S &&
        !is_forced())
        out->shared_bytes = 0;
    args->out = (qw_resident_trees){.max_splits = args->max_leaves - 1,
                                    .n_set_words = setup->rules.n_set_words,
                                    .max_pairs = args->max_nodes / 2 + 1};
    args->n_histograms = count_histograms(setup, args);
    return QW_OK;
}

void qw_resident_plan_free(qw_resident_plan *plan) {
    qw_free(plan->features);
    qw_free(plan->first_features);
}

double qw_resident_round_s(const qw_resident_plan *plan, int32_t n_team_blocks) {
    const double wave_s = 10e-6;
    const double value_s = 0.4e-9;
    const double routing_s = 1.5e-9;
    const qw_resident_args *args = &plan->args;
    const double n_waves = args->takes_all ? args->max_depth : 2 * log2(args->max_leaves);
    const double n_summed = (1 + n_waves / 3) * args->set_ends[0] * args->n_offered;
    const double n_searches = (double)args->max_nodes / 2 * args->n_offered;
    const double tree_s =
        n_waves * wave_s +
        (n_summed * value_s + n_waves * args->n_rows * routing_s + n_searches * plan->search_s) /
            n_team_blocks;
    return tree_s * (double)qw_divide_up(args->n_classes, plan->args.n_teams);
}
