#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The readers under ASan and UBSan. FUZZ_RUNS and FUZZ_SEED make a longer or another run.
# shellcheck disable=SC2317 # run_tests calls the functions
here=$(dirname "$(realpath "$0")")
. "$here/../harness/ktap.sh"

run_fuzzer()
{
	funksvd-fuzz -seed="${FUZZ_SEED:-1}" -runs="${FUZZ_RUNS:-5000}" -max_len=1024 -timeout=60 .
}

ratings()
{
	printf '\0Title\n\nuserId,movieId,rating,time\r\n1,"a,""b",4.5,9\r\n2,b,-1e2,9\r\n' >csv
	printf '\2001;07;4,5\n2;b;1.234\n2;07;3\n' >semicolons
	printf '\200a::b::1\n"c::"::d::2\n' >colons
	printf '\0# note\n1 2\t3\n1 3 4\n' >blanks
	printf '\0%%%%MatrixMarket matrix coordinate real symmetric\n%%\n2 2 1\n2 1 4\n' >matrix_market
	printf '\0\377\376a\0\t\0b\0\t\0\63\0' >utf16
	printf '\200user,item,rating,date\n1.0,1e+05,3,1/31/24 1:00 PM\n1,"100,000",4,2024-02-01T10:00+01\n' >timestamps
	printf '\200"user" "item" "rating"\n"1" 1 2 3\n"2" 1 3 4\n---\n(2 rows)\n' >row_names
	{ printf '\0' && echo 1,2,3 | gzip; } >gzipped
	run_fuzzer
}

models()
{
	cp "$here"/format-*.model .
	run_fuzzer
}

run_tests ratings models
