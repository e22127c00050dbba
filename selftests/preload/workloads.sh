# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# Workloads for some of Debian's threaded programs. Each function runs its program in the current
# directory through run_program, which the caller defines, and fails if the result is wrong.

# shellcheck disable=SC2034
workloads=(xz_threads zstd_threads sqlite_sorter python_threads memcached_clients sysbench_mutex)

xz_threads()
{
	seq 200000 >text
	run_program xz -1 -T4 --block-size=32KiB <text >compressed
	run_program xz -d -T4 <compressed | cmp - text
}

zstd_threads()
{
	seq 200000 >part
	cat part part part part >text
	run_program zstd -q -T4 -B512KiB <text >compressed
	zstd -qd <compressed | cmp - text
}

sqlite_sorter()
{
	run_program sqlite3 table.db >result <<-'EOF'
		PRAGMA threads = 4;
		PRAGMA cache_size = 10;
		CREATE TABLE t AS
			SELECT value * 7919 % 50021 AS n, hex(zeroblob(20)) AS padding
			FROM generate_series(1, 50020);
		CREATE INDEX by_n ON t(n, padding);
		SELECT count(*), min(n), max(n), sum(n) FROM t INDEXED BY by_n;
		PRAGMA quick_check;
	EOF
	[ "$(xargs <result)" = "4 50020|1|50020|1251025210 ok" ]
	rm table.db
}

# Python's global interpreter lock is a mutex and two conditions, with timed waits.
python_threads()
{
	run_program /usr/bin/python3 -IS - <<-'EOF'
		import _queue, _thread, sys

		sys.setswitchinterval(0.001)
		sums = _queue.SimpleQueue()
		for _ in range(4):
		    _thread.start_new_thread(lambda: sums.put(sum(n for n in range(100000))), ())
		assert [sums.get() for _ in range(4)] == [4999950000] * 4
	EOF
}

send_to_memcached()
{
	local server

	exec {server}<>"/dev/tcp/127.0.0.1/$1"
	{ cat && printf 'quit\r\n'; } >&$server
	tr -d '\r' <&$server
}

# Starts a private server on a loopback port that the kernel chooses.
memcached_clients()
{
	local client clients=() port server

	rm -f pid port
	MEMCACHED_PORT_FILENAME=$PWD/port run_program memcached -l 127.0.0.1 -p -1 -U 0 -t 4 \
		-u "$(id -un)" -P "$PWD/pid" 2>errors &
	server=$!
	until [[ -s port && -s pid ]]; do
		kill -0 $server
		sleep 0.01
	done
	trap 'kill "$(<pid)"' EXIT
	port=$(sed -n 's/^TCP INET: //p' port)

	[ "$(printf 'set n 0 0 1\r\n0\r\n' | send_to_memcached "$port")" = STORED ]
	seq 5000 | sed 's/.*/incr n 1 noreply\r/' >requests
	for client in 1 2 3 4; do
		send_to_memcached "$port" <requests &
		clients+=($!)
	done
	for client in "${clients[@]}"; do
		wait "$client"
	done
	[ "$(printf 'incr n 0\r\n' | send_to_memcached "$port")" = 20000 ]

	# After SIGTERM, memcached would exit only at its next one-second timer tick.
	trap - EXIT
	kill -KILL "$(<pid)"
	wait $server || [ $? = 137 ]
}

sysbench_mutex()
{
	run_program sysbench mutex --threads=8 --mutex-num=1 --mutex-locks=200000 \
		--mutex-loops=0 run >report
	grep -q 'total number of events: *8$' report
}
