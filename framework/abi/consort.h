/* The boundary between Consort and a plugin, in C11. MIT or Apache-2.0.
 *
 * A plugin is a shared library that defines `consort_plugin`. These rules hold for every call, and each function
 * says what it adds to them.
 *
 * Ownership  Neither side frees what the other allocated. Results go to a ConsortReply, which copies them. Buffers
 *            and graphs belong to the host, which keeps them for the instance until `release` or `destroy`.
 * Lifetime   Every pointer, and everything under it, is borrowed for the length of the call.
 * Thread     All calls on an instance come on one thread, and never overlap. Those on other instances may come on other
 *            threads at the same time, so guard any global state. Call the host only inside such a call and on its thread.
 * Failure    A call that does not return CONSORT_OK sends its reply a map with `message` and, if it has them, `help` and
 *            `parameter`. The host's functions keep theirs for `last_error`. Nothing may unwind or longjmp across a call.
 * Values     A parameter or an argument comes by its kind: `bool`, `integer` and `text` as such, `number` as a float, `path` and
 *            `choice` as text. A `list` or a `per_axis` is an array of doubles if it has numbers, and else a list; `array` is
 *            an array of doubles; `record`, `named` and `table` are maps. One that is optional and left out is null.
 * Growth     Tables only gain functions at their end. A plugin loads if its major version is the host's, and its minor
 *            no later.
 */
#ifndef CONSORT_H
#define CONSORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CONSORT_ABI_MAJOR 1
#define CONSORT_ABI_MINOR 0
#define CONSORT_MAX_RANK 6

typedef uint32_t ConsortStatus;
enum {
    CONSORT_OK = 0,
    CONSORT_REFUSED = 1,      /* The request was wrong. The instance stays usable. */
    CONSORT_FAILED = 2,       /* The work failed. The instance stays usable. */
    CONSORT_PANICKED = 3,     /* The callee broke its own rules. Only `destroy` may follow. */
    CONSORT_DEVICE_FAULT = 4, /* The GPU is lost, and the run ends. */
    CONSORT_CANCELLED = 5,    /* The user asked to stop. */
};

/* Kinds of value. */
enum { CONSORT_NULL, CONSORT_BOOL, CONSORT_INTEGER, CONSORT_FLOAT, CONSORT_TEXT, CONSORT_LIST, CONSORT_MAP, CONSORT_ARRAY };
/* Element types. A flag is one byte, 0 or 1. */
enum { CONSORT_F32 = 1, CONSORT_F64, CONSORT_I32, CONSORT_I64, CONSORT_U8, CONSORT_U16, CONSORT_U32, CONSORT_U64, CONSORT_FLAG };
/* Levels of `log`. Warnings also appear in the report. */
enum { CONSORT_WARNING = 1, CONSORT_INFO, CONSORT_DEBUG };
/* What is done with a buffer, from which the host decides what to copy. Overwriting may lose the earlier values. */
enum { CONSORT_READ = 1, CONSORT_OVERWRITE, CONSORT_UPDATE };

/* A buffer, module, kernel or graph. Zero is none. */
typedef uint64_t ConsortHandle;

/* UTF-8, with no terminator. */
typedef struct { const uint8_t *data; size_t len; } ConsortStr;

/* Simulated time since the instance was made: a signed 128-bit count of attoseconds. */
typedef struct { uint64_t low; int64_t high; } ConsortTime;

/* A node of a tree. Its kind says what the other members mean; unused ones are zero. */
typedef struct ConsortValue {
    uint32_t kind;
    uint32_t element;                 /* Of an array. */
    uint64_t bits;                    /* A bool, an integer, or the bits of a double. */
    const uint8_t *data;              /* Text, or an array's values with the last axis fastest. */
    size_t data_len;                  /* In bytes. */
    const struct ConsortValue *items; /* A list's items, a map's keys and values in turn, or an array's shape as integers. */
    size_t item_count;
} ConsortValue;

/* Where a call sends its result or its error. `send` copies the tree, and a later one replaces it. */
typedef struct { void *receiver; void (*send)(void *receiver, const ConsortValue *value); } ConsortReply;

/* Where a field lies in a buffer. Offsets and strides count elements. The shape is the support's, then any components. */
typedef struct {
    ConsortHandle buffer;
    uint32_t element, rank;
    uint64_t offset, shape[CONSORT_MAX_RANK], strides[CONSORT_MAX_RANK];
} ConsortView;

/* The work of `parallel_for`. It runs on many threads at once. */
typedef struct { const void *data; void (*run)(const void *data, size_t index); } ConsortTask;

/* A kernel's argument: the address of `buffer` or, where that is none, the bytes at `data`. */
typedef struct { ConsortHandle buffer; uint32_t access; const uint8_t *data; size_t data_len; } ConsortArgument;

