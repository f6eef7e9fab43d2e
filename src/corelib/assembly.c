// RuntimeAssembly and RuntimeModule: what reflection asks about a loaded assembly.
#include "corelib/icall.h"
#include "types/extension.h"
#include "types/resolve.h"
#include <strings.h>

static Module *entry_assembly;

void corelib_set_entry_assembly(Module *module) { entry_assembly = module; }
Module *module_of_assembly(const Object *assembly) { return MEMBER(Module *, assembly, "m_assembly"); }

Object *assembly_object(Module *module)
{
    Slot slot = slot_for_reference(&module->assembly_object);
    Object *object = OBSERVE(*(Object **)domain_slot(slot));
    if (object || !(object = object_new(LIBRARY_TYPE("System.Reflection", "RuntimeAssembly"))))
        return object;
    MEMBER(Module *, object, "m_assembly") = module;
    return domain_slot_fill(slot, object);
}

Object *module_object(Module *module)
{
    Slot slot = slot_for_reference(&module->module_object);
    Object *object = OBSERVE(*(Object **)domain_slot(slot)), *assembly;
    if (object || !(assembly = assembly_object(module)) ||
        !(object = object_new(LIBRARY_TYPE("System.Reflection", "RuntimeModule"))))
        return object;
    MEMBER(Module *, object, "m_pData") = module;
    SET_MEMBER(object, "m_runtimeAssembly", assembly);
    return domain_slot_fill(slot, object);
}

Object *assembly_name_object(const AssemblyName *name)
{
    Error err;
    String *simple = string_from_utf8(name->name), *culture = string_from_utf8(name->culture);
    NameParts parts = { simple ? simple->chars : NULL,   { 0 },
                        culture ? culture->chars : NULL, name->key.data ?: (const uint8_t *)"",
                        (int32_t)name->key.size,         name->flags };
    memcpy(parts.version, name->version, sizeof parts.version);
    Object *object = object_new(LIBRARY_TYPE("System.Reflection", "AssemblyName"));
    for (uint32_t i = 0; !exception_is_pending() && i < type_method_count(object->type); i++) {
        Method *method = type_method_at(object->type, i);
        Signature *signature = method_is_constructor(method) ? method_signature(method, &err) : NULL;
        if (signature && signature->count == 1 && signature->params[0]->kind == ELEMENT_PTR)
            return OR_THROW(call_managed(method, ARGUMENTS(object, &parts), NULL, &err), &err) ? object : NULL;
    }
    return NULL;
}

Type *corelib_parse_type_name(Module *requester, Bytes name, Error *err)
{
    return parse_type_name(requester ?: known_corelib(), name, NULL, err);
}

static Metadata *md_of(ModuleArgument argument) { return module_md(argument.module); }
static void give_text(Object **out, const char *text) { give(out, string_from_utf8(text)); }

static void full_name(ModuleArgument assembly, Object **out)
{
    SCOPED_TEXT(text);
    module_format_name(&text, assembly.module);
    give_text(out, text.chars);
}

static void simple_name(ModuleArgument assembly, Object **out) { give_text(out, module_name(assembly.module)); }

// Compilers and other tools look beside the core library for the assemblies to compile against.
static void location(ModuleArgument assembly, Object **out)
{
    SCOPED_TEXT(stand_in);
    if (assembly.module == known_corelib() && program_is_for_framework())
        text_format(&stand_in, "%s/mscorlib.dll", getenv("CLOISTER_REFERENCE_ASSEMBLIES") ?: "/usr/lib/mono/4.5");
    give_text(out, stand_in.length && os_is_file(stand_in.chars) ? stand_in.chars : assembly.module->file->path ?: "");
}

