// SPDX-License-Identifier: MIT
/* Evaluation on test ratings: the error of predictions, and the quality of recommendations. */
#include <math.h>

#include "../base/ratings.h"
#include "model.h"

/* Ranking costs users * items, so users are sampled beyond this many pairs. */
#define MAX_RANKED_PAIRS 250000000U
#define MIN_RANKED_USERS 1000U

struct evaluation {
	const struct funksvd_model *model;
	const struct funksvd_ratings *ratings;
	float threshold;
	uint32_t top;
	uint32_t *model_items;	 /* for each test item, its index in the model or FSVD_NO_ID */
	uint32_t *relevant_user; /* for each model item, 1 + the test user it is relevant to */
	struct funksvd_ranking_score *score;
};

int funksvd_evaluate(const struct funksvd_model *model, const struct funksvd_ratings *ratings,
		     struct funksvd_score *score)
{
	double squares = 0, absolutes = 0;

	if (fsvd_ratings_check_finished(ratings))
		return EINVAL;
	*score = (struct funksvd_score){ .ratings = ratings->summary.ratings };
	for (uint32_t u = 0; u < ratings->summary.users; u++) {
		uint32_t user = fsvd_ids_translate(model->ids, ratings->ids, FUNKSVD_USERS, u);

		for (uint32_t n = ratings->first[u]; n < ratings->first[u + 1]; n++) {
			uint32_t item = fsvd_ids_translate(model->ids, ratings->ids, FUNKSVD_ITEMS,
							   ratings->item[n]);
			double error = ratings->value[n] - fsvd_predict_rating(model, user, item);

			squares += error * error;
			absolutes += fabs(error);
			score->unknown_users += user == FSVD_NO_ID;
			score->unknown_items += item == FSVD_NO_ID;
		}
	}
	score->rmse = sqrt(squares / score->ratings);
	score->mae = absolutes / score->ratings;
	return 0;
}

double funksvd_get_relevance_threshold(const struct funksvd_model *model)
{
	const struct fsvd_params *params = &model->params;

	/* The second bound applies to heavy-tailed values, such as play counts. */
	return fmin(params->min + 0.75 * (params->max - params->min), params->mean + params->scale);
}

/* Mark the items that are relevant to @test_user, and return their number. */
static uint32_t mark_relevant_items(struct evaluation *evaluation, uint32_t test_user)
{
	const struct funksvd_ratings *ratings = evaluation->ratings;
	const struct funksvd_model *model = evaluation->model;
	uint32_t user = fsvd_ids_translate(model->ids, ratings->ids, FUNKSVD_USERS, test_user);
	uint32_t *marks = evaluation->relevant_user, count = 0;

	if (user == FSVD_NO_ID)
		return 0;
	for (uint32_t n = ratings->first[test_user]; n < ratings->first[test_user + 1]; n++) {
		uint32_t item = evaluation->model_items[ratings->item[n]];

		if (item != FSVD_NO_ID && ratings->value[n] >= evaluation->threshold) {
			marks[item] = test_user + 1;
			count++;
		}
	}
	/* An item that the user rated in training is never recommended. */
	for (uint32_t n = model->first[user]; n < model->first[user + 1]; n++) {
		count -= marks[model->rated[n]] == test_user + 1;
		marks[model->rated[n]] = 0;
	}
	return count;
}

static int score_picks(void *arg, const char *user, bool known, const struct funksvd_pick *picks,
		       uint32_t count)
{
	struct evaluation *evaluation = arg;
	uint32_t test_user = fsvd_ids_find(&evaluation->ratings->ids[FUNKSVD_USERS], user);
	uint32_t relevant_count = mark_relevant_items(evaluation, test_user);
	double gain = 0, ideal_gain = 0, hit_count = 0;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t item = fsvd_ids_find(&evaluation->model->ids[FUNKSVD_ITEMS],
					      picks[i].item);

		if (evaluation->relevant_user[item] == test_user + 1) {
			gain += 1 / log2(i + 2);
			hit_count++;
		}
	}
	for (uint32_t i = 0; i < MIN(relevant_count, evaluation->top); i++)
		ideal_gain += 1 / log2(i + 2);
	evaluation->score->ndcg += gain / ideal_gain / evaluation->score->users;
	evaluation->score->precision += hit_count / evaluation->top / evaluation->score->users;
	evaluation->score->recall += hit_count / relevant_count / evaluation->score->users;
	return 0;
}

/* Fill @users with the eligible users, or with an evenly spaced sample of them. */
static void select_users(struct evaluation *evaluation, const char **users)
{
	const struct funksvd_ratings *ratings = evaluation->ratings;
	uint32_t item_count = evaluation->model->ids[FUNKSVD_ITEMS].count;
	struct funksvd_ranking_score *score = evaluation->score;

	for (uint32_t u = 0; u < ratings->summary.users; u++)
		if (mark_relevant_items(evaluation, u))
			users[score->eligible_users++] = funksvd_ratings_user(ratings, u);
	score->users = MIN(score->eligible_users,
			   MAX(MIN_RANKED_USERS, MAX_RANKED_PAIRS / item_count));
	for (uint32_t i = 0; i < score->users; i++)
		users[i] = users[(uint64_t)i * score->eligible_users / score->users];
}

int funksvd_evaluate_ranking(const struct funksvd_model *model,
			     const struct funksvd_ratings *ratings,
			     const struct funksvd_ranking *ranking, double threshold,
			     struct funksvd_ranking_score *score)
{
	struct evaluation evaluation = {
		.model = model,
		.ratings = ratings,
		.threshold = (float)threshold,
		.top = ranking->top,
		.score = score,
	};
	int err = fsvd_ratings_check_finished(ratings);
	const char **users;

	if (err)
		return err;
	*score = (struct funksvd_ranking_score){};
	users = calloc(ratings->summary.users, sizeof(*users));
	evaluation.model_items = calloc(ratings->summary.items, sizeof(uint32_t));
	evaluation.relevant_user = calloc(model->ids[FUNKSVD_ITEMS].count, sizeof(uint32_t));
	if (users && evaluation.model_items && evaluation.relevant_user) {
		for (uint32_t i = 0; i < ratings->summary.items; i++)
			evaluation.model_items[i] = fsvd_ids_translate(model->ids, ratings->ids,
								       FUNKSVD_ITEMS, i);
		select_users(&evaluation, users);
		err = funksvd_rank(model, users, score->users, ranking, score_picks, &evaluation);
	} else {
		err = fsvd_fail_no_memory();
	}
	free(users);
	free(evaluation.model_items);
	free(evaluation.relevant_user);
	return err;
}
