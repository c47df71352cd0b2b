/* What the STM32 drivers share. A board's chip.h says where its peripherals are. */
#ifndef STM32_H
#define STM32_H

#include "board.h"

/* Tells whether the UART's TX or RX is on a pin: USART_PIN_IS(TX, 'A', 9). */
#define USART_PIN_IS(role, port, number) (BOARD_UART_##role == 32 * ((port) - 'A') + (number))

#include "chip.h"

static inline void modify(volatile uint32_t *reg, uint32_t mask, uint32_t value) {
    *reg = (*reg & ~mask) | value;
}

static inline void wait_for(const volatile uint32_t *reg, uint32_t mask, uint32_t value) {
    while ((*reg & mask) != value) {
    }
}

/* A peripheral can be used two bus cycles after its clock starts, hence the read. */
static inline void enable_clock(volatile uint32_t *reg, uint32_t bits) {
    *reg |= bits;
    (void)*reg;
}

/* The enable bits of the UART's two GPIO ports. */
#define USART_PORTS (1u << PIN_PORT(BOARD_UART_TX) | 1u << PIN_PORT(BOARD_UART_RX))

/* Set up the UART and its pins, once their clocks run. */
void usart_start(void);

#endif