static void runtime_version(ModuleArgument assembly, Object **out) { give_text(out, md_of(assembly)->version); }
static void scope_name(ModuleArgument module, Object **out)
{
    give_text(out, md_string(md_of(module), COL_MODULE_NAME, 1));
}
static void module_path(ModuleArgument module, Object **out)
{
    give_text(out,
              module.module->file->path ?: (module_is_dynamic(module.module) ? "<In Memory Module>" : "<Unknown>"));
}
static void public_key(ModuleArgument assembly, Object **out)
{
    give(out, array_from_bytes(module_assembly_name(assembly.module).key));
}
static uint32_t hash_algorithm(ModuleArgument assembly)
{
    return md_get(md_of(assembly), COL_ASSEMBLY_HASH_ALGORITHM, 1);
}
static uint32_t name_flags(ModuleArgument assembly) { return module_assembly_name(assembly.module).flags; }
static bool is_collectible(const Module *assembly) { return loader_is_collectible(assembly); }
static bool is_dynamic(const Module *module) { return module_is_dynamic(module); }
static Object *manifest_module(const Object *assembly) { return module_object(module_of_assembly(assembly)); }
static Token assembly_token(void) { return token_make(TABLE_ASSEMBLY, 1); }
static Token module_token(void) { return token_make(TABLE_MODULE, 1); }
static int32_t stream_version(ModuleArgument module)
{
    return (md_of(module)->schema_version & 0xFF) << 16 | md_of(module)->schema_version >> 8;
}

static void locale(ModuleArgument assembly, Object **out)
{
    const char *culture = module_assembly_name(assembly.module).culture;
    if (*culture)
        give_text(out, culture);
}

static Bool code_base(ModuleArgument assembly, Object **out)
{
    SCOPED_TEXT(url);
    if (assembly.module->file->path)
        text_format(&url, "file://%s", assembly.module->file->path);
    give_text(out, text_string(&url));
    return url.length != 0;
}

static void version(ModuleArgument assembly, int32_t *major, int32_t *minor, int32_t *build, int32_t *revision)
{
    AssemblyName name = module_assembly_name(assembly.module);
    *major = name.version[0];
    *minor = name.version[1];
    *build = name.version[2];
    *revision = name.version[3];
}

static void image_kind(ModuleArgument module, int32_t *kind, int32_t *machine)
{
    enum { IL_ONLY = 1, REQUIRES_32BIT = 2, PE32_PLUS = 4, PREFERS_32BIT = 16 };
    const ModuleFile *file = module_file(module.module);
    bool is_precompiled = file->cli.flags & CLI_IL_LIBRARY;
    *kind = module_is_dynamic(module.module) ? 0
                                             : IL_ONLY | (file->image.is_64bit && !is_precompiled ? PE32_PLUS : 0) |
                                                   (file->cli.flags & CLI_32BIT_PREFERRED  ? PREFERS_32BIT
                                                    : file->cli.flags & CLI_32BIT_REQUIRED ? REQUIRES_32BIT
                                                                                           : 0);
    *machine = is_precompiled ? PE_MACHINE_I386 : file->image.machine;
}

static void entry_point(ModuleArgument assembly, Object **out)
{
    Error err;
    Token token = module_file(assembly.module)->cli.entry_point;
    Method *method =
        token_row(token) ? OR_THROW(resolve_method(assembly.module, token, (Generics){ 0 }, &err), &err) : NULL;
    give(out, method ? method_handle_object(method) : NULL);
}

static void give_definition(Module *module, Token token, Object **out)
{
    Error err;
    Type *type = OR_THROW(type_from_definition(module, token, &err), &err);
    give(out, type ? type_object(type) : NULL);
}

static void global_type(ModuleArgument module, Object **out)
{
    give_definition(module.module, token_make(TABLE_TYPE_DEF, 1), out);
}

static bool is_exported(const Metadata *md, Token type)
{
    uint32_t visibility = md_get(md, COL_TYPE_DEF_FLAGS, type) & TYPEDEF_VISIBILITY_MASK;
    return visibility == TYPEDEF_PUBLIC ||
           (visibility == TYPEDEF_NESTED_PUBLIC && os_stack_has_room() && is_exported(md, md_enclosing_type(md, type)));
}

