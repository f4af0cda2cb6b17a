/* A model as stand-alone source code, valid as C99 and as C++. The trees are tables and a short
 * loop walks them, which compiles quickly at any size and depth. */
#include "base/log.h"
#include "base/number.h"
#include "model/format/formats.h"

static const char PREAMBLE[] =
    "/* A gradient-boosted model, written by Quickwood " QW_VERSION ". It is C99 and C++, and\n"
    " * needs only the maths library. Do not compile it with -ffast-math.\n"
    " *\n"
    " * `row` holds quickwood_n_features values: NAN where one is missing, and quickwood_level() "
    "of\n"
    " * a category's text. `out` has room for quickwood_n_classes values, `leaves` for\n"
    " * quickwood_n_trees. */\n"
    "#include <math.h>\n"
    "#include <stddef.h>\n"
    "#include <string.h>\n"
    "\n"
    "#ifdef __cplusplus\n"
    "extern \"C\" {\n"
    "#endif\n"
    "extern const int quickwood_n_features, quickwood_n_classes, quickwood_n_trees;\n"
    "extern const char *const quickwood_feature_names[];\n"
    "double quickwood_level(int feature, const char *text);\n"
    "void quickwood_predict(const double *row, double *out);\n"
    "void quickwood_predict_raw(const double *row, double *out);\n"
    "void quickwood_predict_leaves(const double *row, int *leaves);\n"
    "#ifdef __cplusplus\n"
    "}\n"
    "#endif\n"
    "\n"
    "enum { NONE_MISSING, ZERO_MISSING, NAN_MISSING, CATEGORICAL };\n"
    "struct node { double threshold; int feature, kind, default_left, left, right, first, n; };\n"
    "struct leaf { double value, constant; int first, n; };\n"
    "struct term { int feature; double coefficient; };\n"
    "struct tree {\n"
    "    const struct node *nodes;\n"
    "    const struct leaf *leaves;\n"
    "    const int *categories;\n"
    "    const struct term *terms;\n"
    "};\n"
    "struct level { int feature, code; const char *text; };\n";

static const char WALK[] =
    "\n"
    "double quickwood_level(int feature, const char *text) {\n"
    "    for (const struct level *level = levels; text && level->text; level++)\n"
    "        if (level->feature == feature && strcmp(level->text, text) == 0) return level->code;\n"
    "    return NAN;\n"
    "}\n"
    "\n"
    "static double value_of(const double *row, int feature) {\n"
    "    return fabs(row[feature]) <= 1.0000000180025095e-35 ? 0 : row[feature];\n"
    "}\n"
    "\n"
    "static int goes_left(const struct tree *tree, const struct node *node, double value) {\n"
    "    if (node->kind == CATEGORICAL) {\n"
    "        for (int i = node->first; i < node->first + node->n; i++)\n"
    "            if (tree->categories[i] == value) return 1;\n"
    "        return 0;\n"
    "    }\n"
    "    if (isnan(value) && node->kind == NAN_MISSING) return node->default_left;\n"
    "    if (isnan(value)) value = 0;\n"
    "    if (value == 0 && node->kind == ZERO_MISSING) return node->default_left;\n"
    "    return value <= node->threshold;\n"
    "}\n"
    "\n"
    "static int find_leaf(const struct tree *tree, const double *row) {\n"
    "    int at = tree->nodes ? 0 : ~0;\n"
    "    while (at >= 0) {\n"
    "        const struct node *node = &tree->nodes[at];\n"
    "        at = goes_left(tree, node, value_of(row, node->feature)) ? node->left : node->right;\n"
    "    }\n"
    "    return ~at;\n"
    "}\n"
    "\n"
    "static double tree_output(const struct tree *tree, const double *row) {\n"
    "    const struct leaf *leaf = &tree->leaves[find_leaf(tree, row)];\n"
    "    double sum = leaf->constant;\n"
    "    for (int i = leaf->first; i < leaf->first + leaf->n; i++) {\n"
    "        const double value = value_of(row, tree->terms[i].feature);\n"
    "        if (isnan(value)) return leaf->value;\n"
    "        sum += tree->terms[i].coefficient * value;\n"
    "    }\n"
    "    return sum;\n"
    "}\n"
    "\n"
    "void quickwood_predict_leaves(const double *row, int *leaves) {\n"
    "    for (int i = 0; i < quickwood_n_trees; i++) leaves[i] = find_leaf(&trees[i], row);\n"
    "}\n"
    "\n"
    "void quickwood_predict_raw(const double *row, double *out) {\n"
    "    for (int k = 0; k < quickwood_n_classes; k++) out[k] = 0;\n"
    "    for (int i = 0; i < quickwood_n_trees; i++)\n"
    "        out[i % quickwood_n_classes] += tree_output(&trees[i], row);\n";

