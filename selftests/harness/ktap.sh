# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# run_tests FUNCTION...: run shell tests and print KTAP. Each function runs in a temporary
# directory. It fails at its first failing command, and is skipped if it returns $SKIP.

SKIP=77

run_tests()
{
	local number=0 failed=0 temp_directory test

	temp_directory=$(mktemp -d)
	# shellcheck disable=SC2064
	trap "rm -rf '$temp_directory'" EXIT
	printf 'KTAP version 1\n1..%d\n' $#
	for test; do
		mkdir "$temp_directory/$((++number))"
		(
			set -eux -o pipefail
			cd "$temp_directory/$number"
			"$test"
		) >"$temp_directory/log" 2>&1
		case $? in
		0) echo "ok $number $test" ;;
		"$SKIP") echo "ok $number $test # SKIP" ;;
		*)
			tail -n 40 "$temp_directory/log" | sed 's/^/# /'
			echo "not ok $number $test"
			failed=1
			;;
		esac
	done
	return $failed
}