typedef struct {
    ConsortHandle kernel;
    uint32_t blocks[3], threads[3];
    uint32_t shared_bytes; /* Dynamic shared memory for each block. */
    const ConsortArgument *arguments;
    size_t argument_count;
} ConsortLaunch;

/* What the host offers. The table lasts as long as the process. `context` is the one that `create` was given. */
typedef struct {
    /* Replies with a map: `gpu` (bool), `gpu_memory` (this rank's share of the free bytes), `threads`, `ranks` and `seed`.
     * The tree lasts only while the reply's `send` runs, as does each that the host replies with. */
    void (*environment)(void *context, ConsortReply reply);
    /* Replies, once, with the error of the last host function that failed on this thread. */
    void (*last_error)(void *context, ConsortReply reply);
    /* Any thread. */
    void (*log)(void *context, uint32_t level, ConsortStr message);
    /* Reports that `fraction` of a task is done; 1 ends it. Any thread. */
    void (*progress)(void *context, ConsortStr task, double fraction);
    /* Whether the user has asked to stop. Any thread. */
    bool (*cancelled)(void *context);
    /* Whether `advance` should return after the whole step that it has just finished. For an instance that has
     * joined the ranks it waits for them all, so each must ask as often. */
    bool (*should_yield)(void *context);
    /* Runs the task for each index below `count` on the host's threads, and waits for them all. A task may call only
     * the functions that say "any thread". */
    void (*parallel_for)(void *context, size_t count, ConsortTask task);
    /* Replies with a file's decoded text, and records its hash in the run's manifest. If it fails, it sends nothing. */
    ConsortStatus (*read_text)(void *context, ConsortStr path, ConsortReply reply);
    /* The same for its bytes, as an array. */
    ConsortStatus (*read_bytes)(void *context, ConsortStr path, ConsortReply reply);

    /* Makes a buffer of zeros, which the instance holds until it releases it. Each side's memory is allocated at first use. */
    ConsortStatus (*buffer_create)(void *context, ConsortStr label, uint64_t bytes, ConsortHandle *buffer);
    /* Stores the address of the CPU's copy, aligned to 64 bytes and made current for `access`. The memory stays the host's,
     * and any thread may use it. Ask again in each call on the instance, and after a launch. */
    ConsortStatus (*buffer_host)(void *context, ConsortHandle buffer, uint32_t access, uint8_t **data);
    /* Likewise for the GPU's copy, for a kernel that finds it in a struct. */
    ConsortStatus (*buffer_device)(void *context, ConsortHandle buffer, uint32_t access, uint64_t *address);
    /* Copies a few bytes into the caller's memory, from wherever the buffer is current. */
    ConsortStatus (*buffer_peek)(void *context, ConsortHandle buffer, uint64_t offset, uint8_t *into, size_t bytes);
    /* Queues the zeroing of the GPU's copy. */
    ConsortStatus (*buffer_clear)(void *context, ConsortHandle buffer);
    /* Says that the work queued so far completes the first `bytes`, so that a copy to the CPU can start on them. Marks must
     * rise to the whole buffer to take effect. */
    ConsortStatus (*buffer_mark)(void *context, ConsortHandle buffer, uint64_t bytes);
    /* Frees a buffer or a graph, after the work that uses it. Its addresses and views end with it. */
    void (*release)(void *context, ConsortHandle handle);

    /* Compiles CUDA C++, with the prelude before it, or finds it in the cache. Modules and kernels last for the whole run. */
    ConsortStatus (*compile)(void *context, ConsortStr name, ConsortStr source, ConsortHandle *module);
    /* Finds a kernel that is declared as `KERNEL name(..)`. */
    ConsortStatus (*kernel)(void *context, ConsortHandle module, ConsortStr name, ConsortHandle *kernel);
    /* Queues a kernel, after any copies that its buffers need. The arguments are copied before it returns. */
    ConsortStatus (*launch)(void *context, const ConsortLaunch *launch);
    /* Until `graph_end`, in the same call on the instance, launches and clears are recorded and not run. */
    ConsortStatus (*graph_begin)(void *context);
    /* `graph` holds none or an earlier graph. That is kept if the recording is the same, and else freed and replaced.
     * The instance holds the result until it releases it. */
    ConsortStatus (*graph_end)(void *context, ConsortHandle *graph);
    /* Queues a graph, after any copies that its buffers need. They must all still exist. */
    ConsortStatus (*graph_launch)(void *context, ConsortHandle graph);
    /* Waits for everything queued. */
    ConsortStatus (*synchronize)(void *context);

    /* A table of optional functions that lasts as long as the process, or null. Any thread. */
    const void *(*extension)(ConsortStr name, uint32_t revision);
} ConsortHost;

