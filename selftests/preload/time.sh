#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# time.sh [RUNS [WORKLOAD...]]: time workloads.sh on glibc and on aqs alternately. Prints the
# median and range in milliseconds.
set -euo pipefail
shopt -s inherit_errexit

# shellcheck source=workloads.sh
. "$(dirname "$0")/workloads.sh"
runs=${1:-5}
[ $# -lt 2 ] || workloads=("${@:2}")
declare -A preloads=([glibc]='' [aqs]=$AQS_BUILD/lib/libaqs-pthread.so)

run_program()
{
	local start=${EPOCHREALTIME/[.,]/} status=0

	LD_PRELOAD=${preloads[$locks]} "$@" || status=$?
	echo $((${EPOCHREALTIME/[.,]/} - start)) >>elapsed_us
	return $status
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
for workload in "${workloads[@]}"; do
	for ((run = 0; run < runs; run++)); do
		for locks in glibc aqs; do
			("$workload")
			awk '{ us += $1 } END { print int(us / 1000) }' elapsed_us >>"$locks"
			rm elapsed_us
		done
	done
	printf %-18s "$workload"
	for locks in glibc aqs; do
		sort -n $locks | awk -v name=$locks '{ ms[NR] = $1 }
			END { printf "  %s %d (%d-%d)", name, ms[int((NR + 1) / 2)], ms[1], ms[NR] }'
		rm $locks
	done
	echo
done
