// SPDX-License-Identifier: GPL-2.0-only
/* The typed queue and the message queue. */
#include "peer.hpp"

#include <vector>

namespace
{

/* An item needs no default constructor. */
struct point {
	point(int x_value, int y_value) : x(x_value), y(y_value)
	{
	}

	bool operator==(const point &) const = default;

	int x, y;
};

static_assert(!aqs::transferable<std::string> && !aqs::transferable<int *>);

struct queue_state {
	aqs::queue<point, 2> points;
	aqs::message_queue<2, 16> messages;
};

class queues : public peer_fixture<queue_state>
{
protected:
	aqs::queue<point, 2> &points = state->points;
	aqs::message_queue<2, 16> &messages = state->messages;
};

PEER_VARIANTS(queues);

template <std::size_t Capacity, std::size_t Size> void expect_sizes_match()
{
	EXPECT_EQ((aqs_queue_bytes(Capacity, Size) + 63) / 64 * 64,
		  sizeof(aqs::queue<std::array<char, Size>, Capacity>));
	EXPECT_EQ(aqs_mq_bytes(Capacity, Size), sizeof(aqs::message_queue<Capacity, Size>));
}

TEST(queue_layout, constant_sizes_match_library)
{
	expect_sizes_match<1, 1>();
	expect_sizes_match<3, 65>();
	expect_sizes_match<64, 64>();
	expect_sizes_match<1025, 4097>();
}

TEST_P(queues, items_arrive_in_order_until_producer_dies)
{
	peer producer = start_peer([&] {
		points.join();
		for (int i = 0; i < 100; i++)
			points.push({ i, -i });
	});
	int count = 0;

	for (; auto item = points.pop(); count++)
		EXPECT_EQ(point(count, -count), *item);
	EXPECT_EQ(100, count);
	EXPECT_EQ(1, points.get_crash_count());
}

TEST_P(queues, try_forms_give_reason)
{
	aqs::descriptor can_push = points.open_pollfd(AQS_QUEUE_PUT);

	EXPECT_EQ(aqs::wait_error::timeout, points.try_pop().error());
	EXPECT_TRUE(is_readable(can_push));
	run_peer([&] { MUST(points.try_push({ 1, 2 }) && points.try_push({ 3, 4 }, 1h)); });
	EXPECT_FALSE(is_readable(can_push));
	EXPECT_EQ(points.capacity(), points.size());
	EXPECT_EQ(aqs::wait_error::timeout, points.try_push({ 5, 6 }, 1ms).error());
	points.close();
	EXPECT_EQ(aqs::wait_error::closed, points.try_push({ 5, 6 }).error());
	EXPECT_ERRNO(EPIPE, points.push({ 5, 6 }));
	EXPECT_EQ(point(1, 2), points.try_pop().value());
	EXPECT_EQ(point(3, 4), points.try_pop(1h).value());
	EXPECT_EQ(aqs::wait_error::closed, points.try_pop(1h).error());
}

TEST_P(queues, payloads_keep_their_bytes)
{
	auto receive_text = [&] {
		aqs::message message = messages.receive().value();
		std::string text(message.get_text());

		message.acknowledge();
		return text;
	};

	run_peer([&] {
		messages.send("literal");
		messages.send(std::string("a\0b", 3));
	});
	EXPECT_EQ("literal", receive_text());
	EXPECT_EQ(std::string("a\0b", 3), receive_text());
	messages.send(std::vector<unsigned char>{ 'x', 'y' });
	messages.send(std::span<const int>());
	EXPECT_EQ("xy", receive_text());
	EXPECT_EQ("", receive_text());
	EXPECT_ERRNO(EMSGSIZE, messages.send(std::string(17, 'x')));

	messages.send(point(1, 2));

	auto message = messages.try_receive(1h);

	EXPECT_EQ(point(1, 2), message.value().get_value<point>());
	EXPECT_ERRNO(EBADMSG, message->get_value<int>());
}

TEST_P(queues, message_is_redelivered_until_acknowledged)
{
	messages.send("job");
	run_peer([&] {
		/* This message is never destroyed, so the peer dies holding it. */
		alignas(aqs::message) std::byte storage[sizeof(aqs::message)];

		new (storage) aqs::message(messages.receive().value());
	});
	EXPECT_THROW((messages.receive().value(), throw_test_exception()), test_exception);
	messages.receive()->requeue();
	messages.close();

	aqs::message message = messages.receive().value();

	EXPECT_EQ("job", message.get_text());
	EXPECT_EQ(4, message.get_delivery_count());
	message.acknowledge();
	EXPECT_TRUE(message.get_bytes().empty());
	EXPECT_ERRNO(EPERM, message.acknowledge());
	EXPECT_FALSE(messages.receive());
	EXPECT_EQ(aqs::wait_error::closed, messages.try_receive().error());
}

TEST_P(queues, assignment_requeues_previous_message)
{
	messages.send("first");
	messages.send("second");

	aqs::message message = messages.receive().value();

	message = messages.receive().value();
	EXPECT_EQ("second", message.get_text());
	EXPECT_EQ("first", messages.try_receive().value().get_text());
	EXPECT_EQ(1, messages.get_info().held_count);
}

TEST_P(queues, reservation_is_sent_only_by_commit)
{
	{
		aqs::reservation first = messages.reserve(),
				 second = messages.try_reserve(1h).value();

		EXPECT_EQ(aqs::wait_error::timeout, messages.try_reserve().error());
		EXPECT_EQ(aqs::wait_error::timeout, messages.try_send("x", 1ms).error());
		ASSERT_EQ(16, second.get_bytes().size());
		std::memcpy(second.get_bytes().data(), "abc", 3);
		EXPECT_ERRNO(EMSGSIZE, second.commit(17));
		second.commit(2);
	}
	run_peer([&] { MUST(messages.receive()->get_text() == "ab"); });

	aqs::reservation last = messages.try_reserve().value();

	messages.close();
	EXPECT_ERRNO(EPIPE, last.commit(0));
	EXPECT_EQ(1, messages.get_info().message_count);
}

} // namespace
