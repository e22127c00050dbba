/* SPDX-License-Identifier: MIT */
/*
 * Matrix factorisation for recommender systems: read ratings, train, predict and recommend.
 *
 * A function that returns int returns 0 or a positive errno value, and funksvd_error() then
 * describes the failure. Ids are UTF-8 strings. Threads may share any object that a function takes
 * as const. Callbacks run on the calling thread.
 */
#ifndef FUNKSVD_H
#define FUNKSVD_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FUNKSVD_MAX_IDS		  (1U << 28) /* the limit for users, and for items */
#define FUNKSVD_MAX_RATINGS	  4000000000U
#define FUNKSVD_MAX_MAGNITUDE	  1e30
#define FUNKSVD_MAX_ROW_BYTES	  (16U << 20)
#define FUNKSVD_MAX_ENCODED_BYTES (1ULL << 32) /* of a file that is not UTF-8 */
#define FUNKSVD_MAX_FACTORS	  4096U
#define FUNKSVD_MAX_WORKERS	  1024U

/* Return the message for the calling thread's last failure. */
const char *funksvd_error(void);

/* Copy @text to @buf for a terminal. Control characters become \xNN, and "..." marks truncation. */
const char *funksvd_escape(char *buf, size_t size, const char *text);

/* Reading */

struct funksvd_format {
	const char *columns;  /* "USER,ITEM,RATING[,TIME]", as names or as numbers from 1 */
	const char *encoding; /* an iconv name, or NULL for UTF-8 */
	char decimal;	      /* '.' or ','; 0 accepts either where it is unambiguous */
	bool pairs;	      /* no rating column is required, and every rating is 0 */
};

/* A nonzero result stops the scan, which returns that result. */
typedef int funksvd_row_fn(void *arg, const char *user, const char *item, double rating);

/* Pass each row of @path ("-" is standard input) to @fn. @format may be NULL. */
int funksvd_scan(const char *path, const struct funksvd_format *format, funksvd_row_fn *fn,
		 void *arg);

struct funksvd_ratings;

struct funksvd_summary {
	uint32_t users, items, ratings;
	uint32_t repeats; /* ratings that a newer rating of the same pair replaced */
	double min, max, mean, deviation;
};

/* Collect ratings with funksvd_ratings_add(), and call funksvd_ratings_finish() before use. */
struct funksvd_ratings *funksvd_ratings_new(void);
int funksvd_ratings_add(struct funksvd_ratings *ratings, const char *user, const char *item,
			double rating);
int funksvd_ratings_finish(struct funksvd_ratings *ratings);
void funksvd_ratings_free(struct funksvd_ratings *ratings);
const struct funksvd_summary *funksvd_ratings_summary(const struct funksvd_ratings *ratings);
const char *funksvd_ratings_user(const struct funksvd_ratings *ratings, uint32_t index);

/* Read a file into finished ratings. Of a repeated pair, the newest rating is kept. */
int funksvd_read(const char *path, const struct funksvd_format *format,
		 struct funksvd_ratings **ratings);

/* Like funksvd_read(), but put a random @fraction of the pairs in @holdout. */
int funksvd_read_split(const char *path, const struct funksvd_format *format, double fraction,
		       uint64_t seed, struct funksvd_ratings **ratings,
		       struct funksvd_ratings **holdout);

enum funksvd_header {
	FUNKSVD_HEADER_AUTO, /* fail if the first row could be either a header or a rating */
	FUNKSVD_HEADER_YES,
	FUNKSVD_HEADER_NO,
};

/* The columns that were selected, in the order user, item, rating, time. */
struct funksvd_columns {
	size_t number[4];    /* from 1; 0 if no single column has that role */
	const char *name[4]; /* from the header, or "" */
};

/* A file and all the options for reading it. Zero is the default for every member but @path. */
struct funksvd_input {
	const char *path;
	struct funksvd_format format;
	enum funksvd_header header;
	bool verbatim_ids; /* "1.0" is not the id "1", and "NA" is not a missing id */

	/*
	 * If @wide is not NULL, the file has a row per user and a column per item. A cell that is
	 * empty or equal to @wide is unrated.
	 */
	const char *wide;

	/* Unless it is NULL, @on_columns is called with @arg before the first row is read. */
	void (*on_columns)(void *arg, const struct funksvd_columns *columns);
	void *arg;
};

