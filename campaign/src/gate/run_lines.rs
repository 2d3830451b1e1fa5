//! The llc commands of one of LLVM's tests.

use crate::llc::{Input, Recipe, options};
use crate::preset::key;

/// The options that only choose what llc prints, or where it stops. A `*` stands for any ending.
const PRINTING: &str = "o x filetype stop-before stop-after debug debug-only debug-pass stats \
    stats-json time-passes print-* filter-print-funcs filter-passes pass-remarks* simplify-mir \
    pipeliner-annotate-for-testing pipeliner-dbg-res pipeliner-show-mask info-output-file";

/// The options among those whose value may be the next word.
const VALUED: &str = "o x filetype stop-before stop-after debug-only run-pass";

/// How each llc command of `test` runs the pipeliner, or why it cannot be used. There is at least one.
pub(super) fn recipes(test: &Input) -> Vec<Result<Recipe, String>> {
    if directives(&test.text, "XFAIL:").any(|it| it == "*") {
        return vec![Err("it is expected to fail (XFAIL)".into())];
    }
    let (mut lines, mut is_continued) = (Vec::<String>::new(), false);
    for line in directives(&test.text, "RUN:") {
        let start = if is_continued { lines.pop().unwrap_or_default() } else { String::new() };
        is_continued = line.ends_with('\\');
        lines.push(format!("{start} {}", line.trim_end_matches('\\')));
    }
    let mut found = Vec::new();
    for recipe in lines.iter().flat_map(|line| commands(line, test.is_mir)) {
        if !found.contains(&recipe) {
            found.push(recipe);
        }
    }
    match (&found[..], &lines[..]) {
        ([], []) => vec![Err("it has no RUN line: give a --preset".into())],
        ([], _) => vec![Err("none of its RUN lines runs llc".into())],
        _ => found,
    }
}

pub(super) fn has_any(test: &Input) -> bool {
    directives(&test.text, "RUN:").next().is_some()
}

/// `test` without the comments that lit and FileCheck would take for their own.
pub(crate) fn without_directives(test: &Input) -> String {
    let is_kept = |line: &&str| {
        let is_comment = line.trim_start().starts_with([';', '#']);
        !is_comment || !["RUN:", "XFAIL:", "REQUIRES:", "CHECK"].iter().any(|it| line.contains(it))
    };
    test.text.split_inclusive('\n').filter(is_kept).collect()
}

fn directives<'t>(text: &'t str, keyword: &'t str) -> impl Iterator<Item = &'t str> {
    let comments = text.lines().filter(|line| line.trim_start().starts_with([';', '#', '/']));
    comments.filter_map(move |line| Some(line.split_once(keyword)?.1.trim()))
}

/// The llc commands of one line.
fn commands(line: &str, is_mir: bool) -> Vec<Result<Recipe, String>> {
    let Some(words) = shlex::split(&spaced(line)) else {
        let unreadable = "a RUN line has a quote that is not closed".to_owned();
        return line.contains("llc").then_some(Err(unreadable)).into_iter().collect();
    };
    let is_llc = |word: &String| {
        let name = word.rsplit('/').next().unwrap_or(word).trim_start_matches('%');
        name == "llc" || name == "llc_dwarf" || name.starts_with("llc-")
    };
    let command = |words: &[String]| {
        let (prefix, rest) = words.split_at(words.iter().position(is_llc)?);
        match prefix.first().map(String::as_str) {
            Some("not") => Some(Err("its llc is expected to fail (`not llc`)".into())),
            None | Some("env" | "%if") => Some(recipe(&rest[1..], is_mir)),
            Some(_) => None,
        }
    };
    words.split(|word| ["|", "&", ";", "%}"].contains(&word.as_str())).filter_map(command).collect()
}

/// `line` with spaces around the shell's operators, where they are not quoted.
fn spaced(line: &str) -> String {
    let (mut out, mut quote) = (String::new(), None);
    for c in line.replace("2>&1", "").replace("&>", " >").replace(" 2>", " >").chars() {
        match (quote, c) {
            (None, '|' | '&' | ';' | '<' | '>') => out.extend([' ', c, ' ']),
            _ => out.push(c),
        }
        quote = match (quote, c) {
            (None, '"' | '\'') => Some(c),
            _ => quote.filter(|&open| open != c),
        };
    }
    out
}

