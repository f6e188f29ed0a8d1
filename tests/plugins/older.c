/* The C example as if it came before each table's last function: its header lacks those, and rubbish follows its table. */
#define consort_plugin sound_plugin
#include "starter.c"
#undef consort_plugin

const struct { ConsortPlugin table; size_t rubbish; } consort_plugin = {
    {CONSORT_PLUGIN_HEAD, .describe = describe, .create = create, .configure = configure, .contents = contents,
     .field = field, .advance = advance, .save = save, .load = load, .destroy = destroy},
    0xbad,
};
