// Reads MuJoCo XML with expat and writes out what is safe, each element on its original line.
#include "engine/search/mjcf.h"

#include <ctype.h>
#include <expat.h>
#include <string.h>
#include <strings.h>

typedef struct {
    Context *cx;
    const char *field;
    Asset *assets;
    int asset_count, includes, depth;
    char *out;         // MJCF_MAX_BYTES of room
    size_t size, read; // bytes of output and of input so far
} Screen;

// The model, or a file that it includes.
typedef struct {
    Screen *screen;
    XML_Parser parser;
    const char *name; // NULL for the model
    int depth;
    unsigned long line;                // that the output has reached
    const char *element, **attributes; // of the tag at hand
    bool failed;
} Document;

static void read_document(Screen *screen, Bytes xml, const char *name);

PRINTF_LIKE(2, 3) static _Noreturn void refuse(const Document *document, const char *format, ...) {
    const Screen *screen = document->screen;
    va_list arguments;
    va_start(arguments, format);
    const char *problem = arena_vprintf(screen->cx, format, arguments);
    va_end(arguments);
    fail_field(screen->cx, screen->field, ERROR_INVALID, "%s, line %lu: %s",
               document->name ? document->name : screen->field,
               XML_GetCurrentLineNumber(document->parser), problem);
}

static void put(const Document *document, const char *text) {
    Screen *screen = document->screen;
    size_t length = strlen(text);
    if (screen->size + length >= MJCF_MAX_BYTES)
        refuse(document, "the model is over %d MB", MJCF_MAX_BYTES >> 20);
    memcpy(screen->out + screen->size, text, length + 1);
    screen->size += length;
}

static void put_attribute(const Document *document, const char *name, const char *value) {
    put(document, " ");
    put(document, name);
    put(document, "=\"");
    for (; *value; value++) {
        const char *entity = *value == '"' ? "&quot;" : *value == '&' ? "&amp;" : NULL;
        put(document, *value == '<' ? "&lt;" : entity ? entity : (char[]){*value, '\0'});
    }
    put(document, "\"");
}

static bool is_one_of(const char *word, const char *const *words) {
    while (*words && strcasecmp(word, *words) != 0)
        words++;
    return *words;
}
#define IS_ONE_OF(word, ...) is_one_of(word, (const char *const[]){__VA_ARGS__, NULL})

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// How many whole components two paths end with in common.
static int shared_components(const char *a, const char *b) {
    int shared = 0;
    for (size_t i = strlen(a), j = strlen(b);; i--, j--) {
        shared += (i == 0 || a[i - 1] == '/') && (j == 0 || b[j - 1] == '/');
        if (i == 0 || j == 0 || a[i - 1] != b[j - 1])
            return shared;
    }
}

// The folders in which a model keeps its files need not be those they were uploaded with, so the
// asset is the one whose name ends most like the path.
static Asset *find_asset(const Document *document, const char *path) {
    const Screen *screen = document->screen;
    Asset *best = NULL, *rival = NULL;
    int most = 0;
    context_poll(screen->cx);
    for (Asset *asset = screen->assets; asset < screen->assets + screen->asset_count; asset++) {
        if (strcmp(asset->name, path) == 0)
            return asset;
        int shared = shared_components(asset->name, path);
        if (shared > most)
            best = asset, rival = NULL, most = shared;
        else if (shared == most)
            rival = asset;
    }
    if (!best)
        refuse(document, "a model cannot read the server's files; send \"%.200s\" in `assets`",
               path);
    if (rival)
        refuse(document, "\"%.100s\" could be the asset %.100s or %.100s", path, best->name,
               rival->name);
    return best;
}

// Unique, without folders, and with the extension that tells MuJoCo the format.
static const char *alias_of(Screen *screen, Asset *asset) {
    if (!asset->alias) {
        char *alias =
            arena_printf(screen->cx, "%td-%s", asset - screen->assets, base_name(asset->name));
        for (char *c = alias; *c; c++)
            if (!isalnum((unsigned char)*c) && *c != '.' && *c != '-')
                *c = '_';
        asset->alias = alias;
    }
    return asset->alias;
}

static const char *attribute(const char **attributes, const char *name) {
    while (*attributes && strcmp(*attributes, name) != 0)
        attributes += 2;
    return *attributes ? attributes[1] : NULL;
}

static void include(const Document *document, const char *path) {
    if (!path)
        refuse(document, "<include> needs a file");
    if (++document->screen->includes > MJCF_MAX_INCLUDES)
        refuse(document, "the model has over %d includes, or includes itself", MJCF_MAX_INCLUDES);
    const Asset *asset = find_asset(document, path);
    read_document(document->screen, asset->content, asset->name);
}

