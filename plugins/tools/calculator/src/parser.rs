//! Reads an expression and works it out in one pass.
//!
//! From loosest to tightest: `+ -`; `* / // %` and implied products such as `2pi`; signs; powers,
//! which group from the right; the suffixes `! % ° ² ³`. An error gives a position, counted in
//! characters from 1.

use crate::functions::{self, Function, KNOWN_NAMES};
use crate::literal::{self, Comma};
use crate::number::{Computed, Number};

/// Keeps the recursion well inside a plugin's stack.
const MAX_DEPTH: usize = 64;

type Parsed<T = Number> = Result<T, String>;
type Operator = fn(&Number, &Number) -> Computed;

pub fn evaluate(expression: &str) -> Parsed {
    let text = expression.chars().map(plain_form).collect();
    let mut parser = Parser { text, at: 0, depth: 0, comma: Comma::Thousands };
    let value = parser.sum()?;
    if parser.peek().is_some() { Err(parser.expected("an operator")) } else { Ok(value) }
}

/// One character for one, so that positions still match what was typed.
fn plain_form(typed: char) -> char {
    let plain = match typed {
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(typed) - 0xfee0).unwrap_or(typed),
        '×' | '✕' | '✖' | '·' | '⋅' | '∗' => '*',
        '÷' | '∕' => '/',
        '−' | '–' | '—' => '-',
        '【' | '〔' => '[',
        '】' | '〕' => ']',
        '。' => '.',
        _ if typed.is_whitespace() => ' ',
        _ => typed,
    };
    plain.to_ascii_lowercase()
}

struct Parser {
    text: Vec<char>,
    at: usize,
    depth: usize,
    comma: Comma,
}

impl Parser {
    fn sum(&mut self) -> Parsed {
        let mut value = self.product()?;
        loop {
            let operator: Operator = match self.peek() {
                Some('+') => Number::plus,
                Some('-') => Number::minus,
                _ => return Ok(value),
            };
            let at = self.at;
            self.at += 1;
            value = located(operator(&value, &self.product()?), at)?;
        }
    }

    fn product(&mut self) -> Parsed {
        let mut value = self.signed()?;
        while let Some((operator, length)) = self.product_operator() {
            let at = self.at;
            self.at += length;
            value = located(operator(&value, &self.signed()?), at)?;
        }
        Ok(value)
    }

    /// The next operator, if it belongs in a product, and its length.
    fn product_operator(&mut self) -> Option<(Operator, usize)> {
        self.skip_spaces();
        let (operator, length): (Operator, usize) = match &self.text[self.at..] {
            ['*', ..] => (Number::times, 1),
            ['/', '/', ..] => (Number::floor_over, 2),
            ['/', ..] => (Number::over, 1),
            ['%', ..] => (Number::modulo, 1),
            ['m', 'o', 'd', ' ', ..] => (Number::modulo, 3),
            // `3 x 4` is a product, but `2x + 1` has an unknown in it.
            ['x', rest @ ..] if matches!(first_visible(rest), Some('0'..='9' | '(')) => {
                (Number::times, 1)
            }
            ['(' | '[' | '{' | '√' | 'π' | 'a'..='z', ..] => (Number::times, 0),
            _ => return None,
        };
        Some((operator, length))
    }

    /// Every recursion passes through here, so this is where depth is counted.
    fn signed(&mut self) -> Parsed {
        let next = self.peek();
        let at = self.at;
        if self.depth > MAX_DEPTH {
            return Err(fault(&format!("nesting deeper than {MAX_DEPTH} levels"), at));
        }
        self.depth += 1;
        let value = match next {
            Some(prefix @ ('+' | '-' | '√')) => {
                self.at += 1;
                let operand = self.signed()?;
                match prefix {
                    '-' => operand.negated(),
                    '√' => located(functions::square_root(&operand), at)?,
                    _ => operand,
                }
            }
            _ => self.power()?,
        };
        self.depth -= 1;
        Ok(value)
    }

    fn power(&mut self) -> Parsed {
        let base = self.suffixed()?;
        let at = self.at;
        let length = match &self.text[at..] {
            ['*', '*', ..] => 2,
            ['^', ..] => 1,
            _ => return Ok(base),
        };
        self.at += length;
        located(base.power(&self.signed()?), at)
    }

