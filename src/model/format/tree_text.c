/* A tree's block of LightGBM's model text, written and read. */
#include "base/memory.h"
#include "base/number.h"
#include "model/format/formats.h"

enum { MAX_LEAVES = 1 << 24, MAX_SET_WORDS = 1 << 26 };
enum { CATEGORICAL_BIT = 1, DEFAULT_LEFT_BIT = 2, MISSING_SHIFT = 2 };

typedef enum key {
    /* Lists with an item for each node or leaf, in the order written. */
    SPLIT_FEATURE,
    SPLIT_GAIN,
    THRESHOLD,
    DECISION_TYPE,
    LEFT_CHILD,
    RIGHT_CHILD,
    LEAF_VALUE,
    LEAF_WEIGHT,
    LEAF_COUNT,
    INTERNAL_VALUE,
    INTERNAL_WEIGHT,
    INTERNAL_COUNT,
    LEAF_CONST,
    NUM_FEATURES,

    NUM_LEAVES,
    NUM_CAT,
    CAT_BOUNDARIES,
    CAT_THRESHOLD,
    IS_LINEAR,
    LEAF_FEATURES,
    LEAF_COEFF,
    SHRINKAGE,
    DEFAULT_VALUE,
    HAS_CATEGORICAL,
    N_KEYS
} key;

static const char *const KEYS[N_KEYS] = {
    "split_feature",   "split_gain",     "threshold",     "decision_type",   "left_child",
    "right_child",     "leaf_value",     "leaf_weight",   "leaf_count",      "internal_value",
    "internal_weight", "internal_count", "leaf_const",    "num_features",    "num_leaves",
    "num_cat",         "cat_boundaries", "cat_threshold", "is_linear",       "leaf_features",
    "leaf_coeff",      "shrinkage",      "default_value", "has_categorical",
};

typedef enum form { INT32, COUNT, FLOAT_G6, DOUBLE_G6, DOUBLE_G17, BOUND, DECISION } form;

typedef struct field {
    bool of_leaves;
    size_t offset;
    form form;
    bool is_optional;
} field;

#define OF_NODES(member) false, offsetof(qw_tree_node, member)
#define OF_LEAVES(member) true, offsetof(qw_tree_leaf, member)

static const field FIELDS[] = {
    [SPLIT_FEATURE] = {OF_NODES(column), INT32, false},
    [SPLIT_GAIN] = {OF_NODES(gain), FLOAT_G6, true},
    [THRESHOLD] = {false, 0, BOUND, false},
    [DECISION_TYPE] = {false, 0, DECISION, true},
    [LEFT_CHILD] = {OF_NODES(children[0]), INT32, false},
    [RIGHT_CHILD] = {OF_NODES(children[1]), INT32, false},
    [LEAF_VALUE] = {OF_LEAVES(value), DOUBLE_G17, false},
    [LEAF_WEIGHT] = {OF_LEAVES(weight), DOUBLE_G17, true},
    [LEAF_COUNT] = {OF_LEAVES(count), COUNT, true},
    [INTERNAL_VALUE] = {OF_NODES(value), DOUBLE_G6, true},
    [INTERNAL_WEIGHT] = {OF_NODES(weight), DOUBLE_G6, true},
    [INTERNAL_COUNT] = {OF_NODES(count), COUNT, true},
    [LEAF_CONST] = {OF_LEAVES(constant), DOUBLE_G17, false},
    [NUM_FEATURES] = {OF_LEAVES(n_terms), INT32, false},
};

static int32_t item_count(const qw_tree *tree, key name) {
    return FIELDS[name].of_leaves ? tree->n_leaves : tree->n_leaves - 1;
}

static void *item_address(const qw_tree *tree, key name, int32_t index) {
    char *owner =
        FIELDS[name].of_leaves ? (char *)&tree->leaves[index] : (char *)&tree->nodes[index];
    return owner + FIELDS[name].offset;
}

/* ---- Writing -------------------------------------------------------------------------------- */

static void open_line(key name, qw_text *text) {
    qw_text_add(text, KEYS[name]);
    qw_text_add(text, "=");
}

