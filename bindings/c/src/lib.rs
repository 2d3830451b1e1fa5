//! The functions of `include/pipeproof.h`, which says what each does.

use std::ffi::{CStr, CString, c_char, c_int};

use pipeproof_bindings::{Cancellation, Failure, Input};
use serde_json::{Value, json};

/// The program's exit statuses, gravest first, with the verdict that gives each.
const STATUSES: [(&str, c_int); 3] = [("refuted", 1), ("error", BAD_INPUT), ("unknown", 3)];
const BAD_INPUT: c_int = 2;
const INTERNAL_FAILURE: c_int = 4;

/// # Safety
///
/// `text` is null, or a string that outlives the result.
unsafe fn string<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: it is not null, and the caller vouches for the rest.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

fn check(
    [before, after, options]: [Option<&CStr>; 3],
    cancellation: &Cancellation,
) -> (c_int, String) {
    let input = |text: Option<&CStr>, side: &str| {
        let text = text.ok_or_else(|| Failure::Usage(format!("{side} is a null pointer")))?;
        Ok(Input::Text(text.to_string_lossy().into()))
    };
    let attempt = || {
        let options = options.map_or("{}".into(), CStr::to_string_lossy);
        pipeproof_bindings::check(
            [input(before, "before")?, input(after, "after")?],
            &options,
            cancellation,
        )
    };
    match attempt() {
        Ok(results) => (status(&results), format!("{{\"results\":{results}}}")),
        Err(Failure::Usage(cause)) => (BAD_INPUT, json!({ "error": cause }).to_string()),
        Err(Failure::Internal(cause)) => (INTERNAL_FAILURE, json!({ "error": cause }).to_string()),
    }
}

fn status(results: &str) -> c_int {
    let Ok(results) = serde_json::from_str::<Vec<Value>>(results) else { return INTERNAL_FAILURE };
    let verdict = |result: &Value| {
        if result["certified"] == false { "unknown".into() } else { result["verdict"].clone() }
    };
    STATUSES
        .iter()
        .find(|it| results.iter().any(|result| verdict(result) == it.0))
        .map_or(0, |it| it.1)
}

/// Checks two texts.
///
/// # Safety
///
/// Each pointer is null, or is as the header says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pipeproof_check(
    before: *const c_char,
    after: *const c_char,
    options: *const c_char,
    cancellation: *const Cancellation,
    json: *mut *mut c_char,
) -> c_int {
    // SAFETY: the caller keeps the strings and the switch alive until this returns.
    let (texts, cancellation) =
        unsafe { ([before, after, options].map(|it| string(it)), cancellation.as_ref()) };
    let (status, text) = check(texts, &cancellation.cloned().unwrap_or_default());
    if !json.is_null() {
        // JSON has no null byte in it.
        let text = CString::new(text).unwrap_or_default();
        // SAFETY: the caller has given a place to write to.
        unsafe { json.write(text.into_raw()) };
    }
    status
}

/// Frees the JSON of a check.
///
/// # Safety
///
/// `json` is null, or came from [`pipeproof_check`] and has not been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pipeproof_free(json: *mut c_char) {
    // SAFETY: it came from `CString::into_raw`.
    drop((!json.is_null()).then(|| unsafe { CString::from_raw(json) }));
}

/// A switch that has not been thrown.
#[unsafe(no_mangle)]
pub extern "C" fn pipeproof_cancellation_new() -> Box<Cancellation> {
    Box::default()
}

/// Throws the switch.
#[unsafe(no_mangle)]
pub extern "C" fn pipeproof_cancel(cancellation: Option<&Cancellation>) {
    cancellation.inspect(|it| it.cancel());
}

/// Frees the switch.
#[unsafe(no_mangle)]
pub extern "C" fn pipeproof_cancellation_free(cancellation: Option<Box<Cancellation>>) {
    drop(cancellation);
}

/// The library's version.
#[unsafe(no_mangle)]
pub extern "C" fn pipeproof_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
