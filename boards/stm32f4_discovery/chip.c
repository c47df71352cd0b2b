/* The STM32F407 at 168 MHz from an 8 MHz crystal. */
#include "rcc_f4_f7.h"

#define PWR_CR_VOS_SCALE1 (1u << 14)
#define FLASH_ACR_LATENCY 5u /* for 150 to 168 MHz at 2.7 to 3.6 V */
#define FLASH_ACR_ICEN (1u << 9)
#define FLASH_ACR_DCEN (1u << 10)
#define FLASH_ACR_PRFTEN (1u << 8)

#if BOARD_CLOCK_HZ > 168000000
#error "The STM32F407 runs at 168 MHz at most"
#endif

void board_start(void) {
    enable_clock(&RCC_APB1ENR, RCC_APB1ENR_PWREN | RCC_APB1ENR_USART2EN);
    enable_clock(&RCC_AHB1ENR, USART_PORTS);
    PWR_CR |= PWR_CR_VOS_SCALE1;
    start_pll(8);
    switch_to_pll(FLASH_ACR_LATENCY | FLASH_ACR_ICEN | FLASH_ACR_DCEN);
    FLASH_ACR |= FLASH_ACR_PRFTEN; /* not waited for: the first silicon revision lacks it */
    usart_start();
}
