#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Checks, as an unprivileged user, a system that has just booted with aqs installed.
set -eux -o pipefail

[ "$EUID" != 0 ]
aqsctl doctor

# shellcheck disable=SC2046
cc /opt/counter.c -o counter $(pkg-config --cflags --libs aqs)
[ "$(./counter count)" = 1 ]
[ "$(./counter count)" = 2 ]

funksvd generate --ratings 20000 >ratings.csv
funksvd train --lock aqs --granularity row --threads 4 --factors 8 --epochs 5 --holdout 0.2 --json \
	ratings.csv | grep '"rmse"'

aqsctl run -- grep -m1 libaqs-pthread /proc/self/maps
LD_PRELOAD=libaqs-pthread.so grep -m1 libaqs-pthread /proc/self/maps

set +x
echo "all checks passed"
