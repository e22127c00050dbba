#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Tests the report that `make test` prints.

here=$(dirname "$(realpath "$0")")
# shellcheck source=../harness/ktap.sh
. "$here/../harness/ktap.sh"

# summarize SCRIPT [AWK-ARGUMENT]...: run SCRIPT as the suite a_test, and write the file `report`.
summarize()
{
	printf '#!/bin/sh\n%s\n' "$1" >a_test
	chmod +x a_test
	AQS_GUEST='' "$here/run-suites" ./a_test |
		mawk -v expected=a_test "${@:2}" -f "$here/summarize.awk" >report
}

# expect_failure LAST-LINE SCRIPT [AWK-ARGUMENT]...
expect_failure()
{
	summarize "${@:2}" && return 1
	[ "$(tail -n 1 report)" = "$1" ]
}

passing_suite_prints_one_line()
{
	summarize 'printf "1..2\n# detail\nok 1 first\nok 2 second # SKIP\n"'
	[ "$(wc -l <report)" = 2 ]
	grep -E '^ok +a_test +[0-9]+ s  1 passed, 0 failed, 1 skipped$' report
}

verbose_prints_every_result()
{
	summarize 'printf "1..1\nok 1 first\n"' -v verbose=1
	grep -x 'ok 1 first' report
}

only_failed_tests_print_details()
{
	expect_failure '1 passed, 1 failed' \
		'printf "1..2\n# first detail\nok 1 first\n# second detail\nnot ok 2 second\n"'
	grep -x '# second detail' report
	grep -x 'FAILED a_test: not ok 2 second' report
	[ "$(grep -c first report)" = 0 ]
}

incomplete_suites_fail()
{
	expect_failure '1 passed, 1 failed' 'printf "1..2\nok 1 first\n# last output\n"'
	grep -x '# last output' report
	expect_failure '1 passed, 1 failed' 'printf "1..1\nok 1 first\n"; exit 3'
	expect_failure '1 passed, 1 failed' 'printf "1..1\nok 1 first\n"' -v expected='a_test b_test'
	grep -x 'FAILED b_test: did not finish' report
}

run_tests passing_suite_prints_one_line verbose_prints_every_result \
	only_failed_tests_print_details incomplete_suites_fail
