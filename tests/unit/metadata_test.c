#include "library.h"
#include "metadata/blob.h"
#include "metadata/il.h"
#include "metadata/writer.h"
#include "pe/pe.h"

// Reads all that the loader would, and returns the number of instructions. The sanitizers catch a stray read.
static size_t read_everything(Bytes file)
{
    Error err;
    PeImage image;
    CliHeader cli;
    Metadata md;
    if (!pe_open(file, &image, &err) || !pe_cli_header(&image, &cli, &err) || !pe_range(&image, cli.metadata) ||
        !md_open((Bytes){ pe_range(&image, cli.metadata), cli.metadata.size }, &md, &err))
        return 0;
    Arena arena = { 0 };
    size_t instructions = 0;
    for (uint32_t row = 1; row <= md_count(&md, TABLE_METHOD); row++) {
        Token method = token_make(TABLE_METHOD, row), owner = md_list_owner(&md, COL_TYPE_DEF_METHODS, method);
        MdList siblings = md_list(&md, COL_TYPE_DEF_METHODS, owner);
        assert_in_range(siblings.count, 0, md_count(&md, TABLE_METHOD));
        assert_in_range(strlen(md_type_name(&md, owner).name), 0, md.strings.size);
        md_find_attribute(&md, method, "System", "ObsoleteAttribute");
        BlobReader signature = blob_reader(md_blob(&md, COL_METHOD_SIGNATURE, method));
        for (uint32_t count = blob_signature_header(&signature).param_count + 1; count; count--)
            blob_skip_type(&signature);
        IlBody body;
        IlInstruction instruction;
        if (il_read_body(pe_bytes_from(&image, (Rva){ md_get(&md, COL_METHOD_RVA, method) }), &arena, &body))
            for (uint32_t offset = 0; il_decode(body.code, offset, &instruction); offset = instruction.next)
                instructions++;
    }
    arena_release(&arena);
    return instructions;
}

TEST(damaged_files_are_read_within_bounds)
{
    SCOPED_TEXT(path);
    add_library_path(&path, "System.Web.HttpUtility.dll");
    Error err;
    Bytes original;
    assert_true(os_map_file(path.chars, &original, &err));
    assert_in_range(read_everything(original), 1000, 100000);
    for (int attempt = 0; attempt < 1500; attempt++) {
        size_t size = attempt % 10 ? original.size : next_random() % original.size + 1;
        uint8_t *copy = memcpy(memory_new(size), original.data, size);
        for (int i = 0; i < 40; i++)
            copy[next_random() % (i ? size : min_size(size, 1024))] = (uint8_t)next_random();
        read_everything((Bytes){ copy, size });
        free(copy);
    }
}

TEST(written_metadata_reads_back)
{
    static Metadata md; // never freed
    md_create(&md);
    Token types[] = { md_add_row(&md, TABLE_TYPE_DEF), md_add_row(&md, TABLE_TYPE_DEF) };
    for (uint32_t i = 0; i < 1000; i++) {
        Token method = md_add_member(&md, COL_TYPE_DEF_METHODS, types[i % 2]);
        md_set_blob(&md, COL_METHOD_SIGNATURE, method, (Bytes){ (const uint8_t *)&i, sizeof i });
    }
    md_set_token(&md, COL_TYPE_DEF_EXTENDS, types[1], types[0]);
    MdList odd = md_list(&md, COL_TYPE_DEF_METHODS, types[1]);
    assert_int_equal(500, odd.count);
    assert_int_equal(15, read_u32(md_blob(&md, COL_METHOD_SIGNATURE, md_list_at(odd, 7)).data));
    assert_int_equal(types[1], md_list_owner(&md, COL_TYPE_DEF_METHODS, md_list_at(odd, 7)));
    assert_int_equal(types[1], md_find(&md, COL_TYPE_DEF_EXTENDS, types[0]));
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(damaged_files_are_read_within_bounds),
                                        cmocka_unit_test(written_metadata_reads_back) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
