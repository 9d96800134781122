/* A sensor that exposes in real time, in its own thread, under whatever light is on at that moment. */
#define _GNU_SOURCE
#include "sensor.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MS = 1000000, LATE_NS = 400 * MS, SOURCE_EXPOSURE_ACTIVE = 4, FIRST_CHUNK_ID = 0x100 };

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
int64_t *state;
struct buffer buffers[MAX_BUFFERS];
uint64_t next_turn, underruns;
int grabbing, state_fd = -1;
char folder[PATH_MAX];

static pthread_t thread;
static int powered, exposing, triggered;
static uint64_t frame_id;
static double previous_us;

uint64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000ull * MS + time.tv_nsec;
}

/* A camera's clock has nothing to do with the host's. */
static uint64_t device_ns(void) { return now_ns() + 123456789ull * MS; }

void wait_until(uint64_t time_ns) {
    struct timespec time = {time_ns / (1000 * MS), time_ns % (1000 * MS)};
    pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &time);
}

static double real(int word) {
    double value;
    memcpy(&value, state + word, sizeof value);
    return value;
}

static int pulled_low(const int64_t *words, int line, int while_exposing) {
    if (words[KNOB_FAULT] == FAULT_UNPLUGGED || !words[REG_LINE0_MODE + line]) return 0;
    int source = words[REG_LINE0_SOURCE + line];
    int active = source == SOURCE_EXPOSURE_ACTIVE ? while_exposing : words[REG_USER0 + source];
    /* Without an inverter the factory's setting must leave the line high. */
    return words[REG_LINE0_INVERT + line] ? active : source != 3 && !active;
}

/* The banks that shine, as bits. Tests call this too. */
int lit_banks(const int64_t *words, int while_exposing) {
    int banks = words[KNOB_GPIO_LEVELS];
    if (words[KNOB_WIRING] == WIRING_CAMERA)
        banks = pulled_low(words, 1, while_exposing) | pulled_low(words, 2, while_exposing) << 1;
    else if (words[KNOB_WIRING] == WIRING_GPIO_STROBED && !pulled_low(words, 2, while_exposing))
        banks = 0;
    return banks & ~words[KNOB_DEAD_BANKS] & ((1 << words[KNOB_BANKS]) - 1);
}

static size_t image_size(void) {
    return state[REG_WIDTH] * state[REG_HEIGHT] * (state[REG_PIXEL_FORMAT] >> 16 & 0xff) / 8;
}

size_t payload_size(void) { return image_size() + (state[REG_CHUNK_MODE] ? 8 + 4 * 16 : 0); }

double top_rate(void) { return 0.76 * state[KNOB_LINK_SPEED] / image_size(); }

struct buffer *oldest(enum place place) {
    struct buffer *found = NULL;
    for (struct buffer *buffer = buffers; buffer < buffers + MAX_BUFFERS; buffer++)
        if (buffer->place == place && (!found || buffer->turn < found->turn)) found = buffer;
    return found;
}

