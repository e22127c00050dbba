#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
set -euo pipefail
shopt -s inherit_errexit

print_usage_and_exit()
{
	cat <<'EOF'
Usage: bench.sh epochs MF-TRAIN [FACTORS]      LIBMF and funksvd at equal epochs, and then
                                               predict and recommend on one and two threads
       bench.sh peer MF-TRAIN [FACTORS [L2]]   LIBMF and funksvd at equal RMSE
       bench.sh scale RATINGS...               train, predict and recommend at these sizes

Times whole commands, with funksvd from PATH and mf-predict from the directory of MF-TRAIN.
Each figure is the median of ROUNDS runs (default 3). The generated ratings are kept in
BENCH_DIR if that is set.
EOF
	exit 2
}

rounds=${ROUNDS:-3}
if [ -z "${BENCH_DIR-}" ]; then
	BENCH_DIR=$(mktemp -d)
	trap 'rm -rf "$BENCH_DIR"' EXIT
fi
model=$BENCH_DIR/model

# generate_data RATINGS: in random order and in LIBMF's format, with every tenth row for testing.
generate_data()
{
	train=$BENCH_DIR/$1.train test=$BENCH_DIR/$1.test
	[ ! -e "$test" ] || return 0
	funksvd generate --ratings "$1" --users $(($1 / 143)) --items 10000 |
		tail -n +2 | tr , ' ' | shuf |
		awk -v train="$train" -v test="$test.new" '{ print >(NR % 10 ? train : test) }'
	mv "$test.new" "$test"
}

# measure_command NAME COMMAND...: append its elapsed time, CPU time and memory to NAME's samples.
measure_command()
{
	command time -o "$BENCH_DIR/sample" -f '%e %U %S %M' "${@:2}" >"$BENCH_DIR/output"
	awk '{ print $1, $2 + $3, int($4 / 1000) }' "$BENCH_DIR/sample" >>"$BENCH_DIR/$1.samples"
}

# get_median NAME FIELD
get_median()
{
	cut -d ' ' -f "$2" "$BENCH_DIR/$1.samples" | sort -n | sed -n "$((rounds / 2 + 1))p"
}

evaluate_expression()
{
	awk "BEGIN { printf \"%.3g\", ($1) }"
}

# print_table NAME...: print the samples in the format of docs/trainer.md.
print_table()
{
	local name

	printf '| command | elapsed | CPU time | memory |\n|---|---|---|---|\n'
	for name; do
		printf '| %s | %.2f s | %.2f s | %s MB |\n' "$name" "$(get_median "$name" 1)" \
			"$(get_median "$name" 2)" "$(get_median "$name" 3)"
	done
}

# print_speedup LIBMF-NAME FUNKSVD-NAME
print_speedup()
{
	echo "funksvd trains $(evaluate_expression "$(get_median "$1" 1) / $(get_median "$2" 1)") times as fast"
}

# get_libmf_rmse MF-TRAIN: the test RMSE of LIBMF's last model.
get_libmf_rmse()
{
	"$(dirname "$1")/mf-predict" "$test" "$model.libmf" /dev/null | sed 's/.* //'
}

# The test RMSE of funksvd's last model.
get_funksvd_rmse()
{
	funksvd eval "$model" "$test" --quiet --top 0 | sed -n 's/^RMSE \([^,]*\),.*/\1/p'
}

compare_at_equal_epochs()
{
	local factors=${2:-32}

	for _ in $(seq "$rounds"); do
		measure_command 'LIBMF train' "$1" --quiet -s 2 -k "$factors" -t 20 "$train" "$model.libmf"
		measure_command train funksvd train "$train" --quiet --threads 2 --factors "$factors" \
			--epochs 20 --model "$model"
		for threads in 1 2; do
			measure_command "predict --threads $threads" \
				funksvd predict "$model" "$test" --quiet --threads $threads
			measure_command "recommend --all --threads $threads" \
				funksvd recommend "$model" --all --threads $threads
		done
	done
	print_table 'LIBMF train' train 'predict --threads '{1,2} 'recommend --all --threads '{1,2}
	print_speedup 'LIBMF train' train
	echo "test RMSE: LIBMF $(get_libmf_rmse "$1"), funksvd $(get_funksvd_rmse)"
}

compare_at_equal_rmse()
{
	local factors=${2:-32} l2=${3:-0.1} epochs=1 target_rmse rmse
	local libmf=("$1" --quiet -s 2 -k "$factors" -l2 "$l2" "$train" "$model.libmf")
	local funksvd=(funksvd train "$train" --quiet --model "$model" --threads 2 --factors "$factors")

	for _ in $(seq "$rounds"); do
		measure_command 'LIBMF train' "${libmf[@]}"
	done
	target_rmse=$(get_libmf_rmse "$1")
	while :; do
		"${funksvd[@]}" --epochs $epochs >/dev/null
		rmse=$(get_funksvd_rmse)
		[ "$(evaluate_expression "$rmse > $target_rmse")" = 1 ] || break
		((epochs < 40)) || { echo "funksvd does not reach RMSE $target_rmse" >&2 && exit 1; }
		epochs=$((epochs + 1 + epochs / 3))
	done
	for _ in $(seq "$rounds"); do
		measure_command "train --epochs $epochs" "${funksvd[@]}" --epochs $epochs
		measure_command train "${funksvd[@]}"
	done
	print_table 'LIBMF train' "train --epochs $epochs" train
	print_speedup 'LIBMF train' "train --epochs $epochs"
	echo "test RMSE: LIBMF $target_rmse, funksvd $rmse, and $(get_funksvd_rmse) with early stopping"
}

measure_scale()
{
	for _ in $(seq "$rounds"); do
		measure_command "train, $1" funksvd train "$train" --quiet --threads 2 --factors 32 \
			--epochs 20 --model "$model"
		measure_command "predict, $1" funksvd predict "$model" "$test" --quiet --threads 2
		measure_command "recommend, $1" funksvd recommend "$model" --all --threads 2
	done
	print_table {train,predict,recommend}", $1"
}

rm -f "$BENCH_DIR"/*.samples
case ${1-}:${2+given} in
epochs:given)
	generate_data 10000000
	compare_at_equal_epochs "${@:2}"
	;;
peer:given)
	generate_data 10000000
	compare_at_equal_rmse "${@:2}"
	;;
scale:given)
	for size in "${@:2}"; do
		generate_data "$size"
		measure_scale "$size"
	done
	;;
*)
	print_usage_and_exit
	;;
esac
