// A Gale plugin with one spout and one bolt.
#include <gale.h>

typedef struct {
    int64_t count; // How many lines to emit.
    int64_t sent;
} Lines;

static GaleStatus lines_configure(GaleCall *call) {
    Lines *lines = call->state;
    lines->count = 3;
    return gale_option_int(call, "count", &lines->count);
}

static GaleStatus lines_next(GaleCall *call) {
    static const char *const texts[] = {"the wind rose", "the sea rose", "the boats came in"};
    Lines *lines = call->state;
    if (lines->sent >= lines->count) return gale_done(call);
    const char *text = texts[lines->sent++ % 3];
    return GALE_EMIT(call, gale_text(text, strlen(text)));
}

static bool is_space(uint8_t byte) {
    return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\f' || byte == '\r';
}

static GaleStatus split_configure(GaleCall *call) { return gale_field(call, "line", call->state); }

static GaleStatus split_execute(GaleCall *call) {
    GaleValue line = gale_get(call, *(uint32_t *)call->state);
    if (line.tag != GALE_TAG_TEXT) return GALE_ERROR(call, GALE_REJECT, "`line` is not text");
    for (size_t start = 0, end = 0; start < line.len; start = ++end) {
        while (end < line.len && !is_space(line.ptr[end])) end++;
        if (end > start) GALE_TRY(GALE_EMIT(call, gale_text(line.ptr + start, end - start)));
    }
    return GALE_OK;
}

static const GaleComponent components[] = {
    {
        .name = "lines",
        .doc = "Emits a few lines of text, then ends.",
        .spec = GALE_JSON({"streams": [{"name": "default", "fields": ["line"]}]}),
        .options = GALE_JSON({
            "count": {"type": "integer", "default": 3, "description": "How many lines to emit."}
        }),
        .state_size = sizeof(Lines),
        .configure = lines_configure,
        .next = lines_next,
    },
    {
        .name = "split",
        .doc = "Splits each `line` on ASCII white space, and emits each `word`.",
        .spec = GALE_JSON({
            "streams": [{"name": "default", "fields": ["word"]}],
            "memory": "stateless"
        }),
        .state_size = sizeof(uint32_t),
        .configure = split_configure,
        .execute = split_execute,
    },
};

GALE_PLUGIN("0.1.0", components)
