/* Model text that is wrong in every way, the record, and edits. */
#include "base/memory.h"
#include "base/text.h"
#include "check.h"
#include "forests.h"

static const char TEXT[] =
    "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0\nmax_feature_idx=1\n"
    "objective=binary sigmoid:1\nfeature_names=a_b c\nfeature_infos=[-1:2.5] -1:33:0\n"
    "quickwood={\"version\": 1, \"names\": [\"a b\", \"c\"], \"levels\": [{\"column\": 1, "
    "\"ordered\": false, \"values\": [\"x\\u003dy\", \"z\"]}], \"training\": {\"w\": {\"scope\": "
    "\"end\", \"rounds\": 1, \"values\": [0.1]}}}\n"
    "tree_sizes=389\n\n"
    "Tree=0\nnum_leaves=3\nnum_cat=1\nsplit_feature=0 1\nsplit_gain=7.5 2\nthreshold=0.25 0\n"
    "decision_type=10 1\nleft_child=-1 -2\nright_child=1 -3\nleaf_value=1 2 3\n"
    "leaf_weight=1 1 2\nleaf_count=4 4 8\ninternal_value=0 2.5\ninternal_weight=4 3\n"
    "internal_count=16 12\ncat_boundaries=0 2\ncat_threshold=1 2\nis_linear=1\nleaf_const=4 5 6\n"
    "num_features=0 1 0\nleaf_features= 0   \nleaf_coeff= 0.5   \nshrinkage=0.1\n\n\n"
    "end of trees\n\nfeature_importances:\na_b=1\nc=1\n\nparameters:\n[boosting: gbdt]\n\n"
    "end of parameters\n\npandas_categorical:[[\"x=y\", \"z\"]]\n";

static qw_status load_edited(const char *old, const char *edit, qw_model **out) {
    const char *at = strstr(TEXT, old);
    CHECK_THAT(at, "the text has no \"%s\"", old);
    qw_text text = {0};
    qw_text_append(&text, TEXT, (size_t)(at - TEXT));
    qw_text_add(&text, edit);
    qw_text_add(&text, at + strlen(old));
    const qw_status status = qw_model_from_text(text.data, text.size_bytes, out, ERR);
    qw_text_free(&text);
    return status;
}

static char *text_of(const qw_model *model, qw_model_format format, qw_rounds rounds) {
    char *text = NULL;
    size_t size_bytes = 0;
    CHECK_OK(qw_model_to_text(model, format, rounds, QW_IMPORTANCE_SPLIT, &text, &size_bytes, ERR));
    CHECK_INT(size_bytes, strlen(text));
    return text;
}

static qw_model *reloaded(const qw_model *model, qw_rounds rounds) {
    char *text = text_of(model, QW_FORMAT_TEXT, rounds);
    qw_model *copy = NULL;
    CHECK_OK(qw_model_from_text(text, strlen(text), &copy, ERR));
    qw_free(text);
    return copy;
}

TEST(a_text_is_written_back_as_it_was_read) {
    qw_model *model = NULL;
    qw_feature_info feature;
    CHECK_OK(qw_model_from_text(TEXT, strlen(TEXT), &model, ERR));
    CHECK_OK(qw_model_feature(model, 0, &feature, ERR));
    CHECK_TEXT(feature.name, "a b");
    CHECK_OK(qw_model_feature(model, 1, &feature, ERR));
    CHECK(feature.is_categorical);
    CHECK_TEXT(feature.levels->values[0], "x=y");
    CHECK_NEAR(plain_output(model->trees[0], (double[]){4, 33}), 5 + 0.5 * 4, 0);
    char *text = text_of(model, QW_FORMAT_TEXT, QW_ALL_ROUNDS);
    CHECK_TEXT(text, TEXT);
    qw_free(text);
    qw_model_free(model);
}

