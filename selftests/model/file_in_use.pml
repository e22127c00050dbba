/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Creating, using and closing a file of aqs_open(), with deaths and power failures; see
 * userlib/lib/file/open.c and in_use.c.
 *
 * The header and the data are two pages, which the kernel may write to disk at any time and in
 * either order.  A process that has the memory must never find it uninitialized, a file that has
 * been handed out must never be initialized again, and lost stores must always lead to a repair.
 */
#include "step.pml"

#define PROCESS_COUNT 2
#define NOBODY	      255

typedef header {
	bool has_size;
	bool in_use;
	bool needs_repair;
	bool is_this_boot
};

header cached, on_disk;
bool is_data_initialized, is_disk_data_initialized;
bool is_data_dirty;
byte lock_owner = NOBODY;
bool is_registered[PROCESS_COUNT];
bool must_restart[PROCESS_COUNT];

/* These record the history for the assertions, and are not part of the protocol. */
bool was_handed_out, has_lost_stores;

#define HAS_OTHER_USER is_registered[1 - self]

inline copy_header(to, from)
{
	to.has_size = from.has_size;
	to.in_use = from.in_use;
	to.needs_repair = from.needs_repair;
	to.is_this_boot = from.is_this_boot
}

inline flush_header()
{
	d_step { copy_header(on_disk, cached) }
}

inline flush_data()
{
	d_step { is_disk_data_initialized = is_data_initialized; is_data_dirty = false }
}

inline lock_header()
{
	atomic { lock_owner == NOBODY -> lock_owner = self }
}

inline kill_process(process)
{
	must_restart[process] = true;
	is_registered[process] = false;
	lock_owner = (lock_owner == process -> NOBODY : lock_owner)
}

inline open_file()
{
	lock_header();
	if
	:: !cached.has_size ->
		assert(!was_handed_out);
		atomic { is_data_initialized = true; is_data_dirty = true };
		STEP(flush_before_size, flush_data());
		cached.has_size = true
	:: else
	fi;
	if
	:: cached.in_use && HAS_OTHER_USER
	:: else ->
		if
		:: cached.in_use && !cached.is_this_boot ->
			STEP(store_need_for_repair, cached.needs_repair = true)
		:: else
		fi;
		cached.is_this_boot = true;
		cached.in_use = true;
		STEP(flush_in_use_flag, flush_header())
	fi;
	STEP(register_user, is_registered[self] = true);
	lock_owner = NOBODY
}

inline recover_file()
{
	lock_header();
	if
	:: cached.needs_repair ->
		atomic { has_lost_stores = false; is_data_dirty = true };
		cached.needs_repair = false
	:: else
	fi;
	lock_owner = NOBODY
}

inline close_file()
{
	is_registered[self] = false;
	lock_header();
	if
	:: HAS_OTHER_USER && KEPT(test_for_other_users)
	:: else ->
		STEP(flush_before_clearing, flush_data());
		cached.in_use = false
	fi;
	lock_owner = NOBODY
}

/* The escape sequence preempts every step, so a killed process does nothing more. */
active [PROCESS_COUNT] proctype user()
{
	byte self = _pid;

	do
	:: {
		open_file();
		atomic { assert(is_data_initialized); was_handed_out = true };
		recover_file();
		atomic { assert(!has_lost_stores); is_data_dirty = true };
		close_file()
	} unless { atomic { must_restart[self] -> must_restart[self] = false } }
	od
}

active proctype machine()
{
	do
	:: flush_header()
	:: flush_data()
	:: d_step { kill_process(0) }
	:: d_step { kill_process(1) }
	:: d_step {
		kill_process(0);
		kill_process(1);
		has_lost_stores = has_lost_stores || (is_data_dirty && was_handed_out);
		on_disk.is_this_boot = false;
		copy_header(cached, on_disk);
		is_data_initialized = is_disk_data_initialized;
		is_data_dirty = false
	}
	od
}
