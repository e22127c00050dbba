/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Growing a segment across deaths and power failures (userlib/lib/file/grow.c).
 *
 * The holders of the header's lock run one at a time, so one process stands for all of them.  It
 * can die between any two steps.  The kernel can write the header or the file's length to disk at
 * any time.  No size may exceed the file's length, and no size that was visible may be lost.
 */
#include "step.pml"

#define MAX_SIZE 3

byte length = 1, size = 1, pending_size;
byte disk_length = 1, disk_size = 1, disk_pending_size;
byte visible_size = 1;

#define MAY_DIE	     if :: goto next_holder :: skip fi
#define FLUSH_HEADER atomic { disk_size = size; disk_pending_size = pending_size }

inline finish_growth()
{
	if
	:: pending_size > size ->
		STEP(flush_of_pending_size, FLUSH_HEADER);
		MAY_DIE;
		atomic { size = pending_size; visible_size = size }
	:: else
	fi
}

active proctype holder()
{
next_holder:
	if
	:: atomic { length = disk_length; size = disk_size; pending_size = disk_pending_size }
	:: skip
	fi;
	STEP(finish_of_earlier_growth, finish_growth());
	assert(size <= length && size >= visible_size);
	if
	:: size < MAX_SIZE ->
		length = (length > size -> length : size + 1);
		MAY_DIE;
		STEP(flush_of_length, disk_length = length);
		pending_size = size + 1;
		MAY_DIE;
		finish_growth()
	:: else
	fi;
	goto next_holder
}

active proctype writeback()
{
	do
	:: FLUSH_HEADER
	:: disk_length = length
	od
}
