// What dominating branches and checks say about integers and references.
#pragma once
#include "jit/ir.h"

// Records that `a cond b` holds from here on in `block`, and in the blocks that it dominates.
void facts_add(Compile *c, Block *block, Condition cond, Node *a, Node *b);
Outcome facts_decide(const Block *block, Condition cond, Node *a, Node *b);
Range facts_range(const Block *block, const Node *node);
// Flags a phi that counts up from a non-negative value and cannot wrap.
void facts_note_induction(Node *phi);
