//! Dates and times, on the Gregorian calendar and with no leap seconds.

use crate::{Error, Result};
use std::{fmt, str::FromStr};

const BILLION: i64 = 1_000_000_000;
const SECONDS_PER_DAY: i64 = 86_400;
/// The calendar repeats every 400 years. Its years are counted from March here, so that a leap day comes last.
const DAYS_PER_ERA: i64 = 146_097;
const MARCH_OF_YEAR_0: i64 = -719_468;

/// A `DATE`. A column holds the years 0 to 9999.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date(i32);

impl Date {
    /// Returns the date, or `None` if there is no such day.
    pub fn new(year: i32, month: u32, day: u32) -> Option<Date> {
        let y = i64::from(year) - i64::from(month <= 2);
        let (era, y) = (y.div_euclid(400), y.rem_euclid(400));
        let in_year = (153 * ((i64::from(month) + 9) % 12) + 2) / 5 + i64::from(day) - 1;
        let days = MARCH_OF_YEAR_0 + era * DAYS_PER_ERA + y * 365 + y / 4 - y / 100 + in_year;
        Some(Date(days.try_into().ok()?)).filter(|date| date.year_month_day() == (year, month, day))
    }

    /// Returns the date that many days after 1970-01-01.
    pub fn from_days(days: i32) -> Date {
        Date(days)
    }

    /// Returns the days since 1970-01-01.
    pub fn days(self) -> i32 {
        self.0
    }

    /// Returns the year, the month from 1, and the day from 1.
    pub fn year_month_day(self) -> (i32, u32, u32) {
        let days = i64::from(self.0) - MARCH_OF_YEAR_0;
        let (era, d) = (days.div_euclid(DAYS_PER_ERA), days.rem_euclid(DAYS_PER_ERA));
        let y = (d - d / 1460 + d / 36_524 - d / 146_096) / 365;
        let in_year = d - (y * 365 + y / 4 - y / 100);
        let from_march = (5 * in_year + 2) / 153;
        let (month, day) = ((from_march + 2) % 12 + 1, in_year - (153 * from_march + 2) / 5 + 1);
        ((era * 400 + y + i64::from(month <= 2)) as i32, month as u32, day as u32)
    }

    /// Returns the day of the week, from 1 for Monday to 7 for Sunday.
    pub fn weekday(self) -> u32 {
        (i64::from(self.0) + 3).rem_euclid(7) as u32 + 1
    }

    /// Returns that time of this day.
    pub fn at(self, time: Time) -> Timestamp {
        Timestamp::from_nanos(time.0).add_seconds(i64::from(self.0) * SECONDS_PER_DAY)
    }
}

/// A `TIME`: a time of day.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub(crate) i64);

impl Time {
    /// Returns the time, or `None` if a part is out of range.
    pub fn new(hour: u32, minute: u32, second: u32, nanosecond: u32) -> Option<Time> {
        (hour < 24 && minute < 60 && second < 60 && i64::from(nanosecond) < BILLION)
            .then(|| Time(i64::from(hour * 3600 + minute * 60 + second) * BILLION + i64::from(nanosecond)))
    }

    /// Returns the time that many nanoseconds after midnight, or `None` if it is outside the day.
    pub fn from_nanos(nanos: i64) -> Option<Time> {
        (0..SECONDS_PER_DAY * BILLION).contains(&nanos).then_some(Time(nanos))
    }

    /// Returns the nanoseconds since midnight.
    pub fn nanos(self) -> i64 {
        self.0
    }

    /// Returns the hour, the minute and the second.
    pub fn hour_minute_second(self) -> (u32, u32, u32) {
        let seconds = (self.0 / BILLION) as u32;
        (seconds / 3600, seconds / 60 % 60, seconds % 60)
    }
}

/// A `TIMESTAMP`, or a `TIMESTAMP_LTZ` in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp {
    seconds: i64,
    nanos: u32,
}

impl Timestamp {
    fn from_units(n: i64, per_second: i64) -> Timestamp {
        Timestamp {
            seconds: n.div_euclid(per_second),
            nanos: (n.rem_euclid(per_second) * (BILLION / per_second)) as u32,
        }
    }

