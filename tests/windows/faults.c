// Ways to end that Wine cannot be asked about. The argument picks one.
#include <stdio.h>
#include <windows.h>

static BOOL WINAPI on_control(DWORD event) { ExitProcess(40 + event); }

int main(int count, char **arguments)
{
    char choice = count > 1 ? *arguments[1] : 0;
    if (choice == 'h')
        SetConsoleCtrlHandler(on_control, TRUE);
    puts("started");
    fflush(stdout);
    if (choice == 'w')
        CreateWindowExA(0, "", "", 0, 0, 0, 0, 0, NULL, NULL, NULL, NULL);
    if (choice == 'c')
        *(volatile char *)arguments[count] = 0;
    if (choice == 'h')
        Sleep(INFINITE);
    return 0;
}
