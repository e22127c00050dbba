#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Kills a worker of APCu, uWSGI, Apache and Python's multiprocessing while it holds a lock. Each
# scenario runs on plain glibc as a control, and under `aqsctl run`.
#
# A hang is recognized by its state: the holder is dead and has been reaped, and the survivor sleeps in
# the system call that waits for the lock. Arguments select tests by name.

# shellcheck source=../harness/ktap.sh
. "$(dirname "$(realpath "$0")")/../harness/ktap.sh"

# The servers use fixed ports, so they run only on the guest's private loopback interface.
if [[ ! $AQS_GUEST ]]; then
	echo "1..0 # SKIP this suite needs the guest; set KERNEL"
	exit 4
fi

readonly FUTEX_SYSCALL=202
# shellcheck disable=SC2034
glibc=() keep=(aqsctl run --) release=(aqsctl run --on-death=release --)

# wait_until COMMAND...: poll until COMMAND succeeds, for at most five minutes.
wait_until()
{
	local - deadline=$((SECONDS + 300))

	set +x
	until "$@"; do
		((SECONDS < deadline)) || return
		sleep 0.05
	done
}

# start_program MODE COMMAND...: start COMMAND in a process group, which ends with the test.
start_program()
{
	local -n launcher=$1

	setsid "${launcher[@]}" "${@:2}" >log 2>&1 &
	program_pid=$!
	trap 'kill -KILL -- "-$program_pid" || true; cat log' EXIT
}

is_in_futex_wait()
{
	[[ $(<"/proc/$1/syscall") == "$FUTEX_SYSCALL "* ]]
}

is_waiting_in_module()
{
	[[ $(aqsctl locks) == *"waiter "*"process $1"[\ ,]* ]]
}

is_reaped()
{
	[ ! -e "/proc/$1" ]
}

# expect_hang MODE: the process in ./survivor blocks, and never creates ./finished.
expect_hang()
{
	wait_until test -s survivor
	if [ "$1" = glibc ]; then
		wait_until is_in_futex_wait "$(<survivor)"
	else
		wait_until is_waiting_in_module "$(<survivor)"
	fi
	sleep 1
	[ ! -e finished ]
}

# start_apcu MODE: stop a worker that loops on apcu_cache_info() until a writer blocks, which shows
# that the worker has the read lock, and then kill it.
start_apcu()
{
	cat >cache.php <<-'EOF'
		<?php
		function start_process($body) {
		    if ($pid = pcntl_fork())
		        return $pid;
		    $body();
		    posix_kill(getmypid(), SIGKILL);
		}

		function get_state($pid) {
		    return explode(" ", file_get_contents("/proc/$pid/stat"))[2];
		}

		apcu_store(array_fill_keys(array_map("md5", range(1, 2000)), 1));
		$reader = start_process(function () {
		    while (true)
		        apcu_cache_info();
		});
		do {
		    posix_kill($reader, SIGCONT);
		    usleep(random_int(10000, 30000));
		    posix_kill($reader, SIGSTOP);
		    pcntl_waitpid($reader, $status, WUNTRACED);
		    $writer = start_process(function () {
		        apcu_store("key", "value");
		        if (file_exists("killed") && apcu_fetch("key") == "value")
		            touch("finished");
		    });
		    while (!in_array($state = get_state($writer), ["S", "Z"]))
		        usleep(1000);
		} while ($state == "Z");

		touch("killed");
		posix_kill($reader, SIGKILL);
		pcntl_waitpid($reader, $status);
		file_put_contents("survivor", $writer);
		sleep(600);
	EOF
	start_program "$1" php8.2 -n -d extension=apcu -d extension=posix -d apc.enable_cli=1 cache.php
}

apcu_reader_death_hangs_on_glibc()
{
	start_apcu glibc
	expect_hang glibc
}

apcu_survives_a_reader_death()
{
	start_apcu keep
	wait_until test -e finished
}

