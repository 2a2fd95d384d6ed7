//! Decimals, dates and times.

use millrace_guest_sdk::{Date, Decimal, Time, Timestamp};

const NINES: &str = "99999999999999999999999999999999999999";

fn dec(text: &str) -> Decimal {
    text.parse().unwrap()
}

fn shown(d: Option<Decimal>) -> String {
    d.map_or("none".to_owned(), |d| d.to_string())
}

#[test]
fn decimals_read_and_print() {
    for (text, want) in [("-0.050", "-0.050"), ("+7", "7"), (".5", "0.5"), ("1.5e3", "1500"), ("15E-3", "0.015")] {
        assert_eq!(dec(text).to_string(), want);
    }
    for text in ["", ".", "-", "1.2.3", "--1", "1.+2", "1e", "1e38", "1e-39", "1e-2147483648", " 1"] {
        assert!(text.parse::<Decimal>().is_err(), "{text:?}");
    }
}

#[test]
fn decimals_compare_by_value() {
    let rising = [&format!("-{NINES}"), "-1.5", "-1e-38", "0", "1e-38", "1.5", NINES].map(dec);
    for (i, a) in rising.iter().enumerate() {
        for (j, b) in rising.iter().enumerate() {
            assert_eq!(a.cmp(b), i.cmp(&j), "{a} and {b}");
        }
    }
    assert_eq!(dec("1.5"), dec("1.500"));
}

#[test]
fn decimal_arithmetic_rounds_half_away_from_zero() {
    assert_eq!(shown(dec("1.5").checked_add(dec("-2.25"))), "-0.75");
    assert_eq!(shown(dec("-1.5").checked_sub(dec("-1.5"))), "0.0");
    assert_eq!(shown(dec(NINES).checked_add(1.into())), "none");
    assert_eq!(shown(dec("-1.005").rescale(2)), "-1.01");
    assert_eq!(shown(dec("19.99").checked_mul(dec("0.075"), 2)), "1.50");
    assert_eq!(shown(dec("-2").checked_div(dec("3"), 4)), "-0.6667");
    assert_eq!(shown(dec("1").checked_div(dec("0"), 4)), "none");
    assert_eq!(shown(dec("1").rescale(39)), "none");
}

#[test]
fn decimal_arithmetic_is_exact_beyond_128_bits() {
    let almost_one = dec(&format!("0.{NINES}"));
    assert_eq!(shown(almost_one.checked_mul(almost_one, 38)), "0.99999999999999999999999999999999999998");
    assert_eq!(shown(almost_one.checked_mul(almost_one, 0)), "1");
    assert_eq!(shown(dec(NINES).checked_mul(dec("0.5"), 0)), "50000000000000000000000000000000000000");
    assert_eq!(shown(dec(NINES).checked_mul(dec(NINES), 0)), "none");
    assert_eq!(shown(dec("2e37").checked_div(dec("3e37"), 38)), "0.66666666666666666666666666666666666667");
    assert_eq!(shown(dec("2.000").checked_div(dec("3.000"), 38)), "0.66666666666666666666666666666666666667");
    assert_eq!(shown(dec(NINES).checked_div(dec(NINES), 37)), "1.0000000000000000000000000000000000000");
}

#[test]
fn every_day_follows_the_one_before() {
    let mut days = -719_528;
    for year in 0..=9999 {
        let february = if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) { 29 } else { 28 };
        for (month, length) in (1..).zip([31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]) {
            assert_eq!(Date::new(year, month, 1), Some(Date::from_days(days)));
            assert_eq!(Date::from_days(days + length - 1).year_month_day(), (year, month, length as u32));
            assert_eq!(Date::new(year, month, length as u32 + 1), None);
            days += length;
        }
    }
    assert_eq!(Date::new(2024, 2, 29).unwrap().weekday(), 4);
}

#[test]
fn times_read_and_print() {
    assert_eq!(Timestamp::from_micros(-1).to_string(), "1969-12-31T23:59:59.999999");
    for (text, want) in [
        ("2024-02-29", "2024-02-29T00:00:00"),
        ("2024-02-29 10:00:00.50Z", "2024-02-29T10:00:00.5"),
        ("2024-02-29T23:30-01:00", "2024-03-01T00:30:00"),
    ] {
        assert_eq!(text.parse::<Timestamp>().unwrap().to_string(), want);
    }
    for text in ["24:00", "1:00", "10:00:00.", "10:00:00.1234567891", "+1:00", "é"] {
        assert!(text.parse::<Time>().is_err(), "{text:?}");
    }
}
