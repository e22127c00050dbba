// SPDX-License-Identifier: GPL-2.0-only
/* The quality of recommendations on synthetic data, and the contract of funksvd_rank(). */
#include <kselftest_harness.h>
#include <math.h>
#include <pthread.h>

#include "helpers.h"

static double compute_ndcg(const struct data *data, const struct funksvd_model *model,
			   enum funksvd_order order)
{
	struct funksvd_ranking ranking = { .top = 10, .order = order };
	struct funksvd_ranking_score score;

	MUST_OK(funksvd_evaluate_ranking(model, data->test, &ranking,
					 funksvd_get_relevance_threshold(model), &score));
	return score.ndcg;
}

static void expect_gain(struct __test_metadata *_metadata, const struct data *data,
			double min_ratio)
{
	struct funksvd_options options = get_default_options();
	struct funksvd_model *model = train_model(data, &options);
	double relevance = compute_ndcg(data, model, FUNKSVD_BY_RELEVANCE);
	double rating = compute_ndcg(data, model, FUNKSVD_BY_RATING);
	double popularity = compute_ndcg(data, model, FUNKSVD_BY_POPULARITY);

	EXPECT_TRUE(relevance > min_ratio * fmax(rating, popularity))
	TH_LOG("nDCG is %g by relevance, %g by rating and %g by popularity", relevance, rating,
	       popularity);
}

TEST(beats_baselines_at_any_density)
{
	static const struct funksvd_synthetic specs[] = {
		{ 500, 200, 50000, 16, 0.6, 1 },
		{ 1000, 1200, 100000, 16, 0.6, 2 },
		{ 20000, 2000, 120000, 16, 0.6, 3 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(specs); i++) {
		struct data data = { .spec = specs[i] };

		generate_data(&data);
		expect_gain(_metadata, &data, 1);
	}
}

/* Each user rates mostly the items of one of eight groups, and the values are only noise. */
TEST(learns_who_rates_what)
{
	struct data data = { .train = funksvd_ratings_new(), .test = funksvd_ratings_new() };
	char user[16], item[16];

	srand48(1);
	for (int n = 0; n < 800 * 30; n++) {
		long group = lrand48() % 5 ? n / 30 / 100 : lrand48() % 8;

		snprintf(user, sizeof(user), "%d", n / 30);
		snprintf(item, sizeof(item), "%ld-%d", group, (int)(100 * pow(drand48(), 2)));
		MUST_OK(funksvd_ratings_add(n % 5 ? data.train : data.test, user, item,
					    (double)(1 + lrand48() % 5)));
	}
	MUST_OK(funksvd_ratings_finish(data.train));
	MUST_OK(funksvd_ratings_finish(data.test));
	expect_gain(_metadata, &data, 2.5);
}

static struct funksvd_model *train_small_model(void)
{
	struct funksvd_options options = get_default_options();
	struct data data = { .spec = { 300, 200, 9000, 4, 0.4, 1 } };

	generate_data(&data);
	return train_model(&data, &options);
}

struct listing {
	const struct funksvd_model *model;
	uint32_t top;
	pthread_t thread;
	FILE *file;
	char *text; /* the first five items of each user */
	size_t size;
};

static int print_first_picks(void *arg, const char *user, bool known,
			     const struct funksvd_pick *picks, uint32_t count)
{
	struct listing *listing = arg;

	MUST_OK(!pthread_equal(listing->thread, pthread_self()));
	for (uint32_t i = 0; i < count && i < 5; i++)
		fprintf(listing->file, "%s/%s ", user, picks[i].item);
	return 0;
}

static void *create_listing(void *arg)
{
	struct listing *listing = arg;

	listing->thread = pthread_self();
	listing->file = open_memstream(&listing->text, &listing->size);
	MUST_OK(funksvd_recommend(listing->model, nullptr, 0, listing->top, print_first_picks,
				  listing));
	fclose(listing->file);
	return nullptr;
}

/* A list of every item skips none by its bound, so it is the reference for a short list. */
TEST(concurrent_short_and_full_lists_agree)
{
	struct funksvd_model *model = train_small_model();
	struct listing short_list = { .model = model, .top = 5 };
	struct listing full_list = { .model = model, .top = UINT32_MAX };
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, nullptr, create_listing, &short_list));
	create_listing(&full_list);
	ASSERT_EQ(0, pthread_join(thread, nullptr));
	EXPECT_LT(5 * 300, full_list.size);
	EXPECT_STREQ(full_list.text, short_list.text);
}

static int fail_after_countdown(void *remaining, const char *user, bool known,
				const struct funksvd_pick *picks, uint32_t count)
{
	return --*(int *)remaining ? 0 : ENOSPC;
}

TEST(callback_error_stops_ranking)
{
	struct funksvd_ranking ranking = { .top = 3, .threads = 4 };
	int remaining = 20;

	EXPECT_EQ(ENOSPC, funksvd_rank(train_small_model(), nullptr, 0, &ranking,
				       fail_after_countdown, &remaining));
	EXPECT_EQ(0, remaining);
}

TEST_HARNESS_MAIN
