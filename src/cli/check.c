// cloister check: what a program needs and Cloister lacks.
#include "cli/commands.h"
#include "corelib/corelib.h"
#include "host/host.h"
#include "types/survey.h"
#include "vm/exception.h"

typedef struct {
    const App *app;
    json_object *missing;
} Check;

static void report(void *context, const Module *user, const char *kind, const char *name, const char *reason)
{
    json_object *row = json_add(((Check *)context)->missing, NULL, json_object_new_object());
    json_add_text(row, "neededBy", module_name(user));
    json_add_text(row, "kind", kind);
    json_add_text(row, "name", name);
    json_add_text(row, "reason", reason);
}

static void note_import(void *context, Module *user, Token import)
{
    const Metadata *md = module_md(user);
    SCOPED_TEXT(name);
    text_format(&name, "%s!%s", md_string(md, COL_MODULE_REF_NAME, md_token(md, COL_IMPL_MAP_SCOPE, import)),
                md_string(md, COL_IMPL_MAP_NAME, import));
    if (!corelib_has_import(user, import))
        report(context, user, "native", name.chars, NULL);
}

static void survey(void *argument)
{
    Error err;
    Check *check = argument;
    Module *program = binder_load_offered(check->app->program.assembly.name, &err);
    program ? survey_references(program, &(Surveyor){ report, note_import, corelib_replaces, check })
            : (void)throw_error(&err);
}

static int answer(App *app, const char *path, json_object **root, Error *err)
{
    Check check = { app, json_object_new_array() };
    if (!app_describe(app, path, err) || !host_start(app, false, err) || !host_enter(NULL, survey, &check, err, NULL))
        return json_object_put(check.missing), EXIT_CANNOT_START;
    json_add(*root = json_object_new_object(), "missing", check.missing);
    return json_count(check.missing) ? EXIT_LACKING : EXIT_SUCCESS;
}

int command_check(int count, const char *const *arguments) { return run_inquiry(count, arguments, answer); }
