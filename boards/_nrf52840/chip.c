/* The nRF52840's debug port, clock, cache and UART. Its flash sets its own wait states. */
#include "nrf52840.h"

#define FICR_INFO_VARIANT REGISTER(0x10000104u) /* four letters, such as "AAF0" */
#define UICR_APPROTECT REGISTER(0x10001208u)
#define APPROTECT_DISABLE REGISTER(0x40000558u)

#define CLOCK_TASKS_HFCLKSTART REGISTER(0x40000000u)
#define CLOCK_EVENTS_HFCLKSTARTED REGISTER(0x40000100u)
#define NVMC_ICACHECNF REGISTER(0x4001E540u)

#define UART0_TASKS_STARTRX REGISTER(0x40002000u)
#define UART0_TASKS_STARTTX REGISTER(0x40002008u)
#define UART0_EVENTS_RXDRDY REGISTER(0x40002108u)
#define UART0_EVENTS_TXDRDY REGISTER(0x4000211Cu)
#define UART0_INTENSET REGISTER(0x40002304u)
#define UART0_INTEN_RXDRDY (1u << 2)
#define UART0_INTEN_TXDRDY (1u << 7)
#define UART0_ENABLE REGISTER(0x40002500u)
#define UART0_PSEL_TXD REGISTER(0x4000250Cu)
#define UART0_PSEL_RXD REGISTER(0x40002514u)
#define UART0_RXD REGISTER(0x40002518u)
#define UART0_TXD REGISTER(0x4000251Cu)
#define UART0_BAUDRATE REGISTER(0x40002524u)
#define UART0_CONFIG REGISTER(0x4000256Cu)

/* The same peripheral, in its mode with DMA. */
#define UARTE0_TASKS_STOPRX REGISTER(0x40002004u)
#define UARTE0_EVENTS_RXTO REGISTER(0x40002144u)
#define UARTE0_SHORTS REGISTER(0x40002200u)
#define UARTE0_INTEN REGISTER(0x40002300u)
#define UARTE0_ENABLED 8u
#define UARTE0_STOP_POLLS 200000u /* over 10 ms: stopping takes about five bytes' time */

/* The rate as a fraction of 16 MHz in 32 bits, of which the top 20 count. */
#define BAUDRATE ((uint32_t)((((uint64_t)BOARD_UART_BAUD << 32) / 16000000u + 0x800u) & ~0xFFFu))

#if BOARD_CLOCK_HZ != 64000000
#error "The nRF52840 runs at 64 MHz only"
#endif
#if BOARD_UART_BAUD > 1000000
#error "The nRF52840's UART runs at 1,000,000 baud at most"
#endif

static uint8_t byte_in_flight;

static void uart_interrupt(void) {
    while (take_event(&UART0_EVENTS_RXDRDY)) {
        app_receive((uint8_t)UART0_RXD);
    }
    if (take_event(&UART0_EVENTS_TXDRDY) || !byte_in_flight) {
        const int byte = serial_next();
        byte_in_flight = byte >= 0;
        if (byte_in_flight) {
            UART0_TXD = (uint32_t)byte;
        }
    }
}

BOARD_INTERRUPTS = {
    [UART0_IRQ] = uart_interrupt,
#ifdef BOARD_MICROPHONE_CLOCK
    [PDM_IRQ] = pdm_interrupt,
#endif
};

void board_transmit(void) {
    NVIC_ISPR(UART0_IRQ) = NVIC_BIT(UART0_IRQ);
}

/* From build code F on, the debug port locks at every power-up unless both the UICR and the
 * firmware open it, and only erasing the whole chip would let a probe in again. */
static void keep_debug_port(void) {
    if ((uint8_t)(FICR_INFO_VARIANT >> 8) >= 'F') {
        APPROTECT_DISABLE = UICR_APPROTECT;
    }
}

/* The Nano 33's bootloader leaves the UART receiving into RAM by DMA, with its own interrupts on.
 * The wait is bounded, since a receiver that never started does not report that it has stopped. */
static void stop_inherited_uart(void) {
    if (UART0_ENABLE == UARTE0_ENABLED) {
        UARTE0_INTEN = 0;
        UARTE0_SHORTS = 0;
        UARTE0_EVENTS_RXTO = 0;
        UARTE0_TASKS_STOPRX = 1;
        for (uint32_t polls = UARTE0_STOP_POLLS; polls > 0 && !UARTE0_EVENTS_RXTO; polls--) {
        }
    }
    UART0_ENABLE = 0; /* pins can change only while it is off */
}

void board_start(void) {
    stop_inherited_uart();
    keep_debug_port();
    /* The internal oscillator is off by 1.5 % or more: too much for 16 kHz and for the UART. */
    CLOCK_EVENTS_HFCLKSTARTED = 0;
    CLOCK_TASKS_HFCLKSTART = 1;
    while (!CLOCK_EVENTS_HFCLKSTARTED) {
    }
    NVMC_ICACHECNF = 1;

    pin_write(BOARD_UART_TX, 1);
    GPIO_PIN_CNF(BOARD_UART_TX) = PIN_OUTPUT;
    GPIO_PIN_CNF(BOARD_UART_RX) = PIN_INPUT | PIN_PULL_UP;
    UART0_PSEL_TXD = BOARD_UART_TX;
    UART0_PSEL_RXD = BOARD_UART_RX;
    UART0_BAUDRATE = BAUDRATE;
    UART0_CONFIG = 0; /* 8N1, no flow control */
    UART0_ENABLE = 4;
    UART0_INTENSET = UART0_INTEN_RXDRDY | UART0_INTEN_TXDRDY;
    UART0_TASKS_STARTRX = 1;
    UART0_TASKS_STARTTX = 1;
    NVIC_IPR(UART0_IRQ) = 0;
    NVIC_ISER(UART0_IRQ) = NVIC_BIT(UART0_IRQ);
}
