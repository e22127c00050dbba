#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Runs handoff.c under libaqs-pthread.so, together with other code that interposes on libc.

# shellcheck source=../harness/ktap.sh
. "$(dirname "$(realpath "$0")")/../harness/ktap.sh"

if [[ ! -e /dev/aqs && ! $AQS_REQUIRE_DEVICE ]]; then
	echo "1..0 # SKIP there is no /dev/aqs"
	exit 4
fi

preload=$AQS_BUILD/lib/libaqs-pthread.so

# run_in_both_orders LIBRARY COMMAND...
run_in_both_orders()
{
	timeout 120 env "LD_PRELOAD=$1:$preload" "${@:2}"
	timeout 120 env "LD_PRELOAD=$preload:$1" "${@:2}"
}

deepbind_plugin_shares_objects_with_its_host()
{
	timeout 120 env "LD_PRELOAD=$preload" handoff "$AQS_BUILD/bin/handoff-plugin"
}

locking_wrapper_sees_calls_in_either_order()
{
	run_in_both_orders "$AQS_BUILD/bin/locking-wrapper" handoff >output
	[ "$(xargs <output)" = "wrapped wrapped" ]
}

libfaketime_translates_deadlines_in_either_order()
{
	local libraries=(/usr/lib/*/faketime/libfaketime.so.1)

	run_in_both_orders "${libraries[0]}" FAKETIME=-30d handoff
	run_in_both_orders "${libraries[0]}" FAKETIME=+30d handoff
}

address_sanitizer_starts()
{
	timeout 120 env "LD_PRELOAD=$preload" ASAN_OPTIONS=detect_leaks=0 handoff-asan
}

thread_sanitizer_reports_no_race()
{
	timeout 120 env "LD_PRELOAD=$preload" handoff-tsan
}

run_tests deepbind_plugin_shares_objects_with_its_host locking_wrapper_sees_calls_in_either_order \
	libfaketime_translates_deadlines_in_either_order address_sanitizer_starts \
	thread_sanitizer_reports_no_race
