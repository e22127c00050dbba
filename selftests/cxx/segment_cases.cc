// SPDX-License-Identifier: GPL-2.0-only
/* The owning segment. */
#include "peer.hpp"

namespace
{

struct account {
	explicit account(int initial_balance) : balance(initial_balance)
	{
		if (balance < 0)
			throw_test_exception();
	}

	aqs::mutex mutex;
	int balance;
};

using account_segment = aqs::segment<account>;

class segments : public peer_fixture<int>
{
protected:
	void TearDown() override
	{
		std::filesystem::remove(path);
	}

	std::filesystem::path path = "/tmp/aqs-test-" + std::to_string(arc4random());
};

PEER_VARIANTS(segments);

TEST_P(segments, first_opener_constructs_object)
{
	run_peer([&] { account_segment(path, {}, 10)->balance++; });

	account_segment shared(path, {}, 20);

	EXPECT_EQ(11, shared->balance);
	EXPECT_EQ(11, account_segment(path, { .create = false })->balance);
	EXPECT_EQ(std::filesystem::perms(0600), std::filesystem::status(path).permissions());
	shared.recover_file([](account &) { ADD_FAILURE() << "the machine did not go down"; });
}

TEST_P(segments, failed_construction_is_repeated)
{
	EXPECT_THROW(account_segment(path, {}, -1), test_exception);
	run_peer([&] { MUST(account_segment(path, {}, 5)->balance == 5); });
}

TEST_P(segments, mismatches_throw)
{
	using large_segment = aqs::segment<std::array<char, 10000>>;

	EXPECT_ERRNO(ENOENT, account_segment(path, { .create = false }));
	EXPECT_ERRNO(EINVAL, account_segment(path, {}));
	EXPECT_FALSE(std::filesystem::exists(path));
	EXPECT_ERRNO(EBADF, account_segment(-1, {}, 1));

	account_segment shared(path, {}, 1);

	EXPECT_ERRNO(EINVAL, large_segment(path, {}));
	EXPECT_ERRNO(EINVAL, large_segment(path, { .create = false }));
	EXPECT_EQ(1, shared->balance);
}

TEST_P(segments, descriptor_shares_and_grows_segment)
{
	constexpr std::size_t max_size = 1 << 16;
	int descriptor_count = os_count_descriptors();

	{
		account_segment shared(aqs::anonymous, { .max_size = max_size }, 1);

		run_peer([&] {
			account_segment other(shared.get_descriptor(), { .create = false });

			other.grow(max_size);
			reinterpret_cast<char *>(other.get())[max_size - 1] = 'x';
		});

		account_segment moved = std::move(shared);

		EXPECT_EQ(nullptr, shared.get());
		ASSERT_EQ(max_size, moved.get_size());
		EXPECT_EQ('x', reinterpret_cast<char *>(moved.get())[max_size - 1]);
		EXPECT_ERRNO(EOVERFLOW, moved.grow(max_size + 1));
	}
	EXPECT_EQ(descriptor_count, os_count_descriptors());
}

} // namespace
