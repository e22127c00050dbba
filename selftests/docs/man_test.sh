#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Checks the generated manual pages against the declarations that the compiler finds in <aqs.h>.

# shellcheck source=../harness/ktap.sh
. "$AQS_SOURCE/selftests/harness/ktap.sh"

man_directory=$AQS_BUILD/man

# list_prototypes C_FILE SOURCE_PATTERN: print the prototypes of the external functions that are
# declared in the source files whose names match SOURCE_PATTERN, as the compiler formats them.
list_prototypes()
{
	gcc -I"$AQS_SOURCE/userlib/include" -I"$AQS_SOURCE/uapi" -Werror -fsyntax-only \
		-aux-info prototypes "$1"
	sed -n "s|^/\* [^ ]*$2:[0-9]*:.. \*/ extern ||p" prototypes | sort
}

list_public_prototypes()
{
	echo '#include <aqs.h>' >header.c
	list_prototypes header.c /aqs.h
}

get_function_name()
{
	grep -oP '\w+(?= \()' <<<"$1" | sed -n 1p
}

# find_page FUNCTION: print the path of the page that `man FUNCTION` shows.
find_page()
{
	local target

	target=$(sed -n '1s|^\.so man3/||p' "$man_directory/$1.3")
	echo "$man_directory/${target:-$1.3}"
}

list_pages()
{
	grep -L '^\.so ' "$man_directory"/*.[34]
}

# print_section PAGE HEADING: print a section as plain text, with each paragraph on one line.
print_section()
{
	local text=${1##*/}.txt

	[ -e "$text" ] || mandoc -T ascii -O width=1000 "$1" | sed 's/.\x08//g' >"$text"
	mawk -v heading="$2" '/^[^ ]/ { selected = $0 == heading; next } selected' "$text"
}

# print_item PAGE HEADING FUNCTION: print the item of a section whose title names FUNCTION.
print_item()
{
	print_section "$1" "$2" |
		mawk -v name=" $3()" '/^       [^ ]/ { selected = index($0, name); next } selected'
}

pages_pass_mandoc_lint()
{
	list_pages | xargs mandoc -T lint
}

# The compiler rejects a SYNOPSIS whose prototypes conflict with those of the header.
synopses_declare_every_function()
{
	local page

	for page in $(list_pages | grep '\.3$'); do
		print_section "$page" SYNOPSIS
	done >synopses.c
	list_public_prototypes >expected
	grep -w aqs_mutex_lock expected
	list_prototypes synopses.c synopses.c | diff expected -
}

every_function_has_its_results()
{
	local name page prototype

	list_public_prototypes >public
	while read -r prototype; do
		name=$(get_function_name "$prototype")
		page=$(find_page "$name")
		print_section "$page" SYNOPSIS | grep "[ *]$name("
		print_item "$page" DESCRIPTION "$name" | grep .
		print_item "$page" "RETURN VALUE" "$name" | grep .
		[[ $prototype == "int "* ]] || continue

		print_item "$page" ERRORS "$name" >errors
		grep -E '^ +(E[A-Z]+\b|Only the errors that all calls have in common)' errors
		if [[ $name == *_try* ]]; then
			grep -w EBUSY errors
		fi
		if [[ $prototype == *"const struct timespec"* ]]; then
			grep -w ETIMEDOUT errors
			grep -w EINTR errors
		fi
	done <public
}

listed_errors_are_errno_values()
{
	local page

	for page in $(list_pages); do
		print_section "$page" ERRORS
	done | grep -owE 'E[A-Z]{2,}' | sort -u >listed
	gcc -include errno.h -dM -E -x c /dev/null | cut -d ' ' -f 2 | sort >defined
	comm -23 listed defined | diff /dev/null -
}

# An internal macro is one that the header defines below a comment that starts with "Internal:".
pages_show_no_internal_macros()
{
	mawk '/^\/\*/ { internal = 0 } /^(\/| )\* Internal:/ { internal = 1 } internal' \
		"$AQS_SOURCE/userlib/include/aqs.h" | grep -oP '^#define \K\w+' >internal
	grep -x AQS_OPAQUE internal
	list_pages | xargs sed 's/\\f.//g' | { grep -wFf internal || true; } | diff /dev/null -
}

every_ioctl_is_in_section_4()
{
	grep -ohP '^#define \KAQS_IOC_\w+' "$AQS_SOURCE"/uapi/linux/*.h | sort >expected
	grep -ohP '#define \KAQS_IOC_\w+' "$man_directory"/*.4 | sort | diff expected -
}

run_tests pages_pass_mandoc_lint synopses_declare_every_function every_function_has_its_results \
	listed_errors_are_errno_values pages_show_no_internal_macros every_ioctl_is_in_section_4
