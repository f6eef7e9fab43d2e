#include "base/upcalls.h"

Upcalls upcalls;
