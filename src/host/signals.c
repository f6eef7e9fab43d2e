// Gives an embedding program its signal handlers back when the runtime stops.
#include "host/host.h"
#include "vm/fault.h"
#include <dlfcn.h>
#include <signal.h>

// The class library installs its handlers once in a process, so they are kept for the next start.
static struct sigaction hosts[NSIG], librarys[NSIG];

static bool is_librarys(const struct sigaction *action)
{
    Dl_info info;
    return dladdr((void *)action->sa_handler, &info) && text_equal(basename(info.dli_fname), "libSystem.Native.so");
}

void signals_borrow(void)
{
    for (int number = 1; number < NSIG; number++)
        sigaction(number, librarys[number].sa_handler ? &librarys[number] : NULL, &hosts[number]);
}

void signals_return(void)
{
    for (int number = 1; number < NSIG; number++) {
        if (sigaction(number, NULL, &librarys[number]) == 0 && is_librarys(&librarys[number]))
            sigaction(number, &hosts[number], NULL);
        else
            librarys[number] = (struct sigaction){ 0 };
    }
    fault_restore();
}
