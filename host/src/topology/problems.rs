//! What is wrong with a topology, and where.

use std::fmt::{self, Display};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::document::Node;

pub(super) const MAX_PROBLEMS: usize = 100;
/// How many characters of a line are shown on each side of the fault's start.
const CONTEXT: usize = 100;

/// All that is wrong with a topology, in the order of its lines.
#[derive(Debug, Clone)]
pub struct Problems {
    /// The topology file.
    pub path: PathBuf,
    /// At least one problem.
    pub list: Vec<Problem>,
}

/// One fault.
#[derive(Debug, Clone)]
pub struct Problem {
    place: Option<Place>,
    message: String,
}

#[derive(Debug, Clone)]
struct Place {
    line: usize,
    column: usize,
    /// The line as written, with no variable replaced.
    text: String,
    underline: String,
}

impl Place {
    fn new(file: &str, span: Range<usize>) -> Self {
        let (before, after) = file.split_at(file.floor_char_boundary(span.start));
        let head: Vec<char> = before.rsplit('\n').next().unwrap_or_default().chars().collect();
        let shown = &head[head.len().saturating_sub(CONTEXT)..];
        let tail = after.char_indices().take_while(|(_, c)| *c != '\n').take(CONTEXT);
        let width = tail.clone().filter(|(at, _)| *at < span.len()).count().max(1);
        let text = shown.iter().copied().chain(tail.map(|(_, c)| c));
        Self {
            line: before.matches('\n').count() + 1,
            column: head.len() + 1,
            text: text.map(|c| if c.is_control() { ' ' } else { c }).collect(),
            underline: " ".repeat(shown.len()) + &"^".repeat(width),
        }
    }
}

impl Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.display();
        for Problem { place, message } in &self.list {
            let mut lines = message.lines();
            let summary = lines.next().unwrap_or_default();
            match place {
                None => writeln!(f, "{path}: {summary}")?,
                Some(Place { line, column, text, underline }) => {
                    writeln!(f, "{path}:{line}:{column}: {summary}")?;
                    writeln!(f, "{line:>5} | {text}\n      | {underline}")?;
                }
            }
            lines.try_for_each(|line| writeln!(f, "      {line}"))?;
        }
        match self.list.len() {
            1 => write!(f, "1 error in {path}"),
            MAX_PROBLEMS => write!(f, "{MAX_PROBLEMS} errors in {path}, and perhaps more"),
            count => write!(f, "{count} errors in {path}"),
        }
    }
}

impl std::error::Error for Problems {}

/// Collects problems.
#[derive(Default)]
pub(super) struct Report {
    /// The file's text, once it is read.
    pub text: String,
    found: Vec<(Option<Range<usize>>, String)>,
}

impl Report {
    /// A problem with a value. The values of its variables, which may be secrets, are left out.
    pub fn at(&mut self, node: &Node, message: impl Display) {
        self.at_span(node.span.clone(), node.redact(&message.to_string()));
    }

    /// A problem with the key that a value is under.
    pub fn at_key(&mut self, node: &Node, message: impl Display) {
        self.at_span(node.key_span.clone(), message);
    }

    pub fn at_span(&mut self, span: Range<usize>, message: impl Display) {
        self.found.push((Some(span), message.to_string()));
    }

    /// A problem that no line is to blame for.
    pub fn general(&mut self, message: impl Display) {
        self.found.push((None, message.to_string()));
    }

    pub fn count(&self) -> usize {
        self.found.len()
    }

    pub fn append(&mut self, other: Self) {
        self.found.extend(other.found);
    }

    /// The result, if nothing was wrong.
    pub fn finish<T>(mut self, path: &Path, result: Option<T>) -> Result<T, Problems> {
        if let Some(result) = result.filter(|_| self.found.is_empty()) {
            return Ok(result);
        }
        self.found.sort_by_key(|(span, _)| span.as_ref().map(|span| span.start));
        self.found.dedup();
        let problem = |(span, message): (Option<_>, _)| Problem {
            place: span.map(|span| Place::new(&self.text, span)),
            message,
        };
        let list = self.found.into_iter().take(MAX_PROBLEMS).map(problem).collect();
        Err(Problems { path: path.into(), list })
    }
}
