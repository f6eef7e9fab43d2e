// The smallest program: no C runtime, and two imports.
#include <windows.h>

void start(void) { ExitProcess(MessageBoxA(NULL, "Go on?", "Mini", MB_YESNO | MB_DEFBUTTON2)); }
