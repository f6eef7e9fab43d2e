// OLE Automation's dates and sums of money. A value that is out of range leaves an exception pending.
#pragma once
#include "base/os.h"

// Between a DateTime and a DATE, which counts days.
void ole_store_date(const void *date_time, void *date);
void ole_load_date(void *date_time, const void *date);
// Between a decimal and a CY, which counts ten-thousandths.
void ole_store_currency(const void *decimal, void *currency);
void ole_load_currency(void *decimal, const void *currency);
