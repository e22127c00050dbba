# SPDX-License-Identifier: GPL-2.0-only
#
# Counts the KTAP results in the output of run-suites. Prints one line for each suite, the output of
# each failed test, and the totals.
#
#   expected	the names of the suites that must run
#   verbose	if not empty, print all output
#
# These also count as failures: a suite that reports fewer results than it planned, an exit status
# that its results do not explain, and a "Bail out!" line. An expected failure counts as skipped.

function format_counts(pass_count, fail_count, skip_count)
{
	return sprintf("%d passed, %d failed%s", pass_count, fail_count,
		       skip_count ? ", " skip_count " skipped" : "")
}

# Prints the output since the previous result, which belongs to the failure.
function record_failure(description,    i)
{
	failures[++failed] = description
	for (i = 1; i <= buffered_count; i++)
		print buffered[i]
	buffered_count = 0
	fflush()
}

function start_suite(name)
{
	suite = name
	planned_count = -1
	result_count = 0
	passed_before = passed
	failed_before = failed
	skipped_before = skipped
}

function finish_suite(status, seconds)
{
	if (planned_count != result_count)
		record_failure(suite ": " result_count " results, " \
			       (planned_count < 0 ? "no plan" : planned_count " planned") \
			       ", exit status " status)
	else if (status != 0 && status != KSFT_SKIP && failed == failed_before)
		record_failure(suite ": exit status " status)
	else if (status == KSFT_SKIP && !result_count)
		skipped++
	printf "%-4s %-28s %4d s  %s\n", failed == failed_before ? "ok" : "FAIL", suite, seconds,
	       format_counts(passed - passed_before, failed - failed_before, skipped - skipped_before)
	fflush()
	finished[suite] = 1
	buffered_count = 0
	suite = ""
}

BEGIN { KSFT_SKIP = 4 }

/^# selftests: [^ ]+$/ { start_suite($3) }

{
	if (verbose || !suite) {
		print
		fflush()
	} else {
		buffered[++buffered_count] = $0
	}
}

/# selftests: [^ ]+ exited with [0-9]+ after [0-9]+ s$/ { finish_suite($(NF - 3), $(NF - 1)) }
/^Bail out!/ { record_failure((suite ? suite ": " : "") $0) }
!suite { next }

/^1\.\.[0-9]+/ { planned_count = substr($1, 4) + 0 }
/^not ok( |$)/ {
	result_count++
	record_failure(suite ": " $0)
}
/^ok( |$)/ {
	result_count++
	buffered_count = 0
	if (toupper($0) ~ /# *(SKIP|XFAIL)/)
		skipped++
	else
		passed++
}

END {
	expected_count = split(expected, names)
	for (i = 1; i <= expected_count; i++)
		if (!(names[i] in finished))
			record_failure(names[i] ": did not finish")
	if (!passed && !failed && !skipped)
		record_failure("no test ran")
	for (i = 1; i <= failed; i++)
		print "FAILED " failures[i]
	print format_counts(passed, failed, skipped)
	exit failed != 0
}
