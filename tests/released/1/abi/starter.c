/* `starter`: a row of thermometers, each of which lags behind the temperature around it: dT/dt = (ambient − T) / lag. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "consort.h"

#define JSON(...) #__VA_ARGS__

static const char MANIFEST[] = JSON({
    "format": 1, "name": "starter", "version": "0.1.0",
    "engines": [{
        "name": "starter", "help": "A row of thermometers that lag", "gpu": true,
        "parameters": [
            {"name": "count", "help": "How many there are", "kind": {"type": "integer"}, "default": 4, "min": 1, "max": 1e9},
            {"name": "spacing", "help": "From one to the next, along x", "kind": {"type": "number"}, "unit": "m", "default": 1, "above": 0},
            {"name": "lag", "help": "Their time constant", "kind": {"type": "number"}, "unit": "s", "default": 1, "above": 0, "changeable": true}
        ],
        "fields": [
            {"name": "reading", "help": "What each shows", "support": "row", "unit": "K", "input": true, "output": true},
            {"name": "ambient", "help": "The temperature around each", "support": "row", "unit": "K", "input": true}
        ]
    }]
});

static const char CONTENTS[] = JSON({
    "supports": [["row", {
        "type": "grid", "unit": "m", "counts": [%zu, 1, 1],
        "origin": [0, 0, 0], "steps": [[%.17g, 0, 0], [0, %.17g, 0], [0, 0, %.17g]]
    }]],
    "stepping": "adaptive", "settled": true
});

static const char KERNELS[] =
    "KERNEL relax(u64 count, double share, const double* ambient, double* reading) {\n"
    "    u64 i = thread_index();\n"
    "    if (i < count) reading[i] += share * (ambient[i] - reading[i]);\n"
    "}\n";

enum { READING, AMBIENT, FIELDS };
static const char *const NAMES[FIELDS] = {"reading", "ambient"};

typedef struct {
    const ConsortHost *host;
    void *context;
    size_t count;
    double spacing, lag, now;
    ConsortHandle fields[FIELDS], kernel; /* There is no kernel in a run without a GPU. */
} Starter;

/* Calls the host, and ends this call with its error if that fails. */
#define CALL(function, ...)                                                              \
    do {                                                                                 \
        ConsortStatus status = self->host->function(self->context, __VA_ARGS__);         \
        if (status != CONSORT_OK) return consort_pass_on(self->host, self->context, status, reply); \
    } while (0)

static ConsortStatus describe(ConsortReply reply) { return consort_answer(reply, consort_text(MANIFEST)); }

static ConsortStatus configure(void *instance, const ConsortValue *parameters, ConsortReply reply) {
    (void)reply;
    ((Starter *)instance)->lag = consort_number(consort_get(parameters, "lag"));
    return CONSORT_OK;
}

static void destroy(void *instance) {
    Starter *self = instance;
    for (int f = 0; f < FIELDS; f++) self->host->release(self->context, self->fields[f]);
    free(self);
}

static ConsortStatus equip(Starter *self, ConsortReply reply) {
    for (int f = 0; f < FIELDS; f++) CALL(buffer_create, consort_str(NAMES[f]), self->count * sizeof(double), &self->fields[f]);
    if (consort_has_gpu(self->host, self->context)) {
        ConsortHandle module;
        CALL(compile, consort_str("starter"), consort_str(KERNELS), &module);
        CALL(kernel, module, consort_str("relax"), &self->kernel);
    }
    return CONSORT_OK;
}

static ConsortStatus create(ConsortStr engine, const ConsortHost *host, void *context, const ConsortValue *parameters,
                            void **instance, ConsortReply reply) {
    (void)engine;
    Starter *self = *instance = malloc(sizeof *self);
    if (!self) return consort_refuse(reply, "out of memory");
    *self = (Starter){.host = host, .context = context, .count = consort_get(parameters, "count").bits,
                      .spacing = consort_number(consort_get(parameters, "spacing"))};
    configure(self, parameters, reply);
    ConsortStatus status = equip(self, reply);
    if (status != CONSORT_OK) destroy(self);
    return status;
}

