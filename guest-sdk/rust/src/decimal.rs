//! Exact numbers.

use crate::{Error, Result};
use std::{cmp::Ordering, fmt, iter, ops::Neg, str::FromStr};

pub(crate) const MAX_DIGITS: u32 = 38;

/// An exact number of up to 38 digits. 1.5 and 1.50 are equal, and print differently.
///
/// Arithmetic rounds half away from zero, and gives `None` for a result of more than 38 digits.
#[derive(Clone, Copy, Default)]
pub struct Decimal {
    pub(crate) unscaled: i128,
    pub(crate) scale: u32,
}

impl Decimal {
    /// Returns `unscaled` divided by 10 to the power of `scale`, or `None` if either is beyond 38 digits.
    pub fn new(unscaled: i128, scale: u32) -> Option<Decimal> {
        Some(Decimal { unscaled, scale }).filter(|d| scale <= MAX_DIGITS && d.fits(MAX_DIGITS))
    }

    /// Returns the digits, without the point.
    pub fn unscaled(self) -> i128 {
        self.unscaled
    }

    /// Returns the number of digits after the point.
    pub fn scale(self) -> u32 {
        self.scale
    }

    pub(crate) fn fits(self, precision: u32) -> bool {
        power(precision).is_none_or(|limit| self.unscaled.unsigned_abs() < limit)
    }

    /// Returns the number with `scale` digits after the point.
    pub fn rescale(self, scale: u32) -> Option<Decimal> {
        if scale == self.scale { Some(self) } else { self.checked_mul(1.into(), scale) }
    }

    /// Returns the sum, at the greater of the two scales.
    pub fn checked_add(self, other: Decimal) -> Option<Decimal> {
        let scale = self.scale.max(other.scale);
        let (a, b) = (self.magnitude_at(scale)?, other.magnitude_at(scale)?);
        let negative = if a > b { self.unscaled < 0 } else { other.unscaled < 0 };
        let sum = if (self.unscaled < 0) == (other.unscaled < 0) { a.checked_add(b)? } else { a.abs_diff(b) };
        signed(sum, negative, scale)
    }

    /// Returns the difference, at the greater of the two scales.
    pub fn checked_sub(self, other: Decimal) -> Option<Decimal> {
        self.checked_add(-other)
    }

    /// Returns the product, at `scale`.
    pub fn checked_mul(self, other: Decimal, scale: u32) -> Option<Decimal> {
        let shift = shift(scale, self.scale + other.scale)?;
        let product = ratio(self.unscaled.unsigned_abs(), other.unscaled.unsigned_abs(), 1, shift)?;
        signed(product, (self.unscaled < 0) != (other.unscaled < 0), scale)
    }

    /// Returns the quotient, at `scale`, or `None` if `other` is zero.
    pub fn checked_div(self, other: Decimal, scale: u32) -> Option<Decimal> {
        let shift = shift(scale, self.scale).filter(|_| other.unscaled != 0)? + other.scale as i32;
        let quotient = ratio(self.unscaled.unsigned_abs(), 1, other.unscaled.unsigned_abs(), shift)?;
        signed(quotient, (self.unscaled < 0) != (other.unscaled < 0), scale)
    }

    /// Returns the number without its sign.
    pub fn abs(self) -> Decimal {
        Decimal { unscaled: self.unscaled.abs(), ..self }
    }

    /// Returns the nearest float.
    pub fn to_f64(self) -> f64 {
        // Up to here both sides of the division are exact.
        if self.fits(15) && self.scale <= 22 {
            return self.unscaled as f64 / 10u128.pow(self.scale) as f64;
        }
        self.to_string().parse().expect("a decimal is a float")
    }

    fn magnitude_at(self, scale: u32) -> Option<u128> {
        self.unscaled.unsigned_abs().checked_mul(power(scale - self.scale)?)
    }
}

fn power(digits: u32) -> Option<u128> {
    const POWERS: [u128; MAX_DIGITS as usize + 1] = {
        let (mut powers, mut i) = ([1; MAX_DIGITS as usize + 1], 1);
        while i < powers.len() {
            powers[i] = powers[i - 1] * 10;
            i += 1;
        }
        powers
    };
    POWERS.get(digits as usize).copied()
}

