/* The clock tree of the STM32F4 and F7, which differ only in their limits. */
#ifndef RCC_F4_F7_H
#define RCC_F4_F7_H

#include "stm32.h"

#define RCC_CR REGISTER(0x40023800u)
#define RCC_CR_HSEON (1u << 16)
#define RCC_CR_HSERDY (1u << 17)
#define RCC_CR_PLLON (1u << 24)
#define RCC_CR_PLLRDY (1u << 25)
#define RCC_PLLCFGR REGISTER(0x40023804u)
#define RCC_PLLCFGR_FIELDS 0x0F437FFFu
#define RCC_PLLCFGR_HSE (1u << 22)
#define RCC_CFGR REGISTER(0x40023808u)
#define RCC_CFGR_SW_PLL (2u << 0)
#define RCC_CFGR_SWS (3u << 2)
#define RCC_CFGR_SWS_PLL (2u << 2)
#define RCC_CFGR_PPRE1_DIV4 (5u << 10)
#define RCC_CFGR_PPRE2_DIV2 (4u << 13)
#define RCC_AHB1ENR REGISTER(0x40023830u)
#define RCC_APB1ENR REGISTER(0x40023840u)
#define RCC_APB1ENR_USART2EN (1u << 17)
#define RCC_APB1ENR_PWREN (1u << 28)
#define RCC_APB2ENR REGISTER(0x40023844u)
#define RCC_APB2ENR_USART1EN (1u << 4)

#define PWR_CR REGISTER(0x40007000u)
#define PWR_CSR REGISTER(0x40007004u)

#define FLASH_ACR REGISTER(0x40023C00u)

#if BOARD_CLOCK_HZ < 50000000 || BOARD_CLOCK_HZ % 1000000
#error "This PLL gives a whole number of MHz, from 50 up"
#endif

/* Run the PLL at twice the core's clock, from the oscillator divided down to 1 MHz. */
static inline void start_pll(uint32_t oscillator_mhz) {
    const uint32_t n = 2u * (BOARD_CLOCK_HZ / 1000000u), q = (n + 47u) / 48u; /* Q: to 48 MHz */
    RCC_CR |= RCC_CR_HSEON;
    wait_for(&RCC_CR, RCC_CR_HSERDY, RCC_CR_HSERDY);
    modify(&RCC_PLLCFGR, RCC_PLLCFGR_FIELDS, oscillator_mhz | n << 6 | RCC_PLLCFGR_HSE | q << 24);
    RCC_CR |= RCC_CR_PLLON;
    wait_for(&RCC_CR, RCC_CR_PLLRDY, RCC_CR_PLLRDY);
}

/* Slow the flash and the buses down (APB1 to a quarter, APB2 to half), then speed the core up. */
static inline void switch_to_pll(uint32_t flash_access) {
    FLASH_ACR = flash_access;
    wait_for(&FLASH_ACR, flash_access, flash_access);
    RCC_CFGR = RCC_CFGR_PPRE1_DIV4 | RCC_CFGR_PPRE2_DIV2;
    RCC_CFGR |= RCC_CFGR_SW_PLL;
    wait_for(&RCC_CFGR, RCC_CFGR_SWS, RCC_CFGR_SWS_PLL);
}

#endif
