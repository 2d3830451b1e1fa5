//! The part of LLVM IR that the reader knows.
//!
//! LLVM's grammar takes no notice of lines and has several spellings for one name, and the reader
//! goes by lines and by spellings. A module that is not as listed here is unread. A function that is
//! not gives no facts.

use memchr::{memchr, memchr_iter};

use super::Signature;
use super::body::Statement;
use crate::{pattern, text};

/// The instructions that can keep a pointer with no `=` to show that they start.
const WITHOUT_RESULT: [&str; 6] = ["store", "call", "invoke", "callbr", "atomicrmw", "cmpxchg"];

const TERMINATORS: &str = "br ret switch indirectbr unreachable resume to ] \
    catchswitch catchret cleanupret";

/// The other words that a line of a body starts with.
const OTHER_OPCODES: &str = "getelementptr load phi icmp add sub mul shl lshr ashr and or xor \
    zext sext trunc select fadd fsub fmul fdiv frem fneg fcmp udiv sdiv urem srem alloca freeze \
    fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr bitcast extractelement \
    insertelement shufflevector extractvalue insertvalue va_arg landingpad cleanup catch filter \
    catchpad cleanuppad fence uselistorder";

/// The attributes of a function under which the rules of pointers are those that the reader has.
/// `safestack` is not one: it gives two variables one slot, and leaves them their types.
const ATTRIBUTES: &str = "nounwind nofree memory nosync norecurse willreturn mustprogress uwtable \
    vscale_range alignstack allockind allocsize alwaysinline argmemonly builtin cold convergent \
    denormal_fpenv disable_sanitizer_instrumentation fn_ret_thunk_extern hot hybrid_patchable \
    inaccessiblememonly inaccessiblemem_or_argmemonly inlinehint jumptable minsize naked nobuiltin \
    nocallback nocf_check nocreateundeforpoison nodivergencesource noduplicate noimplicitfloat \
    noinline noipa nomerge nonlazybind nooutline noprofile noredzone noreturn nosanitize_bounds \
    nosanitize_coverage null_pointer_is_valid optdebug optforfuzzing optnone optsize readnone \
    readonly returns_twice sanitize_address sanitize_alloc_token sanitize_hwaddress \
    sanitize_memory sanitize_memtag sanitize_numerical_stability sanitize_realtime \
    sanitize_realtime_blocking sanitize_thread sanitize_type shadowcallstack skipprofile \
    speculatable speculative_load_hardening ssp sspreq sspstrong strictfp writeonly";

/// Whether LLVM would print the name or the label `token` so, or would only leave out its quotes.
pub(super) fn is_canonical(token: &str) -> bool {
    let Some(name) = token.strip_prefix(['@', '%', '!', '#']) else { return true };
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    match name.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
        Some(_) if token.starts_with('!') => true,
        Some(inside) => !is_number(inside) && (token.starts_with('@') || has_plain_escapes(inside)),
        None => !(is_number(name) && name.len() > 1 && name.starts_with('0')),
    }
}

