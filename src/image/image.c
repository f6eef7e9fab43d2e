#include "image/image.h"
#include "base/binary.h"
#include "base/file.h"
#include "base/trace.h"
#include "types/trusted.h"
#include "vm/code.h"
#include "vm/thread.h"
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

// A file is a Header and these, each padded to whole pages. The catalogue is the roots, the Assemblies and their texts.
typedef enum { PART_CATALOGUE, PART_SAVED, PART_CODE, PART_CODE_MAP, PART_COUNT } Part;

typedef struct {
    char magic[8];
    uint64_t checksum; // of all that follows it
    uint64_t variant;
    Address32 base;
    uint32_t transient_size, roots_size, assembly_count, missing_methods;
    uint32_t program, runtime, unused; // texts are offsets in the catalogue
    uint64_t runtime_stamp;
    uint64_t sizes[PART_COUNT];
} Header;

typedef struct {
    uint64_t stamp;
    Address32 module;
    uint32_t name, path, unused;
} Assembly;

typedef struct {
    int file;
    Header header;
    const uint8_t *catalogue;
} Image;

static const char magic[8] = "Cloister";
static const char *program_path = "";
static uint32_t missing_methods;

uint32_t image_missing_methods(void) { return missing_methods; }
void image_set_program(const char *path) { program_path = path; }

// AES and AVX2 are the features of the processor that an image's code may or may not use.
uint64_t image_variant(bool is_for_framework_program)
{
    uint64_t parts[] = { binary_identity(), (uint64_t)thread_context_offset(), is_for_framework_program, os_has_aes(),
                         os_uses_avx2() };
    return XXH3_64bits(parts, sizeof parts);
}

static size_t offset_of(const Header *header, Part part)
{
    size_t offset = PAGE_BYTES;
    for (Part before = 0; before < part; before++)
        offset += align_up(header->sizes[before], PAGE_BYTES);
    return offset;
}

static const Assembly *assemblies_of(const Image *image)
{
    return (const Assembly *)(image->catalogue + image->header.roots_size);
}
static const char *text_of(const Image *image, uint32_t offset) { return (const char *)image->catalogue + offset; }

// Reading all of an image would take longer than the start that it saves. So a link beside it records the stamp that it
// had when it was last found whole.
static void vouch_for(const char *path, uint64_t stamp)
{
    SCOPED_TEXT(link);
    SCOPED_TEXT(target);
    text_format(&link, "%s.checked", path);
    text_format(&target, "%016lx", stamp);
    unlink(link.chars);
    if (symlink(target.chars, link.chars) != 0)
        TRACE("image", "cannot write %s", link.chars);
}

static bool is_vouched_for(const char *path, uint64_t stamp)
{
    SCOPED_TEXT(link);
    char target[32] = { 0 };
    text_format(&link, "%s.checked", path);
    return readlink(link.chars, target, sizeof target - 1) > 0 && strtoull(target, NULL, 16) == stamp;
}

static bool has_right_checksum(const Image *image, size_t size)
{
    enum { START = offsetof(Header, variant) };
    const uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, image->file, 0);
    if (bytes == MAP_FAILED)
        return false;
    bool is_right = XXH3_64bits(bytes + START, size - START) == image->header.checksum;
    munmap((void *)bytes, size);
    return is_right;
}

// These give the reason why not, or NULL.
static const char *check_file(Image *image, const char *path)
{
    struct stat status;
    Header *header = &image->header;
    if (image->file < 0 || fstat(image->file, &status) != 0)
        return "there is none";
    if ((status.st_uid != geteuid() && status.st_uid != 0) || (status.st_mode & (S_IWGRP | S_IWOTH)))
        return "another user can write it";
    if (pread(image->file, header, sizeof *header, 0) != sizeof *header ||
        memcmp(header->magic, magic, sizeof magic) != 0 || offset_of(header, PART_COUNT) != (size_t)status.st_size)
        return "it is truncated or damaged";
    uint64_t stamp = os_stamp_of(&status);
    if (!is_vouched_for(path, stamp)) {
        if (!has_right_checksum(image, (size_t)status.st_size))
            return "it is damaged";
        if (os_file_has_settled(&status))
            vouch_for(path, stamp);
    }
    uint8_t *catalogue = memory_new(header->sizes[PART_CATALOGUE]);
    image->catalogue = catalogue;
    return pread(image->file, catalogue, header->sizes[PART_CATALOGUE], PAGE_BYTES) < 0 ? "it cannot be read" : NULL;
}

