// SPDX-License-Identifier: GPL-2.0-only
/* The files of uapi/raw.h: a card, a ring, a loan or a channel, for a program that has no stack. */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/nsproxy.h>
#include <linux/rtnetlink.h>

#include "lease.h"
#include "market.h"
#include "stack.h"
#include "steering.h"
#include "uapi/raw.h"

static_assert(ARRAY_SIZE(((struct tw_raw_state *)NULL)->epoch) == TW_CARD_PORTS);
static_assert(TW_RAW_KEY_BYTES >= TW_KEY_BYTES);
static_assert(TW_RAW_MAP(0) >= TW_MAP_BYTES, "all files share one address space");

/* Holds a reference to the card. A card's own file has no port, and owns rules and hashing. */
struct tw_raw {
	struct tw_card *card;
	struct tw_port *port;
	struct tw_extra_ring *ring;
	struct tw_loan loan;
	int channel; /* of the market-data engine, or negative */
	struct tw_region regions[TW_RAW_REGIONS];
};

union tw_raw_request {
	u32 port;
	struct tw_raw_port_facts facts;
	struct tw_raw_ring_request ring;
	struct tw_raw_loan_request loan;
	struct tw_raw_rule_request rule;
	struct tw_raw_hash_request hash;
	struct tw_raw_feed_request feed;
	struct tw_raw_lease_request lease;
};

static const struct file_operations tw_raw_ops;

static struct tw_raw *tw_raw_alloc(struct tw_card *card, struct tw_port *port)
{
	struct tw_raw *raw = kzalloc(sizeof(*raw), GFP_KERNEL_ACCOUNT);

	if (!raw)
		return NULL;
	kref_get(&card->refs);
	raw->card = card;
	raw->port = port;
	raw->channel = -1;
	return raw;
}

static void tw_raw_free(struct tw_raw *raw)
{
	if (raw->channel >= 0)
		tw_market_close(raw->card, raw->channel);
	if (raw->ring)
		tw_ring_put(raw->port, raw->ring);
	if (raw->loan.bytes)
		tw_loan_return(raw->port, &raw->loan);
	for (unsigned int i = 0; !raw->port && i < raw->card->port_count; i++)
		tw_steering_disown(&raw->card->ports[i], raw);
	tw_card_put(raw->card);
	kfree(raw);
}

static void tw_raw_offer(struct tw_raw *raw, enum tw_raw_region which, enum tw_backing backing,
			 phys_addr_t physical, unsigned long bytes)
{
	raw->regions[which] =
		(struct tw_region){ backing, TW_RAW_MAP(which), bytes, physical, raw->card };
}

/* Answers the request and returns a descriptor. If it cannot, or `err` is set, `raw` is freed. */
static int tw_raw_install(struct tw_raw *raw, int err, void __user *argument, const void *answer,
			  size_t bytes)
{
	struct file *file;
	int fd = err;

	if (!err)
		fd = copy_to_user(argument, answer, bytes) ? -EFAULT
							   : get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		goto free;
	file = anon_inode_getfile("[tickwire-raw]", &tw_raw_ops, raw, O_RDWR);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		fd = PTR_ERR(file);
		goto free;
	}
	tw_mmap_prepare(file);
	fd_install(fd, file);
	return fd;

free:
	tw_raw_free(raw);
	return fd;
}

static int tw_raw_open_ring(struct tw_port *port, struct tw_raw_ring_request *request,
			    void __user *argument)
{
	struct tw_raw *raw = tw_raw_alloc(port->card, port);
	const struct tw_dma *dma = &port->ring;

	if (!raw)
		return -ENOMEM;
	if (request->ring) {
		struct tw_extra_ring *ring =
			tw_ring_get(port, current_euid(),
				    request->ring == -1 ? TW_ANY_RING : request->ring - 1U);

		if (IS_ERR(ring)) {
			tw_raw_free(raw);
			return PTR_ERR(ring);
		}
		raw->ring = ring;
		request->ring = ring->number + 1;
		dma = &ring->dma;
	}
	tw_raw_offer(raw, TW_RAW_REGION_RING, TW_DMA, virt_to_phys(dma->memory), TW_RING_BYTES);
	return tw_raw_install(raw, 0, argument, request, sizeof(*request));
}

static int tw_raw_open_loan(struct tw_port *port, struct tw_raw_loan_request *request,
			    void __user *argument)
{
	struct tw_raw *raw = tw_raw_alloc(port->card, port);
	int err;

	if (!raw)
		return -ENOMEM;
	err = tw_loan_await(port, request->bytes, &raw->loan);
	request->offset = raw->loan.offset;
	request->report = raw->loan.report;
	tw_raw_offer(raw, TW_RAW_REGION_LOAN, TW_TX_MEMORY,
		     port->card->memory_at + port->tx.start + raw->loan.offset, raw->loan.bytes);
	return tw_raw_install(raw, err, argument, request, sizeof(*request));
}

