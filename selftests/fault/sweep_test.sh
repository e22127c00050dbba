#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# Run step_test at every instruction. $AQS_SCENARIO limits it to the scenarios of that name.

AQS_SWEEP=${AQS_SWEEP:-all} exec step_test "$@"