TEST(faults_are_named) {
    static const char *const CASES[][3] = {
        {"tree\n", "bush\n", "begins with the line \"tree\""},
        {"num_class=1\n", "", "num_class is missing"},
        {"num_class=1\n", "num_class=0\n", "num_class holds 0"},
        {"num_class=1\n", "num_class=1\nnum_class=1\n", "num_class is given twice"},
        {"iteration=1", "iteration=2", "num_tree_per_iteration holds 2"},
        {"idx=1", "idx=2000000000", "feature_names has 2 entries"},
        {"binary sigmoid:1", "unheard_of", "unheard_of"},
        {"[-1:2.5]", "[-1;2.5]", "entry 0 of feature_infos"},
        {"\"version\": 1", "\"version\": 3", "upgrade Quickwood"},
        {"\"column\": 1", "\"column\": 2", "\"levels\" is malformed"},
        {"\"end\"", "\"never\"", "\"training\" is malformed"},
        {"[\"a b\", \"c\"]", "[\"a b\"]", "\"names\" is malformed"},
        {"tree_sizes=", "tree_sizes=9 ", "tree_sizes lists 2"},
        {"num_leaves=3", "num_leaves=16000000", "tree 0: leaf_value has too few values"},
        {"num_leaves=3", "num_leaves=-3", "num_leaves holds -3"},
        {"num_cat=1", "num_cat=3", "num_cat holds 3"},
        {"num_cat=1", "num_cat=0", "names no set"},
        {"feature=0 1", "feature=0 2", "uses feature 2"},
        {"feature=0 1", "feature=0 1 1", "split_feature has too many values"},
        {"0.25 0", "0.25 1", "names no set"},
        {"0.25 0", "nan 0", "not a number"},
        {"0.25 0", "0,25 0", "threshold holds \"0,25\""},
        {"type=10 1", "type=12 1", "decision_type holds 12"},
        {"right_child=1 -3", "right_child=1 0", "reached twice"},
        {"right_child=1 -3", "right_child=1 1", "reached twice"},
        {"right_child=1 -3", "right_child=1 -2", "reached twice"},
        {"right_child=1 -3", "right_child=-3 1", "only 1 of its 2 nodes"},
        {"right_child=1 -3", "right_child=2 -3", "does not exist"},
        {"right_child=1 -3", "right_child=1 -4", "does not exist"},
        {"leaf_count=4", "leaf_count=-4", "leaf_count holds -4"},
        {"boundaries=0 2", "boundaries=0 50000000", "cat_threshold has too few values"},
        {"boundaries=0 2", "boundaries=0 -1", "cat_boundaries holds -1"},
        {"features=0 1 0", "features=0 2000000000 2000000000", "leaf_coeff has too few"},
        {"leaf_features= 0", "leaf_features= 7", "uses feature 7"},
        {"end of trees", "", "cut short"},
        {"end of parameters", "", "cut short"},
        {"[[\"x=y\", \"z\"]]", "[[\"x=y\", ", "pandas_categorical: Bad JSON"},
        {"\"z\"]]", "01]]", "pandas_categorical: 01 is not a number"},
        {"\"z\"]]", "[-1.e3]]]", "pandas_categorical: -1.e3 is not a number"},
        {"\"z\"]]", "Inf]]", "pandas_categorical: Inf is not a number"},
    };
    for (size_t i = 0; i < QW_COUNT_OF(CASES); i++) {
        qw_model *model = NULL;
        CHECK_FAILS(load_edited(CASES[i][0], CASES[i][1], &model), QW_ERROR_FORMAT, CASES[i][2]);
        CHECK(!model);
    }
}

TEST(a_text_cut_before_its_last_tree_ends_is_refused) {
    const size_t enough = (size_t)(strstr(TEXT, "end of trees") - TEXT) + strlen("end of trees");
    for (size_t size_bytes = 0; size_bytes < enough; size_bytes++) {
        char *text = NULL;
        qw_model *model = NULL;
        CHECK_OK(QW_DUPLICATE(&text, TEXT, size_bytes, ERR));
        CHECK_FAILS(qw_model_from_text(text, size_bytes, &model, ERR), QW_ERROR_FORMAT,
                    "Bad model");
        qw_free(text);
    }
}

TEST(harmless_edits_are_accepted) {
    static const char *const CASES[][2] = {
        {"tree\n", "\xEF\xBB\xBFtree\r\n"}, {"tree_sizes=", "tree_sizes=99999999"},
        {"tree_sizes=", "something_new="},  {"\"version\": 1", "\"version\": 1, \"new\": []"},
        {"leaf_weight=1 1 2\n", ""},        {"leaf_value=1 2 3", "leaf_value= 1  2 3 "},
    };
    for (size_t i = 0; i < QW_COUNT_OF(CASES); i++) {
        qw_model *model = NULL;
        CHECK_OK(load_edited(CASES[i][0], CASES[i][1], &model));
        CHECK_NEAR(plain_output(model->trees[0], (double[]){1, 5}), 6, 0);
        qw_model_free(model);
    }
}

