// A plugin with one spout, which can be built to go wrong in several ways.
#include <gale.h>
#include <signal.h>
#include <stdlib.h>

#ifndef WORD
#define WORD "one"
#endif

#ifdef NEEDS
int NEEDS(void);
__attribute__((constructor)) static void use(void) { NEEDS(); }
#endif

#ifdef AT_LOAD
__attribute__((constructor)) static void at_load(void) { AT_LOAD; }
#endif

#ifdef FUTURE
const GalePlugin *gale_plugin(void) {
    static const GalePlugin table = {.abi_version = GALE_ABI_VERSION + 1, .size = sizeof table};
    return &table;
}
#else
static GaleStatus next(GaleCall *call) {
    GALE_TRY(GALE_EMIT(call, gale_text(WORD, strlen(WORD))));
    return gale_done(call);
}

static const GaleComponent components[] = {{
    .name = "word",
    .doc = "Emits one word.",
    .spec = GALE_JSON({"streams": [{"name": "default", "fields": ["word"]}]}),
    .next = next,
}};

GALE_PLUGIN("1.2.3", components)
#endif