/// Whether `text` escapes just the bytes that it has to, as LLVM does.
pub(super) fn has_plain_escapes(text: &str) -> bool {
    let spell = |byte: u8| match byte {
        b'\\' => r"\\".into(),
        b' '..=b'~' if byte != b'"' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    text.is_ascii() && !text.contains('\\')
        || text::unescaped_bytes(text).into_iter().map(spell).collect::<String>() == text
}

/// Whether `line` holds no other line, and leaves no string or comment open.
pub(super) fn is_one_line(line: &str) -> bool {
    let is_open = |token| matches!(token, "\"" | "/");
    let has = |byte| memchr(byte, line.as_bytes()).is_some();
    let is_suspect = has(b'/') || memchr_iter(b'"', line.as_bytes()).count() % 2 == 1;
    !(has(b'\r') || is_suspect && text::tokens(line).any(is_open))
}

/// Whether no second definition follows the one that `line` starts with.
pub(super) fn is_one_definition(line: &str) -> bool {
    let (mut previous, mut signs) = ("", usize::from(line.starts_with("declare")));
    text::tokens(line).enumerate().all(|(position, token)| {
        signs += usize::from(previous == "=" && !token.starts_with('"'));
        previous = token;
        let starts_one = matches!(token, "define" | "declare" | "asm" | "triple" | "datalayout");
        signs <= 1 && is_canonical(token) && (position <= 1 || !starts_one)
    })
}

/// Whether the rules of pointers are those that the reader has, in a function with this attribute.
pub(super) fn is_known_attribute(word: &str) -> bool {
    match word.strip_prefix('"') {
        Some(string) => !string.starts_with("null-pointer-is-valid"),
        None => pattern::matches(ATTRIBUTES, text::name(word).0),
    }
}

/// What keeps the reader from being sure of what a function does with its pointers.
pub(super) fn obstacle(signature: &Signature, statements: &[Statement]) -> Option<String> {
    let lines = signature.arguments.iter().map(|it| it.text).chain([signature.body]);
    let is_strange =
        |token: &&str| matches!(*token, "addrspace" | "addrspacecast") || !is_canonical(token);
    let lines = lines.filter(|it| may_have_strange_token(it));
    let word =
        signature.attributes.strange.or_else(|| lines.flat_map(text::tokens).find(is_strange));
    let word = word.or_else(|| statements.iter().find_map(strange_word));
    let word = word.or_else(|| unlabelled(statements)).map(String::from);
    word.or_else(|| misnumbered(signature, statements))
        .map(|word| format!("`{word}` in the IR function"))
}

/// Most functions have no address space, no quotes and no name that starts with a zero.
fn may_have_strange_token(text: &str) -> bool {
    let bytes = text.as_bytes();
    let starts_name = |at: usize| {
        matches!(bytes[at.saturating_sub(1)..], [b'@' | b'%' | b'!' | b'#', b'0', b'0'..=b'9', ..])
    };
    text.contains("addrspace") || text.contains('"') || memchr_iter(b'0', bytes).any(starts_name)
}

/// What shows that `statement` is not one whole instruction.
fn strange_word<'a>(statement: &Statement<'a>) -> Option<&'a str> {
    let &Statement { opcode, operands, .. } = statement;
    let is_case = || operands.contains(", label %") && super::integer::width(opcode).is_some();
    let is_known = WITHOUT_RESULT.contains(&opcode)
        || [OTHER_OPCODES, TERMINATORS].iter().any(|it| pattern::matches(it, opcode))
        || opcode.starts_with("#dbg_")
        || opcode.trim_end_matches(',') == "]"
        || opcode.is_empty()
        || is_case();
    let starts_another = |token: &&str| match *token {
        "=" => !operands.contains("\"=\""),
        ":" => !matches!(opcode, "call" | "invoke") && !opcode.starts_with("#dbg_"),
        word => WITHOUT_RESULT.contains(&word),
    };
    if is_known { text::tokens(operands).find(starts_another) } else { Some(opcode) }
}

/// The start of a block that has a number for a name, and no label to say which.
fn unlabelled<'a>(statements: &[Statement<'a>]) -> Option<&'a str> {
    let all = || statements.iter().filter(|it| !it.opcode.is_empty());
    let goes_on = |(last, next): &(&Statement, &Statement)| {
        last.block == next.block
            && last.opcode != "switch"
            && pattern::matches(TERMINATORS, last.opcode)
    };
    all().zip(all().skip(1)).find(goes_on).map(|(_, next)| next.opcode)
}

/// The first value or block that is not numbered one more than the last. LLVM numbers those anew, and a
/// memory operand goes by the new numbers.
fn misnumbered(signature: &Signature, statements: &[Statement]) -> Option<String> {
    let blocks = statements.chunk_by(|a, b| a.block == b.block);
    let blocks = blocks.filter(|block| block.iter().any(|it| !it.opcode.is_empty()));
    let names = blocks.flat_map(|block| {
        [block[0].block].into_iter().chain(block.iter().filter_map(|it| it.result))
    });
    let names = signature.arguments.iter().map(|it| &*it.name).chain(names);
    // A first block with no label takes whichever number is next.
    let numbers = names.filter(|it| it.bytes().all(|it| it.is_ascii_digit()));
    let (name, _) =
        numbers.zip(0..).find(|&(name, at)| !name.is_empty() && text::number(name) != Some(at))?;
    Some(format!("%{name}"))
}
