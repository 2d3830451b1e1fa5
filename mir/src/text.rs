//! The lexical rules that MIR shares with LLVM IR.

use std::borrow::Cow;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::str::FromStr;

use memchr::memchr;

/// The bytes of a bare name.
static IN_NAME: [bool; 256] = byte_set(b"-$._", true);

/// Those, and the sigils.
static STARTS_NAME: [bool; 256] = byte_set(b"-$._@%!#", true);

/// The bytes that open or close something.
static MARKS: [bool; 256] = byte_set(b"([{<)]}>\"/", false);

/// Those that open something.
static OPENERS: [bool; 256] = byte_set(b"([{<\"/", false);

/// For each byte, whether it is among `members`, or is a letter or a digit if those count.
pub(crate) const fn byte_set(members: &[u8], has_alphanumerics: bool) -> [bool; 256] {
    let (mut set, mut at) = ([false; 256], 0);
    while at < set.len() {
        set[at] = has_alphanumerics && (at as u8).is_ascii_alphanumeric();
        at += 1;
    }
    at = 0;
    while at < members.len() {
        set[members[at] as usize] = true;
        at += 1;
    }
    set
}

#[inline]
pub(crate) fn is_in_name(byte: u8) -> bool {
    IN_NAME[usize::from(byte)]
}

/// The position of the first byte outside brackets and quotes at which `stop` holds.
pub(crate) fn find_outside(text: &str, stop: impl Fn(&[u8]) -> bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = 0;
    loop {
        at = (at..bytes.len()).find(|&at| OPENERS[usize::from(bytes[at])] || stop(&bytes[at..]))?;
        if stop(&bytes[at..]) {
            return Some(at);
        }
        at = end_of_group(text, at)?;
    }
}

/// The position after the brackets, the string or the comment that starts at `at`.
fn end_of_group(text: &str, mut at: usize) -> Option<usize> {
    let (bytes, mut depth) = (text.as_bytes(), 0u32);
    loop {
        match bytes[at] {
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' | b'>' => depth -= 1,
            b'"' => at += memchr(b'"', &bytes[at + 1..])? + 1,
            b'/' if bytes.get(at + 1) == Some(&b'*') => at += text[at..].find("*/")? + 1,
            _ => {}
        }
        at += 1;
        if depth == 0 {
            return Some(at);
        }
        at += bytes[at..].iter().position(|&byte| MARKS[usize::from(byte)])?;
    }
}

/// The same, where `stop` holds only at a byte of `candidates`, which has each opener too.
#[inline]
fn find_among(text: &str, candidates: &[bool; 256], stop: fn(&[u8]) -> bool) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    loop {
        at += bytes[at..].iter().position(|&byte| candidates[usize::from(byte)])?;
        if stop(&bytes[at..]) {
            return Some(at);
        }
        at = if OPENERS[usize::from(bytes[at])] { end_of_group(text, at)? } else { at + 1 };
    }
}

/// The position of the first `=` or `::` outside brackets and quotes.
pub(crate) fn divider(text: &str) -> Option<usize> {
    static CANDIDATES: [bool; 256] = byte_set(b"([{<\"/=:", false);
    find_among(text, &CANDIDATES, |at| matches!(at, [b'=', ..] | [b':', b':', ..]))
}

/// The first item of a list, trimmed, and what follows its comma if it has one.
#[inline]
pub(crate) fn item(list: &str) -> (&str, Option<&str>) {
    static CANDIDATES: [bool; 256] = byte_set(b"([{<\"/,", false);
    match find_among(list, &CANDIDATES, |at| at[0] == b',') {
        Some(comma) => (list[..comma].trim_ascii(), Some(&list[comma + 1..])),
        None => (list.trim_ascii(), None),
    }
}

/// The trimmed items of a list with commas between them.
pub(crate) fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(list).filter(|list| !list.trim_ascii().is_empty());
    std::iter::from_fn(move || {
        let first;
        (first, rest) = item(rest?);
        Some(first)
    })
}

/// What is inside the bracket that `text` starts with, and what comes after it.
pub(crate) fn bracketed(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix(['(', '[', '{', '<'])?;
    let end = find_outside(inside, |at| matches!(at[0], b')' | b']' | b'}' | b'>'))?;
    Some((&inside[..end], &inside[end + 1..]))
}

/// `line` without its comment, trimmed.
pub(crate) fn uncommented(line: &str) -> &str {
    let comment =
        memchr(b';', line.as_bytes()).and_then(|_| find_outside(line, |at| at[0] == b';'));
    line[..comment.unwrap_or(line.len())].trim_ascii()
}

/// Whether `line` has a `/*` outside quotes, with no `*/` after it.
pub(crate) fn leaves_comment_open(mut line: &str) -> bool {
    while let Some(at) = line.find(['"', '/']) {
        line = match line[at..].split_at(1) {
            ("\"", rest) => rest.split_once('"').unwrap_or_default().1,
            (_, rest) => match rest.strip_prefix('*').map(|inside| inside.split_once("*/")) {
                Some(None) => return true,
                Some(Some((_, after))) => after,
                None => rest,
            },
        };
    }
    false
}

/// Splits `text` before the first byte that is not `wanted`, which must treat all but ASCII alike.
pub(crate) fn span(text: &str, wanted: impl Fn(u8) -> bool) -> (&str, &str) {
    text.split_at(text.bytes().position(|byte| !wanted(byte)).unwrap_or(text.len()))
}

