#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Check each litmus test in this directory with herd7, against Arm's memory model. AArch64 is the
# most weakly ordered architecture that aqs supports, and its emulation reorders nothing.
#
# A test has the instructions that the compiler emits, and its "exists" clause is the outcome that
# the protocol must forbid. An atomic operation is an exclusive load and store, as on Armv8.0,
# which orders less than the single instruction of later processors. In the module, smp_mb() is
# DMB ISH, smp_load_acquire() is LDAR and smp_store_release() is STLR.
#
# Two things are added to herd7's syntax. A line that begins with '#' is a comment. And
# STEP(name, actual, weakened) marks an ordering that the protocol needs: the outcome must become
# allowed when any one step is weakened.

litmus_directory=$(dirname "$(readlink -f "$0")")
# shellcheck source=../harness/ktap.sh
. "$litmus_directory/../harness/ktap.sh"

herd_root=$("$litmus_directory/../vm/cache" herd) || exit

# list_steps TEST
list_steps()
{
	grep -oP '\bSTEP\(\K[a-z_]+' "$litmus_directory/$1.litmus" | sort -u
}

# check_outcome TEST WEAKENED_STEP OBSERVATION: OBSERVATION is Never or Sometimes.
check_outcome()
{
	sed -E -e '/^#/d' -e "s/STEP\($2, [^,]*, ([^)]*)\)/\1/g" \
		-e 's/STEP\([a-z_]+, ([^,]*), [^)]*\)/\1/g' "$litmus_directory/$1.litmus" >test.litmus
	"$herd_root/usr/bin/herd7" -set-libdir "$herd_root/usr/share/herdtools7/herd" test.litmus |
		tee log
	# The last number counts the other executions. Without any, "Never" would be vacuous.
	grep -qE "^Observation $1 $3 [0-9]+ [1-9]" log
}

# add_test NAME COMMAND...: define the test function NAME, and append it to $tests.
add_test()
{
	eval "$1() { ${*:2}; }"
	tests+=("$1")
}

tests=()
for file in "$litmus_directory"/*.litmus; do
	name=$(basename "$file" .litmus)
	add_test "${name}_holds" check_outcome "$name" nothing Never
	for step in $(list_steps "$name"); do
		add_test "${name}_fails_without_$step" check_outcome "$name" "$step" Sometimes
	done
done
run_tests "${tests[@]}"
