//! Reads the JSON Schemas that describe configs.

use serde_json::Value;

/// A schema, or a part of one.
#[derive(Clone, Copy)]
pub struct Schema<'a> {
    root: &'a Value,
    value: &'a Value,
    /// Stops a schema that refers to itself with nothing in between.
    depth: usize,
}

const MAX_DEPTH: usize = 16;

impl<'a> Schema<'a> {
    /// A whole schema. Null allows anything.
    pub fn new(root: &'a Value) -> Self {
        Self { root, value: root, depth: 0 }
    }

    fn part(self, value: &'a Value, depth: usize) -> Self {
        let target = value["$ref"].as_str().and_then(|it| self.root.pointer(it.strip_prefix('#')?));
        Self { root: self.root, value: target.unwrap_or(value), depth }
    }

    /// One of its keywords, or null.
    pub fn keyword(self, name: &str) -> &'a Value {
        &self.value[name]
    }

    /// The schema under a keyword such as `items`.
    pub fn inner(self, keyword: &str) -> Option<Self> {
        self.value.get(keyword).filter(|it| !it.is_array()).map(|inner| self.part(inner, 0))
    }

    fn list(self, keyword: &str) -> &'a [Value] {
        self.keyword(keyword).as_array().map_or(&[], Vec::as_slice)
    }

    /// The schemas that it combines.
    pub fn branches(self) -> Vec<Self> {
        let branches = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(|it| self.list(it));
        let branches = branches.filter(|_| self.depth < MAX_DEPTH);
        branches.map(|branch| self.part(branch, self.depth + 1)).collect()
    }

    /// Itself if it combines nothing, and else every form that a value can take.
    pub fn forms(self) -> Vec<Self> {
        let branches = self.branches();
        if branches.is_empty() || self.value.get("properties").is_some() {
            return vec![self];
        }
        branches.into_iter().flat_map(Self::forms).filter(|it| it.types() != ["null"]).collect()
    }

    /// The types that it names.
    pub fn types(self) -> Vec<&'a str> {
        self.list("type").iter().chain([self.keyword("type")]).filter_map(Value::as_str).collect()
    }

    /// The only values that it allows, if it lists them.
    pub fn constants(self) -> Vec<&'a Value> {
        self.list("enum").iter().chain([self.keyword("const")]).filter(|it| !it.is_null()).collect()
    }

    /// A table's keys, with those of the alternatives that are flattened into it.
    pub fn properties(self) -> Vec<(&'a str, Self)> {
        let own = self.keyword("properties").as_object().into_iter().flatten();
        let own = own.map(|(key, schema)| (key.as_str(), self.part(schema, 0)));
        own.chain(self.branches().into_iter().flat_map(Self::properties)).collect()
    }

    /// The keys that a table must have.
    pub fn required(self) -> Vec<&'a str> {
        self.list("required").iter().filter_map(Value::as_str).collect()
    }

    /// The schema of a table's other keys, if it takes any. As in a config type, a table that lists
    /// its keys takes no others unless it says so.
    pub fn other_keys(self) -> Option<Self> {
        let patterns = self.keyword("patternProperties").as_object();
        let pattern = patterns.and_then(|it| it.values().next()).map(|it| self.part(it, 0));
        let is_open = self.types().is_empty() && self.properties().is_empty();
        (self.inner("additionalProperties").filter(|it| it.value != false))
            .or(pattern)
            .or_else(|| self.branches().into_iter().find_map(Self::other_keys))
            .or(is_open.then_some(Self::new(&Value::Null)))
    }

    /// Whether it is a length of time.
    pub fn is_period(self) -> bool {
        self.keyword("format") == "period"
    }

    /// What it allows, in words: "text or a list of text".
    pub fn summary(self) -> String {
        let mut words: Vec<String> = Vec::new();
        for word in self.forms().into_iter().flat_map(Self::words) {
            if !words.contains(&word) {
                words.push(word);
            }
        }
        match words.split_last() {
            None => "anything".into(),
            Some((last, [])) => last.clone(),
            Some((last, rest)) => format!("{} or {last}", rest.join(", ")),
        }
    }

    fn words(self) -> Vec<String> {
        if !self.constants().is_empty() {
            return self.constants().iter().map(|value| format!("`{value}`")).collect();
        }
        let word = |kind| match kind {
            "string" if self.is_period() => Some("a duration"),
            "string" => Some("text"),
            "integer" => Some("a whole number"),
            "number" => Some("a number"),
            "boolean" => Some("a bool"),
            "array" if self.inner("items").is_some_and(|it| it.types() == ["string"]) => {
                Some("a list of text")
            }
            "array" => Some("a list"),
            "object" => Some("a table"),
            _ => None,
        };
        self.types().into_iter().filter_map(word).map(String::from).collect()
    }
}
