// SPDX-License-Identifier: GPL-2.0-only
/* Starting a stack's keeper, and where it sleeps. As a program's child it would be noticed. */
#include <linux/file.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/umh.h>

#include "stack.h"

/* A keeper that fails is noticed at once. This is for one that hangs, and allows for emulation. */
#define TW_KEEPER_PATIENCE (20 * HZ)

static char tw_keeper_path[256] = "/usr/libexec/tickwire/tickwire-keeper";
module_param_string(keeper, tw_keeper_path, sizeof(tw_keeper_path), 0644);
MODULE_PARM_DESC(keeper, "The program that runs a stack while its owner does not");

/* Runs in the new process, before exec. It has no descriptors yet, so the first is 0. */
static int tw_keeper_prepare(struct subprocess_info *info, struct cred *cred)
{
	struct tw_stack *stack = info->data;
	int fd = get_unused_fd_flags(0);
	struct file *file;

	if (fd < 0)
		return fd;
	file = tw_device_file(stack, TW_ROLE_KEEPER);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		return PTR_ERR(file);
	}
	fd_install(fd, file);
	smp_store_release(&stack->keeper, get_pid(task_tgid(current)));
	return 0;
}

static int tw_keeper_spawn(struct tw_stack *stack)
{
	char path[sizeof(tw_keeper_path)];
	char *arguments[] = { path, NULL }, *environment[] = { NULL };
	struct subprocess_info *info;
	int err;

	kernel_param_lock(THIS_MODULE);
	strscpy(path, tw_keeper_path, sizeof(path));
	kernel_param_unlock(THIS_MODULE);
	/* `echo` leaves a newline in the parameter. */
	*strchrnul(path, '\n') = 0;
	if (path[0] != '/')
		return -ENOENT;
	info = call_usermodehelper_setup(path, arguments, environment, GFP_KERNEL,
					 tw_keeper_prepare, NULL, stack);
	err = info ? call_usermodehelper_exec(info, UMH_WAIT_EXEC) : -ENOMEM;
	if (err)
		pr_notice_ratelimited("cannot run the keeper %s: error %d\n", path, err);
	return err;
}

int tw_keeper_start(struct tw_stack *stack)
{
	bool stranded;
	long left;

	if (tw_keeper_spawn(stack))
		return -ECHILD;
	left = wait_event_killable_timeout(
		stack->keeper_wait, READ_ONCE(stack->keeper_greeted) || READ_ONCE(stack->dead),
		TW_KEEPER_PATIENCE);
	/* Pairs with tw_card_leave_stacks(), which may have found no keeper to end. */
	smp_mb();
	stranded = READ_ONCE(stack->ports_gone) == stack->ports;
	if (left > 0 && !READ_ONCE(stack->dead) && !stranded)
		return 0;
	kill_pid(stack->keeper, SIGKILL, 1);
	if (stranded)
		return -ENODEV;
	if (READ_ONCE(stack->keeper_refused))
		return -ENOEXEC;
	return left < 0 ? -EINTR : -ECHILD;
}

int tw_keeper_hello(struct tw_stack *stack, struct tw_hello __user *argument)
{
	struct tw_hello hello;

	if (copy_from_user(&hello, argument, sizeof(hello)))
		return -EFAULT;
	if (hello.abi != TW_ABI) {
		pr_notice_ratelimited("the keeper has interface version %u, and the module %u\n",
				      hello.abi, TW_ABI);
		WRITE_ONCE(stack->keeper_refused, true);
		return -EPROTO;
	}
	hello.uid = from_kuid_munged(current_user_ns(), stack->uid);
	hello.gid = from_kgid_munged(current_user_ns(), stack->gid);
	if (copy_to_user(argument, &hello, sizeof(hello)))
		return -EFAULT;
	WRITE_ONCE(stack->keeper_greeted, true);
	wake_up_all(&stack->keeper_wait);
	return 0;
}

static bool tw_keeper_dismissed(struct tw_stack *stack)
{
	return !atomic_read(&stack->users) || READ_ONCE(stack->dead);
}

int tw_keeper_wait(struct tw_stack *stack)
{
	/* Calls made while it was awake are forgotten: the look repeats any that still stand. */
	smp_store_mb(stack->keeper_called, false);
	tw_alert_look(stack);
	if (wait_event_interruptible(stack->keeper_wait,
				     READ_ONCE(stack->keeper_called) || tw_keeper_dismissed(stack)))
		return -ERESTARTSYS;
	return !tw_keeper_dismissed(stack);
}
