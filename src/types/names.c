// Type and method names, in the syntax of reflection.
#include "types/member.h"
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

MdName type_name(const Type *type)
{
    if (type_is_variable(type))
        return (MdName){ "", md_string(type_md(type), COL_GENERIC_PARAM_NAME, type->token) };
    return md_type_name(type_md(type), type->token);
}

static void add_escaped(Text *text, const char *name)
{
    while (*name) {
        size_t plain = strcspn(name, ",[]&*+\\");
        text_add_bytes(text, name, plain);
        name += plain;
        if (*name)
            text_format(text, "\\%c", *name++);
    }
}

static void format_definition(Text *text, const Metadata *md, Token token, unsigned flags)
{
    MdName name = md_type_name(md, token);
    if (flags & NAME_NAMESPACE) {
        Token enclosing = md_enclosing_type(md, token);
        if (enclosing && !(flags & NAME_WITHOUT_ENCLOSING) && os_stack_has_room()) {
            format_definition(text, md, enclosing, flags);
            text_add(text, "+");
        }
        add_escaped(text, name.space);
        text_add(text, *name.space ? "." : "");
    }
    add_escaped(text, name.name);
}

void type_format_arguments(Text *text, TypeList arguments, unsigned flags)
{
    bool is_qualified = flags & NAME_FULL_INSTANTIATION;
    for (uint32_t i = 0; i < arguments.count; i++) {
        text_add(text, i ? "," : "[");
        bool brackets = is_qualified && !type_is_variable(arguments.items[i]);
        text_add(text, brackets ? "[" : "");
        type_format(text, arguments.items[i],
                    brackets ? flags | NAME_NAMESPACE | NAME_ASSEMBLY : flags & ~(unsigned)NAME_ASSEMBLY);
        text_add(text, brackets ? "]" : "");
    }
    text_add(text, arguments.count ? "]" : "");
}

static void format_suffix(Text *text, const Type *type)
{
    if (!type_is_array(type))
        return text_add(text, type_is_byref(type) ? "&" : "*");
    text_add(text, type->kind == ELEMENT_ARRAY && type->rank == 1 ? "[*" : "[");
    for (uint32_t i = 1; i < type->rank; i++)
        text_add(text, ",");
    text_add(text, "]");
}

static void format_function_pointer(Text *text, const Signature *signature, unsigned flags)
{
    type_format(text, signature->result, flags);
    text_add(text, "(");
    for (uint32_t i = 0; i < signature->count; i++) {
        text_add(text, i ? ", " : "");
        type_format(text, signature->params[i], flags);
    }
    text_add(text, ")");
}

void type_format(Text *text, const Type *type, unsigned flags)
{
    unsigned inner = flags & ~(unsigned)NAME_ASSEMBLY;
    if (type->element) {
        type_format(text, type->element, inner);
        format_suffix(text, type);
    } else if (type_is_variable(type)) {
        add_escaped(text, type_name(type).name);
    } else if (type->signature) {
        if (flags & NAME_NAMESPACE)
            format_function_pointer(text, type->signature, inner);
    } else {
        format_definition(text, type_md(type), type->token, flags);
        if ((flags & (NAME_NAMESPACE | NAME_ASSEMBLY)) &&
            !(type_is_generic_definition(type) && (flags & NAME_FULL_INSTANTIATION)))
            type_format_arguments(text, type->arguments, flags & ~(unsigned)NAME_WITHOUT_ENCLOSING);
    }
    if (flags & NAME_ASSEMBLY) {
        text_add(text, ", ");
        module_format_name(text, type->module);
    }
}

static pthread_key_t ring_key;
static void create_ring_key(void) { pthread_key_create(&ring_key, free); }

// Not thread-local itself, because a library that is loaded late has little room for that.
static const char *keep_briefly(const Text *text)
{
    enum { RING_SIZE = 4, NAME_SIZE = 256 };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Thread_local unsigned next;
    pthread_once(&once, create_ring_key);
    char *ring = pthread_getspecific(ring_key);
    if (!ring)
        pthread_setspecific(ring_key, ring = memory_new(RING_SIZE * NAME_SIZE));
    char *kept = ring + next++ % RING_SIZE * NAME_SIZE;
    snprintf(kept, NAME_SIZE, "%s", text_string(text));
    return kept;
}

const char *type_display_name(const Type *type)
{
    SCOPED_TEXT(text);
    type_format(&text, type, NAME_NAMESPACE);
    return keep_briefly(&text);
}

const char *method_display_name(const Method *method)
{
    SCOPED_TEXT(text);
    type_format(&text, method->owner, NAME_NAMESPACE);
    text_format(&text, ".%s", method_name(method));
    type_format_arguments(&text, method->arguments, NAME_NAMESPACE);
    return keep_briefly(&text);
}

bool type_load_failure(Error *err, const Type *type, const char *cause, ...)
{
    char because[sizeof err->message];
    va_list args;
    va_start(args, cause);
    vsnprintf(because, sizeof because, cause, args);
    va_end(args);
    SCOPED_TEXT(assembly);
    module_format_name(&assembly, type->module);
    const char *name = type_display_name(type);
    error_set(err, ERROR_TYPE_LOAD, "Could not load type '%s' from assembly '%s' because %s.", name, assembly.chars,
              because);
    error_set_subject(err, name);
    return false;
}
