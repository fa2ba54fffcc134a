//! A component's options as a flat list, from its config's schema.

use serde_json::Value;

use crate::topology::schema::Schema;

/// How deep the keys of nested tables are listed. A schema may be recursive.
const MAX_DEPTH: usize = 3;

pub struct OptionDoc {
    /// A path such as `tls.key`.
    pub name: String,
    /// What it takes, and its default or that it is required.
    pub value: String,
    /// What it means, and then what each of its choices does.
    pub paragraphs: Vec<String>,
}

pub fn options(config: &Value) -> Vec<OptionDoc> {
    let mut options = Vec::new();
    add_keys(Schema::new(config), "", 1, &mut options);
    options
}

fn add_keys(table: Schema<'_>, prefix: &str, depth: usize, options: &mut Vec<OptionDoc>) {
    for form in table.forms() {
        for (key, schema) in form.properties() {
            let name = format!("{prefix}{key}");
            let value = match schema.keyword("default") {
                _ if form.required().contains(&key) => format!("{}; required", schema.summary()),
                Value::Null => schema.summary(),
                default => format!("{}; default `{default}`", schema.summary()),
            };
            options.push(OptionDoc { name: name.clone(), value, paragraphs: paragraphs(schema) });
            if depth < MAX_DEPTH {
                add_keys(schema, &format!("{name}."), depth + 1, options);
            }
        }
        let inner = [("items", "[]."), ("additionalProperties", ".NAME.")];
        for (keyword, step) in inner.into_iter().filter(|_| depth < MAX_DEPTH) {
            if let Some(inner) = form.inner(keyword) {
                let prefix = format!("{}{step}", prefix.trim_end_matches('.'));
                add_keys(inner, &prefix, depth + 1, options);
            }
        }
    }
}

fn paragraphs(schema: Schema<'_>) -> Vec<String> {
    let doc = |schema: Schema<'_>| schema.keyword("description").as_str().map(String::from);
    let choices =
        schema.branches().into_iter().flat_map(Schema::forms).filter_map(|choice| {
            Some(format!("`{}`: {}", choice.constants().first()?, doc(choice)?))
        });
    let own = doc(schema).unwrap_or_default();
    let own = own.split("\n\n").filter(|it| !it.is_empty()).map(String::from);
    own.chain(choices).collect()
}
