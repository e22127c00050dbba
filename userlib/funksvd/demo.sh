#!/bin/sh
# SPDX-License-Identifier: MIT
#
# demo.sh [FILE]: train with aqs locks, kill a worker that holds two of them, and finish.
# The data is small, so that the demo is quick in an emulator.
set -eu

dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
trap 'exit 130' INT TERM

if [ $# -gt 0 ]; then
	ratings=$1
else
	ratings=$dir/generated.csv
	funksvd generate --ratings 50000 >"$ratings"
fi

echo "Four worker processes contend for a lock on each user and item."
echo "In the second epoch, one is killed while it holds two of them."
echo
funksvd train --processes 4 --lock aqs --granularity row --kill 1 --factors 16 --holdout 0.2 \
	--model "$dir/model" -- "$ratings" 2>&1

echo
echo "Recommendations for the first users:"
funksvd recommend "$dir/model" --all --top 3 | head -n 10