fn shift(to: u32, from: u32) -> Option<i32> {
    (to <= MAX_DIGITS).then(|| to as i32 - from as i32)
}

fn signed(magnitude: u128, negative: bool, scale: u32) -> Option<Decimal> {
    let unscaled = i128::try_from(magnitude).ok()?;
    Decimal::new(if negative { -unscaled } else { unscaled }, scale)
}

/// Returns `a * b * 10^shift / c`, rounded half up.
fn ratio(a: u128, b: u128, c: u128, shift: i32) -> Option<u128> {
    let narrow = || {
        let above = a.checked_mul(b)?.checked_mul(power(shift.max(0) as u32)?)?;
        let below = c.checked_mul(power((-shift).max(0) as u32)?)?;
        Some(above / below + u128::from(above % below >= below.div_ceil(2)))
    };
    narrow().or_else(|| long_ratio(a, b, c, shift))
}

/// Is `ratio` a digit at a time, for terms that overflow.
fn long_ratio(a: u128, b: u128, c: u128, shift: i32) -> Option<u128> {
    let digits = |n: u128| iter::successors(Some(n), |n| (*n >= 10).then_some(n / 10)).map(|n| (n % 10) as u32);
    let mut product = vec![0; 2 * MAX_DIGITS as usize + 2]; // lowest digit first
    for (i, x) in digits(a).enumerate() {
        for (j, y) in digits(b).enumerate() {
            product[i + j] += x * y;
        }
    }
    for i in 1..product.len() {
        product[i] += product[i - 1] / 10;
        product[i - 1] %= 10;
    }
    // One digit more than is wanted decides the rounding.
    let length = (product.len() as i32 + shift + 1) as usize;
    let (mut quotient, mut last, mut rest) = (0u128, 0, 0);
    for digit in product.into_iter().rev().chain(iter::repeat(0)).take(length) {
        quotient = quotient.checked_mul(10)?.checked_add(last)?;
        // Ten times the rest may overflow, but twice cannot.
        let mut sum = u128::from(digit) % c;
        last = u128::from(digit) / c;
        for _ in 0..10 {
            sum += rest;
            if sum >= c {
                (sum, last) = (sum - c, last + 1);
            }
        }
        rest = sum;
    }
    quotient.checked_add(u128::from(last >= 5))
}

impl From<i64> for Decimal {
    fn from(n: i64) -> Decimal {
        Decimal { unscaled: n.into(), scale: 0 }
    }
}

impl Neg for Decimal {
    type Output = Decimal;
    fn neg(self) -> Decimal {
        Decimal { unscaled: -self.unscaled, ..self }
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Decimal) -> Ordering {
        let scale = self.scale.max(other.scale);
        let [a, b] = [self, other].map(|d| d.magnitude_at(scale).unwrap_or(u128::MAX));
        let by_size = if self.unscaled < 0 { b.cmp(&a) } else { a.cmp(&b) };
        self.unscaled.signum().cmp(&other.unscaled.signum()).then(by_size)
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Decimal) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Decimal) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}

impl FromStr for Decimal {
    type Err = Error;

    /// Reads a number such as `-19.50` or `1.5e3`.
    fn from_str(text: &str) -> Result<Decimal> {
        let read = || {
            let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
            let unsigned = number.strip_prefix(['+', '-']).unwrap_or(number);
            let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
            let digits = Some([whole, fraction].concat()).filter(|d| d.bytes().all(|b| b.is_ascii_digit()))?;
            let scale = i32::try_from(fraction.len()).ok()?.checked_sub(exponent.parse().ok()?)?;
            let magnitude = digits.parse::<u128>().ok()?.checked_mul(power(scale.min(0).unsigned_abs())?)?;
            signed(magnitude, number.starts_with('-'), scale.max(0) as u32)
        };
        read().ok_or_else(|| "the text is not a decimal number of up to 38 digits".into())
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let scale = self.scale as usize;
        let mut digits = format!("{:01$}", self.unscaled.unsigned_abs(), scale + 1);
        if scale > 0 {
            digits.insert(digits.len() - scale, '.');
        }
        f.pad_integral(self.unscaled >= 0, "", &digits)
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
