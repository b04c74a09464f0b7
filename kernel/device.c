// SPDX-License-Identifier: GPL-2.0-only
/* /dev/tickwire, and the other files that stand for a stack. */
#include <linux/anon_inodes.h>
#include <linux/miscdevice.h>
#include <linux/module.h>

#include "stack.h"
#include "uapi/raw.h"

/* Gives up what a file of this role holds. */
static void tw_handle_drop(struct tw_stack *stack, enum tw_role role)
{
	if (role == TW_ROLE_USER)
		tw_stack_unuse(stack);
	else if (role == TW_ROLE_KEEPER)
		tw_stack_kill(stack);
	tw_stack_put(stack);
}

static struct tw_handle *tw_handle_alloc(struct tw_stack *stack, enum tw_role role)
{
	struct tw_handle *handle = kmalloc(sizeof(*handle), GFP_KERNEL_ACCOUNT);

	if (handle)
		*handle = (struct tw_handle){ stack, role };
	return handle;
}

/* Takes over the caller's hold on the stack, even if it fails. */
static int tw_device_tie(struct file *file, struct tw_stack *stack, enum tw_role role)
{
	struct tw_handle *handle = tw_handle_alloc(stack, role);
	int err = handle ? -EBUSY : -ENOMEM;

	if (handle && !cmpxchg(&file->private_data, NULL, handle))
		return 0;
	kfree(handle);
	tw_handle_drop(stack, role);
	return err;
}

static int tw_device_read_request(struct tw_open *request, const struct tw_open __user *argument)
{
	if (copy_from_user(request, argument, sizeof(*request)))
		return -EFAULT;
	return request->abi == TW_ABI ? 0 : -EPROTO;
}

static int tw_device_create(struct file *file, struct tw_open __user *argument)
{
	struct tw_open request;
	struct tw_stack *stack;
	int err = tw_device_read_request(&request, argument);

	if (err)
		return err;
	if (!(file->f_mode & FMODE_WRITE))
		return -EACCES;
	if (tw_handle_of(file))
		return -EBUSY;
	stack = tw_stack_create();
	if (IS_ERR(stack))
		return PTR_ERR(stack);
	err = put_user(stack->id, &argument->id) ?: tw_keeper_start(stack);
	if (err) {
		tw_stack_kill(stack);
		tw_handle_drop(stack, TW_ROLE_USER);
		return err;
	}
	return tw_device_tie(file, stack, TW_ROLE_USER);
}

static int tw_device_inspect(struct file *file, const struct tw_open __user *argument)
{
	struct tw_open request;
	struct tw_stack *stack;
	int err = tw_device_read_request(&request, argument);

	if (err)
		return err;
	stack = tw_stack_find(request.id);
	if (!stack)
		return -ENOENT;
	if (!tw_stack_permits(stack, current_cred())) {
		tw_stack_put(stack);
		return -EPERM;
	}
	return tw_device_tie(file, stack, TW_ROLE_INSPECTOR);
}

static long tw_device_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct tw_handle *handle = tw_handle_of(file);
	bool keeper = handle && handle->role == TW_ROLE_KEEPER;

	switch (command) {
	case TW_IOC_CREATE:
		return tw_device_create(file, (void __user *)argument);
	case TW_IOC_INSPECT:
		return tw_device_inspect(file, (void __user *)argument);
	case TW_RAW_IOC_OPEN:
		/* A stack's own file was not opened by anybody who has the right to the device. */
		if (handle || !(file->f_mode & FMODE_WRITE))
			return -EACCES;
		return tw_raw_open((void __user *)argument);
	case TW_IOC_KEEPER_HELLO:
		return keeper ? tw_keeper_hello(handle->stack, (void __user *)argument) : -EPERM;
	case TW_IOC_KEEPER_WAIT:
		return keeper ? tw_keeper_wait(handle->stack) : -EPERM;
	}
	return -ENOTTY;
}

static int tw_device_open(struct inode *inode, struct file *file)
{
	file->private_data = NULL;
	tw_mmap_prepare(file);
	return nonseekable_open(inode, file);
}

/* Mappings hold their file, so this comes only after the last of them has gone. */
static int tw_device_release(struct inode *inode, struct file *file)
{
	struct tw_handle *handle = tw_handle_of(file);

	if (handle)
		tw_handle_drop(handle->stack, handle->role);
	kfree(handle);
	return 0;
}

static const struct file_operations tw_device_ops = {
	.owner = THIS_MODULE,
	.open = tw_device_open,
	.release = tw_device_release,
	.unlocked_ioctl = tw_device_ioctl,
	.mmap = tw_mmap,
	.fsync = tw_call,
};

/* A file that is tied to the stack from the start. */
struct file *tw_device_file(struct tw_stack *stack, enum tw_role role)
{
	struct tw_handle *handle = tw_handle_alloc(stack, role);
	struct file *file;

	if (!handle)
		return ERR_PTR(-ENOMEM);
	if (role == TW_ROLE_USER && !tw_stack_use(stack)) {
		kfree(handle);
		return ERR_PTR(-ENOENT);
	}
	tw_stack_get(stack);
	file = anon_inode_getfile("[tickwire]", &tw_device_ops, handle, O_RDWR);
	if (IS_ERR(file)) {
		kfree(handle);
		tw_handle_drop(stack, role);
		return file;
	}
	tw_mmap_prepare(file);
	return file;
}

/* Whoever can ring the doorbell can aim the card's DMA, so access is root's to grant. */
static struct miscdevice tw_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &tw_device_ops,
	.mode = 0600,
};

int tw_device_init(void)
{
	return misc_register(&tw_device);
}

void tw_device_exit(void)
{
	misc_deregister(&tw_device);
}