static Image open_image(const char *path) { return (Image){ .file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) }; }

static void close_image(const Image *image)
{
    if (image->file >= 0)
        close(image->file);
    free((void *)image->catalogue);
}

// Each file is mapped now, so that what was checked is what is read, and is parsed only if it is needed.
static const char *map_assemblies(const Image *image, Bytes *contents)
{
    for (uint32_t i = 0; i < image->header.assembly_count; i++) {
        const Assembly *assembly = &assemblies_of(image)[i];
        const TrustedFile *file = trusted_file(text_of(image, assembly->name));
        uint64_t stamp = 0;
        Error ignored;
        if (!file || !assembly_file_read(&file->offer, &contents[i], &stamp, &ignored) || stamp != assembly->stamp) {
            TRACE("image", "%s is not the file that it was", text_of(image, assembly->name));
            return "it is stale";
        }
    }
    return NULL;
}

static void unmap_assemblies(const Image *image, const Bytes *contents)
{
    for (uint32_t i = 0; i < image->header.assembly_count && contents[i].data; i++)
        if (!trusted_file(text_of(image, assemblies_of(image)[i].name))->offer.bundled)
            os_release((void *)contents[i].data, contents[i].size);
}

static const char *map_space(const Image *image)
{
    const Header *header = &image->header;
    if (!space_init_at(header->base))
        return "its address is taken";
    if (!space_restore(REGION_SAVED, header->sizes[PART_SAVED], image->file, offset_of(header, PART_SAVED)) ||
        !space_restore(REGION_CODE, header->sizes[PART_CODE], image->file, offset_of(header, PART_CODE)) ||
        !space_restore(REGION_TRANSIENT, header->transient_size, -1, 0) ||
        !code_restore_map(header->sizes[PART_CODE_MAP], image->file, offset_of(header, PART_CODE_MAP))) {
        space_release();
        return "it cannot be mapped";
    }
    return NULL;
}

static const char *load(const Image *image)
{
    const Header *header = &image->header;
    Bytes *contents = memory_new(header->assembly_count * sizeof *contents);
    const char *problem = map_assemblies(image, contents) ?: map_space(image);
    if (problem)
        unmap_assemblies(image, contents);
    else
        loader_restore((Bytes){ image->catalogue, header->roots_size });
    for (uint32_t i = 0; !problem && i < header->assembly_count; i++) {
        const Assembly *assembly = &assemblies_of(image)[i];
        trusted_restore(trusted_file(text_of(image, assembly->name)), address32_pointer(assembly->module), contents[i],
                        assembly->stamp);
    }
    free(contents);
    return problem;
}

bool image_load(const char *path, uint64_t variant)
{
    Image image = open_image(path);
    const char *problem = check_file(&image, path)
                              ?: image.header.variant != variant ? "it is for another build"
                                                                 : load(&image);
    TRACE("image", "%s %s%s%s", problem ? "not using" : "using", path, problem ? ": " : "", problem ?: "");
    if (!problem)
        missing_methods = image.header.missing_methods;
    close_image(&image);
    return !problem;
}

bool image_summarize(const char *path, ImageSummary *out)
{
    Image image = open_image(path);
    bool exists = image.file >= 0;
    *out = (ImageSummary){ .is_current = !check_file(&image, path),
                           .size = exists ? (uint64_t)lseek(image.file, 0, SEEK_END) : 0 };
    if (out->is_current) {
        out->is_current = os_file_stamp(text_of(&image, image.header.runtime)) == image.header.runtime_stamp;
        out->assembly_count = image.header.assembly_count;
        snprintf(out->program, sizeof out->program, "%s", text_of(&image, image.header.program));
    }
    for (uint32_t i = 0; i < out->assembly_count; i++)
        out->is_current &=
            os_file_stamp(text_of(&image, assemblies_of(&image)[i].path)) == assemblies_of(&image)[i].stamp;
    close_image(&image);
    return exists;
}

