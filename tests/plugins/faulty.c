/* The C example, with the fault that FAULT names. FROM and TO change some text in its manifest or contents. */
#define _POSIX_C_SOURCE 200809L
#include <unistd.h>

#define consort_plugin sound_plugin
#include "starter.c"
#undef consort_plugin

#ifndef MAJOR
#define MAJOR CONSORT_ABI_MAJOR
#endif
#ifndef MINOR
#define MINOR CONSORT_ABI_MINOR
#endif
#ifndef FIELD
#define FIELD field
#endif
#ifdef NEEDED
int NEEDED(void);
int (*volatile needed)(void) = NEEDED;
#endif

static bool has(const char *fault) { return getenv("FAULT") && !strcmp(getenv("FAULT"), fault); }

static void edit(void *receiver, const ConsortValue *value) {
    char text[4096], edited[4096];
    snprintf(text, sizeof text, "%.*s", (int)value->data_len, value->data);
    char *found = getenv("FROM") ? strstr(text, getenv("FROM")) : NULL;
    if (found) snprintf(edited, sizeof edited, "%.*s%s%s", (int)(found - text), text, getenv("TO"), found + strlen(getenv("FROM")));
    consort_answer(*(ConsortReply *)receiver, consort_text(found ? edited : text));
}

static ConsortStatus faulty_describe(ConsortReply reply) {
    if (has("crash when loaded")) abort();
    return describe((ConsortReply){&reply, edit});
}

static ConsortStatus faulty_contents(void *instance, ConsortReply reply) { return contents(instance, (ConsortReply){&reply, edit}); }

static ConsortStatus faulty_create(ConsortStr engine, const ConsortHost *host, void *context, const ConsortValue *parameters,
                                   void **instance, ConsortReply reply) {
    if (has("crash on a parameter") && consort_number(consort_get(parameters, "spacing")) > 1e20) abort();
    if (has("silent refusal") && consort_number(consort_get(parameters, "spacing")) > 1e20) return CONSORT_REFUSED;
    if (has("heap")) *(char *volatile *)instance = calloc(5000, 1);
    if (has("reads")) return consort_pass_on(host, context, host->read_text(context, consort_str("none.txt"), reply), reply);
    if (has("shows")) printf("kind %u\n", consort_get(parameters, "extra").kind);
    ConsortHandle lost;
    if (has("buffer")) host->buffer_create(context, consort_str("lost"), 8, &lost);
    return create(engine, host, context, parameters, instance, reply);
}

static double *values(Starter *self, int field) {
    uint8_t *data;
    self->host->buffer_host(self->context, self->fields[field], CONSORT_UPDATE, &data);
    return (double *)data;
}

static ConsortStatus faulty_absorb(void *instance, ConsortStr name, ConsortReply reply) {
    (void)reply;
    if (has("converts one way") && consort_is(name, "reading") && ((Starter *)instance)->now > 0) values(instance, READING)[0] -= 273.15;
    return CONSORT_OK;
}

static ConsortStatus faulty_advance(void *instance, ConsortTime until, ConsortTime *reached, ConsortReply reply) {
    Starter *self = instance;
    while (has("hang")) sleep(1);
    if (has("crash") || (has("crash in a step") && self->count == 1)) abort();
    if (has("never steps")) return consort_refuse(reply, "it would rather not");
    if (has("chance")) values(self, READING)[7] += 1e-6 * getpid();
    if (has("stale") && self->kernel && self->now > 0) return *reached = until, CONSORT_OK;
    if (has("kernel") && self->kernel) values(self, READING)[7] += 1e-3;
    return advance(instance, until, reached, reply);
}

static ConsortStatus faulty_load(void *instance, const ConsortValue *state, ConsortReply reply) {
    ConsortStatus status = load(instance, state, reply);
    if (has("forgets")) values(instance, AMBIENT)[7] = 0;
    return has("takes anything") ? CONSORT_OK : status;
}

const ConsortPlugin consort_plugin = {
    .abi_major = MAJOR, .abi_minor = MINOR, .size = sizeof(ConsortPlugin), .describe = faulty_describe, .create = faulty_create,
    .configure = configure, .contents = faulty_contents, .field = FIELD, .absorb = faulty_absorb, .advance = faulty_advance,
    .save = save, .load = faulty_load, .destroy = destroy,
};
