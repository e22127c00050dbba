// SPDX-License-Identifier: GPL-2.0-only
/* The SGD kernels, training accuracy, predictions and fold-in. */
#include <kselftest_harness.h>
#include <math.h>

#include "helpers.h"
#include "lib/model/kernel.h"
#include "lib/base/ratings.h"

#define EXPECT_NEAR(...) expect_near(_metadata, __LINE__, __VA_ARGS__)

static void expect_near(struct __test_metadata *_metadata, int line, double expected, double actual,
			double tolerance)
{
	EXPECT_TRUE(fabs(expected - actual) <= tolerance)
	TH_LOG("line %d: %g is not within %g of %g", line, actual, tolerance, expected);
}

static const struct funksvd_synthetic medium = { 400, 300, 30000, 4, 0.4, 1 };

TEST(every_kernel_matches_reference_update)
{
	static float p[144] __aligned(CACHE_LINE), q[144] __aligned(CACHE_LINE);
	const struct fsvd_kernel *kernel;

	for (unsigned int rank = 0; (kernel = fsvd_get_kernel(rank)); rank++) {
		for (size_t stride = FSVD_LANES; stride <= ARRAY_SIZE(p); stride += FSVD_LANES) {
			struct fsvd_row_state user = { 0.5f, 0.9f, 0.1f, 0.8f, 0.02f };
			struct fsvd_row_state item = { -0.25f, 0.7f, 0.2f, 0.6f, 0.03f };
			struct fsvd_span span = { { p, q },
						  { &user, &item },
						  stride,
						  { { 2, 3 }, 1 } };
			double error = 4 - (2 * 0.5 - 3 * 0.25 - 0.5 * 0.25), loss;

			for (size_t k = 0; k < stride; k++) {
				p[k] = (float)sin(k);
				q[k] = (float)cos(3.0 * k);
				error -= p[k] * q[k];
			}
			loss = kernel->update(&span, &(struct fsvd_entry){ .z = 4 }, 1);
			EXPECT_NEAR(error * error, loss, 1e-3);
			EXPECT_NEAR(0.9 * 0.5 + 0.1 * error * (2 - 0.25), user.bias, 1e-5);
			EXPECT_NEAR(0.7 * -0.25 + 0.2 * error * (3 + 0.5), item.bias, 1e-5);
			for (size_t k = 0; k < stride; k++) {
				EXPECT_NEAR(0.8 * sin(k) + 0.02 * error * cos(3.0 * k), p[k], 1e-5);
				EXPECT_NEAR(0.6 * cos(3.0 * k) + 0.03 * error * sin(k), q[k], 1e-5);
			}
		}
	}
}

TEST(every_kernel_scores_a_tile)
{
	static float tile[32][FSVD_LANES] __aligned(CACHE_LINE), vectors[11][32];
	static float out[12][FSVD_LANES] __aligned(CACHE_LINE);
	const struct fsvd_kernel *kernel;

	for (int k = 0; k < 32; k++) {
		for (int lane = 0; lane < FSVD_LANES; lane++)
			tile[k][lane] = (float)(k * lane);
		for (int i = 0; i < 11; i++)
			vectors[i][k] = (float)(i + 1);
	}
	for (unsigned int rank = 0; (kernel = fsvd_get_kernel(rank)); rank++) {
		memset(out, 0xff, sizeof(out));
		kernel->dot_tile(*tile, *vectors, 32, 11, *out);
		EXPECT_TRUE(isnan(out[11][0]));
		for (int i = 0; i < 11; i++)
			for (int lane = 0; lane < FSVD_LANES; lane++)
				EXPECT_NEAR(496.0 * lane * (i + 1), out[i][lane], 0);
	}
}

FIXTURE(method)
{
	struct funksvd_options options;
};

