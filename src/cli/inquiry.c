// What info and check share: their arguments, and how they print.
#include "cli/commands.h"
#include <stdio.h>

int run_inquiry(int count, const char *const *arguments, Inquiry inquiry)
{
    Error err;
    static App app;
    bool as_json = count && (text_equal(arguments[0], "--json") || text_equal(arguments[count - 1], "--json"));
    arguments += as_json && text_equal(arguments[0], "--json");
    count -= as_json;
    int next = app_parse_options(&app, count, arguments, &err);
    if (next < 0 || next != count - 1)
        return report_misuse("%s", next < 0 ? err.message : "name one program");
    json_object *root = NULL;
    int status = inquiry(&app, arguments[next], &root, &err);
    if (root && as_json)
        puts(json_object_to_json_string_ext(root, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_NOSLASHESCAPE));
    else if (root)
        json_print(root);
    json_object_put(root);
    return status == EXIT_CANNOT_START ? report_failure(&err) : status;
}
