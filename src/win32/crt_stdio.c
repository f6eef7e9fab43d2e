// The C runtime's streams. Each is one of the C library's, with text mode added on top.
#include "base/lock.h"
#include "win32/crt.h"
#include "win32/memory.h"
#include <fcntl.h>
#include <unistd.h>

enum {
    MAX_STREAMS = 2048,
    STANDARD_COUNT = 3,
    CRITICAL_SECTION_SIZE = 40,
    AT_END = 0x10,
    HAS_FAILED = 0x20,
    MAY_WRITE = 0x80
};

static Lock lock;
static FILE *standard[STANDARD_COUNT];

// Programs index the standard streams themselves, and read the flags in place. Any other stream is followed by a
// critical section, which they use too, and then by the C library's stream.
static size_t stream_size(void) { return guest_is_32bit() ? 32 : 48; }
static uint32_t *flags_of(void *stream) { return (uint32_t *)((uint8_t *)stream + 3 * word_size); }

static void *fill_stream(void *stream, FILE *file)
{
    return flags_of(stream)[0] = 0, flags_of(stream)[1] = (uint32_t)fileno(file), stream;
}

static void fill_standard(uint8_t *streams)
{
    memcpy(standard, (FILE *[]){ stdin, stdout, stderr }, sizeof standard);
    for (size_t i = 0; i < STANDARD_COUNT; i++)
        fill_stream(streams + i * stream_size(), standard[i]);
}

CRT_VARIABLE(standard_streams, STANDARD_COUNT * 48, fill_standard(fresh))

void *crt_stream(uint32_t index) { return (uint8_t *)standard_streams() + index * stream_size(); }
static bool is_standard(const void *stream)
{
    return (uintptr_t)stream - (uintptr_t)standard_streams() < STANDARD_COUNT * stream_size();
}

static FILE **file_place(void *stream)
{
    return is_standard(stream) ? &standard[((uintptr_t)stream - (uintptr_t)standard_streams()) / stream_size()]
                               : (FILE **)((uint8_t *)stream + stream_size() + CRITICAL_SECTION_SIZE);
}

FILE *crt_file(void *stream) { return *file_place(stream); }
static bool is_text(FILE *file) { return crt_is_text(fileno_unlocked(file)); }

static void note_state(void *stream)
{
    FILE *file = crt_file(stream);
    *flags_of(stream) = (*flags_of(stream) & ~(uint32_t)(AT_END | HAS_FAILED)) | (feof(file) ? AT_END : 0) |
                        (ferror(file) ? HAS_FAILED : 0);
}

static void *wrap(FILE *file)
{
    void *stream = file ? guest_new(stream_size() + CRITICAL_SECTION_SIZE + sizeof file) : NULL;
    return stream ? fill_stream(stream, *file_place(stream) = file) : NULL;
}

static FILE *adopt(int descriptor, const char *mode)
{
    return descriptor < 0 ? NULL : fdopen(descriptor, (char[]){ *mode, strchr(mode, '+') ? '+' : 0, 0 });
}
static void *open_descriptor(int descriptor, const char *mode) { return wrap(adopt(descriptor, mode)); }

static int open_in_mode(const char *path, const char *mode)
{
    enum { APPENDING = 0x108, REPLACING = 0x300, IS_TEMPORARY = 0x40, IS_EXCLUSIVE = 0x400 };
    if (!*mode || !strchr("rwa", *mode) || strstr(mode, "ccs="))
        return errno = EINVAL, -1;
    return crt_open(path,
                    (strchr(mode, '+') ? O_RDWR
                     : *mode == 'r'    ? O_RDONLY
                                       : O_WRONLY) |
                        (*mode == 'w'   ? REPLACING
                         : *mode == 'a' ? APPENDING
                                        : 0) |
                        (strchr(mode, 'x') ? IS_EXCLUSIVE : 0) | (strchr(mode, 'D') ? IS_TEMPORARY : 0) |
                        (strchr(mode, 'b')   ? CRT_BINARY
                         : strchr(mode, 't') ? CRT_TEXT
                                             : 0),
                    MAY_WRITE);
}

