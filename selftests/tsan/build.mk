# SPDX-License-Identifier: GPL-2.0-only

tsan_test-cflags := -fsanitize=thread
tsan_test-ldflags := -fsanitize=thread
tsan_test-packages := libtsan2
