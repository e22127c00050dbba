#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# The demo of `make run`: a worker is killed while it holds two locks, and training completes.

echo 'KTAP version 1'
if [ ! -e /dev/aqs ] && [ -z "${AQS_REQUIRE_DEVICE-}" ]; then
	echo '1..0 # SKIP no /dev/aqs'
	exit 4
fi
echo 1..1
output=$(funksvd generate --ratings 5000 | "$(dirname "$0")/../../userlib/funksvd/demo.sh" - 2>&1)
case $?$output in
0*'replaced: 1, locks recovered: 2'*'RMSE 0.'*'user,rank,item,score'*)
	echo 'ok 1 demo'
	;;
*)
	echo "$output" | sed 's/^/# /'
	echo 'not ok 1 demo'
	exit 1
	;;
esac
