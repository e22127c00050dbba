#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Tests aqsctl from the shell: argument parsing, text output, and the doctor and run commands.
# shellcheck disable=SC2016,SC2317

# shellcheck source=../harness/ktap.sh
. "$AQS_SOURCE/selftests/harness/ktap.sh"

# assert_status STATUS COMMAND...: run COMMAND and require STATUS. Its output is saved in "out".
assert_status()
{
	local status=0

	"${@:2}" >out 2>&1 || status=$?
	cat out
	[ "$status" = "$1" ]
}

# start_and_await_deadlock COMMAND...: start COMMAND, and wait until aqsctl reports a deadlock.
start_and_await_deadlock()
{
	"$@" &
	program_pid=$!
	trap 'kill -KILL $program_pid; wait $program_pid || :' EXIT
	for _ in $(seq 200); do
		aqsctl deadlocks >out || break
		sleep 0.1
	done
	assert_status 1 aqsctl deadlocks
}

rejects_invalid_command_lines()
{
	local line

	for line in '' unlock 'locks 0' 'locks x' 'locks 1 2' 'locks --dot' 'doctor 1' run \
		'deadlocks --dot --json' 'top -d 0' 'top -d nan' 'top -n 0' 'run --json true' \
		'deadlocks --all' 'metrics 1' 'deadlocks --dot --stacks'; do
		# shellcheck disable=SC2086
		assert_status 2 aqsctl $line
		grep -q -e --help out
	done
	assert_status 2 sh -c 'aqsctl locks >/dev/full'
}

explains_the_demo_deadlock()
{
	assert_status 0 aqsctl deadlocks
	start_and_await_deadlock deadlock_demo
	grep -q '^Deadlock of 3 threads' out
	grep -A1 '(checkout) of process [0-9]* waits to read rwlock prices,' out |
		grep 'but is queued behind the writer thread [0-9]* (reprice)'
	grep -A1 '(reprice) of process [0-9]* waits to write rwlock prices,' out |
		grep 'which is held for reading by thread [0-9]* (report)'
	grep -A1 '(report) of process [0-9]* waits to lock mutex orders,' out |
		grep 'which is held by thread [0-9]* (checkout)'
	grep -q '^To fix it: take these in one order' out
	assert_status 1 aqsctl deadlocks --stacks
	[ "$(grep -c '^ *at .*/deadlock_demo.c:[0-9]*)$' out)" -ge 3 ]

	assert_status 1 aqsctl deadlocks --dot
	[ "$(gc -n -e out | awk '{ print $1, $2 }')" = '3 3' ]
}

names_a_deleted_program_by_its_symbols()
{
	cp "$(command -v deadlock_demo)" .
	LD_LIBRARY_PATH=$AQS_BUILD/lib start_and_await_deadlock ./deadlock_demo
	rm deadlock_demo
	assert_status 1 aqsctl deadlocks
	grep -q 'mutex orders,' out
}

names_a_stripped_program_by_its_file()
{
	local file='a "b" &amp; \c'

	strip -o "$file" "$(command -v deadlock_demo)"
	LD_LIBRARY_PATH=$AQS_BUILD/lib start_and_await_deadlock "./$file"
	aqsctl locks --json | jq -e --arg file "$PWD/$file+0x" \
		'.objects | length == 2 and all(.name | startswith($file))'
	assert_status 1 aqsctl deadlocks --dot
	grep -qF 'a \"b\" &amp;amp; \\x5cc+0x' out
	[ "$(gc -n -e out | awk '{ print $1, $2 }')" = '3 3' ]
}

run_shows_a_pthread_programs_deadlock()
{
	start_and_await_deadlock aqsctl run -- abba
	grep -q 'waits to lock mutex bank::accounts,' out
	grep -q 'waits to lock mutex bank::journal,' out
}