TEST(names_edited_in_the_file_stand) {
    qw_model *model = NULL;
    CHECK_OK(load_edited("names=a_b c", "names=price c", &model));
    CHECK_OK(qw_model_check_names(model, (const char *[]){"price", "c"}, 2, ERR));
    CHECK_FAILS(qw_model_check_names(model, (const char *[]){"a b", "c"}, 2, ERR),
                QW_ERROR_ARGUMENT, "Expected 'price' at position 0 but found 'a b'");
    qw_model_free(model);
}

TEST(random_forests_survive_their_text) {
    for (int32_t i = 0; i < 12; i++) {
        qw_lcg lcg = {(uint32_t)i};
        qw_model *model =
            forest_random((forest_shape){3, 1 + i % 3, 4, 12, true, i % 2, false}, &lcg);
        qw_model *copy = reloaded(model, QW_ALL_ROUNDS);
        CHECK_INT(copy->n_trees, model->n_trees);
        for (int32_t trial = 0; trial < 2000; trial++) {
            const double row[] = {forest_value(&lcg), forest_value(&lcg), forest_value(&lcg)};
            const double before = plain_output(model->trees[trial % model->n_trees], row);
            const double after = plain_output(copy->trees[trial % model->n_trees], row);
            CHECK(before == after || (isnan(before) && isnan(after)));
        }
        qw_model_free(model);
        qw_model_free(copy);
    }
}

TEST(a_very_deep_tree_is_written_in_every_format) {
    qw_lcg lcg = {1};
    qw_model *model = forest_random((forest_shape){2, 1, 1, 131072, false, false, true}, &lcg);
    qw_model *copy = reloaded(model, QW_ALL_ROUNDS);
    char *json = text_of(copy, QW_FORMAT_JSON, QW_ALL_ROUNDS);
    char *source = text_of(copy, QW_FORMAT_C, QW_ALL_ROUNDS);
    CHECK(strstr(json, "\"leaf_index\":131071,") && strstr(source, ", -131072, "));
    qw_free(json);
    qw_free(source);
    qw_model_free(model);
    qw_model_free(copy);
}

static void check_record(const qw_model *model, const char *name, const double *expected,
                         int64_t count) {
    double *values = NULL;
    int64_t found = 0;
    CHECK_OK(qw_model_record(model, name, &values, &found, ERR));
    CHECK_THAT(found == count, "%s has %d values, not %d", name, (int)found, (int)count);
    if (count) CHECK_BYTES(values, expected, (size_t)count * sizeof *values);
    qw_free(values);
}

TEST(the_record_follows_the_rounds) {
    static const double VALUES[] = {0.1, 1.0 / 3, -INFINITY, 5e-324, 4, 5};
    static const struct {
        qw_rounds rounds;
        int64_t n_start, first_value, n_values, n_end;
    } CASES[] = {
        {{0, 0}, 1, 0, 6, 2}, {{0, 2}, 1, 0, 4, 0}, {{1, 1}, 0, 2, 2, 0}, {{3, 1}, 0, 0, 0, 0}};
    const forest_shape shape = {2, 2, 3, 4, false, false, false};
    qw_lcg lcg = {1};
    qw_model *model = forest_random(shape, &lcg);
    CHECK_OK(qw_model_set_record(model, "start", QW_RECORD_START, VALUES + 4, 2, ERR));
    CHECK_OK(qw_model_set_record(model, "start", QW_RECORD_START, VALUES, 1, ERR));
    CHECK_OK(qw_model_set_record(model, "each", QW_RECORD_ROUNDS, VALUES, 6, ERR));
    CHECK_OK(qw_model_set_record(model, "end", QW_RECORD_END, VALUES, 2, ERR));
    for (size_t i = 0; i < QW_COUNT_OF(CASES); i++) {
        qw_model *part = reloaded(model, CASES[i].rounds);
        check_record(part, "start", VALUES, CASES[i].n_start);
        check_record(part, "each", VALUES + CASES[i].first_value, CASES[i].n_values);
        check_record(part, "end", VALUES, CASES[i].n_end);
        qw_model_free(part);
    }

    qw_model *next = forest_empty(2, 2);
    CHECK_OK(qw_model_merge(next, model, ERR));
    check_record(next, "end", VALUES, 2);
    forest_add_round(next, shape, &lcg);
    check_record(next, "end", NULL, 0);
    CHECK_OK(qw_model_apply(next, &(qw_model_change){.n_removed = 6}, ERR));
    check_record(next, "each", VALUES, 2);
    CHECK_OK(qw_model_merge(next, model, ERR));
    check_record(next, "start", NULL, 0);
    qw_model_free(next);
    qw_model_free(model);
}

