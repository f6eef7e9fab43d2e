#include "host/bundle.h"
#include "base/trace.h"
#include "metadata/blob.h"
#include <sys/stat.h>

// The SHA-256 of ".net core bundle". The manifest's offset comes just before it.
static const uint8_t signature[] = { 0x8B, 0x12, 0x02, 0xB9, 0x6A, 0x61, 0x20, 0x38, 0x72, 0x7B, 0x93,
                                     0x02, 0x14, 0xD7, 0xA0, 0x32, 0x13, 0xF5, 0xB9, 0xE6, 0xEF, 0xAE,
                                     0x33, 0x18, 0xEE, 0x3B, 0x2D, 0xCE, 0x24, 0xB3, 0x6A, 0xAE };
enum { VERSION_IN_PLACE = 2, VERSION_COMPRESSED = 6, FLAG_RUNS_EXTRACTED = 1, JSON_LOCATIONS_SIZE = 32 };

uint64_t bundle_manifest_offset(Bytes file)
{
    const uint8_t *found = memmem(file.data, file.size, signature, sizeof signature);
    return found && found >= file.data + sizeof(uint64_t) ? read_u64(found - sizeof(uint64_t)) : 0;
}

static const char *take_text(BlobReader *reader, Arena *arena)
{
    size_t length = blob_byte(reader);
    if (length & 0x80)
        length = (length & 0x7F) | (size_t)blob_byte(reader) << 7;
    Bytes bytes = blob_take(reader, length);
    return arena_format(arena, "%.*s", (int)bytes.size, bytes.data ? (const char *)bytes.data : "");
}

static bool stays_inside(Arena *arena, const char *name)
{
    return *name && *name != '/' && !strstr(arena_format(arena, "/%s/", name), "/../");
}

static bool take_file(BlobReader *reader, Bytes file, uint64_t version, Arena *arena, BundledFile *out)
{
    uint64_t offset = blob_fixed(reader, 8), size = blob_fixed(reader, 8),
             compressed = version >= VERSION_COMPRESSED ? blob_fixed(reader, 8) : 0;
    out->kind = blob_byte(reader);
    out->name = take_text(reader, arena);
    if (reader->failed || offset > file.size || (compressed ?: size) > file.size - offset)
        return false;
    out->contents = (Packed){ { file.data + offset, compressed ?: size }, size, compressed != 0, out->contents.stamp };
    return stays_inside(arena, out->name);
}

bool bundle_open(Bytes file, uint64_t stamp, const char *path, Arena *arena, Bundle *out, Error *err)
{
    BlobReader reader = blob_reader(file);
    blob_take(&reader, bundle_manifest_offset(file));
    uint64_t version = blob_fixed(&reader, 4);
    if (version > VERSION_COMPRESSED)
        return error_set(err, ERROR_BAD_IMAGE, "'%s' is a bundle of format %lu, and Cloister reads formats up to %d.",
                         path, version, VERSION_COMPRESSED);
    blob_fixed(&reader, 4);
    uint64_t count = blob_fixed(&reader, 4);
    *out = (Bundle){ .path = path, .id = take_text(&reader, arena), .runs_extracted = version < VERSION_IN_PLACE };
    if (version >= VERSION_IN_PLACE) {
        blob_take(&reader, JSON_LOCATIONS_SIZE);
        out->runs_extracted = blob_fixed(&reader, 8) & FLAG_RUNS_EXTRACTED;
    }
    for (BundledFile entry = { .contents.stamp = stamp };
         out->files.count < count && take_file(&reader, file, version, arena, &entry);)
        VECTOR_PUSH(arena, out->files, entry);
    if (reader.failed || out->files.count < count || !stays_inside(arena, out->id))
        return error_set(err, ERROR_BAD_IMAGE,
                         "'%s' is a truncated or damaged single-file bundle. Copy or publish it again.", path);
    FOR_EACH (entry, out->files)
        table_add(&out->by_name, arena, hash_text(entry->name), entry);
    return true;
}

const BundledFile *bundle_find(const Bundle *bundle, const char *name)
{
    if (!bundle)
        return NULL;
    TableProbe probe = table_probe(&bundle->by_name, hash_text(name));
    const BundledFile *file;
    while ((file = table_next(&probe)) && !text_equal(file->name, name))
        continue;
    return file;
}

static bool extract(const BundledFile *file, const char *directory, Arena *arena, Error *err)
{
    const char *path = arena_format(arena, "%s/%s", directory, file->name);
    struct stat status;
    Bytes bytes;
    if (stat(path, &status) == 0 && (size_t)status.st_size == file->contents.size)
        return true;
    TRACE("host", "extracting %s", path);
    if (!packed_read(file->contents, file->name, &bytes, err))
        return false;
    path_make_directories(path_directory(arena, path), S_IRWXU);
    bool ok = file_write(path, &bytes, 1, S_IRWXU, err);
    if (file->contents.is_compressed)
        free((void *)bytes.data);
    return ok;
}

// Absolute, since the program may change its working directory before it loads a library.
static const char *extraction_base(Arena *arena)
{
    const char *chosen = getenv("DOTNET_BUNDLE_EXTRACT_BASE_DIR");
    if (!chosen || !*chosen)
        return path_in_cache(arena, "bundles", true);
    return *chosen == '/' ? chosen : arena_join(arena, path_resolve(arena, ".") ?: ".", "/", chosen);
}

bool bundle_extract(const Bundle *bundle, Arena *arena, const char **directory, Error *err)
{
    *directory = NULL;
    FOR_EACH (file, bundle->files) {
        if (!bundle->runs_extracted &&
            (file->kind == BUNDLED_ASSEMBLY || file->kind == BUNDLED_DEPS || file->kind == BUNDLED_CONFIG))
            continue;
        const char *base = *directory ?: extraction_base(arena);
        if (!base)
            return error_set(err, ERROR_FILE_LOAD,
                             "There is no folder to extract '%s' into. Set HOME or DOTNET_BUNDLE_EXTRACT_BASE_DIR.",
                             file->name);
        if (!extract(file, *directory = *directory ?: arena_format(arena, "%s/%s", base, bundle->id), arena, err))
            return false;
    }
    return true;
}
