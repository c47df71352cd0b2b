/* The device's side of the protocol: one clip at a time, or the microphone. */
#include "app.h"

#include "app_config.h"
#include "link.h"

#define PROTOCOL_VERSION 1

enum { HELLO = 1, LABEL, BEGIN, SAMPLES, CLASSIFY, FEATURES, LISTEN, RECORD };
enum { DECISION = 0x40, SOUND, FINISHED };
enum { REPLY = 0x80, REFUSAL = 0xFF };
enum { ACCEPTED, DAMAGED, MALFORMED, NO_CLIP, NO_MICROPHONE };

#define HEAD_BYTES 2 /* sequence number and type */
#define CHUNK_SAMPLES 1024
#define RECORD_BLOCKS 8
#define LISTEN_BLOCKS 2

/* The network runs only while a request is held, or while requests go to `short_request`. */
static union {
    LIB(arena) arena;
    struct {
        int16_t padding; /* puts the samples on a word boundary, where they are copied fastest */
        int16_t frame[(HEAD_BYTES + 4 + LINK_CRC_BYTES) / 2 + CHUNK_SAMPLES];
    } request;
    int16_t recorded[RECORD_BLOCKS][APP_BLOCK_SAMPLES];
} scratch;

static union {
    struct {
        LIB(features) features;
        LIB(scores) scores;
        union {
            LIB(clip) frontend;
            uint32_t layer_cycles[LIB_SIZE(NET_LAYERS)];
        } work;
        uint32_t position, frontend_cycles, mark;
    } clip;
    struct {
        LIB(listener) listener;
        int16_t blocks[LISTEN_BLOCKS][APP_BLOCK_SAMPLES];
    } live;
} state;

static struct {
    uint32_t first, sent;                /* numbers of blocks */
    uint32_t wanted;                     /* samples still to hear, or 0 for no end */
    volatile uint32_t requested, filled; /* counts of blocks */
    volatile uint32_t overruns;
    volatile uint8_t news, complete;
} microphone;

static enum { IDLE, IN_CLIP, LISTENING, RECORDING } mode;
static uint8_t sequence, profiling;
static int16_t short_request[8];
static link_receiver receiver;
static link_sender sender;

/* ---- Messages ------------------------------------------------------------------------------- */

