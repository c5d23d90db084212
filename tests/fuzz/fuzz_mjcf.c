// MuJoCo XML through the screen. What comes out must name no file but an uploaded one.
#include "tests/fuzz/harness.h"

#include "engine/search/mjcf.h"

#include <stdlib.h>
#include <string.h>

static const Bytes samples[] = {
    SAMPLE(
        "<mujoco><compiler meshdir='parts'/><include file='leg.xml'/><asset><mesh file='foot.stl'/>"
        "<texture fileup=\"foot.stl\"/></asset><!-- note --><light dir='0 0 &#45;1'/></mujoco>"),
    SAMPLE("<?xml version='1.0'?><!DOCTYPE m [<!ENTITY e "
           "'x'>]><mujoco><![CDATA[<include/>]]></mujoco>"),
    {0},
};

static void screen(Context *cx, void *argument) {
    Asset assets[] = {
        {"parts/foot.stl", SAMPLE("solid")},
        {"leg.xml", SAMPLE("<mujoco><body name='leg'><geom size='1'/></body></mujoco>")},
        {"self.xml", *(Bytes *)argument},
    };
    const char *screened = mjcf_screen(cx, *(Bytes *)argument, assets, COUNT_OF(assets), "mjcf");
    if (strstr(screened, "<include ") || strstr(screened, "<!"))
        abort();
    for (const char *at = screened; (at = strstr(at, " file=\"")); at++) {
        const char *name = at + strlen(" file=\"");
        if (name[strcspn(name, "\"/\\")] != '"')
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    harness_run(screen, &(Bytes){data, size});
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    return mutate_bytes(data, size, room, seed, samples);
}