static void check_levels(const qw_model *model, const char *wanted) {
    char *json = NULL;
    CHECK_OK(qw_model_levels(model, &json, ERR));
    CHECK_THAT(strcmp(json, wanted) == 0, "%s", json);
    qw_free(json);
}

TEST(a_copy_with_other_levels_keeps_all_else) {
    qw_model *model = NULL;
    qw_model *copy = NULL;
    char *text = NULL;
    size_t size_bytes = 0;
    CHECK_OK(qw_model_from_text(TEXT, sizeof TEXT - 1, &model, ERR));
    CHECK_FAILS(qw_model_with_levels(model, "[1]", &copy, ERR), QW_ERROR_FORMAT, "list of lists");
    CHECK_FAILS(qw_model_with_levels(model, "[\n]", &copy, ERR), QW_ERROR_FORMAT, "one line");
    CHECK_OK(qw_model_with_levels(model, "[[1, 2]]", &copy, ERR));
    check_levels(model, "[[\"x=y\", \"z\"]]");
    qw_model_free(model);
    check_levels(copy, "[[1, 2]]");
    CHECK_OK(qw_model_to_text(copy, QW_FORMAT_TEXT, QW_ALL_ROUNDS, QW_IMPORTANCE_SPLIT, &text,
                              &size_bytes, ERR));
    CHECK(strstr(text, "feature_infos=[-1:2.5] -1:33:0\n"));
    CHECK(strstr(text, "\"names\": [\"a b\", \"c\"], \"training\""));
    qw_free(text);
    qw_model_free(copy);
}

TEST(edits_leave_copies_alone) {
    qw_lcg lcg = {2};
    qw_model *model = forest_random((forest_shape){2, 1, 2, 4, false, false, true}, &lcg);
    qw_model *copy = NULL;
    double before = 0;
    double value = 0;
    CHECK_OK(qw_model_copy(model, (qw_rounds){1, 0}, &copy, ERR));
    CHECK_OK(qw_model_leaf_value(model, 1, 3, &before, ERR));
    CHECK_OK(qw_model_set_leaf_value(model, 1, 3, 42, ERR));
    CHECK_OK(qw_model_leaf_value(copy, 0, 3, &value, ERR));
    CHECK_NEAR(value, before, 0);
    CHECK_FAILS(qw_model_set_leaf_value(model, 2, 0, 1, ERR), QW_ERROR_ARGUMENT, "no tree 2");
    CHECK_FAILS(qw_model_leaf_value(model, 0, 4, &value, ERR), QW_ERROR_ARGUMENT, "no leaf 4");

    CHECK_OK(qw_model_merge(model, copy, ERR));
    CHECK_OK(qw_model_merge(model, model, ERR));
    CHECK_INT(qw_model_n_trees(model), 6);
    CHECK_OK(qw_model_leaf_value(model, 3, 3, &value, ERR));
    CHECK_NEAR(value, before, 0);
    CHECK_OK(qw_model_leaf_value(model, 5, 3, &value, ERR));
    CHECK_NEAR(value, 42, 0);

    qw_model *wider = forest_empty(3, 1);
    qw_model *classes = forest_empty(2, 3);
    CHECK_FAILS(qw_model_merge(model, wider, ERR), QW_ERROR_ARGUMENT, "3 features");
    CHECK_FAILS(qw_model_merge(model, classes, ERR), QW_ERROR_ARGUMENT, "num_class");
    qw_model_free(wider);
    qw_model_free(classes);
    qw_model_free(copy);
    qw_model_free(model);
}