static uint32_t read_word(const uint8_t *bytes) {
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static void put(const void *data, size_t size) {
    link_write(&sender, data, size);
}

static void put_word(uint32_t word) {
    put(&word, sizeof word);
}

static void begin_message(uint8_t type) {
    link_begin(&sender);
    put(&sequence, 1);
    put(&type, 1);
}

static void await_request(void) {
    const int scratch_is_free = mode < LISTENING;
    receiver.buffer = (uint8_t *)(scratch_is_free ? scratch.request.frame : short_request);
    receiver.capacity = scratch_is_free ? sizeof scratch.request.frame : sizeof short_request;
    link_release(&receiver);
}

/* From here on the request is gone, since the host may send the next as soon as this ends. */
static void begin_reply(uint8_t type) {
    await_request();
    begin_message(type | REPLY);
}

/* ---- One clip ------------------------------------------------------------------------------- */

static void begin_clip(void) {
    const uint32_t start = port_cycles();
    LIB(clip_start)(&state.clip.work.frontend, &state.clip.features);
    state.clip.frontend_cycles = port_cycles() - start;
    state.clip.position = 0;
    mode = IN_CLIP;
}

/* Samples from any other position are a repeat, and the reply says where to go on from. */
static void push_samples(uint32_t position, const int16_t *samples, size_t count) {
    if (position == state.clip.position && count > 0 &&
        count <= LIB_SIZE(CLIP_SAMPLES) - position) {
        const uint32_t start = port_cycles();
        LIB(clip_push)(&state.clip.work.frontend, samples, count);
        state.clip.frontend_cycles += port_cycles() - start;
        state.clip.position += count;
    }
}

#ifdef APP_PROFILE
void LIB(net_profile_mark)(int layer) {
    if (profiling) {
        state.clip.work.layer_cycles[layer] += port_cycles() - state.clip.mark;
        state.clip.mark = port_cycles();
    }
}
#endif

static void classify(uint8_t profile) {
    for (size_t layer = 0; layer < LIB_SIZE(NET_LAYERS); layer++) {
        state.clip.work.layer_cycles[layer] = 0;
    }
    profiling = profile;
    const uint32_t start = state.clip.mark = port_cycles();
    LIB(classify)(&state.clip.features, &state.clip.scores, &scratch.arena);
    const uint32_t network_cycles = port_cycles() - start;
    profiling = 0;

    begin_reply(CLASSIFY);
    put_word(state.clip.frontend_cycles);
    put_word(network_cycles);
    put_word(port_stack_spare());
    put(state.clip.scores.values, LIB_SIZE(CLASSES));
    put(state.clip.work.layer_cycles, profile ? sizeof state.clip.work.layer_cycles : 0);
}

/* ---- The microphone ------------------------------------------------------------------------- */

static int16_t *block(uint32_t number) {
    return mode == RECORDING ? scratch.recorded[number % RECORD_BLOCKS]
                             : state.live.blocks[number % LISTEN_BLOCKS];
}

int16_t *app_next_block(void) {
    return block(microphone.requested++);
}

void app_block_filled(void) {
    if (microphone.complete) {
        return;
    }
    const uint32_t number = microphone.filled++;
    if (number < microphone.first) {
        return;
    }
    uint32_t count = APP_BLOCK_SAMPLES;
    if (microphone.wanted > count) {
        microphone.wanted -= count;
    } else if (microphone.wanted > 0) {
        count = microphone.wanted;
        microphone.complete = 1;
    }
    if (mode == LISTENING) {
        LIB(listener_push)(&state.live.listener, block(number), count);
    }
    microphone.news = 1;
}

void app_overrun(void) {
    microphone.overruns++;
}

static int start_microphone(uint8_t type, uint32_t skipped_blocks, uint32_t samples) {
    microphone.requested = microphone.filled = microphone.overruns = 0;
    microphone.news = microphone.complete = 0;
    microphone.first = microphone.sent = skipped_blocks;
    microphone.wanted = samples;
    LIB(listener_start)(&state.live.listener);
    mode = type == RECORD ? RECORDING : LISTENING;
    if (!port_microphone_start()) {
        mode = IDLE;
        return NO_MICROPHONE;
    }
    begin_reply(type);
    return ACCEPTED;
}

static void stop_microphone(void) {
    port_microphone_stop();
    mode = IDLE;
}

static void send_decision(void) {
    LIB(decision) decision;
    if (LIB(listener_poll)(&state.live.listener, &scratch.arena, &decision)) {
        begin_message(DECISION);
        put_word(decision.window);
        put_word(decision.missed + microphone.overruns);
        put(&decision.label, 2);
        put(&decision.outcome, 1);
        put(&decision.confidence, 1);
        put(decision.scores, LIB_SIZE(CLASSES));
        link_end(&sender);
    }
}

/* Send the blocks that have gathered. One that the microphone overtakes leaves a gap, or goes out
 * marked as spoiled. The bound lets a request through even if the link is too slow. */
static void send_sound(void) {
    for (int left = RECORD_BLOCKS; left > 0 && microphone.sent < microphone.filled; left--) {
        if (microphone.requested - microphone.sent >= RECORD_BLOCKS) {
            microphone.sent = microphone.filled - 1;
        }
        begin_message(SOUND);
        put_word(microphone.sent - microphone.first);
        put(block(microphone.sent), APP_BLOCK_SAMPLES * sizeof(int16_t));
        const uint8_t spoiled = microphone.requested - microphone.sent > RECORD_BLOCKS;
        put(&spoiled, 1);
        link_end(&sender);
        microphone.sent++;
    }
}

static void report_microphone(void) {
    microphone.news = 0;
    const uint8_t complete = microphone.complete;
    if (mode == LISTENING) {
        send_decision();
    } else {
        send_sound();
    }
    if (complete) {
        stop_microphone();
        begin_message(FINISHED);
        put_word(port_stack_spare());
        link_end(&sender);
    }
}

/* ---- Requests ------------------------------------------------------------------------------- */

/* Carry out a request and write its reply, or else return why not. */
static int answer(uint8_t type, const uint8_t *data, size_t size) {
    const uint32_t first = size >= 4 ? read_word(data) : 0;
    const uint32_t second = size >= 8 ? read_word(data + 4) : 0;
    const int needs_whole_clip = type == CLASSIFY || type == FEATURES;
    if ((needs_whole_clip || type == SAMPLES) && mode != IN_CLIP) {
        return NO_CLIP;
    }
    if (needs_whole_clip && state.clip.position != LIB_SIZE(CLIP_SAMPLES)) {
        return NO_CLIP;
    }

    if (type == HELLO) {
        begin_reply(type);
        put_word(PROTOCOL_VERSION);
        put(LIB(fingerprint), sizeof LIB(fingerprint));
        put_word(APP_LISTEN_DIGEST);
        put_word(CHUNK_SAMPLES);
    } else if (type == LABEL && size == 4 && first < LIB_SIZE(CLASSES)) {
        begin_reply(type);
        for (const char *letter = LIB(labels)[first]; *letter; letter++) {
            put(letter, 1);
        }
    } else if (type == BEGIN && size == 0) {
        begin_clip();
        begin_reply(type);
    } else if (type == SAMPLES && size >= 4 && size % 2 == 0) {
        push_samples(first, (const int16_t *)(const void *)(data + 4), (size - 4) / 2);
        begin_reply(type);
        put_word(state.clip.position);
    } else if (type == CLASSIFY && size == 4) {
        classify(first != 0);
    } else if (type == FEATURES && size == 8 && first <= LIB_SIZE(FEATURE_BYTES) &&
               second <= LIB_SIZE(FEATURE_BYTES) - first) {
        begin_reply(type);
        put(state.clip.features.values + first, second);
    } else if ((type == LISTEN || type == RECORD) && size == 8) {
        return start_microphone(type, first, second);
    } else {
        return MALFORMED;
    }
    return ACCEPTED;
}

static void serve_request(void) {
    const size_t size = link_check(&receiver);
    uint8_t refusal = DAMAGED;
    if (size >= HEAD_BYTES) {
        if (mode >= LISTENING) {
            stop_microphone();
        }
        sequence = receiver.buffer[0];
        refusal = (uint8_t)answer(receiver.buffer[1], receiver.buffer + 2, size - HEAD_BYTES);
    }
    if (refusal != ACCEPTED) {
        begin_reply(REFUSAL);
        put(&refusal, 1);
    }
    link_end(&sender);
}

void app_start(void) {
    mode = IDLE;
    sender.send = port_send;
    await_request();
}

void app_receive(uint8_t byte) {
    link_receive(&receiver, byte);
}

int app_busy(void) {
    return receiver.full || (mode >= LISTENING && microphone.news);
}

void app_poll(void) {
    if (receiver.full) {
        serve_request();
    } else if (app_busy()) {
        report_microphone();
    }
}