/* These are funksvd_scan() and funksvd_read_split() with all options. @holdout may be NULL. */
int funksvd_scan_input(const struct funksvd_input *input, funksvd_row_fn *fn, void *arg);
int funksvd_read_input(const struct funksvd_input *input, double fraction, uint64_t seed,
		       struct funksvd_ratings **ratings, struct funksvd_ratings **holdout);

/* Pass @fn each id of a file that has one per line. Only @input's path and encoding apply. */
int funksvd_scan_ids(const struct funksvd_input *input, int (*fn)(void *arg, const char *id),
		     void *arg);

struct funksvd_synthetic {
	uint32_t users, items, ratings;
	uint32_t rank; /* the factor count of the generating model */
	double noise;  /* the standard deviation of the noise, in stars */
	uint64_t seed;
};

/* Pass @fn synthetic ratings from 1 to 5 of distinct pairs, with skewed item popularity. */
int funksvd_generate(const struct funksvd_synthetic *spec, funksvd_row_fn *fn, void *arg);

/* Training */

enum funksvd_method {
	FUNKSVD_BIAS, /* r = mean + b_u + b_i + p.q */
	FUNKSVD_FUNK, /* r = p.q */
};

enum funksvd_lock {
	FUNKSVD_LOCK_AUTO, /* aqs if the module is usable, otherwise pthread */
	FUNKSVD_LOCK_AQS,
	FUNKSVD_LOCK_PTHREAD,
	FUNKSVD_LOCK_NONE, /* updates are not synchronized */
};

enum funksvd_granularity {
	FUNKSVD_BLOCK,	/* a worker owns a block's users and items while it updates the block */
	FUNKSVD_ROW,	/* each update locks its user and its item */
	FUNKSVD_GLOBAL, /* each update takes one global lock */
};

struct funksvd_progress {
	uint32_t epochs;
	uint64_t updates;
	double seconds;		/* the duration of those epochs */
	double train_rmse;	/* of the last epoch */
	double validation_rmse; /* as last measured; negative without a validation set */
	double rate;		/* the last epoch's step size, as a fraction of the full step */
	uint32_t restarts;	/* with a smaller step size, after divergence */
	uint32_t deaths;	/* worker processes that were killed and replaced */
	struct {
		uint64_t acquired, contended;
		uint64_t recovered;	   /* locks acquired from a dead holder */
		uint64_t blocks_recovered; /* blocks that a dead worker had started */
		double wait_seconds;	   /* summed over the workers */
	} locks;
};

#define FUNKSVD_AUTO (-1.0)

struct funksvd_options {
	enum funksvd_method method;
	uint32_t factors;
	uint32_t epochs;   /* 0 stops when the validation error stops improving */
	double rate, reg;  /* the SGD step size and L2 weight, or FUNKSVD_AUTO */
	double validation; /* a fraction of the ratings, or FUNKSVD_AUTO */
	uint64_t seed;

	uint32_t workers;
	bool processes; /* workers are child processes, replaced when killed; requires aqs */
	uint32_t kills; /* kill one worker process during an update in each of this many epochs */
	enum funksvd_lock lock;
	enum funksvd_granularity granularity;

	const volatile sig_atomic_t *cancel; /* when it becomes nonzero, training returns EINTR */
	void (*on_epoch)(void *arg, const struct funksvd_progress *progress);
	void *arg;
};

struct funksvd_model;

/* Set @options to the defaults. */
void funksvd_options_init(struct funksvd_options *options);

/* Validate @options and resolve FUNKSVD_LOCK_AUTO, as funksvd_train() does. */
int funksvd_options_check(struct funksvd_options *options);

/* Train a model. @progress, unless it is NULL, receives the final statistics. */
int funksvd_train(const struct funksvd_ratings *ratings, const struct funksvd_options *options,
		  struct funksvd_model **model, struct funksvd_progress *progress);

/* Return the name of the vector instruction set that is used on this CPU. */
const char *funksvd_simd(void);

/* Models */

/* funksvd_save() replaces @path atomically. funksvd_save_check() tests whether it could. */
int funksvd_save(const struct funksvd_model *model, const char *path);
int funksvd_save_check(const char *path);
int funksvd_load(const char *path, struct funksvd_model **model);
void funksvd_model_free(struct funksvd_model *model);

