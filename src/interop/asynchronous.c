// BeginInvoke and EndInvoke, which hand the addresses of their arguments to Cloister.dll.
#include "interop/delegate.h"
#include "interop/stub.h"
#include "types/extension.h"

void delegate_generate_asynchronous(Method *method, const Signature *signature)
{
    IlBuilder il = { .near = method };
    bool begins = text_equal(method_name(method), "BeginInvoke"), has_result = signature->result->kind != ELEMENT_VOID;
    uint32_t result = il_local(&il, has_result ? signature->result : known_type(KNOWN_INTPTR), false),
             addresses = emit_argument_addresses(&il, signature->params, signature->count);
    il_emit_arguments(&il, 0, 1);
    il_emit_int(&il, IL_LDLOC, addresses);
    il_emit_int(&il, IL_LDLOCA, result);
    il_emit_method(&il, IL_CALL, own_library_method("AsynchronousCalls", begins ? "Begin" : "End"));
    if (has_result)
        il_emit_int(&il, IL_LDLOC, result);
    il_emit(&il, IL_RET);
    PUBLISH(method->body, il_finish(&il));
}