/* What a plugin offers. `describe`, `create`, `contents`, `field` and `destroy` are needed, and `configure` and `command`
 * if the manifest has a use for them. The others may be null. */
typedef struct {
    uint32_t abi_major, abi_minor;
    /* Of this table as the plugin knows it. Functions beyond that count as null. */
    size_t size;
    /* Replies with the manifest, as a tree or as the text of JSON. Any thread, and perhaps several at once. */
    ConsortStatus (*describe)(ConsortReply reply);
    /* Makes an instance from a map of checked parameters in the declared units, with no heavy work. The plugin owns what it
     * stores in `instance`, and may keep `host` and `context` until `destroy` returns. If it fails, `destroy` is not called. */
    ConsortStatus (*create)(ConsortStr engine, const ConsortHost *host, void *context, const ConsortValue *parameters,
                            void **instance, ConsortReply reply);
    /* Gives the parameters again, after a changeable one has changed. Copy what is to be kept. Those of the kinds `any` and
     * `any_table` may be large, and are null here if they are optional and not changeable. */
    ConsortStatus (*configure)(void *instance, const ConsortValue *parameters, ConsortReply reply);
    /* Replies with the instance's supports, and the fields that it adds to the manifest's: a tree, or the text of JSON. */
    ConsortStatus (*contents)(void *instance, ConsortReply reply);
    /* Brings a field up to date and says where it is. The buffer stays the instance's. The view must hold through other
     * calls of `field` and `contents`, and until any other call on the instance. */
    ConsortStatus (*field)(void *instance, ConsortStr name, ConsortView *view, ConsortReply reply);
    /* Says that the host has written through the view of an input field. */
    ConsortStatus (*absorb)(void *instance, ConsortStr name, ConsortReply reply);
    /* Steps to `until`, or less far if `should_yield` says so, and stores the time reached. */
    ConsortStatus (*advance)(void *instance, ConsortTime until, ConsortTime *reached, ConsortReply reply);
    /* Runs a command on a map of checked arguments, and replies with its result. */
    ConsortStatus (*command)(void *instance, ConsortStr name, const ConsortValue *arguments, ConsortReply reply);
    /* Replies with the state, as a tree that has a version and does not depend on the device. */
    ConsortStatus (*save)(void *instance, ConsortReply reply);
    /* Copies a state that `save` gave, perhaps in an earlier version of the plugin. */
    ConsortStatus (*load)(void *instance, const ConsortValue *state, ConsortReply reply);
    /* Frees the instance, and releases its handles. It is the last call on it. The library is never unloaded. */
    void (*destroy)(void *instance);
    /* A table of optional functions that lasts as long as the process, or null. Any thread. */
    const void *(*extension)(ConsortStr name, uint32_t revision);
} ConsortPlugin;

/* Define it as `const ConsortPlugin consort_plugin = { CONSORT_PLUGIN_HEAD, .describe = … };`. */
__attribute__((visibility("default"))) extern const ConsortPlugin consort_plugin;
#define CONSORT_PLUGIN_HEAD .abi_major = CONSORT_ABI_MAJOR, .abi_minor = CONSORT_ABI_MINOR, .size = sizeof(ConsortPlugin)

/* The plugin's extension "consort.memory", revision 1. */
typedef struct {
    /* Stores the bytes that the instance needs to give all its fields. */
    ConsortStatus (*estimate)(void *instance, uint64_t *bytes, ConsortReply reply);
} ConsortMemory;

/* Rows of doubles from the start of a buffer, without gaps. Any `transposed` but zero uses its transpose. */
typedef struct { ConsortHandle buffer; uint32_t rows, columns, transposed; } ConsortMatrix;

/* The host's extension "consort.linear_algebra", revision 1. Neither function may be called while a graph is recorded. */
typedef struct {
    /* `product`, a buffer of its own, becomes factor·left·right + kept·product. It is not read if `kept` is zero. */
    ConsortStatus (*multiply)(void *context, double factor, ConsortMatrix left, ConsortMatrix right, double kept, ConsortHandle product);
    /* Replaces the rows of a symmetric matrix by its eigenvectors, and fills `values` with the eigenvalues, from the lowest. */
    ConsortStatus (*eigensolve)(void *context, ConsortHandle matrix, uint32_t size, ConsortHandle values);
} ConsortLinearAlgebra;

/* Some bytes of a buffer, and the rank that they go to or come from. */
typedef struct { size_t rank, offset, bytes; } ConsortParcel;

