/* What the nRF52840's drivers share. Registers are named as in Nordic's SVD file. */
#ifndef NRF52840_H
#define NRF52840_H

#include "board.h"

/* A pin that the board leaves undefined counts as 0 here. */
#if BOARD_UART_TX > 47 || BOARD_UART_RX > 47 || BOARD_MICROPHONE_CLOCK > 47 ||                     \
    BOARD_MICROPHONE_DATA > 47 || BOARD_MICROPHONE_POWER > 47
#error "The nRF52840 has only the ports 0 and 1, with pins up to P0.31 and P1.15"
#endif

#define UART0_IRQ 2u
#define PDM_IRQ 29u

#define GPIO(pin, offset) REGISTER(0x50000000u + 0x300u * PIN_PORT(pin) + (offset))
#define GPIO_OUTSET(pin) GPIO(pin, 0x508u)
#define GPIO_OUTCLR(pin) GPIO(pin, 0x50Cu)
#define GPIO_PIN_CNF(pin) GPIO(pin, 0x700u + 4u * PIN_NUMBER(pin))

#define PIN_INPUT 0u
#define PIN_OUTPUT 3u /* with the input buffer disconnected */
#define PIN_PULL_UP (3u << 2)
#define PIN_HIGH_DRIVE (3u << 8)

static inline void pin_write(uint32_t pin, int level) {
    if (level) {
        GPIO_OUTSET(pin) = 1u << PIN_NUMBER(pin);
    } else {
        GPIO_OUTCLR(pin) = 1u << PIN_NUMBER(pin);
    }
}

/* Clear an event if it is set, and tell whether it was. */
static inline int take_event(volatile uint32_t *event) {
    if (!*event) {
        return 0;
    }
    *event = 0;
    return 1;
}

void pdm_interrupt(void);

#endif
