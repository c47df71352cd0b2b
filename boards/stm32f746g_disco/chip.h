/* The STM32F746's USART1. */
#define GPIO_BASE 0x40020000u
#define USART_BASE 0x40011000u
#define USART_IRQ 37u
#define USART_GENERATION 2
#define USART_ALTERNATE_FUNCTION 7u
#define USART_CLOCK_HZ (BOARD_CLOCK_HZ / 2)

#if !(USART_PIN_IS(TX, 'A', 9) || USART_PIN_IS(TX, 'B', 6)) ||                                     \
    !(USART_PIN_IS(RX, 'A', 10) || USART_PIN_IS(RX, 'B', 7))
#error "USART1 has TX on PA9 or PB6, and RX on PA10 or PB7. Other pins need your own chip.h"
#endif
