// SPDX-License-Identifier: MIT
/*
 * Cleaning up when a callback unwinds the stack.
 *
 * The compiler's cleanup attribute would make the library depend on libgcc_s.  Instead, the frame
 * of aqs_call_with_cleanup() has its own personality routine, which any unwinder calls as it passes
 * that frame.  The routine calls nothing in the unwinder, so it finds its data in a per-thread list.
 */
#include "callback.h"

struct cleanup_record {
	void (*clean_up)(void *context, bool is_thread_exiting);
	void *context;
	struct cleanup_record *outer;
};

static thread_local struct cleanup_record *innermost_record;

/* Only the assembler directive below refers to this, so link-time optimization must keep it. */
[[gnu::used]] _Unwind_Reason_Code aqs_run_cleanup(int version, _Unwind_Action actions,
						  _Unwind_Exception_Class exception_class,
						  struct _Unwind_Exception *exception,
						  struct _Unwind_Context *frame)
{
	const struct cleanup_record *record = innermost_record;

	if (record && (actions & _UA_CLEANUP_PHASE)) {
		innermost_record = record->outer;
		record->clean_up(record->context, actions & _UA_FORCE_UNWIND);
	}
	return _URC_CONTINUE_UNWIND;
}

noinline int aqs_call_with_cleanup(int (*function)(void *context),
				   void (*clean_up)(void *context, bool is_thread_exiting),
				   void *context)
{
	struct cleanup_record record = { clean_up, context, innermost_record };
	int rc;

	/* The encoding 0x1b is DW_EH_PE_pcrel | DW_EH_PE_sdata4, which needs no relocation. */
	__asm__ volatile(".cfi_personality 0x1b, aqs_run_cleanup");
	innermost_record = &record;
	rc = function(context);
	innermost_record = record.outer;
	return rc;
}
