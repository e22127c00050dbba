// SPDX-License-Identifier: GPL-2.0-only
/*
 * The device, and loading and unloading the module.
 *
 * A library cannot keep a descriptor open.  Daemons close all of theirs, and may then change
 * their root or fill their descriptor table, after which the device cannot be opened again.
 * Yet an unlock must still reach the module, or another process sleeps forever.  Therefore
 * ->flush tells the library when its descriptor may be gone, and ->fsync accepts requests
 * through a mapping, which keeps the file open without a descriptor.
 */
#include <asm/syscall.h>
#include <linux/compat.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sched/task_stack.h>
#include <linux/security.h>

#include "compat.h"
#include "module.h"

static_assert(IS_ENABLED(CONFIG_64BIT), "the owner word must be read and written in one access");
static_assert(sizeof(struct aqs_thread_page) == AQS_PAGE_SIZE);
static_assert(sizeof(struct aqs_undo_table) == AQS_PAGE_SIZE);

/* The page that a mapping of the device contains: a struct aqs_device_page. */
static struct page *device_page __ro_after_init;

/* Runs after every close of a descriptor of the device, including one by dup2(). */
static int aqs_device_flush(struct file *file, fl_owner_t id)
{
	struct aqs_process *process;
	struct aqs_thread *thread;

	/* An exiting task closes its files, and its process may be reaped meanwhile. */
	process = current->flags & PF_EXITING ? NULL : aqs_find_process(current);
	if (!process)
		return 0;

	mutex_lock(&process->threads_lock);
	list_for_each_entry(thread, &process->threads, process_link)
		/* A thread that reads this zero must also find the descriptor closed. */
		smp_store_release(&thread->page->descriptor, 0);
	mutex_unlock(&process->threads_lock);
	return 0;
}

static vm_fault_t aqs_device_fault(struct vm_fault *fault)
{
	if (fault->pgoff)
		return VM_FAULT_SIGBUS;
	get_page(device_page);
	fault->page = device_page;
	return 0;
}

static const struct vm_operations_struct aqs_vm_ops = { .fault = aqs_device_fault };

/* Every user maps the same page, so no mapping may be writable, even after mprotect(). */
static int aqs_device_mmap(struct file *file, struct vm_area_struct *vma)
{
	if (vma->vm_flags & VM_WRITE)
		return -EACCES;
	aqs_clear_vm_flags(vma, VM_MAYWRITE);
	vma->vm_ops = &aqs_vm_ops;
	return 0;
}

/*
 * Runs the request in the fourth and fifth arguments of msync(); see AQS_MSYNC_LENGTH.
 *
 * msync() is the one system call that reaches a file through a mapping, lets the driver sleep
 * without mmap_lock, and returns the driver's result.  A page fault could do neither of the last
 * two.  The arguments are in registers because a thread that is not yet attached shares no memory
 * with the module, and because a signal handler then cannot overwrite them.
 */
static int aqs_device_fsync(struct file *file, loff_t start, loff_t end, int datasync)
{
	unsigned long args[6], raw_arg;
	unsigned int cmd;

	/* fsync(), fdatasync() and AIO pass LLONG_MAX, and io_uring uses a worker. */
	if (end == LLONG_MAX || (current->flags & (PF_IO_WORKER | PF_KTHREAD)))
		return -EINVAL;
	syscall_get_arguments(current, task_pt_regs(current), args);
	if (lower_32_bits(args[1]) != AQS_MSYNC_LENGTH)
		return -EINVAL;
	cmd = args[3];
	raw_arg = in_compat_syscall() ? (unsigned long)compat_ptr(args[4]) : args[4];
	return security_file_ioctl(file, cmd, raw_arg) ?: aqs_dispatch_ioctl(file, cmd, raw_arg);
}

static const struct file_operations aqs_fops = {
	.owner = THIS_MODULE,
	.open = nonseekable_open,
	.flush = aqs_device_flush,
	.mmap = aqs_device_mmap,
	.fsync = aqs_device_fsync,
	.unlocked_ioctl = aqs_dispatch_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice aqs_miscdevice = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "aqs",
	.fops = &aqs_fops,
	.mode = 0666,
};

static int __init aqs_module_init(void)
{
	int err;

	aqs_undo_index_init();
	aqs_hash_init();
	aqs_scan_set_init();
	aqs_inspect_init();
	aqs_user_init();
	device_page = alloc_page(GFP_KERNEL | __GFP_ZERO);
	if (!device_page)
		return -ENOMEM;
	aqs_stall_workqueue = alloc_workqueue("aqs", WQ_UNBOUND, 0);
	if (!aqs_stall_workqueue) {
		err = -ENOMEM;
		goto err_free_device_page;
	}
	aqs_recovery_workqueue = alloc_workqueue("aqs_recovery", WQ_UNBOUND, 0);
	if (!aqs_recovery_workqueue) {
		err = -ENOMEM;
		goto err_destroy_stall_workqueue;
	}

	err = aqs_register_exit_probes();
	if (err)
		goto err_destroy_recovery_workqueue;
	aqs_start_death_count(page_address(device_page));
	err = misc_register(&aqs_miscdevice);
	if (err)
		goto err_unregister_probes;
	return 0;

err_unregister_probes:
	aqs_unregister_exit_probes();
err_destroy_recovery_workqueue:
	destroy_workqueue(aqs_recovery_workqueue);
err_destroy_stall_workqueue:
	destroy_workqueue(aqs_stall_workqueue);
err_free_device_page:
	put_page(device_page);
	return err;
}
module_init(aqs_module_init);

static void __exit aqs_module_exit(void)
{
	misc_deregister(&aqs_miscdevice);
	aqs_unregister_exit_probes();
	destroy_workqueue(aqs_recovery_workqueue);
	destroy_workqueue(aqs_stall_workqueue);
	put_page(device_page);
}
module_exit(aqs_module_exit);

MODULE_DESCRIPTION("Wait queues for crash-safe userspace synchronizers");
MODULE_VERSION(AQS_VERSION);
MODULE_LICENSE("GPL");