run_forwards_arguments_environment_and_status()
{
	assert_status 7 aqsctl run sh -c 'echo "$@"; exit 7' sh --json 'a  b'
	[ "$(cat out)" = '--json a  b' ]
	LD_PRELOAD=libm.so.6 assert_status 0 aqsctl run -- sh -c 'echo "$LD_PRELOAD"'
	grep -qx 'libm.so.6:/.*/libaqs-pthread.so' out
	assert_status 127 aqsctl run -- ./missing
	assert_status 126 aqsctl run -- ./out
}

doctor_reports_a_usable_device()
{
	aqsctl doctor --json | jq -e '.usable and .problem == null'
	assert_status 0 aqsctl doctor
}

doctor_reports_an_abi_mismatch()
{
	assert_status 1 aqsctl-next doctor --json
	jq -e '.problem == "version" and (.fix | contains("modprobe -r aqs"))' out
	assert_status 2 aqsctl-next deadlocks
	assert_status 125 aqsctl-next run -- touch started
	[ ! -e started ]
}

# assert_diagnosis PROBLEM FIX SCRIPT: run SCRIPT in a mount namespace with an empty /dev, then
# require that aqsctl doctor reports PROBLEM with a fix that contains FIX.
assert_diagnosis()
{
	assert_status 1 unshare -m sh -ec 'mount -t tmpfs none /dev; mount -t tmpfs none /run
		'"$3"'
		exec ${as-} aqsctl doctor --json'
	jq -e --arg problem "$1" --arg fix "$2" '.problem == $problem and (.fix | contains($fix))' out
}

doctor_finds_a_bad_node_and_its_fix_works()
{
	local minor

	[ "${AQS_GUEST-}" ] || return "$SKIP"
	minor=$(cut -d: -f2 /sys/class/misc/aqs/dev)
	assert_diagnosis container '--device /dev/aqs' 'touch /run/.containerenv'
	assert_diagnosis no-device 'rm /dev/aqs' 'touch /dev/aqs'
	assert_diagnosis permissions 'remount,dev' "mknod /dev/aqs c 10 $minor; mount -o remount,nodev /dev"
	assert_diagnosis permissions 'chmod 666 /dev/aqs' "mknod -m 0 /dev/aqs c 10 $minor; as='unshare -U'"
	assert_diagnosis no-device mknod :
	unshare -m sh -ec "mount -t tmpfs none /dev; $(jq -r .fix out | sed 's/sudo //g'); aqsctl doctor"
}

doctor_finds_why_the_module_is_missing()
{
	local modules missing built

	[ "${AQS_GUEST-}" ] || return "$SKIP"
	modules=/lib/modules/$(uname -r)
	mkdir -p "$modules"
	grep -v aqs /proc/misc >misc || :
	missing="mount --bind misc /proc/misc; mount -t tmpfs none $modules"
	built="$missing; echo updates/dkms/aqs.ko.xz: >$modules/modules.dep"

	assert_diagnosis not-built 'dkms autoinstall' "$missing; echo kernel/notaqs.ko: >$modules/modules.dep"
	assert_diagnosis not-loaded 'modprobe aqs' "$built"
	assert_diagnosis container 'modprobe aqs && docker run' "$missing; export container=podman"
	assert_diagnosis secure-boot 'mokutil --import' "$built; mount -t tmpfs none /sys
		mkdir -p /sys/kernel/security
		echo 'none [integrity] confidentiality' >/sys/kernel/security/lockdown"
	assert_diagnosis secure-boot 'mokutil --import' "$built; mount -t tmpfs none /sys
		mkdir -p /sys/firmware/efi/efivars; cd /sys/firmware/efi/efivars
		printf '\\6\\0\\0\\0\\1' >SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
}

run_tests rejects_invalid_command_lines explains_the_demo_deadlock \
	names_a_deleted_program_by_its_symbols names_a_stripped_program_by_its_file \
	run_shows_a_pthread_programs_deadlock run_forwards_arguments_environment_and_status \
	doctor_reports_a_usable_device doctor_reports_an_abi_mismatch \
	doctor_finds_a_bad_node_and_its_fix_works doctor_finds_why_the_module_is_missing
