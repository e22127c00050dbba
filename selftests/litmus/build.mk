# SPDX-License-Identifier: GPL-2.0-only

host-tests += litmus_test
