// What the class library asks of its runtime, as the host sees it.
#pragma once
#include "types/binder.h"
#include "types/member.h"

// Indexes the externs.
void corelib_init(void);
// Where native libraries are looked for, separated by colons.
void corelib_set_native_directories(const char *directories);
void corelib_set_entry_assembly(Module *module);

// Upcalls.
bool corelib_generate_body(Method *method, Error *err);
bool corelib_resolve_assembly(int step, LoadContext *context, const AssemblyName *name, Module *requester, Module **out,
                              Error *err);
void corelib_assembly_loaded(Module *module);
Type *corelib_parse_type_name(Module *requester, Bytes name, Error *err);

// Calls `report` with each row that matches no method of the installed library, and returns how many there are.
size_t corelib_check_rows(void (*report)(const char *type, const char *name));

// Whether a [DllImport] can be bound. Its library is loaded to find out.
bool corelib_has_import(Module *module, Token import);

bool corelib_replaces(const Method *method);

// The externs that have no row.
void corelib_list_unbound(void (*report)(const char *type, const char *name));
