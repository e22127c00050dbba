#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Runs the pthread tests under libaqs-pthread.so, and merges their results into one KTAP stream.

preload=$AQS_BUILD/lib/libaqs-pthread.so

if [[ ! -e /dev/aqs && ! $AQS_REQUIRE_DEVICE ]]; then
	echo "1..0 # SKIP there is no /dev/aqs"
	exit 4
fi

# The command runs in a mount namespace with an empty /dev, which hides the device.
exits_without_the_module()
{
	local output

	# shellcheck disable=SC2016
	output=$(unshare -rm sh -c 'mount -t tmpfs none /dev && LD_PRELOAD=$0 sh -c "echo ran"' \
		"$preload" 2>&1)
	[[ $? == 127 && $output == *"/dev/aqs"*"not loaded" ]] || { echo "# $output" && false; }
}

rejects_an_invalid_option()
{
	local output

	output=$(AQS_ON_DEATH=yes LD_PRELOAD=$preload bash -c 'echo ran' 2>&1)
	[[ $? == 127 && $output == *"AQS_ON_DEATH=yes"* ]] || return
	output=$(aqsctl run --on-death=yes -- echo ran 2>&1)
	[[ $? == 2 && $output == *"keep or release"* ]]
}

echo KTAP version 1
{
	for program in "$AQS_BUILD"/bin/{pthread_*_test,preload-extensions}; do
		LD_PRELOAD=$preload "$program" "$@" 2>&1 || echo "not ok 0 ${program##*/}: status $?"
	done
	aqsctl run --on-death=release -- preload-release "$@" 2>&1 ||
		echo "not ok 0 preload-release: status $?"
	for test in exits_without_the_module rejects_an_invalid_option; do
		$test || printf 'not '
		echo "ok 0 $test"
	done
} | awk '/^(not )?ok [0-9]/ { sub(/[0-9]+/, ++results); failed += /^not/ }
	!/^(TAP version|1\.\.)/ { print; fflush() }
	END { print "1.." results; exit failed > 0 }'
