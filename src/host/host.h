// Starts the runtime, runs a program on it and stops it. Callers are outside managed code, and errors hold no object.
#pragma once
#include "host/app.h"

// Fails if the runtime is running. With `can_stop`, it is a guest that may be stopped and started again.
[[nodiscard]] bool host_start(const App *app, bool can_stop, Error *err);
// Runs the program's Main, waits for its foreground threads and takes the way out. The result is then in exit_code.
[[nodiscard]] bool host_run(const App *app, int argument_count, const char *const *arguments, Error *err);
[[nodiscard]] bool host_stop(Error *err);
bool host_is_running(void);
// The first two steps of a start, which are all that building an image needs. An image is loaded between them, if at
// all.
void host_offer_assemblies(const App *app);
[[nodiscard]] bool host_boot(bool has_image, Error *err);

// Runs `body` as a running thread of the domain, or of the default one for NULL. If it leaves an exception pending,
// that is described in `err`, and in full in `details` unless that is NULL.
[[nodiscard]] bool host_enter(Domain *domain, void (*body)(void *argument), void *argument, Error *err, Text *details);
// One line: the message of an error, after the type if it was an exception.
void host_describe_error(Text *text, const Error *err);

// signals.c: the signal handlers of a program in which the runtime is a guest.
void signals_borrow(void);
void signals_return(void);
// hostpolicy.c: what AssemblyDependencyResolver imports.
void hostpolicy_register(void);
