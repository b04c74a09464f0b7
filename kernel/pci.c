// SPDX-License-Identifier: GPL-2.0-only
/* Finding a card, putting it in a known state, and letting go of it. */
#include <linux/delay.h>
#include <linux/etherdevice.h>
#include <linux/iommu.h>
#include <linux/module.h>
#include <linux/pci.h>

#include "market.h"
#include "stack.h"
#include "steering.h"
#include "ulp/ulp.h"

#define TW_REGISTERS_MIN SZ_8K
#define TW_START_TRIES	 50 /* 10 ms apart */

static DEFINE_IDA(tw_card_numbers);

u32 tw_read(struct tw_card *card, u32 reg)
{
	u32 value;

	if (READ_ONCE(card->vanished))
		return U32_MAX;
	value = readl(card->registers + reg);
	if (value == U32_MAX && readl(card->registers + TW_REG_ABI_REV) == U32_MAX) {
		WRITE_ONCE(card->vanished, true);
		pci_err(card->pdev, "the card has stopped answering\n");
	}
	return value;
}

void tw_write_address(struct tw_card *card, u32 reg_low, u32 reg_high, dma_addr_t address)
{
	u32 high = upper_32_bits(address);

	tw_write(card, reg_low, lower_32_bits(address) | (high ? 0 : TW_DMA_BELOW_4G));
	tw_write(card, reg_high, high);
}

/* For whole pages. An IOMMU that translates never bounces them, though 6.1 asks for syncing. */
bool tw_dma_bounces(struct tw_card *card, dma_addr_t bus)
{
	return !card->translated && dma_need_sync(&card->pdev->dev, bus);
}

/*
 * Plain pages and a lasting streaming mapping, in place of dma_alloc_coherent(): processes may
 * still map the pages when the device, and its IOMMU domain, have gone.
 */
int tw_dma_map(struct tw_card *card, struct tw_dma *dma, size_t bytes)
{
	struct device *dev = &card->pdev->dev;
	gfp_t zone = dma_get_mask(dev) < DMA_BIT_MASK(64) ? GFP_DMA32 : 0;
	struct page *page;
	dma_addr_t bus;

	page = alloc_pages_node(dev_to_node(dev),
				GFP_KERNEL | __GFP_ZERO | __GFP_RETRY_MAYFAIL | __GFP_NOWARN | zone,
				get_order(bytes));
	if (!page)
		return -ENOMEM;
	dma->memory = page_address(page);
	dma->bytes = bytes;
	bus = dma_map_page(dev, page, 0, bytes, DMA_FROM_DEVICE);
	if (dma_mapping_error(dev, bus))
		return -ENOMEM;
	dma->bus = bus;
	if (tw_dma_bounces(card, bus))
		return dev_err_probe(dev, -EIO, "the card cannot work through bounce buffers\n");
	return 0;
}

void tw_dma_unmap(struct tw_card *card, struct tw_dma *dma)
{
	if (dma->bus != DMA_MAPPING_ERROR)
		dma_unmap_page(&card->pdev->dev, dma->bus, dma->bytes, DMA_FROM_DEVICE);
}

void tw_dma_free(struct tw_dma *dma)
{
	if (dma->memory)
		free_pages((unsigned long)dma->memory, get_order(dma->bytes));
}

static void tw_card_free(struct kref *refs)
{
	struct tw_card *card = container_of(refs, struct tw_card, refs);

	for (unsigned int i = 0; i < card->port_count; i++) {
		tw_dma_free(&card->ports[i].ring);
		kvfree(card->ports[i].steering);
	}
	tw_ulp_engine_free(card);
	free_page((unsigned long)card->raw_state);
	tw_dma_free(&card->done);
	__free_page(card->blank);
	kvfree(card);
}

void tw_card_put(struct tw_card *card)
{
	kref_put(&card->refs, tw_card_free);
}

static struct tw_card *tw_card_alloc(struct pci_dev *pdev)
{
	struct tw_card *card = kvzalloc_node(sizeof(*card), GFP_KERNEL, dev_to_node(&pdev->dev));

