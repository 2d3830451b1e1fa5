//! Names as keys of hash tables.

/// A name that is quick to hash and to compare. Nearly all are short, and need no loop for either.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key<S> {
    /// Its length, and words that between them hold each of its bytes.
    Short(usize, u64, u64, u64),
    /// Any other.
    Long(S),
}

impl<S> Key<S> {
    /// Two keys are equal just when their names are.
    #[inline]
    pub fn new<'n>(name: &'n str) -> Self
    where
        S: From<&'n str>,
    {
        let (bytes, length) = (name.as_bytes(), name.len());
        let word = |at: usize| bytes[at..].first_chunk().map_or(0, |it| u64::from_le_bytes(*it));
        let half = |at: usize| bytes[at..].first_chunk().map_or(0, |it| u32::from_le_bytes(*it));
        let [a, b, c] = match length {
            0 => [0; 3],
            1..4 => [bytes[0], bytes[length / 2], bytes[length - 1]].map(u64::from),
            4..8 => [half(0), half(length - 4), 0].map(u64::from),
            8..=24 => [word(0), word((length - 8) / 2), word(length - 8)],
            _ => return Self::Long(name.into()),
        };
        Self::Short(length, a, b, c)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_counts_and_so_does_the_length() {
        let key = |name: &str| Key::<Box<str>>::new(name);
        for length in 0..40 {
            let name = "a".repeat(length);
            assert_eq!(key(&name), key(&name.clone()));
            assert_ne!(key(&name), key(&format!("{name}a")));
            for at in 0..length {
                let other = format!("{}b{}", &name[..at], &name[at + 1..]);
                assert_ne!(key(&name), key(&other), "{other}");
            }
        }
    }
}
