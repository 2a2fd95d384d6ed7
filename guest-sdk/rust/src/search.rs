//! Searches strings a word at a time. The standard library's loops over bytes, whose ends the
//! processor cannot predict, cost more in Wasm than the rest of a row.

use crate::Row;

/// The bytes that are searched at once.
const WINDOW: usize = 16;

/// Returns the place of the first `byte` in `word`, or 8.
#[inline(always)]
fn first_in_word(word: &[u8], byte: u8) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    let differences = u64::from_le_bytes(word.try_into().expect("8 bytes")) ^ (ONES * u64::from(byte));
    (differences.wrapping_sub(ONES) & !differences & (ONES << 7)).trailing_zeros() as usize / 8
}

/// Is `text.find(wanted)`. Text that lies inside `argument` can be read past its end.
#[inline(always)]
fn find(text: &str, wanted: char, argument: &[u8]) -> Option<usize> {
    let start = text.as_ptr().addr().wrapping_sub(argument.as_ptr().addr());
    if wanted.is_ascii() && start < argument.len().saturating_sub(WINDOW) {
        let (low, high) = argument[start..start + WINDOW].split_at(WINDOW / 2);
        let (low, high) = (first_in_word(low, wanted as u8), first_in_word(high, wanted as u8));
        let at = low + (low / 8) * high;
        if at < WINDOW || text.len() <= WINDOW {
            return (at < text.len()).then_some(at);
        }
    }
    find_slowly(text, wanted)
}

#[inline(never)]
fn find_slowly(text: &str, wanted: char) -> Option<usize> {
    text.find(wanted)
}

impl Row<'_> {
    /// Is [`str::find`] for a character, but several times as fast on the row's own strings.
    #[inline(always)]
    pub fn find(&self, text: &str, wanted: char) -> Option<usize> {
        find(text, wanted, self.input.argument)
    }

    /// Is [`str::split_once`] for a character, but several times as fast on the row's own strings.
    #[inline(always)]
    pub fn split_once<'t>(&self, text: &'t str, separator: char) -> Option<(&'t str, &'t str)> {
        let at = self.find(text, separator)?;
        // SAFETY: the separator lies in the text, at that place.
        Some(unsafe { (text.get_unchecked(..at), text.get_unchecked(at + separator.len_utf8()..)) })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_the_standard_library() {
        let argument = "a@ é\u{1}\0美@bcdefghijklmnopqrstuvwxyzé0123456789 @A`\u{1}\0";
        let places = Vec::from_iter((0..=argument.len()).filter(|&at| argument.is_char_boundary(at)));
        for text in places.iter().flat_map(|&start| places.iter().filter_map(move |&end| argument.get(start..end))) {
            for wanted in argument.chars().chain(['#', 'É']) {
                assert_eq!(super::find(text, wanted, argument.as_bytes()), text.find(wanted), "{wanted:?} in {text:?}");
            }
        }
    }
}
