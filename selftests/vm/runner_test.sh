#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Tests the guest runner, installed as aqs-vm and in the source tree. boot_test.sh covers the
# installed runner's first use, which downloads a kernel and builds the module.

here=$(dirname "$(realpath "$0")")
# shellcheck source=../harness/ktap.sh
. "$here/../harness/ktap.sh"

kernel=${KERNEL:-6.12}

# expect_status STATUS COMMAND...: also saves the output in the files `stdout` and `stderr`.
expect_status()
{
	local status=0

	"${@:2}" >stdout 2>stderr || status=$?
	cat stdout stderr
	[ $status = "$1" ]
}

installed_runner_runs_a_user_program()
{
	make -s -C "$AQS_SOURCE" O="$AQS_BUILD" LDCONFIG= install PREFIX="$PWD/prefix"
	mkdir 'my project'
	cd 'my project'
	# The loader finds libaqs through a relative LD_LIBRARY_PATH, and libstdc++ through its cache.
	# shellcheck disable=SC2046
	cc "$AQS_SOURCE/userlib/examples/counter.c" -o counter -Wl,--no-as-needed -lstdc++ \
		$(PKG_CONFIG_PATH=../prefix/lib/pkgconfig pkg-config --cflags --libs aqs)
	echo content >input
	cat >script <<-'EOF'
		#!/bin/bash -e
		printf '[%s]' "$@" "$GREETING"
		cat "$1"
		./counter /dev/shm/count
		./counter /dev/shm/count >results/count
		aqsctl run -- grep -q libaqs-pthread /proc/self/maps
		echo diagnostic >&2
		exit 42
	EOF
	chmod +x script

	LD_LIBRARY_PATH=../prefix/lib PATH=$OLDPWD/prefix/bin:$PATH expect_status 42 \
		aqs-vm --kernel "$kernel" --module "$AQS_BUILD/kmod/$kernel/aqs.ko" --add counter \
		--add aqsctl --env 'GREETING=a=b c' --out results ./script input '' "it's \$1" --help
	[ "$(cat stdout)" = $'[input][][it\'s $1][--help][a=b c]content\n1' ]
	[ "$(cat stderr)" = diagnostic ]
	[ "$(cat results/count)" = 2 ]
}

documented_example_runs()
{
	cd "$AQS_SOURCE"
	"$here/try-example"
}

invalid_arguments_are_reported()
{
	expect_status 125 "$here/run"
	grep 'no command' stderr
	expect_status 125 "$here/run" ./missing
	grep 'cannot find ./missing' stderr
	expect_status 125 "$here/run" --cpus 0 true
	grep -- "--cpus must be a positive integer, not '0'" stderr
	expect_status 125 "$here/run" --kernel 2.6 true
	grep "unknown kernel '2.6'" stderr
	expect_status 125 "$here/run" --shell
	grep 'needs a terminal' stderr
}

timeout_prints_stacks()
{
	expect_status 125 "$here/run" --module '' --timeout 10 sleep 1000
	grep 'timed out after 10 s' stderr
	grep nanosleep stderr
}

leaked_process_does_not_fail_next_suite()
{
	printf '#!/bin/sh\nexec 3<>/dev/aqs\nsetsid sleep 1000 &\n' >leak_test
	chmod +x leak_test
	AQS_TEST_ARGS='-t open_device_prevents_unload' expect_status 0 \
		"$here/run" "$here/run-suites" ./leak_test load_test
	grep -x 'ok 1 module.open_device_prevents_unload' stdout
}

# The guest's serial port drops input that arrives before the shell has started.
make_shell_is_interactive()
{
	local input output

	coproc script -qec "make -s -C $AQS_SOURCE shell" /dev/null
	exec {input}>&"${COPROC[1]}" {output}<&"${COPROC[0]}"
	read -r -t 300 -d '#' -u "$output" prompt
	[[ $prompt == *aqs-vm:* ]]
	# shellcheck disable=SC2016
	echo '[ -t 0 ] && aqsctl doctor && echo result=$((6 * 7)); exit' >&"$input"
	timeout 300 cat <&"$output" >transcript
	wait $!
	grep result=42 transcript
}

run_tests installed_runner_runs_a_user_program documented_example_runs \
	invalid_arguments_are_reported timeout_prints_stacks leaked_process_does_not_fail_next_suite \
	make_shell_is_interactive
