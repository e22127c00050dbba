#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# End-to-end tests of the funksvd command.
# shellcheck disable=SC2317 # run_tests calls the functions
here=$(dirname "$(realpath "$0")")
data=$(realpath -m "${RATINGS_DIR:-.}")
. "$here/../harness/ktap.sh"

# expect_failure STATUS MESSAGE ARGUMENT...
expect_failure()
{
	local status=0

	funksvd "${@:3}" >out 2>err || status=$?
	[ "$status" = "$1" ]
	grep -F -- "$2" err
}

make_model()
{
	funksvd generate --ratings 20000 >all.csv
	funksvd train all.csv --model model --factors 4
}

# expect_accuracy FILE HEADER-LINES BIAS-RMSE FUNK-RMSE NDCG, with every fifth row held out
expect_accuracy()
{
	[ -r "$data/$1" ] || return "$SKIP"
	tail -n +$(($2 + 1)) "$data/$1" | awk '{ print >(NR % 5 ? "train" : "test") }'
	funksvd train train --test test --json |
		jq -e ".rmse <= $3 and .ndcg >= $5 and .ndcg > .most_popular.ndcg"
	funksvd train train --test test --json --method funk | jq -e ".rmse <= $4 and .ndcg >= $5"
}

accuracy_on_movielens()
{
	expect_accuracy ml-latest-small/ratings.csv 1 0.851 0.887 0.26
}

accuracy_on_movietweetings()
{
	expect_accuracy movietweetings-100k/ratings.dat 0 1.570 1.654 0.122
}

train_reports_statistics()
{
	funksvd generate --ratings 20000 >all.csv
	funksvd train all.csv --holdout 0.25 --epochs 7 --threads 3 --json >json 2>err
	jq -e '.ratings + .test_ratings == 20000 and (.test_ratings - 5000 | fabs) < 300' json
	jq -e '.epochs == 7 and .threads == 3 and .updates_per_second > 0 and .mae < .rmse' json
	grep 'from 1 to 5' err
	grep "lock: $(jq -r .lock json)" err
}

test_file_does_not_affect_training()
{
	make_model
	echo 1,1,1000 >test.csv
	funksvd train all.csv --model tested --factors 4 --test test.csv
	cmp model tested
}

eval_agrees_with_train_and_predict()
{
	make_model
	{ head -n 500 all.csv && printf 'nobody,1,3\n1,nothing,3\n'; } >test.csv
	rmse=$(funksvd train all.csv --factors 4 --test test.csv --json | jq .rmse)
	funksvd eval model test.csv --json |
		jq -e ".rmse == $rmse and .unknown_users == 1 and .unknown_items == 1"
	cut -d , -f 1,2 test.csv | funksvd predict model - | paste -d , test.csv - | tail -n +2 |
		awk -F , -v rmse="$rmse" '$1 != $4 || $2 != $5 { wrong = 1 } { sum += ($3 - $6) ^ 2 }
			END { exit wrong || (sqrt(sum / NR) - rmse) ^ 2 > 1e-10 }'
}

gzip_and_standard_input()
{
	make_model
	gzip -k all.csv
	funksvd train - --model piped --factors 4 <all.csv.gz
	cmp model piped
	head -c 20000 all.csv.gz >cut.gz
	expect_failure 1 'truncated or damaged' train cut.gz
}

recommend_and_fold_in()
{
	make_model
	[ "$(funksvd recommend model 1 2 --top 3 | cut -d , -f 1,2 | xargs)" = \
		'user,rank 1,1 1,2 1,3 2,1 2,2 2,3' ]
	funksvd recommend model --all --json | jq -es 'length == 200'
	funksvd recommend model nobody --json | jq -e '(.known_user | not) and (.items | length) == 10'

	printf 'new,1,5\nnew,2,1\nnew,nothing,3\n' >new.csv
	funksvd recommend model --fold-in new.csv --top 1000 >before
	[ "$(grep -c '^new,[0-9]*,[123],' before)" = 1 ]
	funksvd fold-in model new.csv --model model --json | jq -e '.added == 1 and .ignored == 1'
	funksvd recommend model new --top 1000 | cmp - before
}

exported_factors_give_the_prediction()
{
	make_model
	expected=$(funksvd predict model 7 9 --json | jq .prediction)
	{ funksvd export model users | grep '^7,' && funksvd export model items | grep '^9,'; } |
		paste -s -d , | awk -F , -v r="$expected" '{ r -= $2 + $3 + $10
			for (k = 4; k <= 7; k++) r -= $k * $(k + 7); exit r * r > 1e-10 }'
}

