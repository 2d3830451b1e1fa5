//! Text to trees of tokens. Comments and locations are dropped, and aliases are replaced.

use std::collections::HashMap;

use pipeproof_ir::Line;

use crate::Error;

const MAX_DEPTH: usize = 64;
/// How many bytes aliases may expand to, beyond a multiple of the file's size.
const EXPANSION_ALLOWANCE: usize = 1 << 24;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    /// A keyword, number, symbol, type or attribute, with any `<...>` that follows it.
    Word(String),
    /// Without its `%`.
    Value(String),
    /// Without its `^`.
    Label(String),
    /// With its quotes.
    Quoted(String),
    Mark(char),
    Arrow,
    /// What stands between this bracket and its partner, and the partner's line.
    Group(char, Vec<Tree>, Line),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Tree {
    pub token: Token,
    pub line: Line,
}

impl Tree {
    pub(super) fn word(&self) -> Option<&str> {
        if let Token::Word(word) = &self.token { Some(word) } else { None }
    }

    pub(super) fn value(&self) -> Option<&str> {
        if let Token::Value(name) = &self.token { Some(name) } else { None }
    }

    pub(super) fn group(&self, opener: char) -> Option<&[Tree]> {
        match &self.token {
            Token::Group(found, inside, _) if *found == opener => Some(inside),
            _ => None,
        }
    }

    pub(super) fn is(&self, mark: char) -> bool {
        self.token == Token::Mark(mark)
    }
}

/// The tokens with no needless space, and with `%` for each value.
pub(super) fn spell(trees: &[Tree]) -> String {
    let mut text = String::new();
    for tree in trees {
        match &tree.token {
            Token::Word(word) | Token::Quoted(word) => {
                if text.ends_with(is_in_word) {
                    text.push(' ');
                }
                text += word;
            }
            Token::Value(_) => text.push('%'),
            Token::Label(_) => text.push('^'),
            Token::Mark(mark) => text.push(*mark),
            Token::Arrow => text += "->",
            Token::Group(opener, inside, _) => {
                text += &format!("{opener}{}{}", spell(inside), partner(*opener));
            }
        }
    }
    text
}

fn partner(opener: char) -> char {
    match opener {
        '(' => ')',
        '[' => ']',
        '{' => '}',
        _ => '>',
    }
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '.')
}

pub(super) fn lex(text: &str) -> Result<Vec<Tree>, Error> {
    let room = EXPANSION_ALLOWANCE + 16 * text.len();
    let rest = text.trim_start_matches('\u{feff}');
    Lexer { rest, line: 1, aliases: HashMap::new(), room }.trees(None, 0)
}

struct Lexer<'t> {
    rest: &'t str,
    line: Line,
    aliases: HashMap<&'t str, String>,
    room: usize,
}

impl<'t> Lexer<'t> {
    fn error(&self, cause: impl Into<String>) -> Error {
        Error::new(self.line, cause)
    }

