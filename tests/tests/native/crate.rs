//! A plugin crate with no dependencies, so that it builds in a moment. Its spout `word` only
//! declares a field, which `field.txt` names.

use std::ffi::c_void;

#[repr(C)]
pub struct Bytes(*const u8, usize);

#[repr(C)]
pub struct Reply(*mut c_void, extern "C" fn(*mut c_void, Bytes));

#[repr(C)]
pub struct Table {
    abi_version: u32,
    size: u32,
    init: usize,
    catalog: extern "C" fn(Reply) -> u32,
    declare: extern "C" fn(Bytes, Bytes, Reply) -> u32,
    rest: [usize; 7],
}

fn answer(reply: Reply, text: &str) -> u32 {
    reply.1(reply.0, Bytes(text.as_ptr(), text.len()));
    0
}

extern "C" fn catalog(reply: Reply) -> u32 {
    answer(reply, r#"{"version": "1", "components": [{"name": "word", "kind": "spout"}]}"#)
}

extern "C" fn declare(_: Bytes, _: Bytes, reply: Reply) -> u32 {
    let field = include_str!("field.txt");
    answer(reply, &format!(r#"{{"streams": [{{"name": "default", "fields": ["{field}"]}}]}}"#))
}

#[unsafe(no_mangle)]
pub extern "C" fn gale_plugin() -> &'static Table {
    const SIZE: u32 = size_of::<Table>() as u32;
    &Table { abi_version: 1, size: SIZE, init: 0, catalog, declare, rest: [0; 7] }
}