// With `failures_out`, a type that cannot be loaded leaves a gap, and its exception goes there.
static void list_types(Module *module, bool exported_only, Object **out, Object **failures_out)
{
    const Metadata *md = module_md(module);
    uint32_t rows = md_count(md, TABLE_TYPE_DEF), count = 0, next = 0, failure_count = 0;
    for (uint32_t row = 2; row <= rows; row++) // the first holds the module's globals
        count += !exported_only || is_exported(md, row);
    Array *types = array_of(exported_only ? LIBRARY_TYPE("System", "Type") : known_type(KNOWN_RUNTIME_TYPE), count),
          *failures = array_of(known_type(KNOWN_EXCEPTION), count);
    for (uint32_t row = 2; row <= rows && !exception_is_pending(); row++) {
        if (exported_only && !is_exported(md, row))
            continue;
        give_definition(module, token_make(TABLE_TYPE_DEF, row), &array_references(types)[next++]);
        if (exception_is_pending() && failures_out) {
            array_set(failures, failure_count++, thread_context.pending);
            thread_context.pending = NULL;
        }
    }
    Array *exact = failure_count ? array_of(known_type(KNOWN_EXCEPTION), failure_count) : NULL;
    if (exact) {
        gc_move(exact->data, failures->data, failure_count * sizeof(Object *));
        give(failures_out, exact);
    }
    give(out, types);
}

static void all_types(ModuleArgument module, Object **out, Object **failures)
{
    list_types(module.module, false, out, failures);
}
static void exported_types(ModuleArgument module, Object **out) { list_types(module.module, true, out, NULL); }

static Type *find_forwarded(Module *module, Token exported, Error *err)
{
    Type *type = NULL;
    const Metadata *md = module_md(module);
    Token scope = md_token(md, COL_EXPORTED_TYPE_SCOPE, exported);
    err->kind = ERROR_NONE;
    if (token_table(scope) != TABLE_EXPORTED_TYPE)
        return resolve_type_name(module, md_type_name(md, exported), &type, err) ? type : NULL;
    Type *enclosing = token_row(scope) < token_row(exported) ? find_forwarded(module, scope, err) : NULL;
    Token nested =
        enclosing ? module_find_nested(enclosing->module, enclosing->token, md_type_name(md, exported), false) : 0;
    return nested ? type_from_definition(enclosing->module, nested, err) : NULL;
}

static void forwarded_type(ModuleArgument assembly, Token exported, Object **out)
{
    Error err;
    Type *type = find_forwarded(assembly.module, exported, &err);
    give(out, type ? type_object(type) : err.kind ? throw_error(&err) : NULL);
}

// Splits at the last dot, in place.
static MdName split_name(char *full)
{
    char *dot = strrchr(full, '.');
    if (!dot || dot == full)
        return (MdName){ "", full };
    dot -= dot[-1] == '.';
    *dot = 0;
    return (MdName){ full, dot + 1 };
}

static MdName respell(const Module *module, MdName name)
{
    static const MdTable tables[] = { TABLE_TYPE_DEF, TABLE_EXPORTED_TYPE };
    const Metadata *md = module_md(module);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (uint32_t row = 1; row <= md_count(md, tables[i]); row++) {
            MdName candidate = md_type_name(md, token_make(tables[i], row));
            if (!strcasecmp(candidate.name, name.name) && !strcasecmp(candidate.space, name.space))
                return candidate;
        }
    return name;
}

// The names are UTF-16 when case is ignored, and otherwise UTF-8.
static void find_type(Module *module, const void *top_name, const void *const *nested_names, int32_t nested_count,
                      bool ignores_case, Object **out)
{
    Error err;
    Type *type = NULL;
    for (int32_t i = -1; i < nested_count && (i < 0 || type); i++) {
        const void *given = i < 0 ? top_name : nested_names[i];
        SCOPED_TEXT(text);
        text_add(&text, ignores_case ? "" : given);
        text_add_utf16(&text, given, ignores_case ? utf16_length(given) : 0);
        MdName name = split_name(text.chars);
        if (i < 0 &&
            !OR_THROW(resolve_type_name(module, ignores_case ? respell(module, name) : name, &type, &err), &err))
            return;
        Token nested = i < 0 ? 0 : module_find_nested(type->module, type->token, name, ignores_case);
        if (i >= 0)
            type = nested ? type_from_definition(type->module, nested, &err) : NULL;
    }
    give(out, type ? type_object(type) : NULL);
}