static int tw_raw_open_feed(struct tw_port *port, struct tw_raw_feed_request *request,
			    void __user *argument)
{
	struct tw_raw *raw = tw_raw_alloc(port->card, port);
	struct tw_extra_ring *ring = NULL;

	if (!raw)
		return -ENOMEM;
	if (request->ring)
		ring = tw_ring_get(port, current_euid(), request->ring - 1);
	if (IS_ERR(ring)) {
		raw->channel = PTR_ERR(ring);
	} else {
		raw->ring = ring;
		raw->channel = tw_market_open(port->card, request);
	}
	request->channel = raw->channel;
	return tw_raw_install(raw, min(raw->channel, 0), argument, request, sizeof(*request));
}

static int tw_raw_add_rule(struct tw_raw *raw, struct tw_port *port,
			   const struct tw_raw_rule_request *request)
{
	struct tw_match match = {};

	memcpy(match.key, request->key, sizeof(match.key));
	memcpy(match.mask, request->mask, sizeof(match.mask));
	return tw_rule_add(port, raw, current_euid(), request->class, &match, request->number - 1);
}

/* Fails unless the caller can see the port's interface. */
static int tw_raw_port_facts(struct tw_port *port, struct tw_raw_port_facts *facts)
{
	const struct tw_steering *steering = port->steering;
	int err = 0;

	*facts = (struct tw_raw_port_facts){
		.port = port->number,
		.has_ate = port->has_ate,
		.tx_start = port->tx.start,
		.extra_rings = steering->ring_count,
	};
	memcpy(facts->rules, steering->rule_count, sizeof(facts->rules));
	rtnl_lock();
	if (tw_board_port(port->index) != port) {
		err = -ENODEV;
	} else if (!net_eq(dev_net(port->netdev), current->nsproxy->net_ns)) {
		err = -EXDEV;
	} else {
		strscpy(facts->interface, port->netdev->name, sizeof(facts->interface));
		memcpy(facts->mac, port->netdev->dev_addr, ETH_ALEN);
		facts->up = port->running;
		facts->tx_lendable = port->tx.port_bytes - port->tx.own_bytes;
	}
	rtnl_unlock();
	return err;
}

static int tw_raw_port_ioctl(struct tw_raw *raw, unsigned int command, void __user *argument)
{
	union tw_raw_request request;
	struct tw_raw_port_facts facts;
	struct tw_port *port;
	int err;

	err = copy_struct_from_user(&request, sizeof(request), argument, _IOC_SIZE(command));
	if (err)
		return err;
	if (request.port >= raw->card->port_count)
		return -ECHRNG;
	port = &raw->card->ports[array_index_nospec(request.port, TW_CARD_PORTS)];
	err = tw_raw_port_facts(port, &facts);
	if (err)
		return err;
	switch (command) {
	case TW_RAW_IOC_RING:
		return facts.up ? tw_raw_open_ring(port, &request.ring, argument) : -ENETDOWN;
	case TW_RAW_IOC_LOAN:
		return facts.up ? tw_raw_open_loan(port, &request.loan, argument) : -ENETDOWN;
	case TW_RAW_IOC_FEED:
		return facts.up ? tw_raw_open_feed(port, &request.feed, argument) : -ENETDOWN;
	case TW_RAW_IOC_LEASE:
		return facts.up ? tw_lease_create(port, &request.lease, argument) : -ENETDOWN;
	case TW_RAW_IOC_ADD_RULE:
		return tw_raw_add_rule(raw, port, &request.rule);
	case TW_RAW_IOC_REMOVE_RULE:
		return tw_rule_remove(port, raw, request.rule.class, request.rule.number);
	case TW_RAW_IOC_START_HASHING:
		return tw_hashing_start(port, raw, request.hash.rings, request.hash.input);
	case TW_RAW_IOC_STOP_HASHING:
		return tw_hashing_stop(port, raw);
	default:
		return copy_to_user(argument, &facts, sizeof(facts)) ? -EFAULT : 0;
	}
}

static int tw_raw_card_facts(const struct tw_card *card, void __user *argument)
{
	struct tw_raw_card_facts facts = {
		.recent_ticks = READ_ONCE(card->clock.recent),
		.number = card->number,
		.ports = card->port_count,
		.tick_rate = card->clock.rate,
		.abilities = card->abilities,
		.register_bytes = card->register_bytes,
		.logic_registers_at = card->logic_registers.at - card->registers_at,
		.logic_register_bytes = card->logic_registers.bytes,
		.logic_memory_bytes = card->logic_memory.bytes,
		.extra_memory_bytes = card->extra_memory.bytes,
	};

	if (!facts.logic_register_bytes)
		facts.logic_registers_at = 0;
	return copy_to_user(argument, &facts, sizeof(facts)) ? -EFAULT : 0;
}

