//! Results as JUnit XML.

use std::io;
use std::path::Path;

use pipeproof::Source;
use pipeproof_verdict::raw::printable;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::status::{Failure, Status};

type Xml = Writer<Vec<u8>>;

/// The results for one file.
pub(crate) struct Suite {
    pub(crate) name: String,
    pub(crate) cases: Vec<Case>,
}

/// The result for one function, or for a file as a whole.
pub(crate) struct Case {
    pub(crate) function: Option<String>,
    pub(crate) status: Status,
    /// Why it did not pass. With a status that is fine, that makes it a skipped case.
    pub(crate) reason: Option<String>,
    /// More of that, in lines.
    pub(crate) details: String,
}

impl Case {
    /// The element that says why it did not pass.
    fn mark(&self) -> Option<&'static str> {
        match self.status {
            Status::BadInput => Some("error"),
            Status::Refuted | Status::Unknown => Some("failure"),
            Status::Fine => self.reason.is_some().then_some("skipped"),
        }
    }
}

pub(crate) fn write(path: &Path, suites: &[Suite]) -> Result<(), Failure> {
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let root = xml.create_element("testsuites").with_attribute(("name", "pipeproof"));
    root.write_inner_content(|xml| suites.iter().try_for_each(|it| write_suite(xml, it)))?;
    Ok(Source::new(path, String::from_utf8_lossy(&xml.into_inner()) + "\n").write()?)
}

fn write_suite(xml: &mut Xml, suite: &Suite) -> io::Result<()> {
    let name = printable(&suite.name);
    let count = |wanted| suite.cases.iter().filter(|case| case.mark() == Some(wanted)).count();
    let counts = [
        ("tests", suite.cases.len()),
        ("failures", count("failure")),
        ("errors", count("error")),
        ("skipped", count("skipped")),
    ];
    let mut element = xml.create_element("testsuite").with_attribute(("name", &*name));
    for (key, count) in counts {
        element = element.with_attribute((key, &*count.to_string()));
    }
    element.write_inner_content(|xml| {
        suite.cases.iter().try_for_each(|it| write_case(xml, &name, it))
    })?;
    Ok(())
}

fn write_case(xml: &mut Xml, suite: &str, case: &Case) -> io::Result<()> {
    let name = printable(case.function.as_deref().unwrap_or("(file)"));
    let element =
        xml.create_element("testcase").with_attributes([("classname", suite), ("name", &name)]);
    let Some(mark) = case.mark() else { return element.write_empty().map(drop) };
    let reason = printable(case.reason.as_deref().unwrap_or_default());
    // Some viewers show only the attribute, and some only the text.
    let details = anstream::adapter::strip_str(&case.details).to_string();
    let lines: Vec<_> =
        [reason.clone()].into_iter().chain(details.lines().map(printable)).collect();
    element.write_inner_content(|xml| {
        let element = xml.create_element(mark).with_attribute(("message", &*reason));
        element.write_text_content(BytesText::new(&lines.join("\n"))).map(drop)
    })?;
    Ok(())
}
