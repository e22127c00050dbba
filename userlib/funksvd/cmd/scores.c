// SPDX-License-Identifier: MIT
/* The test results that train and eval report. */
#include <math.h>

#include "cmd.h"

struct scores compute_scores(const struct funksvd_model *model, const struct funksvd_ratings *test)
{
	struct funksvd_ranking ranking = {
		.top = args.top,
		.order = args.order,
		.threads = args.options.workers,
	};
	struct scores scores = {
		.threshold = isnan(args.relevant) ? funksvd_get_relevance_threshold(model) :
						    args.relevant,
	};

	exit_on_error(funksvd_evaluate(model, test, &scores.error));
	if (!args.top)
		return scores;
	exit_on_error(
		funksvd_evaluate_ranking(model, test, &ranking, scores.threshold, &scores.ranking));
	ranking.order = FUNKSVD_BY_POPULARITY;
	exit_on_error(funksvd_evaluate_ranking(model, test, &ranking, scores.threshold,
					       &scores.baseline));
	return scores;
}

static void print_ranking_score(const char *label, const struct funksvd_ranking_score *score)
{
	printf("  %-15s nDCG %.4f, precision %.4f, recall %.4f\n", label, score->ndcg,
	       score->precision, score->recall);
}

void print_scores(const struct scores *scores)
{
	const struct funksvd_score *error = &scores->error;
	char label[32];

	printf("RMSE %.5g, MAE %.5g on %u test ratings (%u of unknown users, %u of unknown items)\n",
	       error->rmse, error->mae, error->ratings, error->unknown_users, error->unknown_items);
	if (!args.top)
		return;
	if (!scores->ranking.users) {
		printf("top %u not evaluated: no known user has a new test rating of at least %g for a known item\n",
		       args.top, scores->threshold);
		return;
	}
	printf("top %u for %u", args.top, scores->ranking.users);
	if (scores->ranking.users < scores->ranking.eligible_users)
		printf(" of the %u", scores->ranking.eligible_users);
	printf(" users with a test rating of at least %g:\n", scores->threshold);
	snprintf(label, sizeof(label), "by %s:", order_names[args.order]);
	print_ranking_score(label, &scores->ranking);
	print_ranking_score("most popular:", &scores->baseline);
}

static void add_ranking_score(json_t *object, const struct funksvd_ranking_score *score)
{
	set_member(object, "ndcg", score->users ? json_real(score->ndcg) : json_null());
	set_member(object, "precision", score->users ? json_real(score->precision) : json_null());
	set_member(object, "recall", score->users ? json_real(score->recall) : json_null());
}

json_t *scores_to_json(const struct scores *scores)
{
	json_t *object = json_pack("{sf sf}", "rmse", scores->error.rmse, "mae", scores->error.mae);
	json_t *baseline;

	set_count(object, "test_ratings", scores->error.ratings);
	set_count(object, "unknown_users", scores->error.unknown_users);
	set_count(object, "unknown_items", scores->error.unknown_items);
	if (!args.top)
		return object;

	set_count(object, "top", args.top);
	set_member(object, "rank_by", json_string(order_names[args.order]));
	set_member(object, "relevant", json_real(scores->threshold));
	set_count(object, "eligible_users", scores->ranking.eligible_users);
	set_count(object, "ranked_users", scores->ranking.users);
	add_ranking_score(object, &scores->ranking);
	baseline = json_object();
	add_ranking_score(baseline, &scores->baseline);
	set_member(object, "most_popular", baseline);
	return object;
}
