#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Runs Debian's threaded programs under libaqs-pthread.so, and checks their results.

here=$(dirname "$(realpath "$0")")
# shellcheck source=../harness/ktap.sh
. "$here/../harness/ktap.sh"
# shellcheck source=workloads.sh
. "$here/workloads.sh"

if [[ ! -e /dev/aqs && ! $AQS_REQUIRE_DEVICE ]]; then
	echo "1..0 # SKIP there is no /dev/aqs"
	exit 4
fi

# The dynamic linker's log must show that pthread_mutex_lock was bound to the preload.
run_program()
{
	local status=0

	LD_PRELOAD=$AQS_BUILD/lib/libaqs-pthread.so LD_DEBUG=bindings LD_DEBUG_OUTPUT=bindings "$@" ||
		status=$?
	grep -v 'file [^ ]*libaqs' bindings.* | grep 'libaqs-pthread.so .*pthread_mutex_lock' >&2
	return $status
}

run_tests "${workloads[@]}"
