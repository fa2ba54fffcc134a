//! Checks a tree against a JSON Schema, and leaves it fit to be read: a misspelled key gets its right
//! name, a variable becomes the number or bool that is wanted, and a wrong value is marked broken.

use gale_plugin_api::{Period, did_you_mean};
use indexmap::IndexMap;
use serde_json::Value;

use super::document::{Data, Node};
use super::near_miss;
use super::problems::{MAX_PROBLEMS, Report};
use super::schema::Schema;

/// Reports all that does not fit. The messages call the node `name`, and each key a `noun`.
pub(super) fn check(node: &mut Node, schema: &Value, name: &str, noun: &str, report: &mut Report) {
    Checker { noun, report }.value(node, Schema::new(schema), name);
}

struct Checker<'a> {
    noun: &'a str,
    report: &'a mut Report,
}

impl Checker<'_> {
    fn value(&mut self, node: &mut Node, schema: Schema<'_>, name: &str) {
        let mut forms = schema.forms();
        if let Some(scalar) = variable_as_scalar(node, &forms) {
            node.data = Data::Scalar(scalar);
        }
        forms.retain(|form| admits(*form, &node.data));
        let attempts = forms.iter().map(|form| {
            let (mut node, mut report) = (node.clone(), Report::default());
            Checker { noun: self.noun, report: &mut report }.form(&mut node, *form, name);
            (node, report)
        });
        if let Some((best, report)) = attempts.min_by_key(|(_, report)| report.count()) {
            *node = best;
            self.report.append(report);
        } else if !matches!(node.data, Data::Broken) {
            let hint = hint(node, schema);
            self.refuse(node, format!("`{name}` must be {}{hint}", schema.summary()));
        }
    }

    /// Checks a value against a form of its own type.
    fn form(&mut self, node: &mut Node, form: Schema<'_>, name: &str) {
        let limit = |keyword| form.keyword(keyword).as_f64();
        let fault = match &mut node.data {
            Data::Text(text) if form.is_period() => {
                let fault = text.text.parse::<Period>().err();
                fault.map(|_| "a duration such as \"500ms\", \"30s\" or \"5m\"".to_owned())
            }
            Data::Scalar(value) => match (value.as_f64(), limit("minimum"), limit("maximum")) {
                (Some(it), Some(least), _) if it < least => Some(format!("at least {least}")),
                (Some(it), _, Some(most)) if it > most => Some(format!("at most {most}")),
                _ => None,
            },
            Data::List(items) => {
                if let Some(schema) = form.inner("items") {
                    let name = format!("{name}[]");
                    items.iter_mut().for_each(|item| self.value(item, schema, &name));
                }
                let least = limit("minItems").filter(|least| (items.len() as f64) < *least);
                least.map(|least| format!("a list of at least {least}"))
            }
            Data::Table(table) => {
                self.table(table, form);
                for key in form.required().into_iter().filter(|key| !table.contains_key(*key)) {
                    let message = format!("`{name}` needs the {} `{key}`", self.noun);
                    self.report.at_span(node.key_span.clone(), message);
                }
                None
            }
            _ => None,
        };
        if let Some(wanted) = fault {
            self.refuse(node, format!("`{name}` must be {wanted}"));
        }
    }

    fn table(&mut self, table: &mut IndexMap<String, Node>, form: Schema<'_>) {
        let properties = form.properties();
        let known: Vec<&str> = properties.iter().map(|(key, _)| *key).collect();
        let absent: Vec<&str> =
            known.iter().copied().filter(|it| !table.contains_key(*it)).collect();
        for (mut key, mut node) in std::mem::take(table) {
            if !known.contains(&key.as_str()) && form.other_keys().is_none() {
                if self.report.count() >= MAX_PROBLEMS {
                    continue;
                }
                let hint = match did_you_mean(&key, &known) {
                    hint if hint.is_empty() => "; it takes none".into(),
                    hint => hint,
                };
                self.report.at_key(&node, format!("there is no {} `{key}`{hint}", self.noun));
                match near_miss(&key, &known).filter(|meant| absent.contains(meant)) {
                    Some(meant) => key = meant.into(),
                    None => continue,
                }
            }
            // Flattened alternatives may each give a key another type, and then the component decides.
            let schemas: Vec<_> = properties.iter().filter(|(known, _)| *known == key).collect();
            match (schemas.as_slice(), form.other_keys()) {
                ([(_, schema)], _) => self.value(&mut node, *schema, &key),
                ([], Some(schema)) => self.value(&mut node, schema, &key),
                _ => {}
            }
            table.insert(key, node);
        }
    }

    fn refuse(&mut self, node: &mut Node, message: String) {
        self.report.at_span(node.span.clone(), message);
        node.data = Data::Broken;
    }
}

fn admits(form: Schema<'_>, data: &Data) -> bool {
    let kinds: &[&str] = match data {
        Data::Text(_) => &["string"],
        Data::Scalar(Value::Bool(_)) => &["boolean"],
        Data::Scalar(number) if number.is_f64() => &["number"],
        Data::Scalar(_) => &["integer", "number"],
        Data::List(_) => &["array"],
        Data::Table(_) => &["object"],
        Data::Broken => return false,
    };
    let is_value = |constant: &&Value| match data {
        Data::Text(text) => **constant == text.text,
        Data::Scalar(value) => *constant == value,
        _ => true,
    };
    let (types, constants) = (form.types(), form.constants());
    (types.is_empty() || types.iter().any(|kind| kinds.contains(kind)))
        && (constants.is_empty() || constants.iter().any(is_value))
}

/// The number or bool that a lone variable holds, if some form asks for one by name.
fn variable_as_scalar(node: &Node, forms: &[Schema<'_>]) -> Option<Value> {
    let Data::Text(text) = &node.data else { return None };
    let value: Value = text.text.parse().ok().filter(|_| text.is_one_variable)?;
    let scalar = Data::Scalar(value.clone());
    let is_wanted = forms.iter().any(|form| !form.types().is_empty() && admits(*form, &scalar));
    (is_wanted && (value.is_number() || value.is_boolean())).then_some(value)
}

/// How a value of the wrong kind is most likely put right.
fn hint(node: &Node, schema: Schema<'_>) -> String {
    let forms = schema.forms();
    let constants = forms.iter().flat_map(|form| form.constants());
    let choices: Vec<&str> = constants.filter_map(Value::as_str).collect();
    let wants = |kind| forms.iter().any(|form| form.types().contains(&kind));
    match &node.data {
        Data::Text(text) => match near_miss(&text.text, &choices) {
            Some(meant) => format!("; did you mean `{meant}`?"),
            None if wants("array") => "; put it in [brackets]".into(),
            None if text.text.parse().is_ok_and(|value| {
                forms.iter().any(|form| admits(*form, &Data::Scalar(Value::clone(&value))))
            }) =>
            {
                "; leave out the quotes".into()
            }
            None => String::new(),
        },
        Data::Scalar(_) if forms.iter().any(|form| form.is_period()) => ", such as \"30s\"".into(),
        _ => String::new(),
    }
}
