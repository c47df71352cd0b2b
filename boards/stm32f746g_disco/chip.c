/* The STM32F746 at 216 MHz from a 25 MHz oscillator, with both caches on. */
#include "rcc_f4_f7.h"

#define PWR_CR_VOS_SCALE1 (3u << 14)
#define PWR_CR_ODEN (1u << 16)
#define PWR_CR_ODSWEN (1u << 17)
#define PWR_CSR_ODRDY (1u << 16)
#define PWR_CSR_ODSWRDY (1u << 17)
#define FLASH_ACR_LATENCY 7u /* for 210 to 216 MHz at 2.7 to 3.6 V */

#define SCB_CCR REGISTER(0xE000ED14u)
#define SCB_CCR_DC (1u << 16)
#define SCB_CCR_IC (1u << 17)
#define SCB_ICIALLU REGISTER(0xE000EF50u)
#define SCB_DCISW REGISTER(0xE000EF60u)
#define DCACHE_SETS 32u /* 4 KB, in 4 ways of 32-byte lines */
#define DCACHE_WAYS 4u

#if BOARD_CLOCK_HZ > 216000000
#error "The STM32F746 runs at 216 MHz at most"
#endif

/* The code runs from the AXI bus, so these caches, not the ART accelerator, hide the flash. */
static void enable_caches(void) {
    SCB_ICIALLU = 0;
    for (uint32_t set = 0; set < DCACHE_SETS; set++) {
        for (uint32_t way = 0; way < DCACHE_WAYS; way++) {
            SCB_DCISW = way << 30 | set << 5;
        }
    }
    __asm__ volatile("dsb\n\tisb" ::: "memory");
    SCB_CCR |= SCB_CCR_IC | SCB_CCR_DC;
    __asm__ volatile("dsb\n\tisb" ::: "memory");
}

void board_start(void) {
    enable_clock(&RCC_APB1ENR, RCC_APB1ENR_PWREN);
    PWR_CR |= PWR_CR_VOS_SCALE1;
    start_pll(25);
    /* Above 180 MHz the regulator needs over-drive, entered before any peripheral runs. */
    PWR_CR |= PWR_CR_ODEN;
    wait_for(&PWR_CSR, PWR_CSR_ODRDY, PWR_CSR_ODRDY);
    PWR_CR |= PWR_CR_ODSWEN;
    wait_for(&PWR_CSR, PWR_CSR_ODSWRDY, PWR_CSR_ODSWRDY);
    switch_to_pll(FLASH_ACR_LATENCY);
    enable_caches();
    enable_clock(&RCC_AHB1ENR, USART_PORTS);
    enable_clock(&RCC_APB2ENR, RCC_APB2ENR_USART1EN);
    usart_start();
}
