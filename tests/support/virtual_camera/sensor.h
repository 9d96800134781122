/* The virtual camera itself. gentl.c presents it to harvesters. Word names come from state.py. */
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_BUFFERS = 64 };
enum place { UNUSED, WITH_HOST, INPUT_POOL, OUTPUT_QUEUE };

struct buffer {
    enum place place;
    char *memory;
    void *context;
    size_t size, filled;
    int incomplete;
    uint64_t turn, frame_id, timestamp, ready_at;
};

struct exposure {
    uint64_t start, end, read_out; /* on the host's clock */
    double us;
    int lit_ever, lit_always; /* banks, as bits */
};

/* `lock` guards everything below; `changed` is signalled after any change. */
extern pthread_mutex_t lock;
extern pthread_cond_t changed;
extern int64_t *state;
extern struct buffer buffers[MAX_BUFFERS];
extern uint64_t next_turn, underruns;
extern int grabbing, state_fd;
extern char folder[];

uint64_t now_ns(void);
void wait_until(uint64_t time_ns);
struct buffer *oldest(enum place place);
double real(int word);
const char *picture(const struct exposure *frame);
size_t image_size(void);
size_t payload_size(void);
double top_rate(void);
int power_on(void);
void power_off(void);
void write_register(uint64_t word, int64_t value);