static void get_type(ModuleArgument assembly, const void *name, const void *const *nested, int32_t count, Object **out)
{
    find_type(assembly.module, name, nested, count, false, out);
}
static void get_type_ignoring_case(ModuleArgument assembly, const void *name, const void *const *nested, int32_t count,
                                   Object **out)
{
    find_type(assembly.module, name, nested, count, true, out);
}

Type *parse_type_name(Module *requester, Bytes name, Method *accessor, Error *err)
{
    Object *type, *assembly = assembly_object(requester);
    String *text = assembly ? string_from_bytes(name) : NULL;
    if (!text)
        return error_take_pending(err), NULL;
    Method *parser = LIBRARY_METHOD("System.Reflection", "TypeNameResolver", "GetTypeHelper", 5);
    return call_managed(parser,
                        ARGUMENTS(text->chars, INTEGER_ARGUMENT(text->length), assembly, INTEGER_ARGUMENT(true),
                                  INTEGER_ARGUMENT(false), accessor),
                        &type, err)
               ? type_from_object(type)
               : NULL;
}

static TypeHandle accessor_argument(const Method *accessor, Bool of_method, uint32_t index)
{
    TypeList list = of_method ? accessor->arguments : accessor->owner->arguments;
    return index < list.count ? type_handle(list.items[index]) : 0;
}

static void referenced_assemblies(ModuleArgument assembly, Object **out)
{
    Array *names =
        array_of(LIBRARY_TYPE("System.Reflection", "AssemblyName"), md_count(md_of(assembly), TABLE_ASSEMBLY_REF));
    for (uint32_t i = 0; !exception_is_pending() && i < names->length; i++) {
        AssemblyName name = module_reference_name(assembly.module, i + 1);
        array_set(names, i, assembly_name_object(&name));
    }
    give(out, names);
}

static void resource_names(ModuleArgument assembly, Object **out)
{
    Array *names = array_of(known_type(KNOWN_STRING), md_count(md_of(assembly), TABLE_RESOURCE));
    for (uint32_t i = 0; !exception_is_pending() && i < names->length; i++)
        array_set(names, i, string_from_utf8(md_string(md_of(assembly), COL_RESOURCE_NAME, i + 1)));
    give(out, names);
}

static const uint8_t *find_resource(ModuleArgument assembly, const char16_t *wide_name, uint32_t *size)
{
    SCOPED_UTF8(name, wide_name);
    const ModuleFile *file = module_file(assembly.module);
    for (uint32_t row = 1; row <= md_count(&file->md, TABLE_RESOURCE); row++) {
        if (!text_equal(md_string(&file->md, COL_RESOURCE_NAME, row), text_string(&name)) ||
            token_row(md_token(&file->md, COL_RESOURCE_SCOPE, row)))
            continue;
        BlobReader reader = blob_reader(pe_bytes_from(&file->image, file->cli.resources.address));
        blob_take(&reader, md_get(&file->md, COL_RESOURCE_OFFSET, row));
        Bytes content = blob_take(&reader, blob_fixed(&reader, 4));
        *size = (uint32_t)content.size;
        return reader.failed ? throw_new(ERROR_BAD_IMAGE, "Resource '%s' lies outside assembly '%s'.", name.chars,
                                         module_name(assembly.module))
                             : content.data;
    }
    return NULL;
}

static int32_t resource_location(ModuleArgument assembly, const char16_t *name)
{
    enum { EMBEDDED_IN_MANIFEST_FILE = 5 };
    return find_resource(assembly, name, &(uint32_t){ 0 }) ? EMBEDDED_IN_MANIFEST_FILE : -1;
}