# http_get PORT PATH
http_get()
{
	timeout 300 wget -q -O - "http://127.0.0.1:$1/$2"
}

# start_uwsgi MODE PORT LOCK_FUNCTION: the master cleans up after a worker that dies with a lock. If
# that is a read lock, another worker holds one throughout the cleanup. A last request then writes.
start_uwsgi()
{
	cat >app.py <<-'EOF'
		import os, time, uwsgi

		def application(environment, start_response):
		    action = environment["PATH_INFO"][1:]
		    if action == "hold":
		        uwsgi.sharedarea_rlock(0)
		        open("holding", "w").close()
		        while os.path.exists("holding"):
		            time.sleep(0.05)
		        uwsgi.sharedarea_unlock(0)
		    elif action == "write":
		        with open("survivor", "w") as survivor:
		            survivor.write(str(os.getpid()))
		        uwsgi.sharedarea_write(0, 0, b"x")
		    else:
		        getattr(uwsgi, action)(0)
		        os.kill(os.getpid(), 9)
		    start_response("200 OK", [])
		    return [b"served"]
	EOF
	start_program "$1" uwsgi-core --plugin /usr/lib/uwsgi/plugins/python3[0-9]*_plugin.so \
		--master --processes 2 --http-socket "127.0.0.1:$2" --sharedarea 1 --no-site \
		--wsgi-file app.py
	wait_until http_get "$2" write
	if [ "$3" = sharedarea_rlock ]; then
		http_get "$2" hold >held &
		wait_until test -e holding
	fi
	http_get "$2" "$3" || true
	wait_until grep -q 'Respawned uWSGI worker' log
	rm -f holding survivor
	{ [ "$(http_get "$2" write)" != served ] || touch finished; } &
}

check_uwsgi_recovers()
{
	start_uwsgi "$@"
	wait_until test -e finished
	kill -0 "$program_pid"
}

uwsgi_cleans_up_after_a_reader_on_glibc()
{
	check_uwsgi_recovers glibc 8001 sharedarea_rlock
}

uwsgi_cleans_up_after_a_reader()
{
	check_uwsgi_recovers keep 8002 sharedarea_rlock
}

# glibc takes the master's unlock for that of a reader, so the write lock stays held.
uwsgi_writer_death_hangs_on_glibc()
{
	start_uwsgi glibc 8003 sharedarea_wlock
	expect_hang glibc
}

uwsgi_cleans_up_after_a_writer_with_release()
{
	check_uwsgi_recovers release 8005 sharedarea_wlock
}

uwsgi_cleans_up_after_a_writer()
{
	check_uwsgi_recovers keep 8004 sharedarea_wlock
}

list_children()
{
	grep -l "^PPid:.$program_pid$" /proc/[0-9]*/status 2>/dev/null | cut -d / -f 3
}

# Set $holder to the idle Apache worker that polls the listeners, and so holds the accept mutex.
find_accept_mutex_holder()
{
	for holder in $(list_children); do
		[[ $(<"/proc/$holder/syscall") != @(232|281|7)\ * ]] || return 0
	done
	return 1
}

# start_apache MODE PORT: kill the holder of the accept mutex, which a second listener enables.
start_apache()
{
	local holder

	echo served >page
	chmod a+rx . ..
	cat >httpd.conf <<-EOF
		LoadModule mpm_prefork_module /usr/lib/apache2/modules/mod_mpm_prefork.so
		LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
		ServerName localhost
		Listen 127.0.0.1:$2
		Listen 127.0.0.1:$(($2 + 100))
		Mutex posixsem
		User #65534
		Group #65534
		StartServers 2
		MinSpareServers 2
		DocumentRoot $PWD
		PidFile $PWD/pid
		ErrorLog /dev/stderr
	EOF
	start_program "$1" apache2 -d "$PWD" -f httpd.conf -D FOREGROUND
	wait_until http_get "$2" page
	wait_until find_accept_mutex_holder
	kill -KILL "$holder"
	wait_until is_reaped "$holder"
	list_children | sed -n 1p >survivor
	{ [ "$(http_get "$2" page)" != served ] || touch finished; } &
}

