/* The STM32F407's USART2. */
#define GPIO_BASE 0x40020000u
#define USART_BASE 0x40004400u
#define USART_IRQ 38u
#define USART_GENERATION 1
#define USART_ALTERNATE_FUNCTION 7u
#define USART_CLOCK_HZ (BOARD_CLOCK_HZ / 4)

#if !(USART_PIN_IS(TX, 'A', 2) || USART_PIN_IS(TX, 'D', 5)) ||                                     \
    !(USART_PIN_IS(RX, 'A', 3) || USART_PIN_IS(RX, 'D', 6))
#error "USART2 has TX on PA2 or PD5, and RX on PA3 or PD6. Other pins need your own chip.h"
#endif
