// SPDX-License-Identifier: MIT
/* Why a program cannot be accelerated, and what to do about it. */
#include <errno.h>

#include "stack/map.h"

#define ON_LINUX(cause) cause ", so sockets stay on Linux's own stack"

struct tw_diagnosis tw_stack_diagnose(int error)
{
	switch (-error) {
	case ENOENT:
	case ENXIO:
		return (struct tw_diagnosis){
			ON_LINUX("the kernel module is not loaded (there is no " TW_DEVICE ")"),
			"Run `modprobe tickwire` as root, or see `tickwire doctor`"
		};
	case EACCES:
	case EPERM:
		return (struct tw_diagnosis){
			ON_LINUX("this user may not open " TW_DEVICE),
			"Run as root, or have an administrator grant access: see `tickwire doctor`"
		};
	case ENODEV:
		return (struct tw_diagnosis){
			ON_LINUX("the module has found no card"),
			"Check `lspci -k -d 1ce4:` and dmesg, or see `tickwire doctor`"
		};
	case EPROTO:
		return (struct tw_diagnosis){
			ON_LINUX("the library and the loaded module are of different versions"),
			"Reload the module of this build: `rmmod tickwire && modprobe tickwire`"
		};
	case ECHILD:
		return (struct tw_diagnosis){
			ON_LINUX("the module could not start the keeper"),
			"Set /sys/module/tickwire/parameters/keeper to this build's tickwire-keeper"
		};
	case ENOEXEC:
		return (struct tw_diagnosis){
			ON_LINUX("the keeper and the loaded module are of different versions"),
			"Set /sys/module/tickwire/parameters/keeper to this build's tickwire-keeper"
		};
	case EUSERS:
		return (struct tw_diagnosis){
			ON_LINUX("the module has as many stacks as it allows, or allows this user"),
			"End some of the programs that `tickwire stat` lists, or raise its `quota`"
		};
	case ENOMEM:
		return (struct tw_diagnosis){
			ON_LINUX("there is not enough memory or address space for a stack"),
			"Free some memory, or raise `ulimit -v` by 4 GiB"
		};
	default:
		return (struct tw_diagnosis){ ON_LINUX("the module refused to make a stack"),
					      "See dmesg for its reason" };
	}
}
