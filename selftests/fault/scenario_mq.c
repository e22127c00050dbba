// SPDX-License-Identifier: GPL-2.0-only
/*
 * Scenarios for the message queue.  Actor C waits throughout the tracee's operation and makes no
 * other call, so a missed wake-up is a hang.  No message or slot may be lost or duplicated.
 */
#include "scenario.h"

static constexpr int CAPACITY = 3;

/* Indices into shared->counters.  Each is a mask with a bit for each message number. */
enum {
	SENT_MASK,
	ACKING_MASK, /* aqs_mq_ack() has been called. */
	ACKED_MASK,  /* It has returned. */
};

/* The message or slot that the calling process holds. */
static struct aqs_message held;

static aqs_mq_t *get_mq(void)
{
	return (aqs_mq_t *)shared->object;
}

static struct aqs_mq_info get_info(void)
{
	struct aqs_mq_info info;

	aqs_mq_get_info(get_mq(), &info);
	return info;
}

/* Each producer sends one message, whose contents are the bit of its checker slot, repeated. */
static void write_message(int *words)
{
	words[0] = words[1] = 1 << current_slot;
}

static int record_send(int rc)
{
	if (!rc)
		shared->counters[SENT_MASK] |= 1 << current_slot;
	return rc;
}

static int send_message(void)
{
	int words[2];

	write_message(words);
	return record_send(aqs_mq_send(get_mq(), words, sizeof(words)));
}

static int reserve_slot(void)
{
	return aqs_mq_reserve(get_mq(), &held);
}

static int commit_slot(void)
{
	write_message(held.data);
	return record_send(aqs_mq_commit(get_mq(), &held, 2 * sizeof(int)));
}

static int cancel_slot(void)
{
	return aqs_mq_cancel(get_mq(), &held);
}

static int reserve_and_commit(void)
{
	return reserve_slot() ?: commit_slot();
}

static int receive_message(void)
{
	return aqs_mq_receive(get_mq(), &held);
}

static int ack_message(void)
{
	const int *words = held.data;
	int bit = words[0];

	MUST(held.size == 2 * sizeof(int) && __builtin_popcount(bit) == 1 && words[1] == bit);
	MUST(!(shared->counters[ACKED_MASK] & bit));
	shared->counters[ACKING_MASK] |= bit;
	MUST(!aqs_mq_ack(get_mq(), &held));
	shared->counters[ACKED_MASK] |= bit;
	return 0;
}

static int requeue_message(void)
{
	return aqs_mq_requeue(get_mq(), &held);
}

static int consume_message(void)
{
	return receive_message() ?: ack_message();
}

static int consume_until_drained(void)
{
	int rc;

	do
		rc = consume_message();
	while (!rc);
	return rc == EPIPE ? 0 : rc;
}

static int close_queue(void)
{
	return aqs_mq_close(get_mq());
}

static void call_and_wait(int actor, int (*fn)(void))
{
	start_call(actor, fn);
	MUST(!wait_for_result(actor));
}

static void finish_tracee(void)
{
	tracee_run_to_end();
	RESUME_UNTIL(tracee_has_exited());
}

/* Wait until consumer C has drained every message except the @held_count that live actors hold. */
static void wait_for_drain(size_t held_count)
{
	RESUME_UNTIL(get_info().message_count == held_count);
}

static void mq_send_to_waiter(void)
{
	call_and_wait(A, reserve_slot);
	start_call(C, consume_until_drained);
	tracee_start(nullptr, send_message);
	finish_tracee();
	wait_for_drain(0);
	call_and_wait(A, commit_slot);
	call_and_wait(A, close_queue);
}

/* The tracee's slot is the last free one.  C gets it after a cancellation, a death or an ack. */
static void run_reservation_scenario(int (*operation)(void))
{
	tracee_start(reserve_slot, operation);
	call_and_wait(A, reserve_slot);
	call_and_wait(B, reserve_slot);
	start_call(C, send_message);
	start_call(D, consume_until_drained);
	finish_tracee();
	MUST(!wait_for_result(C));
	call_and_wait(B, commit_slot);
	call_and_wait(A, commit_slot);
	call_and_wait(A, close_queue);
}

static void mq_commit(void)
{
	run_reservation_scenario(commit_slot);
}

static void mq_cancel(void)
{
	run_reservation_scenario(cancel_slot);
}

/* The tracee's message lies between those of A and B, so that it must be swapped either way. */
static void run_holder_scenario(int (*operation)(void))
{
	call_and_wait(A, send_message);
	call_and_wait(B, send_message);
	call_and_wait(C, reserve_and_commit);
	call_and_wait(A, receive_message);
	tracee_start(receive_message, operation);
	call_and_wait(B, receive_message);
	start_call(C, consume_until_drained);
	finish_tracee();
	wait_for_drain(2);
	call_and_wait(B, ack_message);
	call_and_wait(A, ack_message);
	call_and_wait(A, close_queue);
}

static void mq_ack(void)
{
	run_holder_scenario(ack_message);
}

static void mq_requeue(void)
{
	run_holder_scenario(requeue_message);
}

/* The tracee waits, recovers the message of A, and exits without acknowledging it. */
static void mq_recover(void)
{
	call_and_wait(A, send_message);
	call_and_wait(B, send_message);
	call_and_wait(A, receive_message);
	call_and_wait(B, receive_message);
	tracee_start(nullptr, receive_message);
	tracee_run_until_blocked();
	kill_actor(A);
	finish_tracee();
	start_call(C, consume_until_drained);
	wait_for_drain(1);
	call_and_wait(B, ack_message);
	call_and_wait(B, close_queue);
}

static void mq_last_ack(void)
{
	call_and_wait(A, send_message);
	tracee_start(receive_message, ack_message);
	call_and_wait(A, close_queue);
	start_call(C, consume_until_drained);
	finish_tracee();
}

static void mq_close(void)
{
	start_call(C, consume_until_drained);
	tracee_start(nullptr, close_queue);
	finish_tracee();
	if (!get_info().closed)
		call_and_wait(A, close_queue);
}

static const struct scenario scenarios[] = {
	SCENARIO(mq_send_to_waiter),
	SCENARIO(mq_commit),
	SCENARIO(mq_cancel),
	SCENARIO(mq_ack),
	SCENARIO(mq_requeue),
	SCENARIO(mq_recover),
	SCENARIO(mq_last_ack),
	SCENARIO(mq_close),
	{},
};

static void set_up(unsigned int flags)
{
	MUST(aqs_mq_bytes(CAPACITY, 2 * sizeof(int)) <= sizeof(shared->object));
	MUST(!aqs_mq_init(get_mq(), CAPACITY, 2 * sizeof(int), flags));
}

static void tear_down(void)
{
	int sent = shared->counters[SENT_MASK], acking = shared->counters[ACKING_MASK];
	int unconfirmed_count = __builtin_popcount(sent ^ shared->counters[ACKED_MASK]);

	/* Only the tracee's death can keep one send or one acknowledgement from being recorded. */
	MUST(!(sent & ~acking) && !(acking & ~sent & ~(1 << TRACEE)));
	MUST(unconfirmed_count <= !!shared->checker.death_count);
	MUST(!get_info().message_count && get_info().closed);
}

const struct suite suite_mq = { scenarios, set_up, tear_down, true, nullptr };
