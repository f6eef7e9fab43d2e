// The inspector's commands.
#pragma once
#include "base/json.h"
#include "vm/code.h"
#include "vm/visit.h"

typedef struct {
    Arena arena;
    Names words; // after the command's name
    json_object *reply;
    bool has_failed;
    // What `prepare` has found.
    VECTOR(Method *) methods;
    VECTOR(Type *) types;
} Request;

typedef struct {
    const char *name, *arguments, *summary;
    uint32_t least, most; // words
    // In the program itself, under the loader lock: for what has to exist there. It follows no address from the user.
    void (*prepare)(Request *request);
    // In a snapshot.
    void (*describe)(Request *request);
    bool controls;
} Command;

// These two give NULL, having made the reply an error.
const Command *request_parse(Request *request, const char *line);
PRINTF(2) void *request_fail(Request *request, const char *format, ...);
// Takes the option off the words, if it is there. The second gives the word after it too.
bool request_flag(Request *request, const char *flag);
const char *request_option(Request *request, const char *option);
// Hexadecimal numbers, 0n for decimal ones, + - * / ( ) and poi(address).
[[nodiscard]] bool request_evaluate(Request *request, const char *expression, uintptr_t *out);

void json_add_address(json_object *parent, const char *name, const void *address);
void json_add_type(json_object *parent, const char *name, const Type *type);
static inline json_object *json_add_row(json_object *list) { return json_add(list, NULL, json_object_new_object()); }
static inline json_object *json_add_list(json_object *parent, const char *name)
{
    return json_add(parent, name, json_object_new_array());
}

// names.c
void prepare_name2ee(Request *request);
void prepare_token2ee(Request *request);
// If the first word is a name and not an address.
void prepare_named(Request *request);
void prepare_bpmd(Request *request);

// code.c
bool is_method(const void *address);
bool is_type(const void *address);
// What the first word stands for. These fail the request if it is not one.
Method *request_method(Request *request);
// The method whose precode has the address in it, or NULL.
Method *precode_owner(const void *address);
// "Source" with the file and line, if they are known.
void json_add_source(json_object *parent, const Method *method, uint32_t il_offset);
void describe_found(Request *request);
void describe_dumpmd(Request *request);
void describe_dumpmt(Request *request);
void describe_ip2md(Request *request);
void describe_lm(Request *request);

// disassemble.c
void describe_u(Request *request);
void describe_dumpil(Request *request);

// threads.c
void describe_threads(Request *request);
void describe_clrstack(Request *request);
void describe_pe(Request *request);
void describe_dumpdomain(Request *request);
void prepare_stats(Request *request);

// heap.c
// NULL unless an object starts there.
Object *object_at(const void *address);
Object *request_object(Request *request);
void describe_eeheap(Request *request);
void describe_dumpheap(Request *request);
void describe_dumpobj(Request *request);

// roots.c
void describe_gcroot(Request *request);