static ConsortStatus contents(void *instance, ConsortReply reply) {
    Starter *self = instance;
    char text[sizeof CONTENTS + 128];
    snprintf(text, sizeof text, CONTENTS, self->count, self->spacing, self->spacing, self->spacing);
    return consort_answer(reply, consort_text(text));
}

static ConsortStatus field(void *instance, ConsortStr name, ConsortView *view, ConsortReply reply) {
    (void)reply;
    Starter *self = instance;
    *view = (ConsortView){.buffer = self->fields[consort_is(name, NAMES[READING]) ? READING : AMBIENT],
                          .element = CONSORT_F64, .rank = 3, .shape = {self->count, 1, 1}, .strides = {1, 1, 1}};
    return CONSORT_OK;
}

/* The solution is exact while `ambient` holds, so one step goes all the way. */
static ConsortStatus advance(void *instance, ConsortTime until, ConsortTime *reached, ConsortReply reply) {
    Starter *self = instance;
    double share = -expm1((self->now - consort_seconds(until)) / self->lag);
    if (self->kernel) {
        ConsortArgument arguments[] = {
            {.data = (const uint8_t *)&self->count, .data_len = sizeof self->count},
            {.data = (const uint8_t *)&share, .data_len = sizeof share},
            {.buffer = self->fields[AMBIENT], .access = CONSORT_READ},
            {.buffer = self->fields[READING], .access = CONSORT_UPDATE},
        };
        ConsortLaunch launch = {self->kernel, {(uint32_t)((self->count + 255) / 256), 1, 1}, {256, 1, 1}, 0, arguments, 4};
        CALL(launch, &launch);
    } else {
        uint8_t *data[FIELDS];
        CALL(buffer_host, self->fields[AMBIENT], CONSORT_READ, &data[AMBIENT]);
        CALL(buffer_host, self->fields[READING], CONSORT_UPDATE, &data[READING]);
        double *ambient = (double *)data[AMBIENT], *reading = (double *)data[READING];
        for (size_t i = 0; i < self->count; i++) reading[i] += share * (ambient[i] - reading[i]);
    }
    self->now = consort_seconds(until);
    *reached = until;
    return CONSORT_OK;
}

static ConsortStatus save(void *instance, ConsortReply reply) {
    Starter *self = instance;
    ConsortValue shape = consort_integer((int64_t)self->count);
    ConsortValue items[4 + 2 * FIELDS] = {consort_text("version"), consort_integer(1), consort_text("time"), consort_float(self->now)};
    for (int f = 0; f < FIELDS; f++) {
        uint8_t *data;
        CALL(buffer_host, self->fields[f], CONSORT_READ, &data);
        items[4 + 2 * f] = consort_text(NAMES[f]);
        items[5 + 2 * f] = consort_array(CONSORT_F64, data, self->count * sizeof(double), &shape, 1);
    }
    return consort_answer(reply, consort_map(items, 2 + FIELDS));
}

static ConsortStatus load(void *instance, const ConsortValue *state, ConsortReply reply) {
    Starter *self = instance;
    size_t bytes = self->count * sizeof(double);
    for (int f = 0; f < FIELDS; f++) {
        if (consort_get(state, "version").bits != 1 || consort_get(state, NAMES[f]).data_len != bytes)
            return consort_refuse(reply, "the state is from another version of the engine, or another row");
    }
    for (int f = 0; f < FIELDS; f++) {
        uint8_t *data;
        CALL(buffer_host, self->fields[f], CONSORT_OVERWRITE, &data);
        memcpy(data, consort_get(state, NAMES[f]).data, bytes);
    }
    self->now = consort_number(consort_get(state, "time"));
    return CONSORT_OK;
}

const ConsortPlugin consort_plugin = {
    CONSORT_PLUGIN_HEAD, .describe = describe, .create = create, .configure = configure, .contents = contents,
    .field = field, .advance = advance, .save = save, .load = load, .destroy = destroy,
};