ids_stay_text()
{
	printf '"a,""b",=1+1,1\n-5,\033[2J,2\n' >special.csv
	funksvd train special.csv --model model
	funksvd predict model special.csv >out
	grep -F "\"a,\"\"b\",'=1+1," out
	grep '^-5,' out
	funksvd predict model special.csv --json | jq -es 'map(.item) == ["=1+1", "\u001b[2J"]'
	script -qec 'funksvd predict model special.csv' /dev/null | grep -F '\x1b[2J'
}

progress_only_on_a_terminal()
{
	make_model 2>err
	[ "$(grep -c '^epoch' err)" = 0 ]
	script -qec 'funksvd train all.csv --epochs 3' /dev/null >out
	[ "$(grep -c '^epoch .*RMSE.*updates/s' out)" = 3 ]
}

interrupt_keeps_the_old_model()
{
	local status=0

	make_model
	cp model old
	mkfifo log
	env --default-signal=INT funksvd train all.csv --model model --epochs 1000000 2>log &
	exec 3<log
	until read -r line <&3 && [[ $line = BiasSVD* ]]; do kill -0 $!; done
	kill -INT $!
	wait $! || status=$?
	[ "$status" = 130 ]
	grep 'nothing was saved' <&3
	cmp model old
}

errors_name_the_cause()
{
	make_model
	expect_failure 2 'bias or funk' train all.csv --method svd
	expect_failure 2 '--factors takes' train all.csv --factors -1
	expect_failure 2 'need aqs locks' train all.csv --processes 2 --lock pthread
	expect_failure 2 'usage: funksvd eval' eval model
	expect_failure 2 '--all' recommend model
	expect_failure 1 'missing.csv: No such file' train missing.csv
	expect_failure 1 'missing/model: No such file' train all.csv --model missing/model
	expect_failure 1 'is not a model' train all.csv --model all.csv
	expect_failure 1 'all.csv: not a funksvd model' eval all.csv model
	[ -e /dev/aqs ] || expect_failure 1 'need the aqs module' train all.csv --lock aqs
	status=0
	funksvd export model users >/dev/full || status=$?
	[ "$status" = 1 ]
}

c_example_matches_command()
{
	funksvd generate --ratings 20000 >all.csv
	funksvd train all.csv --model model
	[ "7,9,$(funksvd-example all.csv 7 9)" = "$(funksvd predict model 7 9 | tail -n 1)" ]
}

# Each release that changes the format adds a file here, and no file is ever removed.
format_1_model_loads()
{
	local model=$here/format-1.model

	funksvd predict "$model" bob heat --json | jq -e '.prediction - 2.404937 | fabs < 1e-4'
	[ "$(funksvd export "$model" users | cut -d , -f 1 | xargs)" = 'user ann bob cy' ]
	[ "$(funksvd recommend "$model" --all | cut -d , -f 1,3 | xargs)" = \
		'user,item ann,jaws bob,heat cy,up' ]
	echo ann,up,4 | funksvd fold-in "$model" - --model model
	[ "$(funksvd recommend model ann | cut -d , -f 3 | xargs)" = 'item jaws' ]
}

# Release 0.1.0 stored the ids of such a file verbatim.
model_with_float_ids_matches_integers()
{
	funksvd generate --ratings 2000 >all.csv
	sed '2,$s/,/.0,/g' all.csv >float.csv
	funksvd train all.csv --model model
	funksvd train float.csv --model converted
	cmp model converted
	funksvd train float.csv --model verbatim --verbatim-ids
	funksvd export verbatim users | grep '^7\.0,'
	cmp <(funksvd predict model all.csv) <(funksvd predict verbatim float.csv)
	funksvd predict model 7.0 9.0 --json | jq -e '.known_user and .known_item'
	echo 7.0,9.0,1 | funksvd fold-in verbatim - --model verbatim --json |
		jq -e '.added == 0 and .replaced == 1 and .ignored == 0'
}

columns_are_reported()
{
	printf 'when,Movie ID,stars,user\033\n2024-01-01,a,1,b\n2024-01-02,c,2,b\n' >in.csv
	funksvd train in.csv --model model --json 2>err |
		jq -e '.columns == {user: 4, item: 2, rating: 3, time: 1}'
	grep -F 'user is column 4 (user\x1b), item is column 2 (Movie ID), rating is column 3' err
	funksvd predict model in.csv 2>err
	grep 'item is column 2 (Movie ID)$' err
}