static void *open_path(const char *path, const char *mode) { return open_descriptor(open_in_mode(path, mode), mode); }
static int32_t open_path_safely(void *out, const char *path, const char *mode)
{
    return pointer_set(out, 0, open_path(path, mode)), word_get(out, 0) ? 0 : crt_errno_from(errno);
}

static void *open_temporary(void)
{
    FILE *file = tmpfile();
    return file && crt_set_mode(fileno(file), CRT_BINARY) >= 0 ? wrap(file) : NULL;
}

// It keeps its descriptor's number, and so the C library's standard streams stay usable.
static void *reopen(const char *path, const char *mode, void *stream)
{
    SCOPED_LOCK(&lock);
    int number = fileno(crt_file(stream)), descriptor = (fflush(crt_file(stream)), open_in_mode(path, mode));
    if (descriptor < 0)
        return NULL;
    crt_set_mode(number, crt_is_text(descriptor) ? CRT_TEXT : CRT_BINARY);
    if (!is_standard(stream))
        fclose(crt_file(stream));
    dup2(descriptor, number);
    close(descriptor);
    return fill_stream(stream, *file_place(stream) = adopt(number, mode));
}

static int32_t close_stream(void *stream)
{
    if (!stream || is_standard(stream))
        return stream ? fflush(crt_file(stream)) : (errno = EINVAL, EOF);
    int result = fclose(crt_file(stream));
    return guest_free(stream), result;
}

bool crt_write(void *stream, const void *data, size_t size)
{
    SCOPED_TEXT(text);
    FILE *file = crt_file(stream);
    if (is_text(file) && memchr(data, '\n', size))
        crt_add_returns(&text, data, size), data = text.chars, size = text.length;
    return fwrite(data, 1, size, file) == size || (note_state(stream), false);
}

static size_t write_items(const void *data, size_t size, size_t count, void *stream)
{
    return size && crt_write(stream, data, size * count) ? count : 0;
}
static int32_t put_text(const char *text, void *stream) { return crt_write(stream, text, strlen(text)) ? 0 : EOF; }
static int32_t put_line(const char *text)
{
    return put_text(arena_join(call_arena(), text, "", "\n"), crt_stream(STDOUT_FILENO));
}

static int32_t put_byte(int32_t byte, void *stream)
{
    FILE *file = crt_file(stream);
    return (byte == '\n' ? crt_write(stream, "\n", 1) : putc(byte, file) != EOF) ? (uint8_t)byte
                                                                                 : (note_state(stream), EOF);
}

static int32_t put_standard_byte(int32_t byte) { return put_byte(byte, crt_stream(STDOUT_FILENO)); }

static int32_t get_byte(void *stream)
{
    FILE *file = crt_file(stream);
    int byte = getc(file), next;
    if (byte == '\r' && is_text(file))
        byte = (next = getc(file)) == '\n' ? next : (ungetc(next, file), byte);
    return byte == EOF ? (note_state(stream), EOF) : byte;
}

static int32_t get_standard_byte(void) { return get_byte(crt_stream(STDIN_FILENO)); }

static size_t read_items(uint8_t *buffer, size_t size, size_t count, void *stream)
{
    size_t done = is_text(crt_file(stream)) ? 0 : fread(buffer, 1, size * count, crt_file(stream));
    for (int byte; is_text(crt_file(stream)) && done < size * count && (byte = get_byte(stream)) != EOF;)
        buffer[done++] = (uint8_t)byte;
    return note_state(stream), size ? done / size : 0;
}

static char *get_line(char *buffer, int32_t capacity, void *stream)
{
    int32_t length = 0;
    for (int byte = 0; length + 1 < capacity && byte != '\n' && (byte = get_byte(stream)) != EOF;)
        buffer[length++] = (char)byte;
    return length || capacity == 1 ? (buffer[length] = 0, buffer) : NULL;
}

