#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Verify each Spin model in this directory. Its assertions must hold in every state, and one of them
# must fail when any one of its STEP() or KEPT() steps is omitted.

model_directory=$(dirname "$(readlink -f "$0")")
# shellcheck source=../harness/ktap.sh
. "$model_directory/../harness/ktap.sh"

# list_steps MODEL
list_steps()
{
	grep -oE '\b(STEP|KEPT)\([a-z_]+' "$model_directory/$1.pml" | cut -d '(' -f 2 | sort -u
}

# run_verifier MODEL OMITTED_STEP: search the model's states, and write the result to ./log.
run_verifier()
{
	# The verifier is built once for each model, above the scratch directories of the tests.
	local verifier=../$1.verifier

	if [ ! -x "$verifier" ]; then
		spin -a "$model_directory/$1.pml"
		gcc -w -DSAFETY -o "$verifier" pan.c
	fi
	# -E accepts blocked processes in a final state: each model asserts which may remain.
	OMIT=$2 "$verifier" -E -n -m20000 -w21 2>&1 | tee log
}

# check_model_holds MODEL
check_model_holds()
{
	run_verifier "$1" nothing
	grep -q 'errors: 0$' log
	sed -n 's/^ *\([0-9]*\) states, stored.*/# \1 states/p' log >&3
	! grep -qE 'too small|not completed' log
}

# check_model_fails MODEL OMITTED_STEP
check_model_fails()
{
	run_verifier "$1" "$2"
	grep -q '^pan:1: assertion violated' log
	! grep -q 'invalid array index' log
}

# add_test NAME COMMAND...: define the test function NAME, and append it to $tests.
add_test()
{
	eval "$1() { ${*:2}; }"
	tests+=("$1")
}

tests=()
for file in "$model_directory"/*.pml; do
	model=$(basename "$file" .pml)
	[ "$model" != step ] || continue
	add_test "${model}_holds" check_model_holds "$model"
	for step in $(list_steps "$model"); do
		add_test "${model}_fails_without_$step" check_model_fails "$model" "$step"
	done
done
run_tests "${tests[@]}" 3>&1