    /// Returns the time that many seconds after 1970-01-01T00:00:00.
    pub fn from_seconds(seconds: i64) -> Timestamp {
        Timestamp { seconds, nanos: 0 }
    }

    /// Returns the time that many milliseconds after 1970-01-01T00:00:00.
    pub fn from_millis(millis: i64) -> Timestamp {
        Timestamp::from_units(millis, 1000)
    }

    /// Returns the time that many microseconds after 1970-01-01T00:00:00.
    pub fn from_micros(micros: i64) -> Timestamp {
        Timestamp::from_units(micros, 1_000_000)
    }

    /// Returns the time that many nanoseconds after 1970-01-01T00:00:00.
    pub fn from_nanos(nanos: i64) -> Timestamp {
        Timestamp::from_units(nanos, BILLION)
    }

    /// Returns the whole seconds since 1970-01-01T00:00:00, rounded down.
    pub fn seconds(self) -> i64 {
        self.seconds
    }

    /// Returns the nanoseconds past [`seconds`](Self::seconds).
    pub fn subsec_nanos(self) -> u32 {
        self.nanos
    }

    /// Returns the time that many seconds later, or earlier if they are negative.
    pub fn add_seconds(self, seconds: i64) -> Timestamp {
        Timestamp { seconds: self.seconds.saturating_add(seconds), ..self }
    }

    /// Returns the day.
    pub fn date(self) -> Date {
        Date(self.seconds.div_euclid(SECONDS_PER_DAY).clamp(i32::MIN.into(), i32::MAX.into()) as i32)
    }

    /// Returns the time of day.
    pub fn time(self) -> Time {
        Time(self.seconds.rem_euclid(SECONDS_PER_DAY) * BILLION + i64::from(self.nanos))
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (year, month, day) = self.year_month_day();
        write!(f, "{year:04}-{month:02}-{day:02}")
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (hour, minute, second) = self.hour_minute_second();
        write!(f, "{hour:02}:{minute:02}:{second:02}")?;
        match self.0 % BILLION {
            0 => Ok(()),
            nanos => f.write_str(format!(".{nanos:09}").trim_end_matches('0')),
        }
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}T{}", self.date(), self.time())
    }
}

fn digits(text: &str, count: usize) -> Option<u32> {
    text.parse().ok().filter(|_| text.len() == count && !text.starts_with('+'))
}

impl FromStr for Date {
    type Err = Error;

    fn from_str(text: &str) -> Result<Date> {
        let read = || {
            let (year, rest) = text.split_once('-')?;
            let (month, day) = rest.split_once('-')?;
            Date::new(digits(year, 4)? as i32, digits(month, 2)?, digits(day, 2)?)
        };
        read().ok_or_else(|| "the text is not a date such as 2024-02-29".into())
    }
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Time> {
        let read = || {
            let (hour, rest) = text.split_once(':')?;
            let (minute, rest) = rest.split_once(':').unwrap_or((rest, "00"));
            let (second, fraction) = rest.split_once('.').unwrap_or((rest, "0"));
            let nanos = digits(fraction, fraction.len().min(9))? * 10u32.pow(9 - fraction.len() as u32);
            Time::new(digits(hour, 2)?, digits(minute, 2)?, digits(second, 2)?, nanos)
        };
        read().ok_or_else(|| "the text is not a time such as 10:00:00".into())
    }
}

impl FromStr for Timestamp {
    type Err = Error;

    /// Reads a date and a time. One that ends in `Z` or an offset such as `+02:00` is given in UTC.
    fn from_str(text: &str) -> Result<Timestamp> {
        let read = || {
            let (date, rest) = text.split_once(['T', ' ']).unwrap_or((text, "00:00"));
            let (time, zone) = rest.split_at(rest.find(['Z', '+', '-']).unwrap_or(rest.len()));
            let offset = match zone.split_at_checked(1) {
                None | Some(("Z", "")) => 0,
                Some(("+", offset)) => offset.parse::<Time>().ok()?.0,
                Some(("-", offset)) => -offset.parse::<Time>().ok()?.0,
                Some(_) => return None,
            };
            Some(date.parse::<Date>().ok()?.at(time.parse().ok()?).add_seconds(-offset / BILLION))
        };
        read().ok_or_else(|| "the text is not a timestamp such as 2024-02-29T10:00:00".into())
    }
}
