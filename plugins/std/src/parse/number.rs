//! Numbers as programs and spreadsheets spell them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
pub enum Decimal {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

const NOT_A_NUMBER: &str = "is not a number";
const AMBIGUOUS: &str = r#"can be read two ways; set `decimal` to "." or ",""#;

pub struct Numbers {
    decimal: Option<Decimal>,
    pub habit: Habit,
    plain: String,
}

/// What is known of how a text writes its numbers.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Habit {
    /// Mostly as programs do.
    #[default]
    Usual,
    /// `1.234` is as likely to be a thousand and more, until a number such as `1.5` settles it.
    Doubtful,
    Settled(char),
}

impl Numbers {
    pub fn new(decimal: Option<Decimal>) -> Self {
        Self { decimal, habit: Habit::Usual, plain: String::new() }
    }

    #[inline]
    pub fn int(&mut self, text: &str) -> Result<i64, &'static str> {
        text.parse().or_else(|_| whole(self.respell(text, true)?))
    }

    #[inline]
    pub fn float(&mut self, text: &str) -> Result<f64, &'static str> {
        let is_plain = matches!(self.habit, Habit::Usual | Habit::Settled('.'))
            && self.decimal != Some(Decimal::Comma);
        match text.parse::<f64>() {
            Ok(float) if is_plain && float.is_finite() => Ok(float),
            _ => self
                .respell(text, false)?
                .parse()
                .ok()
                .filter(|it: &f64| it.is_finite())
                .ok_or(NOT_A_NUMBER),
        }
    }

    /// The number with no marks between its thousands, and a point before its fraction.
    fn respell(&mut self, text: &str, is_int: bool) -> Result<&str, &'static str> {
        let digits = text.strip_prefix(['-', '\u{2212}', '+']).unwrap_or(text);
        let (digits, exponent) = digits.split_at(digits.find(['e', 'E']).unwrap_or(digits.len()));
        let mark = match self.decimal {
            Some(Decimal::Point) => '.',
            Some(Decimal::Comma) => ',',
            None => self.find_mark(digits, is_int, !exponent.is_empty())?,
        };
        let (integer, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
        let mut groups = integer.split(['.', ',', ' ', '\'', '\u{2019}', '\u{a0}', '\u{202f}']);
        let (first, last) = (groups.next().unwrap_or_default(), groups.clone().next_back());
        // India has groups of two before the last three.
        let is_grouped = (1..=3).contains(&first.len())
            && last.is_some_and(|last| last.len() == 3)
            && groups.clone().all(|group| (2..=3).contains(&group.len()));
        if last.is_some() && !is_grouped {
            return Err(NOT_A_NUMBER);
        }
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
        if self.habit == Habit::Doubtful && is_digits(first) && is_digits(fraction) {
            self.habit = Habit::Settled(mark);
        }
        self.plain.clear();
        let sign = if text.starts_with(['-', '\u{2212}']) { "-" } else { "" };
        self.plain.extend([sign, first].into_iter().chain(groups).chain([".", fraction, exponent]));
        Ok(&self.plain)
    }

    fn find_mark(
        &self,
        digits: &str,
        is_int: bool,
        has_exponent: bool,
    ) -> Result<char, &'static str> {
        let Some(at) = digits.rfind(['.', ',']) else { return Ok('.') };
        let (before, after) = (&digits[..at], &digits[at + 1..]);
        let (mark, other) = if digits[at..].starts_with('.') { ('.', ',') } else { (',', '.') };
        let may_group =
            after.len() == 3 && (1..=3).contains(&before.len()) && !before.starts_with('0');
        match (mark, self.habit) {
            _ if before.contains(mark) => Ok(other),
            _ if !may_group || has_exponent => Ok(mark),
            (_, Habit::Settled(mark)) => Ok(mark),
            ('.', Habit::Usual) if !is_int => Ok(mark),
            (',', Habit::Usual) if is_int => Ok(other),
            _ => Err(AMBIGUOUS),
        }
    }
}

/// The integer that a number such as `12.0` or `1e3` stands for.
pub fn whole(plain: &str) -> Result<i64, &'static str> {
    let (integer, fraction) = plain.split_once('.').unwrap_or((plain, ""));
    if let (Ok(int), true) = (integer.parse(), fraction.bytes().all(|digit| digit == b'0')) {
        return Ok(int);
    }
    match plain.parse::<f64>() {
        Ok(float) if float.fract() != 0.0 => Err("is not a whole number"),
        // Past this, a float has lost digits.
        Ok(float) if float.abs() >= 2_f64.powi(53) => Err("is too large for an int"),
        Ok(float) => Ok(float as i64),
        Err(_) => Err(NOT_A_NUMBER),
    }
}
