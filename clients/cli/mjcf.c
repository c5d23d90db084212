// Finds a model's files where MuJoCo would: beside it, or under its compiler's folders.
#include "clients/cli/mjcf.h"

#include "clients/cli/fields.h"

#include <expat.h>
#include <limits.h>
#include <nettle/base64.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *folder; // of the main file
    const char *mesh_folder, *texture_folder, *asset_folder;
    json_t *meshes, *textures; // their names, kept until the compiler's folders are known
    json_t *assets;            // {name: base64}
} Model;

static void scan(Model *model, const char *path, const char *xml, size_t size);

static const char *joined(const char *folder, const char *name) {
    return *name == '/' ? name : text_of("%s/%s", folder, name);
}

// A model may be anyone's, and what it names is sent away. So it gets only the kinds it can use.
static bool is_model_file(const char *name) {
    static const char *const kinds[] = {".xml", ".stl", ".obj", ".msh",
                                        ".skn", ".png", ".bin", NULL};
    const char *extension = strrchr(name, '.');
    for (const char *const *kind = kinds; extension && *kind; kind++)
        if (strcasecmp(extension, *kind) == 0)
            return true;
    return false;
}

// Sends the file at `path` as `name`. Returns its content, or NULL if it was attached before.
static const char *attach(Model *model, const char *name, const char *path, size_t *size) {
    if (json_object_get(model->assets, name))
        return NULL;
    if (!is_model_file(name))
        die(EXIT_FILE, "the model names %s, which is not a mesh, a texture or XML", name);
    const char *content = fields_read_file(path, size);
    char *encoded = held(calloc(BASE64_ENCODE_RAW_LENGTH(*size) + 1, 1));
    base64_encode_raw(encoded, *size, (const uint8_t *)content);
    json_object_set(model->assets, name, string_of(encoded));
    return content;
}

static void on_element(void *argument, const char *element, const char **attributes) {
    Model *model = argument;
    for (; *attributes; attributes += 2) {
        const char *name = attributes[0], *value = text_of("%s", attributes[1]);
        if (strcmp(name, "meshdir") == 0)
            model->mesh_folder = value;
        else if (strcmp(name, "texturedir") == 0)
            model->texture_folder = value;
        else if (strcmp(name, "assetdir") == 0)
            model->asset_folder = value;
        if (strncmp(name, "file", 4) != 0 || !*value)
            continue;
        if (strcmp(element, "include") != 0) {
            json_array_append(strcmp(element, "texture") == 0 ? model->textures : model->meshes,
                              string_of(value));
            continue;
        }
        size_t size;
        const char *path = joined(model->folder, value), *xml = attach(model, value, path, &size);
        if (xml)
            scan(model, path, xml, size);
    }
}

static void scan(Model *model, const char *path, const char *xml, size_t size) {
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser || size > INT_MAX)
        die(EXIT_FILE, "%s is too large", path);
    XML_SetUserData(parser, model);
    XML_SetStartElementHandler(parser, on_element);
    if (XML_Parse(parser, xml, (int)size, XML_TRUE) != XML_STATUS_OK)
        die(EXIT_FILE, "%s, line %lu: %s", path, XML_GetCurrentLineNumber(parser),
            XML_ErrorString(XML_GetErrorCode(parser)));
    XML_ParserFree(parser);
}

static void attach_all(Model *model, const json_t *names, const char *folder, const char *instead) {
    folder = instead ? instead : joined(model->folder, folder ? folder : model->asset_folder);
    for (size_t i = 0, size; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        attach(model, name, joined(folder, name), &size);
    }
}

void mjcf_attach(json_t *env, const char *file, const char *assets) {
    const char *slash = strrchr(file, '/');
    Model model = {.folder =
                       slash ? text_of("%.*s", (int)(slash - file) + (slash == file), file) : ".",
                   .asset_folder = ".",
                   .meshes = held_json(json_array()),
                   .textures = held_json(json_array()),
                   .assets = held_json(json_object())};
    size_t size;
    const char *xml = fields_read_file(file, &size);
    scan(&model, file, xml, size);
    attach_all(&model, model.meshes, model.mesh_folder, assets);
    attach_all(&model, model.textures, model.texture_folder, assets);
    json_object_set(env, "mjcf", string_of(xml));
    if (json_object_size(model.assets))
        json_object_set(env, "assets", model.assets);
}
