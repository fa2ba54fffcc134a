// Components that use every helper, and one that breaks each rule of the batch layout.
#include <gale.h>

static GaleStatus echo(GaleCall *call) {
    return GALE_EMIT(call, gale_get(call, 0), gale_get(call, 1));
}

typedef struct {
    int64_t integer;
    double real;
    bool flag;
    char text[8];
    int64_t acked, failed;
} Options;

static GaleStatus options_configure(GaleCall *call) {
    Options *options = call->state;
    GALE_TRY(gale_option_int(call, "integer", &options->integer));
    GALE_TRY(gale_option_float(call, "real", &options->real));
    GALE_TRY(gale_option_bool(call, "flag", &options->flag));
    return gale_option_text(call, "text", options->text, sizeof options->text);
}

static GaleStatus options_next(GaleCall *call) {
    Options *o = call->state;
    GALE_TRY(GALE_EMIT(call, gale_int(o->integer), gale_float(o->real), gale_bool(o->flag),
                       gale_text(o->text, strlen(o->text)), gale_timestamp(call->task->now)));
    call->origin = GALE_REPLAYED;
    call->id = 7;
    GALE_TRY(GALE_EMIT_TO(call, 1, gale_int(o->acked), gale_int(o->failed)));
    return gale_idle(call, 1000000);
}

static GaleStatus options_settled(GaleCall *call, uint64_t id, bool acked) {
    Options *options = call->state;
    *(acked ? &options->acked : &options->failed) = (int64_t)id;
    return GALE_OK;
}

static GaleStatus tally(GaleCall *call) {
    ++*(int64_t *)call->state;
    return GALE_OK;
}

static GaleStatus tally_notify(GaleCall *call, GaleEvent event) {
    return event.kind == GALE_EVENT_END ? GALE_EMIT(call, gale_int(*(int64_t *)call->state)) : GALE_OK;
}

static GaleStatus tally_close(GaleCall *call) { return GALE_ERROR(call, GALE_FAIL, "closed %d", 1); }

static GaleStatus publish(GaleCall *call, uint64_t low, uint64_t high, uint32_t rows) {
    GaleOutput *out = call->task->outputs;
    out->cells[0] = (GaleCell){low, high};
    __atomic_store_n(&out->rows, rows, __ATOMIC_RELEASE);
    return GALE_OK;
}

static GaleStatus route(GaleCall *call, GaleBatch row) {
    return gale_host->emit(call->task, &(GaleEmission){.row = row}, call->reply);
}

#define TAG(tag) ((uint64_t)(tag) << 56)

// Does the wrong thing that its input names.
static GaleStatus broken(GaleCall *call) {
    static const GaleCell cells[2] = {{0, TAG(0x55)}, {0, 0}};
    GaleValue fault = gale_get(call, 0);
#define ON(name) if (gale_equals((GaleBytes){fault.ptr, fault.len}, name))
    ON("short text") return GALE_EMIT(call, gale_text("\xff", 1));
    ON("long text") return GALE_EMIT(call, gale_text("sixteen or more \xff", 17));
    ON("list") return GALE_EMIT(call, (GaleValue){.tag = GALE_TAG_LIST, .ptr = fault.ptr, .len = 4});
    ON("too large") return GALE_EMIT(call, gale_bytes("", SIZE_MAX));
    ON("arity") return GALE_EMIT(call, gale_null(), gale_null());
    ON("stream") return GALE_EMIT_TO(call, 1, gale_null());
    ON("tag") return publish(call, 0, TAG(0x55), 1);
    ON("padding") return publish(call, 0x6161, TAG(GALE_TAG_INLINE_TEXT | 1), 1);
    ON("offset") return publish(call, 100ull << 32 | 1 << 30, TAG(GALE_TAG_TEXT), 1);
    ON("row count") return publish(call, 0, 0, UINT32_MAX);
    ON("arena length") {
        call->task->outputs->arena_len = UINT32_MAX;
        return publish(call, 0, 0, 1);
    }
    ON("routed tag") return route(call, (GaleBatch){.cells = cells, .rows = 1, .width = 1});
    ON("routed null") return route(call, (GaleBatch){.rows = 1, .width = 1});
    ON("routed stream") return route(call, (GaleBatch){.cells = cells + 1, .rows = 1, .width = 1, .input = 9});
    ON("origin") {
        call->origin = 7;
        return GALE_EMIT(call, gale_null());
    }
    ON("cursor") {
        call->task->cursor = 99;
        return GALE_FAIL;
    }
    return 42;
}

#define EMITS(...) "{\"streams\":[{\"name\":\"default\",\"fields\":" GALE_JSON([__VA_ARGS__]) "}]}"

static const GaleComponent components[] = {
    {.name = "echo", .doc = "Say \"echo\"\n\\", .spec = EMITS("a", "b"), .execute = echo},
    {.name = "broken", .spec = EMITS("value"), .execute = broken},
    {.name = "bad_spec", .spec = "{\"streams\": 1}", .execute = echo},
    {
        .name = "tally",
        .spec = EMITS("count"),
        .state_size = sizeof(int64_t),
        .execute = tally,
        .notify = tally_notify,
        .close = tally_close,
    },
    {
        .name = "options",
        .spec = GALE_JSON({"streams": [
            {"name": "default", "fields": ["integer", "real", "flag", "text", "now"]},
            {"name": "settled", "fields": ["acked", "failed"]}
        ]}),
        .options = GALE_JSON({"integer": {}, "real": {}, "flag": {}, "text": {}}),
        .state_size = sizeof(Options),
        .configure = options_configure,
        .next = options_next,
        .settled = options_settled,
    },
};

GALE_PLUGIN("1.2.3", components)