	if (!card)
		return NULL;
	card->raw_state = (void *)get_zeroed_page(GFP_KERNEL);
	card->blank = card->raw_state ? alloc_page(GFP_KERNEL) : NULL;
	if (!card->blank) {
		free_page((unsigned long)card->raw_state);
		kvfree(card);
		return NULL;
	}
	memset(page_address(card->blank), 0xff, PAGE_SIZE);
	kref_init(&card->refs);
	spin_lock_init(&card->lock);
	INIT_WORK(&card->give_up_work, tw_card_give_up);
	card->pdev = pdev;
	card->clock.index = -1;
	card->done.bus = DMA_MAPPING_ERROR;
	for (unsigned int i = 0; i < TW_CARD_PORTS; i++) {
		card->ports[i].card = card;
		card->ports[i].number = i;
		card->ports[i].ring.bus = DMA_MAPPING_ERROR;
	}
	return card;
}

static bool tw_card_has_register(struct tw_card *card, u32 reg)
{
	return reg < card->register_bytes;
}

static int tw_card_map(struct tw_card *card)
{
	struct pci_dev *pdev = card->pdev;
	int err = pcim_enable_device(pdev);

	if (err)
		return err;
	card->register_bytes = pci_resource_len(pdev, TW_BAR_REGISTERS);
	if (!tw_card_has_register(card, TW_REGISTERS_MIN - 1))
		return -ENODEV;
	card->registers_at = pci_resource_start(pdev, TW_BAR_REGISTERS);
	card->memory_at = pci_resource_start(pdev, TW_BAR_MEMORY);
	card->registers = devm_ioremap_resource(&pdev->dev, &pdev->resource[TW_BAR_REGISTERS]);
	if (IS_ERR(card->registers))
		return PTR_ERR(card->registers);
	if (!devm_request_mem_region(&pdev->dev, card->memory_at,
				     pci_resource_len(pdev, TW_BAR_MEMORY), KBUILD_MODNAME))
		return -EBUSY;
	card->memory =
		devm_ioremap_wc(&pdev->dev, card->memory_at, pci_resource_len(pdev, TW_BAR_MEMORY));
	if (!card->memory)
		return -ENOMEM;
	/* Waking the link from a low-power state takes microseconds. */
	pci_disable_link_state(pdev,
			       PCIE_LINK_STATE_L0S | PCIE_LINK_STATE_L1 | PCIE_LINK_STATE_CLKPM);
	return 0;
}

static int tw_card_identify(struct tw_card *card)
{
	struct device *dev = &card->pdev->dev;
	u32 revision = tw_read(card, TW_REG_ABI_REV);
	u32 board = tw_read(card, TW_REG_BOARD_KIND);
	u32 image = tw_read(card, TW_REG_IMAGE_KIND);

	if (revision != TW_ABI_REV || board != TW_BOARD_V5P)
		return dev_err_probe(dev, -ENODEV, "unknown board %u, revision %u\n", board,
				     revision);
	if (image != TW_IMAGE_NIC && image != TW_IMAGE_USER_LOGIC && image != TW_IMAGE_GRANDMASTER)
		return dev_err_probe(dev, -ENODEV, "firmware of kind %#x is not a network card\n",
				     image);
	card->abilities = tw_read(card, TW_REG_ABILITIES);
	card->build_time = tw_read(card, TW_REG_BUILD_TIME);
	card->clock.rate = tw_read(card, TW_REG_TICK_RATE);
	return card->clock.rate ? 0 : dev_err_probe(dev, -ENODEV, "the card's clock has no rate\n");
}