    fn take(&mut self, bytes: usize) -> &'t str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.line += taken.bytes().filter(|&it| it == b'\n').count() as Line;
        self.rest = rest;
        taken
    }

    fn length(&self, from: usize, accepts: impl Fn(char) -> bool) -> usize {
        self.rest[from..].find(|it| !accepts(it)).map_or(self.rest.len(), |end| from + end)
    }

    fn skip_space(&mut self) {
        loop {
            self.take(self.length(0, char::is_whitespace));
            if !self.rest.starts_with("//") {
                return;
            }
            self.take(self.length(0, |it| it != '\n'));
        }
    }

    fn trees(&mut self, opener: Option<(char, Line)>, depth: usize) -> Result<Vec<Tree>, Error> {
        if depth > MAX_DEPTH {
            return Err(self.error(format!("brackets are nested more than {MAX_DEPTH} deep")));
        }
        let mut trees = Vec::new();
        loop {
            self.skip_space();
            match (self.rest.chars().next(), opener) {
                (None, None) => return Ok(trees),
                (None, Some((it, line))) => {
                    return Err(Error::new(line, format!("this `{it}` is never closed")));
                }
                (Some(next), Some((it, _))) if next == partner(it) => {
                    self.take(1);
                    return Ok(trees);
                }
                (Some('#' | '!'), None) if self.define_alias()? => {}
                _ => {
                    let line = self.line;
                    trees.extend(self.token(depth)?.map(|token| Tree { token, line }));
                }
            }
        }
    }

    /// Reads `#name = ...` to the end of its line, if that is what comes next.
    fn define_alias(&mut self) -> Result<bool, Error> {
        let end = self.length(1, is_in_word);
        if !self.rest[end..].trim_start().starts_with('=') {
            return Ok(false);
        }
        let name = self.take(end);
        self.take(self.length(0, char::is_whitespace) + 1);
        self.skip_space();
        let (mut meaning, mut line) = (Vec::new(), self.line);
        while self.line == line && !self.rest.is_empty() {
            meaning.extend(self.token(1)?.map(|token| Tree { token, line }));
            line = self.line;
            self.skip_space();
        }
        self.aliases.insert(name, spell(&meaning));
        Ok(true)
    }

    /// The next token, unless it is a location.
    fn token(&mut self, depth: usize) -> Result<Option<Token>, Error> {
        let (line, first) = (self.line, self.rest.chars().next().unwrap_or(' '));
        Ok(Some(match first {
            '{' if self.rest.starts_with("{-#") => {
                let end = self.rest.find("#-}").ok_or_else(|| self.error("`{-#` never ends"))?;
                let resources: String = self.take(end + 3).split_whitespace().collect();
                Token::Word(format!("file.resources{resources}"))
            }
            '<' if !self.rest.starts_with("<{") => Token::Word(self.angles()?),
            '(' | '[' | '{' | '<' => {
                self.take(1);
                let inside = self.trees(Some((first, line)), depth + 1)?;
                Token::Group(first, inside, self.line)
            }
            '"' => Token::Quoted(self.quoted()?.into()),
            '%' | '^' => {
                let end = self.length(1, |it| is_in_word(it) || matches!(it, '-' | '#'));
                let name = &self.take(end)[1..];
                let name = name.strip_suffix("#0").unwrap_or(name).into();
                if first == '%' { Token::Value(name) } else { Token::Label(name) }
            }
            '-' if self.rest.starts_with("->") => {
                self.take(2);
                Token::Arrow
            }
            ',' | ':' | '=' | '*' | '+' | '?' | '|' => {
                self.take(1);
                Token::Mark(first)
            }
            _ if self.rest.starts_with("loc(") => {
                self.take(4);
                self.trees(Some(('(', line)), depth + 1)?;
                return Ok(None);
            }
            _ if is_in_word(first) || "#!@-".contains(first) => Token::Word(self.word()?),
            _ => return Err(self.error(format!("unexpected `{}`", first.escape_default()))),
        }))
    }

    fn word(&mut self) -> Result<String, Error> {
        let mut end = self.length(1, is_in_word);
        let is_number = self.rest.starts_with(|it: char| it.is_ascii_digit() || it == '-');
        if is_number
            && self.rest[..end].ends_with(['e', 'E'])
            && self.rest[end..].starts_with(['+', '-'])
        {
            end = self.length(end + 1, is_in_word);
        }
        let name = self.take(end);
        match self.rest.chars().next() {
            Some('<') => Ok(name.to_string() + &self.angles()?),
            Some('"') if name == "@" => Ok(format!("@{}", self.quoted()?.trim_matches('"'))),
            _ => self.resolve(name),
        }
    }

    fn resolve(&mut self, name: &str) -> Result<String, Error> {
        let meaning = self.aliases.get(name).map_or(name, String::as_str);
        let room = self.room.checked_sub(meaning.len());
        self.room = room.ok_or_else(|| self.error("the aliases expand to too much text"))?;
        Ok(meaning.into())
    }

    fn quoted(&mut self) -> Result<&'t str, Error> {
        let mut is_escaped = true;
        for (at, c) in self.rest.char_indices().take_while(|it| it.1 != '\n') {
            if c == '"' && !is_escaped {
                return Ok(self.take(at + 1));
            }
            is_escaped = c == '\\' && !is_escaped;
        }
        Err(self.error("this string is never closed"))
    }

    /// From `<` to its partner. Each dialect has its own grammar in there.
    fn angles(&mut self) -> Result<String, Error> {
        let (line, mut text, mut depth) = (self.line, String::new(), 0);
        loop {
            let unspaced = self.rest.len();
            self.skip_space();
            let Some(next) = self.rest.chars().next() else {
                return Err(Error::new(line, "this `<` is never closed"));
            };
            if self.rest.len() < unspaced && is_in_word(next) && text.ends_with(is_in_word) {
                text.push(' ');
            }
            match next {
                '"' => text += self.quoted()?,
                '#' | '!' => {
                    let name = self.take(self.length(1, is_in_word));
                    text += &self.resolve(name)?;
                }
                _ if ["->", ">=", "<="].iter().any(|it| self.rest.starts_with(it)) => {
                    text += self.take(2);
                }
                _ => {
                    depth += i32::from(next == '<') - i32::from(next == '>');
                    text += self.take(next.len_utf8());
                    if depth <= 0 {
                        return Ok(text);
                    }
                }
            }
        }
    }
}
