/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Caching that a lock's owner is alive (userlib/lib/core/liveness.h, kmod/exit.c and kmod/thread.c).
 *
 * The owner dies while one thread repeatedly tries its lock.  The death becomes visible through a
 * join, or through the module's answer to another thread.  A try that begins after that must not
 * report a live owner.
 */
#include "step.pml"

byte death_count = 1;
bool dead, has_subscriber, published, visible;

inline publish_death()
{
	STEP(mark_before_counting, dead = true);
	if
	:: has_subscriber -> death_count++
	:: else
	fi;
	dead = true;
	published = true
}

active proctype owner()
{
	STEP(probe_before_join, publish_death());
	visible = true;
	if
	:: !published -> publish_death()
	:: else
	fi
}

active proctype observer()
{
	dead;
	if
	:: !published -> STEP(count_before_reporting, death_count++)
	:: else
	fi;
	visible = true
}

active proctype trier()
{
	byte cached_count, count, try_count;
	bool was_visible, is_live;

	for (try_count : 1 .. 3) {
		was_visible = visible;
		count = death_count;
		if
		:: count == cached_count -> is_live = true
		:: else ->
			is_live = !dead;
			has_subscriber = true;
			STEP(check_again_after_subscribing, is_live = is_live && !dead);
			if
			:: is_live && KEPT(read_count_before_asking) -> cached_count = count
			:: is_live && !KEPT(read_count_before_asking) -> cached_count = death_count
			:: else
			fi
		fi;
		assert(!is_live || !was_visible)
	}
}
