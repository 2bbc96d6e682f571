//! Steps through the text of a date or a duration.

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// Passes `prefix`, in either letter case, if it is next.
    pub fn eat(&mut self, prefix: &str) -> bool {
        match self.0.split_at_checked(prefix.len()) {
            Some((head, rest)) if head.eq_ignore_ascii_case(prefix) => {
                self.0 = rest;
                true
            }
            _ => false,
        }
    }

    /// Passes a sign if there is one, and gives it as 1 or -1.
    pub fn sign(&mut self) -> Option<i32> {
        if self.eat("-") { Some(-1) } else { self.eat("+").then_some(1) }
    }

    pub fn at_digit(self) -> bool {
        self.0.starts_with(|c: char| c.is_ascii_digit())
    }

    /// Passes all the digits that are next.
    pub fn digits(&mut self) -> &'a str {
        let (digits, rest) = self.0.split_at(self.0.bytes().take_while(u8::is_ascii_digit).count());
        self.0 = rest;
        digits
    }

    /// Passes exactly `width` digits.
    pub fn fixed(&mut self, width: usize) -> Option<u32> {
        let (head, rest) = self.0.split_at_checked(width)?;
        self.0 = rest;
        head.bytes().all(|byte| byte.is_ascii_digit()).then(|| head.parse().ok())?
    }

    /// Passes a decimal mark and its digits. Gives `""` if there is no mark, and nothing if the
    /// mark has no digits.
    pub fn fraction(&mut self) -> Option<&'a str> {
        if !(self.eat(".") || self.eat(",")) {
            return Some("");
        }
        Some(self.digits()).filter(|digits| !digits.is_empty())
    }
}

/// `0.<digits>` of `unit`, rounded down.
pub(super) fn fraction_of(digits: &str, unit: i128) -> i128 {
    digits.bytes().rev().fold(0, |carry, digit| (carry + i128::from(digit - b'0') * unit) / 10)
}