static void write_integer(key name, int64_t value, qw_text *text) {
    open_line(name, text);
    qw_text_int(text, value);
    qw_text_add(text, "\n");
}

/* `*n_sets` counts the categorical nodes so far. */
static void write_item(form kind, const void *item, int32_t *n_sets, qw_text *text) {
    const qw_tree_node *node = kind == BOUND || kind == DECISION ? item : NULL;
    switch (kind) {
    case INT32: qw_text_int(text, *(const int32_t *)item); break;
    case COUNT: qw_text_int(text, *(const int64_t *)item); break;
    case FLOAT_G6: qw_text_g6(text, *(const float *)item); break;
    case DOUBLE_G6: qw_text_g6(text, *(const double *)item); break;
    case DOUBLE_G17: qw_text_g17(text, *(const double *)item); break;
    case BOUND: qw_text_g17(text, node->is_categorical ? (*n_sets)++ : node->threshold); break;
    case DECISION:
        qw_text_int(text, node->is_categorical * CATEGORICAL_BIT +
                              node->default_left * DEFAULT_LEFT_BIT +
                              (node->missing << MISSING_SHIFT));
    }
}

static void write_field(const qw_tree *tree, key name, qw_text *text) {
    const int32_t count = name == LEAF_WEIGHT && tree->n_leaves == 1 ? 0 : item_count(tree, name);
    int32_t n_sets = 0;
    open_line(name, text);
    for (int32_t i = 0; i < count; i++) {
        if (i > 0) qw_text_append(text, " ", 1);
        write_item(FIELDS[name].form, item_address(tree, name, i), &n_sets, text);
    }
    qw_text_add(text, "\n");
}

/* An empty set still has a word, since LightGBM's reader wants one. */
static int32_t set_words(const qw_tree *tree, const qw_tree_node *node) {
    if (node->n_categories == 0) return 1;
    return tree->categories[node->first_category + node->n_categories - 1] / 32 + 1;
}

/* Each word is followed by a space. */
static void write_set(const qw_tree *tree, const qw_tree_node *node, qw_text *text) {
    static const char ZEROS[] = "0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 ";
    const int32_t *next = tree->categories + node->first_category;
    const int32_t *end = next + node->n_categories;
    if (next == end) qw_text_add(text, "0 ");
    for (int32_t word = 0; next < end; word++) {
        while (word < *next / 32) {
            const int32_t n_zeros = QW_MIN(*next / 32 - word, (int32_t)sizeof ZEROS / 2);
            qw_text_append(text, ZEROS, 2 * (size_t)n_zeros);
            word += n_zeros;
        }
        uint32_t bits = 0;
        for (; next < end && *next / 32 == word; next++) bits |= 1U << *next % 32;
        qw_text_int(text, bits);
        qw_text_append(text, " ", 1);
    }
}

static void write_sets(const qw_tree *tree, qw_text *text) {
    open_line(CAT_BOUNDARIES, text);
    qw_text_add(text, "0");
    int64_t n_words = 0;
    for (int32_t i = 0; i < tree->n_leaves - 1; i++) {
        if (!tree->nodes[i].is_categorical) continue;
        n_words += set_words(tree, &tree->nodes[i]);
        qw_text_add(text, " ");
        qw_text_int(text, n_words);
    }
    qw_text_add(text, "\n");
    open_line(CAT_THRESHOLD, text);
    for (int32_t i = 0; i < tree->n_leaves - 1; i++)
        if (tree->nodes[i].is_categorical) write_set(tree, &tree->nodes[i], text);
    if (!text->failed) text->data[text->size_bytes - 1] = '\n';
}

static void write_terms(const qw_tree *tree, key name, qw_text *text) {
    open_line(name, text);
    for (const qw_tree_leaf *leaf = tree->leaves; leaf < tree->leaves + tree->n_leaves; leaf++) {
        for (int32_t i = leaf->first_term; i < leaf->first_term + leaf->n_terms; i++) {
            qw_text_g17(text,
                        name == LEAF_COEFF ? tree->terms[i].coefficient : tree->terms[i].column);
            qw_text_add(text, " ");
        }
        qw_text_add(text, " ");
    }
    qw_text_add(text, "\n");
}