    fn suffixed(&mut self) -> Parsed {
        let mut value = self.operand()?;
        loop {
            self.skip_spaces();
            let result = match &self.text[self.at..] {
                ['!', '!', ..] => Err("the double factorial is not supported"),
                ['!', ..] => functions::factorial(&value),
                ['°', ..] => functions::radians(&value),
                ['²' | '³', '²' | '³', ..] => Err("a longer power needs `^`"),
                ['²', ..] => value.power(&Number::integer(2)),
                ['³', ..] => value.power(&Number::integer(3)),
                ['%', ..] if self.means_percent()? => value.over(&Number::integer(100)),
                _ => return Ok(value),
            };
            value = located(result, self.at)?;
            self.at += 1;
        }
    }

    /// A `%` with an operand after it is a remainder. Before a sign, the spacing decides.
    fn means_percent(&self) -> Parsed<bool> {
        let (before, after) = (&self.text[..self.at], &self.text[self.at + 1..]);
        let attached = before.last() != Some(&' ');
        match first_visible(after) {
            Some('-') if attached && after[0] == '-' => Err(fault(
                "`%` could be a percentage or a remainder (write `10% - 3` or `10 % -3`)",
                self.at,
            )),
            Some('+' | '-') => Ok(attached),
            Some('0'..='9' | '.' | '(' | '[' | '{' | '√' | 'π' | 'a'..='z') => Ok(false),
            _ => Ok(true),
        }
    }

    fn operand(&mut self) -> Parsed {
        match self.peek() {
            Some('0'..='9' | '.') => {
                let read = literal::read(&self.text[self.at..], self.comma);
                let (value, length) = located(read, self.at)?;
                self.at += length;
                Ok(value)
            }
            Some('(' | '[' | '{') => {
                let opened_at = self.at;
                self.at += 1;
                let value = self.sum()?;
                self.close(opened_at)?;
                Ok(value)
            }
            Some('a'..='z' | 'π') => self.named(),
            _ => Err(self.expected("a number")),
        }
    }

    fn named(&mut self) -> Parsed {
        let at = self.at;
        // Models often write Python or JavaScript.
        if self.text[at..].starts_with(&['m', 'a', 't', 'h', '.']) {
            self.at += 5;
        }
        let rest = self.text[self.at..].iter();
        let name: String = rest.take_while(|c| c.is_ascii_alphanumeric() || **c == 'π').collect();
        self.at += name.chars().count();

        if let Some(value) = functions::constant(&name) {
            return Ok(value);
        }
        let Some(function) = Function::named(&name) else {
            let problem = fault(&format!("unknown name `{name}`"), at);
            return Err(format!("{problem}; the names are {KNOWN_NAMES}"));
        };
        if self.peek() != Some('(') {
            return Err(self.expected(&format!("`(` after `{name}`")));
        }
        let (first, rest) = self.arguments(matches!(function, Function::Several(_)))?;
        located(function.apply(&first, &rest), at)
    }

    fn arguments(&mut self, takes_several: bool) -> Parsed<(Number, Vec<Number>)> {
        let opened_at = self.at;
        self.at += 1;
        let outer = self.comma;
        self.comma = if takes_several {
            Comma::Argument { spaced: self.text.windows(2).any(|pair| matches!(pair, [',', ' '])) }
        } else {
            Comma::Thousands
        };
        let first = self.sum()?;
        let mut rest = Vec::new();
        while self.peek() == Some(',') {
            self.at += 1;
            rest.push(self.sum()?);
        }
        self.comma = outer;
        self.close(opened_at)?;
        Ok((first, rest))
    }

    fn close(&mut self, opened_at: usize) -> Parsed<()> {
        let opener = self.text[opened_at];
        let closer = match opener {
            '(' => ')',
            '[' => ']',
            _ => '}',
        };
        match self.peek() {
            Some(found) if found == closer => {
                self.at += 1;
                Ok(())
            }
            Some(_) => Err(self.expected(&format!("an operator or `{closer}`"))),
            None => Err(fault(&format!("unclosed `{opener}`"), opened_at)),
        }
    }

    fn skip_spaces(&mut self) {
        while self.text.get(self.at) == Some(&' ') {
            self.at += 1;
        }
    }

    fn peek(&mut self) -> Option<char> {
        self.skip_spaces();
        self.text.get(self.at).copied()
    }

    fn expected(&self, wanted: &str) -> String {
        match self.text.get(self.at) {
            Some(found) => fault(&format!("expected {wanted} but found `{found}`"), self.at),
            None => fault(&format!("expected {wanted} but the expression ends"), self.at),
        }
    }
}

fn first_visible(text: &[char]) -> Option<char> {
    text.iter().copied().find(|c| *c != ' ')
}

fn located<T>(result: Computed<T>, index: usize) -> Parsed<T> {
    result.map_err(|cause| fault(cause, index))
}

fn fault(cause: &str, index: usize) -> String {
    format!("{cause} at position {}", index + 1)
}