static int tw_card_await_start(struct tw_card *card)
{
	for (int tries = 0; tries < TW_START_TRIES; tries++) {
		u32 switching = tw_read(card, TW_REG_SWITCHING);

		if (switching & TW_SWITCHING_STARTING) {
			usleep_range(10000, 11000);
			continue;
		}
		if (switching & TW_SWITCHING_POWER_ON) {
			u32 bits = (switching >> TW_SWITCHING_POWER_ON_SHIFT) & TW_SWITCHING_BITS;

			tw_write(card, TW_REG_SWITCHING, bits | TW_SWITCHING_POWER_ON);
			tw_write(card, TW_REG_SWITCHING, bits);
		}
		return 0;
	}
	return dev_err_probe(&card->pdev->dev, -ETIMEDOUT, "the card did not finish starting\n");
}

static int tw_port_survey(struct tw_port *port, u32 ate_ports)
{
	struct tw_card *card = port->card;
	u32 start = tw_read(card, TW_REG_TX_START(port->number));
	u32 bytes = tw_read(card, TW_REG_TX_BYTES(port->number));

	if (!bytes || !PAGE_ALIGNED(start | bytes) ||
	    (u64)start + bytes > pci_resource_len(card->pdev, TW_BAR_MEMORY))
		return dev_err_probe(&card->pdev->dev, -ENODEV,
				     "port %u has no usable transmit memory\n", port->number);
	port->tx.start = start;
	port->tx.port_bytes = min_t(u32, bytes, TW_PORT_TX_MAX);
	port->has_ate = (ate_ports & BIT(port->number)) &&
			tw_card_has_register(card, TW_REG_ATE(port->number + 1, 0) - 1);
	port->line_mode =
		tw_read(card, TW_REG_MODE(port->number)) &
		~(TW_MODE_PROMISCUOUS | TW_MODE_LOOPBACK | TW_MODE_NO_PADDING | TW_MODE_NO_FCS);
	return tw_steering_create(port);
}

/* Only whole pages can be mapped. */
static struct tw_window tw_card_window(struct tw_card *card, int bar, u32 offset, u64 bytes)
{
	if (!PAGE_ALIGNED(offset | bytes) || bytes > U32_MAX ||
	    offset + bytes > pci_resource_len(card->pdev, bar))
		return (struct tw_window){};
	return (struct tw_window){ pci_resource_start(card->pdev, bar) + offset, bytes };
}

/* A window's size is the lowest set bit of its offset. BAR 1 is never offered to processes. */
static int tw_card_find_windows(struct tw_card *card)
{
	u32 registers = tw_read(card, TW_REG_USER_REG_OFF);
	u32 memory = tw_read(card, TW_REG_USER_MEM_OFF);

	if (tw_read(card, TW_REG_IMAGE_KIND) != TW_IMAGE_USER_LOGIC || !registers || !memory)
		return 0;
	if (pci_resource_len(card->pdev, TW_BAR_ENGINES)) {
		card->engines = pcim_iomap(card->pdev, TW_BAR_ENGINES, 0);
		if (!card->engines)
			return -ENOMEM;
	}
	card->logic_registers =
		tw_card_window(card, TW_BAR_REGISTERS, registers, registers & -registers);
	card->logic_memory = tw_card_window(card, TW_BAR_MEMORY, memory, memory & -memory);
	card->extra_memory = tw_card_window(card, TW_BAR_EXTRA_MEMORY, 0,
					    pci_resource_len(card->pdev, TW_BAR_EXTRA_MEMORY));
	return 0;
}

/* The registers of one of our own engines, or NULL. Other logic may have BAR 1, so only read. */
u8 __iomem *tw_card_engine(struct tw_card *card, u32 id, u32 revision)
{
	u64 bytes = card->engines ? pci_resource_len(card->pdev, TW_BAR_ENGINES) : 0;

	for (u64 at = 0; at + TW_ENGINE_BYTES <= bytes; at += TW_ENGINE_BYTES) {
		u8 __iomem *block = card->engines + at;
		u32 found = readl(block + TW_ENGINE_ID);

		if (found == id && readl(block + TW_ENGINE_REVISION) == revision)
			return block;
		if ((u16)found != (u16)id)
			break;
	}
	return NULL;
}

