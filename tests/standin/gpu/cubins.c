/* Reads NVIDIA's fat binaries, and the ELF cubins inside them. Like the driver, it trusts their offsets. */
#include "sim.h"

#include <elf.h>
#include <string.h>

#define FAT_BINARY_MAGIC UINT32_C(0xba55ed50)

enum {
    ARCHITECTURE = 90,
    FAT_ENTRY_CUBIN = 2,
    FIRST_ABI_WITH_SHIFTED_ARCHITECTURE = 8,
    ATTRIBUTE_WITH_PAYLOAD = 4,
    ATTRIBUTE_REGISTERS = 0x2f,
    RESERVED_SHARED_BYTES = 1024,
    OPCODE_MASK = 0xfff,
    OPCODE_LDG = 0x981,
};

struct fat_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

struct fat_entry {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t unused[3], architecture;
};

/* One entry of .nv.info. */
struct attribute {
    uint8_t format, kind;
    uint16_t payload_size;
    uint32_t payload[];
};

const void *sim_fat_binary_cubin(const void *fat_binary)
{
    const struct fat_header *header = fat_binary;
    if (header->magic != FAT_BINARY_MAGIC)
        return NULL;
    const uint8_t *next = (const uint8_t *)fat_binary + header->header_size;
    for (const uint8_t *end = next + header->size; next < end;) {
        struct fat_entry entry;
        memcpy(&entry, next, sizeof(entry));
        if (entry.kind == FAT_ENTRY_CUBIN && entry.architecture == ARCHITECTURE)
            return next + entry.header_size;
        next += entry.header_size + entry.size;
    }
    return NULL;
}

CUresult sim_cubin_copy(struct sim_cubin *cubin, const void *image)
{
    if (!image || strncmp(image, ELFMAG, SELFMAG) != 0)
        return CUDA_ERROR_INVALID_IMAGE;
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof(header));
    if (header.e_machine != EM_CUDA)
        return CUDA_ERROR_INVALID_IMAGE;
    bool is_shifted = header.e_ident[EI_ABIVERSION] >= FIRST_ABI_WITH_SHIFTED_ARCHITECTURE;
    if ((uint8_t)(header.e_flags >> (is_shifted ? 8 : 0)) != ARCHITECTURE)
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    /* No size comes with an image, but its two tables of headers come last. */
    cubin->size = sim_max(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                          header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));
    cubin->bytes = sim_copy(image, cubin->size);
    return CUDA_SUCCESS;
}

static const Elf64_Shdr *sections(const struct sim_cubin *cubin)
{
    return (const Elf64_Shdr *)(cubin->bytes + ((const Elf64_Ehdr *)cubin->bytes)->e_shoff);
}

static const Elf64_Shdr *find_section(const struct sim_cubin *cubin, const char *prefix, const char *suffix)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)cubin->bytes;
    const char *names = (const char *)cubin->bytes + sections(cubin)[header->e_shstrndx].sh_offset;
    for (size_t i = 0; i < header->e_shnum; i++) {
        const char *name = names + sections(cubin)[i].sh_name;
        if (strncmp(name, prefix, strlen(prefix)) == 0 && strcmp(name + strlen(prefix), suffix) == 0)
            return &sections(cubin)[i];
    }
    return NULL;
}

static const char *symbol_name(const struct sim_cubin *cubin, const Elf64_Shdr *table, uint32_t index)
{
    const Elf64_Sym *symbols = (const Elf64_Sym *)(cubin->bytes + table->sh_offset);
    return (const char *)cubin->bytes + sections(cubin)[table->sh_link].sh_offset + symbols[index].st_name;
}

static uint32_t count_registers(const struct sim_cubin *cubin, const char *kernel)
{
    const Elf64_Shdr *info = find_section(cubin, ".nv.info", "");
    for (size_t offset = 0; info && offset < info->sh_size;) {
        const struct attribute *attribute = (const void *)(cubin->bytes + info->sh_offset + offset);
        if (attribute->kind == ATTRIBUTE_REGISTERS &&
            strcmp(symbol_name(cubin, &sections(cubin)[info->sh_link], attribute->payload[0]), kernel) == 0)
            return attribute->payload[1];
        offset += sizeof(*attribute);
        if (attribute->format == ATTRIBUTE_WITH_PAYLOAD)
            offset += attribute->payload_size;
    }
    return 0;
}

/* On sm_90 the section starts with the system's own kilobyte, which ptxas leaves out of its count. */
static uint32_t count_shared_bytes(const struct sim_cubin *cubin, const char *kernel)
{
    const Elf64_Shdr *shared = find_section(cubin, ".nv.shared.", kernel);
    return shared ? (uint32_t)(shared->sh_size - sim_min(shared->sh_size, RESERVED_SHARED_BYTES)) : 0;
}

bool sim_cubin_find(struct sim_cubin *cubin, const char *kernel, struct sim_code *code)
{
    const Elf64_Shdr *text = cubin->bytes ? find_section(cubin, ".text.", kernel) : NULL;
    if (!text)
        return false;
    *code = (struct sim_code){
        .cubin = cubin,
        .text = cubin->bytes + text->sh_offset,
        .text_size = text->sh_size,
        .registers = count_registers(cubin, kernel),
        .static_shared_bytes = count_shared_bytes(cubin, kernel),
    };
    return true;
}

bool sim_is_global_load(const struct sim_code *code, uint64_t pc)
{
    if (pc % SIM_INSTRUCTION_BYTES || pc >= code->text_size)
        return false;
    return ((code->text[pc] | code->text[pc + 1] << 8) & OPCODE_MASK) == OPCODE_LDG;
}