/* A bank that was switched during the exposure gives half of its light. */
static void render(char *image, int lit_first, int lit_last, double exposure_us) {
    size_t stride = state[KNOB_SENSOR_WIDTH], plane = stride * state[KNOB_SENSOR_HEIGHT];
    size_t width = state[REG_WIDTH], height = state[REG_HEIGHT], layers = state[KNOB_BANKS] + 1;
    char path[PATH_MAX + 8];
    snprintf(path, sizeof path, "%s/scene", folder);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    uint16_t *scene = mmap(NULL, 2 * plane * layers, PROT_READ, MAP_SHARED, fd, 0), curve[4096];
    close(fd);
    double gamma = state[REG_GAMMA] || state[KNOB_TONE_CURVE] ? 0.8 : 1;
    for (int level = 0; level < 4096; level++) curve[level] = lround(4095 * pow(level / 4095., gamma)) << 4;
    float scale = exposure_us / REFERENCE_US * pow(10, real(REG_GAIN) / 20), row[width];
    float black = state[KNOB_PEDESTAL] + 40.95 * fmax(real(REG_BLACK_LEVEL), 0);
    int wide = image_size() > width * height, mirrored = state[REG_REVERSE_X];
    for (size_t y = 0; y < height; y++) {
        for (size_t x = 0; x < width; x++) row[x] = black + .5f;
        for (size_t layer = 0; layer < layers; layer++) {
            float weight = layer ? ((lit_first >> (layer - 1) & 1) + (lit_last >> (layer - 1) & 1)) / 2.f : 1;
            uint16_t *light = scene + layer * plane + (y + state[REG_OFFSET_Y]) * stride + state[REG_OFFSET_X];
            for (size_t x = 0; weight && x < width; x++) row[x] += weight * scale * light[x];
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

/* Rendering only when something changed keeps 75 fps down to one copy a frame. */
static const char *image_under(int lit_first, int lit_last, double exposure_us) {
    static char *image;
    static int64_t rendered[16];
    int64_t key[16] = {lit_first, lit_last, exposure_us * 1000, state[KNOB_SCENE_VERSION], state[REG_GAIN],
                       state[KNOB_TONE_CURVE], state[KNOB_PEDESTAL], state[REG_GAMMA], state[REG_REVERSE_X],
                       state[REG_BLACK_LEVEL], state[REG_OFFSET_X], state[REG_OFFSET_Y], image_size()};
    if (memcmp(key, rendered, sizeof key)) {
        render(image = realloc(image, image_size()), lit_first, lit_last, exposure_us);
        memcpy(rendered, key, sizeof key);
    }
    return image;
}

/* USB3 Vision puts each chunk's id and length after its data. */
static char *add_chunk(char *end, uint32_t id, const void *data, uint32_t length) {
    uint32_t trailer[] = {id, length};
    return mempcpy(mempcpy(end, data, length), trailer, sizeof trailer);
}

static void deliver(int lit_first, int lit_last, double exposure_us, uint64_t timestamp) {
    static unsigned seed = 1;
    int64_t fault = state[KNOB_FAULT];
    uint64_t id = frame_id++;
    if (fault == FAULT_SILENT || fault == FAULT_UNPLUGGED || fault == FAULT_WEDGED) return;
    if (state[KNOB_LOSE_NEXT] || rand_r(&seed) % 1000 < state[KNOB_LOSE_PERMILLE]) {
        if (state[KNOB_LOSE_NEXT]) state[KNOB_LOSE_NEXT]--;
        state[COUNT_LOST]++;
        return;
    }
    struct buffer *buffer = oldest(INPUT_POOL);
    if (!buffer) {
        underruns++;
        return;
    }
    buffer->incomplete = fault == FAULT_INCOMPLETE || buffer->size < payload_size();
    buffer->filled = 0;
    if (!buffer->incomplete) {
        const char *image = image_under(lit_first, lit_last, exposure_us);
        const void *values[] = {&id, &timestamp, &exposure_us, state + REG_GAIN};
        char *end = state[REG_CHUNK_MODE] ? add_chunk(buffer->memory, 1, image, image_size())
                                          : mempcpy(buffer->memory, image, image_size());
        for (int chunk = 0; state[REG_CHUNK_MODE] && chunk < 4; chunk++)
            if (state[REG_CHUNK_ID + chunk]) end = add_chunk(end, FIRST_CHUNK_ID + chunk, values[chunk], 8);
        buffer->filled = end - buffer->memory;
    }
    buffer->frame_id = id;
    buffer->timestamp = timestamp;
    buffer->ready_at = now_ns() + (rand_r(&seed) % 1000 < state[KNOB_LATE_PERMILLE] ? LATE_NS : 0);
    buffer->turn = next_turn++;
    buffer->place = OUTPUT_QUEUE;
    pthread_cond_broadcast(&changed);
}

static void *expose_forever(void *unused) {
    uint64_t due = 0;
    int lit_before = 0;
    pthread_mutex_lock(&lock);
    while (powered) {
        int free_running = !state[REG_TRIGGER_MODE];
        uint64_t start = now_ns();
        if (!grabbing || !state[REG_RUNNING] || !(free_running || triggered)) {
            pthread_cond_wait(&changed, &lock);
            continue;
        }
        if (free_running && start < due) {
            wait_until(due);
            continue;
        }
        uint64_t period = 1e9 / (state[REG_RATE_ENABLE] ? fmin(real(REG_RATE), top_rate()) : top_rate());
        due = (start > due + period || start < due ? start : due) + period;
        /* A running sensor has already been told the next frame's exposure. */
        int lags = previous_us && (free_running || state[KNOB_EXPOSURE_LAG]);
        double exposure_us = lags ? previous_us : real(REG_EXPOSURE);
        previous_us = real(REG_EXPOSURE);
        int lit_first = lit_banks(state, 1);
        triggered = 0, exposing = 1;
        for (uint64_t end = start + exposure_us * 1000; powered && exposing && now_ns() < end;) wait_until(end);
        if (!exposing) continue;
        exposing = 0;
        state[COUNT_EXPOSURES]++;
        state[COUNT_LIGHT_CHANGES] += lit_first != lit_before;
        lit_before = lit_first;
        deliver(lit_first, lit_banks(state, 1), exposure_us, device_ns());
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

void execute(int64_t command) {
    if (command == DO_START) state[REG_RUNNING] = 1, frame_id = 0, previous_us = 0;
    if (command == DO_STOP) state[REG_RUNNING] = exposing = triggered = 0;
    if (command == DO_LATCH) state[REG_LATCHED] = device_ns();
    /* An early trigger is lost without a word. */
    if (command == DO_TRIGGER) triggered = state[REG_TRIGGER_MODE] && !state[REG_TRIGGER_SOURCE] && !exposing;
    if (command == DO_LOAD_DEFAULTS || command == DO_RESET) memcpy(state + PAGE, state + 2 * PAGE, 8 * PAGE);
    if (command == DO_RESET) {
        state[COUNT_RESETS]++;
        if (state[KNOB_FAULT] == FAULT_WEDGED) state[KNOB_FAULT] = FAULT_NONE;
    }
}

/* The producer's folder holds all that it needs. If that is read-only, as in a sandboxed service,
   the camera keeps its own registers and still sees the knobs. */
int power_on(void) {
    Dl_info self;
    char path[PATH_MAX + 8];
    dladdr(power_on, &self);
    snprintf(path, sizeof path, "%s", self.dli_fname);
    snprintf(folder, sizeof folder, "%s", dirname(path));
    snprintf(path, sizeof path, "%s/state", folder);
    int shared = (state_fd = open(path, O_RDWR | O_CLOEXEC)) >= 0;
    if (!shared) state_fd = open(path, O_RDONLY | O_CLOEXEC);
    state = mmap(NULL, 8 * WORDS, PROT_READ | PROT_WRITE, shared ? MAP_SHARED : MAP_PRIVATE, state_fd, 0);
    powered = state != MAP_FAILED;
    return powered && !pthread_create(&thread, NULL, expose_forever, NULL);
}

void power_off(void) {
    pthread_mutex_lock(&lock);
    powered = 0;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    pthread_join(thread, NULL);
    munmap(state, 8 * WORDS);
    close(state_fd);
}
