// SPDX-License-Identifier: MIT
/*
 * service JOB_COUNT: a prefork service that reports the result of every job exactly once, whenever
 * its workers are killed.  A job looks up a key in a shared cache, or else in a slow backend.
 */
#include <aqs.hpp>

#include <charconv>
#include <csignal>
#include <print>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

constexpr int worker_count = 4, connection_limit = 2;
constexpr unsigned int key_count = 100, max_deliveries = 32;

struct job_result {
	unsigned int job, delivery_count;
	std::optional<unsigned int> value; /* A job that was set aside has no value. */
};

struct cache_entry {
	std::optional<unsigned int> key;
	unsigned int value;
};

struct shared_state {
	aqs::message_queue<64, sizeof(unsigned int)> jobs;
	aqs::message_queue<64, sizeof(job_result)> results;
	aqs::semaphore connections{ connection_limit, AQS_UNDO };
	aqs::shared_mutex cache_mutex;
	std::array<cache_entry, 64> cache;
};

static int check_call(int result, const char *name)
{
	if (result < 0)
		throw std::system_error(errno, std::generic_category(), name);
	return result;
}

static unsigned int query_backend(shared_state &state, unsigned int key)
{
	aqs::permit_guard connection(state.connections);

	std::this_thread::sleep_for(200us);
	return key * key;
}

static unsigned int get_cached_value(shared_state &state, unsigned int key)
{
	/* A dead writer may have stored a key without its value. */
	auto clear_cache = [&] { state.cache.fill({}); };
	cache_entry &entry = state.cache[key % state.cache.size()];

	if (aqs::shared_guard guard(state.cache_mutex, clear_cache); entry.key == key)
		return entry.value;

	unsigned int value = query_backend(state, key);
	aqs::guard guard(state.cache_mutex, clear_cache);

	entry = { key, value };
	return value;
}

static void run_worker(shared_state &state) noexcept
{
	while (auto message = state.jobs.receive()) {
		job_result result{ message->get_value<unsigned int>(),
				   message->get_delivery_count(),
				   {} };

		if (result.delivery_count <= max_deliveries)
			result.value = get_cached_value(state, result.job % key_count);
		/* A death between these two calls repeats the job, and so its result. */
		state.results.send(result);
		message->acknowledge();
	}
}

static void start_worker(shared_state &state)
{
	pid_t supervisor = getpid(), worker = check_call(fork(), "fork");

	if (!worker) {
		if (!prctl(PR_SET_PDEATHSIG, SIGKILL) && getppid() == supervisor)
			run_worker(state);
		_exit(0);
	}
	std::println("worker {}", worker);
}

static aqs::descriptor open_child_signalfd()
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, nullptr);
	return aqs::descriptor(check_call(signalfd(-1, &signals, SFD_NONBLOCK), "signalfd"));
}

static void supervise_workers(shared_state &state, unsigned int job_count)
{
	aqs::descriptor epoll(check_call(epoll_create1(0), "epoll_create1"));
	aqs::descriptor child_exited = open_child_signalfd();
	aqs::descriptor can_send = state.jobs.open_pollfd(AQS_QUEUE_PUT);
	aqs::descriptor can_receive = state.results.open_pollfd(AQS_QUEUE_TAKE);
	epoll_event event{ .events = EPOLLIN, .data = {} };
	std::vector<bool> is_reported(job_count);
	signalfd_siginfo signal_info;

	for (int fd : { child_exited.get(), can_send.get(), can_receive.get() })
		check_call(epoll_ctl(epoll.get(), EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
	for (int i = 0; i < worker_count; i++)
		start_worker(state);

	for (unsigned int sent_count = 0, reported_count = 0; reported_count < job_count;) {
		if (epoll_wait(epoll.get(), &event, 1, -1) < 0 && errno != EINTR)
			check_call(-1, "epoll_wait");
		if (read(child_exited.get(), &signal_info, sizeof(signal_info)) > 0)
			while (waitpid(-1, nullptr, WNOHANG) > 0)
				start_worker(state);
		while (sent_count < job_count && state.jobs.try_send(sent_count))
			if (++sent_count == job_count)
				epoll_ctl(epoll.get(), EPOLL_CTL_DEL, can_send.get(), nullptr);
		while (auto message = state.results.try_receive()) {
			auto [job, delivery_count, value] = message->get_value<job_result>();

			if (!is_reported[job]) {
				std::println("job {} delivery {} value {}", job, delivery_count,
					     value ? std::to_string(*value) : "none");
				is_reported[job] = true;
				reported_count++;
			}
			message->acknowledge();
		}
	}
	state.jobs.close();
	while (wait(nullptr) > 0)
		continue;
}

int main(int argc, char **argv)
try {
	const char *argument = argc == 2 ? argv[1] : "";
	unsigned int job_count = 0;
	auto [end, error] = std::from_chars(argument, argument + std::strlen(argument), job_count);

	if (error != std::errc() || *end)
		throw std::invalid_argument("usage: service JOB_COUNT");

	aqs::segment<shared_state> state(aqs::anonymous);

	std::setvbuf(stdout, nullptr, _IOLBF, 0);
	supervise_workers(*state, job_count);
	std::println("{} connections free", state->connections.get_available_permits());
} catch (const std::exception &error) {
	std::println(stderr, "service: {}", error.what());
	return 1;
}