/// The number that `text` starts with, if that is short and spelt in the one way, and the rest.
#[inline]
pub(crate) fn numeral(text: &str) -> Option<(u32, &str)> {
    let (bytes, mut length, mut number) = (text.as_bytes(), 0, 0u32);
    while let Some(digit @ 0..10) = bytes.get(length).map(|it| it.wrapping_sub(b'0')) {
        (length, number) = (length + 1, number.wrapping_mul(10).wrapping_add(digit.into()));
    }
    (length == 1 || (2..10).contains(&length) && bytes[0] != b'0')
        .then(|| (number, &text[length..]))
}

/// The same, if it is all of `text`.
pub(crate) fn number(text: &str) -> Option<u32> {
    numeral(text).filter(|it| it.1.is_empty()).map(|it| it.0)
}

/// The decimal number that is all of `text`. Unlike Rust, llc takes no `+` before one.
pub(crate) fn decimal<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

/// The same, of hexadecimal digits.
pub(crate) fn hexadecimal(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

/// Whether `number` starts with a zero that is not all of it. To llc's YAML, that makes it octal.
pub(crate) fn has_leading_zero(number: &str) -> bool {
    matches!(number.as_bytes(), [b'0', _, ..] | [b'-' | b'+', b'0', _, ..])
}

/// The first word, and the trimmed rest.
#[inline]
pub(crate) fn word(text: &str) -> (&str, &str) {
    let end = text.bytes().position(|byte| byte.is_ascii_whitespace()).unwrap_or(text.len());
    (&text[..end], text[end..].trim_ascii_start())
}

/// The bare or quoted name that `text` starts with, without its quotes, and the rest.
#[inline]
pub(crate) fn name(text: &str) -> (&str, &str) {
    let quoted = text.strip_prefix('"').and_then(|inside| inside.split_once('"'));
    quoted.unwrap_or_else(|| span(text, is_in_name))
}

/// Each name in `text` that follows `sigil`.
pub(crate) fn names(mut text: &str, sigil: char) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        loop {
            let at = text.find([sigil, '"'])?;
            let is_string = text[at..].starts_with('"');
            let (found, rest) = name(&text[at + usize::from(!is_string)..]);
            text = if is_string && found.is_empty() { &text[at + 1..] } else { rest };
            if !is_string {
                return Some(found);
            }
        }
    })
}

/// The names with their sigils, the strings and the single marks of LLVM IR, less its comments.
pub(crate) fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_ascii_start();
        while text.starts_with(';') {
            text = text.split_once('\n')?.1.trim_ascii_start();
        }
        let length = match text.as_bytes() {
            [] => return None,
            [b'"', ..] => (text.len() - name(text).1.len()).max(1),
            [b'@' | b'%' | b'!' | b'#', b'"', ..] => text.len() - name(&text[1..]).1.len(),
            [first, rest @ ..] if STARTS_NAME[usize::from(*first)] => {
                1 + rest.iter().take_while(|&&byte| is_in_name(byte)).count()
            }
            _ => text.chars().next()?.len_utf8(),
        };
        let token;
        (token, text) = text.split_at(length);
        Some(token)
    })
}

/// What the whitespace outside brackets and quotes cuts `text` into.
pub(crate) fn words(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_ascii_start();
        let end = find_outside(text, |at| at[0].is_ascii_whitespace()).unwrap_or(text.len());
        let word;
        (word, text) = text.split_at(end);
        Some(word).filter(|it| !it.is_empty())
    })
}

/// The bytes that the inside of a quoted string stands for.
pub(crate) fn unescaped_bytes(mut text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    while let Some((plain, escape)) = text.split_once('\\') {
        bytes.extend(plain.bytes());
        let byte = escape.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.unwrap_or(b'\\'));
        text =
            if byte.is_some() { &escape[2..] } else { escape.strip_prefix('\\').unwrap_or(escape) };
    }
    bytes.extend(text.bytes());
    bytes
}

/// The name that the inside of a quoted name stands for.
pub(crate) fn unescaped(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    String::from_utf8(unescaped_bytes(text)).map_or(text.into(), Cow::Owned)
}

/// Each line of `text` with its ending, and the position at which it starts.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (start, rest) = (next, text.as_bytes().get(next..).filter(|it| !it.is_empty())?);
        next += memchr(b'\n', rest).map_or(rest.len(), |end| end + 1);
        Some((start, &text[start..next]))
    })
}

/// The lines that `text` starts with, for as long as each starts with a space.
pub(crate) fn indented(text: &str) -> &str {
    const CHUNK: usize = 32;
    let bytes @ [b' ', later @ ..] = text.as_bytes() else { return "" };
    let ends = |(&byte, &next): (&u8, &u8)| (byte == b'\n') & (next != b' ');
    // With no early exit, a chunk is vectorised.
    let goes_on = |(a, b): &(&[u8; CHUNK], &[u8; CHUNK])| {
        !a.iter().zip(*b).fold(false, |any, pair| any | ends(pair))
    };
    let chunks = bytes.as_chunks().0.iter().zip(later.as_chunks().0);
    let skipped = CHUNK * chunks.take_while(goes_on).count();
    let end = bytes[skipped..].iter().zip(&later[skipped..]).position(ends);
    &text[..end.map_or(text.len(), |at| skipped + at + 1)]
}

/// A number that stands for `text`, where only its equality with another's matters.
pub(crate) fn digest(text: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(text)
}
