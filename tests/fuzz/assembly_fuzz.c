// Whole assemblies: headers, tables, signatures, layout, dispatch and IL.
#include "assembly.h"

static void use_type(Type *type)
{
    Error err;
    type_display_name(type);
    if (!type_complete(type, &err))
        return;
    for (uint32_t i = 0; i < type->field_count; i++)
        field_type(&type->fields[i], &err);
    for (uint32_t i = 0; i < type_method_count(type); i++)
        compile_method(type_method_at(type, i));
    TypeList interfaces = type_interfaces(type);
    for (uint32_t i = 0; i < interfaces.count && !type->is_open; i++)
        if (type_is_assignable(type, interfaces.items[i]) && type_complete(interfaces.items[i], &err) &&
            type_method_count(interfaces.items[i]))
            dispatch_resolve(type, type_method_at(interfaces.items[i], 0), &err);
}

static void use_everything(Module *module, UNUSED Token token)
{
    Error err;
    for (uint32_t row = 1; row <= md_count(module_md(module), TABLE_TYPE_DEF); row++) {
        Type *type = type_from_definition(module, token_make(TABLE_TYPE_DEF, row), &err);
        if (type)
            use_type(type);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    with_assembly(heap_copy(data, size), size, use_everything, 0);
    return 0;
}