enum funksvd_side {
	FUNKSVD_USERS,
	FUNKSVD_ITEMS
};

struct funksvd_shape {
	enum funksvd_method method;
	uint32_t factors;
	uint32_t count[2]; /* indexed by enum funksvd_side */
	double mean;	   /* the mean in the method's formula: 0 for FUNKSVD_FUNK */
};

struct funksvd_shape funksvd_model_shape(const struct funksvd_model *model);
const char *funksvd_model_id(const struct funksvd_model *model, enum funksvd_side side,
			     uint32_t index);

/* Store the factors of one user or item, in the ratings' units, and return its bias. */
double funksvd_model_row(const struct funksvd_model *model, enum funksvd_side side, uint32_t index,
			 double *factors);

struct funksvd_prediction {
	double rating;		     /* finite, and clipped to the training range */
	bool known_user, known_item; /* an unknown one is treated as average */
};

struct funksvd_prediction funksvd_predict(const struct funksvd_model *model, const char *user,
					  const char *item);

struct funksvd_score {
	double rmse, mae;
	uint32_t ratings;
	uint32_t unknown_users, unknown_items; /* the ratings that had one */
};

int funksvd_evaluate(const struct funksvd_model *model, const struct funksvd_ratings *ratings,
		     struct funksvd_score *score);

/* Recommendations */

struct funksvd_pick {
	const char *item;
	double score; /* the predicted rating, not clipped */
};

/* @known tells whether the model has @user. A nonzero result stops the call, which returns it. */
typedef int funksvd_picks_fn(void *arg, const char *user, bool known,
			     const struct funksvd_pick *picks, uint32_t count);

enum funksvd_order {
	FUNKSVD_BY_RELEVANCE,  /* the predicted rating and the probability of rating the item */
	FUNKSVD_BY_RATING,     /* the predicted rating alone */
	FUNKSVD_BY_POPULARITY, /* the item's rating count alone */
};

/* Zero is the default for every member but @top. Unknown ids in the two lists are ignored. */
struct funksvd_ranking {
	uint32_t top; /* the maximum number of items per user */
	enum funksvd_order order;
	uint32_t threads;	       /* 0 uses one per CPU */
	const char *const *candidates; /* the items to rank, or NULL for all */
	size_t candidate_count;
	const char *const *excluded; /* items to omit */
	size_t excluded_count;
};

/*
 * For each of the @count @users in order, pass @fn the best items that the user has not rated,
 * best first. If @users is NULL, do so for every user of the model.
 */
int funksvd_rank(const struct funksvd_model *model, const char *const *users, size_t count,
		 const struct funksvd_ranking *ranking, funksvd_picks_fn *fn, void *arg);

/* This is funksvd_rank() with the default ranking. */
int funksvd_recommend(const struct funksvd_model *model, const char *const *users, size_t count,
		      uint32_t top, funksvd_picks_fn *fn, void *arg);

struct funksvd_ranking_score {
	double ndcg, precision, recall; /* means over @users; 0 if there are none */
	uint32_t eligible_users;	/* known users with a relevant rating */
	uint32_t users;			/* all of those, or a sample if there are very many */
};

/*
 * Score the lists that @ranking produces against the test @ratings. A rating is relevant if it is
 * at least @threshold, the model knows its item, and the user had not rated that item in training.
 */
int funksvd_evaluate_ranking(const struct funksvd_model *model,
			     const struct funksvd_ratings *ratings,
			     const struct funksvd_ranking *ranking, double threshold,
			     struct funksvd_ranking_score *score);

/* Return the default @threshold: 4 for a scale from 1 to 5, and 7.5 for one from 0 to 10. */
double funksvd_get_relevance_threshold(const struct funksvd_model *model);

struct funksvd_folded {
	uint32_t added;
	uint32_t replaced; /* known users whose factors were updated */
	uint32_t ignored;  /* ratings of unknown items */
};

/*
 * Fit the users of @ratings without changing the items. A known user's earlier ratings are kept,
 * except those that @ratings replace. After a failure, @model may only be freed.
 */
int funksvd_fold_in(struct funksvd_model *model, const struct funksvd_ratings *ratings,
		    struct funksvd_folded *folded);

#ifdef __cplusplus
}
#endif

#endif /* FUNKSVD_H */
