// Turns LLVM's ELF object into a Reply.
#pragma once
#include "base/os.h"
#include "jit/llvm/mailbox.h"

// Returns what is wrong with it, or NULL.
const char *link_object(Bytes object, Mailbox *box);