static int32_t unget(int32_t byte, void *stream)
{
    return byte = ungetc(byte, crt_file(stream)), note_state(stream), byte;
}
static int32_t flush(void *stream) { return fflush(stream ? crt_file(stream) : NULL); }
static int32_t flush_all(void) { return fflush(NULL); }
static int32_t is_at_end(void *stream) { return feof(crt_file(stream)) ? AT_END : 0; }
static int32_t has_failed(void *stream) { return ferror(crt_file(stream)) ? HAS_FAILED : 0; }
static void clear_state(void *stream) { clearerr(crt_file(stream)), note_state(stream); }
static int32_t descriptor_of(void *stream) { return fileno(crt_file(stream)); }
static int32_t seek(void *stream, int64_t distance, int origin)
{
    return origin = fseeko(crt_file(stream), distance, origin), note_state(stream), origin;
}
static int32_t seek_32(void *stream, int32_t distance, int origin) { return seek(stream, distance, origin); }
static int64_t tell(void *stream) { return ftello(crt_file(stream)); }
static int32_t get_position(void *stream, void *out)
{
    return write_u64(out, (uint64_t)tell(stream)), (int64_t)read_u64(out) < 0 ? -1 : 0;
}
static int32_t set_position(void *stream, const void *position)
{
    return seek(stream, (int64_t)read_u64(position), SEEK_SET);
}
static void go_to_start(void *stream) { rewind(crt_file(stream)), note_state(stream); }
static void lock_stream(void *stream) { flockfile(crt_file(stream)); }
static void unlock_stream(void *stream) { funlockfile(crt_file(stream)); }
static int32_t most_streams(void) { return MAX_STREAMS; }
static int32_t set_most_streams(int32_t count) { return count <= MAX_STREAMS ? count : -1; }

static int32_t set_buffering(void *stream, UNUSED void *buffer, int32_t mode)
{
    enum { UNBUFFERED = 4 };
    return setvbuf(crt_file(stream), NULL, mode == UNBUFFERED ? _IONBF : mode ? _IOLBF : _IOFBF, BUFSIZ);
}

static void set_buffer(void *stream, void *buffer)
{
    setvbuf(crt_file(stream), NULL, buffer ? _IOFBF : _IONBF, BUFSIZ);
}

const Api crt_stdio_apis[] = {
    API("_iob", "=", standard_streams),
    API("__iob_func", "p", standard_streams),
    API("__p__iob", "p", standard_streams),
    API("__acrt_iob_func", "pi", crt_stream),
    API("fopen", "pns", open_path),
    WIDE("_wfopen", "pns", open_path),
    API("_fsopen", "pnsi", open_path),
    WIDE("_wfsopen", "pnsi", open_path),
    API("fopen_s", "ipns", open_path_safely),
    WIDE("_wfopen_s", "ipns", open_path_safely),
    API("_fdopen", "pis", open_descriptor),
    API("freopen", "pnsp", reopen),
    API("tmpfile", "p", open_temporary),
    API("fclose", "ip", close_stream),
    API("fwrite", "ppppp", write_items),
    API("fputs", "ipp", put_text),
    WIDE("fputws", "isp", put_text),
    API("puts", "ip", put_line),
    WIDE("_putws", "is", put_line),
    API("fputc", "iip", put_byte),
    API("putc", "iip", put_byte),
    API("putchar", "ii", put_standard_byte),
    API("fgetc", "ip", get_byte),
    API("getc", "ip", get_byte),
    API("getchar", "i", get_standard_byte),
    API("fread", "ppppp", read_items),
    API("fgets", "ppip", get_line),
    API("ungetc", "iip", unget),
    API("fflush", "ip", flush),
    API("_flushall", "i", flush_all),
    API("feof", "ip", is_at_end),
    API("ferror", "ip", has_failed),
    API("clearerr", "vp", clear_state),
    API("_fileno", "ip", descriptor_of),
    API("fseek", "ipii", seek_32),
    API("_fseeki64", "ipqi", seek),
    API("ftell", "ip", tell),
    API("_ftelli64", "qp", tell),
    API("fgetpos", "ipp", get_position),
    API("fsetpos", "ipp", set_position),
    API("rewind", "vp", go_to_start),
    API("_lock_file", "vp", lock_stream),
    API("_unlock_file", "vp", unlock_stream),
    API("_getmaxstdio", "i", most_streams),
    API("_setmaxstdio", "ii", set_most_streams),
    API("setvbuf", "ippip", set_buffering),
    API("setbuf", "vpp", set_buffer),
    END_OF_APIS,
};
