#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Checks that the Markdown pages agree with the source code and with each other.

# shellcheck source=../harness/ktap.sh
. "$AQS_SOURCE/selftests/harness/ktap.sh"

pages=("$AQS_SOURCE"/*.md "$AQS_SOURCE"/docs/*.md)

# examples_test builds and runs the examples, so an excerpt from them is known to work.
c_excerpts_come_from_the_examples()
{
	local examples excerpt

	examples=$(cat "$AQS_SOURCE"/userlib/examples/*.[ch])
	mawk '/^```/ { file = $0 == "```c" ? "excerpt" ++count : ""; next } file { print >file }' \
		"${pages[@]}"
	[ -s excerpt1 ]
	set +x
	for excerpt in excerpt*; do
		[[ $examples == *"$(cat "$excerpt")"* ]] || { cat "$excerpt" && return 1; }
	done
}

# list_anchors PAGE: print the anchor of each heading.
list_anchors()
{
	sed -nE '/^#+ /{ s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; s/.*/\L&/p }' "$1"
}

link_targets_exist()
{
	local anchor page path target

	for page in "${pages[@]}"; do
		while IFS='#' read -r path anchor; do
			target=$(dirname "$page")/${path:-$(basename "$page")}
			[ -e "$target" ]
			[ -z "$anchor" ] || list_anchors "$target" | grep -Fx "$anchor"
		done < <(grep -oP '\]\(\K[^):]+(?=\))' "$page")
	done
}

mentioned_identifiers_are_declared()
{
	grep -ohP '\x60\Kaqs_[a-z_]+(?=[\x60(])' "${pages[@]}" | sort -u >mentioned
	grep -rohP 'aqs_[a-z_]+' "$AQS_SOURCE"/{kmod,uapi,userlib} --include='*.h' >declared
	grep -ohP '"\Kaqs_[a-z_]+' "$AQS_SOURCE/userlib/aqsctl/metrics.c" >>declared
	sort -uo declared declared
	[ -s mentioned ]
	comm -23 mentioned declared | diff /dev/null -
}

# The design page follows the code by function name, which includes static functions.
functions_in_the_design_exist()
{
	grep -ohP '\x60\K\w+(?=\(\)\x60)' "$AQS_SOURCE/docs/design.md" | sort -u >mentioned
	grep -rohP '^\w.*?\b\K\w+(?=\()' "$AQS_SOURCE"/{kmod,userlib} --include='*.[ch]' |
		sort -u >defined
	[ -s mentioned ]
	comm -23 mentioned defined | diff /dev/null -
}

run_tests c_excerpts_come_from_the_examples link_targets_exist \
	mentioned_identifiers_are_declared functions_in_the_design_exist
