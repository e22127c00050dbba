# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=sh

# run_smoke_tests PROGRAM CASE...: print a KTAP result for each case. A case passes if it runs and
# every implementation gives a correct result.
run_smoke_tests()
{
	program=$1 number=0 failures=0
	shift
	echo "TAP version 13"
	echo "1..$#"
	for case_name; do
		number=$((number + 1))
		if output=$("$program" --check --ms 2 --cells "^$case_name\$") &&
			echo "$output" | grep -q '"aqs":{"rate"'; then
			echo "ok $number $case_name"
		else
			echo "not ok $number $case_name"
			failures=$((failures + 1))
		fi
	done
	[ $failures = 0 ]
}
