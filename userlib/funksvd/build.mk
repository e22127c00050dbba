# SPDX-License-Identifier: MIT

libraries += libfunksvd
# Sources are listed in layer order: each may reference only those before it.
libfunksvd-src := $(addprefix $(here)/lib/, \
	$(addprefix base/,error.c util.c pipeline.c numeric_id.c ids.c ratings.c sync_aqs.c \
		sync_pthread.c) \
	$(addprefix input/,number.c timestamp.c lines.c fields.c sample.c column_names.c columns.c \
		layout.c matrix_market.c scan.c read.c id_list.c generate.c) \
	$(addprefix model/,kernel.c model.c model_file.c save.c exposure.c recommend.c evaluate.c) \
	$(addprefix train/,options.c coefficients.c schedule.c grid.c worker.c worker_pool.c \
		train.c fold_in.c))
libfunksvd-soversion := 0
libfunksvd-map := $(here)/libfunksvd.map
libfunksvd-uses := libaqs.so
libfunksvd-cflags := -fno-math-errno -fno-semantic-interposition -fno-plt
libfunksvd-ldflags := -lcsv -lunistring -lxxhash -lz -lm
libfunksvd-packages := libcsv-dev libunistring-dev libxxhash-dev zlib1g-dev
libfunksvd-header := $(here)/funksvd.h
headers += $(libfunksvd-header)

commands += funksvd
funksvd-src := $(here)/lib/base/pipeline.c \
	$(addprefix $(here)/cmd/,report.c args.c output.c files.c scores.c train.c eval.c \
		predict.c fold_in.c recommend.c export.c generate.c main.c)
funksvd-uses := libfunksvd.so libaqs.so
funksvd-ldflags := -lcsv -ljansson -lm
funksvd-packages := libjansson-dev help2man

programs += funksvd-example
funksvd-example-src := $(here)/example.c
funksvd-example-uses := libfunksvd.so
funksvd-example-cflags := -I$(here)

# help2man runs the command, which a cross build cannot do.
ifndef CROSS_COMPILE
manpages += $(O)/man/funksvd.1
$(O)/man/funksvd.1: $(O)/bin/funksvd
	$(call step,MAN) LD_LIBRARY_PATH=$(O)/lib ARGP_HELP_FMT=no-dup-args-note \
		help2man --no-info --help-option=--help-all \
		--source='aqs $(AQS_VERSION)' --name='train a recommender on ratings' --output=$@ $<
endif