static void module_named(ModuleArgument assembly, const char16_t *wide_name, Object **out)
{
    SCOPED_UTF8(name, wide_name);
    if (!strcasecmp(text_string(&name), md_string(md_of(assembly), COL_MODULE_NAME, 1)))
        give(out, module_object(assembly.module));
}

static void list_modules(ModuleArgument assembly, UNUSED Bool loads, UNUSED Bool includes_resources, Object **out)
{
    Array *modules = array_of(LIBRARY_TYPE("System.Reflection", "RuntimeModule"), 1);
    if (modules)
        array_set(modules, 0, module_object(assembly.module));
    give(out, modules);
}

static Bool raw_metadata(ModuleArgument assembly, const uint8_t **data, int32_t *size)
{
    *data = md_of(assembly)->whole.data;
    *size = (int32_t)md_of(assembly)->whole.size;
    return *data != NULL;
}

static void get_entry_assembly(Object **out)
{
    give(out, entry_assembly && domain_current() == domain_default() ? assembly_object(entry_assembly) : NULL);
}

static void executing_assembly(const int32_t *mark, Object **out)
{
    Method *method = crawl_stack(mark);
    give(out, assembly_object(method ? method_module(method) : entry_assembly ?: known_corelib()));
}

const Icall assembly_icalls[] = {
    QCALL("AssemblyNative_GetFullName", full_name),
    QCALL("AssemblyNative_GetSimpleName", simple_name),
    QCALL("AssemblyNative_GetLocation", location),
    QCALL("AssemblyNative_GetCodeBase", code_base),
    QCALL("AssemblyNative_GetLocale", locale),
    QCALL("AssemblyNative_GetVersion", version),
    QCALL("AssemblyNative_GetFlags", name_flags),
    QCALL("AssemblyNative_GetPublicKey", public_key),
    QCALL("AssemblyNative_GetHashAlgorithm", hash_algorithm),
    QCALL("AssemblyNative_GetImageRuntimeVersion", runtime_version),
    ICALL("RuntimeAssembly", "GetIsCollectible", is_collectible),
    QCALL("AssemblyNative_GetEntryPoint", entry_point),
    QCALL("AssemblyNative_GetExportedTypes", exported_types),
    QCALL("AssemblyNative_GetForwardedType", forwarded_type),
    QCALL("AssemblyNative_GetTypeCore", get_type),
    QCALL("AssemblyNative_GetTypeCoreIgnoreCase", get_type_ignoring_case),
    QCALL("AssemblyNative_GetReferencedAssemblies", referenced_assemblies),
    QCALL("AssemblyNative_GetManifestResourceNames", resource_names),
    QCALL("AssemblyNative_GetManifestResourceInfo", resource_location),
    QCALL("AssemblyNative_GetResource", find_resource),
    QCALL("AssemblyNative_GetModule", module_named),
    QCALL("AssemblyNative_GetModules", list_modules),
    QCALL("AssemblyNative_InternalTryGetRawMetadata", raw_metadata),
    QCALL("AssemblyNative_GetEntryAssembly", get_entry_assembly),
    QCALL("AssemblyNative_GetExecutingAssembly", executing_assembly),
    QCALL("AssemblyNative_IsApplyUpdateSupported", icall_zero),
    ICALL("RuntimeAssembly", "GetIsDynamic", is_dynamic),
    ICALL("RuntimeAssembly", "GetManifestModule", manifest_module),
    ICALL("RuntimeAssembly", "GetTokenInternal", assembly_token),
    QCALL("RuntimeModule_GetFullyQualifiedName", module_path),
    QCALL("RuntimeModule_GetScopeName", scope_name),
    QCALL("RuntimeModule_GetTypes", all_types),
    QCALL("ModuleHandle_GetToken", module_token),
    QCALL("ModuleHandle_GetModuleType", global_type),
    QCALL("ModuleHandle_GetPEKind", image_kind),
    QCALL("ModuleHandle_GetMDStreamVersion", stream_version),
    QCALL("UnsafeAccessors_ResolveGenericParamToTypeHandle", accessor_argument),
    END_OF_ROWS,
};
