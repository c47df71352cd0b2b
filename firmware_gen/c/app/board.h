/* What a board's drivers supply to the bare-metal firmware, and what they can use. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

#include "app.h"
#include "board_config.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))

/* A pin of board.toml is its port's number times 32, plus its own number. */
#define PIN_PORT(pin) ((pin) / 32u)
#define PIN_NUMBER(pin) ((pin) % 32u)

#define NVIC_ISER(irq) REGISTER(0xE000E100u + (irq) / 32u * 4u)
#define NVIC_ISPR(irq) REGISTER(0xE000E200u + (irq) / 32u * 4u)
#define NVIC_IPR(irq) (*(volatile uint8_t *)(0xE000E400u + (irq))) /* not on ARMv6-M */
#define NVIC_BIT(irq) (1u << (irq) % 32u)

/* Defines the chip's part of the vector table: BOARD_INTERRUPTS = {[IRQ] = handler}; */
#define BOARD_INTERRUPTS                                                                           \
    __attribute__((used, section(".vectors.chip"))) void (*const board_interrupts[])(void)

/* While a debugger's low-power bits are set, as they are after flashing, some STM32s misread the
 * instructions that follow a WFI. So these are harmless, and the rest are fetched again. */
static inline void wait_for_interrupt(void) {
    __asm__ volatile("dsb\n\twfi\n\tisb\n\tnop\n\tnop\n\tnop" ::: "memory");
}

/* Set up clocks, flash, caches, pins and the UART. Interrupts are masked meanwhile. From then on,
 * the UART's interrupt gives each received byte to app_receive. */
void board_start(void);

/* Make the UART's interrupt send bytes from serial_next, until that returns -1. */
void board_transmit(void);
int serial_next(void);

/* A board without a microphone needs no port_microphone_ calls, and only an ARMv6-M core, which
 * has no cycle counter, needs port_cycles. */

#endif
