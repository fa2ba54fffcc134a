//! What a library's headers say, read before any of its code runs.

use anyhow::{Context, Result, ensure};
use gale_plugin_api::abi;
use object::elf::{DT_RPATH, DT_RUNPATH, ELFMAG, ET_DYN};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{Architecture, Endianness, Object, ObjectSymbol};

use super::open::RUST_ENTRY_SYMBOL;

const NATIVE: Option<Architecture> = match std::env::consts::ARCH.as_bytes() {
    b"x86_64" => Some(Architecture::X86_64),
    b"aarch64" => Some(Architecture::Aarch64),
    b"riscv64" => Some(Architecture::Riscv64),
    _ => None,
};

const DAMAGED: &str = "it is truncated or damaged; copy or build it again";

/// What the dynamic linker will need.
pub(super) struct Linking {
    /// Whether it looks for dependencies relative to its own directory.
    pub uses_origin: bool,
}

/// Refuses what is no plugin, and what would crash the dynamic linker.
pub(super) fn check(bytes: &[u8]) -> Result<Linking> {
    ensure!(!bytes.is_empty(), "it is empty");
    ensure!(bytes.starts_with(&ELFMAG), "it is not a Linux shared library");
    let native = std::env::consts::ARCH;
    let is_32_bit = bytes.get(ELFMAG.len()) == Some(&1);
    ensure!(!is_32_bit, "it is built for a 32-bit processor, and this host for {native}");
    let file = ElfFile64::<Endianness>::parse(bytes).ok().context(DAMAGED)?;
    let (architecture, endian) = (file.architecture(), file.endian());
    ensure!(
        NATIVE.is_none_or(|native| native == architecture),
        "it is built for {}, and this host for {native}",
        format!("{architecture:?}").to_lowercase()
    );
    ensure!(file.elf_header().e_type(endian) == ET_DYN, "it is not a shared library");
    let segments = file.elf_program_headers();
    ensure!(segments.iter().all(|segment| segment.data(endian, bytes).is_ok()), DAMAGED);

    ensure!(file.section_by_name(".dynsym").is_some(), DAMAGED);
    let entries = [RUST_ENTRY_SYMBOL.to_bytes(), abi::C_ENTRY_SYMBOL.to_bytes()];
    let mut symbols = file.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
    ensure!(
        symbols.any(|symbol| symbol.name_bytes().is_ok_and(|name| entries.contains(&name))),
        "it is not a Gale plugin: it has no `export!` (Rust) and no `gale_plugin` function (C)"
    );

    let dynamic = file.elf_dynamic_table().ok().context(DAMAGED)?;
    let run_paths = dynamic.iter().filter(|entry| [DT_RUNPATH, DT_RPATH].contains(&entry.tag));
    let mut run_paths = run_paths.filter_map(|entry| dynamic.string(entry).ok());
    Ok(Linking {
        uses_origin: run_paths.any(|path| String::from_utf8_lossy(path).contains("ORIGIN")),
    })
}
