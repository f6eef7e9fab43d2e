// Error codes, and their messages.
#include "win32/crt.h"
#include "win32/memory.h"
#include <ctype.h>
#include <errno.h>

static const struct {
    uint16_t code, linux_code;
    const char *message;
} errors[] = {
    { WIN_SUCCESS, 0, "The operation completed successfully" },
    { WIN_INVALID_FUNCTION, ESPIPE, "Incorrect function" },
    { WIN_FILE_NOT_FOUND, ENOENT, "The system cannot find the file specified" },
    { WIN_PATH_NOT_FOUND, ENOTDIR, "The system cannot find the path specified" },
    { WIN_TOO_MANY_FILES, EMFILE, "The system cannot open the file" },
    { WIN_ACCESS_DENIED, EACCES, "Access is denied" },
    { WIN_ACCESS_DENIED, EPERM, NULL },
    { WIN_ACCESS_DENIED, EISDIR, NULL },
    { WIN_INVALID_HANDLE, EBADF, "The handle is invalid" },
    { WIN_NO_MEMORY, ENOMEM, "Not enough memory resources are available to process this command" },
    { WIN_NOT_SAME_DEVICE, EXDEV, "The system cannot move the file to a different disk drive" },
    { WIN_NO_MORE_FILES, 0, "There are no more files" },
    { WIN_WRITE_PROTECTED, EROFS, "The media is write protected" },
    { WIN_GENERAL_FAILURE, EIO, "A device attached to the system is not functioning" },
    { WIN_SHARING_VIOLATION, ETXTBSY,
      "The process cannot access the file because it is being used by another process" },
    { WIN_LOCK_VIOLATION, 0,
      "The process cannot access the file because another process has locked a portion of the file" },
    { WIN_END_OF_FILE, 0, "Reached the end of the file" },
    { WIN_NOT_SUPPORTED, ENOTSUP, "The request is not supported" },
    { WIN_FILE_EXISTS, 0, "The file exists" },
    { WIN_INVALID_PARAMETER, EINVAL, "The parameter is incorrect" },
    { WIN_BROKEN_PIPE, 0, "The pipe has been ended" },
    { WIN_DISK_FULL, ENOSPC, "There is not enough space on the disk" },
    { WIN_INSUFFICIENT_BUFFER, 0, "The data area passed to a system call is too small" },
    { WIN_INVALID_NAME, 0, "The filename, directory name, or volume label syntax is incorrect" },
    { WIN_MODULE_NOT_FOUND, 0, "The specified module could not be found" },
    { WIN_PROCEDURE_NOT_FOUND, 0, "The specified procedure could not be found" },
    { WIN_DIRECTORY_NOT_EMPTY, ENOTEMPTY, "The directory is not empty" },
    { WIN_ALREADY_EXISTS, EEXIST, "Cannot create a file when that file already exists" },
    { WIN_BAD_FORMAT, 0, "%1 is not a valid Win32 application" },
    { WIN_VARIABLE_NOT_FOUND, 0, "The system could not find the environment option that was entered" },
    { WIN_NAME_TOO_LONG, ENAMETOOLONG, "The filename or extension is too long" },
    { WIN_NO_DATA, EPIPE, "The pipe is being closed" },
    { WIN_INVALID_ADDRESS, EFAULT, "Attempt to access invalid address" },
    { WIN_DLL_INIT_FAILED, 0, "A dynamic link library (DLL) initialization routine failed" },
};

int win_fail_errno(void)
{
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (errno && errors[i].linux_code == errno)
            return win_fail(errors[i].code);
    return win_fail(WIN_GENERAL_FAILURE);
}

static const char *message_for(uint32_t code)
{
    enum { AS_HRESULT = 0x8007 };
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (errors[i].code == (code >> 16 == AS_HRESULT ? (uint16_t)code : code))
            return arena_join(call_arena(), errors[i].message, "", ".\r\n");
    return NULL;
}

// "%1" or "%1!format!" is an argument, "%n" a new line and "%0" the end. Any other character after a % is itself.
static void insert(Text *out, const char *message, const void *arguments)
{
    for (const char *at = message; *at && !text_starts_with(at, "%0"); at++) {
        if (*at != '%' || !at[1] || !isdigit((unsigned char)*++at)) {
            at > message &&at[-1] == '%' && *at == 'n' ? text_add(out, "\r\n") : text_add_bytes(out, at, 1);
            continue;
        }
        char *end;
        uint64_t value = arguments ? word_get(arguments, strtoul(at, &end, 10) - 1) : (strtoul(at, &end, 10), 0);
        const char *close = *end == '!' ? strchr(end + 1, '!') : NULL;
        crt_format(out, close ? arena_format(call_arena(), "%%%.*s", (int)(close - end - 1), end + 1) : "%s", &value,
                   FORMAT_LEGACY);
        at = close ?: end - 1;
    }
}

static uint32_t format_message(uint32_t flags, const void *source, uint32_t code, UNUSED uint32_t language,
                               void *buffer, uint32_t capacity, const void *arguments)
{
    enum { ALLOCATES = 0x100, IGNORES_INSERTS = 0x200, FROM_STRING = 0x400, FROM_SYSTEM = 0x1000, HAS_ARRAY = 0x2000 };
    const char *message = flags & FROM_STRING   ? call_decode(source, -1)
                          : flags & FROM_SYSTEM ? message_for(code)
                                                : NULL;
    if (!message)
        return (uint32_t)win_fail(WIN_MESSAGE_NOT_FOUND);
    SCOPED_TEXT(text);
    flags &IGNORES_INSERTS
        ? text_add(&text, message)
        : insert(&text, message, !arguments || (flags & HAS_ARRAY) ? arguments : pointer_get(arguments, 0));
    uint32_t needed = call_give_text(NULL, 0, text_string(&text));
    if (flags & ALLOCATES)
        pointer_set(buffer, 0, guest_new((capacity = (uint32_t)max_size(needed, capacity)) * call_unit_size()));
    return needed <= capacity
               ? call_give_text(flags & ALLOCATES ? pointer_get(buffer, 0) : buffer, capacity, text_string(&text))
               : (uint32_t)win_fail(WIN_INSUFFICIENT_BUFFER);
}

const Api message_apis[] = {
    API("FormatMessage*", "iipiipip", format_message),
    END_OF_APIS,
};