static const char AFTER_RAW[] = "}\n"
                                "\n"
                                "void quickwood_predict(const double *row, double *out) {\n"
                                "    quickwood_predict_raw(row, out);\n";

#define EACH_CLASS "    for (int k = 0; k < quickwood_n_classes; k++) "

/* clang-format off */
#define SORT "    for (int k = 1; k < quickwood_n_classes; k++)\n" \
             "        for (int j = k; j > 0 && out[j - 1] > out[j]; j--) {\n" \
             "            const double lower = out[j];\n" \
             "            out[j] = out[j - 1];\n" \
             "            out[j - 1] = lower;\n" \
             "        }\n"

static const char *const TRANSFORMS[] = {
    [QW_TRANSFORM_NONE] = "",
    [QW_TRANSFORM_SQUARE] = EACH_CLASS "out[k] *= fabs(out[k]);\n",
    [QW_TRANSFORM_EXP] = EACH_CLASS "out[k] = exp(out[k]);\n",
    [QW_TRANSFORM_SIGMOID] = EACH_CLASS "out[k] = 1 / (1 + exp(-slope * out[k]));\n",
    [QW_TRANSFORM_SOFTPLUS] = EACH_CLASS "out[k] = out[k] > 40 ? out[k] : log1p(exp(out[k]));\n",
    [QW_TRANSFORM_SOFTMAX] = "    double greatest = out[0], total = 0;\n"
                             EACH_CLASS "greatest = fmax(greatest, out[k]);\n"
                             EACH_CLASS "total += out[k] = exp(out[k] - greatest);\n"
                             EACH_CLASS "out[k] /= total;\n",
    [QW_TRANSFORM_MEAN_AND_DEVIATION] = "    out[1] = exp(out[1]);\n",
    [QW_TRANSFORM_SORT] = SORT,
    [QW_TRANSFORM_SORTED_SQUARE] = EACH_CLASS "out[k] *= fabs(out[k]);\n" SORT,
};
/* clang-format on */

static void write_number(double value, qw_text *text) {
    if (isnan(value))
        qw_text_add(text, "NAN");
    else if (isinf(value))
        qw_text_add(text, value < 0 ? "-INFINITY" : "INFINITY");
    else
        qw_text_format(text, "%s%s", qw_spell(value).text,
                       strpbrk(qw_spell(value).text, ".e") ? "" : ".0");
}

/* Anything that could end the literal or form a trigraph is written in octal. */
static void write_string(const char *string, qw_text *text) {
    qw_text_add(text, "\"");
    for (; *string; string++) {
        if (*string >= ' ' && *string <= '~' && !strchr("\"\\?", *string))
            qw_text_append(text, string, 1);
        else
            qw_text_format(text, "\\%03o", (unsigned)(uint8_t)*string);
    }
    qw_text_add(text, "\"");
}

static void write_columns(const qw_schema *schema, qw_text *text) {
    qw_text_add(text, "\nconst char *const quickwood_feature_names[] = {\n");
    for (int32_t i = 0; i < schema->n_columns; i++) {
        qw_text_add(text, "    ");
        write_string(schema->names[i], text);
        qw_text_add(text, ",\n");
    }
    qw_text_add(text, "    NULL};\n\nstatic const struct level levels[] = {\n");
    for (int32_t i = 0; i < schema->n_columns; i++) {
        const qw_levels *levels = qw_schema_levels(schema, i);
        for (int32_t code = 0; levels && code < levels->count; code++) {
            qw_text_format(text, "    {%d, %d, ", i, code);
            write_string(levels->values[code], text);
            qw_text_add(text, "},\n");
        }
    }
    qw_text_add(text, "    {0, 0, NULL}};\n");
}