void qw_write_tree(const qw_tree *tree, qw_text *text) {
    const int32_t n_sets = qw_tree_n_sets(tree);
    write_integer(NUM_LEAVES, tree->n_leaves, text);
    write_integer(NUM_CAT, n_sets, text);
    for (key name = SPLIT_FEATURE; name <= INTERNAL_COUNT; name++) write_field(tree, name, text);
    if (n_sets > 0) write_sets(tree, text);
    write_integer(IS_LINEAR, tree->is_linear, text);
    if (tree->is_linear) {
        write_field(tree, LEAF_CONST, text);
        write_field(tree, NUM_FEATURES, text);
        write_terms(tree, LEAF_FEATURES, text);
        write_terms(tree, LEAF_COEFF, text);
    }
    open_line(SHRINKAGE, text);
    qw_text_g6(text, tree->shrinkage);
    qw_text_add(text, "\n");
}

/* ---- Reading -------------------------------------------------------------------------------- */

typedef struct block {
    qw_span values[N_KEYS];
    qw_tree_size size;
    int32_t is_linear;
    int32_t n_sets;
    int32_t *set_starts; /* in `categories`; the end of the last set follows */
    bool *set_is_taken;
    int32_t *categories;
    size_t capacity;
} block;

static qw_list list_of(const block *in, key name) {
    return (qw_list){KEYS[name], in->values[name]};
}

/* No count is believed, and no memory taken for it, unless the text is long enough to back it. */
static qw_status check_room(const block *in, key name, int64_t n_items, qw_error *err) {
    const qw_list list = list_of(in, name);
    if (n_items > 0) QW_CHECK(qw_list_require(&list, err));
    if (n_items <= (int64_t)(qw_span_size(list.rest) + 1) / 2 && n_items <= INT32_MAX) return QW_OK;
    return QW_FAIL(err, QW_ERROR_FORMAT, "%s has too few values", list.key);
}

static qw_status read_set(block *in, qw_list *words, int32_t n_words, qw_error *err) {
    int32_t *count = &in->size.n_categories;
    for (int32_t word = 0; word < n_words; word++) {
        int64_t bits = 0;
        QW_CHECK(qw_list_integer(words, 0, UINT32_MAX, &bits, err));
        if (bits == 0) continue;
        if (*count > INT32_MAX - 32)
            return QW_FAIL(err, QW_ERROR_FORMAT, "its sets hold too many categories");
        QW_CHECK(QW_RESERVE(&in->categories, &in->capacity, *count + 32, err));
        for (; bits; bits &= bits - 1)
            in->categories[(*count)++] = word * 32 + __builtin_ctz((uint32_t)bits);
    }
    return QW_OK;
}

static qw_status read_sets(block *in, qw_error *err) {
    QW_CHECK(qw_list_only(list_of(in, NUM_CAT), 0, in->size.n_leaves - 1, &in->n_sets, err));
    if (in->n_sets == 0) return QW_OK;
    QW_CHECK(QW_CALLOC(&in->set_starts, in->n_sets + 1, err));
    QW_CHECK(QW_CALLOC(&in->set_is_taken, in->n_sets, err));
    qw_list boundaries = list_of(in, CAT_BOUNDARIES);
    qw_list words = list_of(in, CAT_THRESHOLD);
    int64_t start = 0;
    QW_CHECK(qw_list_integer(&boundaries, 0, 0, &start, err));
    for (int32_t set = 0; set < in->n_sets; set++) {
        int64_t end = 0;
        QW_CHECK(qw_list_integer(&boundaries, start, start + MAX_SET_WORDS, &end, err));
        QW_CHECK(read_set(in, &words, (int32_t)(end - start), err));
        in->set_starts[set + 1] = in->size.n_categories;
        start = end;
    }
    QW_CHECK(qw_list_finish(&boundaries, err));
    return qw_list_finish(&words, err);
}