static int tw_card_survey(struct tw_card *card)
{
	u32 ate_ports = card->abilities & TW_ABILITY_ATE ? tw_read(card, TW_REG_ATE_PORTS) : 0;
	struct iommu_domain *domain = iommu_get_domain_for_dev(&card->pdev->dev);
	u32 dma_bits = tw_read(card, TW_REG_DMA_BITS);
	int err;

	while (card->port_count < TW_CARD_PORTS &&
	       !(tw_read(card, TW_REG_LINK_STATE(card->port_count)) & TW_LINK_NO_PORT)) {
		err = tw_port_survey(&card->ports[card->port_count++], ate_ports);
		if (err)
			return err;
	}
	if (!card->port_count)
		return dev_err_probe(&card->pdev->dev, -ENODEV, "the card has no ports\n");
	err = tw_card_find_windows(card);
	if (err)
		return err;
	tw_market_add(card);
	card->translated = domain && (domain->type & __IOMMU_DOMAIN_DMA_API);
	/* Lets an IOMMU make one extent of a whole buffer. */
	dma_set_max_seg_size(&card->pdev->dev, UINT_MAX);
	return dma_set_mask_and_coherent(&card->pdev->dev, dma_bits == 64 ? U64_MAX : U32_MAX);
}

/* The card has no reset, and keeps whatever its last driver left running. */
static void tw_card_silence(struct tw_card *card)
{
	tw_market_silence(card);
	for (unsigned int p = 0; p < card->port_count; p++) {
		struct tw_port *port = &card->ports[p];

		for (unsigned int id = 0; port->has_ate && id < TW_ATE_IDS; id++)
			tw_write(card, TW_REG_ATE(p, id) + TW_ATE_GATE, 0);
		tw_write(card, TW_REG_WAKE(p), 0);
		tw_write(card, TW_REG_RUN(p), 0);
		tw_steering_silence(port);
	}
	/* The read flushes the writes; a frame in progress is still written out. */
	tw_read(card, TW_REG_ABI_REV);
	usleep_range(100, 200);
}

static int tw_card_start_dma(struct tw_card *card)
{
	int err = tw_dma_map(card, &card->done, PAGE_SIZE);

	for (unsigned int i = 0; !err && i < card->port_count; i++)
		err = tw_dma_map(card, &card->ports[i].ring, TW_RING_BYTES);
	if (err)
		return err;
	tw_write_address(card, TW_REG_DONE_BASE_LO, TW_REG_DONE_BASE_HI, card->done.bus);
	pci_set_master(card->pdev);
	return 0;
}

static void tw_card_stop_dma(struct tw_card *card)
{
	pci_clear_master(card->pdev);
	tw_write(card, TW_REG_DONE_BASE_LO, 0);
	tw_write(card, TW_REG_DONE_BASE_HI, 0);
	tw_read(card, TW_REG_ABI_REV);
	for (unsigned int i = 0; i < card->port_count; i++)
		tw_dma_unmap(card, &card->ports[i].ring);
	tw_dma_unmap(card, &card->done);
}

static void tw_card_request_irq(struct tw_card *card)
{
	struct pci_dev *pdev = card->pdev;

	if ((card->abilities & TW_ABILITY_MSI) &&
	    pci_alloc_irq_vectors(pdev, 1, 1, PCI_IRQ_MSI) == 1 &&
	    !request_irq(pci_irq_vector(pdev, 0), tw_rx_interrupt, 0, KBUILD_MODNAME, card))
		card->irq = pci_irq_vector(pdev, 0);
	else
		pci_info(pdev, "no interrupt: polling on a timer\n");
}

/* The vector itself goes with the managed device. */
static void tw_card_free_irq(struct tw_card *card)
{
	if (card->irq)
		free_irq(card->irq, card);
}

static void tw_card_read_identity(struct tw_card *card, u8 *mac)
{
	if (tw_eeprom_read(card, TW_EEPROM_MAC, mac, ETH_ALEN) || !is_valid_ether_addr(mac)) {
		pci_warn(card->pdev, "no address in the EEPROM: using a random one\n");
		eth_random_addr(mac);
		return;
	}
	if (tw_eeprom_read(card, TW_EEPROM_SERIAL, card->serial, TW_EEPROM_SERIAL_BYTES))
		card->serial[0] = 0;
	*strchrnul(card->serial, 0xff) = 0;
}

