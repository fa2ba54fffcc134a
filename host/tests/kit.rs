//! The test kit on a built Rust library, which the plugin API's own tests have no way to make.

use gale_plugin_api::Result;
use gale_plugin_api::testing::{TestBolt, load};

#[test]
fn a_built_library_is_tested_like_a_linked_bolt() -> Result {
    let plugin = load(gale_tests::plugin("wordcount"))?;
    let mut split = TestBolt::hosted(plugin, "split").input(["line"]).open()?;
    split.send("red  fox")?;
    assert_eq!(split.emitted(), ["red", "fox"]);
    assert_eq!(split.acked(), ["red  fox"]);
    Ok(())
}
