/* Feeds standard input to the application, and writes its replies to standard output. */
#include <stdio.h>
#include <stdlib.h>

#include "app.h"
#include "link.h"

extern int microphone_on;
void host_hear(const int16_t *block);
size_t host_exchange(const uint8_t *bytes, size_t size, uint8_t *reply);

int main(void) {
    static uint8_t reply[1 << 16];
    static const int16_t block[APP_BLOCK_SAMPLES] = {1, -300, 32767};
    /* The application's buffer lies in a union, so this one shows the sanitizer an exact end. */
    link_receiver tight = {.buffer = malloc(21), .capacity = 21};
    app_start();
    for (int next; (next = getchar()) != EOF;) {
        const uint8_t byte = (uint8_t)next;
        link_receive(&tight, byte);
        if (tight.full && byte % 3 == 0) {
            link_check(&tight);
            link_release(&tight);
        }
        if (microphone_on && byte % 16 == 0) {
            host_hear(block);
        }
        fwrite(reply, 1, host_exchange(&byte, 1, reply), stdout);
    }
    free(tight.buffer);
    return 0;
}
