# SPDX-License-Identifier: GPL-2.0-only

power_loss_test-files := /sbin/mke2fs
power_loss_test-packages := e2fsprogs
