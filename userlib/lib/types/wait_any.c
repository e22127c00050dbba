// SPDX-License-Identifier: MIT
/*
 * Waiting for any of several objects.  The caller tries each choice, and sleeps without queueing
 * until the predicate of one of them holds.
 */
#include "../core/acquire.h"
#include "predicates.h"

static_assert(AQS_MAX_CHOICES == AQS_MAX_PREDICATES, "each choice needs one predicate");

struct choice_operation {
	struct aqs_operation base;
	const struct aqs_choice *choices;
	size_t choice_count;
	size_t *index;
};

static int try_choice(const struct aqs_choice *choice)
{
	switch (choice->kind) {
	case AQS_CHOOSE_SEM:
		return aqs_sem_tryacquire(choice->object, choice->n);
	case AQS_CHOOSE_LATCH:
		return aqs_latch_trywait(choice->object);
	case AQS_CHOOSE_FUTURE:
		return aqs_future_tryget(choice->object, choice->data);
	case AQS_CHOOSE_TAKE:
		return aqs_queue_trytake(choice->object, choice->data);
	case AQS_CHOOSE_RECEIVE:
		return aqs_mq_tryreceive(choice->object, choice->data);
	case AQS_CHOOSE_RESERVE:
		return aqs_mq_tryreserve(choice->object, choice->data);
	default:
		return aqs_queue_tryput(choice->object, choice->data);
	}
}

static struct aqs_predicate make_choice_predicate(const struct aqs_choice *choice)
{
	switch (choice->kind) {
	case AQS_CHOOSE_SEM:
		return aqs_sem_make_predicate(choice->object, choice->n);
	case AQS_CHOOSE_LATCH:
		return aqs_latch_make_predicate(choice->object);
	case AQS_CHOOSE_FUTURE:
		return aqs_future_make_predicate(choice->object);
	case AQS_CHOOSE_TAKE:
		return aqs_queue_make_predicate(choice->object, AQS_QUEUE_TAKE);
	case AQS_CHOOSE_RECEIVE:
		return aqs_mq_make_predicate(choice->object, AQS_QUEUE_TAKE);
	case AQS_CHOOSE_RESERVE:
		return aqs_mq_make_predicate(choice->object, AQS_QUEUE_PUT);
	default:
		return aqs_queue_make_predicate(choice->object, AQS_QUEUE_PUT);
	}
}

static int validate_choices(const struct aqs_choice *choices, size_t n)
{
	if (n > AQS_MAX_CHOICES)
		return EOVERFLOW;
	if (!n)
		return EINVAL;
	while (n--)
		if ((unsigned int)choices[n].kind > AQS_CHOOSE_RESERVE || !choices[n].object ||
		    (choices[n].kind == AQS_CHOOSE_SEM && choices[n].n < 0))
			return EINVAL;
	return 0;
}

/* Stop at the first choice that does not return EBUSY.  *@index is its index, or @n if none. */
static int try_each_choice(const struct aqs_choice *choices, size_t n, size_t *index)
{
	int rc = EBUSY;

	for (*index = 0; *index < n; ++*index) {
		rc = try_choice(&choices[*index]);
		if (rc != EBUSY)
			break;
	}
	return rc;
}

static int retry_choices(struct aqs_operation *base, enum aqs_try_flags try_flags)
{
	struct choice_operation *op = (struct choice_operation *)base;

	return try_each_choice(op->choices, op->choice_count, op->index);
}

static int wait_and_retry_choices(const struct aqs_choice *choices, size_t n, size_t *index,
				  struct aqs_timeout timeout)
{
	struct choice_operation op = { { .try_acquire = retry_choices }, choices, n, index };
	struct aqs_predicate predicates[n];

	for (size_t i = 0; i < n; i++)
		predicates[i] = make_choice_predicate(&choices[i]);
	return aqs_acquire_unqueued(&op.base, predicates, n, timeout);
}

static int select_choice(const struct aqs_choice *choices, size_t n, size_t *index,
			 struct aqs_timeout timeout)
{
	int rc = validate_choices(choices, n) ?: aqs_check_timeout(timeout);

	*index = n;
	if (!rc)
		rc = try_each_choice(choices, n, index);
	if (rc != EBUSY || timeout.mode == TIMEOUT_MODE_TRY)
		return rc;
	return wait_and_retry_choices(choices, n, index, timeout);
}

int aqs_wait_any(const struct aqs_choice *choices, size_t n, size_t *index)
{
	return select_choice(choices, n, index, NO_TIMEOUT);
}

int aqs_trywait_any(const struct aqs_choice *choices, size_t n, size_t *index)
{
	return select_choice(choices, n, index, TRY_TIMEOUT);
}

int aqs_wait_any_until(const struct aqs_choice *choices, size_t n, size_t *index,
		       const struct timespec *deadline)
{
	return select_choice(choices, n, index, aqs_make_timeout(deadline));
}
