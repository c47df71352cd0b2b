/* The STM32G0B1 at 64 MHz from its internal 16 MHz oscillator. */
#include "stm32.h"

#define RCC_CR REGISTER(0x40021000u)
#define RCC_CR_PLLON (1u << 24)
#define RCC_CR_PLLRDY (1u << 25)
#define RCC_CFGR REGISTER(0x40021008u)
#define RCC_CFGR_SW_PLL (2u << 0)
#define RCC_CFGR_SWS (7u << 3)
#define RCC_CFGR_SWS_PLL (2u << 3)
#define RCC_PLLCFGR REGISTER(0x4002100Cu)
#define RCC_PLLCFGR_HSI16 (2u << 0)
#define RCC_PLLCFGR_N(factor) ((factor) << 8)
#define RCC_PLLCFGR_REN (1u << 28)
#define RCC_PLLCFGR_R_DIV2 (1u << 29)
#define RCC_IOPENR REGISTER(0x40021034u)
#define RCC_APBENR1 REGISTER(0x4002103Cu)
#define RCC_APBENR1_TIM2EN (1u << 0)
#define RCC_APBENR1_USART2EN (1u << 17)

#define FLASH_ACR REGISTER(0x40022000u)
#define FLASH_ACR_LATENCY 7u
#define FLASH_ACR_LATENCY_2 2u /* for 48 to 64 MHz in the voltage range that reset selects */
#define FLASH_ACR_ICEN (1u << 9)

#define TIM2_CR1 REGISTER(0x40000000u)
#define TIM2_CR1_CEN (1u << 0)
#define TIM2_CNT REGISTER(0x40000024u)

#if BOARD_CLOCK_HZ != 64000000
#error "This driver runs the STM32G0B1 at 64 MHz only"
#endif

/* The core has no cycle counter. TIM2 counts the same clock, over 32 bits as it resets. */
uint32_t port_cycles(void) {
    return TIM2_CNT;
}

void board_start(void) {
    /* The other bits stay, since one of them lets the debugger in. Prefetch stays off: on this
     * chip it can fault on a branch from one flash bank to the other, by a known erratum. */
    modify(&FLASH_ACR, FLASH_ACR_LATENCY, FLASH_ACR_LATENCY_2 | FLASH_ACR_ICEN);
    wait_for(&FLASH_ACR, FLASH_ACR_LATENCY, FLASH_ACR_LATENCY_2);
    RCC_PLLCFGR = RCC_PLLCFGR_HSI16 | RCC_PLLCFGR_N(BOARD_CLOCK_HZ / 8000000u) | RCC_PLLCFGR_R_DIV2;
    RCC_CR |= RCC_CR_PLLON;
    RCC_PLLCFGR |= RCC_PLLCFGR_REN;
    wait_for(&RCC_CR, RCC_CR_PLLRDY, RCC_CR_PLLRDY);
    RCC_CFGR = RCC_CFGR_SW_PLL;
    wait_for(&RCC_CFGR, RCC_CFGR_SWS, RCC_CFGR_SWS_PLL);

    enable_clock(&RCC_IOPENR, USART_PORTS);
    enable_clock(&RCC_APBENR1, RCC_APBENR1_TIM2EN | RCC_APBENR1_USART2EN);
    TIM2_CR1 = TIM2_CR1_CEN;
    usart_start();
}