apache_hangs_on_glibc()
{
	start_apache glibc 8011
	expect_hang glibc
}

apache_hang_is_visible_by_default()
{
	start_apache keep 8012
	expect_hang keep
	[[ $(aqsctl locks) == *"last taker"*dead* ]]
}

apache_serves_again_with_release()
{
	start_apache release 8013
	wait_until test -e finished
	grep 'released a semaphore whose holder has died' log
}

# start_python MODE SCENARIO
start_python()
{
	cat >scenario.py <<-'EOF'
		import multiprocessing, os, pathlib, signal, sys, time

		def wait_until_asleep(pid):
		    while pathlib.Path(f"/proc/{pid}/stat").read_text().split()[2] != "S":
		        time.sleep(0.01)

		def kill_when(is_ready, function):
		    process = multiprocessing.Process(target=lambda: (function(), signal.pause()))
		    process.start()
		    while not is_ready():
		        time.sleep(0.01)
		    wait_until_asleep(process.pid)
		    process.kill()
		    process.join()

		def is_taken(lock):
		    return lambda: lock._semlock._is_zero()

		def lock(factory=multiprocessing.Lock):
		    lock = factory()
		    kill_when(is_taken(lock), lock.acquire)
		    return lock.acquire

		def semaphore():
		    return lock(multiprocessing.Semaphore)

		def idle_consumer():
		    queue = multiprocessing.Queue()
		    kill_when(is_taken(queue._rlock), queue.get)
		    queue.put(True)
		    return queue.get

		def idle_pool_worker():
		    pool = multiprocessing.Pool(1)
		    worker = pool.apply(os.getpid)
		    while not is_taken(pool._inqueue._rlock)():
		        time.sleep(0.01)
		    wait_until_asleep(worker)
		    os.kill(worker, signal.SIGKILL)
		    return lambda: pool.apply(os.getpid)

		def event_waiter():
		    event = multiprocessing.Event()
		    kill_when(event._cond._sleeping_count.get_value, event.wait)
		    return lambda: event.set() or True

		finish = globals()[sys.argv[1]]()
		pathlib.Path("survivor").write_text(str(os.getpid()))
		if finish():
		    pathlib.Path("finished").touch()
	EOF
	start_program "$1" /usr/bin/python3 -IS scenario.py "$2"
}

# check_python_hangs MODE SCENARIO
check_python_hangs()
{
	start_python "$@"
	expect_hang "$1"
}

check_python_finishes()
{
	start_python release "$1"
	wait_until test -e finished
	grep 'released a semaphore whose holder has died' log
}

# add_test NAME COMMAND...: define the test function NAME, and append it to $tests.
add_test()
{
	eval "$1() { ${*:2}; }"
	tests+=("$1")
}

tests=(apcu_reader_death_hangs_on_glibc apcu_survives_a_reader_death
	uwsgi_cleans_up_after_a_reader_on_glibc uwsgi_cleans_up_after_a_reader
	uwsgi_writer_death_hangs_on_glibc uwsgi_cleans_up_after_a_writer
	uwsgi_cleans_up_after_a_writer_with_release
	apache_hangs_on_glibc apache_hang_is_visible_by_default apache_serves_again_with_release)
for scenario in lock semaphore idle_consumer idle_pool_worker; do
	add_test "python_${scenario}_hangs_on_glibc" check_python_hangs glibc $scenario
	add_test "python_${scenario}_finishes_with_release" check_python_finishes $scenario
done
add_test python_lock_hang_is_visible_by_default check_python_hangs keep lock
add_test python_event_waiter_hangs_on_glibc check_python_hangs glibc event_waiter
add_test python_event_waiter_hangs_with_release check_python_hangs release event_waiter
[ $# = 0 ] || tests=("$@")
run_tests "${tests[@]}"