fn recipe(arguments: &[String], is_mir: bool) -> Result<Recipe, String> {
    let is_among = |list: &str, flag: &str| {
        list.split_whitespace().any(|name| match name.strip_suffix('*') {
            Some(start) => key(flag).starts_with(start),
            None => key(flag) == name,
        })
    };
    let (mut flags, mut passes, mut reads_test) = (Vec::new(), Vec::new(), false);
    let mut words = arguments.iter().map(String::as_str).peekable();
    while let Some(word) = words.next() {
        let mut value = word.split_once('=').map(|(_, value)| value);
        if value.is_none() && word.starts_with('-') && is_among(VALUED, word) {
            value = words.next();
        }
        match word {
            "%s" => reads_test = true,
            "<" | "-" => {}
            ">" => drop(words.next_if_eq(&">").and_then(|_| words.next()).or_else(|| words.next())),
            _ if !word.starts_with('-') => flags.push(word.to_owned()),
            _ if key(word) == "run-pass" => passes.extend(value.unwrap_or_default().split(',')),
            _ if key(word) == "passes" => return Err("it uses the new pass manager".into()),
            _ if is_among(PRINTING, word) => {}
            _ => flags.push(word.to_owned()),
        }
    }
    if !reads_test {
        return Err("its llc reads another file than the test, or another program's output".into());
    }
    if let Some(option) = options(&flags).find(|it| it.iter().any(|word| word.contains('%'))) {
        return Err(format!("only lit can fill in {}", option.join(" ")));
    }
    let mut recipe = Recipe { flags, fixes_undef: true };
    let starts = recipe.has("start-before") || recipe.has("start-after");
    match passes.iter().position(|&pass| pass == "pipeliner") {
        Some(0) => {}
        Some(earlier) => recipe.flags.push(format!("-run-pass={}", passes[..earlier].join(","))),
        None if !passes.is_empty() => {
            return Err(format!("it runs {}, and not the pipeliner", passes.join(",")));
        }
        None if is_mir && !starts => return Err("it names no pass to start from".into()),
        None => {}
    }
    Ok(recipe)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Vec<String> {
        let test = Input { text: text.into(), is_mir: text.starts_with('#') };
        let show =
            |recipe: Result<Recipe, String>| recipe.map_or_else(|it| it, |it| it.flags.join(" "));
        recipes(&test).into_iter().map(show).collect()
    }

    #[test]
    fn what_shapes_the_code_is_kept_and_what_only_prints_is_not() {
        let cases: [(&str, &[&str]); 6] = [
            ("; RUN: llc -O2 <%s -o - 2>&1|FileCheck %s\n; RUN: llc -O2 %s >> %t", &["-O2"]),
            (
                ";RUN: llc -mcpu pwr9 \\\r\n; RUN: -debug-only pipeliner -stats < %s 2>%t\r\n",
                &["-mcpu pwr9"],
            ),
            (
                "; RUN: llc -O1 %s -o %t && llc '-mattr=+a|b' %s -filetype=obj",
                &["-O1", "-mattr=+a|b"],
            ),
            ("# RUN: llc -x mir -run-pass pipeliner -O3 %s -o - | grep llc", &["-O3"]),
            ("# RUN: llc -run-pass=a,pipeliner,b %s", &["-run-pass=a"]),
            ("# RUN: llc -start-before=a -stop-after=b %s", &["-start-before=a"]),
        ];
        for (text, flags) in cases {
            assert_eq!(read(text), flags, "{text}");
        }
    }

    #[test]
    fn a_command_that_cannot_be_used_says_why() {
        let cases = [
            ("define void @f()", "no RUN line"),
            ("; RUN: opt -S %s | FileCheck %s", "none of its RUN lines"),
            ("; RUN: opt -O2 %s | llc -O2", "another program's output"),
            ("; RUN: not --crash llc %s", "expected to fail"),
            ("; XFAIL: *\n; RUN: llc %s", "XFAIL"),
            ("; RUN: llc -mtriple=%triple %s", "-mtriple=%triple"),
            ("; RUN: llc '-O2 %s", "quote"),
            ("# RUN: llc -run-pass=modulo-schedule-test %s", "not the pipeliner"),
        ];
        for (text, reason) in cases {
            assert!(matches!(&read(text)[..], [only] if only.contains(reason)), "{:?}", read(text));
        }
    }
}
