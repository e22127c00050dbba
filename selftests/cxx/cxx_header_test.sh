#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Tests that <aqs.hpp> and the manual's C++ code compile, and that the fast paths stay inline.

here=$(dirname "$(realpath "$0")")
# shellcheck source=../harness/ktap.sh
. "$here/../harness/ktap.sh"

strict=(-I"$AQS_SOURCE/userlib/include" -I"$AQS_SOURCE/uapi" -Wall -Wextra -pedantic -Wconversion
	-Wshadow -Wundef -Wold-style-cast -Werror)

# print_code_blocks LANGUAGE
print_code_blocks()
{
	sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{ /^\`\`\`/!p }" "$AQS_SOURCE/docs/cpp.md"
}

manual_compiles_as_cxx23_and_cxx26()
{
	local arguments=("${strict[@]}" -fsyntax-only manual.cc)

	print_code_blocks cpp >manual.cc
	grep -q '<aqs.hpp>' manual.cc
	# Between them, these options select the plain, inline and ThreadSanitizer forms of the C calls.
	g++ -std=c++23 -fsanitize=thread "${arguments[@]}"
	g++ -std=c++26 -O2 "${arguments[@]}"
	clang++-22 -std=c++23 -Wthread-safety "${arguments[@]}"
	clang++-22 -std=c++26 -O2 -Wthread-safety "${arguments[@]}"
}

manual_has_cmake_file_of_example()
{
	print_code_blocks cmake | diff - <(sed 1d "$AQS_SOURCE/userlib/examples/service/CMakeLists.txt")
}

older_standard_is_rejected()
{
	g++ -std=c++20 "${strict[@]}" -E -x c++ - <<<'#include <aqs.hpp>' >/dev/null 2>stderr && return 1
	grep 'needs C++23' stderr
}

# print_function NAME: print its instructions and relocations, and those of its cold part.
print_function()
{
	objdump -dr --no-show-raw-insn --section=".text.$1" --section=".text.unlikely.$1" fast_paths.o
}

# list_references NAME: print the C functions and variables of libaqs that the function uses.
list_references()
{
	print_function "$1" | grep -oP 'R_\w+\s+\Kaqs_\w+' | sort -u
}

fast_paths_are_inline()
{
	local compiler pair

	for compiler in g++ clang++-22; do
		$compiler -std=c++23 -O2 -ffunction-sections "${strict[@]}" -c "$here/fast_paths.cc"
		for pair in mutex:mutex mutex:guard mutex:with_lock read:read semaphore:semaphore; do
			diff <(list_references "c_${pair%:*}") <(list_references "cxx_${pair#*:}")
			print_function "cxx_${pair#*:}" | grep -E 'cmpxchg|cas|ldaxr'
		done
	done
}

run_tests manual_compiles_as_cxx23_and_cxx26 manual_has_cmake_file_of_example \
	older_standard_is_rejected fast_paths_are_inline
