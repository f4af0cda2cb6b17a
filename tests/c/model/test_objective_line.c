/* A model's objective line, and the predictions that it implies. */
#include "base/memory.h"
#include "check.h"
#include "model/format/formats.h"
#include "params/params.h"

static qw_status parse(const char *text, int32_t n_classes, qw_link *out) {
    return qw_read_objective_line(qw_span_of(text), n_classes, out, ERR);
}

TEST(lines_are_written_and_read_back) {
    static const struct {
        const char *params;
        const char *line;
        double prediction; /* of the first class, for scores of -2, 0, 0 */
    } cases[] = {
        {"objective=mse", "regression", -2},
        {"objective=mae reg_sqrt=true", "regression_l1 sqrt", -4},
        {"objective=gamma", "gamma", 0.1353352832366127},
        {"objective=binary sigmoid=0.123456789", "binary sigmoid:0.123456789", 0.438583320},
        {"objective=softmax num_class=3", "multiclass num_class:3", 0.06337893833303762},
        {"objective=ova num_class=3", "multiclassova num_class:3 sigmoid:1", 0.11920292202211755},
        {"objective=xentropy sigmoid=3", "cross_entropy", 0.11920292202211755},
        {"objective=xentlambda", "cross_entropy_lambda", 0.1269280110429725},
        {"objective=lambdarank sigmoid=3", "lambdarank", -2}};
    for (size_t i = 0; i < QW_COUNT_OF(cases); i++) {
        qw_params *params = NULL;
        CHECK_OK(qw_params_parse(cases[i].params, &params, ERR));
        const qw_link made = qw_link_of(params);
        qw_params_free(params);
        qw_text text = {0};
        qw_write_objective_line(&made, &text);
        CHECK_TEXT(text.data, cases[i].line);
        qw_text_free(&text);

        qw_link read;
        CHECK_OK(parse(cases[i].line, made.n_classes, &read));
        CHECK(read.objective == made.objective && read.transform == made.transform &&
              read.sigmoid == made.sigmoid);
        double scores[] = {-2, 0, 0};
        CHECK(read.n_classes >= 1 && read.n_classes <= 3);
        qw_link_row(&read, scores, 1, scores);
        CHECK_NEAR(scores[0], cases[i].prediction, 1e-7);
    }
}

TEST(large_scores_do_not_overflow) {
    CHECK(qw_softplus(1e300) == 1e300 && qw_softplus(-1e300) == 0);
    CHECK(qw_sigmoid(1e300) == 1 && qw_sigmoid(-1e300) == 0);
}

TEST(bad_lines) {
    qw_link link;
    CHECK_FAILS(parse("hinge", 1, &link), QW_ERROR_FORMAT, "Unknown objective type name: hinge");
    CHECK_FAILS(parse("binary sigmoid:0", 1, &link), QW_ERROR_FORMAT, "sigmoid:0");
    CHECK_FAILS(parse("binary sigmoid:", 1, &link), QW_ERROR_FORMAT, "above 0");
    CHECK_FAILS(parse("multiclass num_class:4", 3, &link), QW_ERROR_FORMAT, "3 trees a round");
    CHECK_FAILS(parse("binary", 2, &link), QW_ERROR_FORMAT, "Number of classes must be 1");
    CHECK_OK(parse(" \r", 2, &link));
    CHECK(link.objective == QW_OBJECTIVE_CUSTOM && link.transform == QW_TRANSFORM_NONE);
}
