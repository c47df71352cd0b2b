/* The STM32G0B1's USART2. */
#define GPIO_BASE 0x50000000u
#define USART_BASE 0x40004400u
#define USART_IRQ 28u
#define USART_GENERATION 2
#define USART_ALTERNATE_FUNCTION 1u
#define USART_CLOCK_HZ BOARD_CLOCK_HZ

#if !USART_PIN_IS(TX, 'A', 2) || !(USART_PIN_IS(RX, 'A', 3) || USART_PIN_IS(RX, 'A', 15))
#error "USART2 has TX on PA2, and RX on PA3 or PA15. Other pins need your own chip.h"
#endif
