/* An interrupt-driven USART of either generation, 8N1, with 16 times oversampling. */
#include "stm32.h"

#if USART_GENERATION == 1
#define USART_STATUS REGISTER(USART_BASE + 0x00u)
#define USART_RDR REGISTER(USART_BASE + 0x04u)
#define USART_TDR USART_RDR
#define USART_BRR REGISTER(USART_BASE + 0x08u)
#define USART_CR1 REGISTER(USART_BASE + 0x0Cu)
#define USART_CR1_UE (1u << 13)
#else
#define USART_CR1 REGISTER(USART_BASE + 0x00u)
#define USART_CR1_UE (1u << 0)
#define USART_CR3 REGISTER(USART_BASE + 0x08u)
#define USART_CR3_OVRDIS (1u << 12)
#define USART_BRR REGISTER(USART_BASE + 0x0Cu)
#define USART_STATUS REGISTER(USART_BASE + 0x1Cu)
#define USART_RDR REGISTER(USART_BASE + 0x24u)
#define USART_TDR REGISTER(USART_BASE + 0x28u)
#endif

#define USART_STATUS_ORE (1u << 3)
#define USART_STATUS_RXNE (1u << 5)
#define USART_STATUS_TXE (1u << 7)
#define USART_CR1_RE (1u << 2)
#define USART_CR1_TE (1u << 3)
#define USART_CR1_RXNEIE (1u << 5)
#define USART_CR1_TXEIE (1u << 7)
#define USART_CR1_IDLE (USART_CR1_UE | USART_CR1_RE | USART_CR1_TE | USART_CR1_RXNEIE)

#define GPIO(pin, offset) REGISTER(GPIO_BASE + 0x400u * PIN_PORT(pin) + (offset))
#define GPIO_MODER(pin) GPIO(pin, 0x00u)
#define GPIO_OSPEEDR(pin) GPIO(pin, 0x08u)
#define GPIO_PUPDR(pin) GPIO(pin, 0x0Cu)
#define GPIO_AFR(pin) GPIO(pin, 0x20u + PIN_NUMBER(pin) / 8u * 4u)

#define DIVIDER ((USART_CLOCK_HZ + BOARD_UART_BAUD / 2) / BOARD_UART_BAUD)
#if DIVIDER < 16 || DIVIDER > 0xFFFF
#error "This USART cannot run at that baud rate"
#endif

static void usart_interrupt(void) {
    uint32_t status;
    /* Reading the data ends an overrun too. The frame's CRC reveals the lost byte. */
    while ((status = USART_STATUS) & (USART_STATUS_RXNE | USART_STATUS_ORE)) {
        app_receive((uint8_t)USART_RDR);
    }
    if (status & USART_STATUS_TXE && USART_CR1 & USART_CR1_TXEIE) {
        const int byte = serial_next();
        if (byte >= 0) {
            USART_TDR = (uint32_t)byte;
        } else {
            USART_CR1 = USART_CR1_IDLE;
        }
    }
}

BOARD_INTERRUPTS = {[USART_IRQ] = usart_interrupt};

void board_transmit(void) {
    USART_CR1 = USART_CR1_IDLE | USART_CR1_TXEIE;
}

static void connect(uint32_t pin) {
    const uint32_t pair = 2u * PIN_NUMBER(pin), nibble = PIN_NUMBER(pin) % 8u * 4u;
    modify(&GPIO_AFR(pin), 15u << nibble, USART_ALTERNATE_FUNCTION << nibble);
    modify(&GPIO_OSPEEDR(pin), 3u << pair, 1u << pair); /* one step above the slowest */
    modify(&GPIO_PUPDR(pin), 3u << pair, 1u << pair);   /* pulled up */
    modify(&GPIO_MODER(pin), 3u << pair, 2u << pair);   /* alternate function */
}

void usart_start(void) {
    connect(BOARD_UART_TX);
    connect(BOARD_UART_RX);
    USART_BRR = DIVIDER;
#if USART_GENERATION == 2
    USART_CR3 = USART_CR3_OVRDIS; /* here a read would not clear the flag, so never set it */
#endif
    USART_CR1 = USART_CR1_IDLE;
    NVIC_ISER(USART_IRQ) = NVIC_BIT(USART_IRQ);
}
