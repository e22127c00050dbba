#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Runs contended cases briefly on real cores, and checks their results.

# shellcheck source=smoke.sh
. "$(dirname "$0")/smoke.sh"

run_smoke_tests aqs-bench-hosted solo/mutex/1 mutex/saturated/8 rwlock/1%/8 queue/8 barrier/4 \
	cond/broadcast/65 poll/relay/2
