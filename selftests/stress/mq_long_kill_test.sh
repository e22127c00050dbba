#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# Run mq_kill_test with thousands of kills.

AQS_KILLS=${AQS_KILLS:-5000} exec mq_kill_test "$@"