/* Up to LightGBM 2.0.4 there are no sets: the threshold is the one category that goes left. */
static bool is_early(const block *in) {
    return !in->values[NUM_CAT].at &&
           (in->values[DEFAULT_VALUE].at || in->values[HAS_CATEGORICAL].at);
}

static qw_status read_single_categories(block *in, qw_error *err) {
    qw_list decisions = list_of(in, DECISION_TYPE);
    qw_list thresholds = list_of(in, THRESHOLD);
    QW_CHECK(QW_CALLOC(&in->categories, in->size.n_leaves, err));
    for (int32_t i = 0, is_categorical; i + 1 < in->size.n_leaves; i++) {
        double bound;
        QW_CHECK(qw_list_int32(&decisions, 0, 1, &is_categorical, err));
        QW_CHECK(is_categorical ? qw_list_int32(&thresholds, 0, INT32_MAX - 1,
                                                &in->categories[in->size.n_categories++], err)
                                : qw_list_double(&thresholds, &bound, err));
    }
    return QW_OK;
}

/* There, too, a zero or a missing value is replaced by the node's default value. */
static qw_status finish_early_nodes(const block *in, qw_tree *tree, qw_error *err) {
    qw_list defaults = list_of(in, DEFAULT_VALUE);
    for (int32_t i = 0, n_taken = 0; i + 1 < tree->n_leaves; i++) {
        qw_tree_node *node = &tree->nodes[i];
        double value = 0;
        if (defaults.rest.at) QW_CHECK(qw_list_double(&defaults, &value, err));
        if (node->is_categorical) {
            node->threshold = node->first_category = n_taken++;
            node->n_categories = 1;
        } else if (value != 0) {
            node->missing = QW_MISSING_ZERO;
            node->default_left = value <= node->threshold;
        }
    }
    return qw_list_finish(&defaults, err);
}

static qw_status count_terms(block *in, qw_error *err) {
    if (in->values[IS_LINEAR].at)
        QW_CHECK(qw_list_only(list_of(in, IS_LINEAR), 0, 1, &in->is_linear, err));
    qw_list counts = list_of(in, NUM_FEATURES);
    int64_t n_terms = 0;
    for (int32_t leaf = 0; in->is_linear && leaf < in->size.n_leaves; leaf++) {
        int32_t count = 0;
        QW_CHECK(qw_list_int32(&counts, 0, INT32_MAX, &count, err));
        n_terms += count;
    }
    QW_CHECK(check_room(in, LEAF_COEFF, n_terms, err));
    in->size.n_terms = (int32_t)n_terms;
    return QW_OK;
}

static qw_status read_decision(qw_list *list, qw_tree_node *node, qw_error *err) {
    const int32_t greatest = QW_MISSING_NAN << MISSING_SHIFT | DEFAULT_LEFT_BIT | CATEGORICAL_BIT;
    int32_t bits = 0;
    QW_CHECK(qw_list_int32(list, 0, greatest, &bits, err));
    node->is_categorical = bits & CATEGORICAL_BIT;
    node->default_left = bits & DEFAULT_LEFT_BIT;
    node->missing = (uint8_t)(bits >> MISSING_SHIFT);
    return QW_OK;
}

static qw_status read_item(qw_list *list, form kind, void *item, qw_error *err) {
    double value = 0;
    switch (kind) {
    case INT32: return qw_list_int32(list, INT32_MIN, INT32_MAX, item, err);
    case COUNT: return qw_list_integer(list, 0, INT64_MAX, item, err);
    case BOUND: return qw_list_double(list, &((qw_tree_node *)item)->threshold, err);
    case DECISION: return read_decision(list, item, err);
    case FLOAT_G6:
        QW_CHECK(qw_list_double(list, &value, err));
        *(float *)item = (float)value;
        return QW_OK;
    default: return qw_list_double(list, item, err);
    }
}

static qw_status read_field(const block *in, key name, qw_tree *tree, qw_error *err) {
    qw_list list = list_of(in, name);
    if (FIELDS[name].is_optional && qw_span_size(list.rest) == 0) return QW_OK;
    for (int32_t i = 0; i < item_count(tree, name); i++)
        QW_CHECK(read_item(&list, FIELDS[name].form, item_address(tree, name, i), err));
    return qw_list_finish(&list, err);
}

