// One method body of a sound assembly. The input picks the method, and the rest of it flips the body's bits.
#include "assembly.h"

static void compile_one(Module *module, Token token)
{
    Error err;
    compile_method(resolve_method(module, token, (Generics){ 0 }, &err));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static ModuleFile sound;
    Error err;
    if (!sound.bytes.data && !module_file_read(fuzz_file("bodies.dll"), "bodies.dll", &sound, &err))
        fatal("%s", err.message);
    if (!size)
        return 0;
    Token token = token_make(TABLE_METHOD, 1 + data[0] % md_count(&sound.md, TABLE_METHOD));
    Bytes body = pe_bytes_from(&sound.image, (Rva){ md_get(&sound.md, COL_METHOD_RVA, token) });
    uint8_t *copy = heap_copy(sound.bytes.data, sound.bytes.size);
    for (size_t i = 1; i < min_size(size, body.size); i++)
        copy[(size_t)(body.data - sound.bytes.data) + i - 1] ^= data[i];
    with_assembly(copy, sound.bytes.size, compile_one, token);
    return 0;
}