FIXTURE_VARIANT(method)
{
	enum funksvd_method method;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(method, bias) { FUNKSVD_BIAS };
FIXTURE_VARIANT_ADD(method, funk) { FUNKSVD_FUNK };
/* clang-format on */

FIXTURE_SETUP(method)
{
	self->options = get_default_options();
	self->options.method = variant->method;
}

FIXTURE_TEARDOWN(method)
{
}

/* Return the test RMSE divided by the RMSE of predicting the mean. */
static double compute_relative_rmse(struct funksvd_synthetic spec, double (*transform)(double),
				    const struct funksvd_options *options)
{
	struct data data = { .spec = spec, .transform = transform };

	generate_data(&data);
	return compute_test_rmse(&data, train_model(&data, options)) /
	       funksvd_ratings_summary(data.test)->deviation;
}

static double scale_up(double stars)
{
	return 400 + 100 * stars;
}

static double scale_down(double stars)
{
	return stars * 1e-20;
}

static double negate(double stars)
{
	return -stars;
}

static double centre(double stars)
{
	return 5 * (stars - 3.3);
}

static double add_large_offset(double stars)
{
	return 1e5 + stars;
}

static double binarize(double stars)
{
	return stars >= 4;
}

static double to_heavy_tail(double stars)
{
	return exp(exp(stars / 2) * (0.8 + 0.4 * drand48()));
}

static double to_constant(double stars)
{
	return 7;
}

TEST_F(method, defaults_suit_any_scale)
{
	double (*const scales[])(double) = { scale_up, scale_down, negate, centre,
					     add_large_offset };
	double baseline = compute_relative_rmse(medium, nullptr, &self->options);

	EXPECT_NEAR(0.6, baseline, 0.05);
	for (size_t i = 0; i < ARRAY_SIZE(scales); i++)
		EXPECT_NEAR(baseline, compute_relative_rmse(medium, scales[i], &self->options),
			    0.03);
	EXPECT_NEAR(0.75, compute_relative_rmse(medium, binarize, &self->options), 0.1);
	EXPECT_NEAR(0.9, compute_relative_rmse(medium, to_heavy_tail, &self->options), 0.12);
}

TEST_F(method, defaults_suit_any_density)
{
	/* Rounding to half stars leaves an error of 0.14, about a fifth of the deviation. */
	const struct funksvd_synthetic full = { 200, 200, 40000, 4, 0, 1 };
	const struct funksvd_synthetic sparse = { 8000, 5000, 30000, 4, 0.6, 1 };
	const struct funksvd_synthetic few_users = { 10, 500, 4000, 2, 0.3, 1 };
	const struct funksvd_synthetic many_users = { 600000, 50, 900000, 0, 0.3, 1 };

	EXPECT_NEAR(0.2, compute_relative_rmse(full, nullptr, &self->options), 0.05);
	EXPECT_NEAR(0.9, compute_relative_rmse(sparse, nullptr, &self->options), 0.08);
	EXPECT_NEAR(0.65, compute_relative_rmse(few_users, nullptr, &self->options), 0.15);
	self->options.factors = 2;
	EXPECT_NEAR(0.7, compute_relative_rmse(many_users, nullptr, &self->options), 0.15);
}

TEST_F(method, degenerate_ratings)
{
	struct data same = { .spec = medium, .transform = to_constant },
		    single = { .train = funksvd_ratings_new() };

	generate_data(&same);
	EXPECT_NEAR(0, compute_test_rmse(&same, train_model(&same, &self->options)), 0);

	MUST_OK(funksvd_ratings_add(single.train, "a", "b", 0));
	EXPECT_EQ(ERANGE, funksvd_ratings_add(single.train, "a", "c", NAN));
	MUST_OK(funksvd_ratings_finish(single.train));
	self->options.factors = 1;
	EXPECT_NEAR(0, funksvd_predict(train_model(&single, &self->options), "a", "b").rating, 0);
}

TEST_F(method, divergence_is_an_error)
{
	struct data data = { .spec = medium };
	struct funksvd_model *model;

	generate_data(&data);
	self->options.rate = 5;
	self->options.reg = 0;
	EXPECT_EQ(ERANGE, funksvd_train(data.train, &self->options, &model, nullptr));
}

TEST_F(method, model_does_not_depend_on_thread_count)
{
	struct data data = { .spec = medium };
	struct funksvd_model *first;

	generate_data(&data);
	first = train_model(&data, &self->options);
	for (self->options.workers = 1; self->options.workers < 30; self->options.workers *= 3)
		EXPECT_TRUE(are_models_equal(first, train_model(&data, &self->options)));
	self->options.seed++;
	EXPECT_FALSE(are_models_equal(first, train_model(&data, &self->options)));
}

TEST_F(method, accuracy_does_not_depend_on_lock)
{
	struct funksvd_options *options = &self->options;
	double expected = compute_relative_rmse(medium, nullptr, options);

	options->workers = 4;
	for (options->lock = FUNKSVD_LOCK_PTHREAD; options->lock <= FUNKSVD_LOCK_NONE;
	     options->lock++)
		for (options->granularity = 0; options->granularity <= FUNKSVD_GLOBAL;
		     options->granularity++)
			EXPECT_NEAR(expected, compute_relative_rmse(medium, nullptr, options),
				    0.02);
}

/* Compute a prediction from the exported rows, by the method's documented formula. */
static double evaluate_formula(const struct funksvd_model *model, uint32_t user, uint32_t item)
{
	struct funksvd_shape shape = funksvd_model_shape(model);
	double p[FUNKSVD_MAX_FACTORS], q[FUNKSVD_MAX_FACTORS];
	double biases = funksvd_model_row(model, FUNKSVD_USERS, user, p) +
			funksvd_model_row(model, FUNKSVD_ITEMS, item, q);
	double sum = shape.method == FUNKSVD_BIAS ? shape.mean + biases : 0;

	for (uint32_t k = 0; k < shape.factors; k++)
		sum += p[k] * q[k];
	return sum;
}

TEST_F(method, predictions_follow_the_formula)
{
	struct data data = { .spec = medium, .transform = negate };
	struct funksvd_prediction unknown;
	struct funksvd_model *model;

	generate_data(&data);
	model = train_model(&data, &self->options);
	for (uint32_t n = 0; n < 300; n++) {
		struct funksvd_prediction p =
			funksvd_predict(model, funksvd_model_id(model, FUNKSVD_USERS, n),
					funksvd_model_id(model, FUNKSVD_ITEMS, n));

		EXPECT_NEAR(fmax(-5, fmin(-1, evaluate_formula(model, n, n))), p.rating, 1e-5);
		EXPECT_TRUE(p.known_user && p.known_item);
	}
	unknown = funksvd_predict(model, "nobody", "nothing");
	EXPECT_NEAR(funksvd_ratings_summary(data.train)->mean, unknown.rating, 0);
	EXPECT_FALSE(unknown.known_user || unknown.known_item);
}

struct ranking {
	struct __test_metadata *metadata;
	const struct funksvd_model *model;
	const struct funksvd_ratings *ratings;
	uint32_t top, user;
};

static int compare_descending(const void *a, const void *b)
{
	return (*(const double *)a < *(const double *)b) -
	       (*(const double *)a > *(const double *)b);
}

static int check_picks(void *arg, const char *user, bool known, const struct funksvd_pick *picks,
		       uint32_t count)
{
	struct ranking *r = arg;
	struct __test_metadata *_metadata = r->metadata;
	uint32_t items = r->ratings->summary.items, unrated = items;
	double scores[300];

	for (uint32_t i = 0; i < items; i++)
		scores[i] = evaluate_formula(r->model, r->user, i);
	for (uint32_t n = r->ratings->first[r->user]; n < r->ratings->first[r->user + 1];
	     n++, unrated--)
		scores[r->ratings->item[n]] = -INFINITY;
	for (uint32_t n = 0; n < count; n++)
		EXPECT_NEAR(scores[fsvd_ids_find(&r->ratings->ids[FUNKSVD_ITEMS], picks[n].item)],
			    picks[n].score, 1e-5);
	qsort(scores, items, sizeof(*scores), compare_descending);
	for (uint32_t n = 0; n < count; n++)
		EXPECT_NEAR(scores[n], picks[n].score, 1e-5);
	EXPECT_EQ(unrated < r->top ? unrated : r->top, count);
	EXPECT_STREQ(funksvd_ratings_user(r->ratings, r->user), user);
	r->user++;
	return 0;
}

TEST_F(method, rating_order_lists_highest_unrated_items)
{
	struct data data = { .spec = { 101, 300, 9000, 4, 0.4, 1 } };
	struct funksvd_ranking by_rating = { .order = FUNKSVD_BY_RATING };
	struct ranking ranking = { .metadata = _metadata };

	generate_data(&data);
	ranking.model = train_model(&data, &self->options);
	ranking.ratings = data.train;
	for (ranking.top = 1; ranking.top <= 1000; ranking.top *= 10) {
		ranking.user = 0;
		by_rating.top = ranking.top;
		EXPECT_EQ(0, funksvd_rank(ranking.model, nullptr, 0, &by_rating, check_picks,
					  &ranking));
		EXPECT_EQ(101, ranking.user);
	}
}

/* Return a copy of @ratings in which each user has a new id. */
static struct funksvd_ratings *duplicate_users(const struct funksvd_ratings *ratings)
{
	struct funksvd_ratings *duplicates = funksvd_ratings_new();
	char name[32];

	for (uint32_t u = 0; u < ratings->summary.users; u++) {
		snprintf(name, sizeof(name), "duplicate of %s", funksvd_ratings_user(ratings, u));
		for (uint32_t n = ratings->first[u]; n < ratings->first[u + 1]; n++)
			MUST_OK(funksvd_ratings_add(duplicates, name,
						    fsvd_ids_get_text(&ratings->ids[FUNKSVD_ITEMS],
								      ratings->item[n]),
						    ratings->value[n]));
	}
	MUST_OK(funksvd_ratings_finish(duplicates));
	return duplicates;
}

TEST_F(method, folded_users_match_trained_accuracy)
{
	struct data data = { .spec = medium }, duplicates = { 0 };
	struct funksvd_folded folded;
	struct funksvd_model *model;
	double trained;

	generate_data(&data);
	duplicates.test = duplicate_users(data.test);
	model = train_model(&data, &self->options);
	trained = compute_test_rmse(&data, model);

	ASSERT_EQ(0, funksvd_fold_in(model, duplicate_users(data.train), &folded));
	EXPECT_TRUE(folded.added == medium.users && !folded.replaced && !folded.ignored);
	EXPECT_NEAR(trained, compute_test_rmse(&data, model), 0);
	EXPECT_NEAR(trained, compute_test_rmse(&duplicates, model), 0.01);

	ASSERT_EQ(0, funksvd_fold_in(model, data.train, &folded));
	EXPECT_TRUE(!folded.added && folded.replaced == medium.users);
	EXPECT_NEAR(compute_test_rmse(&duplicates, model), compute_test_rmse(&data, model), 1e-6);
}

/* Return the ratings of @ratings whose position modulo 4 is in the bit mask @residues. */
static struct funksvd_ratings *select_ratings(const struct funksvd_ratings *ratings,
					      unsigned int residues)
{
	struct funksvd_ratings *selected = funksvd_ratings_new();

	for (uint32_t u = 0; u < ratings->summary.users; u++)
		for (uint32_t n = ratings->first[u]; n < ratings->first[u + 1]; n++)
			if (residues & 1 << n % 4)
				MUST_OK(funksvd_ratings_add(
					selected, funksvd_ratings_user(ratings, u),
					fsvd_ids_get_text(&ratings->ids[FUNKSVD_ITEMS],
							  ratings->item[n]),
					ratings->value[n]));
	MUST_OK(funksvd_ratings_finish(selected));
	return selected;
}

TEST_F(method, fold_in_keeps_earlier_ratings)
{
	struct data data = { .spec = medium }, duplicates = {};
	struct funksvd_model *at_once, *in_steps;
	struct funksvd_folded folded;
	double partial_rmse;

	generate_data(&data);
	duplicates.train = duplicate_users(data.train);
	duplicates.test = duplicate_users(data.test);
	at_once = train_model(&data, &self->options);
	in_steps = train_model(&data, &self->options);

	MUST_OK(funksvd_fold_in(at_once, duplicates.train, &folded));
	MUST_OK(funksvd_fold_in(in_steps, select_ratings(duplicates.train, 0b0111), &folded));
	partial_rmse = compute_test_rmse(&duplicates, in_steps);
	MUST_OK(funksvd_fold_in(in_steps, select_ratings(duplicates.train, 0b1000), &folded));
	EXPECT_TRUE(compute_test_rmse(&duplicates, in_steps) < partial_rmse);
	EXPECT_NEAR(compute_test_rmse(&duplicates, at_once),
		    compute_test_rmse(&duplicates, in_steps), 0.005);

	/* Folding in the same ratings again must not count them many times. */
	for (int i = 0; i < 5; i++)
		MUST_OK(funksvd_fold_in(in_steps, select_ratings(duplicates.train, 0b1000),
					&folded));
	EXPECT_NEAR(compute_test_rmse(&duplicates, at_once),
		    compute_test_rmse(&duplicates, in_steps), 0.02);
}

TEST_HARNESS_MAIN
