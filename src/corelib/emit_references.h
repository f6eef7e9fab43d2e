// The rows by which a dynamic module refers to other assemblies, and to their types and members.
#pragma once
#include "types/module.h"

// Assembly and AssemblyRef rows have the same columns from the major version on.
void emit_assembly_name(Metadata *md, MdColumn major, Token row, const AssemblyName *name);
// The reference is bound at once, to the very assembly that was meant.
Token emit_assembly_reference(Module *module, Module *target);
Token emit_type_reference(Metadata *md, Token scope, MdName name);
Token emit_member_reference(Metadata *md, Token parent, const char *name, Bytes signature);
// For a field or method that `home` defines.
Token emit_imported_member(Module *module, Module *home, Token parent, Token member);
