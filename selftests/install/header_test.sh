#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Tests that <aqs.h> compiles in every supported dialect, and that its annotations detect misuse.

here=$(dirname "$(realpath "$0")")
# shellcheck source=../harness/ktap.sh
. "$here/../harness/ktap.sh"

include=$AQS_SOURCE/userlib/include
strict=(-I"$include" -I"$AQS_SOURCE/uapi" -Wall -Wextra -pedantic -Wconversion -Wshadow
	-Wundef -Werror -c)

compiles_as_c11_to_c23()
{
	local options

	for options in -std=c{11,17,23}:-O{0,2}; do
		gcc "${options%:*}" "${options#*:}" "${strict[@]}" "$here/consumer.c"
		clang-22 "${options%:*}" "${options#*:}" "${strict[@]}" -Wthread-safety "$here/consumer.c"
	done
}

compiles_as_cxx17_to_cxx26()
{
	local options arguments=(-x c++ "${strict[@]}" -Wold-style-cast "$here/consumer.c")

	for options in -std=c++{17,20,23,26}:-O{0,2}; do
		g++ "${options%:*}" "${options#*:}" "${arguments[@]}"
		clang-22 "${options%:*}" "${options#*:}" -Wthread-safety "${arguments[@]}"
	done
}

# count_inline_references COMPILER OPTION...: print 1 if the fast paths are inlined, and 0 if not.
count_inline_references()
{
	"$@" "${strict[@]}" "$here/consumer.c" || return
	nm consumer.o | grep -c ' U aqs_internal_thread_page' || true
}

fast_paths_are_inlined_only_for_speed()
{
	local option

	[ "$(count_inline_references gcc -O2)$(count_inline_references clang-22 -O2)" = 11 ]
	for option in -O0 -Os -DAQS_NO_INLINE -fsanitize=thread -fsanitize=memory; do
		[ "$(count_inline_references clang-22 -O2 $option)" = 0 ]
	done
}

# expect_error MESSAGE COMMAND...: COMMAND must fail and print MESSAGE.
expect_error()
{
	"${@:2}" 2>stderr && return 1
	grep -- "$1" stderr
}

# expect_diagnostic MESSAGE STATEMENTS
expect_diagnostic()
{
	local options

	printf '#include "%s"\nint misuse(void) { %s }\n' "$here/consumer.c" "$2" >misuse.c
	for options in {-xc,-xc++}:{-O0,-O2}; do
		expect_error "$1" clang-22 "${options%:*}" "${options#*:}" "${strict[@]}" -Wthread-safety misuse.c
	done
}

misuse_is_caught()
{
	expect_diagnostic "requires holding mutex 'lock'" 'return balance;'
	expect_diagnostic "requires holding mutex 'lock'" 'return aqs_cond_wait(&balance_changed, &lock);'
	expect_diagnostic "releasing mutex 'lock' that was not held" 'return aqs_mutex_unlock(&lock);'
	expect_diagnostic "requires holding mutex 'lock'" \
		'int rc = aqs_mutex_lock(&lock); aqs_mutex_unlock(&lock); return rc + balance;'
	expect_diagnostic "'table_lock' exclusively" 'int rc = aqs_rwlock_rdlock(&table_lock); return entry = rc;'
	expect_diagnostic "ignoring return value" 'aqs_mutex_lock(&lock); return 0;'
}

manual_example_compiles()
{
	{
		printf '#include <aqs.h>\naqs_mutex_t lock;\n'
		echo 'void repair(void) AQS_REQUIRES(lock), update(void) AQS_REQUIRES(lock);'
		echo 'aqs_mq_t *mq;'
		echo 'void set_aside(void *data, size_t size), process(void *data, size_t size);'
		echo 'int example(void) {'
		sed -n 's/^ \*\t//p' "$include/aqs.h"
		echo 'return 0; }'
	} >example.c
	clang-22 -std=c11 "${strict[@]}" -Wthread-safety example.c
}

time64_on_32_bits_is_rejected()
{
	local compiler=(clang-22 --target=i686-linux-gnu)

	"${compiler[@]}" -std=c11 "${strict[@]}" "$here/consumer.c"
	expect_error "32-bit time_t" "${compiler[@]}" -D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64 \
		"${strict[@]}" "$here/consumer.c"
	gcc -D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64 "${strict[@]}" "$here/consumer.c"
}

run_tests compiles_as_c11_to_c23 compiles_as_cxx17_to_cxx26 fast_paths_are_inlined_only_for_speed \
	misuse_is_caught manual_example_compiles time64_on_32_bits_is_rejected