equal_ratings_require_implicit()
{
	funksvd generate --ratings 20000 | cut -d , -f 1,2 >pairs.csv
	sed '1s/$/,rating/; 2,$s/$/,1/' pairs.csv >ones.csv
	expect_failure 1 'every rating is 1; select' train ones.csv --model model
	[ ! -e model ]
	expect_failure 1 '--implicit' train pairs.csv
	funksvd train ones.csv --implicit --model model
	funksvd train pairs.csv --implicit --model same --holdout 0.2 --json |
		jq -e '.ndcg > 0.95 * .most_popular.ndcg and .ndcg > 0.1'
	funksvd recommend model 1 --json | jq -e '.items | length == 10 and all(.score == 0)'
	echo new,1 | funksvd recommend model --implicit --fold-in - | grep '^new,10,'
	make_model
	expect_failure 2 'trained with --implicit' fold-in model pairs.csv --implicit --model model
}

# The user "a" rated p, so the popularity order for a is q, r, s. Of those, r and s are relevant.
ranking_metrics_match_definitions()
{
	printf '%s\n' a,p,5 b,p,1 c,p,2 d,p,3 b,q,4 c,q,5 d,q,1 b,r,2 c,r,3 b,s,4 >train.csv
	printf '%s\n' a,p,5 a,q,3 a,r,4 a,s,5 a,unknown,5 unknown,q,5 d,r,1 >test.csv
	funksvd train train.csv --model model
	funksvd eval model test.csv --top 2 --json >json
	jq -e '.top == 2 and .relevant == 4 and .ranked_users == 1' json
	jq -e '.most_popular | .precision == 0.5 and .recall == 0.5 and
		(.ndcg - 1 / (1 + (3 | log2)) | fabs) < 1e-6' json
	funksvd eval model test.csv --top 2 | grep 'most popular: *nDCG 0.3869, precision 0.5000'
	funksvd eval model test.csv --relevant 6 --json | jq -e '.ranked_users == 0 and .ndcg == null'
	funksvd eval model test.csv --top 0 --json | jq -e 'has("ndcg") | not'
}

list_items()
{
	funksvd recommend model "$@" --json | jq -r '.items[].item'
}

candidates_and_exclusions()
{
	make_model
	list_items 1 --top 1000 >all
	sed -n '2p; 5p; 40p' all >subset
	list_items 1 --exclude subset | cmp - <(grep -vxFf subset all | sed -n 1,10p)
	{ echo unknown && tac subset; } | list_items 1 --candidates - 2>err | cmp - subset
	grep 'unknown items ignored: 1, starting with "unknown"' err
	list_items 1 --candidates subset --exclude <(sed -n 2p subset) | cmp - <(sed 2d subset)
	echo unknown >none
	expect_failure 1 'none of the --candidates' recommend model 1 --candidates none
	expect_failure 1 'line 1: 3 fields where one id' recommend model 1 --exclude all.csv
	expect_failure 2 'only one of the files' recommend model 1 --exclude - --candidates -
}

score_is_the_predicted_rating()
{
	make_model
	funksvd recommend model --all >lists
	cut -d , -f 1,3 lists | funksvd predict model - | paste -d , lists - |
		awk -F , 'NR > 1 && $7 > 1 && $7 < 5 { count++; if ($4 != $7) exit 1 }
			END { if (count < 1000) exit 1 }'
	funksvd recommend model 1 --rank-by rating --json | jq -e '[.items[].score] | . == (sort | reverse)'
}

fold_in_keeps_rated_items()
{
	make_model
	list_items 1 --top 1000 | sort >before
	item=$(head -n 1 before)
	echo "1,$item,5" | funksvd fold-in model - --model model
	list_items 1 --top 1000 | sort | cmp - <(tail -n +2 before)
}

output_does_not_depend_on_thread_count()
{
	make_model
	for threads in 1 2 7; do
		funksvd predict model all.csv --threads $threads >predict-$threads
		funksvd predict model all.csv --threads $threads --json >>predict-$threads
		funksvd recommend model --all --threads $threads >recommend-$threads
		cmp predict-1 predict-$threads
		cmp recommend-1 recommend-$threads
	done
	echo 1,,3 >>all.csv
	expect_failure 1 'line 20002: field 2 (item) is empty' predict model all.csv
	cmp out <(head -n 20001 predict-1)
}

run_tests accuracy_on_movielens accuracy_on_movietweetings train_reports_statistics \
	test_file_does_not_affect_training eval_agrees_with_train_and_predict \
	gzip_and_standard_input recommend_and_fold_in exported_factors_give_the_prediction \
	ids_stay_text progress_only_on_a_terminal interrupt_keeps_the_old_model \
	errors_name_the_cause c_example_matches_command format_1_model_loads \
	model_with_float_ids_matches_integers columns_are_reported equal_ratings_require_implicit \
	ranking_metrics_match_definitions candidates_and_exclusions score_is_the_predicted_rating \
	fold_in_keeps_rated_items output_does_not_depend_on_thread_count
