/* What a frame looks like: the scene's layers, added up under the light that its exposure had. */
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sensor.h"

enum { KEPT = 11, KEY_WORDS = 17, ROOM_STEPS = 256 };

/* A lamp on the mains pulses at twice their frequency. This is its mean over the exposure. */
static double room_strength(const struct exposure *frame) {
    if (!state[KNOB_MAINS_HZ]) return 1;
    double turn = 4 * M_PI * state[KNOB_MAINS_HZ] / 1e9, span = turn * (frame->end - frame->start);
    double ripple = (cos(turn * frame->start) - cos(turn * frame->end)) / span;
    return round(ROOM_STEPS * (1 + 0.8 * ripple)) / ROOM_STEPS;
}

/* A bank that was switched during the exposure gives half of its light. */
static float bank_strength(const struct exposure *frame, int bank) {
    double until_us = state[KNOB_ON_TIME_US] ? fmin(frame->us, state[KNOB_ON_TIME_US]) : frame->us;
    float passed = fmax(0, until_us - state[KNOB_LED_DELAY_US]) / frame->us;
    return passed * ((frame->lit_ever >> bank & 1) + (frame->lit_always >> bank & 1)) / 2;
}

static void render(char *image, const struct exposure *frame, int shift) {
    size_t stride = state[KNOB_SENSOR_WIDTH], plane = stride * state[KNOB_SENSOR_HEIGHT];
    size_t width = state[REG_WIDTH], height = state[REG_HEIGHT], layers = state[KNOB_BANKS] + 1;
    char path[PATH_MAX + 8];
    snprintf(path, sizeof path, "%s/scene", folder);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    uint16_t *scene = mmap(NULL, 2 * plane * layers, PROT_READ, MAP_SHARED, fd, 0), curve[4096];
    close(fd);
    int bent = state[REG_GAMMA] || state[KNOB_TONE_CURVE];
    for (int level = 0; level < 4096; level++)
        curve[level] = (bent ? lround(4095 * pow(level / 4095., 0.8)) : level) << 4;
    float scale = frame->us / REFERENCE_US * pow(10, real(REG_GAIN) / 20), row[width], weights[layers];
    for (size_t layer = 0; layer < layers; layer++)
        weights[layer] = scale * (layer ? bank_strength(frame, layer - 1) : room_strength(frame));
    float black = state[KNOB_PEDESTAL] + 40.95 * fmax(real(REG_BLACK_LEVEL), 0);
    int wide = image_size() > width * height, mirrored = state[REG_REVERSE_X];
    for (size_t y = 0; y < height; y++) {
        size_t first = ((y + shift) % height + state[REG_OFFSET_Y]) * stride + state[REG_OFFSET_X];
        for (size_t x = 0; x < width; x++) row[x] = black + .5f;
        for (size_t layer = 0; layer < layers; layer++) {
            float weight = weights[layer];
            uint16_t *light = scene + layer * plane + first;
            for (size_t x = 0; weight && x < width; x++) row[x] += weight * light[x];
        }
        for (size_t x = 0; x < width; x++) {
            float level = row[mirrored ? width - 1 - x : x];
            uint16_t pixel = curve[level < 4095 ? (int)level : 4095];
            if (wide) ((uint16_t *)image)[y * width + x] = pixel;
            else image[y * width + x] = pixel >> 8;
        }
    }
    munmap(scene, 2 * plane * layers);
}

/* Keeping a sequence's worth of pictures brings a frame down to one copy. */
const char *picture(const struct exposure *frame) {
    static struct { int64_t key[KEY_WORDS]; char *image; uint64_t used; } kept[KEPT];
    static uint64_t calls;
    calls++;
    int shift = state[KNOB_SHIFT_EVERY] && state[REG_TRIGGER_MODE] && calls % state[KNOB_SHIFT_EVERY] == 0;
    int64_t key[KEY_WORDS] = {
        state[KNOB_SCENE_VERSION], frame->lit_ever, frame->lit_always, frame->us * 1000, shift,
        room_strength(frame) * ROOM_STEPS, state[KNOB_ON_TIME_US], state[KNOB_TONE_CURVE], state[KNOB_PEDESTAL],
        state[REG_GAIN], state[REG_GAMMA], state[REG_REVERSE_X], state[REG_BLACK_LEVEL], state[REG_OFFSET_X],
        state[REG_OFFSET_Y], image_size(), state[KNOB_LED_DELAY_US]};
    int chosen = 0;
    for (int slot = 0; slot < KEPT; slot++) {
        if (!memcmp(key, kept[slot].key, sizeof key)) return kept[slot].used = calls, kept[slot].image;
        if (kept[slot].key[0] != key[0]) kept[slot].used = 0; /* of an earlier scene */
        if (kept[slot].used < kept[chosen].used) chosen = slot;
    }
    render(kept[chosen].image = realloc(kept[chosen].image, image_size()), frame, shift);
    memcpy(kept[chosen].key, key, sizeof key);
    return kept[chosen].used = calls, kept[chosen].image;
}