static void tw_card_remove_ports(struct tw_card *card, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		tw_netdev_remove(&card->ports[i]);
	cancel_work_sync(&card->give_up_work);
	tw_card_leave_stacks(card);
	spin_lock_bh(&card->lock);
	WRITE_ONCE(card->gone, true);
	spin_unlock_bh(&card->lock);
	for (unsigned int i = 0; i < count; i++)
		tw_mmap_revoke(&card->ports[i]);
	tw_ulp_engine_remove(card);
	/* Before the extra rings are unmapped: a market-data channel writes one with no rule. */
	tw_card_silence(card);
	for (unsigned int i = 0; i < count; i++)
		tw_steering_stop(&card->ports[i]);
	ida_free(&tw_card_numbers, card->number);
}

static int tw_card_add_ports(struct tw_card *card)
{
	const u64 tail = GENMASK(23, 0);
	u8 mac[ETH_ALEN];
	int number = ida_alloc_max(&tw_card_numbers, TW_MAX_PORTS - 1, GFP_KERNEL);
	u64 first;

	if (number < 0)
		return number;
	card->number = number;
	tw_card_read_identity(card, mac);
	first = ether_addr_to_u64(mac);
	for (unsigned int i = 0; i < card->port_count; i++) {
		int err;

		u64_to_ether_addr((first & ~tail) | ((first + i) & tail), mac);
		err = tw_netdev_add(&card->ports[i], mac);
		if (err) {
			tw_card_remove_ports(card, i);
			return err;
		}
	}
	return 0;
}

static int tw_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct tw_card *card = tw_card_alloc(pdev);
	int err;

	if (!card)
		return -ENOMEM;
	err = tw_card_map(card) ?: tw_card_identify(card);
	if (!err)
		err = tw_card_await_start(card) ?: tw_card_survey(card);
	if (err)
		goto put;
	tw_card_silence(card);
	err = tw_ulp_engine_add(card) ?: tw_card_start_dma(card) ?: tw_i2c_add(card);
	if (err)
		goto stop_dma;
	tw_card_request_irq(card);
	err = tw_card_add_ports(card);
	if (err)
		goto free_irq;
	tw_clock_add(card);
	pci_set_drvdata(pdev, card);
	pci_info(pdev, "%u ports, serial number \"%s\"\n", card->port_count, card->serial);
	return 0;

free_irq:
	tw_card_free_irq(card);
	tw_i2c_remove(card);
stop_dma:
	tw_card_stop_dma(card);
put:
	tw_card_put(card);
	return err;
}

static void tw_remove(struct pci_dev *pdev)
{
	struct tw_card *card = pci_get_drvdata(pdev);

	tw_clock_remove(card);
	tw_card_remove_ports(card, card->port_count);
	tw_card_free_irq(card);
	tw_i2c_remove(card);
	tw_card_stop_dma(card);
	tw_card_put(card);
}

static void tw_shutdown(struct pci_dev *pdev)
{
	tw_card_silence(pci_get_drvdata(pdev));
	pci_clear_master(pdev);
}

static const struct pci_device_id tw_pci_ids[] = {
	{ PCI_DEVICE(TW_PCI_VENDOR, TW_PCI_DEVICE) },
	{},
};
MODULE_DEVICE_TABLE(pci, tw_pci_ids);

static struct pci_driver tw_pci_driver = {
	.name = KBUILD_MODNAME,
	.id_table = tw_pci_ids,
	.probe = tw_probe,
	.remove = tw_remove,
	.shutdown = tw_shutdown,
};

int tw_pci_init(void)
{
	return pci_register_driver(&tw_pci_driver);
}

void tw_pci_exit(void)
{
	pci_unregister_driver(&tw_pci_driver);
}