static qw_status attach_set(block *in, qw_tree_node *node, qw_error *err) {
    const double number = node->threshold;
    const int32_t set = number >= 0 && number < in->n_sets ? (int32_t)number : -1;
    if (set < 0 || set != number || in->set_is_taken[set])
        return QW_FAIL(err, QW_ERROR_FORMAT,
                       "the threshold %s of a categorical node names no set of its own",
                       qw_spell(number).text);
    in->set_is_taken[set] = true;
    node->first_category = in->set_starts[set];
    node->n_categories = in->set_starts[set + 1] - node->first_category;
    return QW_OK;
}

static qw_status read_terms(const block *in, qw_tree *tree, qw_error *err) {
    QW_CHECK(read_field(in, LEAF_CONST, tree, err));
    QW_CHECK(read_field(in, NUM_FEATURES, tree, err));
    for (int32_t i = 1; i < tree->n_leaves; i++)
        tree->leaves[i].first_term = tree->leaves[i - 1].first_term + tree->leaves[i - 1].n_terms;
    qw_list columns = list_of(in, LEAF_FEATURES);
    qw_list coefficients = list_of(in, LEAF_COEFF);
    for (int32_t i = 0; i < tree->n_terms; i++) {
        QW_CHECK(qw_list_int32(&columns, 0, INT32_MAX, &tree->terms[i].column, err));
        QW_CHECK(qw_list_double(&coefficients, &tree->terms[i].coefficient, err));
    }
    QW_CHECK(qw_list_finish(&columns, err));
    return qw_list_finish(&coefficients, err);
}

static qw_status fill_tree(block *in, qw_tree *tree, qw_error *err) {
    for (key name = SPLIT_FEATURE; name <= INTERNAL_COUNT; name++)
        QW_CHECK(read_field(in, name, tree, err));
    for (int32_t i = 0; i < tree->n_categories; i++) tree->categories[i] = in->categories[i];
    for (int32_t i = 0; i < tree->n_leaves - 1; i++) {
        if (tree->nodes[i].is_categorical && !is_early(in))
            QW_CHECK(attach_set(in, &tree->nodes[i], err));
        if (isnan(tree->nodes[i].threshold))
            return QW_FAIL(err, QW_ERROR_FORMAT, "the threshold of node %d is not a number", i);
    }
    if (is_early(in)) QW_CHECK(finish_early_nodes(in, tree, err));
    tree->is_linear = in->is_linear;
    if (tree->is_linear) QW_CHECK(read_terms(in, tree, err));
    qw_list shrinkage = list_of(in, SHRINKAGE);
    if (shrinkage.rest.at) QW_CHECK(qw_list_double(&shrinkage, &tree->shrinkage, err));
    return qw_list_finish(&shrinkage, err);
}

qw_status qw_read_tree(qw_span *rest, int32_t n_columns, qw_tree **out, qw_error *err) {
    qw_status status = QW_OK;
    block in = {0};
    qw_tree *tree = NULL;
    *out = NULL;
    QW_TRY(qw_read_keys(rest, KEYS, N_KEYS, in.values, err));
    QW_TRY(qw_list_only(list_of(&in, NUM_LEAVES), 1, MAX_LEAVES, &in.size.n_leaves, err));
    QW_TRY(check_room(&in, LEAF_VALUE, in.size.n_leaves, err));
    QW_TRY(is_early(&in) ? read_single_categories(&in, err) : read_sets(&in, err));
    QW_TRY(count_terms(&in, err));
    QW_TRY(qw_tree_create(in.size, &tree, err));
    QW_TRY(fill_tree(&in, tree, err));
    QW_TRY(qw_tree_check(tree, n_columns, err));
    *out = tree;
    tree = NULL;
done:
    qw_tree_free(tree);
    qw_free(in.set_starts);
    qw_free(in.set_is_taken);
    qw_free(in.categories);
    return status;
}