/* The host's extension "consort.ranks", revision 1. Messages from one rank to another arrive in order. */
typedef struct {
    /* Stores this rank's number, and how many there are. An instance that calls it in `create` lives on every rank. */
    ConsortStatus (*join)(void *context, size_t *rank, size_t *count);
    /* Sends a copy of some bytes, without waiting. */
    ConsortStatus (*send)(void *context, size_t to, const uint8_t *data, size_t bytes);
    /* Waits for a rank's next message. That stays the host's, and is lent until the next call of this. */
    ConsortStatus (*receive)(void *context, size_t from, const uint8_t **data, size_t *bytes);
    /* Sends parts of a buffer, as the work queued so far leaves them. Leave the buffer alone until `finish_exchange`.
       Neither may be called inside a graph. */
    ConsortStatus (*start_exchange)(void *context, ConsortHandle outbox, const ConsortParcel *parcels, size_t count);
    /* Waits for the parts of `inbox`, whose other bytes are lost. */
    ConsortStatus (*finish_exchange)(void *context, ConsortHandle outbox, ConsortHandle inbox, const ConsortParcel *parcels, size_t count);
} ConsortRanks;

/* Helpers, which are no part of the boundary. What they give borrows from their arguments. */

static inline ConsortStr consort_str(const char *text) {
    ConsortStr str = {(const uint8_t *)text, strlen(text)};
    return str;
}

static inline bool consort_is(ConsortStr str, const char *text) {
    return str.len == strlen(text) && (str.len == 0 || memcmp(str.data, text, str.len) == 0);
}

static inline ConsortValue consort_text(const char *text) {
    ConsortValue value = {CONSORT_TEXT, 0, 0, (const uint8_t *)text, strlen(text), NULL, 0};
    return value;
}

static inline ConsortValue consort_integer(int64_t number) {
    ConsortValue value = {CONSORT_INTEGER, 0, (uint64_t)number, NULL, 0, NULL, 0};
    return value;
}

static inline ConsortValue consort_float(double number) {
    ConsortValue value = {CONSORT_FLOAT, 0, 0, NULL, 0, NULL, 0};
    memcpy(&value.bits, &number, sizeof number);
    return value;
}

/* `items` has a key and a value for each of `count` entries. */
static inline ConsortValue consort_map(const ConsortValue *items, size_t count) {
    ConsortValue value = {CONSORT_MAP, 0, 0, NULL, 0, items, 2 * count};
    return value;
}

/* `shape` has an integer for each of `rank` axes. */
static inline ConsortValue consort_array(uint32_t element, const void *data, size_t bytes, const ConsortValue *shape, size_t rank) {
    ConsortValue value = {CONSORT_ARRAY, element, 0, (const uint8_t *)data, bytes, shape, rank};
    return value;
}

/* A map's entry, or a value of the kind CONSORT_NULL. */
static inline ConsortValue consort_get(const ConsortValue *map, const char *key) {
    ConsortValue none = {CONSORT_NULL, 0, 0, NULL, 0, NULL, 0};
    for (size_t i = 0; map->kind == CONSORT_MAP && i + 1 < map->item_count; i += 2) {
        ConsortStr own = {map->items[i].data, map->items[i].data_len};
        if (consort_is(own, key)) return map->items[i + 1];
    }
    return none;
}

/* A float, an integer or a bool as a double. */
static inline double consort_number(ConsortValue value) {
    double number = (double)(int64_t)value.bits;
    if (value.kind == CONSORT_FLOAT) memcpy(&number, &value.bits, sizeof number);
    return number;
}

static inline double consort_seconds(ConsortTime time) { return ((double)time.high * 18446744073709551616.0 + (double)time.low) / 1e18; }

/* Each of these ends a call: `return consort_refuse(reply, "…");`. */
static inline ConsortStatus consort_answer(ConsortReply reply, ConsortValue value) {
    reply.send(reply.receiver, &value);
    return CONSORT_OK;
}

static inline ConsortStatus consort_refuse(ConsortReply reply, const char *message) {
    ConsortValue items[] = {consort_text("message"), consort_text(message)};
    consort_answer(reply, consort_map(items, 1));
    return CONSORT_REFUSED;
}

/* With the status of a host function, and its error if it failed. */
static inline ConsortStatus consort_pass_on(const ConsortHost *host, void *context, ConsortStatus status, ConsortReply reply) {
    if (status != CONSORT_OK) host->last_error(context, reply);
    return status;
}

static inline void consort_note_gpu(void *found, const ConsortValue *facts) { *(bool *)found = consort_get(facts, "gpu").bits != 0; }

static inline bool consort_has_gpu(const ConsortHost *host, void *context) {
    bool found = false;
    ConsortReply reply = {&found, consort_note_gpu};
    host->environment(context, reply);
    return found;
}

#ifdef __cplusplus
}
#endif
#endif