static long tw_raw_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct tw_raw *raw = file->private_data;

	if (raw->channel >= 0)
		return tw_market_ioctl(raw->card, raw->channel, command, argument);
	if (raw->port)
		return -ENOTTY;
	switch (command) {
	case TW_RAW_IOC_CARD:
		return tw_raw_card_facts(raw->card, (void __user *)argument);
	case TW_RAW_IOC_PORT:
	case TW_RAW_IOC_RING:
	case TW_RAW_IOC_LOAN:
	case TW_RAW_IOC_FEED:
	case TW_RAW_IOC_LEASE:
	case TW_RAW_IOC_ADD_RULE:
	case TW_RAW_IOC_REMOVE_RULE:
	case TW_RAW_IOC_START_HASHING:
	case TW_RAW_IOC_STOP_HASHING:
		return tw_raw_port_ioctl(raw, command, (void __user *)argument);
	}
	return -ENOTTY;
}

static int tw_raw_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct tw_raw *raw = file->private_data;
	unsigned long which = (vma->vm_pgoff >> (TW_RAW_REGION_SHIFT - PAGE_SHIFT)) - 1;

	if (which >= TW_RAW_REGIONS)
		return -EINVAL;
	return tw_mmap_region(vma, &raw->regions[array_index_nospec(which, TW_RAW_REGIONS)]);
}

static int tw_raw_release(struct inode *inode, struct file *file)
{
	tw_raw_free(file->private_data);
	return 0;
}

static const struct file_operations tw_raw_ops = {
	.owner = THIS_MODULE,
	.release = tw_raw_release,
	.unlocked_ioctl = tw_raw_ioctl,
	.mmap = tw_raw_mmap,
};

static struct tw_port *tw_raw_find(const struct tw_raw_name *name)
{
	ASSERT_RTNL();
	if (name->interface[0]) {
		struct net_device *netdev =
			__dev_get_by_name(current->nsproxy->net_ns, name->interface);

		if (netdev)
			return tw_port_of(netdev) ?: ERR_PTR(-EMEDIUMTYPE);
		return ERR_PTR(-ENODEV);
	}
	for (unsigned int index = 0; index < TW_MAX_PORTS; index++) {
		struct tw_port *port = tw_board_port(index);

		if (port && port->card->number == name->card)
			return port;
	}
	return ERR_PTR(-ENODEV);
}

static void tw_raw_offer_card(struct tw_raw *raw)
{
	const struct tw_card *card = raw->card;

	tw_raw_offer(raw, TW_RAW_REGION_STATE, TW_DMA, virt_to_phys(card->raw_state), PAGE_SIZE);
	tw_raw_offer(raw, TW_RAW_REGION_DONE, TW_DMA, virt_to_phys(card->done.memory), PAGE_SIZE);
	tw_raw_offer(raw, TW_RAW_REGION_REGISTERS, TW_REGISTERS, card->registers_at,
		     card->register_bytes);
	tw_raw_offer(raw, TW_RAW_REGION_LOGIC_MEMORY, TW_TX_MEMORY, card->logic_memory.at,
		     card->logic_memory.bytes);
	tw_raw_offer(raw, TW_RAW_REGION_EXTRA_MEMORY, TW_REGISTERS, card->extra_memory.at,
		     card->extra_memory.bytes);
}

/* TW_RAW_IOC_OPEN */
int tw_raw_open(void __user *argument)
{
	struct tw_raw_name name;
	struct tw_raw *raw = NULL;
	struct tw_port *port;

	if (copy_from_user(&name, argument, sizeof(name)))
		return -EFAULT;
	if (!memchr(name.interface, 0, sizeof(name.interface)))
		return -EINVAL;
	rtnl_lock();
	port = tw_raw_find(&name);
	if (!IS_ERR(port))
		raw = tw_raw_alloc(port->card, NULL);
	rtnl_unlock();
	if (!raw)
		return PTR_ERR_OR_ZERO(port) ?: -ENOMEM;
	name.port = port->number;
	tw_raw_offer_card(raw);
	return tw_raw_install(raw, 0, argument, &name, sizeof(name));
}

/* The epoch is even from before the port stops until after its ring has restarted. */
static int tw_raw_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct tw_port *port = tw_port_of(netdev_notifier_info_to_dev(info));
	u32 *epoch;

	if (!port || (event != NETDEV_UP && event != NETDEV_GOING_DOWN))
		return NOTIFY_DONE;
	epoch = &port->card->raw_state->epoch[port->number];
	if ((*epoch & 1) != (event == NETDEV_UP))
		smp_store_release(epoch, *epoch + 1);
	return NOTIFY_DONE;
}

static struct notifier_block tw_raw_notifier = { .notifier_call = tw_raw_netdev_event };

int tw_raw_init(void)
{
	return register_netdevice_notifier(&tw_raw_notifier);
}

void tw_raw_exit(void)
{
	unregister_netdevice_notifier(&tw_raw_notifier);
}
