//! A user's formula, checked and spelt for `exmex`.
//!
//! `exmex` would read `minutes` as `min`, and `-x^2` as `(-x)^2`. So every operand becomes a
//! numbered variable, a sign becomes an operator between `*` and `^`, and the commas of `min` and
//! `max` become the loosest operators.

use crate::{MOST_BYTES, MOST_DEPTH};

const FUNCTIONS: &str = "min, max, abs, log, exp and sqrt";
const COMPARISONS: [(&str, &str); 6] =
    [("<=", "["), (">=", "]"), ("==", "="), ("!=", "!"), ("<", "<"), (">", ">")];

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Number(f64),
    Name(usize),
}

#[derive(Default)]
pub struct Spelling {
    pub text: String,
    pub operands: Vec<Operand>,
    pub names: Vec<String>,
    level: Level,
    outer: Vec<Level>,
}

/// What has been seen within one pair of brackets.
#[derive(Default)]
struct Level {
    /// What a comma stands for, in `min` or `max`.
    comma: Option<&'static str>,
    has_comma: bool,
    has_comparison: bool,
    follows_power: bool,
}

impl Spelling {
    pub fn of(formula: &str) -> Result<Self, String> {
        if formula.len() > MOST_BYTES {
            return Err(format!("it is longer than the limit of {MOST_BYTES} bytes"));
        }
        // Text that is copied from a paper has its signs.
        let (mut spelling, formula) = (Self::default(), formula.replace('−', "-"));
        let mut rest = spelling.operand(&formula)?.trim_start();
        while !rest.is_empty() {
            rest = match rest.strip_prefix(')') {
                Some(after) => spelling.close().map(|()| after)?,
                None => spelling.operator(rest).and_then(|after| spelling.operand(after))?,
            }
            .trim_start();
        }
        if spelling.outer.is_empty() {
            Ok(spelling)
        } else {
            Err("a bracket is never closed".into())
        }
    }

    /// Reads any signs and opening brackets, and then a number or a name.
    fn operand<'a>(&mut self, mut rest: &'a str) -> Result<&'a str, String> {
        loop {
            let unsigned =
                rest.trim_start_matches(|c: char| c.is_whitespace() || c == '+' || c == '-');
            if rest[..rest.len() - unsigned.len()].matches('-').count() % 2 == 1 {
                self.text += if self.level.follows_power { " neg " } else { " 0 ~ " };
            }
            let end = unsigned.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == '.'));
            let (word, after) = unsigned.split_at(end.unwrap_or(unsigned.len()));
            if word.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
                return self.number(unsigned, word.len());
            } else if let Some(inside) = after.trim_start().strip_prefix('(') {
                self.open(word)?;
                rest = inside;
            } else if !word.is_empty() {
                self.name(word);
                return Ok(after);
            } else if let Some(inside) = after.strip_prefix('{') {
                let (name, after) = inside.split_once('}').ok_or("a brace is never closed")?;
                self.name(name.trim());
                return Ok(after);
            } else {
                return Err(format!("a number or a name is missing {}", place(after)));
            }
        }
    }

    /// Reads a number that is `length` long, unless its exponent has a sign.
    fn number<'a>(&mut self, rest: &'a str, mut length: usize) -> Result<&'a str, String> {
        if rest[..length].ends_with(['e', 'E']) && rest[length..].starts_with(['+', '-']) {
            length += 1 + rest[length + 1..].bytes().take_while(u8::is_ascii_digit).count();
        }
        let (digits, after) = rest.split_at(length);
        let number = digits.parse().map_err(|_| {
            format!("the number {} is not one; multiply with *, and put a name that starts with a digit in braces", place(rest))
        })?;
        self.push(Operand::Number(number));
        Ok(after)
    }

    fn name(&mut self, name: &str) {
        let index = self.names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.names.push(name.into());
            self.names.len() - 1
        });
        self.push(Operand::Name(index));
    }

    fn push(&mut self, operand: Operand) {
        // Variables are passed in alphabetical order.
        self.text += &format!("{{{:05}}}", self.operands.len());
        self.operands.push(operand);
    }

    fn open(&mut self, function: &str) -> Result<(), String> {
        let (prefix, comma) = match function {
            "min" => ("", Some("&")),
            "max" => ("", Some("|")),
            "" | "abs" | "log" | "exp" | "sqrt" => (function, None),
            _ => return Err(format!("there is no function {}, only {FUNCTIONS}", place(function))),
        };
        if self.outer.len() == MOST_DEPTH {
            return Err(format!("its brackets are deeper than the limit of {MOST_DEPTH}"));
        }
        self.text += &format!(" {prefix}(");
        self.outer.push(std::mem::replace(&mut self.level, Level { comma, ..Level::default() }));
        Ok(())
    }

    fn close(&mut self) -> Result<(), String> {
        if self.level.comma.is_some() && !self.level.has_comma {
            return Err("min and max take two or more numbers".into());
        }
        self.level = self.outer.pop().ok_or("a bracket is closed that was never opened")?;
        self.text.push(')');
        Ok(())
    }

    fn operator<'a>(&mut self, rest: &'a str) -> Result<&'a str, String> {
        let level = &mut self.level;
        let power = ["^", "**"].into_iter().find(|symbol| rest.starts_with(symbol));
        let followed_power = std::mem::replace(&mut level.follows_power, power.is_some());
        let comparison = COMPARISONS.into_iter().find(|(typed, _)| rest.starts_with(typed));
        let (typed, symbol) = match (power, comparison, level.comma) {
            (Some(_), ..) if followed_power => return Err("write a^b^c with brackets".into()),
            (Some(typed), ..) => (typed, "^"),
            (_, Some(_), _) if level.has_comparison => {
                return Err("write a < b < c as (a < b) * (b < c)".into());
            }
            (_, Some(comparison), _) => {
                level.has_comparison = true;
                comparison
            }
            (.., Some(symbol)) if rest.starts_with(',') => {
                (level.has_comma, level.has_comparison) = (true, false);
                (",", symbol)
            }
            _ if rest.starts_with(['+', '-', '*', '/']) => (&rest[..1], &rest[..1]),
            _ if rest.starts_with(',') => {
                return Err("only min and max take a comma; decimals have a point".into());
            }
            _ if rest.starts_with('=') => return Err("compare with ==".into()),
            _ => {
                return Err(format!(
                    "an operator is missing {}; put a name with spaces or signs in braces",
                    place(rest)
                ));
            }
        };
        self.text += &format!(" {symbol} ");
        Ok(&rest[typed.len()..])
    }
}

fn place(rest: &str) -> String {
    match rest {
        "" => "at the end".into(),
        _ => format!("at {:?}", rest.chars().take(20).collect::<String>()),
    }
}
