// Metadata that grows while the loader reads it, for Reflection.Emit.
// Invariant: rows and heap entries never move. Tables are unsorted, and a row's members need not be consecutive.
// Threads:   the caller serialises writers.
#pragma once
#include "metadata/metadata.h"

void md_create(Metadata *out);
void md_destroy(Metadata *md);

Token md_add_row(Metadata *md, MdTable table);
// Adds a row to the table of a list column, such as a method to a type.
Token md_add_member(Metadata *md, MdColumn list, Token owner);

void md_set(Metadata *md, MdColumn column, Token row, uint32_t value);
void md_set_token(Metadata *md, MdColumn column, Token row, Token value);
void md_set_string(Metadata *md, MdColumn column, Token row, const char *value);
void md_set_blob(Metadata *md, MdColumn column, Token row, Bytes value);
void md_set_guid(Metadata *md, MdColumn column, Token row, const uint8_t value[16]);
Token md_add_user_string(Metadata *md, Bytes utf16);

// Method bodies and field data, which a file would keep in its sections. The result stands in for an RVA.
uint32_t md_add_data(Metadata *md, Bytes data);
Bytes md_data_from(const Metadata *md, uint32_t address);

MdList md_writer_list(const Metadata *md, MdColumn column, Token owner);
Token md_writer_list_owner(const Metadata *md, MdColumn column, Token member);