static uint32_t add_text(Text *texts, size_t start, const char *text)
{
    text_add_bytes(texts, text, strlen(text) + 1);
    return (uint32_t)(start + texts->length - strlen(text) - 1);
}

static bool write_catalogue(Text *catalogue, Header *header, Error *err)
{
    TrustedFiles files = trusted_opened();
    Bytes roots = loader_prepare_to_save();
    SCOPED_TEXT(texts);
    size_t texts_start = roots.size + files.count * sizeof(Assembly);
    bool ok = true;
    text_add_bytes(catalogue, (const char *)roots.data, roots.size);
    FOR_EACH (file, files) {
        const AssemblyFile *offer = &(*file)->offer;
        const char *path = offer->bundled ? offer->container : offer->path;
        Assembly assembly = { (*file)->module->file->stamp, address32((*file)->module),
                              add_text(&texts, texts_start, offer->name), add_text(&texts, texts_start, path), 0 };
        text_add_bytes(catalogue, (const char *)&assembly, sizeof assembly);
        ok = ok && (os_file_stamp(path) == assembly.stamp ||
                    error_set(err, ERROR_FILE_LOAD, "'%s' changed while it was being compiled.", path));
    }
    header->roots_size = (uint32_t)roots.size;
    header->assembly_count = files.count;
    header->program = add_text(&texts, texts_start, program_path);
    SCOPED_TEXT(runtime);
    text_format(&runtime, "%s/%s", path_of_runtime(), binary_is_library() ? "libcloister.so" : "cloister");
    header->runtime = add_text(&texts, texts_start, runtime.chars);
    header->runtime_stamp = os_file_stamp(runtime.chars);
    text_add_bytes(catalogue, texts.chars, texts.length);
    free(files.items);
    return ok;
}

static uint64_t checksum_of(const Bytes *parts, size_t count)
{
    XXH3_state_t *state = XXH3_createState();
    XXH3_64bits_reset(state);
    for (size_t i = 0; i < count; i++) {
        size_t skipped = i ? 0 : offsetof(Header, variant);
        XXH3_64bits_update(state, parts[i].data + skipped, parts[i].size - skipped);
    }
    uint64_t checksum = XXH3_64bits_digest(state);
    XXH3_freeState(state);
    return checksum;
}

bool image_save(const char *path, uint64_t variant, uint32_t missing, Error *err)
{
    static const uint8_t padding[PAGE_BYTES];
    Header header = { .variant = variant, .base = address32(space_start(REGION_SAVED)), .missing_methods = missing };
    memcpy(header.magic, magic, sizeof magic);
    code_prepare_to_save();
    binder_prepare_to_save();
    SCOPED_TEXT(catalogue);
    if (!write_catalogue(&catalogue, &header, err))
        return false;
    if (CLOISTER_CHECKED)
        loader_verify();
    header.transient_size = (uint32_t)space_used(REGION_TRANSIENT);
    const Bytes contents[] = { { (const uint8_t *)&header, sizeof header },
                               { (const uint8_t *)catalogue.chars, catalogue.length },
                               { space_start(REGION_SAVED), space_used(REGION_SAVED) },
                               { space_start(REGION_CODE), space_used(REGION_CODE) },
                               code_map() };
    Bytes parts[2 * COUNT_OF(contents)];
    for (size_t i = 0; i < COUNT_OF(contents); i++) {
        parts[2 * i] = contents[i];
        parts[2 * i + 1] = (Bytes){ padding, align_up(contents[i].size, PAGE_BYTES) - contents[i].size };
        if (i)
            header.sizes[i - 1] = contents[i].size;
    }
    header.checksum = checksum_of(parts, COUNT_OF(parts));
    if (!file_write(path, parts, COUNT_OF(parts), S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH, err))
        return false;
    os_await_settling(path);
    return image_summarize(path, &(ImageSummary){ 0 }); // which vouches for it
}
