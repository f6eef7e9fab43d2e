// What is written into an apphost. Each field starts out holding a placeholder, by which the writer finds it.
#pragma once

enum { APPHOST_FIELD_SIZE = 1025 };

// The path of the DLL, from the apphost's folder. The placeholder is the SHA-256 of "foobar", as in Microsoft's.
#define APP_PLACEHOLDER_HIGH "c3ab8ff13720e8ad9047dd39466b3c89"
#define APP_PLACEHOLDER_LOW "74e592c2fa383d4a3960714caef0c4f2"
// The folder of the runtime that wrote it.
#define RUNTIME_PLACEHOLDER "<the folder of Cloister>"
