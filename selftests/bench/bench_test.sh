#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Runs one case of each workload and checks its results. No assertion depends on speed.

# shellcheck source=smoke.sh
. "$(dirname "$0")/smoke.sh"

if [ ! -e /dev/aqs ] && [ -z "$AQS_REQUIRE_DEVICE" ]; then
	echo "1..0 # SKIP there is no /dev/aqs"
	exit 4
fi
run_smoke_tests aqs-bench mutex/saturated/2 fair/saturated/procs/2 rwlock/1%/2 \
	sem/4-permits/64 cond/ping-pong/procs/2 cond/broadcast/65 queue/2 barrier/2 \
	mq/4KiB/procs/2 \
	latch/relay/2 poll/relay/2 trainer/row/8 idle/mutex/8 recovery/mutex/1 attached/rwlock/10 \
	solo/read-200/1 reentry/mutex/1 new-thread/mutex/1 try/queue/1 failed-try/mutex/procs/2 \
	mutex/pair/2 timed/sem/2 share/queue/producers/8
