//! Holds the boundary to the description of version 1 in `v1/`. Additions pass. If a test here fails,
//! plugins in the field would break: undo the change, and add an extension instead.
#![allow(unsafe_code)]

mod support;

use std::collections::{BTreeSet, HashSet};

use abi_stable::StableAbi;
use abi_stable::library::{ROOT_MODULE_LOADER_NAME, RootModule};
use abi_stable::type_layout::TypeLayout;
use gale_plugin_api::hosting::{Catalog, Request};
use gale_plugin_api::prelude::*;
use gale_plugin_api::testing::*;
use gale_plugin_api::{TaskInfo, abi};
use serde_json::Value as Json;

/// Each `#define` and `typedef` of a header, without comments or line breaks.
fn declarations(header: &str) -> BTreeSet<String> {
    let code = header.lines().filter(|line| !line.trim().starts_with("//"));
    let code = code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    let one_a_line = code.replace(" #", "\n#").replace(" typedef ", "\ntypedef ");
    one_a_line.lines().map(String::from).collect()
}

/// `scripts/header --check` holds that header to the Rust definitions.
#[test]
fn the_header_keeps_every_type_and_constant() {
    let frozen = declarations(include_str!("v1/gale_abi.h"));
    let current = declarations(include_str!("../include/gale_abi.h"));
    assert!(frozen.len() > 60);
    assert_eq!(frozen.difference(&current).collect::<Vec<_>>(), [""; 0]);
}

/// What abi_stable compares at load, for each of this crate's types that `root` leads to.
fn describe(root: &'static TypeLayout) -> BTreeSet<String> {
    let (mut types, mut seen, mut waiting) = (BTreeSet::new(), HashSet::new(), vec![root]);
    while let Some(layout) = waiting.pop() {
        if !seen.insert(layout.get_utypeid()) {
            continue;
        }
        let (package, version) = layout.package_and_version();
        let (major, name) = (version.version.split('.').next().unwrap(), layout.full_type());
        let mut text = format!("{package} {major}: {name}, {} bytes\n", layout.size());
        for field in layout.get_fields().into_iter().flatten() {
            let mut parts = vec![field.layout()];
            for function in field.function_range().iter() {
                let returned = function.return_type_layout();
                parts.extend(function.param_type_layouts.iter().chain(returned).map(|get| get()));
            }
            let names: Vec<String> =
                parts.iter().map(|part| part.full_type().to_string().trim().into()).collect();
            text += &format!("  {}: {}\n", field.name(), names.join(", "));
            waiting.extend(parts);
        }
        waiting.extend(layout.phantom_fields().iter().map(|field| field.layout()));
        types.extend((package == "gale-plugin-api").then_some(text));
    }
    types
}

#[test]
fn a_rust_plugin_would_still_pass_the_layout_check() {
    let (name, version) = (abi::RootRef::NAME, abi::RootRef::VERSION_STRINGS);
    let mut current = format!("{ROOT_MODULE_LOADER_NAME} {name} {version}\n");
    current.extend(describe(abi::RootRef::LAYOUT));
    assert_eq!(current, include_str!("v1/layout.txt"));
}

fn holds(current: &Json, frozen: &Json) -> bool {
    match (current, frozen) {
        (_, Json::Object(keys)) => keys.iter().all(|(key, value)| holds(&current[key], value)),
        (Json::Array(current), Json::Array(frozen)) => {
            current.len() == frozen.len() && current.iter().zip(frozen).all(|(a, b)| holds(a, b))
        }
        _ => current == frozen,
    }
}

#[test]
fn every_json_key_is_still_read_and_written() -> Result {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Messages {
        catalog: Catalog,
        request: Request,
        specs: Vec<Spec>,
        infos: Vec<TaskInfo>,
    }
    let frozen: Json = serde_json::from_str(include_str!("v1/messages.json"))?;
    let current = serde_json::to_value(serde_json::from_value::<Messages>(frozen.clone())?)?;
    assert!(holds(&current, &frozen), "{current:#}");
    Ok(())
}

#[test]
fn a_plugin_that_knows_no_extension_runs_and_may_ask_for_any() -> Result {
    let plugin = support::c_plugin("tests/v1/bare.c");
    let mut ask = TestBolt::hosted(plugin, "ask").input(["name", "revision"]).open()?;
    ask.send_all(
        ["gale.partitions", "gale.metrics", "gale.journal", "gale.json", "gale.query"]
            .map(|it| (it, 1)),
    )?;
    assert_eq!(ask.emitted(), [true; 5]);
    ask.send_all([("gale.unheard", 1), ("gale.metrics", 999), ("", 0)])?;
    assert_eq!(ask.emitted(), [false; 3]);
    ask.tick()?;
    ask.finish_batch()?;
    ask.restart()?;
    ask.end()?;
    ask.close()
}

struct Count(Keyed<u64>);

impl Bolt for Count {
    type Config = NoConfig;

    fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> {
        Ok(Spec::sink().keyed_by(["key"]).managed())
    }

    fn prepare(_: NoConfig, context: &mut Context) -> Result<Self> {
        context.keyed_state("n").map(Self)
    }

    fn execute(&mut self, tuple: Tuple, _: &mut Output) -> Result {
        *self.0.entry(tuple.key()) += 1;
        Ok(())
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        vec![&mut self.0]
    }
}

mod exported {
    gale_plugin_api::export! { bolt count: super::Count }
}

#[test]
fn a_rust_plugin_offers_its_extensions_and_no_other() {
    let offers = |name: &str, revision| {
        // SAFETY: any thread may ask, and the name outlives the call.
        !unsafe { exported::PLUGIN.extension.unwrap()(abi::Bytes::new(name), revision) }.is_null()
    };
    assert!(offers("gale.state", 1) && offers("gale.grouping", 1) && offers("gale.lookup", 1));
    assert!(!offers("gale.state", 999) && !offers("gale.unheard", 1));
}

#[test]
fn values_and_state_keep_their_encoding() -> Result {
    let items = vec![Value::Null, true.into(), 2.into(), 2.0.into(), b"b"[..].into()];
    let key = Value::Map(vec![("a".into(), items.into()), ("t".into(), Timestamp::MAX.into())]);
    let frozen: &[&[u8]] = &[
        b"\0\x01\0\0\0n\x4c\0\0\0",
        b"\x41\0\0\0\x83\x3c\0\0\0",
        b"\x80\x01\0\0\0a\x82\x22\0\0\0",
        b"\0\x01\x01\0\0\0\0\0\0\0\x02\x02\0\0\0\0\0\0\0\x03\0\0\0\0\0\0\0\x40\x81\x01\0\0\0b",
        b"\x80\x01\0\0\0t\x04\xff\xff\xff\xff\xff\xff\xff\x7f",
        b"\x03\0\0\0\x92\xc0\x01",
    ];
    let setup = || TestBolt::named(&exported::PLUGIN, "count").input(["key"]);
    let mut count = setup().open()?;
    count.send(&key)?;
    count.finish_batch()?;
    assert_eq!(count.saved(), frozen.concat());
    assert_eq!(setup().restore(&frozen.concat()).open()?.state("n", &key)?, Some(1));
    Ok(())
}