static void write_nodes(const qw_tree *tree, int32_t number, qw_text *text) {
    enum { CATEGORICAL = QW_MISSING_NAN + 1 };
    qw_text_format(text, "static const struct node nodes_%d[] = {\n", number);
    for (const qw_tree_node *node = tree->nodes; node < tree->nodes + tree->n_leaves - 1; node++) {
        qw_text_add(text, "    {");
        write_number(node->threshold, text);
        qw_text_format(text, ", %d, %d, %d, %d, %d, %d, %d},\n", node->column,
                       node->is_categorical ? CATEGORICAL : node->missing, node->default_left,
                       node->children[0], node->children[1], node->first_category,
                       node->n_categories);
    }
    qw_text_add(text, "};\n");
}

static void write_leaves(const qw_tree *tree, int32_t number, qw_text *text) {
    qw_text_format(text, "static const struct leaf leaves_%d[] = {\n", number);
    for (const qw_tree_leaf *leaf = tree->leaves; leaf < tree->leaves + tree->n_leaves; leaf++) {
        qw_text_add(text, "    {");
        write_number(leaf->n_terms ? leaf->value : 0, text);
        qw_text_add(text, ", ");
        write_number(tree->is_linear ? leaf->constant : leaf->value, text);
        qw_text_format(text, ", %d, %d},\n", leaf->first_term, leaf->n_terms);
    }
    qw_text_add(text, "};\n");
}

/* An array that would be empty is left out, since C has none. */
static void write_tree(const qw_tree *tree, int32_t number, qw_text *text) {
    qw_text_add(text, "\n");
    if (tree->n_leaves > 1) write_nodes(tree, number, text);
    write_leaves(tree, number, text);
    if (tree->n_categories) {
        qw_text_format(text, "static const int categories_%d[] = {", number);
        for (int32_t i = 0; i < tree->n_categories; i++)
            qw_text_format(text, "%s%d,", i % 16 ? " " : "\n    ", tree->categories[i]);
        qw_text_add(text, "\n};\n");
    }
    if (tree->n_terms) {
        qw_text_format(text, "static const struct term terms_%d[] = {\n", number);
        for (int32_t i = 0; i < tree->n_terms; i++) {
            qw_text_format(text, "    {%d, ", tree->terms[i].column);
            write_number(tree->terms[i].coefficient, text);
            qw_text_add(text, "},\n");
        }
        qw_text_add(text, "};\n");
    }
}

static void write_array_name(const char *stem, int32_t number, int32_t count, qw_text *text) {
    if (count)
        qw_text_format(text, "%s_%d, ", stem, number);
    else
        qw_text_add(text, "NULL, ");
}

static void write_forest(const qw_model *model, qw_text *text) {
    qw_text_add(text, "\nstatic const struct tree trees[] = {\n");
    for (int32_t i = 0; i < model->n_trees; i++) {
        const qw_tree *tree = model->trees[i];
        qw_text_add(text, "    {");
        write_array_name("nodes", i, tree->n_leaves - 1, text);
        write_array_name("leaves", i, tree->n_leaves, text);
        write_array_name("categories", i, tree->n_categories, text);
        write_array_name("terms", i, tree->n_terms, text);
        qw_text_add(text, "},\n");
    }
    qw_text_add(text, "    {NULL, NULL, NULL, NULL}};\n");
}

qw_status qw_write_model_source(const qw_saving *saving, qw_text *text, qw_error *err) {
    const qw_model *model = saving->model;
    const qw_link *link = &model->settings->link;
    qw_text_add(text, PREAMBLE);
    qw_text_format(text,
                   "\nconst int quickwood_n_features = %d;\nconst int quickwood_n_classes = %d;\n"
                   "const int quickwood_n_trees = %d;\n",
                   qw_model_schema(model)->n_columns, model->n_classes, model->n_trees);
    write_columns(qw_model_schema(model), text);
    for (int32_t i = 0; i < model->n_trees && !text->failed; i++) {
        QW_CHECK(qw_progress("writing the model", i, model->n_trees, err));
        write_tree(model->trees[i], i, text);
    }
    write_forest(model, text);
    qw_text_add(text, WALK);
    if (model->settings->is_averaged && model->n_trees > 0)
        qw_text_format(text, EACH_CLASS "out[k] /= %d;\n", model->n_trees / model->n_classes);
    qw_text_add(text, AFTER_RAW);
    if (link->transform == QW_TRANSFORM_SIGMOID) {
        qw_text_add(text, "    const double slope = ");
        write_number(link->sigmoid, text);
        qw_text_add(text, ";\n");
    }
    qw_text_add(text, TRANSFORMS[link->transform]);
    qw_text_add(text, "}\n");
    return QW_OK;
}
