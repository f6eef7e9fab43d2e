// Portable PDBs, as far as source lines go.
#pragma once
#include "base/text.h"
#include "metadata/metadata.h"
#include "pe/pe.h"

// The PDB that belongs to the image: the one embedded in it, or else the one beside `path`, which may be NULL. It is
// never freed. Empty if there is none, or it is from another build.
Bytes pdb_find(const PeImage *image, const char *path);
// The line of the statement that has that IL offset, and its file. Zero if it is not known.
uint32_t pdb_line(Bytes pdb, Token method, uint32_t il_offset, Text *file);
