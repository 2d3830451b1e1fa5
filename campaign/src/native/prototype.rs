//! The C declaration of a function of IR, where it has one.

/// The attributes with which a parameter is not passed as its type alone would be.
const SPECIAL: [&str; 6] = ["byval", "byref", "sret", "inreg", "inalloca", "nest"];

/// How many integers each target passes alike under `fastcc` and under C's convention.
const SHARED_WITH_FASTCC: usize = 4;

/// C's types for a function's result and parameters.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Prototype {
    pub(super) result: &'static str,
    pub(super) parameters: Vec<&'static str>,
}

impl Prototype {
    /// That of `@f`, if C can call it: it takes and returns only numbers and pointers.
    pub(crate) fn of(ir: &str) -> Option<Self> {
        let (head, rest) =
            ir.lines().find_map(|it| it.strip_prefix("define ")?.split_once(" @f("))?;
        let mut depth = 0;
        let mut is_outermost = |c: char, wanted: &[char]| {
            let is_found = depth == 0 && wanted.contains(&c);
            depth += i32::from("([{<".contains(c)) - i32::from(")]}>".contains(c));
            is_found
        };
        let (mut parameters, mut start) = (Vec::new(), 0);
        for (at, c) in rest.char_indices().filter(|&(_, c)| is_outermost(c, &[',', ')'])) {
            let parameter = rest[std::mem::replace(&mut start, at + 1)..at].trim();
            if let Some(name) = parameter.split(' ').next().filter(|it| !it.is_empty()) {
                parameters.push(c_type(name, parameter)?);
            }
            if c == ')' {
                break;
            }
        }
        let is_plain = |convention: &str| match convention {
            "fastcc" => {
                parameters.len() <= SHARED_WITH_FASTCC
                    && !parameters.iter().any(|it| ["float", "double"].contains(it))
            }
            word => !word.ends_with("cc") || word.starts_with("arm_aapcs"),
        };
        let result = c_type(head.rsplit(' ').next()?, head)?;
        head.split(' ').all(is_plain).then_some(Self { result, parameters })
    }
}

fn c_type(name: &str, attributes: &str) -> Option<&'static str> {
    let has = |attribute: &str| attributes.split([' ', '(']).any(|word| word == attribute);
    Some(match (name, has("zeroext")) {
        _ if SPECIAL.into_iter().any(has) => return None,
        ("void", _) => "void",
        ("ptr", _) => "void *",
        ("float", _) => "float",
        ("double", _) => "double",
        ("i1", _) => "_Bool",
        ("i8", true) => "unsigned char",
        ("i8", false) => "signed char",
        ("i16", true) => "unsigned short",
        ("i16", false) => "short",
        ("i32", true) => "unsigned",
        ("i32", false) => "int",
        ("i64", _) => "long long",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_c_passes_in_the_same_way_has_a_prototype() {
        let of = |text| Prototype::of(&format!("define {text} #0 {{"));
        let found =
            of("range(i32 0, 9) i32 @f(ptr initializes((0, 4)) %0, i8 zeroext %1)").unwrap();
        assert_eq!((found.result, found.parameters), ("int", vec!["void *", "unsigned char"]));
        assert_eq!(of("void @f()").unwrap().parameters.len(), 0);
        for odd in [
            "<2 x i8> @f()",
            "void @f(ptr byval(i8) %0)",
            "void @f(...)",
            "fastcc void @f(float %0)",
        ] {
            assert_eq!(of(odd), None, "{odd}");
        }
    }
}