static void put_start_tag(Document *document, const char *element, const char **attributes) {
    for (; !document->name && document->line < XML_GetCurrentLineNumber(document->parser);
         document->line++)
        put(document, "\n");
    put(document, "<");
    put(document, element);
    for (const char **pair = attributes; *pair; pair += 2) {
        if (strncasecmp(pair[0], "file", 4) == 0 && *pair[1])
            put_attribute(document, pair[0],
                          alias_of(document->screen, find_asset(document, pair[1])));
        else if (!IS_ONE_OF(pair[0], "meshdir", "texturedir", "assetdir"))
            put_attribute(document, pair[0], pair[1]);
    }
    // An asset without a name is known by that of its file, which MuJoCo no longer sees.
    const char *file = attribute(attributes, "file");
    if (file && !attribute(attributes, "name")) {
        const char *stem = base_name(file), *dot = strrchr(stem, '.');
        int length = dot ? (int)(dot - stem) : (int)strlen(stem);
        put_attribute(document, "name", arena_printf(document->screen->cx, "%.*s", length, stem));
    }
    put(document, ">");
}

// The outermost element of an included file only wraps its contents.
static bool is_written(const Document *document, const char *element) {
    return strcasecmp(element, "include") != 0 && (document->depth > 0 || !document->name);
}

static void open_element(Context *cx, void *user) {
    (void)cx;
    Document *document = user;
    const char *element = document->element, **attributes = document->attributes;
    if (document->screen->depth == 0 && strcmp(element, "mujoco") != 0)
        refuse(document, "the outermost element must be <mujoco>; convert URDF to MJCF first");
    if (IS_ONE_OF(element, "plugin", "model"))
        refuse(document, "<%s> is not supported, since it loads code or models from elsewhere",
               element);
    if (++document->screen->depth > MJCF_MAX_DEPTH)
        refuse(document, "elements nest over %d deep", MJCF_MAX_DEPTH);
    if (is_written(document, element))
        put_start_tag(document, element, attributes);
    else if (document->depth > 0)
        include(document, attribute(attributes, "file"));
    document->depth++;
}

static void close_element(Context *cx, void *user) {
    (void)cx;
    Document *document = user;
    const char *element = document->element;
    Screen *screen = document->screen;
    document->depth--;
    screen->depth--;
    if (!is_written(document, element))
        return;
    put(document, "</");
    put(document, element);
    put(document, ">");
}

static void refuse_doctype(Context *cx, void *document) {
    (void)cx;
    refuse(document, "remove the DOCTYPE; entities are not supported");
}

// A failure must not unwind through expat, which will not free a parser that is inside a handler.
static void handle(Document *document, ContextBody *body, const char *element,
                   const char **attributes) {
    document->element = element;
    document->attributes = attributes;
    if (!document->failed && !context_try(document->screen->cx, body, document)) {
        document->failed = true;
        XML_StopParser(document->parser, XML_FALSE);
    }
}

static void on_start(void *document, const char *element, const char **attributes) {
    handle(document, open_element, element, attributes);
}

static void on_end(void *document, const char *element) {
    handle(document, close_element, element, NULL);
}

static void on_doctype(void *user, const char *name, const char *system, const char *public,
                       int has_subset) {
    (void)name, (void)system, (void)public, (void)has_subset;
    handle(user, refuse_doctype, NULL, NULL);
}

static void free_parser(void *parser) {
    XML_ParserFree(parser);
}

static void read_document(Screen *screen, Bytes xml, const char *name) {
    Document document = {screen, XML_ParserCreate(NULL), name, .line = 1};
    if (!document.parser)
        fail(screen->cx, ERROR_MEMORY, "no memory for an XML parser");
    context_defer(screen->cx, free_parser, document.parser);
    if (xml.size > MJCF_MAX_BYTES - screen->read)
        refuse(&document, "the model is over %d MB", MJCF_MAX_BYTES >> 20);
    screen->read += xml.size;
    XML_SetUserData(document.parser, &document);
    XML_SetElementHandler(document.parser, on_start, on_end);
    XML_SetStartDoctypeDeclHandler(document.parser, on_doctype);
    bool parsed = XML_Parse(document.parser, xml.data, (int)xml.size, XML_TRUE) == XML_STATUS_OK;
    if (document.failed)
        fail_with(screen->cx, &screen->cx->error);
    if (!parsed)
        refuse(&document, "this is not XML that MuJoCo can be given: %s",
               XML_ErrorString(XML_GetErrorCode(document.parser)));
}

const char *mjcf_screen(Context *cx, Bytes xml, Asset *assets, int asset_count, const char *field) {
    Screen screen = {cx, field, assets, asset_count, .out = arena_reserve(cx, MJCF_MAX_BYTES, 1)};
    read_document(&screen, xml, NULL);
    return screen.out;
}
